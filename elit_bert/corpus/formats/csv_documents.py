"""Read CSV files of documents, which have a header and then a document in each row.

Commas, semicolons, tabs or `|` may divide the cells.
"""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from elit_bert.corpus.formats.documents import (
    Fields,
    Record,
    find_field,
    list_fields,
    missing_field,
)
from elit_bert.corpus.formats.spreadsheets import DELIMITERS, QUOTED_CELL, split_cells
from elit_bert.corpus.limits import MAX_COLUMNS, MAX_DOCUMENT_LENGTH
from elit_bert.corpus.lines import BYTE_ORDER_MARK, DOS_END, Line, take_sample

log = logging.getLogger(__name__)

_TITLE_LINES = 10  # A spreadsheet may have a title above its header.
_NO_DELIMITER = "\0"  # for a single column; reading refuses this character
# A row with a cell that goes on after its closing quotation mark.
_SPEECH = {
    d: re.compile(rf'(?:(?:{QUOTED_CELL}|[^"{d}][^{d}]*+)?{d})*+{QUOTED_CELL}[^{d}\r\n]')
    for d in ("\t", _NO_DELIMITER)
}
_QUOTING_RULE = (
    "a cell that holds a delimiter, a line break or a quotation mark "
    "goes in quotation marks, with those inside it doubled"
)


class Header(NamedTuple):
    """A line of CSV, taken as the names of the columns."""

    line: Line
    delimiter: str
    names: list[str]
    is_spaced: bool  # as in `id, text`

    @property
    def filled(self) -> int:
        """The number of names that are not empty."""
        return sum(bool(name.strip()) for name in self.names)


def _header_on(line: Line, delimiter: str) -> Header:
    return Header(line, delimiter, split_cells(line.text, delimiter), f"{delimiter} " in line.text)


def as_header(line: Line) -> Header:
    """Split a line at the delimiter that gives the most names."""
    rows = (_header_on(line, each) for each in ("\t" if "\t" in line.text else DELIMITERS))
    return max(rows, key=lambda row: row.filled)


def describe_header(sample: Sequence[Line]) -> str:
    """List the fields of the first row that is more than a title."""
    has_title = len(sample) > 2 and not sample[1].text.strip(DELIMITERS)
    return list_fields(as_header(sample[2 if has_title else 0]).names)


def find_header(sample: Sequence[Line], fields: Fields) -> Header | None:
    """Return the first row that names the text's field, unless it is a row of data."""
    for index, line in enumerate(sample[:_TITLE_LINES]):
        rows = [_header_on(line, delimiter) for delimiter in DELIMITERS]
        if fitting := [row for row in rows if find_field(fields.text_name, row.names) is not None]:
            header = max(fitting, key=lambda header: len(header.names))
            # Right below a row that is as full, it is data that happens to hold the name.
            titles = [each for each in sample[:index] if not each.text.startswith(("# ", "sep="))]
            above = (_header_on(title, header.delimiter).filled for title in reversed(titles))
            is_data = any(filled >= header.filled for filled in takewhile(bool, above))
            return None if is_data and find_field(fields.id_name, header.names) is None else header
    return None


def read_csv_documents(lines: Iterable[Line], fields: Fields) -> Iterator[Record]:
    """Yield the documents of a CSV file. A row that would lose text is refused."""
    sample, lines = take_sample(lines)
    if not sample:
        return
    if (header := find_header(sample, fields)) is None:
        raise missing_field(sample[0], fields.text_name, describe_header(sample), "--text-field")
    names = header.names
    if len(names) == 1:
        header = header._replace(delimiter="\t" if "\t" in header.line.raw else _NO_DELIMITER)
    text_at, id_at = find_field(fields.text_name, names) or 0, find_field(fields.id_name, names)
    if id_at is None and fields.id:
        raise missing_field(header.line, fields.id, list_fields(names), "--id-field")
    if [name.strip() for name in names].count(names[text_at].strip()) > 1:
        raise header.line.error(f"two columns are named {names[text_at]!r}; rename one")
    for line in sample[: sample.index(header.line)]:
        if (title := line.text.strip(DELIMITERS + " ")) and not title.startswith("sep="):
            log.warning("%s, line %d: %r is a title, and is left out", *line[:2], title[:60])
    named = max(place for place, name in enumerate(names, start=1) if name.strip())
    others = _metadata_columns(names, (text_at, id_at))
    rows = _csv_rows(dropwhile(lambda line: line.number <= header.line.number, lines), header)
    for line, cells in rows:
        # A header comes again where files were joined.
        if not "".join(cells).strip() or (cells[:named] == names[:named] and named > 1):
            continue
        # Even an empty cell too many shows that a comma of the text was taken for a delimiter.
        is_too_wide = len(cells) > len(names) and header.delimiter != "\t"
        is_cut = "".join(cells[named if text_at == named - 1 else len(names) :]).strip()
        if len(cells) <= text_at or is_too_wide or is_cut:
            raise line.error(
                f"the header has {named} cells, but this row has {len(cells)}; {_QUOTING_RULE}"
            )
        if _holds_further_rows(cells, header):
            raise line.error(
                "a quotation mark opens a cell here, and the rows below would become part of it; "
                + _QUOTING_RULE
            )
        cells += [""] * (len(names) - len(cells))
        metadata = {key: cells[at] for key, at in others.items() if cells[at] or names[at].strip()}
        yield Record(
            line, cells[text_at], None if id_at is None else cells[id_at].strip(), metadata
        )


def _metadata_columns(names: Sequence[str], used: Sequence[int | None]) -> dict[str, int]:
    """Find the columns that are not `used`. One with no name of its own is named by its place."""
    places: dict[str, int] = {}
    for place, name in enumerate(map(str.strip, names)):
        while not name or name in places:
            name = f"{name or 'column'}_{place + 1}"
        if place not in used:
            places[name] = place
    return places


def _holds_further_rows(cells: Sequence[str], header: Header) -> bool:
    """Say whether a stray quotation mark has pulled the next rows into a cell.

    Each further line of the cell must begin as a row does. Texts have commas of their own, so with
    commas the line must begin with an id like this row's.
    """
    if not any("\n" in cell for cell in cells):
        return False
    if header.delimiter == "\t":
        start = r"[^\t]+\t"
    elif len(cells[0]) < 50 and re.search(r"\d", cells[0]):
        shape = re.sub(r"\d+", r"\\d+", re.escape(cells[0]))
        start = rf"{shape}[{header.delimiter}](?!\d{{3}}\b)" + ("" if header.is_spaced else r"\S")
    else:
        return False
    further = ([line for line in cell.split("\n")[1:] if line.strip()] for cell in cells)
    return any(lines and all(re.match(start, line) for line in lines) for lines in further)


def _csv_rows(lines: Iterable[Line], header: Header) -> Iterator[tuple[Line, list[str]]]:
    """Yield each row's first line and its cells."""
    first: Line | None = None

    def texts() -> Iterator[str]:
        nonlocal first
        length = 0
        for line in lines:
            text = line.raw.rstrip(DOS_END)
            if first is None:
                first, length = line, 0
                text = _with_speech_quoted(text.lstrip(BYTE_ORDER_MARK), header.delimiter)
            if (length := length + len(text)) > MAX_DOCUMENT_LENGTH:
                raise first.error(
                    f"the row that begins here has over {MAX_DOCUMENT_LENGTH:,} characters; "
                    "is a closing quotation mark missing?"
                )
            yield text

    reader = csv.reader(
        texts(), delimiter=header.delimiter, skipinitialspace=header.is_spaced, strict=True
    )
    try:
        for cells in reader:
            assert first
            if len(cells) > MAX_COLUMNS:
                raise first.error(f"the row has over {MAX_COLUMNS:,} columns")
            yield first, cells
            first = None
    except csv.Error:
        assert first
        raise first.error(
            "a quotation mark in the row that begins here is not closed at its cell's end; "
            + _QUOTING_RULE
        ) from None


def _with_speech_quoted(text: str, delimiter: str) -> str:
    """Quote a row such as `"No," I said.`, which means its quotation marks as text."""
    if delimiter not in _SPEECH or not _SPEECH[delimiter].match(text):
        return text
    cells = text.rstrip("\r\n").split(delimiter)
    return delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"
