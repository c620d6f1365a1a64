"""Decide where tokens and sentences end, from the network's odds and a few rules.

All work is on the atoms of a whole block of paragraphs. A rule finds its candidates with arrays,
and visits only those.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from elit_bert.corpus.dictionary import Dictionary
from elit_bert.corpus.raw_text import is_unspaced
from elit_bert.tasks.segmenter.atoms import Atoms
from elit_bert.tasks.segmenter.hints import (
    FINAL_PERIOD_APART,
    INITIAL,
    SegmenterLexicon,
    is_inner_mark,
    stem,
    stem_start,
)

# So many tokens without an end are speech or a list. They are broken into shorter parts.
_RUN_ON, _LONGEST_PART = 300, 80
_SURE, _VERY_SURE = 1.5, 3.0  # log odds
_QUOTES = ("'", '"', "»")
_FULL_WIDTH_STOPS = ("。", "！", "？")
_OPENING_QUOTES = {"”": "“", "’": "‘", "」": "「", "』": "『", '"': '"'}
_NOTE_MARKS = re.compile(r"(?:\[[\w ,\-–?]{1,20}\]|[⁰¹²³⁴-⁹†‡])+(?= |$)")
_CAPITAL = re.compile(r"[A-Z]\.")
_LIST_MARK = re.compile(r"(?:[^\w\s(] ?)?\(?(?:\d\d?(?:\.\d\d?)*|[a-z]|[ivx]{2,4})(?:\.\)?|\))")


class Boundaries:
    """Where the tokens and sentences of a block end. Each array is [atoms].

    Attributes:
        goes_on: Whether the atom's token goes on after it.
        is_last: Whether a sentence ends with it. This counts only where a token ends.
        in_term: Whether it is part of a term of the user's dictionary.
    """

    def __init__(
        self,
        text: str,
        atoms: Atoms,
        forms: Sequence[str],
        ends_paragraph: np.ndarray,
        going_on: np.ndarray,
        ending: np.ndarray,
    ) -> None:
        """Start from the network's decisions.

        Args:
            text: The block's paragraphs, joined by spaces.
            atoms: Its atoms.
            forms: The same, as the network read them.
            ends_paragraph: Whether each is the last of its paragraph.
            going_on: The log odds that a token goes on after each.
            ending: The log odds that a sentence ends with each.
        """
        self._text, self._atoms, self._forms = text, atoms, forms
        self._ends_paragraph, self._going_on, self._ending = ends_paragraph, going_on, ending
        self._is_joined, self._is_spaced = ~atoms.is_spaced, atoms.is_spaced.tolist()
        self._types = {form: number for number, form in enumerate(dict.fromkeys(forms))}
        self._type_ids = np.fromiter(map(self._types.__getitem__, forms), np.intp, len(forms))
        self.goes_on, self.is_last = going_on > 0, ending > 0
        self.in_term, self._is_within_term = np.zeros((2, len(forms)), bool)

    def correct(self, lexicon: SegmenterLexicon) -> None:
        """Overrule the network where the answer is certain, or where the `lexicon` knows better."""
        self._treat_both_sides_alike(lexicon.conventions)
        if not lexicon.is_older:
            self._keep_inner_apostrophes()
        self._set_symbols_apart(lexicon)
        self._keep_inner_capitals()
        self._keep_abbreviations(lexicon)
        if not lexicon.is_older:
            self._set_chinese_marks_apart()
            self._end_after_quoted_speech()
        self._keep_closing_marks(with_notes=not lexicon.is_older)
        if not lexicon.is_older:
            self._keep_speech_tags(lexicon)
            self._keep_list_marks()
        if FINAL_PERIOD_APART in lexicon.conventions:
            self._set_final_periods_apart()

    def keep_terms(self, dictionary: Dictionary) -> None:
        """Make one token and one word of each term of the `dictionary`, whatever else says."""
        for start, stop in pairwise([0, *(last + 1 for last in _indices(self._ends_paragraph))]):
            for term in dictionary.find(self._forms[start:stop], self._is_spaced[start:stop]):
                first, last = start + term.start, start + term.stop - 1
                self.goes_on[first - 1] = self.goes_on[last] = False
                self.in_term[first : last + 1] = self._is_within_term[first:last] = True

    def _where(self, test: Callable[[str], bool]) -> np.ndarray:
        """Return whether each atom passes a test, which is run once for each type."""
        return np.asarray(np.fromiter(map(test, self._types), bool)[self._type_ids])

    def _among(self, *forms: str) -> np.ndarray:
        """Return whether each atom is one of these."""
        is_named = np.zeros(len(self._types), bool)
        is_named[[self._types[form] for form in forms if form in self._types]] = True
        return np.asarray(is_named[self._type_ids])

    def _following(self, index: int) -> str:
        """Return the next atom of the paragraph, or a space at its end."""
        return " " if self._ends_paragraph[index] else self._forms[index + 1]

    def _treat_both_sides_alike(self, marks: Sequence[str]) -> None:
        """Join a mark such as a hyphen to both neighbours or to neither, by the summed odds."""
        is_inner = self._among(*marks) & self._is_joined & _previous(self._is_joined)
        for index in _indices(is_inner & (self.goes_on != _previous(self.goes_on))):
            if is_inner_mark(*self._forms[index - 1 : index + 2]):
                sides = slice(index - 1, index + 1)
                self.goes_on[sides] = self._going_on[sides].sum() > 0

    def _keep_inner_apostrophes(self) -> None:
        """Keep a word such as ma'am whole, if the network makes a token of its apostrophe."""
        is_inner = self._among("'", "’") & self._is_joined & _previous(self._is_joined)
        for index in _indices(is_inner & ~self.goes_on & ~_previous(self.goes_on)):
            before, after = self._forms[index - 1][-1], self._forms[index + 1][0]
            if (before.islower() or before.isupper()) and after.islower():
                self.goes_on[index - 1 : index + 1] = True

    def _set_symbols_apart(self, lexicon: SegmenterLexicon) -> None:
        """Make a token of each symbol that training never joined to anything, unless doubled."""
        is_alone = self._where(lexicon.stands_alone)
        self.goes_on &= ~(is_alone | _next(is_alone)) | (self._type_ids == _next(self._type_ids))

    def _keep_inner_capitals(self) -> None:
        """Keep names such as iPhone whole, since they are far commoner than a missing space."""
        before_capital = self._is_joined & _next(self._where(lambda form: form[0].isupper()))
        for index in _indices(before_capital):
            if self._forms[index][-1].islower():
                self.goes_on[index], self.is_last[index] = True, False

    def _keep_abbreviations(self, lexicon: SegmenterLexicon) -> None:
        """Join an abbreviation to its period, and end no sentence there unless an opener follows.

        If the network is sure, it is trusted with one that it often saw at the end of a sentence.
        A title never ends one, since a name may look like an opener: Mrs. Long.
        """
        forms, is_spaced = self._forms, self._is_spaced
        for index in _indices(self._among(".") & ~self._ends_paragraph):
            written, following = stem(forms, is_spaced, index), forms[index + 1]
            # Initials are abbreviations even if more of them ended a sentence than did not.
            is_initial = written == INITIAL and lexicon.often_closes(written)
            if not (is_initial or lexicon.abbreviates(written, following)):
                continue
            if not is_spaced[index] and following not in ",;:":
                continue
            start = stem_start(forms, is_spaced, index)
            # "I." may be an initial only within a name.
            is_word = written == INITIAL and index == start + 1 and forms[start] in lexicon.openers
            is_in_name = not self._ends_paragraph[start - 1] and forms[start - 1].istitle()
            is_sure = self._ending[index] > _SURE and lexicon.often_closes(written)
            if is_in_name and written == INITIAL:  # An unknown word after it is a surname.
                is_sure = is_sure and lexicon.is_lower_case(following.lower())
            may_end = is_sure or (following in lexicon.openers and not lexicon.is_title(written))
            if (is_in_name or not is_word) and not (may_end and self.is_last[index]):
                self.goes_on[start:index] = True
                self.goes_on[index] = self.is_last[index] = False

    def _set_chinese_marks_apart(self) -> None:
        """Join no comma or stop to a Chinese word, and end a sentence between a stop and `“`."""
        is_mark = self._among(*"，、；：…,;?!", *_FULL_WIDTH_STOPS)
        is_word = self._where(lambda form: form[0].isalpha() and is_unspaced(form[0]))
        self.goes_on &= ~((is_word & _next(is_mark)) | (is_mark & _next(is_word)))
        for index in _indices(self._among(*_FULL_WIDTH_STOPS) & self._is_joined):
            if self._text[self._atoms.starts[index + 1]] in "“「":
                self.goes_on[index] = self.is_last[index + 1] = False
                self.is_last[index] = True

    def _end_after_quoted_speech(self) -> None:
        """End a Chinese sentence after speech that a colon began, unless punctuation follows."""
        for index in _indices(self._among(*_FULL_WIDTH_STOPS) & self._is_joined):
            mark, start = index + 1, self._atoms.starts[index]
            while self._following(mark) in _QUOTES and self._closes(mark + 1):
                mark += 1
            opening = _OPENING_QUOTES.get(self._text[self._atoms.starts[mark]])
            if opening and self._closes(mark):
                place = self._text.rfind(opening, max(1, start - 2 * _RUN_ON), start)
                following = self._following(mark)[0]
                is_free = following.isalnum() or following in '"「'
                self.is_last[index] |= place > 0 and self._text[place - 1] in "：:" and is_free

    def _keep_closing_marks(self, with_notes: bool) -> None:
        """Move a sentence's end past a closing quotation mark, bracket or note that follows it.

        If lower case follows, the sentence goes on: "Stop!" he cried.
        """
        is_mark = self._where(lambda form: not form[0].isalpha() and not form[0].isdecimal())
        for index in _indices(self._is_joined & _next(is_mark)):
            mark, start = index + 1, self._atoms.starts[index + 1]
            if self.is_last[index] and self._closes(mark):
                self.is_last[index], self.is_last[mark] = False, True
            elif (
                with_notes
                and self.is_last[index]
                and (note := _NOTE_MARKS.match(self._text, start))
            ):
                last = self._atoms.ends.searchsorted(note.end())
                self.is_last[index:last], self.is_last[last] = False, True
            is_quoted_end = self._forms[index] in ("!", "?") and self._forms[mark] in _QUOTES
            if is_quoted_end and self._following(mark).islower():
                self.is_last[mark] = False

    def _closes(self, mark: int) -> bool:
        """Say whether this atom, which directly follows another, closes a bracket or quotation."""
        written = self._text[self._atoms.starts[mark]]
        if self._forms[mark] not in _QUOTES:
            return unicodedata.category(written) == "Pe" or written in _FULL_WIDTH_STOPS
        if written in '“‘”’"' and any(
            is_unspaced(f[0]) for f in self._forms[max(0, mark - 2) : mark]
        ):
            return written in "”’" or (written == '"' and not self._is_quoted[mark])
        return self._is_spaced[mark] or not self._forms[mark + 1][0].isalnum()

    @cached_property
    def _is_quoted(self) -> np.ndarray:
        """Whether a quotation is open after each atom. Without spaces, only counting shows it."""
        counts = self._among('"').cumsum()
        earlier = np.maximum.accumulate(counts * self._ends_paragraph)  # in earlier paragraphs
        return np.asarray((counts - earlier) % 2 == 1)

    def _keep_speech_tags(self, lexicon: SegmenterLexicon) -> None:
        """End no sentence between `?"` and a name unless the network is very sure.

        A name's capital shows nothing, and most often a speech tag begins there: "Why?" Ann asked.
        """
        is_quoted_end = self._among(*_QUOTES) & _previous(self._among("?", "!"))
        for index in _indices(is_quoted_end & self.is_last & (self._ending < _VERY_SURE)):
            following = self._following(index)
            if following.istitle() and not lexicon.is_lower_case(following.lower()):
                self.is_last[index] = False

    def _keep_list_marks(self) -> None:
        """Keep a list's mark with its item, and a lone capital with the word before it."""
        starts, ends = self._atoms.starts, self._atoms.ends
        lasts = _indices((self.is_last & ~self.goes_on) | self._ends_paragraph)
        for before, last in pairwise([-1, *lasts]):
            if _LIST_MARK.fullmatch(self._text, starts[before + 1], ends[last]):
                self.is_last[last] = False
            elif _CAPITAL.fullmatch(self._text, starts[before + 1], ends[last]):
                is_final = self._forms[before].isalpha() and not self._ends_paragraph[before]
                self.is_last[before if is_final else last] = False  # as in "hepatitis B."

    def _set_final_periods_apart(self) -> None:
        """Make a token of the period that ends both a word and its sentence, as in "etc."."""
        is_final = self._among(".") & (self.is_last | self._ends_paragraph)
        for index in _indices(self.goes_on & _next(is_final)):
            self.goes_on[index] = not self._forms[index][-1].isalnum()

    def token_ends(self, allow_spaces: bool) -> np.ndarray:
        """Return the index of each token's last atom. `allow_spaces` lets a token hold a space."""
        starts, ends, is_spaced, is_address = self._atoms
        is_near = _next(starts) == ends + (allow_spaces & is_spaced)
        is_apart = is_address | _next(is_address) | self._ends_paragraph
        return np.flatnonzero((~(self.goes_on & is_near) | is_apart) & ~self._is_within_term)

    def sentences(self, tokens: np.ndarray, max_words: int) -> Iterator[range]:
        """Group tokens into sentences, and break a run that is too long at its likeliest ends.

        Args:
            tokens: The index of each token's last atom.
            max_words: The most words that a sentence may have.

        Yields:
            The indices of each sentence's tokens.
        """
        start, most = 0, max(1, max_words // 2)  # Some tokens are several words.
        for index in _indices((self.is_last | self._ends_paragraph)[tokens]):
            if index == start and self._is_bullet(tokens, index):
                continue
            stop = index + 1
            is_run_on = stop - start > min(_RUN_ON, max_words)
            longest = min(_LONGEST_PART, most) if is_run_on else stop - start
            while stop - start > longest:
                ends = range(start + longest // 10, start + longest)
                last = max(
                    ends, key=lambda n: (self._is_spaced[tokens[n]], self._ending[tokens[n]])
                )
                yield range(start, last + 1)
                start = last + 1
            yield range(start, stop)
            start = stop

    def _is_bullet(self, tokens: np.ndarray, index: int) -> bool:
        """Say whether a token is a single symbol, with more of its paragraph after it."""
        last, first = tokens[index], tokens[index - 1] + 1 if index else 0
        is_single = self._atoms.ends[last] - self._atoms.starts[first] == 1
        return is_single and not self._forms[last].isalnum() and not self._ends_paragraph[last]


def _indices(mask: np.ndarray) -> list[int]:
    return list(np.flatnonzero(mask).tolist())


def _next(values: np.ndarray) -> np.ndarray:
    """Return the next atom's value for each atom. The last one, a paragraph's end, gets any."""
    return np.roll(values, -1)


def _previous(values: np.ndarray) -> np.ndarray:
    """Return the previous atom's value for each atom. The first one gets the last one's."""
    return np.roll(values, 1)
