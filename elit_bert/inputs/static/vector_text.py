"""Word vectors as text: GloVe's layout, or that of word2vec and fastText, which has a header."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from elit_bert.corpus.lines import Line
from elit_bert.errors import InputError
from elit_bert.inputs.static.vector_table import Index, TableWriter
from elit_bert.progress import progress_bar

_HEADER = re.compile(r"([0-9]+) ([0-9]+)")
_ENDS_IN_DECIMAL = re.compile(r" -?[0-9]+\.[0-9]+(e[-+]?[0-9]+)?$")


def convert_text(raw_lines: Iterable[Line], source: str, table: TableWriter) -> Index:
    lines = (
        line._replace(text=text)
        for line in raw_lines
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
        raise InputError(f"{source} holds no vectors; expected a word and its numbers on each line")
    words: dict[str, None] = {}
    count = 0
    with progress_bar("vectors", int(header[1]) if header else None, unit=" words") as bar:
        for line in chain(opening, lines):
            word, vector = _parse_line(line, size)
            count += 1
            bar.update()
            if word not in words:  # Files list words by frequency, so the first is the best.
                words[word] = None
                table.add(vector[None])
    if header and count != int(header[1]):
        raise InputError(f"{source}, line 1: announces {header[1]} vectors, but {count} follow")
    return Index(list(words))


def _parse_line(line: Line, size: int) -> tuple[str, np.ndarray]:
    word, *numbers = line.text.rsplit(" ", size)
    with suppress(ValueError):
        vector = np.array(numbers, np.float32)
        if len(vector) == size and np.isfinite(vector).all() and not _ENDS_IN_DECIMAL.search(word):
            return word, vector
    raise line.error(f"expected a word and {size} finite numbers, separated by spaces")
