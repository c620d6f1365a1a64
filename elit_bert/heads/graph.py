"""A dependency graph: each pair of words decides for itself (He and Choi, section 3.5)."""

from collections.abc import Sequence

import numpy as np

from elit_bert.backend import Backend, Tensor
from elit_bert.config import HeadConfig
from elit_bert.corpus.sentence import Edge, Sentence
from elit_bert.heads.base import mean_weights
from elit_bert.heads.biaffine import Arc, ArcLabels, BiaffineHead


class GraphHead(BiaffineHead):
    columns = ("edges",)

    def __init__(self, input_size: int, labels: ArcLabels, config: HeadConfig) -> None:
        super().__init__(input_size, labels, config)
        self._per_pair = config.loss_mean == "pair"
        self._attach_all = config.attach_all is True

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        length = 1 + max(map(len, sentences))
        edges = np.zeros((len(sentences), length, length), np.float32)  # [batch, dependent, head]
        candidates = np.zeros_like(edges)
        gold = []
        for row, sentence in enumerate(sentences):
            if sentence.has_graph:
                candidates[row, 1 : len(sentence) + 1, : len(sentence) + 1] = 1
            for word, token in enumerate(sentence, start=1):
                for edge in token.word_edges:
                    edges[row, word, edge.head] = 1
                    gold.append((Arc(row, word, edge.head), edge.label))
        words = max(1, int(candidates[:, :, 0].sum()))
        weights = mean_weights(candidates) if self._per_pair else candidates / np.float32(words)
        return [edges, weights, *self.label_targets(gold, len(sentences))]

    def hybrid_forward(
        self, F: Backend, states: Tensor, lengths: Tensor, targets: list[Tensor]
    ) -> Tensor:
        edges, weights, *label_targets = targets
        scores = self.arcs(states)  # [batch, dependent, head]
        cross_entropy = F.Activation(scores, act_type="softrelu") - scores * edges
        return F.sum(cross_entropy * weights) + self.label_loss(F, states, label_targets)

    def annotate(self, states: Tensor, sentences: Sequence[Sentence]) -> None:
        batch_scores = self.arcs(states).asnumpy()  # [batch, dependent, head]
        arcs = []
        for row, sentence in enumerate(sentences):
            scores = batch_scores[row, 1 : len(sentence) + 1, : len(sentence) + 1]
            np.fill_diagonal(scores[:, 1:], -np.inf)  # No word is its own head.
            chosen = scores > 0
            if self._attach_all:
                chosen[np.arange(len(sentence)), scores.argmax(axis=1)] = True
            arcs += [Arc(row, word + 1, head) for word, head in np.argwhere(chosen).tolist()]
            # Empty nodes and predicate marks belong to the graph that is being replaced.
            sentence.extra_rows = [
                extra for extra in sentence.extra_rows if not extra.is_empty_node
            ]
            for token in sentence:
                token.edges, token.predicate = (), False
        for arc, label in zip(arcs, self.best_labels(states, arcs), strict=True):
            sentences[arc.row][arc.dependent - 1].edges += (Edge(arc.head, label),)
