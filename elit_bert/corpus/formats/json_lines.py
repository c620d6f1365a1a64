"""Write sentences as JSON Lines, with one object for each, and read them back.

JSON Lines that hold documents of raw text are read in documents.py.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from elit_bert.corpus.columns import COLUMNS
from elit_bert.corpus.formats.conllu import is_number, parse_head
from elit_bert.corpus.limits import MAX_ROWS
from elit_bert.corpus.lines import Line
from elit_bert.corpus.provenance import sentence_id
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Edge, ExtraRow, Token

_COLUMNS = [name for name, column in COLUMNS.items() if column.kind in ("tag", "value")]
# Some readers of lines take these for line breaks.
_BREAKS = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}


def render(sentence: Sentence) -> list[str]:
    """Return the sentence as one line of JSON."""
    words = [
        {"id": number, "form": token.form, "start": start, "end": end, **_annotation(token)}
        for number, (token, (start, end)) in enumerate(
            zip(sentence, sentence.spans(), strict=True), start=1
        )
    ]
    record: dict[str, Any] = {} if sentence.document is None else {"document": sentence.document}
    record |= {"sent_id": sentence_id(sentence), "text": sentence.text}
    record |= {"start": sentence.start, "end": sentence.end, "words": words}
    for name, column in (("entities", "ner"), ("chunks", "chunk")):
        if spans := sentence.labelled_spans(column):
            record[name] = [s._asdict() | {"words": [n + 1 for n in s.words]} for s in spans]
    if sentence.metadata:
        record["metadata"] = {name: str(value) for name, value in sentence.metadata.items()}
    if sentence.comments:
        record["comments"] = sentence.comments
    if sentence.extra_rows:
        record["extra_rows"] = [row.cells for row in sentence.extra_rows]
    line = json.dumps(record, ensure_ascii=False)
    for character, escaped in _BREAKS.items():
        line = line.replace(character, escaped)
    return [line]


def _annotation(token: Token) -> dict[str, Any]:
    """Return the values that a word has, by their names in JSON."""
    given = {c: value for c in _COLUMNS if (value := getattr(token, c)) not in (BLANK, None)}
    if token.edges:
        given["edges"] = [
            {"head": head, "label": label} | ({"empty": empty} if empty else {})
            for head, label, empty in token.edges
        ]
    if token.other:
        given["other"] = dict(token.other)
    return given | ({"probabilities": token.probabilities} if token.probabilities else {})


# Reading

_Count = Annotated[int, Field(ge=0, lt=10**15)]
_Cell = Annotated[str, Field(pattern=r"^[^\t\r\n\x00]+$")]
_ExtraId = Annotated[str, Field(pattern=r"^[0-9]{1,9}[-.][1-9][0-9]{0,8}$")]


class _Edge(BaseModel, defer_build=True):
    head: _Count
    label: _Cell
    empty: _Count = 0


class _Word(BaseModel, defer_build=True):
    id: int
    form: str
    start: _Count
    end: _Count
    lemma: str = BLANK
    upos: str = BLANK
    xpos: str = BLANK
    feats: str = BLANK
    head: _Count | None = None
    deprel: str = BLANK
    edges: tuple[_Edge, ...] = ()
    misc: str = BLANK
    frame: _Cell = BLANK
    other: dict[_Cell, _Cell] | None = None
    probabilities: dict[str, Any] | None = None


class _Record(BaseModel, defer_build=True):
    document: str | int | None = None
    sent_id: _Cell | None = None
    start: _Count
    words: Annotated[list[_Word], Field(min_length=1, max_length=MAX_ROWS)]
    metadata: dict[str, str] = {}
    comments: list[Annotated[str, Field(pattern=r"^#[^\r\n]*$")]] = []
    extra_rows: list[
        tuple[_ExtraId, _Cell, _Cell, _Cell, _Cell, _Cell, _Cell, _Cell, _Cell, _Cell]
    ] = []


def is_sentence(line: Line) -> bool:
    """Say whether a line is a sentence as `render` writes it, and not a document."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        record = json.loads(line.raw or line.text)
        return "start" in record and record["words"][0].keys() >= {"id", "form", "start", "end"}
    return False


def read(lines: Iterable[Line]) -> Iterator[Sentence]:
    """Yield the sentences of a file."""
    for line in lines:
        if line.is_blank:
            continue
        try:
            record = _Record.model_validate_json(line.text)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))[:80]
            cause = f"{place}: {fault['msg']}" if place else fault["msg"].replace("line 1 ", "")
            raise line.error(f"this is not a sentence as predict writes it: {cause}") from None
        yield _as_sentence(record, line)


def _as_sentence(record: _Record, line: Line) -> Sentence:
    sentence = Sentence([], record.comments, format="jsonl", source=line.source, line=line.number)
    sentence.document, sentence.metadata = record.document, record.metadata
    for number, word in enumerate(record.words, start=1):
        if word.id != number:
            raise line.error(f"expected word ID {number}, found {word.id}")
        for head in (word.head or 0, *(edge.head for edge in word.edges)):
            parse_head(line, str(head), len(record.words))
        token = Token(word.form, **{column: getattr(word, column) for column in _COLUMNS})
        token.edges = tuple(Edge(edge.head, edge.label, edge.empty) for edge in word.edges)
        token.other, token.probabilities = tuple((word.other or {}).items()), word.probabilities
        sentence.tokens.append(token)
    for cells in record.extra_rows:
        first, dot, _ = cells[0].replace("-", " ").split()[0].partition(".")
        sentence.extra_rows.append(ExtraRow(int(first) - (not dot), cells))
    if record.sent_id and sentence.comment("sent_id") is None:
        if is_number(record.sent_id):  # The writer had only the sentence's number.
            sentence.number = (int(record.sent_id),)
        else:
            sentence.comments.insert(0, f"# sent_id = {record.sent_id}")
    sentence.offset = record.start
    sentence.gaps = _gaps(sentence, record)
    return sentence


def _gaps(sentence: Sentence, record: _Record) -> tuple[tuple[int, int], ...]:
    """Find where the words lie further apart in the document than in the sentence's text."""
    if record.words[-1].end == sentence.end:
        return ()
    places = [place for start, end in sentence.spans() for place in (start, end - 1)]
    stated = [place for word in record.words for place in (word.start, word.end - 1)]
    shifts = list(accumulate((s - p for s, p in zip(stated, places, strict=True)), max, initial=0))
    steps = zip(places, shifts, shifts[1:], strict=False)
    return tuple((at - sentence.offset, new - old) for at, old, new in steps if new > old)
