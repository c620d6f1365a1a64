"""Read files of documents, each with a text, and perhaps an id and metadata.

JSON has an object or a string on each line, or is one list of them. CSV is in csv_documents.py.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

from elit_bert.corpus.limits import MAX_DOCUMENT_LENGTH, MAX_JSON_DEPTH
from elit_bert.corpus.lines import Line
from elit_bert.corpus.raw_text import Document, string_lines
from elit_bert.corpus.sentence import DocumentId
from elit_bert.errors import InputError

log = logging.getLogger(__name__)

_NAMES_SHOWN = 12

_JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*"[^"]*"\s*,\s*"')
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_JSON_BRACKET = re.compile(r"[\[\]{}]")
_JSON_KINDS = {dict: "an object", list: "a list", bool: "true or false"}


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


def list_fields(names: Sequence[str]) -> str:
    """List the first `names` of a file's fields, for a message."""
    shown = ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN]) or "none"
    return shown + (", ..." if len(names) > _NAMES_SHOWN else "")


def missing_field(line: Line, wanted: str, present: str, flag: str) -> InputError:
    """Build the error that a `line` has the fields `present`, but not `wanted` by `flag`."""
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


def may_hold_texts(sample: Sequence[Line], fields: Fields) -> bool:
    """Say whether a JSON file's `sample` has bare strings, or the text's field in `fields`."""
    start = " ".join(line.raw or line.text for line in sample).casefold()
    keys = (json.dumps(fields.text_name, ensure_ascii=escaped) for escaped in (True, False))
    return start.lstrip("[ \t\r\n").startswith('"') or any(k.casefold() in start for k in keys)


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
        raise missing_field(line, fields.text_name, list_fields(names), "--text-field")
    if id_at is None and fields.id:
        raise missing_field(line, fields.id, list_fields(names), "--id-field")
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
