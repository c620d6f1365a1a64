"""Raw text: documents, and the paragraphs that a segmenter takes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from elit_bert.corpus.characters import INVISIBLE
from elit_bert.corpus.lines import Line
from elit_bert.corpus.sentence import DocumentId
from elit_bert.errors import InputError

LINES = ("wrapped", "sentence", "paragraph", "document")  # what a line of the text is
# Text without blank lines must stream too, so a paragraph is ended about this far in.
_LONGEST = 200_000
_LAST_SENTENCE_END = re.compile(r".*(?:[.!?]\s|[。！？])", re.DOTALL)
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)
_LONE_RETURN = re.compile(r"\r(?!\n)")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Document(NamedTuple):
    lines: Iterable[Line]
    id: DocumentId | None = None
    is_record: bool = False  # one of a file's many, which lies at the line that its lines name


@dataclass
class Paragraph:
    text: str
    source: str = ""
    line: int = 1
    offset: int = 0  # of its first character in its document
    number: int = 1  # among all that are read together
    document: DocumentId | None = None
    opens_document: bool = False
    is_in_record: bool = False
    is_one_sentence: bool = False

    def __len__(self) -> int:
        """About its number of words, so that chunks of text are as big as those of sentences."""
        return 1 + len(self.text) // 5


def check_lines(lines: str | None) -> None:
    if lines not in (None, *LINES):
        raise InputError(f"--lines is one of {', '.join(LINES)}, not {lines!r}")


def string_lines(text: str, record: Line | None = None) -> Iterator[Line]:
    """`record` is where a file holds the text. Whatever is replaced keeps its length."""
    # Half of a surrogate pair is what remains of an emoji where a text was cut short.
    text = _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text).replace("\0", " ")
    text, start, number = _LONE_RETURN.sub("\n", text) + "\n", 0, 1
    while (end := text.find("\n", start)) >= 0:
        place = (record.source, record.number) if record else ("", number)
        yield Line(*place, text[start:end], start)
        start, number = end + 1, number + 1


def split_document(document: Document, lines: str | None = None) -> Iterator[Paragraph]:
    """`lines` is one of `LINES`; by default they are wrapped."""
    if lines == "document":
        for number, line in enumerate(document.lines, start=1):
            name = number if document.id is None else f"{document.id}:{number}"
            yield from split_document(Document([line._replace(offset=0)], name, is_record=True))
        return
    is_first = True
    for group in _group_lines(document.lines, is_wrapped=lines in (None, "wrapped")):
        for paragraph in _within_bounds(_join(group)):
            paragraph.document, paragraph.is_in_record = document.id, document.is_record
            paragraph.opens_document, is_first = is_first, False
            paragraph.is_one_sentence = lines == "sentence"
            yield paragraph


def _group_lines(lines: Iterable[Line], is_wrapped: bool) -> Iterator[list[Line]]:
    held: list[Line] = []
    for line in lines:
        is_filled = _has_visible_text(line)
        if held and not (is_filled and is_wrapped and line.offset - held[0].offset <= _LONGEST):
            yield held
            held = []
        if is_filled:
            held.append(line)
    if held:
        yield held


def _has_visible_text(line: Line) -> bool:
    text = line.text.lstrip()
    return bool(text) and (text[0].isprintable() or bool(INVISIBLE.sub("", text).strip()))


def _join(lines: list[Line]) -> Paragraph:
    """Spaces stand for what reading has dropped around a line's end, so that offsets hold."""
    first = lines[0]
    parts: list[str] = []
    end = first.offset
    for line in lines:
        parts += ["\n".ljust(line.offset - end) if parts else "", line.text]
        end = line.offset + len(line.text)
    return Paragraph("".join(parts), first.source, first.number, first.offset)


def _within_bounds(paragraph: Paragraph) -> Iterator[Paragraph]:
    """Cut what one enormous line has made too long, if possible after a full stop."""
    text, start, line = paragraph.text, 0, paragraph.line
    while start < len(text):
        end = len(text)
        if end - start > 2 * _LONGEST:
            window = (text, start + _LONGEST // 2, start + _LONGEST)
            found = _LAST_SENTENCE_END.match(*window) or _LAST_SPACE.match(*window)
            end = found.end() if found else start + _LONGEST
        yield replace(paragraph, text=text[start:end], line=line, offset=paragraph.offset + start)
        start, line = end, line + text.count("\n", start, end)
