"""Read files of documents, each with a text, and perhaps an id and metadata.

JSON has an object or a string on each line, or is one list of them. CSV has a header and then a
document a row, and commas, semicolons, tabs or `|` may divide its cells.
"""

import csv
import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, dropwhile, takewhile
from typing import Any, NamedTuple

from elit_bert.corpus.formats.spreadsheets import DELIMITERS, QUOTED_CELL, split_cells
from elit_bert.corpus.limits import MAX_COLUMNS, MAX_DOCUMENT_LENGTH, MAX_JSON_DEPTH
from elit_bert.corpus.lines import BYTE_ORDER_MARK, DOS_END, Line, take_sample
from elit_bert.corpus.raw_text import Document, string_lines
from elit_bert.corpus.sentence import DocumentId
from elit_bert.errors import InputError

log = logging.getLogger(__name__)

_NAMES_SHOWN = 12

_JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*"[^"]*"\s*,\s*"')
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_JSON_BRACKET = re.compile(r"[\[\]{}]")
_JSON_KINDS = {dict: "an object", list: "a list", bool: "true or false"}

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


class Fields(NamedTuple):
    """The fields for the text and the id, as the user named them. None is the default name."""

    text: str | None = None
    id: str | None = None

    @property
    def text_name(self) -> str:
        return self.text or "text"

    @property
    def id_name(self) -> str:
        return self.id or "id"


class Record(NamedTuple):
    """A document as a file holds it, with the line where it begins."""

    line: Line
    text: str
    id: DocumentId | None
    metadata: dict[str, str]  # its other fields


def find_field(wanted: str, names: Sequence[str]) -> int | None:
    """Return a field's index. Case and surrounding spaces matter only to tell two fields apart."""
    if wanted in names:
        return names.index(wanted)
    plain = [name.strip().casefold() for name in names]
    return plain.index(key) if (key := wanted.strip().casefold()) in plain else None


def _list_fields(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN]) or "none"
    return shown + (", ..." if len(names) > _NAMES_SHOWN else "")


def _missing_field(line: Line, wanted: str, present: str, flag: str) -> InputError:
    return line.error(
        f"there is no field {wanted!r}, only {present}",
        f"name the right one with {flag}, or for plain text pass --format raw",
    )


def as_documents(
    records: Iterable[Record], prefix: str
) -> Iterator[tuple[Document, dict[str, str]]]:
    """Yield documents and their metadata. One without an id is named by `prefix` and its number."""
    empty, unnamed = _Tally("without text"), _Tally("without an id, named by their number")
    count = 0
    for count, (line, text, name, metadata) in enumerate(records, start=1):
        if not text.strip():
            empty.add(line)
        if name is None or name == "":
            unnamed.add(line)
            name = f"{prefix}{count}" if prefix else count
        yield Document(string_lines(text, line), name, is_record=True), metadata
    empty.report()
    if unnamed.count < count:
        unnamed.report()


class _Tally:
    """Counts the documents with some fault, for one warning at the end."""

    def __init__(self, fault: str) -> None:
        self.count, self._fault, self._first = 0, fault, ""

    def add(self, line: Line) -> None:
        self.count += 1
        self._first = self._first or f"{line.source}, line {line.number}"

    def report(self) -> None:
        if self.count:
            log.warning("documents %s: %d, the first at %s", self._fault, self.count, self._first)


# JSON


def begins_as_json(sample: Sequence[Line]) -> bool:
    """Say whether a file begins with a JSON object, or a list of objects or strings."""
    return bool(_JSON_OPENING.match(" ".join(line.text for line in sample[:5])))


def read_json_documents(lines: Iterable[Line], fields: Fields) -> Iterator[Record]:
    """Yield the documents of JSON Lines, or of a file that is one JSON value."""
    filled = (line for line in lines if not line.is_blank)
    if (first := next(filled, None)) is None:
        return
    if first.text.lstrip().startswith("[") or first.text.strip() == "{":
        whole = _decode_json(_within_limit(chain([first], filled)))
        for number, value in enumerate(whole if isinstance(whole, list) else [whole], start=1):
            yield _json_record(
                value, first._replace(source=f"item {number} of the list in {first.source}"), fields
            )
    else:
        for line in chain([first], filled):
            yield _json_record(_decode_json([line]), line, fields)


def _within_limit(lines: Iterable[Line]) -> list[Line]:
    held, length = [], 0
    for line in lines:
        held.append(line)
        if (length := length + len(line.text) + 1) > MAX_DOCUMENT_LENGTH:
            raise held[0].error(
                f"the JSON value that begins here has over {MAX_DOCUMENT_LENGTH:,} characters; "
                "write it as JSON Lines, with a document on each line"
            )
    return held


def _decode_json(lines: Sequence[Line]) -> Any:
    text = "\n".join(line.text for line in lines)
    if _is_too_deep(text):
        raise lines[0].error(f"the JSON is nested over {MAX_JSON_DEPTH} levels deep")
    try:
        # A number is an id or metadata, which must keep all its digits.
        return json.loads(
            text,
            strict=False,
            parse_float=_Number,
            parse_int=_integer,
            parse_constant=lambda _: None,
            object_pairs_hook=partial(_with_single_keys, lines[0]),
        )
    except json.JSONDecodeError as error:
        raise lines[error.lineno - 1].error(
            f"this is not JSON: {error.msg.removesuffix(' at')} at column {error.colno}",
            "for plain text, pass --format raw",
        ) from None


def _with_single_keys(line: Line, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a key with two values, of which JSON's readers would silently drop one."""
    if len(record := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise line.error(f"an object has the field {key[:40]!r} twice; keep one, or rename one")
    return record


class _Number(str):
    """A number, kept as it was written."""


def _integer(digits: str) -> int | _Number:
    return int(digits) if len(digits) <= 20 else _Number(digits)


def _is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    steps = (
        1 if match[0] in "[{" else -1
        for match in _JSON_BRACKET.finditer(_JSON_STRING.sub("", text))
    )
    return any(depth > MAX_JSON_DEPTH for depth in accumulate(steps))


def _json_record(value: Any, line: Line, fields: Fields) -> Record:
    if type(value) is str:
        value = {fields.text_name: value}
    if not isinstance(value, dict):
        raise line.error(f"a document is an object or a string, not {_kind(value)}")
    names, values = list(value), list(value.values())
    text_at, id_at = find_field(fields.text_name, names), find_field(fields.id_name, names)
    if text_at is None:
        raise _missing_field(line, fields.text_name, _list_fields(names), "--text-field")
    if id_at is None and fields.id:
        raise _missing_field(line, fields.id, _list_fields(names), "--id-field")
    text, name = values[text_at], None if id_at is None else values[id_at]
    if not isinstance(text, str | int | None) or isinstance(text, bool):
        raise line.error(f"the field {names[text_at]!r} holds {_kind(text)}, not a text")
    if not isinstance(name, str | int | None):
        raise line.error(f"the field {fields.id_name!r} holds {_kind(name)}, not an id")
    metadata = {
        _storable(key): _storable(_as_text(each))
        for place, (key, each) in enumerate(value.items())
        if place not in (text_at, id_at)
    }
    name = _storable(name) if isinstance(name, str) else name
    return Record(line, "" if text is None else str(text), name, metadata)


def _storable(text: str) -> str:
    """Replace halves of surrogate pairs and NUL characters, which no file of text may hold."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def _as_text(value: Any) -> str:
    """Return a field as text: a string as it is, null as nothing, and the rest as JSON."""
    return "" if value is None else value if isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(k)}: {_as_json(v)}" for k, v in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _kind(value: Any) -> str:
    return "null" if value is None else _JSON_KINDS.get(type(value), "a number")


# CSV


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
    return _list_fields(as_header(sample[2 if has_title else 0]).names)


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
        raise _missing_field(sample[0], fields.text_name, describe_header(sample), "--text-field")
    names = header.names
    if len(names) == 1:
        header = header._replace(delimiter="\t" if "\t" in header.line.raw else _NO_DELIMITER)
    text_at, id_at = find_field(fields.text_name, names) or 0, find_field(fields.id_name, names)
    if id_at is None and fields.id:
        raise _missing_field(header.line, fields.id, _list_fields(names), "--id-field")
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
