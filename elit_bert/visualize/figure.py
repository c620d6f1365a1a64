"""Draw with matplotlib: sentences as PDF and PNG, and arcs on a panel of a report's figure."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.path
import matplotlib.style
import numpy as np
import regex
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import findSystemFonts, fontManager, get_font
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.transforms import Affine2D

from elit_bert.corpus.raw_text import INVISIBLE
from elit_bert.errors import InputError
from elit_bert.storage.files import atomic_path
from elit_bert.visualize.geometry import Drawing, Stroke, Text, place
from elit_bert.visualize.layout import DrawnArc, Picture, arc_levels

_OWN_FONTS = (
    str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")),
    str(Path(__file__).with_name("fonts") / "DroidSansFallbackFull.ttf"),  # Chinese and Japanese
)
# matplotlib sets one letter after another from the left, which garbles these scripts.
_NEEDS_SHAPING = regex.compile(r"[\u0590-\u0dff\u0f00-\u109f\u1780-\u17ff]")
_PIXELS_AN_INCH, _POINTS_A_PIXEL = 96, 0.75  # as in SVG
_PNG_SCALE, _MOST_PNG_PIXELS, _LONGEST_PNG_SIDE = 3, 200_000_000, 65_000
_PATH_CODES = {"M": 1, "L": 2, "Q": 3}  # matplotlib's MOVETO, LINETO and CURVE3

_POINTS = 50  # on each arc
_LABEL_STYLE = {
    **{"ha": "center", "va": "center", "fontsize": 8, "parse_math": False},
    "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 0.6},
}


def write_figure(pictures: Iterable[Picture], path: Path, kind: str) -> None:
    """Write `pictures` to `path`. The `kind` pdf has a page for each, and png one below another."""
    if not (drawings := list(map(place, pictures))):
        raise InputError("there is no sentence to draw")
    texts = [text.content for drawing in drawings for text in _texts(drawing)]
    # The user's own settings are ignored. Type 42 fonts are those that publishers ask for.
    style = {"font.family": _font_families("".join(texts)), "pdf.fonttype": 42}
    with matplotlib.style.context(["default", style]), atomic_path(path) as partial:
        if kind == "png":
            figure = _figure(drawings, _PNG_SCALE)
            figure.savefig(partial, format="png")
            return
        with PdfPages(partial, metadata={"CreationDate": None}) as pages:
            for drawing in drawings:
                pages.savefig(_figure([drawing]))


def _texts(drawing: Drawing) -> list[Text]:
    words = [text for column in drawing.columns for text in column]
    return [*drawing.caption, *words, *(arc.label for arc in drawing.arcs)]


def _figure(drawings: Sequence[Drawing], scale: int | None = None) -> Figure:
    """Paint drawings one below another. A PNG has `scale` pixels for each of theirs."""
    width, height = max(d.width for d in drawings), sum(d.height for d in drawings)
    if scale and (
        width * height * scale**2 > _MOST_PNG_PIXELS
        or max(width, height) * scale > _LONGEST_PNG_SIDE
    ):
        raise InputError("that is too much for one PNG; choose with --sentences, or write a .pdf")
    inches = (width / _PIXELS_AN_INCH, height / _PIXELS_AN_INCH)
    figure, top = Figure(inches, dpi=_PIXELS_AN_INCH * (scale or 1)), 0.0
    for drawing in drawings:
        to_shares = Affine2D().translate(0, top - height).scale(1 / width, -1 / height)
        _paint(figure, drawing, to_shares + figure.transFigure)
        top += drawing.height
    return figure


def _paint(figure: Figure, drawing: Drawing, transform: Any) -> None:
    for arc in drawing.arcs:
        colour, dashes = arc.label.colour, "--" if arc.mark == "missed" else "-"
        left, top, width, height = arc.label.box
        for patch in (
            PathPatch(_path(arc.line), fill=False, color=colour, ls=dashes, lw=_POINTS_A_PIXEL),
            PathPatch(_path(arc.arrowhead), color=colour, lw=0),
            Rectangle((left, top), width, height, color="white", lw=0, zorder=2),
        ):
            patch.set_transform(transform)
            figure.add_artist(patch)
    for number, (content, x, y, size, colour) in enumerate(_texts(drawing)):
        style: dict[str, Any] = {"size": size * _POINTS_A_PIXEL, "color": colour}
        style["ha"] = "left" if number < len(drawing.caption) else "center"
        figure.text(
            x, y, INVISIBLE.sub("", content), transform=transform, parse_math=False, **style
        )


def _path(strokes: Sequence[Stroke]) -> matplotlib.path.Path:
    codes = [_PATH_CODES[command] for command, points in strokes for _ in points]
    return matplotlib.path.Path([point for _, points in strokes for point in points], codes)


def _font_families(text: str) -> list[str]:
    """Name fonts that have all of a text's characters: ours, and if need be the machine's."""
    if found := _NEEDS_SHAPING.search(text):
        raise InputError(f"a PDF or PNG cannot show the script of {found[0]!r}; write a .svg")
    missing, families = set(map(ord, INVISIBLE.sub("", text) + " ")), []
    for files in (lambda: _OWN_FONTS, lambda: sorted(findSystemFonts())):
        for file in files():
            if shown := missing & _characters(file):
                families.append(_register(file))
                if not (missing := missing - shown):
                    return families
    raise InputError(
        f"no font on this machine has the character {chr(min(missing))!r} (U+{min(missing):04X}); "
        "install one that has, or write a .svg"
    )


def _characters(font_file: str) -> set[int]:
    """Return the characters that matplotlib can draw with a font, in its plain style."""
    try:
        font = get_font(font_file)
    except (OSError, RuntimeError):  # It is damaged, or has only bitmaps, as for coloured emoji.
        return set()
    is_plain = font.style_name in ("Regular", "Book", "Roman", "Medium")
    return set(font.get_charmap()) if is_plain and font.scalable else set()


@cache
def _register(font_file: str) -> str:
    """Make a font known to matplotlib, and return its family's name."""
    fontManager.addfont(font_file)
    return fontManager.ttflist[-1].name


def draw_arcs(axes: Any, words: Sequence[str], arcs: Mapping[DrawnArc, str]) -> None:
    """Fill matplotlib's `axes` with the words and their arcs. `arcs` gives each arc's colour."""
    levels = arc_levels(list(arcs))
    top = max(levels.values(), default=0) + 1
    angles = np.linspace(0, np.pi, _POINTS)
    for arc, colour in arcs.items():
        if arc.head:
            start = arc.head + 0.12 * np.sign(arc.dependent - arc.head)
            ys = levels[arc] * np.sqrt(np.sin(angles).clip(0))
        else:  # The root's arc comes straight down.
            start, ys = arc.dependent, np.linspace(top, 0, _POINTS)
        xs = start + (arc.dependent - start) * (1 - np.cos(angles)) / 2
        axes.plot(xs, ys, color=colour, linewidth=1.1)
        axes.plot(arc.dependent, 0.06, "v", color=colour, ms=5)
        axes.text((start + arc.dependent) / 2, ys.max(), arc.label, color=colour, **_LABEL_STYLE)
    for number, word in enumerate(words, start=1):
        axes.text(number, -0.12, word, ha="center", va="top", parse_math=False)
    axes.set(xlim=(0.4, len(words) + 0.6), ylim=(-0.6, top + 0.3))
    axes.axis("off")
