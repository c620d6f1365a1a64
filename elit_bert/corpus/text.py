"""Lines of running text: those of a plain file, or a corpus's sentences."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from elit_bert.corpus.formats.cells import is_number
from elit_bert.corpus.lines import read_lines, suggesting_flags
from elit_bert.corpus.sources import PathLike, Source, SourceReader


def read_text(source: Source, format: str | None, encoding: str | None) -> Iterator[str]:
    """Yield lines with single spaces between their words."""
    for item in [source] if isinstance(source, str | Path) else source:
        with suggesting_flags():
            if isinstance(item, str | Path) and _is_plain(item, format, encoding):
                texts = (line.text for line in read_lines(item, encoding))
            else:
                texts = (" ".join(s.forms) for s in SourceReader(format, encoding).read([item]))
            yield from filter(None, (" ".join(text.split()) for text in texts))


def _is_plain(path: PathLike, format: str | None, encoding: str | None) -> bool:
    return format == "raw" or (format is None and not _is_corpus(path, encoding))


def _is_corpus(path: PathLike, encoding: str | None) -> bool:
    if not Path(path).is_file():  # A pipe cannot be read twice, so it needs --format.
        return False
    lines = (line.text for line in islice(read_lines(path, encoding), 100))
    rows = [text.split("\t") for text in lines if text and not text.startswith("#")]
    return 2 * sum(len(cells) >= 4 and is_number(cells[0]) for cells in rows) > len(rows)
