"""A file's first lines, by which its format and its columns are told."""

from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile

from elit_bert.corpus.limits import MAX_COMMENTS
from elit_bert.corpus.lines import Line

_SAMPLE_ROWS, _SAMPLE_LENGTH, _SAMPLE_LINE_LENGTH = 200, 1_000_000, 50_000


def take_sample(lines: Iterable[Line]) -> tuple[list[Line], Iterator[Line]]:
    """Return the sample, and all lines from the first filled one. Comments do not fill a sample."""
    lines = dropwhile(lambda line: line.is_blank, lines)
    held: list[Line] = []
    rows = length = 0
    for line in lines:
        held.append(line)
        rows += not (line.is_blank or line.text.startswith("#"))
        length += len(line.raw or line.text)
        if rows >= _SAMPLE_ROWS or length > _SAMPLE_LENGTH or len(held) > 3 * MAX_COMMENTS:
            break
    sample = [line._replace(text=line.text[:_SAMPLE_LINE_LENGTH]) for line in held]
    return sample, chain(held, lines)
