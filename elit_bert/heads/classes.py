"""One column, by a softmax for each word. On BERT's vectors it tags as well as a CRF does."""

from collections.abc import Sequence

import numpy as np

from elit_bert.corpus.sentence import BLANK, Sentence, Token
from elit_bert.heads.base import WordHead, note_probability


class ClassHead(WordHead):
    """`first` is the position of the first word: 1 if a root precedes it."""

    def __init__(
        self, column: str, labels: Sequence[str], first: int = 0, per_sentence: bool = False
    ) -> None:
        self.name, self.columns = column, (column,)
        self.labels, self.ids = labels, {label: index for index, label in enumerate(labels)}
        self._first, self._per_sentence = first, per_sentence

    def gold_class(self, token: Token) -> int | None:
        return self.ids.get(getattr(token, self.columns[0]))

    def fill(self, token: Token, best: int, scores: np.ndarray) -> None:
        setattr(token, self.name, self.labels[best])
        note_probability(token, self.name, scores, best)

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        shape = (self._first + max(map(len, sentences)), len(sentences))  # [length, batch]
        gold, weights = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        items = len(sentences) if self._per_sentence else sum(map(len, sentences))
        for row, sentence in enumerate(sentences):
            for position, token in enumerate(sentence, start=self._first):
                if (found := self.gold_class(token)) is not None:
                    gold[position, row], weights[position, row] = found, 1 / items
        return [gold, weights]

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *_: np.ndarray) -> None:
        of_words = self.word_scores(scores, sentences)
        self.write(of_words.argmax(axis=1), of_words, sentences)

    def word_scores(self, scores: np.ndarray, sentences: Sequence[Sentence]) -> np.ndarray:
        # scores: [length, batch, labels] -> [words, labels]
        scores = scores[self._first :]
        return np.concatenate([scores[: len(each), row] for row, each in enumerate(sentences)])

    def write(self, choices: np.ndarray, scores: np.ndarray, sentences: Sequence[Sentence]) -> None:
        # choices: [words]; scores: [words, labels]
        tokens = (token for sentence in sentences for token in sentence)
        for token, best, its_scores in zip(tokens, choices.tolist(), scores, strict=True):
            if getattr(token, self.name) == BLANK:
                self.fill(token, best, its_scores)
