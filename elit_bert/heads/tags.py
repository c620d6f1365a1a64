"""One column of tags, through a CRF (He and Choi, section 3.3)."""

from collections.abc import Sequence

import numpy as np

from elit_bert.corpus.sentence import Sentence
from elit_bert.heads.base import IMPOSSIBLE, WordHead, note_probability
from elit_bert.heads.viterbi import marginal_scores, viterbi


class TagHead(WordHead):
    weight_names = ("crf.transitions", "crf.start", "crf.stop")

    def __init__(self, column: str, tags: Sequence[str], per_sentence: bool) -> None:
        self.name, self.columns = column, (column,)
        self.labels, self._ids = tags, {tag: index for index, tag in enumerate(tags)}
        self._per_sentence = per_sentence

    def gold_tags(self, sentence: Sentence) -> list[str]:
        return [getattr(token, self.name) for token in sentence]

    def decoding_weights(self, *crf: np.ndarray) -> list[np.ndarray]:
        """The CRF's transitions, start and stop as the best path is found with them."""
        return list(crf)

    def force(self, scores: np.ndarray, tags: Sequence[str]) -> None:
        """Leave each word whose tag is given no other."""
        # scores: [length, tags]
        for position, tag in enumerate(tags):
            if (given := self._ids.get(tag)) is not None:
                scores[position] = IMPOSSIBLE
                scores[position, given] = 0

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        # [length, batch, tags]; an unknown tag allows all.
        allowed = np.ones((max(map(len, sentences)), len(sentences), len(self.labels)), np.float32)
        for row, sentence in enumerate(sentences):
            for position, gold in enumerate(self.gold_tags(sentence)):
                if (tag := self._ids.get(gold)) is not None:
                    allowed[position, row] = 0
                    allowed[position, row, tag] = 1
        items = len(sentences) if self._per_sentence else sum(map(len, sentences))
        return [allowed, np.array([1 / items], np.float32)]

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *crf: np.ndarray) -> None:
        (column,) = self.columns
        for row, sentence in enumerate(sentences):
            self.force(scores[:, row], self.gold_tags(sentence))
        paths = viterbi(scores, [len(sentence) for sentence in sentences], *crf)
        for row, (sentence, path) in enumerate(zip(sentences, paths, strict=True)):
            own = scores[: len(sentence), row]  # [words, tags]
            if sentence[0].probabilities is not None:
                own = marginal_scores(own, *crf)
            for token, tag, its_scores in zip(sentence, path, own, strict=True):
                if not token.has(column):
                    setattr(token, column, self.labels[tag])
                    note_probability(token, column, its_scores, tag)
