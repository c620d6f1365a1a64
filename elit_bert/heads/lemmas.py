"""Lemmas, by choosing an edit script for each word."""

from collections.abc import Sequence

import numpy as np

from elit_bert.backend import Backend, Tensor, nn
from elit_bert.corpus.sentence import Sentence
from elit_bert.decoding.edit_scripts import EditScript, find_script
from elit_bert.heads.base import Head


def collect_scripts(sentences: Sequence[Sentence]) -> list[str]:
    scripts = {find_script(t.form, t.lemma) for s in sentences for t in s if t.has("lemma")}
    return [script.to_label() for script in sorted(scripts)]


class LemmaHead(Head):
    columns = ("lemma",)

    def __init__(self, input_size: int, labels: Sequence[str], per_sentence: bool) -> None:
        super().__init__()
        self._scripts = [EditScript.from_label(label) for label in labels]
        self._ids = {script: index for index, script in enumerate(self._scripts)}
        self._per_sentence = per_sentence
        self.scorer = nn.Dense(len(labels), flatten=False, in_units=input_size)

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        shape = (max(map(len, sentences)), len(sentences))  # [length, batch]
        gold, weights = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        items = len(sentences) if self._per_sentence else sum(map(len, sentences))
        for row, sentence in enumerate(sentences):
            for position, token in enumerate(sentence):
                script = find_script(token.form, token.lemma)
                if token.has("lemma") and script in self._ids:
                    gold[position, row], weights[position, row] = self._ids[script], 1 / items
        return [gold, weights]

    def hybrid_forward(
        self, F: Backend, states: Tensor, lengths: Tensor, targets: list[Tensor]
    ) -> Tensor:
        gold, weights = targets
        return -F.sum(F.pick(F.log_softmax(self.scorer(states)), gold) * weights)

    def annotate(self, states: Tensor, sentences: Sequence[Sentence]) -> None:
        scores = self.scorer(states).asnumpy()  # [length, batch, scripts]
        best = scores.argmax(axis=2)
        for row, sentence in enumerate(sentences):
            for position, token in enumerate(sentence):
                lemma = self._scripts[best[position, row]].apply(token.form)
                token.lemma = lemma or self._best_that_fits(token.form, scores[position, row])

    def _best_that_fits(self, form: str, scores: np.ndarray) -> str:
        lemmas = (self._scripts[index].apply(form) for index in np.argsort(-scores))
        return next(filter(None, lemmas), form)
