"""The lemma of a rare form, by the network's scores and by analogy with the training forms.

A script's casing, front edit and back edit are chosen apart, so that they can meet in a way that
no training form shows. An edit applies only where it removes what it removed in training.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import product
from operator import add
from typing import TypeVar

import numpy as np

from elit_bert.heads.edit_scripts import CASINGS, Edit, EditScript, without_added_dots
from elit_bert.heads.lexicon import DIGIT, Reading

Value = TypeVar("Value", bound=Hashable)
_NO_EDIT: Edit = (0, "")
# The weights of log-probabilities, and then bonuses. They were fitted on the dev files of
# Hungarian Szeged, Tamil TTB and English EWT.
_CASING, _FRONT, _BACK = 0.4, 0.05, 0.2  # by the network
_BEGINNING, _ENDING, _LEMMA_ENDING = 0.3, 0.24, 0.3  # by analogy
_KNOWN_LEMMA, _SEEN_ONCE = 2.2, 0.5
_SURE = 0.98  # Most words need no weighing: the network is this sure, and of nothing surprising.
_REACH = 11.0  # A choice whose log-probability lies so far below the best one's is not tried.
_MOST_TRIED = 5  # for each part of a script
_SMOOTHING = 2.0  # how many words of a longer affix weigh as much as the shorter affix
_LEMMA_ENDING_SIZE = 4


class LemmaGuesser:
    def __init__(self, readings: Sequence[Reading], scripts: Sequence[EditScript]) -> None:
        self._scripts = scripts
        self._casings = _Part([script.casing for script in scripts], _CASING)
        self._fronts = _Part([script.front for script in scripts], _FRONT)
        self._backs = _Part([script.back for script in scripts], _BACK)
        self._lemmas = {reading.lemma.lower() for reading in readings}
        self._front_edits, self._back_edits = _general_edits(readings)
        self._longest_removal = max(map(len, [*self._front_edits, *self._back_edits]))
        self._by_tag: dict[str, list[Reading]] = defaultdict(list)
        for reading in readings:
            self._by_tag[reading.tags[0]].append(reading)
        self._analogies: dict[str, _Analogy] = {}

    def guess(
        self, form: str, tag: str, seen: Sequence[Reading], chances: np.ndarray
    ) -> dict[str, float]:
        """Lemmas with their scores. `seen` are readings of the form; `chances` is [scripts]."""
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
        beginnings = analogy.beginnings.scores(lowered, {script.front for script in found})
        endings = analogy.endings.scores(lowered[::-1], {script.back for script in found})
        as_lemmas = {  # Candidates often differ only in their case.
            lemma: _LEMMA_ENDING * analogy.score_as_lemma(lemma)
            + _KNOWN_LEMMA * (lemma in self._lemmas)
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
        """The form in some casing, or a known lemma that lies a usual back edit away."""
        if script.casing not in CASINGS or script.front != _NO_EDIT:
            return None
        lemma = without_added_dots(form, script.apply(form) or "")
        if script.back == _NO_EDIT:
            return lemma
        is_usual = script.back in self._back_edits.get(script.removed(form)[1], ())
        return lemma if is_usual and lemma.lower() in self._lemmas else None

    def _analogy(self, tag: str) -> "_Analogy":
        if tag not in self._analogies:
            self._analogies[tag] = _Analogy(self._by_tag.get(tag, []))
        return self._analogies[tag]


def _general_edits(readings: Iterable[Reading]) -> list[dict[str, list[Edit]]]:
    """For the front and the back, the edits that may carry over, by what they remove."""
    lemmas: list[dict[tuple[str, Edit], set[str]]] = [defaultdict(set), defaultdict(set)]
    for form, _, lemma, script, _ in readings:
        if script.casing in CASINGS and (script.front, script.back) != (_NO_EDIT, _NO_EDIT):
            front, back = script.removed(form)
            lemmas[0][front, script.front].add(lemma.lower())
            lemmas[1][back, script.back].add(lemma.lower())
    general = []
    # A front that only one word changes is an irregularity: were -> be.
    for of_end, least in zip(lemmas, (2, 1), strict=True):
        edits = defaultdict(list, {"": [_NO_EDIT]})
        for (removed, edit), its_lemmas in sorted(of_end.items()):
            if (
                edit != _NO_EDIT
                and len(its_lemmas) >= least
                and not DIGIT.search(removed + edit[1])
            ):
                edits[removed].append(edit)
        general.append(dict(edits))
    return general


def _edits(by_removal: dict[str, list[Edit]], removals: Iterable[str]) -> list[Edit]:
    return [edit for removed in removals for edit in by_removal.get(removed, ())]


def _removes_alike(script: EditScript, form: str, lowered: str) -> bool:
    """A change of case can change a form's length, as with `ß`, and so what a script cuts."""
    return form.isascii() or script.removed(form) == script._replace(casing="lower").removed(
        lowered
    )


class _Part:
    """One of the three parts of a script."""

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
    """What the training words of one coarse tag do."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        words = {(reading.form.lower(), reading.script) for reading in readings}
        self.beginnings = _Neighbours({(form, script.front) for form, script in words})
        self.endings = _Neighbours({(form[::-1], script.back) for form, script in words})
        lemmas = "".join({reading.lemma.lower() + "\n" for reading in readings})
        self._pieces, pieces = Counter(lemmas), list(lemmas)
        for size in range(1, _LEMMA_ENDING_SIZE + 1):
            pieces = list(map(add, pieces, lemmas[size:]))  # Each grows by one character.
            self._pieces.update(pieces)

    def score_as_lemma(self, lemma: str) -> float:
        """The log-probability that a lemma stops after this one's last characters."""
        share = 0.1
        for size in range(1, min(len(lemma), _LEMMA_ENDING_SIZE) + 1):
            if not (anywhere := self._pieces.get(ending := lemma[-size:])):
                break  # No longer ending occurs either.
            stops = self._pieces.get(ending + "\n", 0)
            share = (stops + _SMOOTHING * share) / (anywhere + _SMOOTHING)
        return math.log(share)


class _Neighbours:
    """Words with their edits, sorted so that those which begin alike lie together."""

    def __init__(self, words: Iterable[tuple[str, Edit]]) -> None:
        # The tab makes a whole word a beginning of its own.
        ordered = sorted((word + "\t", edit) for word, edit in words)
        self._words = [word for word, _ in ordered]
        self._places: dict[Edit, list[int]] = defaultdict(list)
        for place, (_, edit) in enumerate(ordered):
            self._places[edit].append(place)

    def scores(self, word: str, edits: set[Edit]) -> dict[Edit, float]:
        """Each edit's log-share among the words that begin ever more like this one."""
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
