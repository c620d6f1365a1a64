"""A dependency graph: each pair of words decides for itself (He and Choi, section 3.5)."""

from collections.abc import Sequence

import numpy as np

from elit_bert.config import HeadConfig
from elit_bert.corpus.sentence import Edge, Sentence
from elit_bert.heads.arcs import Arc, ArcLabels, BiaffineHead, LabelledArc, edge_matrix
from elit_bert.heads.base import mean_weights, rounded
from elit_bert.heads.reachability import tree_edges_needed


class GraphHead(BiaffineHead):
    """With `after_tree`, a word that the graph leaves unreachable gets its edge from the tree."""

    name, columns = "graph", ("edges",)

    def __init__(self, labels: ArcLabels, config: HeadConfig, after_tree: bool = False) -> None:
        super().__init__(labels, config)
        self._after_tree = after_tree
        self._per_pair = config.loss_mean == "pair"
        self._attach_all = config.attach_all is True
        # Once every word has its best head, a further one must be more than merely likely.
        self._threshold = config.extra_head_margin if self._attach_all else 0

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        batch, length = len(sentences), 1 + max(map(len, sentences))
        candidates = np.zeros((batch, length, length), np.float32)  # [batch, dependent, head]
        gold = []
        for row, sentence in enumerate(sentences):
            if sentence.has_graph:
                candidates[row, 1 : len(sentence) + 1, : len(sentence) + 1] = 1
            for word, token in enumerate(sentence, start=1):
                gold += [(Arc(row, word, edge.head), edge.label) for edge in token.word_edges]
        edges = edge_matrix([arc for arc, _ in gold], batch, length)
        words = max(1, int(candidates[:, :, 0].sum()))
        weights = mean_weights(candidates) if self._per_pair else candidates / np.float32(words)
        return [edges, weights, *self.label_targets(gold, batch, length)]

    def choose_arcs(self, scores: np.ndarray, sentences: Sequence[Sentence]) -> list[Arc]:
        arcs = []
        for row, sentence in enumerate(sentences):
            own = scores[row, 1 : len(sentence) + 1, : len(sentence) + 1] + self.config.edge_bias
            np.fill_diagonal(own[:, 1:], -np.inf)  # No word is its own head.
            chosen = own > self._threshold
            if self._attach_all:
                chosen[np.arange(len(sentence)), own.argmax(axis=1)] = True
            for word, token in enumerate(sentence):
                if token.edges:
                    chosen[word] = False
                    chosen[word, [edge.head for edge in token.word_edges]] = True
            arcs += [Arc(row, word + 1, head) for word, head in np.argwhere(chosen).tolist()]
        return arcs

    def write(
        self, arcs: Sequence[LabelledArc], scores: np.ndarray, sentences: Sequence[Sentence]
    ) -> None:
        given = [{word for word, t in enumerate(s, start=1) if t.edges} for s in sentences]
        for arc, label, chance in arcs:
            if arc.dependent in given[arc.row]:
                continue
            token = sentences[arc.row][arc.dependent - 1]
            token.edges += (Edge(arc.head, label),)
            if token.probabilities is not None:
                score = float(scores[arc]) + self.config.edge_bias
                of_edge = np.exp(-np.logaddexp(0, -score))  # the sigmoid
                token.probabilities.setdefault("edges", {})[arc.head] = rounded(of_edge * chance)
        if self._after_tree:
            for sentence, fixed in zip(sentences, given, strict=True):
                _connect(sentence, fixed)


def _connect(sentence: Sentence, fixed: set[int]) -> None:
    # Only given edges come from empty nodes, and those are taken to be reachable.
    graph = [[0 if edge.empty else edge.head for edge in token.edges] for token in sentence]
    tree = [token.head or 0 for token in sentence]
    for word in tree_edges_needed(graph, tree, fixed):
        token = sentence[word - 1]
        token.edges = tuple(sorted((*token.edges, Edge(tree[word - 1], token.deprel))))
