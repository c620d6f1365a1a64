"""Sentences from whatever a caller has: files, `Sentence`s or lists of words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from elit_bert.corpus.lines import suggesting_flags
from elit_bert.corpus.paragraphs import Paragraph
from elit_bert.corpus.reading import read_corpus, read_text_or_corpus
from elit_bert.corpus.sentence import Sentence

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


@dataclass
class SourceReader:
    """Reads files that belong together: one that does not show its format has the first's."""

    format: str | None = None
    encoding: str | None = None
    assume: str | None = None
    is_bounded: bool = True

    def read(self, source: Source) -> Iterator[Sentence]:
        for item in [source] if isinstance(source, str | Path) else source:
            sentences: Iterable[Sentence]
            if isinstance(item, str | Path):
                sentences = read_corpus(
                    item, self.format, self.encoding, self.assume, self.is_bounded
                )
            else:
                sentences = [item if isinstance(item, Sentence) else Sentence.from_forms(item)]
            with suggesting_flags():
                for sentence in sentences:
                    self.assume = self.assume or sentence.format
                    yield sentence

    def read_with_text(self, source: Source) -> Iterator[Paragraph | Sentence]:
        """As `read`, but plain files are raw text, unless a format is named."""
        for item in [source] if isinstance(source, str | Path) else source:
            if isinstance(item, str | Path) and self.format is None:
                with suggesting_flags():
                    yield from read_text_or_corpus(
                        item, self.encoding, self.assume, self.is_bounded
                    )
            else:
                yield from self.read([item])
