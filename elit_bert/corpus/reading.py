"""Read files and Python objects as sentences, or as paragraphs of raw text.

`Reader` is the one way in. A file goes through these steps:

    bytes -> numbered lines (lines.py) -> format (detection.py) -> sentences (parsing.py)
"""

import logging
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from elit_bert.corpus import detection
from elit_bert.corpus.folders import (
    InputFile,
    PathLike,
    Source,
    input_files,
    is_folder,
    last_parts,
    named_after,
    source_items,
    warn_of_left_out,
)
from elit_bert.corpus.formats import json_lines
from elit_bert.corpus.formats.csv_documents import find_header
from elit_bert.corpus.formats.documents import Fields, as_documents, may_hold_texts
from elit_bert.corpus.formats.table import (
    FORMATS,
    INPUT_FORMATS,
    check_format_name,
    format_named_by,
)
from elit_bert.corpus.lines import (
    STANDARD_STREAM,
    Line,
    LineError,
    read_lines,
    source_name,
    suggesting_flags,
    take_sample,
)
from elit_bert.corpus.parsing import ONLY_WRITTEN, Reread, parse_lines
from elit_bert.corpus.raw_text import LINES, Document, Paragraph, split_document, string_lines
from elit_bert.corpus.sentence import DocumentId, Sentence
from elit_bert.errors import InputError

log = logging.getLogger(__name__)

Item: TypeAlias = Paragraph | Sentence  # what a model takes
_LONGEST_USUAL_WORD = 30
_TEXT_FORMATS = ("raw", "csv", "jsonl")  # JSON Lines may hold sentences instead.


@dataclass
class Reader:
    """Reads input in the way that the user asked for. Its methods are lazy.

    Attributes:
        format: The format of every file. None detects each file's own.
        encoding: The files' text encoding. None is UTF-8, or UTF-16 with a byte-order mark.
        lines: What a line of raw text is: one of `raw_text.LINES`.
        fields: Which fields of a CSV or JSONL file hold a document's text and its id.
        assume: The format to prefer where a file fits several. For example, bare ten-column rows
            with one head each are valid CoNLL-U, CoNLL-X and SemEval-2016.
    """

    format: str | None = None
    encoding: str | None = None
    lines: str | None = None
    fields: Fields = field(default_factory=Fields)
    assume: str | None = None

    def __post_init__(self) -> None:
        check_format_name(self.format, INPUT_FORMATS)
        if self.lines not in (None, *LINES):
            raise InputError(f"--lines is one of {', '.join(LINES)}, not {self.lines!r}")
        self.lines = None if self.lines == "auto" else self.lines
        if self.lines and self.format not in (None, *_TEXT_FORMATS):
            raise InputError(f"--lines is for raw text, not for --format {self.format}")
        if any(self.fields) and self.format not in (None, "csv", "jsonl"):
            raise InputError(
                f"--text-field and --id-field are for JSONL and CSV, not for --format {self.format}"
            )

    @property
    def options(self) -> tuple[Any, ...]:
        """The user's choices, for the digest of a job that can be resumed."""
        return self.format, self.encoding, self.lines, self.fields

    def read(self, source: Source) -> Iterator[Sentence]:
        """Yield the sentences of a corpus. Raw text is refused.

        Files that one reader reads belong together, as gold and system or train and dev do. The
        first one's format therefore becomes `assume` for the others.
        """
        for entry in source_items(source):
            sentences: Iterable[Sentence]
            if isinstance(entry, InputFile):
                sentences = named_after(entry, self._read_corpus(entry.path))
            elif isinstance(entry, str | Path):
                sentences = self._read_corpus(entry)
            else:
                sentences = [_as_sentence(entry)]
            with suggesting_flags():
                for sentence in sentences:
                    self.assume = self.assume or sentence.format
                    yield sentence

    def read_items(self, source: Source, has_segmenter: bool) -> Iterator[Item]:
        """Yield a model's input: sentences, and if it has a segmenter, paragraphs of raw text."""
        for entry in self.list_input(source, has_segmenter):
            if not isinstance(entry, InputFile):
                yield _as_sentence(entry)
                continue
            with suggesting_flags():
                yield from self._read_input_file(entry, has_segmenter)

    def list_input(
        self, source: Source, has_segmenter: bool, skipped: Path | None = None
    ) -> Iterator[InputFile | Sentence | Sequence[str]]:
        """Yield a source's entries, with each folder's files in its place.

        Args:
            source: What the user gave.
            has_segmenter: Whether raw text can be used.
            skipped: A folder that is left out, because the outputs go there.
        """
        given = last_parts(source)
        for entry in source_items(source):
            if not isinstance(entry, str | Path):
                yield entry
            elif has_segmenter and self.format in (None, *_TEXT_FORMATS) and is_folder(entry):
                yield from self._texts_among(input_files(entry, given, skipped))
            else:
                yield from input_files(entry, given, skipped)

    def _texts_among(self, files: list[InputFile]) -> list[InputFile]:
        """Return a folder's raw texts and documents, or all its files if it has none.

        Corpora and other tables beside the texts are mostly earlier results, which would count
        each text twice.
        """
        texts, others, has_words = [], [], False
        for file in files:
            with suggesting_flags():
                sample, _ = take_sample(read_lines(file.path, self.encoding))
            if format := self._text_format(sample, file.path):
                texts.append(replace(file, format=format))
                has_words = has_words or bool(sample)
            else:
                others.append(file.path)
        if not has_words:
            return files
        field = self.fields.text_name
        warn_of_left_out(others, f"are corpora, or tables without the field {field!r},")
        return texts

    def _text_format(self, sample: Sequence[Line], path: str) -> str | None:
        """Return the format of a folder's file if it is raw text or documents, and else None."""
        if self.format and format_named_by(path) not in (None, self.format):
            return None
        format = self.format or self._detect(sample, path, has_segmenter=True)
        if format == "csv" and sample and not find_header(sample, self.fields):
            # --text-field makes every file pass for a table, but a folder may have both kinds.
            return "raw" if detection.guess_format(sample, path, True).format == "raw" else None
        if format == "jsonl" and sample:
            is_usable = may_hold_texts(sample, self.fields)
            return format if is_usable and not json_lines.is_sentence(sample[0]) else None
        return format if format in _TEXT_FORMATS else None

    def read_objects(self, given: Any, has_segmenter: bool) -> Iterator[Item]:
        """Yield a model's input from Python objects. Here a string is a text, and not a file.

        `given` is a text or a `Sentence`, or else a list, dict or pandas Series of texts,
        `Sentence`s and lists of words.
        """
        if has_segmenter and _is_a_list_of_words(given):
            log.warning(
                "each string is taken as a text of its own; "
                "the words of one sentence go in a list within the list: [%s]",
                reprlib.repr(list(given)),
            )
        for name, entry in _with_names(given):
            if not isinstance(entry, str):
                yield _as_sentence(entry, "" if name is None else f"item {name!r}: ")
            elif has_segmenter:
                yield from split_document(Document(string_lines(entry), name), self.lines)
            else:
                raise InputError(
                    f"expected a Sentence or a list of words, not the string {entry[:40]!r}; one "
                    'sentence is predict([["Rain", "fell", "."]]), and raw text needs a segmenter'
                )

    def read_text_lines(self, source: Source) -> Iterator[str]:
        """Yield each line of raw text or sentence of a corpus, with single spaces between words."""
        for item in self.read_items(source, has_segmenter=True):
            texts = item.text.split("\n") if isinstance(item, Paragraph) else [" ".join(item.forms)]
            yield from filter(None, (" ".join(text.split()) for text in texts))

    def _read_corpus(self, path: Any) -> Iterator[Sentence]:
        if format_named_by(path) == "parquet":
            raise InputError(f"{path} {ONLY_WRITTEN}")
        lines, format = read_lines(path, self.encoding), self.format
        if format is None:
            sample, lines = take_sample(lines)
            format = detection.detect_format(sample, path, assume=self.assume)
        yield from parse_lines(lines, path, format, self.assume, self._rereader(path))

    def _read_input_file(self, file: InputFile, has_segmenter: bool) -> Iterator[Item]:
        path = file.path
        sample, lines = take_sample(read_lines(path, self.encoding))
        format = file.format or self.format or self._detect(sample, path, has_segmenter)
        if has_segmenter and self._holds_text(format, sample):
            yield from self._paragraphs(lines, file, str(format))
            return
        try:
            sentences = parse_lines(lines, path, format, self.assume, self._rereader(path))
            yield from named_after(file, sentences)
        except LineError as error:  # A line that does not fit may show that the guess was wrong.
            if not (self.format or error.flag_hint or format in (None, "conllu-plus")):
                error.flag_hint = f"it was taken for {format}; if it is prose, pass --format raw"
            raise

    def _detect(self, sample: Sequence[Line], path: PathLike, has_segmenter: bool) -> str | None:
        if not self.lines:
            return detection.detect_format(sample, path, has_segmenter, self.fields)
        # With --lines, the user has said that this is text.
        format, is_sure = detection.guess_format(sample, path, True, self.fields)
        return format if is_sure and format in (None, "csv", "jsonl") else "raw"

    def _holds_text(self, format: str | None, sample: Sequence[Line]) -> bool:
        """Say whether a file is raw text or documents, and not a corpus."""
        if format == "jsonl" and sample and not (any(self.fields) or self.lines):
            return not json_lines.is_sentence(sample[0])
        return format in _TEXT_FORMATS

    def _paragraphs(
        self, lines: Iterator[Line], file: InputFile, format: str
    ) -> Iterator[Paragraph]:
        """Split a file of raw text, which is one document unless its rows or lines are.

        Among several files, the file's name is part of the ids that such rows and lines get.
        """
        is_whole = self.lines != "document" and bool(file.id_prefix)
        name = file.name if is_whole or file.is_one_of_several else None
        documents: Iterable[tuple[Document, dict[str, str]]] = [(Document(lines, name), {})]
        if read_documents := FORMATS[format].read_documents:
            prefix = f"{file.name}:" if file.is_one_of_several else ""
            documents = as_documents(read_documents(lines, self.fields), prefix)
        count, id_prefix = 0, file.id_prefix
        for document, metadata in documents:
            for paragraph in split_document(document, self.lines):
                count += 1
                paragraph.metadata = metadata
                paragraph.name = id_prefix and f"{id_prefix}{count}"
                yield paragraph
        if not count:
            log.warning("%s has no text", source_name(file.path))

    def _rereader(self, path: PathLike) -> Reread | None:
        """Return a function that reads the file again, or None for a pipe."""
        is_file = path != STANDARD_STREAM and Path(path).is_file()
        return partial(read_lines, path, self.encoding) if is_file else None


def read_corpus(
    path: PathLike,
    format: str | None = None,
    encoding: str | None = None,
    assume: str | None = None,
) -> Iterator[Sentence]:
    """Yield the sentences of a file that --format and --encoding do not apply to.

    This is `Reader.read` for one file, but its errors do not suggest those flags.
    """
    return Reader(format, encoding, assume=assume)._read_corpus(path)


def parse_corpus(lines: Sequence[Line], path: Path, format: str | None = None) -> list[Sentence]:
    """Return the sentences of a file whose lines have been read already."""
    format = format or detection.detect_format(take_sample(lines)[0], path)
    return list(parse_lines(iter(lines), path, format, None, partial(iter, lines)))


# Python objects


def _as_sentence(given: object, place: str = "") -> Sentence:
    """Accept a `Sentence` or a list of words. `place` begins an error's message."""
    if isinstance(given, Sentence):
        return given
    if isinstance(given, bytes | bytearray):
        raise InputError(f"{place}{reprlib.repr(given)} is bytes, not text; decode it first")
    if not isinstance(given, Iterable):
        raise InputError(
            f"{place}expected a text, a Sentence or a list of words, not {reprlib.repr(given)}; "
            'a missing text is ""'
        )
    words = list(given)
    for number, word in enumerate(words, start=1):
        if not isinstance(word, str):
            raise InputError(f"{place}word {number} of {reprlib.repr(words)} is not a string")
    return Sentence.from_forms(words)


def _with_names(given: Any) -> Iterable[tuple[DocumentId | None, Any]]:
    """Name each of several texts by its index, or by its key in a dict or a pandas Series."""
    if isinstance(given, str | Sentence | bytes | bytearray) or not isinstance(given, Iterable):
        return [(None, given)]
    if hasattr(given, "columns"):
        raise InputError('pass the column that holds the texts, such as table["text"]')
    if hasattr(given, "items"):
        return (
            (int(key) if isinstance(key, Integral) else str(key), x) for key, x in given.items()
        )
    return enumerate(given)


def _is_a_list_of_words(given: Any) -> bool:
    """Say whether a list of texts is more likely the words of one sentence."""
    if not isinstance(given, list | tuple) or len(given) < 2:
        return False
    are_words = all(
        isinstance(word, str) and len(word) <= _LONGEST_USUAL_WORD and word.split() == [word]
        for word in given
    )
    return are_words and not detection.looks_untokenized(given)
