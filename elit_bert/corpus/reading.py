"""Read a corpus in any format, telling the format from the content."""

import logging
from collections.abc import Iterator
from itertools import chain, islice, pairwise, tee
from pathlib import Path

from elit_bert.corpus.cells import is_number
from elit_bert.corpus.conll09 import MIN_COLUMNS
from elit_bert.corpus.conllu import EXTRA_ID
from elit_bert.corpus.formats import FORMATS, check_format_name
from elit_bert.corpus.lines import STANDARD_STREAM, Block, read_lines, split_blocks
from elit_bert.corpus.sdp import HEADER
from elit_bert.corpus.sentence import BLANK, Sentence

log = logging.getLogger(__name__)

# A pipe cannot be read twice. A repeated row after this many sentences is refused.
PIPE_LOOKAHEAD = 2000


def read_corpus(
    path: str | Path,
    format: str | None = None,
    encoding: str | None = None,
    assume: str | None = None,
) -> Iterator[Sentence]:
    """Yield the sentences of a file.

    Bare ten-column rows with one head each are valid CoNLL-U, CoNLL-X and SemEval-2016.
    They are read as CoNLL-U unless `assume` is one of the other two.
    """
    check_format_name(format)
    blocks = split_blocks(read_lines(path, encoding))
    if (first := next(blocks, None)) is None:
        log.warning("%s has no sentences", "standard input" if path == STANDARD_STREAM else path)
        return
    blocks = chain([first], blocks)
    if format == "sdp" or (format is None and _is_sdp(first)):
        format = _sdp_format(first)
    elif format is None and _is_conll09(first):
        format = "conll09"
    elif format is None:
        ahead: Iterator[Block]
        if path != STANDARD_STREAM and Path(path).is_file():
            ahead = split_blocks(read_lines(path, encoding))
        else:
            blocks, ahead = tee(blocks)
            ahead = islice(ahead, PIPE_LOOKAHEAD)
        format = next(filter(None, map(_ten_column_format, ahead)), None)
        del ahead  # A lagging copy would make `tee` keep the whole stream.
    format = format or (assume if assume in ("conllx", "semeval16") else "conllu")
    yield from map(FORMATS[format].parse, blocks)


def _is_sdp(block: Block) -> bool:
    if any(line.text.startswith("#SDP") for line in block.comments):
        return True
    rows = [line.cells() for line in block.rows]
    has_identifier = any(is_number(line.text[1:]) for line in block.comments)
    if has_identifier and all(len(cells) == 4 for cells in rows):
        return True
    return 2 * sum(len(cells) >= 6 and set(cells[4:6]) <= {"+", "-"} for cells in rows) > len(rows)


def _is_conll09(block: Block) -> bool:
    """A ten-column row with stray tabs is as wide, but has no head in the ninth column."""
    rows = [line.cells() for line in block.rows]
    return all(
        len(cells) >= MIN_COLUMNS and (is_number(cells[8]) or {cells[8], cells[10]} == {BLANK})
        for cells in rows
    )


def _sdp_format(block: Block) -> str:
    rows = [line.cells() for line in block.rows]
    fixed_columns = len(rows[0]) - sum(cells[5:6] == ["+"] for cells in rows)
    has_header = any(line.text.strip() == HEADER for line in block.comments)
    return "sdp2015" if has_header or fixed_columns == 7 else "sdp2014"


def _ten_column_format(block: Block) -> str | None:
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
