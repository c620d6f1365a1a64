"""Each decoder against brute force, on small inputs with many ties and very unequal scores."""

from functools import cache
from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from elit_bert.tasks.graph import tree_edges_needed
from elit_bert.tasks.spanning_tree import best_tree
from elit_bert.tasks.tagger import viterbi
from tests.strategies import SEEDED, trees
from tests.tasks.test_decoders import path_score

# Eighths add up exactly, so an optimum can be compared without a tolerance.
SCORES = (st.integers(-16, 16) | st.integers(-(2**18), 2**18)).map(lambda eighths: eighths / 8)


def scores(*shape, elements=SCORES):
    return arrays(np.float32, shape, elements=elements, fill=st.nothing())


def arc_scores(elements):
    return st.integers(2, 6).flatmap(lambda size: scores(size, size, elements=elements))


def reached(graph):
    found = {0}
    for _ in graph:
        found |= {word for word, heads in enumerate(graph, 1) if found.intersection(heads)}
    return found - {0}


@cache
def every_tree(words, several_roots):
    return [
        list(heads)
        for heads in product(range(words + 1), repeat=words)
        if (several_roots or heads.count(0) == 1) and len(reached(list(zip(heads)))) == words
    ]


@settings(SEEDED, max_examples=150)
@given(arc_scores(SCORES), st.booleans())
def test_the_best_tree_is_a_tree_and_none_is_better(matrix, several_roots):
    heads, words = best_tree(matrix, several_roots), np.arange(1, len(matrix))
    candidates = every_tree(len(words), several_roots)
    assert heads in candidates
    assert matrix[words, heads].sum() == matrix[words, np.array(candidates)].sum(axis=1).max()


@SEEDED
@given(arc_scores(st.floats(width=32)))
def test_any_floats_give_a_tree_with_one_root(matrix):
    assert best_tree(matrix) in every_tree(len(matrix) - 1, False)


@SEEDED
@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 3), st.data())
def test_no_tag_sequence_is_better_than_viterbis(lengths, tags, data):
    emissions = data.draw(scores(max(lengths), len(lengths), tags))
    moves = [data.draw(scores(*shape)) for shape in ((tags, tags), (tags,), (tags,))]
    for row, path in enumerate(viterbi(emissions, lengths, *moves)):
        others = product(range(tags), repeat=lengths[row])
        best = max(path_score(other, emissions[:, row], *moves) for other in others)
        assert len(path) == lengths[row] and path_score(path, emissions[:, row], *moves) == best


@SEEDED
@given(trees(8), st.data())
def test_the_trees_edges_connect_any_graph_and_only_where_it_lacks_a_path(tree, data):
    graph = [data.draw(st.lists(st.integers(0, len(tree)), max_size=2)) for _ in tree]
    needed = tree_edges_needed(graph, tree)
    assert reached(graph).isdisjoint(needed)
    for word in needed:
        graph[word - 1].append(tree[word - 1])
    assert len(reached(graph)) == len(tree)
