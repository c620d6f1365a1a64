"""Turn the lines of a corpus file into sentences, once its kind of format is known."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, tee
from typing import TypeAlias

from elit_bert.corpus import detection
from elit_bert.corpus.folders import (
    PathLike,
)
from elit_bert.corpus.formats import json_lines
from elit_bert.corpus.formats.spreadsheets import as_plain_rows
from elit_bert.corpus.formats.table import (
    FORMATS,
)
from elit_bert.corpus.formats.word_rows import drop_titles, sample_rows
from elit_bert.corpus.formats.word_tables import is_csv_header
from elit_bert.corpus.limits import MAX_SENTENCE_LENGTH
from elit_bert.corpus.lines import (
    Block,
    Line,
    source_name,
    split_blocks,
    take_sample,
)
from elit_bert.corpus.provenance import with_documents
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError

log = logging.getLogger(__name__)

Reread: TypeAlias = Callable[[], Iterator[Line]]  # reads the same file again, from its start

# A pipe cannot be read twice, so its ten-column format is chosen by this many sentences.
PIPE_LOOKAHEAD = 2000
ONLY_WRITTEN = (
    "is a word table, which is for pandas or R; only CoNLL-U and JSON Lines are read back"
)


def parse_lines(
    lines: Iterator[Line],
    path: PathLike,
    format: str | None,
    assume: str | None,
    reread: Reread | None,
) -> Iterator[Sentence]:
    """Turn a file's lines into sentences. None as `format` is any format with numbered rows."""
    if format in (None, "sdp") or FORMATS[str(format)].has_cells:
        sample, lines = take_sample(lines)
        lines = as_plain_rows(lines, sample, reread)
        reread = reread and partial(_reread_plain_rows, reread, sample)
    if format in (None, "conllu", "conllx"):
        _, lines = drop_titles(lines)
    if format in (None, "sdp"):
        lines, ahead = tee(_with_single_blanks(lines))
        format = _numbered_format(split_blocks(ahead), format, assume, reread)
        del ahead  # A lagging copy would make `tee` keep the whole stream.
    read, place = FORMATS[str(format)].read, source_name(path)
    if format == "jsonl":
        sample, lines = take_sample(lines)
        if sample and not json_lines.is_sentence(sample[0]):
            read = None
            place += f", line {sample[0].number}: this is no parsed sentence, so the file"
    if format == "csv" and any(map(is_csv_header, islice(lines, 1))):
        raise InputError(f"{source_name(path)} {ONLY_WRITTEN}")
    if read is None:
        held = "raw text" if format == "raw" else f"documents of raw text ({format})"
        raise InputError(
            f"{place} holds {held}, which only predict reads, with a segmenter "
            "among its models; words that are divided already are --format tokenized, "
            "or with a word a row --format columns"
        )
    is_empty = True
    for sentence in with_documents(read(lines)):
        is_empty = False
        yield sentence
    if is_empty:
        log.warning("%s has no sentences", source_name(path))


def _reread_plain_rows(reread: Reread, sample: Sequence[Line]) -> Iterator[Line]:
    """Read a file again, without a spreadsheet's quoting and titles."""
    table = sample_rows(list(as_plain_rows(sample, sample)))
    return table.without_titles(as_plain_rows(reread(), sample, reread))


def _with_single_blanks(lines: Iterable[Line]) -> Iterator[Line]:
    """Drop repeated blank lines, so that reading ahead cannot hold millions of them."""
    follows_blank = False
    for line in lines:
        if not ((is_blank := line.is_blank) and follows_blank):
            yield line
        follows_blank = is_blank


def _numbered_format(
    blocks: Iterator[Block], named: str | None, assume: str | None, reread: Reread | None
) -> str:
    """Choose among the formats with numbered rows, reading ahead until a sentence decides."""
    if (first := next(blocks, None)) is None:
        return "conllu"
    if named == "sdp" or detection.is_sdp(first):
        return detection.sdp_format(first)
    if detection.is_conll09(first):
        return "conll09"
    ahead = split_blocks(reread()) if reread else _within_lookahead(chain([first], blocks))
    proven = next(filter(None, map(detection.ten_column_format, ahead)), None)
    return proven or (assume if assume in ("conllx", "semeval16") else "conllu")


def _within_lookahead(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in islice(blocks, PIPE_LOOKAHEAD):
        yield block
        if block.rows[-1].offset > MAX_SENTENCE_LENGTH:
            return
