"""Tell the line breaks that only wrap a text from those that end a heading, an item or a paragraph.

A passage is the lines between two blank lines. It is hard-wrapped if its own lines show that, or
else if the first passages of its file do. Then a line goes on unless it stops short of the margin.
In any other passage a line is a paragraph, unless it clearly breaks off.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from elit_bert.corpus.lines import Line

_SAMPLE_LINES, _SAMPLE_LENGTH = 200, 100_000
# Widths are in columns. Narrower lines that have the same length may have it by chance.
_NARROW, _ORDINARY, _WIDEST = 40, 50, 200
_NEARLY_FULL = 0.8  # The lines of a PDF are as wide as each other, but not as long.

_CLOSERS = r"""["'”’»“)\]」』）*_]*(?:\[\w{1,3}\])*"""
_ENDS_SENTENCE = re.compile(rf"[.!?…。！？؟।]{_CLOSERS}$")
_HAS_FULL_STOP = re.compile(rf"[。।]|[^\s.][.]{_CLOSERS}(?: +[^\sa-z]|$)")
_INNER_MARK = re.compile(r"[。，、]| \w[a-z\d]{2,}\. +[A-Z][a-z]* ")  # A heading has none.
# A hyphen within a word, or an English word that can end nothing.
_BREAKS_OFF = re.compile(r"(?:\w[-\u2010\xad]|(?:^| )(?:[Tt]he|an?|of|and|or))$")
_MAY_BREAK_OFF = re.compile(
    r"(?:[,;，；、]| (?:in|to|for|from|with|by|at|on|as|than|that|is|was|among|including))$"
)
_OPENER = re.compile(r"(?:The|An?|I|We|You|He|She|It|They|This|There|My|What|Why|How|In)\b|[@#]")
_GREETING = re.compile(r"[\w.]+(?: [\w.]+){0,2},")
_ITEM = re.compile(
    r"[•‣⁃◦▪●■□✓]|[-*+–—·] "
    r"|(?![A-Z]\. [a-z]|[a-z]\. \d)"  # E. coli, p. 12
    r"\(?(?:\d{1,3}(?:\.\d{1,2})*|[A-Za-z]|[ivx]{2,4}|[IVX]{2,4})[.)]{1,2} "
    r"|[\d一二三四五六七八九十]{1,3}、|（[\d一二三四五六七八九十]{1,3}）"
)
# A Markdown heading, a rule or a fence, or a row of a table.
_STANDS_ALONE = re.compile(r"#{1,6} |```|[-=*_~# ]{3,}$|\|.*\|$|[^\t]*\t[^\t]*\t")
_WIDE = re.compile("[\u1100-\u115f\u2e80-\ud7a3\uff01-\uff60]")


class _Break(NamedTuple):
    """A line break, with the lines on its two sides without the spaces around them."""

    before: str
    after: str
    width: int  # of the line before it
    reach: int  # the same, if the next word had been put there too
    is_indented: bool  # whether the line after it begins as a Chinese paragraph does
    ends_sentence: bool  # by its punctuation
    seems_inner: bool  # whether the words around it seem to be of one sentence


def split_passages(passages: Iterable[list[Line]]) -> Iterator[list[Line]]:
    """Divide the `passages` of one document further, into the lines of each paragraph."""
    rest, sample, lines, length = iter(passages), [], 0, 0
    for passage in rest:
        sample.append(passage)
        lines, length = lines + len(passage), length + sum(len(line.text) for line in passage)
        if lines >= _SAMPLE_LINES or length >= _SAMPLE_LENGTH:
            break
    usual_margin = _wrapping_margin([_breaks(passage) for passage in sample if passage[1:]])
    for passage in chain(sample, rest):
        start = 0
        if breaks := _breaks(passage):
            for stop in _paragraph_starts(breaks, _wrapping_margin([breaks]) or usual_margin):
                yield passage[start:stop]
                start = stop
        yield passage[start:]


def _breaks(passage: Sequence[Line]) -> list[_Break]:
    found = []
    for line, following in pairwise(passage):
        before, after = line.text.strip(), following.text.strip()
        width, ending = _width(line.text.rstrip()), before[-20:]
        is_wide = bool(_WIDE.match(before[-1]) or _WIDE.match(after))
        reach = width + (2 if is_wide else 1 + len(after[:_NARROW].split()[0]))
        ends_sentence = bool(_ENDS_SENTENCE.search(ending))
        if ends_sentence or before[-1] in ":：" or _STANDS_ALONE.match(before):
            seems_inner = False
        elif after[0].islower() or _BREAKS_OFF.search(ending) or _MAY_BREAK_OFF.search(ending):
            seems_inner = not _ITEM.match(after)
        elif _INNER_MARK.search(before):
            seems_inner = is_wide or width >= _NARROW
        elif not is_wide and width >= _ORDINARY and reach > len(after):  # too long for a heading
            seems_inner = not (_OPENER.match(after) or _ITEM.match(after))
        else:  # Without capitals, a heading shows by being far shorter than its text.
            is_caseless = is_wide or (after[0].isalpha() and not after[0].isupper())
            is_heading = _width(after) >= max(_NARROW, 2 * width)
            seems_inner = is_caseless and not is_heading and not _ITEM.match(after)
        is_indented = following.text.startswith("\u3000") and not seems_inner
        found.append(_Break(before, after, width, reach, is_indented, ends_sentence, seems_inner))
    return found


def _width(text: str) -> int:
    return len(text) if text.isascii() else len(text) + len(_WIDE.findall(text))


def _wrapping_margin(passages: Sequence[Sequence[_Break]]) -> int:
    """Return the width at which these passages are wrapped, or 0 if they are not."""
    breaks = [each for passage in passages for each in passage]
    inner = [each for each in breaks if each.seems_inner]
    next_starts = [each.after[0] for each in breaks if not each.ends_sentence]
    lower_case = sum(first.isalpha() and not first.isupper() for first in next_starts)
    if not inner or 5 * len(inner) < len(breaks) or 5 * (lower_case + 1) < 2 * len(next_starts):
        return 0
    is_mostly_lower = 2 * lower_case > len(next_starts)
    widths = sorted([*(each.width for each in breaks), *(_width(p[-1].after) for p in passages)])
    margin = widths[len(widths) * 9 // 10]
    # Posts are short of full stops, and many begin in lower case.
    is_stop = _ends_somewhere if margin > _ORDINARY else _HAS_FULL_STOP.search
    has_stops = any(is_stop(each.after) for each in breaks)
    lower_starts = sum(passage[0].before[0].islower() for passage in passages)
    lower_starts += sum(each.ends_sentence and each.after[0].islower() for each in breaks)
    if margin <= (_WIDEST if is_mostly_lower else _WIDEST // 2):
        is_exact = sum(each.reach > margin for each in inner) >= 0.9 * len(inner)
        if is_exact and len(inner) >= 3 and margin > _ORDINARY:
            return margin
        if 2 * sum(each.reach >= _NEARLY_FULL * margin for each in inner) >= len(inner):
            return margin if has_stops and 4 * lower_starts < len(inner) else 0
    # The lines are ragged, as where a writer begins a line for each clause.
    has_case = any(each.after[0].islower() for each in inner)
    is_prose = (len(breaks) == 1 or (has_case and margin >= _NARROW)) and is_mostly_lower
    return margin if is_prose and has_stops and 20 * lower_starts < len(inner) else 0


def _paragraph_starts(breaks: Sequence[_Break], margin: int) -> Iterator[int]:
    """Yield the index of each later line of a passage that begins a paragraph."""
    with_stop = (n for n in reversed(range(len(breaks))) if _ends_somewhere(breaks[n].after))
    last_stop = next(with_stop, -1)
    is_in_item, may_be_heading = bool(_ITEM.match(breaks[0].before)), True
    for index, each in enumerate(breaks):
        is_full = 0 < _NEARLY_FULL * margin <= each.reach
        if each.is_indented or _STANDS_ALONE.match(each.before) or _STANDS_ALONE.match(each.after):
            goes_on = False
        elif _ITEM.match(each.after):  # A dash, a number or an initial may begin a line by chance.
            is_open = not each.ends_sentence and each.before[-1] not in ":："
            goes_on = is_full and is_open and not is_in_item
        elif may_be_heading and _GREETING.fullmatch(each.before) and each.after[0].isupper():
            goes_on = False
        elif is_full or _BREAKS_OFF.search(each.before[-20:]) or each.before[-1] in ",;，；、":
            goes_on = True
        elif not margin or index > last_stop:
            goes_on = False
        elif each.ends_sentence or each.before[-1] in ":：":
            goes_on = each.after[0].islower()
        else:
            goes_on = each.seems_inner or not (may_be_heading or is_in_item)
        may_be_heading = each.ends_sentence or not goes_on
        if not goes_on:
            is_in_item = bool(_ITEM.match(each.after))
            yield index + 1


def _ends_somewhere(line: str) -> bool:
    """Say whether a sentence ends within a line or with it."""
    return bool(_HAS_FULL_STOP.search(line) or _ENDS_SENTENCE.search(line[-20:]))
