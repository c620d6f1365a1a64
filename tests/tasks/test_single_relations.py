"""Labels that give no head two subjects, and the search for a batch's trees."""

from itertools import product

import numpy as np
import pytest

from elit_bert import Sentence, Token
from elit_bert.config import HeadConfig
from elit_bert.tasks.base import softmax
from elit_bert.tasks.catalog import preset_config
from elit_bert.tasks.joint import JointTask
from elit_bert.tasks.single_relations import SingleRelations, collect_single_relations
from elit_bert.tasks.spanning_tree import best_tree, best_trees
from elit_bert.tasks.tree import ArcLabels, TreeHead, TreeTask


def clauses(labels, times):
    """Return sentences in which one head has dependents with these labels."""
    words = [Token("w", head=1, deprel=label) for label in labels.split()]
    return [Sentence([Token("v", head=0, deprel="root"), *words])] * times


TREEBANK = [
    *clauses("nsubj obj obl obl", 300),
    *clauses("nsubj nsubj", 1),  # a mistake
    *clauses("csubj iobj", 5),
    *clauses("nsubj nsubj:outer", 5),
]
SINGLE = collect_single_relations(TREEBANK)
LABELS = ["csubj", "iobj", "nsubj", "nsubj:outer", "obj", "obl"]


def parse(wanted, single=SINGLE, given=(), head=None):
    """Label the dependents of one verb. Each is a dict of its labels' scores."""
    head = head or TreeHead(ArcLabels(["root"], LABELS), HeadConfig(), False, single)
    sentence = Sentence.from_forms(["v", *"w" * len(wanted)])
    for token, label in zip(sentence.tokens[1:], given, strict=False):
        token.deprel = label
    arc_scores = np.zeros((1, len(sentence) + 1, len(sentence) + 1), np.float32)
    arc_scores[0, 1, 0] = arc_scores[0, 2:, 1] = 20
    scores = np.array([[each.get(n, 0) for n in head.labels] for each in ({}, *wanted)], float)
    arcs = head.choose_arcs(arc_scores, [sentence])
    # The labels of one sentence may be scored in two calls.
    parts = head.choose_labels(scores[:2], arcs[:2]) + head.choose_labels(scores[2:], arcs[2:])
    head.write(parts, arc_scores, [sentence])
    return [token.deprel for token in sentence.tokens[1:]]


@pytest.mark.parametrize(
    ("wanted", "labels"),
    [
        ([{"nsubj": 9, "obj": 8}, {"nsubj": 9}], ["obj", "nsubj"]),
        ([{"nsubj": 9}, {"csubj": 9, "obl": 8}], ["nsubj", "obl"]),
        ([{"nsubj": 9}, {"nsubj": 9, "obj": 8, "obl": 7}, {"obj": 9}], ["nsubj", "obl", "obj"]),
        ([{"nsubj": 9}, {"nsubj:outer": 9}], ["nsubj", "nsubj:outer"]),
        ([{"obl": 9}, {"obl": 9}], ["obl", "obl"]),
        ([{"iobj": 9}, {"iobj": 9}], ["iobj", "iobj"]),  # Too few heads have one to tell.
    ],
)
def test_a_head_repeats_only_what_training_repeats(wanted, labels):
    assert parse(wanted) == labels


def test_given_labels_stay_and_use_up_their_relation():
    wanted = [{"obj": 9}, {"obj": 9}, {"nsubj": 9, "obj": 5}]
    assert parse(wanted, given=["nsubj", "nsubj"]) == ["nsubj", "nsubj", "obj"]


def test_a_model_without_single_relations_or_with_data_against_them_repeats():
    wanted, against = [{"obj": 9}, {"obj": 9}], collect_single_relations(clauses("obj obj", 3))
    assert parse(wanted, []) == parse(wanted, SINGLE + against) == ["obj", "obj"]


@pytest.mark.parametrize(
    ("task", "preset", "second"),
    [
        (TreeTask(), "fast", "obl"),
        (JointTask(), "fast", "obl"),
        (TreeTask(), "paper", "obj"),
        (TreeTask(), "cpu", "obj"),
    ],
)
def test_only_the_fast_presets_have_single_relations(task, preset, second):
    config = task.fit_config(preset_config(task.name, preset), TREEBANK, "the treebank")
    (head,) = task.heads(config, task.collect_labels(config, TREEBANK))
    assert parse([{"obj": 9}, {"obj": 9, "obl": 8}], head=head) == ["obj", second]


def test_the_labels_are_the_best_of_all_that_are_allowed():
    random, relations = np.random.default_rng(0), SingleRelations(SINGLE, LABELS)
    allowed = [
        labels
        for labels in product(range(len(LABELS)), repeat=4)
        if labels.count(0) + labels.count(2) < 2 and labels.count(4) < 2
    ]
    for _ in range(50):
        scores, of_arcs = random.normal(0, 2, (4, len(LABELS))), random.random(4)
        scores[:, [0, 2, 4]] += 2
        gains = softmax(scores) * of_arcs[:, None]
        best = allowed[gains[np.arange(4), allowed].sum(axis=1).argmax()]
        assert tuple(relations.best_labels(scores, np.zeros(4, int), {}, of_arcs.item)) == best


@pytest.mark.parametrize("several_roots", [False, True])
def test_a_batch_gets_the_trees_of_its_single_sentences(several_roots):
    random = np.random.default_rng(0)
    scores, lengths = random.normal(size=(300, 9, 9)), random.integers(1, 9, 300)
    scores[:100, np.arange(1, 9), np.arange(8)] += 3  # Long chains need no search.
    for own, length, heads in zip(
        scores, lengths, best_trees(scores, lengths, several_roots), strict=True
    ):
        alone = best_tree(own[: length + 1, : length + 1], several_roots)
        assert heads.tolist() == [0, *alone, *[0] * (8 - length)]
