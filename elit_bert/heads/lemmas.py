"""Lemmas, from the training data's lexicon or by choosing an edit script for each word."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from elit_bert.corpus.columns import TAG_COLUMNS
from elit_bert.corpus.sentence import BLANK, Sentence, Token
from elit_bert.heads.base import note_probability
from elit_bert.heads.classes import ClassHead
from elit_bert.heads.edit_scripts import EditScript, find_script, without_added_dots
from elit_bert.heads.lexicon import Lemma, Lexicon, Tags, collect_lexicon

LEXICON = "lexicon"  # its name among a model's labels
# These join the logarithm of the network's probability. They were chosen on dev files.
_ENDING_WEIGHT, _KNOWN_LEMMA_BONUS, _SEEN_ONCE_BONUS = 0.5, 3.0, 3.0
_REACH = 8.0  # A script that scores so far below the best one that applies is not tried.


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
    def _lexicon(self) -> Lexicon:
        return Lexicon(self._entries or (), self._scripts)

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
        seen = self._lexicon.seen_lemmas(token.form, tags)
        if seen.total() > 1:
            lemmas = self._score_seen(seen, scores)
        elif not seen and (number := self._lexicon.number_lemma(token.form)):
            lemmas = {number: 0.0}
        else:
            lemmas = self._score_rare(token.form, tags, seen, scores)
        token.lemma = max(lemmas, key=lemmas.__getitem__)
        if len(seen) == 1 < seen.total():
            self._settled[token.form, tags] = token.lemma
        if token.probabilities is not None:
            values = np.array([*lemmas.values()])
            note_probability(token, "lemma", values, int(values.argmax()))

    def _first_that_fits(self, form: str, best: int, scores: np.ndarray) -> str:
        if not (lemma := self._scripts[best].apply(form)):
            lemmas = (self._scripts[index].apply(form) for index in np.argsort(-scores))
            lemma = next(filter(None, lemmas), form)
        return without_added_dots(form, lemma)

    def _score_seen(self, seen: Counter[Lemma], scores: np.ndarray) -> dict[str, float]:
        return {
            lemma: math.log(count) + float(scores[script_id])
            for (script_id, lemma), count in seen.items()
        }

    def _score_rare(
        self, form: str, tags: Tags, seen: Counter[Lemma], scores: np.ndarray
    ) -> dict[str, float]:
        by_script = self._likely_lemmas(form, scores)
        by_script |= dict(seen.keys())
        if len(set(by_script.values())) < 2:
            return {next(iter(by_script.values()), form): 0.0}
        script_ids = list(by_script)
        shares = self._lexicon.ending_shares(form, tags, script_ids)
        weighed = (scores[script_ids] + _ENDING_WEIGHT * np.log(shares)).tolist()
        lemmas: dict[str, float] = {}
        for (script_id, lemma), score in zip(by_script.items(), weighed, strict=True):
            score += _KNOWN_LEMMA_BONUS * self._lexicon.has_lemma(lemma, tags)
            score += _SEEN_ONCE_BONUS * ((script_id, lemma) in seen)
            lemmas[lemma] = float(np.logaddexp(lemmas.get(lemma, -np.inf), score))
        return lemmas

    def _likely_lemmas(self, form: str, scores: np.ndarray) -> dict[int, str]:
        """By script."""
        found, floor = {}, -np.inf
        for script_id in np.argsort(-scores).tolist():
            if scores[script_id] < floor:
                break
            if lemma := self._lexicon.apply(script_id, form):
                found[script_id], floor = lemma, max(floor, scores[script_id] - _REACH)
        return found
