"""What is drawn, and what the two kinds of drawing share."""

import unicodedata
from collections.abc import Sequence
from typing import Literal, NamedTuple


class Word(NamedTuple):
    form: str
    tag: str
    gold_tag: str = ""  # if it differs


class Arc(NamedTuple):
    head: int  # 0 is the root
    dependent: int
    label: str
    mark: Literal["", "wrong", "missed"] = ""  # beside the gold analysis


class Picture(NamedTuple):
    title: str
    words: list[Word]
    tree: list[Arc]
    graph: list[Arc]


def width(text: str) -> int:
    """In the cells of a terminal."""
    shown = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in shown)


def levels(arcs: Sequence[Arc]) -> dict[Arc, int]:
    """From 1, such that an arc lies above all shorter ones that share a gap with it."""
    tops: dict[int, int] = {}  # over the gap after each word
    found = {}
    for arc in sorted((a for a in arcs if a.head), key=lambda a: abs(a.head - a.dependent)):
        low, high = sorted(arc[:2])
        gaps = range(low, max(high, low + 1))
        found[arc] = 1 + max(tops.get(gap, 0) for gap in gaps)
        tops |= dict.fromkeys(gaps, found[arc])
    return found
