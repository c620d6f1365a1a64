"""The guesser, which finds the lemma of a form that no lexicon has.

It weighs the network's scores with what similar training forms do.
"""

import json
import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, TypeVar

import numpy as np

from elit_bert.storage.privacy import word_test
from elit_bert.tasks.lemma_lexicon import (
    BEGINNINGS,
    CASINGS,
    EDITS,
    ENDINGS,
    LEMMA_ENDING_SIZE,
    LEMMAS,
    NGRAMS,
    NO_EDIT,
    Edit,
    EditScript,
    Reading,
    Statistics,
    count_ngrams,
    general_edits,
    with_backs,
    with_fronts,
    without_added_dots,
)

Value = TypeVar("Value", bound=Hashable)

# The guesser's weights of log-probabilities, and its bonuses. They were fitted on the dev files of
# Hungarian Szeged, Tamil TTB and English EWT.
_CASING, _FRONT, _BACK = 0.4, 0.05, 0.2  # by the network
_BEGINNING, _ENDING, _LEMMA_ENDING = 0.3, 0.24, 0.3  # by analogy
_KNOWN_LEMMA, _SEEN_ONCE = 2.2, 0.5
_SURE = 0.98  # A usual script is taken at once if the network is this sure of it.
_REACH = 11.0  # A choice whose log-probability lies so far below the best one's is not tried.
_MOST_TRIED = 5  # for each part of a script
_MOST_SEARCHES = 100  # for single n-grams of a tag, before all are counted
_SMOOTHING = 2.0  # how many words of a longer affix weigh as much as the shorter affix


class LemmaGuesser:
    """Finds the lemma of a rare form, by the network's scores and by analogy.

    A script's casing, front edit and back edit are chosen separately, so they can combine in a way
    that no training form shows. An edit applies only where it removes what it removed in training.

    `statistics` come from `rare_form_statistics`, and cover the forms that `readings` lack.
    """

    def __init__(
        self, readings: Sequence[Reading], scripts: Sequence[EditScript], statistics: Sequence[str]
    ) -> None:
        self._statistics: Statistics = defaultdict(list)
        for kind, tag, items in map(json.loads, statistics):
            self._statistics[kind, tag] += items
        self._scripts = scripts
        self._casings = _Part([script.casing for script in scripts], _CASING)
        self._fronts = _Part([script.front for script in scripts], _FRONT)
        self._backs = _Part([script.back for script in scripts], _BACK)
        lemmas = [reading.lemma.lower() for reading in readings]
        self._is_lemma = word_test([*lemmas, *self._statistics[LEMMAS, ""]])
        edits = general_edits(readings) | set(map(tuple, self._statistics[EDITS, ""]))
        self._front_edits, self._back_edits = _by_removal(edits)
        self._longest_removal = max(map(len, [*self._front_edits, *self._back_edits]))
        self._by_tag: dict[str, list[Reading]] = defaultdict(list)
        for reading in readings:
            self._by_tag[reading.tags[0]].append(reading)
        self._analogies: dict[str, _Analogy] = {}

    def guess(
        self, form: str, tag: str, seen: Sequence[Reading], chances: np.ndarray
    ) -> dict[str, float]:
        """Return candidate lemmas with their scores.

        `seen` are the form's readings in training, and `chances` the network's probabilities,
        [scripts].
        """
        best = int(chances.argmax())
        if chances[best] > _SURE and (lemma := self._plain_lemma(form, self._scripts[best])):
            return {lemma: 0.0}
        casings, fronts, backs = (
            _Scores(part, chances) for part in (self._casings, self._fronts, self._backs)
        )
        lowered = form.lower()
        sizes = range(min(len(lowered), self._longest_removal + 1))
        choices = (
            casings.likely(CASINGS),
            fronts.likely(_edits(self._front_edits, [lowered[:n] for n in sizes])),
            backs.likely(_edits(self._back_edits, [lowered[len(lowered) - n :] for n in sizes])),
        )
        scripts = [EditScript(casing, *front, *back) for casing, front, back in product(*choices)]
        lemmas = {s: s.apply(form) for s in scripts if _removes_alike(s, form, lowered)}
        lemmas |= {reading.script: reading.lemma for reading in seen}
        found = {s: without_added_dots(form, lemma) for s, lemma in lemmas.items() if lemma}
        if len(set(found.values())) < 2:
            return {next(iter(found.values()), form): 0.0}
        analogy, seen_lemmas = self._analogy(tag), {r.lemma for r in seen if r.form == form}
        beginnings = dict.fromkeys((script.front for script in found), 0.0)
        if len(beginnings) > 1:  # In many languages that is so rare that their table is not built.
            beginnings = analogy.beginnings.scores(lowered, set(beginnings))
        endings = analogy.endings.scores(lowered[::-1], {script.back for script in found})
        as_lemmas = {  # Candidates often differ only in their case.
            lemma: _LEMMA_ENDING * analogy.score_as_lemma(lemma)
            + _KNOWN_LEMMA * self._is_lemma(lemma)
            for lemma in set(map(str.lower, found.values()))
        }
        scored: dict[str, float] = {}
        for script, lemma in found.items():
            front, back = script.front, script.back
            score = (
                casings[script.casing]
                + fronts[front]
                + backs[back]
                + _BEGINNING * beginnings[front]
                + _ENDING * endings[back]
                + as_lemmas[lemma.lower()]
                + _SEEN_ONCE * (lemma in seen_lemmas)
            )
            scored[lemma] = float(np.logaddexp(scored[lemma], score)) if lemma in scored else score
        return scored

    def _plain_lemma(self, form: str, script: EditScript) -> str | None:
        """Return the script's lemma if it only changes the case, or is known and regular."""
        if script.casing not in CASINGS or script.front != NO_EDIT:
            return None
        lemma = without_added_dots(form, script.apply(form) or "")
        if script.back == NO_EDIT:
            return lemma
        is_usual = script.back in self._back_edits.get(script.removed(form)[1], ())
        return lemma if is_usual and self._is_lemma(lemma.lower()) else None

    def _analogy(self, tag: str) -> "_Analogy":
        if tag not in self._analogies:
            self._analogies[tag] = _Analogy(self._by_tag.get(tag, []), self._statistics, tag)
        return self._analogies[tag]


def _by_removal(edits: Iterable[tuple[int, str, int, str]]) -> list[dict[str, list[Edit]]]:
    """Index the edits of the front and of the back by the characters that they remove."""
    ends = [{"": [NO_EDIT]}, {"": [NO_EDIT]}]
    for end, removed, cut, added in sorted(edits):
        ends[end].setdefault(removed, []).append((cut, added))
    return ends


def _edits(by_removal: dict[str, list[Edit]], removals: Iterable[str]) -> list[Edit]:
    return [edit for removed in removals for edit in by_removal.get(removed, ())]


def _removes_alike(script: EditScript, form: str, lowered: str) -> bool:
    """Say whether a script cuts the same in any case. With `ß`, case changes a form's length."""
    return form.isascii() or script.removed(form) == script._replace(casing="lower").removed(
        lowered
    )


class _Part:
    """The values of one part of the scripts: the casing, the front edit or the back edit."""

    def __init__(self, of_scripts: Sequence[Hashable], weight: float) -> None:
        self.places = {value: place for place, value in enumerate(dict.fromkeys(of_scripts))}
        self.of_scripts = np.array([self.places[value] for value in of_scripts])  # [scripts]
        self.weight = weight


class _Scores(dict[Hashable, float]):
    """The network's weighted score for each value of a part, computed when it is asked for."""

    def __init__(self, part: _Part, chances: np.ndarray) -> None:
        self._part = part
        # chances: [scripts] -> [values + 1], the last for a value that no script has
        self._chances = np.bincount(part.of_scripts, chances, len(part.places) + 1)

    def __missing__(self, value: Hashable) -> float:
        chance = self._chances.item(self._part.places.get(value, -1))
        return self.setdefault(value, self._part.weight * math.log(chance + 1e-9))

    def likely(self, values: Iterable[Value]) -> list[Value]:
        best = sorted(dict.fromkeys(values), key=self.__getitem__, reverse=True)[:_MOST_TRIED]
        least = self[best[0]] - self._part.weight * _REACH
        return [value for value in best if self[value] > least]


class _Analogy:
    """How the training words of one coarse tag are lemmatized."""

    def __init__(self, readings: Sequence[Reading], statistics: Statistics, tag: str) -> None:
        self._readings, self._rare_beginnings = readings, statistics[BEGINNINGS, tag]
        self.endings = _Neighbours(with_backs(readings), statistics[ENDINGS, tag])
        self._lemmas = {reading.lemma.lower() for reading in readings}
        self._text = "".join(lemma + "\n" for lemma in self._lemmas)
        self._rare_ngrams = Counter[str]()
        for count, *ngrams in statistics[NGRAMS, tag]:
            self._rare_ngrams.update(dict.fromkeys(ngrams, count))
        self._searches = 0

    @cached_property
    def beginnings(self) -> "_Neighbours":
        return _Neighbours(with_fronts(self._readings), self._rare_beginnings)

    @cached_property
    def _ngrams(self) -> Counter[str]:
        return count_ngrams(self._lemmas)

    def _count(self, ngram: str) -> int:
        """Count an n-gram in the lemmas. A short input needs few, so the first are searched for."""
        self._searches += 1
        if self._searches > _MOST_SEARCHES:
            return self._ngrams.get(ngram, 0) + self._rare_ngrams.get(ngram, 0)
        count, start = self._rare_ngrams[ngram], 0
        if ngram[0] not in ngram[1:]:
            return count + self._text.count(ngram)
        while start := self._text.find(ngram, start) + 1:  # `str.count` misses overlaps.
            count += 1
        return count

    def score_as_lemma(self, lemma: str) -> float:
        """Return the log-probability that a lemma ends after this one's last characters."""
        share = 0.1
        for size in range(1, min(len(lemma), LEMMA_ENDING_SIZE) + 1):
            if not (anywhere := self._count(ending := lemma[-size:])):
                break  # No longer ending occurs either.
            stops = self._count(ending + "\n")
            share = (stops + _SMOOTHING * share) / (anywhere + _SMOOTHING)
        return math.log(share)


class _Neighbours:
    """Words with their edits, sorted so that those which begin alike lie together."""

    def __init__(self, words: Iterable[tuple[str, Edit]], of_rare_words: Iterable[Any]) -> None:
        # The tab makes a whole word a beginning of its own.
        ordered = [(word + "\t", edit) for word, edit in words]
        for cut, added, beginnings in of_rare_words:
            for beginning, count in beginnings.items():
                ordered += [(beginning, (cut, added))] * count
        ordered.sort()
        self._words = [word for word, _ in ordered]
        self._places: dict[Edit, list[int]] = defaultdict(list)
        for place, (_, edit) in enumerate(ordered):
            self._places[edit].append(place)

    def scores(self, word: str, edits: set[Edit]) -> dict[Edit, float]:
        """Return each edit's log-probability, smoothed over ever longer shared beginnings."""
        if len(edits) == 1:
            return dict.fromkeys(edits, 0.0)
        shares = dict.fromkeys(edits, 1 / (1 + len(self._places)))
        word, start, stop = word + "\t", 0, len(self._words)
        for size in range(len(word) + 1):
            start = bisect_left(self._words, word[:size], start, stop)
            stop = bisect_left(self._words, word[:size] + "\U0010ffff", start, stop)
            if start == stop:
                break
            for edit, share in shares.items():
                places = self._places.get(edit, [])
                count = bisect_left(places, stop) - bisect_left(places, start)
                shares[edit] = (count + _SMOOTHING * share) / (stop - start + _SMOOTHING)
        return {edit: math.log(share) for edit, share in shares.items()}
