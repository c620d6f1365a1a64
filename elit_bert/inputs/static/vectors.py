"""Static word vectors, converted once from their own format and then memory-mapped."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from elit_bert.corpus.lines import decode_lines
from elit_bert.errors import InputError
from elit_bert.inputs.pretrained import find_pretrained
from elit_bert.inputs.static import fasttext
from elit_bert.inputs.static.spacy_vectors import convert_spacy, find_spacy_files
from elit_bert.inputs.static.vector_table import Index, TableWriter
from elit_bert.inputs.static.vector_text import convert_text
from elit_bert.storage.archives import Packed, locate
from elit_bert.storage.atomic import atomic_path, link_or_copy, read_json, write_json
from elit_bert.storage.cache import cache_folder, digest, file_digest

log = logging.getLogger(__name__)

TABLE_FILE, INDEX_FILE = "vectors.npy", "vectors.json"
_DIGIT = re.compile(r"\d")
_REMEMBERED_WORDS = 100_000
_DEVIATION_WORDS = 20_000


class StaticVectors:
    """A converted table, in the cache or in a model's folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            stored = read_json(folder / INDEX_FILE)
            if stored.pop("checksum") != _checksum(stored, folder):
                raise ValueError("their checksum is wrong")
            table = np.asarray(np.load(folder / TABLE_FILE, mmap_mode="r"))
            index = Index(stored["words"], stored.get("rows"), stored.get("ngram_lengths"))
            self._lexicon = _Lexicon(table, index)
            self.words = index.words  # Most files list the frequent ones first.
            self.deviation: float = stored["deviation"]
            self.digest: str = stored["digest"]  # of the original file
        except (OSError, ValueError, EOFError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the word vectors in {folder} are damaged: {error}") from None
        self.size = int(table.shape[1])
        self._vector = lru_cache(_REMEMBERED_WORDS)(self._lexicon.vector)

    def covers(self, word: str) -> bool:
        return bool(self._lexicon.rows(word))

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Return [words, size], with zeros for words that have no vector."""
        return np.array([self._vector(word) for word in words], np.float32)

    def copy_to(self, folder: Path) -> None:
        for file in (TABLE_FILE, INDEX_FILE):
            if not (folder / file).exists():
                link_or_copy(self._folder / file, folder / file)


class _Lexicon:
    def __init__(self, table: np.ndarray, index: Index) -> None:
        self._table, self._ngram_lengths = table, index.ngram_lengths  # table: [rows, size]
        self._first_bucket = len(index.words)
        self._row_of = dict(zip(index.words, index.rows or range(len(index.words)), strict=True))

    def rows(self, word: str) -> list[int]:
        """The rows whose mean is the word's vector."""
        if self._ngram_lengths:
            count = len(self._table) - self._first_bucket
            buckets = fasttext.ngram_buckets(word, self._ngram_lengths, count)
            own = [self._row_of[word]] if word in self._row_of else []
            return own + [self._first_bucket + bucket for bucket in buckets]
        lower = word.lower()
        spellings = (word, lower, _DIGIT.sub("#", lower), _DIGIT.sub("0", lower))
        return [self._row_of[s] for s in spellings if s in self._row_of][:1]

    def vector(self, word: str) -> np.ndarray:
        rows = self.rows(word)
        return self._table[rows].sum(axis=0) / np.float32(max(1, len(rows)))


def open_vectors(name: str | Path) -> StaticVectors:
    """Open a file, a spaCy pipeline, or published vectors by their name."""
    path = find_pretrained(str(name))
    convert: Callable[[TableWriter], Index]
    if spacy_files := find_spacy_files(path):
        content, convert = (
            digest([f.digest for f in spacy_files]),
            partial(convert_spacy, spacy_files),
        )
    elif path.is_dir():
        raise InputError(f"{path} is a folder, but not that of a spaCy pipeline with vectors")
    else:
        file = locate(path)
        content, convert = file.digest, partial(_convert_file, file)
    folder = cache_folder("static", content)
    with suppress(InputError):
        return StaticVectors(folder)
    log.info("converting the vectors %s, once", name)
    with atomic_path(folder / TABLE_FILE) as unfinished, unfinished.open("wb") as output:
        index = convert(table := TableWriter(output))
        table.finish()
    lexicon = _Lexicon(np.load(folder / TABLE_FILE, mmap_mode="r"), index)
    some_words = index.words[:: 1 + len(index.words) // _DEVIATION_WORDS]
    deviation = float(np.std([lexicon.vector(word) for word in some_words]))
    stored = {"digest": content, "deviation": deviation, **vars(index)}
    write_json(folder / INDEX_FILE, stored | {"checksum": _checksum(stored, folder)})
    return StaticVectors(folder)


def _checksum(index: Mapping[str, Any], folder: Path) -> str:
    return digest([index, file_digest(folder / TABLE_FILE)])


def _convert_file(file: Packed, table: TableWriter) -> Index:
    with file.open() as stream:
        if stream.peek(len(fasttext.MAGIC)).startswith(fasttext.MAGIC):
            return fasttext.convert_fasttext(stream, str(file), table)
        remedy = "vectors are UTF-8 text or a fastText .bin"
        return convert_text(decode_lines(stream, str(file), remedy=remedy), str(file), table)
