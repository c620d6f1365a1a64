"""The `show` command: choose sentences and a kind of drawing, and draw in the terminal."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from elit_bert.console import visible
from elit_bert.corpus.lines import STANDARD_STREAM, suffix_of
from elit_bert.corpus.output_files import refuse_foreign_suffix
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.writing import is_terminal, write_texts
from elit_bert.errors import InputError
from elit_bert.visualize.layout import ROWS, DrawnArc, Picture, Word, arc_levels, display_width
from elit_bert.visualize.svg import draw_page, draw_svg
from elit_bert.visualize.tikz import draw_tex

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_BOXES = " │││─┘┐┤─└┌├─┴┬┼"  # by the sum of the directions
_RED, _PLAIN = "\x1b[31m", "\x1b[0m"

DRAWINGS = ("text", "svg", "html", "tex", "pdf", "png")
_DRAWINGS_BY_SUFFIX = {f".{name}": name for name in DRAWINGS[1:]} | {".htm": "html"}
_RANGE = re.compile(r" *([0-9]{1,9})(?:-([0-9]{1,9}))? *")

# A number, a list of numbers, a pair of the first and the last, or a text such as "3,7,10-12".
Numbers: TypeAlias = int | list[int] | tuple[int, int | None] | str
_Range: TypeAlias = tuple[int, int | None]  # the first and the last number; None is the end


def choose_sentences(
    sentences: Iterable[Sentence], numbers: Numbers | None, ids: str | Sequence[str] | None
) -> Iterator[tuple[int, Sentence]]:
    """Yield the sentences that have one of the `numbers` or `ids`, each after its number.

    With neither, that is all of them. A number or an id that no sentence has is refused.
    """
    wanted = dict.fromkeys([ids] if isinstance(ids, str) else map(str, ids or ()), False)
    ranges = _ranges(numbers) if numbers is not None else [] if wanted else [(1, None)]
    ends = [last for _, last in ranges if last]
    stop = None if wanted or len(ends) < len(ranges) else max(ends, default=0)
    count = 0
    for count, sentence in enumerate(islice(sentences, stop), start=1):
        name = sentence.comment("sent_id") or str(count)
        # A table of words has `s1-2` for the id `1-2`, which a spreadsheet would take for a date.
        found = wanted.keys() & {name, f"s{name}"}
        wanted |= dict.fromkeys(found, True)
        if found or any(first <= count <= (last or count) for first, last in ranges):
            yield count, sentence
    if beyond := [first for first, _ in ranges if first > max(count, 1)]:
        raise InputError(f"--sentences asks for {beyond[0]}, but the file has only {count}")
    if missing := [name for name, is_found in wanted.items() if not is_found]:
        raise InputError(f"no sentence has the id {missing[0]!r}")


def _ranges(numbers: Numbers) -> list[_Range]:
    ranges: list[_Range] = []
    if isinstance(numbers, tuple) and len(numbers) == 2:
        ranges.append(numbers)
    else:
        listed = numbers if isinstance(numbers, list | tuple) else str(numbers).split(",")
        for part in map(str, listed):
            if not (match := _RANGE.fullmatch(part)):
                raise InputError(
                    f"--sentences takes numbers and ranges, such as 3,7 or 1-20, not {part!r}"
                )
            ranges.append((int(match[1]), int(match[2] or match[1])))
    for first, last in ranges:
        if first < 1 or (last is not None and last < first):
            raise InputError(
                f"--sentences {first}-{last or ''} has no sentences: they count from 1, and the "
                "lower number comes first"
            )
    return ranges


def at_numbers(sentences: Iterable[Sentence], numbers: Iterable[int]) -> Iterator[Sentence]:
    """Yield the `sentences` that have these rising `numbers`, counted from 1."""
    rest, last = iter(sentences), 0
    for number in numbers:
        yield from islice(rest, number - last - 1, number - last)
        last = number


def parse_rows(rows: str | Sequence[str]) -> list[str]:
    """Check the names of `rows`, which are a list, a text such as `lemma,upos`, or `none`."""
    names = [name.strip().lower() for name in (rows.split(",") if isinstance(rows, str) else rows)]
    if names == ["none"]:
        return []
    if unknown := [name for name in names if name not in ROWS]:
        raise InputError(f"--rows takes none, or some of {','.join(ROWS)}, not {unknown[0]!r}")
    return names


def write_pictures(
    pictures: Iterable[Picture], path: str | Path, to: str | None, has_gold: bool
) -> None:
    """Draw into a file, or to standard output (`-`). Without `to`, the name chooses how."""
    named = _DRAWINGS_BY_SUFFIX.get(suffix_of(path))
    to = to or named or "text"
    if to not in DRAWINGS:
        raise InputError(f"cannot draw as {to!r}; choose from {', '.join(DRAWINGS)}")
    if named is None:
        refuse_foreign_suffix(path, ".svg, .html, .tex, .pdf, .png or .txt")
    elif to != named:
        raise InputError(f"--to {to} does not fit the name {path}; change one of them")
    if to in ("pdf", "png"):
        if path == STANDARD_STREAM or str(path).endswith(".gz"):
            raise InputError(f"a {to.upper()} needs a file of its own, such as -o tree.{to}")
        from elit_bert.visualize.figure import write_figure  # matplotlib is slow to import.

        write_figure(pictures, Path(path), to)
    elif to == "html":
        write_texts(draw_page(pictures, "Trees and graphs", has_gold), path)
    elif to == "text":
        colour = is_terminal(path) and not os.environ.get("NO_COLOR")
        write_texts((_draw_text(picture, colour) for picture in pictures), path)
    else:
        write_texts([draw_svg(pictures) if to == "svg" else draw_tex(pictures)], path)


def _draw_text(picture: Picture, colour: bool = False) -> str:
    """Draw a word a line, with the arcs in a gutter to the left."""
    lines = [f"# {visible(picture.title)}"]
    if picture.tree or not picture.graph:
        lines += _text_rows(picture.words, picture.tree, colour)
    if picture.graph:
        lines += ["# graph"] * bool(picture.tree) + _text_rows(picture.words, picture.graph, colour)
    return "\n".join(lines) + "\n\n"


def _text_rows(words: Sequence[Word], arcs: Sequence[DrawnArc], colour: bool) -> list[str]:
    """Return a line for each word: its arcs, number, form, tags, labels and errors."""
    incoming: dict[tuple[int, bool], list[str]] = defaultdict(list)  # by word, and if only gold
    for arc in arcs:
        name = f"{arc.label} of {arc.head}" if arc.head else arc.label
        incoming[arc.dependent, arc.mark == "missed"].append(name)
    wrong = {arc.dependent for arc in arcs if arc.mark == "wrong"}
    rows, notes = [], []
    for number, word in enumerate(words, start=1):
        labels = ", ".join(incoming[number, False])
        rows.append([visible(cell) for cell in (word.form, *word.values, labels)])
        gold = ", ".join([*filter(None, word.gold_values), *incoming[number, True]])
        notes.append(f"✗ gold: {visible(gold)}" if gold else "✗" * (number in wrong))
    sizes = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    gutter = _gutter(len(words), [arc for arc in arcs if arc.mark != "missed"])
    lines = []
    for number, (boxes, row, note) in enumerate(zip(gutter, rows, notes, strict=True), start=1):
        cells = [
            cell + " " * (size - display_width(cell)) for cell, size in zip(row, sizes, strict=True)
        ]
        line = f"{boxes} {number:>{len(str(len(words)))}} {'  '.join(cells)}  {note}".rstrip(" ")
        lines.append(line.replace(note, _RED + note + _PLAIN) if colour and note else line)
    return lines


def _gutter(words: int, arcs: Sequence[DrawnArc]) -> list[str]:
    """Return the box-drawing characters that stand before each word."""
    placed = arc_levels(arcs)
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
