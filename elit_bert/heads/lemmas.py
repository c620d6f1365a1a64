"""Lemmas, by choosing an edit script for each word."""

from collections.abc import Sequence

import numpy as np

from elit_bert.corpus.sentence import Sentence, Token
from elit_bert.heads.classes import ClassHead
from elit_bert.heads.edit_scripts import EditScript, find_script


def collect_scripts(sentences: Sequence[Sentence]) -> list[str]:
    scripts = {find_script(t.form, t.lemma) for s in sentences for t in s if t.has("lemma")}
    return [script.to_label() for script in sorted(scripts)]


class LemmaHead(ClassHead):
    def __init__(self, labels: Sequence[str], first: int = 0, per_sentence: bool = False) -> None:
        super().__init__("lemma", labels, first, per_sentence)
        self._scripts = [EditScript.from_label(label) for label in labels]
        self._script_ids = {script: index for index, script in enumerate(self._scripts)}

    def gold_class(self, token: Token) -> int | None:
        if not token.has("lemma"):
            return None
        return self._script_ids.get(find_script(token.form, token.lemma))

    def value(self, token: Token, best: int, scores: np.ndarray) -> str:
        if lemma := self._scripts[best].apply(token.form):
            return lemma
        lemmas = (self._scripts[index].apply(token.form) for index in np.argsort(-scores))
        return next(filter(None, lemmas), token.form)
