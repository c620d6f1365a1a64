"""Documents as CSV: a header, then a document a row. Semicolons or tabs may divide the cells."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from elit_bert.corpus.formats.records import Fields, Record, find_field, missing_field
from elit_bert.corpus.limits import MAX_COLUMNS, MAX_DOCUMENT_LENGTH
from elit_bert.corpus.lines import BYTE_ORDER_MARK, DOS_END, Line
from elit_bert.corpus.sampling import take_sample

_DELIMITERS = ",;\t|"
_TITLE_LINES = 10  # A spreadsheet may have a title above its header.
_QUOTING_RULE = (
    "a cell that holds a delimiter, a line break or a quotation mark "
    "goes in quotation marks, with those inside it doubled"
)


class _Header(NamedTuple):
    line: Line
    delimiter: str
    names: list[str]
    is_spaced: bool  # as in `id, text`


def _header_on(line: Line, delimiter: str) -> _Header:
    names = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True), [])
    return _Header(line, delimiter, names, f"{delimiter} " in line.text)


def _find_header(sample: Sequence[Line], wanted: str) -> _Header | None:
    for index, line in enumerate(sample[:_TITLE_LINES]):
        headers = [_header_on(line, delimiter) for delimiter in _DELIMITERS]
        if fitting := [each for each in headers if find_field(wanted, each.names) is not None]:
            header = max(fitting, key=lambda header: len(header.names))
            # Below a row that is as full, it is data that happens to hold the name.
            above = (_header_on(title, header.delimiter) for title in sample[:index])
            return None if any(_filled(each) >= _filled(header) for each in above) else header
    return None


def _filled(header: _Header) -> int:
    return sum(bool(name.strip()) for name in header.names)


def has_header(sample: Sequence[Line], fields: Fields) -> bool:
    return _find_header(sample, fields.text_name) is not None


def begins_as_csv(sample: Sequence[Line], fields: Fields) -> bool:
    """Prose has a space after its commas."""
    header = _find_header(sample[:1], fields.text_name)
    return header is not None and len(header.names) > 1 and not header.is_spaced


def read(lines: Iterable[Line], fields: Fields) -> Iterator[Record]:
    sample, lines = take_sample(lines)
    if not sample:
        return
    if (header := _find_header(sample, fields.text_name)) is None:
        names = max((_header_on(sample[0], each).names for each in _DELIMITERS), key=len)
        raise missing_field(sample[0], fields.text_name, names, "--text-field")
    names = header.names
    text_at, id_at = find_field(fields.text_name, names) or 0, find_field(fields.id_name, names)
    if id_at is None and fields.id:
        raise missing_field(header.line, fields.id, names, "--id-field")
    if names.count(names[text_at]) > 1:
        raise header.line.error(f"two columns are named {names[text_at]!r}; rename one")
    rows = _rows(dropwhile(lambda line: line.number <= header.line.number, lines), header)
    for line, cells in rows:
        # A header comes again where files were joined.
        if not "".join(cells).strip() or (cells == names and len(names) > 1):
            continue
        if len(cells) <= text_at or "".join(cells[len(names) :]).strip():
            raise line.error(
                f"the header has {len(names)} cells, but this row has {len(cells)}; {_QUOTING_RULE}"
            )
        name = cells[id_at].strip() if id_at is not None and id_at < len(cells) else None
        yield Record(line, cells[text_at], name)


def _rows(lines: Iterable[Line], header: _Header) -> Iterator[tuple[Line, list[str]]]:
    """Each row, with its first line."""
    first: Line | None = None

    def texts() -> Iterator[str]:
        nonlocal first
        length = 0
        for line in lines:
            text = line.raw.rstrip(DOS_END)
            if first is None:
                first, length, text = line, 0, text.lstrip(BYTE_ORDER_MARK)
            if (length := length + len(text)) > MAX_DOCUMENT_LENGTH:
                raise first.error(
                    f"the row that begins here has over {MAX_DOCUMENT_LENGTH:,} characters; "
                    "is a closing quotation mark missing?"
                )
            yield text

    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_LENGTH))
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
