"""Lemmas, from the training data's lexicon or by choosing an edit script for each word."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from elit_bert.corpus.columns import TAG_COLUMNS
from elit_bert.corpus.sentence import BLANK, Sentence, Token
from elit_bert.heads.base import note_probability, softmax
from elit_bert.heads.classes import ClassHead
from elit_bert.heads.edit_scripts import EditScript, find_script, without_added_dots
from elit_bert.heads.lemma_guesser import LemmaGuesser
from elit_bert.heads.lexicon import Lexicon, Tags, collect_lexicon, read_lexicon

_SIGNS_OF_ADDRESS = ("#", "@", "://", "www.")  # A hashtag or a URL does not inflect.
LEXICON = "lexicon"  # its name among a model's labels


def collect_lemma_labels(
    sentences: Sequence[Sentence], tag_columns: Sequence[str], with_lexicon: bool
) -> dict[str, list[str]]:
    scripts = {find_script(t.form, t.lemma) for s in sentences for t in s if t.has("lemma")}
    labels = {"lemma": [script.to_label() for script in sorted(scripts)]}
    if with_lexicon:
        labels[LEXICON] = collect_lexicon(sentences, tag_columns)
    return labels


class LemmaHead(ClassHead):
    """It decodes after the tags. Without a lexicon, the best script of a fitting length wins."""

    def __init__(
        self, labels: Mapping[str, Sequence[str]], first: int = 0, per_sentence: bool = False
    ) -> None:
        super().__init__("lemma", labels["lemma"], first, per_sentence)
        self._scripts = [EditScript.from_label(label) for label in self.labels]
        self._script_ids = {script: index for index, script in enumerate(self._scripts)}
        self._entries = labels.get(LEXICON)
        self._tag_columns = [column for column in TAG_COLUMNS if column in labels]
        self._settled: dict[tuple[str, Tags], str] = {}  # frequent forms that have one lemma

    @cached_property
    def _lookups(self) -> tuple[Lexicon, LemmaGuesser]:
        readings = list(read_lexicon(self._entries or ()))
        return Lexicon(readings), LemmaGuesser(readings, self._scripts)

    def gold_class(self, token: Token) -> int | None:
        if not token.has("lemma"):
            return None
        return self._script_ids.get(find_script(token.form, token.lemma))

    def fill(self, token: Token, best: int, scores: np.ndarray) -> None:
        # scores: [scripts]
        if self._entries is None:
            token.lemma = self._first_that_fits(token.form, best, scores)
            note_probability(token, "lemma", scores, best)
            return
        tags = tuple([getattr(token, column) for column in self._tag_columns]) or (BLANK,)
        if token.probabilities is None and (lemma := self._settled.get((token.form, tags))):
            token.lemma = lemma
            return
        lemmas = self._score_lemmas(token.form, tags, scores)
        token.lemma = max(lemmas, key=lemmas.__getitem__)
        if token.probabilities is not None:
            values = np.array([*lemmas.values()])
            note_probability(token, "lemma", values, int(values.argmax()))

    def _first_that_fits(self, form: str, best: int, scores: np.ndarray) -> str:
        if not (lemma := self._scripts[best].apply(form)):
            lemmas = (self._scripts[index].apply(form) for index in np.argsort(-scores))
            lemma = next(filter(None, lemmas), form)
        return without_added_dots(form, lemma)

    def _score_lemmas(self, form: str, tags: Tags, scores: np.ndarray) -> dict[str, float]:
        lexicon, guesser = self._lookups
        seen = lexicon.readings(form, tags)
        if sum(reading.times for reading in seen) > 1:
            if len(seen) == 1:
                self._settled[form, tags] = seen[0].lemma
            counts = Counter[tuple[str, EditScript]]()
            for reading in seen:
                counts[reading.lemma, reading.script] += reading.times
            return {
                lemma: math.log(count) + float(scores[self._script_ids[script]])
                for (lemma, script), count in counts.items()
            }
        if not seen and any(sign in form for sign in _SIGNS_OF_ADDRESS):
            return {form: 0.0}
        if not seen and (number := lexicon.number_lemma(form)):
            return {number: 0.0}
        seen = seen or lexicon.readings(form.lower(), tags)  # as at the start of a sentence
        return guesser.guess(form, tags[0], seen, softmax(scores))
