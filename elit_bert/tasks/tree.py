"""Dependency tree parsing: each word chooses one head (He and Choi, section 3.4).

Here are the presets, the targets and the decoder, whose searches are in `spanning_tree.py` and
`single_relations.py`. The graph parser shares the presets and `BiaffineHead`. The network is in
`gluon/biaffine_tree.py`.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from elit_bert.config import Config, HeadConfig, Settings
from elit_bert.corpus.contents import has_column, tree_fault
from elit_bert.corpus.formats.table import allows_several_roots
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK
from elit_bert.embeddings.features import Vocabularies
from elit_bert.errors import InputError
from elit_bert.tasks.base import (
    CPU,
    FAST,
    IMPOSSIBLE,
    Head,
    NetworkTask,
    mean_weights,
    note_probability,
    rounded,
    softmax,
)
from elit_bert.tasks.single_relations import (
    SINGLE_RELATIONS,
    SingleRelations,
    collect_single_relations,
)
from elit_bert.tasks.spanning_tree import best_trees

# He and Choi, Table 16. docs/fidelity.md gives the source of what the table leaves out.
PAPER_PARSER: Settings = {
    "inputs.plain_forms": True,
    "inputs.layers": "last",
    "inputs.word_key": "lemma",
    "inputs.scale_vectors": True,
    "inputs.min_count": 3,
    "inputs.tags": "auto",
    "inputs.tag_size": 100,
    "inputs.token_dropout": 0.33,
    "encoder.input_dropout": 0.33,
    "encoder.layers": 3,
    "encoder.size": 400,
    "encoder.dropout": 0.33,
    "encoder.recurrent_dropout": 0.33,
    "encoder.init": "orthonormal",
    "head.arc_size": 500,
    "head.label_size": 100,
    "head.dropout": 0.33,
    "training.steps": 50_000,
    "training.batch_words": 5000,
    "training.eval_steps": 100,
    "training.learning_rate": 1e-3,
    "training.beta1": 0.9,
    "training.beta2": 0.9,
    "training.epsilon": 1e-12,
    "training.schedule": "exponential",
    "training.decay": 0.75,
    "training.decay_steps": 5000,
}

CPU_PARSER = CPU | {
    "inputs.tag_size": 50,
    "inputs.token_dropout": 0.1,
    "encoder.layers": 2,
    "encoder.input_dropout": 0.2,
    "encoder.dropout": 0.2,
    "encoder.recurrent_dropout": 0.0,
    "head.arc_size": 128,
    "head.label_size": 48,
    "head.dropout": 0.15,
}

FAST_PARSER: Settings = FAST | {
    "encoder.input_dropout": 0.15,
    "encoder.residual": True,
    "encoder.size": 160,
    "encoder.dropout": 0.15,
    "head.arc_size": 256,
    "head.label_size": 64,
    "head.dropout": 0.1,
    "head.single_relations": True,
}

_PAPER_TREE = PAPER_PARSER | {"training.scorer": "conllx"}

SEVERAL_ROOTS = "several roots"  # is among a model's labels if a training sentence had them

_LABEL_HINT = 1e4  # It is more than any score, and far less than a given head gets.


class TreeTask(NetworkTask):
    """Learns each word's head and dependency label."""

    name = "tree"
    presets = {"paper": _PAPER_TREE, "cpu": _PAPER_TREE | CPU_PARSER, "fast": FAST_PARSER}
    reads = (
        *NetworkTask.reads,
        *("head.arc_size", "head.label_size", "head.label_product", "head.dropout"),
        *("head.child_size", "head.split_subtypes", "head.distances", "head.single_relations"),
    )
    uses_root = True

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        if not has_column(sentences, "head"):
            hint = "; it has graphs, for `train graph`" if has_column(sentences, "edges") else ""
            raise InputError(
                f"cannot train a tree parser: most words in {source} have no head{hint}"
            )
        return config

    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        arcs = ((t.head, t.deprel) for s in sentences for t in s if t.head is not None)
        labels = ArcLabels.collect(arcs)._asdict()
        if any(sum(token.head == 0 for token in sentence) > 1 for sentence in sentences):
            labels[SEVERAL_ROOTS] = []
        if config.head.single_relations:
            labels[SINGLE_RELATIONS] = collect_single_relations(sentences)
        return labels

    def heads(self, config: Config, labels: Vocabularies) -> list[Head]:
        arc_labels = ArcLabels(*(labels[kind] for kind in ArcLabels._fields))
        single = labels.get(SINGLE_RELATIONS, ())
        return [TreeHead(arc_labels, config.head, SEVERAL_ROOTS in labels, single)]

    def metrics(self, labels: Vocabularies) -> list[str]:
        return ["las"]

    def fault(self, sentence: Sentence) -> str | None:
        return tree_fault(sentence, allows_several_roots(sentence))


class Arc(NamedTuple):
    """An arc between two positions in one sentence of a batch."""

    row: int  # the sentence's place in the batch
    dependent: int
    head: int  # Position 0 is the root.


Arcs = Sequence[Arc] | np.ndarray  # An array is [arcs, 3], with the fields of `Arc`.


class LabelledArc(NamedTuple):
    arc: Arc
    label: str
    probability: float  # of the label


class ArcLabels(NamedTuple):
    """The labels of arcs from the root and from words. A label is predicted only where it was."""

    from_root: list[str]
    from_words: list[str]

    @classmethod
    def collect(cls, arcs: Iterable[tuple[int, str]]) -> "ArcLabels":
        """Collect the labels of (head, label) pairs."""
        seen = {(head == 0, label) for head, label in arcs if label != BLANK}
        kinds = [
            sorted(label for rooted, label in seen if rooted == kind) for kind in (True, False)
        ]
        return cls(kinds[0] or ["root"], kinds[1] or ["dep"])


class BiaffineHead(Head):
    """What the tree and the graph head share: arcs, and their labels.

    Decoding chooses the arcs first, so that labels need scores only for those arcs.
    """

    def __init__(self, labels: ArcLabels, config: HeadConfig) -> None:
        self.config = config
        self.labels = sorted({*labels.from_root, *labels.from_words})
        self._ids = {label: index for index, label in enumerate(self.labels)}
        self._allowed = np.array([np.isin(self.labels, kind) for kind in labels])  # [2, labels]
        self._label_kinds = labels

    def label_targets(
        self, gold: Sequence[tuple[Arc, str]], batch: int, length: int
    ) -> list[np.ndarray]:
        """Return the gold arcs' dependents, heads, labels and weights, each [arcs].

        With `head.child_size`, the arcs' `edge_matrix` follows.
        """
        known = [(arc, self._ids[label]) for arc, label in gold if label in self._ids]
        weights = mean_weights(np.ones(len(known)) if known else np.zeros(1))
        arcs, ids = zip(*known or [(Arc(0, 0, 0), 0)], strict=True)  # MXNet has no empty arrays.
        targets = [*flat_positions(arcs, batch), np.array(ids, np.int32), weights]
        if self.config.child_size:
            targets.append(edge_matrix([arc for arc, _ in gold], batch, length))
        return targets

    @abstractmethod
    def choose_arcs(self, scores: np.ndarray, sentences: Sequence[Sentence]) -> Arcs:
        """Return the best arcs that agree with the given ones."""
        # scores: [batch, dependent, head]

    def choose_labels(self, scores: np.ndarray, arcs: Any) -> list[Any]:
        """Return what `write` needs to label some of the arcs: by default, their `LabelledArc`s."""
        # scores: [arcs, labels]
        chances = softmax(self._possible_labels(scores, arcs))
        labels = [self.labels[index] for index in chances.argmax(axis=1).tolist()]
        return list(map(LabelledArc, arcs, labels, chances.max(axis=1).tolist()))

    def _possible_labels(self, scores: np.ndarray, arcs: Arcs) -> np.ndarray:
        """Rule out the labels that an arc's kind of head never had in training."""
        # scores: [arcs, labels]
        return np.where(self._allowed[np.sign(_as_array(arcs)[:, 2])], scores, -np.inf)

    @abstractmethod
    def write(self, arcs: Sequence[Any], scores: np.ndarray, sentences: Sequence[Sentence]) -> None:
        """Fill the empty cells from all that `choose_labels` returned, and the arcs' `scores`."""


class TreeHead(BiaffineHead):
    """Gives each word one head, so that the sentence is a tree.

    `single_relations` are those that `collect_single_relations` found.
    """

    name, columns = "tree", ("head", "deprel")

    def __init__(
        self,
        labels: ArcLabels,
        config: HeadConfig,
        several_roots: bool = False,
        single_relations: Sequence[str] = (),
    ) -> None:
        super().__init__(labels, config)
        self.several_roots = several_roots
        self._single = SingleRelations(single_relations, self.labels)

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        """Return the padding's scores, the gold heads and their weights, then the label targets."""
        shape = (len(sentences), 1 + max(map(len, sentences)))  # [batch, length]
        heads, known = np.zeros(shape, np.int32), np.zeros(shape)
        padding = np.zeros(shape, np.float32)
        gold = []
        for row, sentence in enumerate(sentences):
            padding[row, len(sentence) + 1 :] = IMPOSSIBLE
            for word, token in enumerate(sentence, start=1):
                if token.head is not None:
                    heads[row, word], known[row, word] = token.head, 1
                    gold.append((Arc(row, word, token.head), token.deprel))
        return [padding, heads, mean_weights(known), *self.label_targets(gold, *shape)]

    def choose_arcs(self, scores: np.ndarray, sentences: Sequence[Sentence]) -> np.ndarray:
        scores, lengths = scores.copy(), np.array(list(map(len, sentences)))
        for row, sentence in enumerate(sentences):
            self._favour_given(scores[row], sentence)
        heads = best_trees(scores, lengths, self.several_roots)  # [batch, dependent]
        rows, before = np.nonzero(np.arange(scores.shape[1]) < lengths[:, None])  # each [words]
        return np.stack([rows, before + 1, heads[rows, before + 1]], axis=1).astype(np.int32)

    def choose_labels(self, scores: np.ndarray, arcs: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """Keep the arcs with their scores, since a label also depends on those of its siblings."""
        return [(arcs, self._possible_labels(scores, arcs))]

    def write(
        self,
        arcs: Sequence[tuple[np.ndarray, ...]],
        scores: np.ndarray,
        sentences: Sequence[Sentence],
    ) -> None:
        # There is one arc for each word, in their order: [words, 3] and [words, labels]
        all_arcs, label_scores = map(np.concatenate, zip(*arcs, strict=True))
        tokens = [token for sentence in sentences for token in sentence.tokens]

        def arc_chance(word: int) -> float:
            row, dependent, head = all_arcs[word].tolist()
            if tokens[word].head is not None:
                return 1.0
            candidates = scores[row, dependent, : len(sentences[row]) + 1].astype(np.float64)
            return float(softmax(candidates)[head])

        rows, _, heads = all_arcs.T
        given = {word: t.deprel for word, t in enumerate(tokens) if t.deprel != BLANK}
        labels = self._single.best_labels(
            label_scores, rows * scores.shape[1] + heads, given, arc_chance
        )
        for word, (token, head, label) in enumerate(
            zip(tokens, heads.tolist(), labels.tolist(), strict=True)
        ):
            if token.head is None:
                if token.probabilities is not None:
                    token.probabilities["head"] = rounded(arc_chance(word))
                token.head = head
            if token.deprel == BLANK:
                token.deprel = self.labels[label]
                if token.probabilities is not None:
                    note_probability(token, "deprel", label_scores[word], label)

    def _favour_given(self, scores: np.ndarray, sentence: Sentence) -> None:
        """Change the scores so that a given head wins. A given label says if its word is a root."""
        from_root, from_words = self._label_kinds
        for word, token in enumerate(sentence.tokens, start=1):
            if token.head is not None:
                scores[word] = IMPOSSIBLE
                scores[word, token.head] = 0
            elif token.deprel != BLANK:
                rootedness = (token.deprel in from_root) - (token.deprel in from_words)
                scores[word, 0] += rootedness * _LABEL_HINT


def flat_positions(arcs: Arcs, batch: int) -> list[np.ndarray]:
    """Return the arcs' dependents and heads, each [arcs], as position * batch + sentence."""
    rows, dependents, heads = _as_array(arcs).T
    return [dependents * batch + rows, heads * batch + rows]


def edge_matrix(arcs: Arcs, batch: int, length: int) -> np.ndarray:
    """Return [batch, dependent, head], which is 1 at each arc and else 0."""
    edges = np.zeros((batch, length, length), np.float32)  # [batch, dependent, head]
    edges[tuple(_as_array(arcs).T)] = 1
    return edges


def _as_array(arcs: Arcs) -> np.ndarray:
    if isinstance(arcs, np.ndarray):
        return arcs
    # -> [arcs, 3]. `np.array` is slow on named tuples.
    return np.fromiter(chain.from_iterable(arcs), np.int32).reshape(-1, 3)
