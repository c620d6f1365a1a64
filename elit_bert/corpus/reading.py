"""Read a corpus in any format."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, dropwhile, islice, tee
from pathlib import Path

from elit_bert.corpus import detection
from elit_bert.corpus.formats.brackets import parse_trees
from elit_bert.corpus.formats.table import FORMATS, INPUT_FORMATS, check_format_name
from elit_bert.corpus.lines import STANDARD_STREAM, Block, Line, read_lines, split_blocks
from elit_bert.corpus.paragraphs import Paragraph, split_paragraphs
from elit_bert.corpus.sentence import Sentence

log = logging.getLogger(__name__)

# A pipe cannot be read twice. A repeated row after this many sentences is refused.
PIPE_LOOKAHEAD = 2000
_Reading = Callable[[], Iterator[Line]]


def read_corpus(
    path: str | Path,
    format: str | None = None,
    encoding: str | None = None,
    assume: str | None = None,
    is_bounded: bool = True,
) -> Iterator[Sentence]:
    """Yield the sentences of a file. Unless `is_bounded`, lines and sentences have no limit.

    Bare ten-column rows with one head each are valid CoNLL-U, CoNLL-X and SemEval-2016.
    They are read as CoNLL-U unless `assume` is one of the other two.
    """
    check_format_name(format, INPUT_FORMATS)
    lines = read_lines(path, encoding, is_bounded)
    again = _second_reading(path, encoding, is_bounded)
    yield from _parse(lines, again, path, format, assume, is_bounded)


def parse_corpus(lines: Sequence[Line], path: Path, format: str | None = None) -> list[Sentence]:
    """As `read_corpus`, for a file whose lines have been read already."""
    return list(_parse(iter(lines), partial(iter, lines), path, format, None, is_bounded=True))


def read_text_or_corpus(
    path: str | Path, encoding: str | None, assume: str | None, is_bounded: bool
) -> Iterator[Paragraph | Sentence]:
    """A file is raw text unless it has numbered rows, since prose can look like anything else."""
    lines, ahead = tee(read_lines(path, encoding, is_bounded))
    is_corpus = detection.has_numbered_rows(islice(ahead, detection.SAMPLE_LINES))
    del ahead
    if is_corpus:
        again = _second_reading(path, encoding, is_bounded)
        yield from _parse(lines, again, path, None, assume, is_bounded)
    else:
        yield from split_paragraphs(lines)


def _second_reading(path: str | Path, encoding: str | None, is_bounded: bool) -> _Reading | None:
    is_file = path != STANDARD_STREAM and Path(path).is_file()
    return partial(read_lines, path, encoding, is_bounded) if is_file else None


def _parse(
    lines: Iterator[Line],
    again: _Reading | None,
    path: str | Path,
    format: str | None,
    assume: str | None,
    is_bounded: bool,
) -> Iterator[Sentence]:
    if format is None:
        sample = list(islice(dropwhile(_is_blank, lines), detection.SAMPLE_LINES))
        format, lines = detection.unnumbered_format(sample), chain(sample, lines)
    if format == "brackets":
        yield from filter(len, (tree.sentence() for tree in parse_trees(lines)))
        return
    split = FORMATS[format].split if format in FORMATS else split_blocks
    blocks = split(lines, is_bounded)
    if (first := next(blocks, None)) is None:
        log.warning("%s has no sentences", "standard input" if path == STANDARD_STREAM else path)
        return
    blocks = chain([first], blocks)
    if format == "sdp" or (format is None and detection.is_sdp(first)):
        format = detection.sdp_format(first)
    elif format is None and detection.is_conll09(first):
        format = "conll09"
    elif format is None:
        ahead: Iterator[Block]
        if again:
            ahead = split_blocks(again(), is_bounded)
        else:
            blocks, ahead = tee(blocks)
            ahead = islice(ahead, PIPE_LOOKAHEAD)
        format = next(filter(None, map(detection.ten_column_format, ahead)), None)
        del ahead  # A lagging copy would make `tee` keep the whole stream.
    format = format or (assume if assume in ("conllx", "semeval16") else "conllu")
    yield from map(FORMATS[format].parse, blocks)


def _is_blank(line: Line) -> bool:
    return not line.text.strip()
