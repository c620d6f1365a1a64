"""Put raw text on one line, and cut it into atoms.

An atom is a stretch of text that no token boundary falls within: an address, a run of letters, a
run of digits, or any other grapheme cluster. So the network takes about one step for each word, and
sees whole words. In scripts without spaces, each cluster is an atom.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from elit_bert.corpus.raw_text import INVISIBLE, UNSPACED, is_unspaced, plain, straight

SPACED, JOINED = "space", "none"  # an atom's `upos`: whether a space follows it
# In training, an atom's `deprel` is LAST at the end of a sentence, and else INSIDE. Its `xpos` is
# the label of a `TokenSplit` at the end of a token, and else INSIDE.
INSIDE, LAST = "inside", "last"
_LONGEST_READ = 100  # characters of an atom that the network sees

_SOFT_HYPHEN = "\N{SOFT HYPHEN}"
_LINE_BREAK = re.compile(r"\n[ \t]*")
_WORD_PART = regex.compile(r"[\p{L}\p{M}]{1,40}")
_WORD_PART_BEFORE = regex.compile(r"(?r)[\p{L}\p{M}]{1,40}")
# A hyphen before one of these waits for a later word, as in "pre- and post-war".
_CONJUNCTIONS = {"and", "or", "nor", "to", "und", "oder", "en", "och", "og", "eller", "ja", "és"}
_OTHER_SPACE = re.compile(r"[^\S ]")

# Within a run of flags, \X alone would count back to the run's start for each of them.
_CLUSTER = regex.compile(r"\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})|\X")
_MAY_CLUSTER = regex.compile(r"[^\p{GCB=Other}\p{GCB=LV}\p{GCB=LVT}\p{Cc}]|\p{Cf}")

_WORD = rf"[\w--{UNSPACED}]"
_IN_URL = rf"[{_WORD}\-./:?#@!$&*+,;=%~|]"
_BRACKETED = rf"\({_IN_URL}++\)"
_URL = rf"(?:https?://|ftps?://|www\.)(?:{_IN_URL}|{_BRACKETED})*(?:{_WORD}|[/=]|{_BRACKETED})"
_HOST = rf"{_WORD}[{_WORD}\-]{{0,62}}"
_MAIL = rf"(?:mailto:)?{_WORD}[{_WORD}.+%\-]{{0,63}}@{_HOST}(?:\.{_HOST})+"
_TAG = rf"(?<![&#@])[#@]\d*+\p{{L}}(?<={_WORD}){_WORD}*"  # a hashtag, or a user's name
_ADDRESS = regex.compile(rf"(?V1i)(?<!{_WORD})(?:{_URL}|{_MAIL}|{_TAG})")
_SIGN_OF_ADDRESS = re.compile(r"[#@]|://|www\.", re.IGNORECASE)

# An atom or the space between two, in the letters of `_kinds`. A capital after lower case starts a
# new atom.
_ATOM_OR_SPACE = re.compile(r" +|(?:A[Am]*)?a[am]*|A[Am]*|0[0m]*|.m*")


class Cleaned(NamedTuple):
    """A text on one line. `gaps` holds each place in it where a line wrap was, with its length."""

    text: str
    gaps: list[tuple[int, int]]


def clean(text: str, is_word: Callable[[str], bool] = lambda _: False) -> Cleaned:
    """Put a text on one line, and turn invisible characters outside words into spaces.

    Args:
        text: A paragraph.
        is_word: Says whether the lexicon knows a word. If so, a hyphen that divides it at the end
            of a line is removed.
    """
    wraps = list(_wraps_without_space(text, is_word))
    text = text if text.isprintable() else _OTHER_SPACE.sub(" ", text)
    text = text if text.isprintable() else INVISIBLE.sub(_blank_if_loose, text)
    parts, gaps, position, kept = [], [], 0, 0
    for start, end in wraps:
        parts.append(text[position:start])
        kept, position = kept + start - position, end
        gaps.append((kept, end - start))
    return Cleaned("".join(parts) + text[position:], gaps)


def _wraps_without_space(text: str, is_word: Callable[[str], bool]) -> Iterator[tuple[int, int]]:
    """Yield what to remove where lines join without a space: after a hyphen, or as in Chinese."""
    for found in _LINE_BREAK.finditer(text):
        start, end = found.span()
        while start and text[start - 1] in " \t\r":
            start -= 1
        last, first = text[start - 1 : start], text[end : end + 1]
        if not (last.strip() and first.strip()):
            continue
        if is_unspaced(last) or is_unspaced(first):
            yield start, end
        elif last in f"-\N{HYPHEN}{_SOFT_HYPHEN}":
            before, after = _WORD_PART_BEFORE.match(text, 0, start - 1), _WORD_PART.match(text, end)
            if before and after and (last == _SOFT_HYPHEN or is_word(plain(before[0] + after[0]))):
                yield start - 1, end
            elif before and after and after[0] not in _CONJUNCTIONS:
                yield start, end


def _blank_if_loose(run: regex.Match[str]) -> str:
    text, (start, end) = run.string, run.span()
    is_within = text[start - 1 : start].strip() and text[end : end + 1].strip()
    return run[0] if is_within else " " * len(run[0])


class Atoms(NamedTuple):
    """The atoms of a text. Each array is [atoms]."""

    starts: np.ndarray
    ends: np.ndarray
    is_spaced: np.ndarray  # whether a space or the text's end follows
    is_address: np.ndarray  # whether it is a URL, an e-mail address or a hashtag


def find_atoms(*texts: str) -> Atoms:
    """Cut `texts` into atoms, with offsets as if spaces joined the texts.

    An invisible character stays with the atom before it.
    """
    kinds = " ".join(map(_kinds_of_text, texts)) + " "
    sizes = np.fromiter(map(len, _ATOM_OR_SPACE.findall(kinds)), np.intp)  # [atoms and spaces]
    ends, codes = sizes.cumsum(), np.frombuffer(kinds.encode(), np.uint8)
    is_atom = codes[ends - sizes] != ord(" ")
    starts, ends = (ends - sizes)[is_atom], ends[is_atom]  # [atoms]
    return Atoms(starts, ends, codes[ends] == ord(" "), codes[starts] == ord("@"))


def cut_out(text: str, starts: np.ndarray, ends: np.ndarray) -> list[str]:
    """Return the part of `text` from each of `starts` to each of `ends`."""
    return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def as_read(written: Sequence[str], is_plain: bool = True) -> list[str]:
    """Return `written` atoms as the network reads them: not too long, and plain if `is_plain`."""
    unusual = {form for form in set(written) if not form.isascii() or len(form) > _LONGEST_READ}
    read = {form: (plain(form) if is_plain else form)[:_LONGEST_READ] for form in unusual}
    return list(map(read.get, written, written))


def _kinds_of_text(text: str) -> str:
    """Return the letter of `_kinds` for each character. An address begins with `@`."""
    kinds = text.translate(_KIND_OF_CHARACTER)
    if "?" in kinds and (runs := [run.span() for run in INVISIBLE.finditer(text)]):
        visible, parts = iter(_kinds_of_text(INVISIBLE.sub("", text))), [""]
        for (_, position), (start, end) in pairwise([(0, 0), *runs, (len(text), len(text))]):
            parts += [next(visible) for _ in range(start - position)]
            parts.append(("m" if parts[-1].strip() else " ") * (end - start))
        return "".join(parts)
    if "?" in kinds:
        kinds = "".join(map(_kinds, _CLUSTER.findall(text)))
    if not _SIGN_OF_ADDRESS.search(text):
        return kinds
    marked = list(kinds)
    for address in _ADDRESS.finditer(text):
        start, end = address.span()
        if marked[start] != "m":
            marked[start:end] = "@" + "m" * (end - start - 1)
    return "".join(marked)


@lru_cache(maxsize=50_000)
def _kinds(cluster: str) -> str:
    """Return a letter for each character of a grapheme cluster.

    The first gets `A` (a capital), `a` (another letter), `0` (a digit) or `x`. The others get `m`.
    """
    first = straight(cluster[0])
    category = unicodedata.category(first)
    if category == "Nd" and len(cluster) == 1:  # A keycap begins with a digit too.
        kind = "0"
    elif category[0] != "L" or is_unspaced(first):
        kind = "x"
    else:
        kind = "A" if category == "Lu" else "a"
    kinds = (kind if place == 0 else "m" for place in range(len(cluster)))
    return "".join(" " if c.isspace() else k for c, k in zip(cluster, kinds, strict=True))


class _KindOfCharacter(dict[int, str]):
    """The table of `_kinds` for `str.translate`. `?` is a character that may join a cluster."""

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, "?" if _MAY_CLUSTER.match(chr(code)) else _kinds(chr(code)))


_KIND_OF_CHARACTER = _KindOfCharacter()
