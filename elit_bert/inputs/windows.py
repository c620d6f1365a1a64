"""Overlapping windows over a sequence that is too long to be read at once."""

from itertools import pairwise
from typing import NamedTuple


class Window(NamedTuple):
    """Pieces `start:stop` are fed to BERT; the vectors of `keep_start:keep_stop` are used."""

    start: int
    stop: int
    keep_start: int
    keep_stop: int


def plan_windows(length: int, capacity: int) -> list[Window]:
    """Cover the pieces with half-overlapping windows; each uses the one it is most central in."""
    starts = [*range(0, length - capacity, max(1, capacity // 2)), max(0, length - capacity)]
    borders = [0, *((left + capacity + right) // 2 for left, right in pairwise(starts)), length]
    return [
        Window(start, min(start + capacity, length), *kept)
        for start, kept in zip(starts, pairwise(borders), strict=True)
    ]
