"""A dependency tree: each word chooses one head (He and Choi, section 3.4)."""

from collections.abc import Sequence

import numpy as np

from elit_bert.config import HeadConfig
from elit_bert.corpus.sentence import BLANK, Sentence
from elit_bert.heads.arcs import Arc, ArcLabels, BiaffineHead, LabelledArc
from elit_bert.heads.base import IMPOSSIBLE, mean_weights, note_probability, rounded
from elit_bert.heads.spanning_tree import best_tree

_LABEL_HINT = 1e4  # More than any score, and far less than a given head.


class TreeHead(BiaffineHead):
    name, columns = "tree", ("head", "deprel")

    def __init__(self, labels: ArcLabels, config: HeadConfig, several_roots: bool = False) -> None:
        super().__init__(labels, config)
        self.several_roots = several_roots

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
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
        """A given head is kept. A label without one says whether its word is the root."""
        from_root, from_words = self._label_kinds
        for word, token in enumerate(sentence, start=1):
            if token.head is not None:
                scores[word] = IMPOSSIBLE
                scores[word, token.head] = 0
            elif token.deprel != BLANK:
                rootedness = (token.deprel in from_root) - (token.deprel in from_words)
                scores[word, 0] += rootedness * _LABEL_HINT
