"""Tell a file's format from its content."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from elit_bert.corpus.formats import tagged_text
from elit_bert.corpus.formats.cells import is_number
from elit_bert.corpus.formats.conll09 import MIN_COLUMNS
from elit_bert.corpus.formats.conllu import EXTRA_ID
from elit_bert.corpus.formats.sdp import HEADER
from elit_bert.corpus.lines import Block, Line
from elit_bert.corpus.sentence import BLANK

SAMPLE_LINES = 200
_CONLL_COMMENT = re.compile(r"#SDP|#[0-9]{8}$|# *(sent_id|text|newdoc|newpar|global\.)\b")
_TREE_START = re.compile(r"\s*(\(\s*\(|\([A-Z]+\s*(\(|$))")
_PLAIN_TAG = re.compile(r"[!-`{-~]+")  # ASCII without lower case
_ROWS_TO_BE_SURE = 20
_LONGEST_USUAL_WORD = 12


def unnumbered_format(lines: Sequence[Line]) -> str | None:
    """The format that a file's first lines show, or None if it has numbered rows.

    Doubt goes to the numbered formats: they refuse what they cannot read, while any line is text.
    """
    filled = [line for line in lines if line.text.strip()]
    if has_numbered_rows(filled):
        return None
    rows = [line for line in filled if not tagged_text.is_column_comment(line)]
    if _most("\t" in line.text for line in rows):
        pairs = (line.cells() for line in rows)
        return "two-column" if _most(len(c) == 2 and not is_number(c[0]) for c in pairs) else None
    if _has_two_spaced_columns(rows) or _has_a_word_a_line(lines):
        return "two-column"
    if not filled or any(_CONLL_COMMENT.match(line.text) for line in filled):
        return None
    if _TREE_START.match(filled[0].text):
        return "brackets"
    words = [word for line in filled for word in tagged_text.words_of(line)]
    for format, pattern in tagged_text.TAGGED_WORD.items():
        if _most(map(pattern.fullmatch, words)):
            return format
    return "tokenized"


def has_numbered_rows(lines: Iterable[Line]) -> bool:
    return any(_is_numbered(line) for line in lines if line.text.strip())


def _most(outcomes: Iterable[object]) -> bool:
    listed = list(map(bool, outcomes))
    return 2 * sum(listed) > len(listed)


def _is_numbered(line: Line) -> bool:
    first, *rest = line.cells()
    has_id = is_number(first.strip(" ")) or EXTRA_ID.fullmatch(first)
    if "\t" in line.text:
        return bool(has_id) and len(rest) >= 3
    return bool(has_id) and len(rest) >= 5 and (BLANK in rest or set(rest[3:5]) <= {"+", "-"})


def _has_two_spaced_columns(rows: Sequence[Line]) -> bool:
    pairs = [cells for line in rows if len(cells := line.cells()) == 2]
    patterns = tagged_text.TAGGED_WORD.values()
    if len(pairs) < 0.9 * len(rows) or len(pairs) < 2:
        return False
    if any(_most(pattern.fullmatch(first) for first, _ in pairs) for pattern in patterns):
        return False
    tags = [tag for _, tag in pairs]
    is_tag_set = _most(_PLAIN_TAG.fullmatch(tag) and tag.isupper() for tag in tags)
    return is_tag_set or len(pairs) >= _ROWS_TO_BE_SURE


def _has_a_word_a_line(lines: Sequence[Line]) -> bool:
    runs = [list(run) for is_filled, run in groupby(lines, lambda x: bool(x.text)) if is_filled]
    rows = [line for run in runs for line in run]
    is_grouped = len(rows) < len(lines) and len(rows) >= 2 * len(runs) > 0
    are_words = _most(len(line.text) <= _LONGEST_USUAL_WORD for line in rows)
    return is_grouped and are_words and all(len(line.cells()) == 1 for line in rows)


def is_sdp(block: Block) -> bool:
    if any(line.text.startswith("#SDP") for line in block.comments):
        return True
    rows = [line.cells() for line in block.rows]
    has_identifier = any(is_number(line.text[1:]) for line in block.comments)
    if has_identifier and all(len(cells) == 4 for cells in rows):
        return True
    return 2 * sum(len(cells) >= 6 and set(cells[4:6]) <= {"+", "-"} for cells in rows) > len(rows)


def is_conll09(block: Block) -> bool:
    """A ten-column row with stray tabs is as wide, but has no head in the ninth column."""
    rows = [line.cells() for line in block.rows]
    return all(
        len(cells) >= MIN_COLUMNS and (is_number(cells[8]) or {cells[8], cells[10]} == {BLANK})
        for cells in rows
    )


def sdp_format(block: Block) -> str:
    rows = [line.cells() for line in block.rows]
    fixed_columns = len(rows[0]) - sum(cells[5:6] == ["+"] for cells in rows)
    has_header = any(line.text.strip() == HEADER for line in block.comments)
    return "sdp2015" if has_header or fixed_columns == 7 else "sdp2014"


def ten_column_format(block: Block) -> str | None:
    """Return the format that this sentence proves, if any."""
    rows = [cells for line in block.rows if len(cells := line.cells()) == 10]
    if any(is_number(cells[8]) for cells in rows):
        return "conllx"
    if any(EXTRA_ID.fullmatch(cells[0]) or cells[8:] != [BLANK, BLANK] for cells in rows):
        return "conllu"
    # The same row twice is a slip, not a second head.
    if any(a[:2] == b[:2] and a[6:8] != b[6:8] for a, b in pairwise(rows)):
        return "semeval16"
    return "conllu" if block.comments else None
