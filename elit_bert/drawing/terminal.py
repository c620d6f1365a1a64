"""A word a line, with the arcs in a gutter to its left."""

from collections import defaultdict
from collections.abc import Sequence

from elit_bert.drawing.picture import Arc, Picture, Word, levels, width
from elit_bert.escaping import visible

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_BOXES = " │││─┘┐┤─└┌├─┴┬┼"  # by the sum of the directions
_RED, _PLAIN = "\x1b[31m", "\x1b[0m"


def draw_text(picture: Picture, colour: bool = False) -> str:
    lines = [f"# {visible(picture.title)}"]
    if picture.tree or not picture.graph:
        lines += _block(picture.words, picture.tree, colour)
    if picture.graph:
        lines += ["# graph"] * bool(picture.tree) + _block(picture.words, picture.graph, colour)
    return "\n".join(lines) + "\n\n"


def _block(words: Sequence[Word], arcs: Sequence[Arc], colour: bool) -> list[str]:
    incoming: dict[tuple[int, bool], list[str]] = defaultdict(list)  # by word, and if only gold
    for arc in arcs:
        name = f"{arc.label} of {arc.head}" if arc.head else arc.label
        incoming[arc.dependent, arc.mark == "missed"].append(name)
    wrong = {arc.dependent for arc in arcs if arc.mark == "wrong"}
    rows, notes = [], []
    for number, word in enumerate(words, start=1):
        rows.append([visible(x) for x in (word.form, word.tag, ", ".join(incoming[number, False]))])
        gold = ", ".join([word.gold_tag] * bool(word.gold_tag) + incoming[number, True])
        notes.append(f"✗ gold: {visible(gold)}" if gold else "✗" * (number in wrong))
    sizes = [max(map(width, column)) for column in zip(*rows, strict=True)]
    gutter = _gutter(len(words), [arc for arc in arcs if arc.mark != "missed"])
    lines = []
    for number, (boxes, row, note) in enumerate(zip(gutter, rows, notes, strict=True), start=1):
        cells = [cell + " " * (size - width(cell)) for cell, size in zip(row, sizes, strict=True)]
        line = f"{boxes} {number:>{len(str(len(words)))}} {'  '.join(cells)}  {note}".rstrip(" ")
        lines.append(line.replace(note, _RED + note + _PLAIN) if colour and note else line)
    return lines


def _gutter(words: int, arcs: Sequence[Arc]) -> list[str]:
    placed = levels(arcs)
    columns = 2 * max(placed.values(), default=0)
    grid = [[0] * columns for _ in range(words + 1)]
    for arc, level in placed.items():
        (top, bottom), column = sorted(arc[:2]), columns - 2 * level
        for row in range(top, bottom):
            grid[row][column] |= _DOWN
            grid[row + 1][column] |= _UP
        for row in (top, bottom):
            grid[row][column] |= _RIGHT
            for inner in range(column + 1, columns):
                grid[row][inner] |= _LEFT | _RIGHT
    dependents = {arc.dependent for arc in placed}
    return [
        "".join(_BOXES[cell] for cell in row)
        + (">" if n in dependents else _BOXES[any(row[-1:]) * _RIGHT])
        for n, row in enumerate(grid[1:], start=1)
    ]
