"""Write drawings as SVG and HTML. The images need no script or style sheet."""

from collections.abc import Iterable, Iterator
from html import escape

from elit_bert.console import visible
from elit_bert.visualize.geometry import Drawing, PlacedArc, Stroke, Text, place
from elit_bert.visualize.layout import Picture

_FONT = "DejaVu Sans, Helvetica, Arial, sans-serif"
_LEGEND = "Red is wrong; blue, and dashed, is what the gold file has instead."


def draw_svg(pictures: Iterable[Picture]) -> str:
    """Return one image, with the sentences beneath each other."""
    groups, wide, high = [], 0.0, 0.0
    for drawing in map(place, pictures):
        groups.append(f'<g transform="translate(0 {high:.0f})">{_elements(drawing)}</g>')
        wide, high = max(wide, drawing.width), high + drawing.height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{wide:.0f}" height="{high:.0f}" '
        f'viewBox="0 0 {wide:.0f} {high:.0f}" font-family="{_FONT}" text-anchor="middle" '
        'style="max-width:none">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(groups)}</svg>\n'
    )


def draw_scrolling(picture: Picture) -> str:
    """Return HTML that shows one sentence, with a scroll bar if it is too wide."""
    return f'<div style="overflow-x:auto">{draw_svg([picture])}</div>\n'


def draw_page(pictures: Iterable[Picture], title: str, has_gold: bool) -> Iterator[str]:
    """Yield the parts of an HTML page. With `has_gold`, a legend explains the colours."""
    yield (
        '<!DOCTYPE html>\n<html><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f'<title>{escape(visible(title))}</title></head><body style="font-family:sans-serif">\n'
    )
    yield f"<p>{_LEGEND}</p>\n" * has_gold
    yield from map(draw_scrolling, pictures)
    yield "</body></html>\n"


def _elements(drawing: Drawing) -> str:
    """Return a sentence's elements. `data-word` lets a page find the parts of one word."""
    parts = [_text(line, ' text-anchor="start" class="caption"') for line in drawing.caption]
    for number, column in enumerate(drawing.columns, start=1):
        parts.append(f'<g data-word="{number}">{"".join(map(_text, column))}</g>')
    for arc in drawing.arcs:
        dashes = ' stroke-dasharray="4 3"' * (arc.mark == "missed")
        parts.append(
            f'<g data-arc="{arc.dependent}">'
            f'<path d="{_path(arc.line)}" fill="none" stroke="{arc.label.colour}"{dashes}/>'
            f'<path d="{_path(arc.arrowhead)}z" fill="{arc.label.colour}"/></g>'
        )
    parts += map(_label, drawing.arcs)  # The labels come last, to lie over the lines.
    return "".join(parts)


def _label(arc: PlacedArc) -> str:
    box = 'x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"'.format(*arc.label.box)
    return f'<g data-arc="{arc.dependent}"><rect {box} fill="white"/>{_text(arc.label)}</g>'


def _path(strokes: Iterable[Stroke]) -> str:
    return "".join(
        command + " ".join(f"{x:.1f} {y:.1f}" for x, y in points) for command, points in strokes
    )


def _text(text: Text, more: str = "") -> str:
    if not text.content:
        return ""
    # Jupyter would read what lies between two dollar signs as mathematics.
    content = escape(text.content).replace("$", "<tspan>$</tspan>")
    return (
        f'<text x="{text.x:.1f}" y="{text.y:.0f}" font-size="{text.size}" fill="{text.colour}"'
        f"{more}>{content}</text>"
    )
