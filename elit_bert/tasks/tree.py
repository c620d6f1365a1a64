"""Dependency tree parsing: each word chooses one head (He and Choi, section 3.4).

Here are the presets, the targets, and the decoder, which finds the maximum spanning tree. The graph
parser shares the presets and `BiaffineHead`. The network is in `gluon/biaffine_tree.py`.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from elit_bert.config import Config, HeadConfig, Settings
from elit_bert.corpus.formats.table import allows_several_roots
from elit_bert.corpus.sentence import BLANK, Sentence, has_column, tree_fault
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
        *("head.child_size", "head.split_subtypes", "head.distances"),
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
        return labels

    def heads(self, config: Config, labels: Vocabularies) -> list[Head]:
        arc_labels = ArcLabels(*(labels[kind] for kind in ArcLabels._fields))
        return [TreeHead(arc_labels, config.head, SEVERAL_ROOTS in labels)]

    def metrics(self, labels: Vocabularies) -> list[str]:
        return ["las"]

    def fault(self, sentence: Sentence) -> str | None:
        return tree_fault(sentence, allows_several_roots(sentence))


class Arc(NamedTuple):
    """An arc between two positions in one sentence of a batch."""

    row: int  # the sentence's place in the batch
    dependent: int
    head: int  # Position 0 is the root.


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
    def choose_arcs(self, scores: np.ndarray, sentences: Sequence[Sentence]) -> list[Arc]:
        """Return the best arcs that agree with the given ones."""
        # scores: [batch, dependent, head]

    def choose_labels(self, scores: np.ndarray, arcs: Sequence[Arc]) -> list[LabelledArc]:
        """Give each arc its best label among those that its kind of head had in training."""
        # scores: [arcs, labels]
        allowed = self._allowed[[int(arc.head > 0) for arc in arcs]]
        chances = softmax(np.where(allowed, scores, -np.inf))
        labels = [self.labels[index] for index in chances.argmax(axis=1).tolist()]
        return list(map(LabelledArc, arcs, labels, chances.max(axis=1).tolist()))

    @abstractmethod
    def write(
        self, arcs: Sequence[LabelledArc], scores: np.ndarray, sentences: Sequence[Sentence]
    ) -> None:
        """Write the arcs into the cells that are empty. `scores` are those of `choose_arcs`."""


class TreeHead(BiaffineHead):
    """Gives each word one head, so that the sentence is a tree."""

    name, columns = "tree", ("head", "deprel")

    def __init__(self, labels: ArcLabels, config: HeadConfig, several_roots: bool = False) -> None:
        super().__init__(labels, config)
        self.several_roots = several_roots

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

    def choose_arcs(self, scores: np.ndarray, sentences: Sequence[Sentence]) -> list[Arc]:
        arcs = []
        for row, sentence in enumerate(sentences):
            size = len(sentence) + 1
            own = scores[row, :size, :size].copy()
            self._favour_given(own, sentence)
            heads = best_tree(own, self.several_roots)
            arcs += [Arc(row, word, head) for word, head in enumerate(heads, start=1)]
        return arcs

    def write(
        self, arcs: Sequence[LabelledArc], scores: np.ndarray, sentences: Sequence[Sentence]
    ) -> None:
        for arc, label, chance in arcs:
            token = sentences[arc.row][arc.dependent - 1]
            if token.head is None:
                token.head = arc.head
                candidates = scores[arc.row, arc.dependent, : len(sentences[arc.row]) + 1]
                note_probability(token, "head", candidates, arc.head)
            if token.deprel == BLANK:
                token.deprel = label
                if token.probabilities is not None:
                    token.probabilities["deprel"] = rounded(chance)

    def _favour_given(self, scores: np.ndarray, sentence: Sentence) -> None:
        """Change the scores so that a given head wins. A given label says if its word is a root."""
        from_root, from_words = self._label_kinds
        for word, token in enumerate(sentence, start=1):
            if token.head is not None:
                scores[word] = IMPOSSIBLE
                scores[word, token.head] = 0
            elif token.deprel != BLANK:
                rootedness = (token.deprel in from_root) - (token.deprel in from_words)
                scores[word, 0] += rootedness * _LABEL_HINT


def flat_positions(arcs: Sequence[Arc], batch: int) -> list[np.ndarray]:
    """Return the arcs' dependents and heads, each [arcs], as position * batch + sentence."""
    rows, dependents, heads = _as_array(arcs).T
    return [dependents * batch + rows, heads * batch + rows]


def edge_matrix(arcs: Sequence[Arc], batch: int, length: int) -> np.ndarray:
    """Return [batch, dependent, head], which is 1 at each arc and else 0."""
    edges = np.zeros((batch, length, length), np.float32)  # [batch, dependent, head]
    edges[tuple(_as_array(arcs).T)] = 1
    return edges


def _as_array(arcs: Sequence[Arc]) -> np.ndarray:
    # -> [arcs, 3]. `np.array` is slow on named tuples.
    return np.fromiter(chain.from_iterable(arcs), np.int32).reshape(-1, 3)


def best_tree(scores: np.ndarray, several_roots: bool = False) -> list[int]:
    """Return the maximum spanning tree, by Chu-Liu-Edmonds in quadratic time."""
    # scores: [dependent, head], where 0 is the root -> the heads of words 1 to n
    gains = scores.astype(np.float64)
    gains[~np.isfinite(gains)] = 0  # A broken network still gets a tree.
    np.fill_diagonal(gains, -np.inf)
    heads = _Contraction(gains).solve()
    if several_roots or heads.count(0) == 1:
        return heads
    # Penalize each root by more than moving its subtree to another word could cost. Every tree
    # with one root pays that once, so their ranking stays.
    gains[:, 0] -= 1 + np.ptp(gains[1:][np.isfinite(gains[1:])])
    return _Contraction(gains).solve()


class _Contraction:
    """The state of Chu-Liu-Edmonds.

    Nodes below `size` are the root and the words. Each contracted cycle is one more node.
    """

    def __init__(self, gains: np.ndarray) -> None:
        self._size, self._gains = len(gains), gains
        self._chosen: list[int] = gains.argmax(axis=1).tolist()  # each node's best head word
        self._outermost = list(range(self._size))  # each word's node
        self._inside: dict[int, int] = {}  # the cycle into which a node was contracted
        # For a cycle: the best gain of an arc from each word, and the word at which it enters.
        self._incoming: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def solve(self) -> list[int]:
        """Return the best heads, with any number of words on the root."""
        rooted = {0}
        for word in range(1, self._size):
            node, path = self._outermost[word], dict[int, None]()  # an ordered set
            while node not in rooted:
                if node in path:
                    cycle = [path.popitem()[0]]
                    while cycle[-1] != node:
                        cycle.append(path.popitem()[0])
                    node = self._contract(cycle)
                path[node] = None
                node = self._outermost[self._chosen[node]]
            rooted.update(path)
        return self._expand() if self._inside else self._chosen[1:]

    def _arcs_into(self, node: int) -> tuple[np.ndarray, np.ndarray]:
        if node < self._size:
            return self._gains[node], np.full(self._size, node)
        return self._incoming[node]

    def _contract(self, cycle: list[int]) -> int:
        merged, words = len(self._chosen), np.arange(self._size)
        gains, entries = map(np.array, zip(*map(self._arcs_into, cycle), strict=True))
        # An arc into a member replaces that member's arc in the cycle.
        gains -= gains.max(axis=1, keepdims=True)  # [members, head]
        best = gains.argmax(axis=0)
        gain, entry = gains[best, words], entries[best, words]
        self._inside |= dict.fromkeys(cycle, merged)
        self._outermost = [self._inside.get(node, node) for node in self._outermost]
        gain[np.array(self._outermost) == merged] = -np.inf
        self._incoming[merged] = gain, entry
        self._chosen.append(int(gain.argmax()))
        return merged

    def _expand(self) -> list[int]:
        """Undo the contractions. An arc into a word replaces the arcs of all cycles around it."""
        heads, replaced = self._chosen[: self._size], set()
        for node in reversed(self._incoming):
            if node in replaced:
                continue
            head = self._chosen[node]
            member = int(self._incoming[node][1][head])
            heads[member] = head
            while member != node:
                replaced.add(member)
                member = self._inside[member]
        return heads[1:]
