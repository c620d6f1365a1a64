"""Dependency graph parsing: each pair of words is an edge or not (He and Choi, section 3.5).

The graphs come from SDP, SemEval-2016, or the DEPS column of CoNLL-U. Here are the presets, the
targets and the decoder. The network is in `gluon/biaffine_graph.py`.
"""

from collections.abc import Container, Sequence

import numpy as np

from elit_bert.config import Config, HeadConfig, Settings
from elit_bert.corpus.contents import has_column
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Edge
from elit_bert.embeddings.features import Vocabularies
from elit_bert.errors import InputError
from elit_bert.tasks.base import (
    Head,
    NetworkTask,
    mean_weights,
    rounded,
)
from elit_bert.tasks.tree import (
    CPU_PARSER,
    FAST_PARSER,
    PAPER_PARSER,
    Arc,
    ArcLabels,
    BiaffineHead,
    LabelledArc,
    TreeTask,
    edge_matrix,
)

# He and Choi's Table 16 serves both parsers.
_PAPER_GRAPH = PAPER_PARSER | {"head.loss_mean": "pair"}
_CPU_GRAPH = PAPER_PARSER | CPU_PARSER | {"head.loss_mean": "word", "head.edge_bias": -3.0}
FAST_GRAPH: Settings = FAST_PARSER | {
    "head.child_size": 128,
    "head.split_subtypes": True,
    "head.ranking_weight": 1.0,
    "head.edge_bias": -3.0,
    "head.attach_all": "auto",
    "head.extra_head_margin": 1.0,
}
_ATTACHED_SHARE = 0.99  # Above this, a word without a head is taken for an annotation error.


class GraphTask(NetworkTask):
    """Learns each word's labelled edges, of which it may have any number."""

    name = "graph"
    presets = {"paper": _PAPER_GRAPH, "cpu": _CPU_GRAPH, "fast": FAST_GRAPH}
    reads = (
        *TreeTask.reads,
        *("head.loss_mean", "head.ranking_weight", "head.edge_bias"),
        *("head.extra_head_margin", "head.attach_all"),
    )
    uses_root = True

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        attached = [bool(token.edges) for s in sentences if s.has_graph for token in s]
        if not has_column(sentences, "edges") or not any(attached):
            raise InputError(
                f"cannot train a graph parser: most sentences in {source} have no graph (in "
                "CoNLL-U, the DEPS column). For SemEval-2016 data in which no word has two "
                "heads, pass --format semeval16"
            )
        if config.head.attach_all != "auto":
            return config
        return config.updated({"head.attach_all": sum(attached) > _ATTACHED_SHARE * len(attached)})

    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        arcs = ((e.head, e.label) for s in sentences for token in s for e in token.word_edges)
        return ArcLabels.collect(arcs)._asdict()

    def heads(self, config: Config, labels: Vocabularies) -> list[Head]:
        return [GraphHead(ArcLabels(**labels), config.head)]

    def metrics(self, labels: Vocabularies) -> list[str]:
        return ["lf"]


class GraphHead(BiaffineHead):
    """Keeps each edge whose score is above a threshold.

    With `after_tree`, a word that the graph leaves unreachable gets its edge from the tree.
    """

    name, columns = "graph", ("edges",)

    def __init__(self, labels: ArcLabels, config: HeadConfig, after_tree: bool = False) -> None:
        super().__init__(labels, config)
        self._after_tree = after_tree
        self._per_pair = config.loss_mean == "pair"
        self._attach_all = config.attach_all is True
        # Once every word has its best head, a further one must be more than merely likely.
        self._threshold = config.extra_head_margin if self._attach_all else 0

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        """Return the gold edges and weights, [batch, dependent, head], then the label targets."""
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
    """Make every word reachable from the root, as enhanced UD demands."""
    # Only given edges come from empty nodes, and those are taken to be reachable.
    graph = [[0 if edge.empty else edge.head for edge in token.edges] for token in sentence]
    tree = [token.head or 0 for token in sentence]
    for word in tree_edges_needed(graph, tree, fixed):
        token = sentence[word - 1]
        token.edges = tuple(sorted((*token.edges, Edge(tree[word - 1], token.deprel))))


def tree_edges_needed(
    graph: Sequence[Sequence[int]], tree: Sequence[int], fixed: Container[int] = ()
) -> list[int]:
    """Return the words that need their tree edge to be reachable. Those in `fixed` get none.

    `graph` has each word's heads and `tree` its head. Going down the tree adds few edges, since
    each one may connect many words.
    """
    in_graph: list[list[int]] = [[] for _ in range(len(tree) + 1)]  # each node's dependents
    in_tree: list[list[int]] = [[] for _ in in_graph]
    for word, (heads, head) in enumerate(zip(graph, tree, strict=True), start=1):
        in_tree[head].append(word)
        for each in heads:
            in_graph[each].append(word)
    reached: set[int] = set()
    needed, top_down = [], [0]
    for word in top_down:
        top_down += in_tree[word]
        if word in reached or word in fixed:
            continue
        if word and tree[word - 1] not in graph[word - 1]:
            needed.append(word)
        waiting = [word]
        while waiting:
            reached.add(node := waiting.pop())
            waiting += [dependent for dependent in in_graph[node] if dependent not in reached]
    return needed
