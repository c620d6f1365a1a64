"""What a lemmatizer learns from the training data: edit scripts, a lexicon and statistics.

An edit script turns a form into its lemma, and carries over to words that inflect alike. The
lexicon lists the training forms; one that occurred once is stored as a hash. What such rare forms
teach about new ones is stored separately, as counts of short affixes.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from operator import add
from typing import Any, NamedTuple

from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Token
from elit_bert.storage.privacy import (
    SHORT_AFFIX,
    as_hashes,
    hashed,
    is_hash,
    is_sensitive,
)

Edit = tuple[int, str]  # at one end: how many characters are cut, and what is added
Tags = tuple[str, ...]  # a word's tags, the coarsest first
Statistics = dict[tuple[str, str], list[Any]]  # about rare forms, by kind and tag

NO_EDIT: Edit = (0, "")
CASINGS: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "keep": str,
    "capital": str.capitalize,
    "upper": str.upper,
}
_WHOLE = "replace"  # in place of a casing, when form and lemma share nothing: went -> go
_LOWERED_DOTTED_I = "İ".lower()  # `i` and U+0307, a second dot that no spelling has

_DIGIT = re.compile(r"\d")
# In place of an entry's tags, if its forms are patterns of digits. No real tag is empty.
_OF_NUMBERS: Tags = ("",)

# The kinds of statistics about rare forms. The last three are kept for each coarse tag.
LEMMAS, EDITS = "lemmas", "edits"
BEGINNINGS, ENDINGS, NGRAMS = "beginnings", "endings", "lemma n-grams"
LEMMA_ENDING_SIZE = 4
_STORED_BEGINNING, _STORED_ENDING = 4, 5  # the most characters that are kept of a rare form


class EditScript(NamedTuple):
    """Turns a form into its lemma: it sets the case, then edits both ends and keeps the middle."""

    casing: str
    cut_front: int = 0
    prefix: str = ""
    cut_back: int = 0
    suffix: str = ""

    def apply(self, form: str) -> str | None:
        """Return the lemma, or None if the form is too short for this script."""
        if self.casing == _WHOLE:
            return self.suffix
        cased = CASINGS[self.casing](form)
        if self.cut_front + self.cut_back >= len(cased):
            return None
        return self.prefix + cased[self.cut_front : len(cased) - self.cut_back] + self.suffix

    def removed(self, form: str) -> tuple[str, str]:
        """Return what the script cuts from the front and the back of a form, in lower case."""
        cased = CASINGS[self.casing](form)
        return cased[: self.cut_front].lower(), cased[len(cased) - self.cut_back :].lower()

    @property
    def front(self) -> Edit:
        return self.cut_front, self.prefix

    @property
    def back(self) -> Edit:
        return self.cut_back, self.suffix

    def to_label(self) -> str:
        return json.dumps(self, ensure_ascii=False)

    @classmethod
    def from_label(cls, label: str) -> "EditScript":
        return cls(*json.loads(label))


@lru_cache(maxsize=200_000)
def find_script(form: str, lemma: str) -> EditScript:
    """Return the script that keeps the longest run of characters from the form in the lemma."""
    best, longest = EditScript(_WHOLE, suffix=lemma), 0
    for casing, recase in CASINGS.items():
        cased = recase(form)
        front, start, size = SequenceMatcher(None, cased, lemma, False).find_longest_match()
        if size > longest:
            back = len(cased) - front - size
            best, longest = (
                EditScript(casing, front, lemma[:start], back, lemma[start + size :]),
                size,
            )
    return best


def storable_scripts(uses: Mapping[EditScript, int]) -> set[EditScript]:
    """Return the scripts that spell out no rare word: what they add is short, or common."""
    added = Counter[str]()
    for script, times in uses.items():
        added.update(dict.fromkeys((script.prefix, script.suffix), times))
    return {
        script
        for script, times in uses.items()
        if times > 1
        or (
            script.casing != _WHOLE
            and all(
                len(text) <= SHORT_AFFIX or added[text] > 1
                for text in (script.prefix, script.suffix)
            )
        )
    }


def without_added_dots(form: str, lemma: str) -> str:
    """Undo what lower-casing does to `İ`."""
    return lemma.replace(_LOWERED_DOTTED_I, "i") if "İ" in form else lemma


class Reading(NamedTuple):
    """A form with one of the analyses that it had in training."""

    form: str
    tags: Tags
    lemma: str
    script: EditScript
    times: int  # in the training data


class LexiconEntry(NamedTuple):
    """How often each form had this script and these tags. A form may be a hash."""

    script: EditScript
    tags: Tags
    forms: dict[str, int]


class LemmaLexicon:
    """Looks up the training data's forms. A form's readings are made only when it is asked for."""

    def __init__(self, entries: Sequence[LexiconEntry]) -> None:
        self.entries = entries
        self._entries_of: dict[str, list[LexiconEntry]] = defaultdict(list)  # by form or hash
        for entry in entries:
            for form in entry.forms:
                self._entries_of[form].append(entry)

    @cached_property
    def _numbers(self) -> dict[str, Counter[str]]:
        """Count the patterns of the lemmas of each pattern of digits."""
        numbers: dict[str, Counter[str]] = defaultdict(Counter)
        for script, tags, forms in self.entries:
            with_digits = {f: n for f, n in forms.items() if not is_hash(f) and _DIGIT.search(f)}
            for reading in spelled_readings([LexiconEntry(script, tags, with_digits)]):
                if _keeps_its_digits(reading):
                    numbers[_pattern(reading.form)][_pattern(reading.lemma)] += 1
        return numbers

    def readings(self, form: str, tags: Tags) -> list[Reading]:
        """Return the form's readings with these tags, or else those with the coarse tag."""
        if entries := self._entries_of.get(form):
            spelled = [_reading(form, entry, form) for entry in entries if entry.tags[0] == tags[0]]
            found = list(filter(_invents_no_digit, spelled))
        else:
            found = [each for each in self._rare_readings(form) if each.tags[0] == tags[0]]
        return [reading for reading in found if reading.tags == tags] or found

    def is_frequent(self, form: str) -> bool:
        """Say whether training had a form more than once, as it is or in lower case."""
        return any(
            sum(entry.forms[each] for entry in self._entries_of.get(each, ())) > 1
            for each in (form, form.lower())
        )

    def _rare_readings(self, form: str) -> list[Reading]:
        key = hashed(form)
        return [_reading(form, entry, key) for entry in self._entries_of.get(key, ())]

    def number_lemma(self, form: str) -> str | None:
        """Lemmatize a number as the training numbers of its pattern were: `7,500` like `3,200`."""
        if not (digits := _DIGIT.findall(form)):
            return None
        patterns = Counter(self._numbers.get(pattern := _pattern(form)))
        for reading in self._rare_readings(pattern):
            if reading.tags == _OF_NUMBERS:
                patterns[reading.lemma] += reading.times
        if not patterns:
            return None
        remaining = iter(digits)
        return _DIGIT.sub(lambda _: next(remaining), patterns.most_common(1)[0][0])


def collect_entries(
    sentences: Sequence[Sentence], tag_columns: Sequence[str]
) -> list[LexiconEntry]:
    """Count the forms of each script and tags, with every form spelled out."""
    groups: dict[tuple[EditScript, Tags], Counter[str]] = defaultdict(Counter)
    for token in (token for sentence in sentences for token in with_own_lemma(sentence)):
        tags = tuple(getattr(token, column) for column in tag_columns) or (BLANK,)
        groups[find_script(token.form, token.lemma), tags][token.form] += 1
    return [LexiconEntry(*key, forms) for key, forms in sorted(groups.items())]


def with_own_lemma(sentence: Sentence) -> list[Token]:
    """Return the words that have a lemma of their own.

    In UD, the first part of a wrongly divided word has the lemma of the whole.
    """
    divided = {token.head for token in sentence if token.deprel == "goeswith"}
    return [t for word, t in enumerate(sentence, start=1) if t.has("lemma") and word not in divided]


def stored_entries(
    spelled: Sequence[Reading], rare: Sequence[Reading], left_out: Sequence[Reading]
) -> list[str]:
    """Return the lexicon as labels. Of a reading in `left_out`, only its digit pattern stays."""
    groups: dict[tuple[EditScript, Tags], Counter[str]] = defaultdict(Counter)
    for form, tags, _, script, times in spelled:
        groups[script, tags][form] += times
    for form, tags, _, script, times in rare:
        groups[script, tags][hashed(form)] += times
    for reading in (*rare, *left_out):
        if _keeps_its_digits(reading):
            form, lemma = _pattern(reading.form), _pattern(reading.lemma)
            script = find_script(form, lemma)
            if not is_sensitive(form) and not any(map(str.isalpha, script.prefix + script.suffix)):
                groups[script, _OF_NUMBERS][hashed(form)] += 1
    return sorted(_as_label([*key, forms]) for key, forms in groups.items())


def read_entries(labels: Iterable[str]) -> list[LexiconEntry]:
    """Parse the labels that `stored_entries` made."""
    return [
        LexiconEntry(EditScript(*fields), tuple(tags), forms)
        for fields, tags, forms in map(json.loads, labels)
    ]


def spelled_readings(entries: Iterable[LexiconEntry]) -> Iterator[Reading]:
    """Yield the readings of unhashed forms, unless the lemma has a digit that the form lacks."""
    for entry in entries:
        readings = (_reading(form, entry, form) for form in entry.forms if not is_hash(form))
        yield from filter(_invents_no_digit, readings)


def _reading(form: str, entry: LexiconEntry, key: str) -> Reading:
    """Return a form's reading in an entry, which lists it under `key`: itself or its hash."""
    lemma = without_added_dots(form, entry.script.apply(form) or form)
    return Reading(form, entry.tags, lemma, entry.script, entry.forms[key])


def _invents_no_digit(reading: Reading) -> bool:
    lemma, remaining = reading.lemma, iter(reading.form)
    return lemma.isalpha() or all(digit in remaining for digit in _DIGIT.findall(lemma))


def is_sensitive_reading(reading: Reading) -> bool:
    """Say whether the form or the lemma may be private data, which is never stored."""
    return is_sensitive(reading.form) or is_sensitive(reading.lemma)


def _keeps_its_digits(reading: Reading) -> bool:
    form = reading.form
    return not form.isalpha() and _DIGIT.findall(form) == _DIGIT.findall(reading.lemma) != []


def _pattern(text: str) -> str:
    return _DIGIT.sub("0", text)


def _as_label(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def rare_form_statistics(spelled: Sequence[Reading], rare: Sequence[Reading]) -> list[str]:
    """Return what the guesser needs of the `rare` readings, as labels that spell out none.

    An affix goes at most one character beyond what two words share, and is never a whole word.
    """
    rare_words = {word.lower() for reading in rare for word in (reading.form, reading.lemma)}
    rare_words -= {word.lower() for reading in spelled for word in (reading.form, reading.lemma)}

    def may_store(text: str) -> bool:
        return len(text) <= SHORT_AFFIX or text not in rare_words

    everything = [*spelled, *rare]
    lemmas = {r.lemma.lower() for r in rare} - {r.lemma.lower() for r in spelled}
    edits = [
        (end, removed, cut, added)
        for end, removed, cut, added in general_edits(everything) - general_edits(spelled)
        if len(removed) <= _STORED_ENDING and may_store(removed)
    ]
    statistics: Statistics = {(LEMMAS, ""): as_hashes(lemmas), (EDITS, ""): sorted(edits)}
    for tag in {reading.tags[0] for reading in rare}:
        its_spelled, its_rare = ([r for r in part if r.tags[0] == tag] for part in (spelled, rare))
        statistics[BEGINNINGS, tag] = _shared_beginnings(
            with_fronts(its_spelled), with_fronts(its_rare), _STORED_BEGINNING, may_store
        )
        statistics[ENDINGS, tag] = _shared_beginnings(
            with_backs(its_spelled),
            with_backs(its_rare),
            _STORED_ENDING,
            lambda backwards: may_store(backwards[::-1]),
        )
        statistics[NGRAMS, tag] = _shared_ngrams(its_spelled, its_rare, may_store)
    return sorted(_as_label([*key, items]) for key, items in statistics.items() if items)


def with_fronts(readings: Iterable[Reading]) -> set[tuple[str, Edit]]:
    """Return each lower-cased form with its front edit."""
    return {(reading.form.lower(), reading.script.front) for reading in readings}


def with_backs(readings: Iterable[Reading]) -> set[tuple[str, Edit]]:
    """Return each form with its back edit. It is reversed, so that its ending is a beginning."""
    return {(reading.form.lower()[::-1], reading.script.back) for reading in readings}


def _shared_beginnings(
    spelled: set[tuple[str, Edit]],
    rare: set[tuple[str, Edit]],
    longest: int,
    may_store: Callable[[str], bool],
) -> list[Any]:
    """Count, for each edit, how many of its rare words have each beginning."""
    words = {word for word, _ in spelled | rare}
    sharing = Counter(word[:n] for word in words for n in range(min(len(word), longest) + 1))
    counts: dict[Edit, Counter[str]] = defaultdict(Counter)
    for word, edit in rare - spelled:
        beginning = word[: min(longest, len(word) - 1)]
        while beginning and not (sharing[beginning[:-1]] > 1 and may_store(beginning)):
            beginning = beginning[:-1]
        counts[edit][beginning] += 1
    return [[*edit, counts[edit]] for edit in sorted(counts)]


def _shared_ngrams(
    spelled: Sequence[Reading], rare: Sequence[Reading], may_store: Callable[[str], bool]
) -> list[Any]:
    """Return rows of a count and the n-grams that the rare words' lemmas have that often."""
    known = {reading.lemma.lower() for reading in spelled}
    lemmas = {reading.lemma.lower() for reading in rare} - known
    sharing = Counter(ngram for lemma in known | lemmas for ngram in count_ngrams([lemma]))
    by_count = defaultdict(list)
    for ngram, count in sorted(count_ngrams(lemmas).items()):
        letters = ngram.removesuffix("\n")
        # Only an ending is ever looked up.
        is_used = "\n" not in letters and len(letters) <= LEMMA_ENDING_SIZE
        if is_used and sharing[letters] > 1 and may_store(letters):
            by_count[count].append(ngram)
    return [[count, *by_count[count]] for count in sorted(by_count)]


def count_ngrams(lemmas: Iterable[str]) -> Counter[str]:
    """Count the lemmas' character n-grams. A line break marks the end of a lemma."""
    text = "".join(lemma + "\n" for lemma in lemmas)
    counts, ngrams = Counter(text), list(text)
    for size in range(1, LEMMA_ENDING_SIZE + 1):
        ngrams = list(map(add, ngrams, text[size:]))  # Each grows by one character.
        counts.update(ngrams)
    return counts


def general_edits(readings: Iterable[Reading]) -> set[tuple[int, str, int, str]]:
    """Return the edits that may apply to new words.

    Each is the end (0 for the front), the characters removed, their number, and those added.
    """
    lemmas: dict[tuple[int, str, Edit], set[str]] = defaultdict(set)
    for form, _, lemma, script, _ in readings:
        if script.casing in CASINGS and (script.front, script.back) != (NO_EDIT, NO_EDIT):
            front, back = script.removed(form)
            lemmas[0, front, script.front].add(lemma.lower())
            lemmas[1, back, script.back].add(lemma.lower())
    # A front that only one word changes is an irregularity: were -> be.
    least = (2, 1)
    return {
        (end, removed, *edit)
        for (end, removed, edit), its_lemmas in lemmas.items()
        if edit != NO_EDIT and len(its_lemmas) >= least[end]
        if not _DIGIT.search(removed + edit[1])
    }
