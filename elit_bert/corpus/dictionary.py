"""The user's own terms and names, which a segmenter keeps whole."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypeAlias

import regex

from elit_bert.corpus.columns import most
from elit_bert.corpus.lines import Line, LineError, read_lines
from elit_bert.corpus.raw_text import INVISIBLE, UNSPACED, plain
from elit_bert.errors import InputError

Terms: TypeAlias = "str | os.PathLike[str] | Iterable[str] | Dictionary"  # A string is a file.

_LETTER = rf"[\w--{UNSPACED}]"
# No term begins or ends within `H1N1`, `3.14` or `don't`, but one may end before `'s`.
_WITHIN_WORD = regex.compile(
    rf"(?V1)(?<={_LETTER})(?={_LETTER}|'(?!s\b){_LETTER})|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)"
)
# A line of the dictionaries of jieba and HanLP: a word, then its frequency, its tag, or both.
_WITH_NOTES = regex.compile(rf"\S*{UNSPACED}\S*(?: +(?:\d+|[a-z]{{1,4}}))+")


@dataclass(frozen=True)
class Dictionary:
    """Terms in their plain spelling, sorted."""

    terms: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, given: Terms) -> "Dictionary":
        """Build a dictionary from a file with one term on each line, or from the terms."""
        if isinstance(given, Dictionary):
            return given
        terms = set()
        for term in _read_terms(given) if isinstance(given, str | os.PathLike) else given:
            if not isinstance(term, str):
                raise InputError(f"a dictionary's terms are strings, and {term!r} is none")
            if term := plain(" ".join(INVISIBLE.sub("", term).split())):
                terms |= {term, term[0].upper() + term[1:]}  # It may begin a sentence.
        return cls(tuple(sorted(terms)))

    def find(self, forms: Sequence[str], is_spaced: Sequence[bool]) -> Iterator[range]:
        """Yield the atoms of each term in a paragraph. The first term wins, and then the longest.

        Args:
            forms: The paragraph's atoms, in their plain spelling.
            is_spaced: For each atom, whether a space follows it.
        """
        written = [form + " " * spaced for form, spaced in zip(forms, is_spaced, strict=True)]
        text, starts = "".join(written), [0, *accumulate(map(len, written))]
        taken = 0
        for first, start in enumerate(starts[:-1]):
            if first < taken:
                continue
            for last in range(first, len(forms)):
                end = starts[last] + len(forms[last])
                if not (term := self._first_beginning_with(text[start:end])):
                    break
                is_term = len(term) == end - start
                if is_term and not any(_WITHIN_WORD.match(text, edge) for edge in (start, end)):
                    taken = last + 1
            if first < taken:
                yield range(first, taken)

    def _first_beginning_with(self, prefix: str) -> str | None:
        place = bisect_left(self.terms, prefix)
        is_found = place < len(self.terms) and self.terms[place].startswith(prefix)
        return self.terms[place] if is_found else None


def _read_terms(path: "str | os.PathLike[str]") -> list[str]:
    """Read the terms of a file. What follows a tab is a note, and is left out."""
    try:
        lines = [line for line in read_lines(os.fspath(path)) if not line.is_blank]
    except LineError as error:  # Drop its hint about --encoding, which is for the text alone.
        raise InputError(str(error)) from None
    terms = [line.text.strip().partition("\t")[0] for line in lines]
    if len(terms) > 1 and most(map(_has_notes, lines)):
        raise next(filter(_has_notes, lines)).error(
            "most lines seem to have a frequency or a tag after the term; remove these, or put a "
            "tab before them"
        )
    return terms


def _has_notes(line: Line) -> bool:
    return "\t" not in line.text and bool(_WITH_NOTES.fullmatch(line.text.strip()))
