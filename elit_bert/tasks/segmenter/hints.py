"""Read a segmenter's lexicon, and give the network its hints.

The lexicon has the atoms that go together, the abbreviations, the words that open sentences, and
the treebank's conventions. `lexicon.py` collects it.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress, count, repeat
from operator import add, getitem
from struct import iter_unpack
from typing import NamedTuple
from zlib import crc32

from elit_bert.storage.privacy import word_test
from elit_bert.tasks.segmenter.splits import WHOLE

# The lexicon's keys among a model's labels.
PARTS = ("pairs within", "pairs across", "abbreviations", "openers", "lower case", "endings")
JOINED_SYMBOLS = "joined symbols"  # those in "pairs within", where these are checksums
CLOSING_ABBREVIATIONS = "closing abbreviations"  # those that often ended a training sentence
TITLES = "titles"  # frequent abbreviations, such as Mrs., that hardly ever ended one
CONVENTIONS = "conventions"  # FINAL_PERIOD_APART, and the marks that join both sides or neither
FINAL_PERIOD_APART = "final period apart"  # from an abbreviation, too

INITIAL = "A"  # Among the abbreviations, it stands for any capital letter.
LONGEST_STEM = 12  # in atoms
_LONGEST_ENDING = 12
_FORMS_KEPT = 20_000  # in the caches


class _Form(NamedTuple):
    """What the lexicon says of an atom, wherever it stands."""

    key: bytes  # in pairs
    pair_starts: tuple[int, int]  # the checksum of its key without and with a space after it
    hints: str  # on its role, its split and its length


class SegmenterLexicon:
    """A model's lexicon, read from its labels. A model of the first release stores none.

    Attributes:
        openers: The atoms that often begin a sentence.
        conventions: The entries of `CONVENTIONS`.
        is_older: Whether the model is of a release that had no conventions. It keeps the windows
            and rules of that release.
    """

    def __init__(self, labels: Mapping[str, Sequence[str]], listed: Sequence[str] = ()) -> None:
        """Open the lexicon in a model's `labels`. `listed` are further abbreviations."""
        within, across, abbreviations, openers, lower_case, endings = (
            labels.get(part, ()) for part in PARTS
        )
        has_checksums = JOINED_SYMBOLS in labels
        self._pairs = {
            pair: kind
            for kind, pairs in (("across", across), ("within", within))
            for pair in (_read_checksums(pairs) if has_checksums else map(checksum, pairs))
        }
        unstored = (word.removesuffix(".") for word in listed)
        self._is_abbreviation = lru_cache(_FORMS_KEPT)(word_test([*abbreviations, *unstored]))
        self.often_closes = word_test(labels.get(CLOSING_ABBREVIATIONS, ()))
        self.is_title = word_test(labels.get(TITLES, ()))
        self._has_pairs = bool(within)
        symbols = labels[JOINED_SYMBOLS] if has_checksums else joined_symbols(within)
        self._is_joined = lru_cache(_FORMS_KEPT)(word_test(symbols))
        self.openers = set(openers)
        self.conventions, self.is_older = labels.get(CONVENTIONS, ()), CONVENTIONS not in labels
        self.is_lower_case = word_test(lower_case)
        self._endings = dict(entry.split("\t", 1) for entry in endings)
        self._about_form = lru_cache(_FORMS_KEPT)(self._describe_form)

    def abbreviates(self, written: str, following: str) -> bool:
        """Say whether the stem `written` is an abbreviation before the atom `following`.

        A listed `No.0` is one only before a number.
        """
        is_known = self._is_abbreviation
        return is_known(written) or (following.isdecimal() and is_known(f"{written}.0"))

    def stands_alone(self, form: str) -> bool:
        """Say whether the atom `form` is a symbol that no training token joins to anything."""
        return self._has_pairs and not form[0].isalnum() and not self._is_joined(form)

    def hints(
        self, forms: Sequence[str], is_spaced: Sequence[bool], lasts: Iterable[int] = ()
    ) -> list[str]:
        """Return what the lexicon knows of each atom, as the network reads it from FEATS.

        Args:
            forms: The atoms of a text.
            is_spaced: Whether a space follows each.
            lasts: The indices of those that end a paragraph, and so begin no pair.
        """
        if not forms:
            return []
        keys, pair_starts, own = zip(*map(self._about_form, forms), strict=True)
        # Each pair's checksum goes on from that of its left half.
        checksums = map(crc32, keys[1:], map(getitem, pair_starts, is_spaced))
        pairs = [*map(self._pairs.get, checksums, repeat("new")), "new"]
        for index in lasts:
            pairs[index] = "new"
        hints = list(map(add, pairs, own))
        for index in compress(count(), map(".".__eq__, forms)):
            if self._is_abbreviation(stem(forms, is_spaced, index)):
                hints[index] = hints[index].replace("period", "abbreviates")
        return hints

    def _describe_form(self, form: str) -> _Form:
        lower = form.lower()
        if form == "." or form in self.openers:
            role = "period" if form == "." else "opener"
        else:
            role = "common" if form[0].isupper() and self.is_lower_case(lower) else "other"
        ending, label = self._longest_ending(lower)
        split = f"{label == WHOLE}{min(len(ending), 5) if ending != lower else ''}"
        key = pair_key(form).encode("utf-8", "surrogatepass")
        pair_starts = crc32(key + b"\t"), crc32(key + b" ")
        return _Form(key, pair_starts, f"|{role}|{split}|{min(len(form), 6)}")

    def likely_split(self, form: str) -> str:
        """Return the label of the rule that most training atoms with the ending of `form` have."""
        return self._longest_ending(form.lower())[1]

    def _longest_ending(self, lower: str) -> tuple[str, str]:
        """Return a form's longest known ending, and the label that most atoms with it have."""
        for size in range(min(len(lower), _LONGEST_ENDING) if self._endings else 0, 0, -1):
            if (ending := lower[-size:]) in self._endings:
                return ending, self._endings[ending]
        return "", WHOLE


def stem(forms: Sequence[str], is_spaced: Sequence[bool], period: int) -> str:
    """Return the word before a period, or `INITIAL` if it is only initials.

    The arguments are those of `stem_start`.
    """
    written = "".join(forms[stem_start(forms, is_spaced, period) : period])
    return INITIAL if written.isupper() and set(map(len, written.split("."))) == {1} else written


def stem_start(forms: Sequence[str], is_spaced: Sequence[bool], period: int) -> int:
    """Return where the letters and periods before a period begin, as in `Ph.D`.

    Args:
        forms: The atoms of a text.
        is_spaced: Whether a space follows each.
        period: The period's index among them.
    """
    start = period
    while period - start < LONGEST_STEM and start and not is_spaced[start - 1]:
        form = forms[start - 1]
        is_inner_period = form == "." and start > 1 and not is_spaced[start - 2]
        if not (form[0].isalpha() or (is_inner_period and forms[start - 2][0].isalpha())):
            break
        start -= 1
    return start


def is_inner_mark(left: str, mark: str, right: str) -> bool:
    """Say whether `mark` is a symbol between two parts of a word or number, `left` and `right`.

    A period before a capital is none, since a space may be missing after it.
    """
    is_between = left[-1].isalnum() and not mark[0].isalnum() and right[0].isalnum()
    return is_between and not (mark == "." and right[0].isupper())


@lru_cache(_FORMS_KEPT)
def pair_key(form: str) -> str:
    """Return the atom `form` as it stands in the lexicon's pairs."""
    return "0" * min(len(form), 5) if form.isdecimal() else form.lower()


def checksum(pair: str) -> int:
    """Hash a `pair` quickly. Every atom's pair is looked up, so the usual hash is too slow."""
    return crc32(pair.encode("utf-8", "surrogatepass"))


def joined_symbols(within: Iterable[str]) -> set[str]:
    """Return the symbols in the pairs that lie `within` tokens."""
    forms = {form for pair in within for form in pair.split()}
    return {form for form in forms if not form[0].isalnum()}


def endings_of(form: str) -> list[str]:
    """Return the endings of `form`, from the shortest to the longest."""
    form = form.lower()
    return [form[-size:] for size in range(1, min(len(form), _LONGEST_ENDING) + 1)]


def _read_checksums(entries: Sequence[str]) -> list[int]:
    """Read checksums of eight hexadecimal digits. An entry holds one or more of them."""
    return [value for (value,) in iter_unpack(">I", bytes.fromhex("".join(entries)))]
