"""Sentences from whatever a caller has: files, `Sentence`s or lists of words."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from elit_bert.corpus.lines import suggesting_flags
from elit_bert.corpus.reading import read_corpus
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError

PathLike: TypeAlias = str | Path
# A file (`-` is standard input), or any mix of files, Sentences and lists of words.
Source: TypeAlias = PathLike | Iterable[PathLike | Sentence | Sequence[str]]


def source_paths(source: Source) -> list[Path]:
    """The source's paths, if it is nothing but paths. An iterator is left unread."""
    items = [source] if isinstance(source, str | Path) else source
    if not isinstance(items, Sequence):
        return []
    paths = [Path(item) for item in items if isinstance(item, str | Path)]
    return paths if len(paths) == len(items) else []


def source_items(source: Source) -> Iterable[PathLike | Sentence | Sequence[str]]:
    if isinstance(source, str | Path | Sentence):
        return [source]
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise InputError(
            f"expected a file's name, or a list of files or sentences, not {reprlib.repr(source)}"
        )
    return source


def as_sentence(given: object) -> Sentence:
    if isinstance(given, Sentence):
        return given
    if isinstance(given, bytes | bytearray):
        raise InputError(f"{reprlib.repr(given)} is bytes, not text; decode it first")
    if not isinstance(given, Iterable):
        raise InputError(
            f"expected a text, a Sentence or a list of words, not {reprlib.repr(given)}; "
            'a missing text is ""'
        )
    words = list(given)
    for number, word in enumerate(words, start=1):
        if not isinstance(word, str):
            raise InputError(f"word {number} of {reprlib.repr(words)} is not a string")
    return Sentence.from_forms(words)


@dataclass
class SourceReader:
    """Reads files that belong together: one that does not show its format has the first's."""

    format: str | None = None
    encoding: str | None = None
    assume: str | None = None

    def read(self, source: Source) -> Iterator[Sentence]:
        for item in source_items(source):
            sentences: Iterable[Sentence]
            if isinstance(item, str | Path):
                sentences = read_corpus(item, self.format, self.encoding, self.assume)
            else:
                sentences = [as_sentence(item)]
            with suggesting_flags():
                for sentence in sentences:
                    self.assume = self.assume or sentence.format
                    yield sentence
