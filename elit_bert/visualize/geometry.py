"""Place a sentence's caption, words and arcs on a page. SVG, PDF, PNG and TikZ all draw this.

The words stand in a row, with the tree above them and the graph below. Lengths are in pixels,
and y grows downwards.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from elit_bert.console import visible
from elit_bert.visualize.layout import DrawnArc, Picture, Word, arc_levels, display_width

WORD_SIZE, SMALL_SIZE = 15, 11
LEVEL = 20  # from one height of arcs to the next
_MARGIN, _GAP, _ROW, _CORNER = 12, 14, 16, 5
_PORT = 16  # how far from a word's middle its outgoing arcs may start
_LEAST_CAPTION_WIDTH = 320
COLOURS = {"": "#333333", "wrong": "#c0392b", "missed": "#2166ac", "faint": "#666666"}
# The widths of letters as shares of the font's size. They suit DejaVu Sans, which is a wide font.
_SHARES = {
    **dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZ&", 0.74),
    **dict.fromkeys("ijlIJ.,:;'|/\\ ", 0.32),
    **dict.fromkeys("frt!()[]-", 0.4),
    **dict.fromkeys("mwMW@%…—", 1.0),
    **dict.fromkeys("#+<=>^~", 0.84),
}
_USUAL_SHARE, _OTHER_SHARES = 0.63, (0.0, 0.72, 1.0)  # beyond ASCII, by the cells in a terminal

Point: TypeAlias = tuple[float, float]
Stroke: TypeAlias = tuple[str, Sequence[Point]]  # SVG's command M, L or Q, and its points


class Text(NamedTuple):
    """A line of text. `x` is its middle, or a caption's left end, and `y` is its baseline."""

    content: str
    x: float
    y: float
    size: int
    colour: str

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The left, top, width and height of a rectangle behind it."""
        width = extent(self.content, self.size) + 2
        return self.x - width / 2, self.y - self.size, width, self.size + 3


class PlacedArc(NamedTuple):
    """An arc, with its shape. The first three fields are those of its `DrawnArc`."""

    head: int
    dependent: int
    mark: str
    level: int  # from 1; negative below the words
    line: list[Stroke]
    arrowhead: list[Stroke]
    label: Text


class Drawing(NamedTuple):
    """Everything that is drawn of one sentence, in its place."""

    caption: list[Text]
    columns: list[list[Text]]  # each word's form, and then its text in every row
    arcs: list[PlacedArc]
    width: float
    height: float


def place(picture: Picture) -> Drawing:
    """Lay a `picture` out, so that every word, every label and the whole caption fits."""
    cells = _cells(picture.words)
    middles, right = _place_words(cells, [*picture.tree, *picture.graph])
    lines = _wrapped(visible(picture.title), max(right - _MARGIN, _LEAST_CAPTION_WIDTH))
    caption = [
        Text(line, _MARGIN, number * _ROW, SMALL_SIZE, COLOURS["faint"])
        for number, line in enumerate(lines, start=1)
    ]
    top = _MARGIN + len(caption) * _ROW + _height(picture.tree)
    columns = [
        [cell._replace(x=x, y=top + row * _ROW) for row, cell in enumerate(column, start=1)]
        for x, column in zip(middles[1:], cells, strict=True)
    ]
    bottom = top + max(map(len, columns), default=0) * _ROW + 6
    arcs = [*_arcs(picture.tree, middles, top, -1), *_arcs(picture.graph, middles, bottom, 1)]
    right = max([right, *(_MARGIN + extent(line, SMALL_SIZE) for line in lines)])
    height = bottom + _height(picture.graph) + _MARGIN
    return Drawing(caption, columns, arcs, right + _MARGIN, height)


def extent(text: str, size: int) -> float:
    """Estimate the width of a `text` in a font of this `size`."""
    return size * sum(
        _SHARES.get(char) or (_USUAL_SHARE if char < "\x80" else _OTHER_SHARES[display_width(char)])
        for char in text
    )


def _wrapped(text: str, width: float) -> list[str]:
    """Break a text into lines, at spaces where it has them."""
    if (whole := extent(text, SMALL_SIZE)) <= width:
        return [text] if text else []
    return textwrap.wrap(text, int(len(text) * width / whole), break_on_hyphens=False)


def _cells(words: Sequence[Word]) -> list[list[Text]]:
    """Return each word's texts, not yet placed. Gold values that differ get a row of their own."""
    rows = [[(word.form, WORD_SIZE, "#000000") for word in words]]
    for row in zip(*(zip(w.values, w.gold_values, strict=True) for w in words), strict=True):
        rows.append([(own, SMALL_SIZE, COLOURS["wrong" if gold else "faint"]) for own, gold in row])
        rows.append([(gold, SMALL_SIZE, COLOURS["missed"]) for _, gold in row])
    filled = [row for row in rows if row is rows[0] or any(text for text, _, _ in row)]
    return [
        [Text(visible(text), 0, 0, size, colour) for text, size, colour in column]
        for column in zip(*filled, strict=True)
    ]


def _place_words(
    columns: Sequence[Sequence[Text]], arcs: Sequence[DrawnArc]
) -> tuple[list[float], float]:
    """Return each word's middle (from index 1) and the right edge, so that every label fits."""
    ending = defaultdict(list)  # by an arc's right end: its left end, and its label's width
    for arc in arcs:
        ending[max(arc[:2])].append((min(arc[:2]), extent(visible(arc.label), SMALL_SIZE)))
    middles, right = [0.0], float(_MARGIN - _GAP)
    for number, column in enumerate(columns, start=1):
        widths = [extent(text.content, text.size) for text in column]
        half = max(widths + [size for left, size in ending[number] if left in (0, number)]) / 2
        fitting = [
            middles[left] + size + _PORT + _GAP
            for left, size in ending[number]
            if 0 < left < number
        ]
        middles.append(max([right + _GAP + half, *fitting]))
        right = middles[-1] + half
    return middles, right


def _height(arcs: Sequence[DrawnArc]) -> int:
    roots = max((1 + (arc.mark == "missed") for arc in arcs if not arc.head), default=0)
    return LEVEL * (max(arc_levels(arcs).values(), default=0) + roots) + 6 * bool(arcs)


def _arcs(
    arcs: Sequence[DrawnArc], middles: Sequence[float], base: float, way: int
) -> Iterator[PlacedArc]:
    """Place arcs that begin and end at the height `base`. `way` is -1 for up, and 1 for down."""
    levels = arc_levels(arcs)
    highest = max(levels.values(), default=0)
    for arc in arcs:
        level = levels.get(arc, highest + 1 + (arc.mark == "missed"))
        x, y = middles[arc.dependent], base + way * level * LEVEL
        x += 4 * (arc.mark == "missed")  # beside the wrong arc into the same word
        start = x
        line: list[Stroke] = [("M", [(x, y)])]
        if arc.head:
            side, turn = 1 if arc.dependent > arc.head else -1, y - way * _CORNER
            start = middles[arc.head] + side * max(5, _PORT - 2 * level)
            line = [
                *(("M", [(start, base)]), ("L", [(start, turn)])),
                ("Q", [(start, y), (start + side * _CORNER, y)]),
                *(("L", [(x - side * _CORNER, y)]), ("Q", [(x, y), (x, turn)])),
            ]
        back = base + 7 * way
        line.append(("L", [(x, back)]))
        arrowhead: list[Stroke] = [("M", [(x, base)]), ("L", [(x - 3, back), (x + 3, back)])]
        label = Text(visible(arc.label), (start + x) / 2, y + 4, SMALL_SIZE, COLOURS[arc.mark])
        yield PlacedArc(arc.head, arc.dependent, arc.mark, -way * level, line, arrowhead, label)
