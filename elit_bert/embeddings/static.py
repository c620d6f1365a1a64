"""Static word vectors from GloVe or word2vec text files, converted once and memory-mapped."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from elit_bert.corpus.lines import Line, read_lines
from elit_bert.errors import InputError
from elit_bert.progress import progress_bar
from elit_bert.storage.atomic import atomic_path, link_or_copy, read_json, write_json
from elit_bert.storage.cache import cache_folder, file_digest

TABLE_FILE, INDEX_FILE = "vectors.npy", "vectors.json"
_DIGIT = re.compile(r"\d")
_HEADER = re.compile(r"([0-9]+) ([0-9]+)")
_ENDS_IN_DECIMAL = re.compile(r" -?[0-9]+\.[0-9]+(e[-+]?[0-9]+)?$")


class StaticVectors:
    """A converted table, in the cache or in a model's folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            index = read_json(folder / INDEX_FILE)
            self._table = np.load(folder / TABLE_FILE, mmap_mode="r")  # [words, size]
            self._rows = {word: row for row, word in enumerate(index["words"])}
            self.deviation: float = index["deviation"]
            self.digest: str = index["digest"]  # of the text file
        except (OSError, ValueError, EOFError, KeyError, TypeError) as error:
            raise InputError(f"the word vectors in {folder} are damaged: {error}") from None

    @classmethod
    def from_text(cls, path: str | Path) -> "StaticVectors":
        if not Path(path).is_file():
            raise InputError(f"the vector file {path} does not exist")
        content = file_digest(Path(path))
        folder = cache_folder("static", content)
        with suppress(InputError):
            return cls(folder)
        words, table = _parse(path)
        with atomic_path(folder / TABLE_FILE) as partial, partial.open("wb") as output:
            np.save(output, table)
        index = {"digest": content, "deviation": float(table.std()), "words": words}
        write_json(folder / INDEX_FILE, index)
        return cls(folder)

    @property
    def size(self) -> int:
        return int(self._table.shape[1])

    def find(self, word: str) -> int | None:
        """Try the word as it is, in lower case, then with digits as # and as 0."""
        if (row := self._rows.get(word)) is not None:
            return row
        lower = word.lower()
        spellings = (lower, _DIGIT.sub("#", lower), _DIGIT.sub("0", lower))
        return next((self._rows[s] for s in spellings if s in self._rows), None)

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Return [words, size], with zeros for words that have no vector."""
        vectors = np.zeros((len(words), self.size), np.float32)
        for position, word in enumerate(words):
            if (row := self.find(word)) is not None:
                vectors[position] = self._table[row]
        return vectors

    def copy_to(self, folder: Path) -> None:
        for file in (TABLE_FILE, INDEX_FILE):
            if not (folder / file).exists():
                link_or_copy(self._folder / file, folder / file)


def _parse(path: str | Path) -> tuple[list[str], np.ndarray]:
    lines = (
        line._replace(text=text)
        for line in read_lines(path)
        if (text := line.text.replace("\t", " ").rstrip(" "))
    )
    opening = list(islice(lines, 20))
    if header := opening and _HEADER.fullmatch(opening[0].text):
        size, opening = int(header[2]), opening[1:]
    else:
        # A word may contain spaces, so the width is the one that most lines have.
        widths = [line.text.count(" ") for line in opening]
        size = max(widths, key=widths.count, default=0)
    if not opening or not size:
        raise InputError(f"{path} holds no vectors; expected a word and its numbers on each line")
    words: dict[str, None] = {}
    values, count = bytearray(), 0
    with progress_bar("vectors", int(header[1]) if header else None, unit=" words") as bar:
        for line in chain(opening, lines):
            word, vector = _parse_line(line, size)
            count += 1
            bar.update()
            if word not in words:  # Files list words by frequency, so the first is the best.
                words[word] = None
                values += vector.tobytes()
    if header and count != int(header[1]):
        raise InputError(f"{path}, line 1: announces {header[1]} vectors, but {count} follow")
    return list(words), np.frombuffer(values, np.float32).reshape(-1, size)


def _parse_line(line: Line, size: int) -> tuple[str, np.ndarray]:
    word, *numbers = line.text.rsplit(" ", size)
    with suppress(ValueError):
        vector = np.array(numbers, np.float32)
        if len(vector) == size and np.isfinite(vector).all() and not _ENDS_IN_DECIMAL.search(word):
            return word, vector
    raise line.error(f"expected a word and {size} finite numbers, separated by spaces")
