from functools import cache
from itertools import product

import numpy as np
import pytest

from elit_bert import Sentence, Token
from elit_bert.corpus.contents import tree_fault
from elit_bert.tasks.spanning_tree import best_tree
from elit_bert.tasks.tagger import marginal_scores, viterbi


def is_tree(heads):
    return tree_fault(Sentence([Token("w", head=int(head)) for head in heads])) is None


@cache
def all_trees(words):
    return np.array([heads for heads in product(range(words + 1), repeat=words) if is_tree(heads)])


@pytest.mark.parametrize("words", range(1, 7))
def test_spanning_tree_equals_brute_force(words):
    trees, dependents = all_trees(words), np.arange(1, words + 1)
    assert len(trees) == words ** (words - 1)  # Cayley's formula for rooted trees
    random = np.random.default_rng(words)
    for trial in range(300):
        scores = random.normal(size=(words + 1, words + 1)).astype(np.float32)
        scores[:, 0] += trial % 3 * 2  # Tempt it with several roots.
        scores = scores.round() if trial % 2 else scores  # ties
        heads = best_tree(scores)
        assert is_tree(heads)
        best = scores[dependents, trees].sum(axis=1).max()
        assert scores[dependents, heads].sum() == pytest.approx(best, abs=1e-4)


def test_a_deep_tree_needs_no_recursion():
    scores = np.eye(2001, k=-1, dtype=np.float32)
    assert best_tree(scores) == list(range(2000))


def test_broken_scores_still_give_a_tree():
    assert is_tree(best_tree(np.full((6, 6), np.nan, np.float32)))


@pytest.mark.parametrize(("words", "tags"), [(1, 1), (1, 4), (2, 3), (5, 3)])
def test_viterbi_equals_brute_force(words, tags):
    random = np.random.default_rng(0)
    for _ in range(30):
        shapes = [(words, tags), (tags, tags), tags, tags]
        arrays = [random.normal(size=shape).astype(np.float32) for shape in shapes]
        paths = list(product(range(tags), repeat=words))
        best = paths[np.argmax([path_score(path, *arrays) for path in paths])]
        # The padding after the shorter sentence of a batch must not matter.
        batch = random.normal(size=(words + 2, 2, tags)).astype(np.float32) * 9
        batch[:words, 1] = arrays[0]
        assert tuple(viterbi(batch, [words + 2, words], *arrays[1:])[1]) == best


def path_score(path, emissions, transitions, start, stop):
    moves = transitions[list(path[:-1]), list(path[1:])].sum()
    return start[path[0]] + emissions[range(len(path)), path].sum() + moves + stop[path[-1]]


def test_marginals_agree_with_enumeration():
    random = np.random.default_rng(0)
    emissions, transitions, start, stop = (random.normal(size=s) for s in ((4, 3), (3, 3), 3, 3))
    expected = np.zeros((4, 3))
    for path in map(list, product(range(3), repeat=4)):
        moves = transitions[path[:-1], path[1:]].sum() + start[path[0]] + stop[path[-1]]
        expected[range(4), path] += np.exp(emissions[range(4), path].sum() + moves)
    found = np.exp(marginal_scores(emissions, transitions, start, stop))
    np.testing.assert_allclose(found, expected)
