"""Write drawings as a LaTeX document for the package `tikz-dependency`, with a sentence a page."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise

from elit_bert.visualize.geometry import COLOURS, LEVEL, WORD_SIZE, Drawing, Text, extent, place
from elit_bert.visualize.layout import Picture

_POINTS = 10 / WORD_SIZE  # for each pixel, so that the words have LaTeX's usual size
_ROOT_START = 7  # points
_COLOUR_NAMES = {COLOURS["wrong"]: "red!70!black", COLOURS["missed"]: "blue!70!black"}
_ESCAPES = str.maketrans(
    {
        **{char: "\\" + char for char in "#$%_{}"},
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
        **{'"': r"\textquotedbl{}", "`": r"\textasciigrave{}"},
        "&": r"\symbol{38}",  # \& divides the columns of `deptext`.
    }
)
_LIGATURE = re.compile(r"([-,'])(?=\1)")  # TeX would make a dash or a quotation mark of two.
_CHINESE = re.compile("[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
# pdfLaTeX knows the Latin letters of Europe, but for a few, and the usual punctuation.
_BEYOND_PDFLATEX = re.compile("[^\0-\u017e–—‘’‚“”„†‡•…‰‹›€™]|[ĦħĸĿŀŉŦŧ]")


def draw_tex(pictures: Iterable[Picture]) -> str:
    """Return a document of the `pictures`. Each `dependency` environment also works alone."""
    body = "".join(f"{line}\n" for drawing in map(place, pictures) for line in _lines(drawing))
    fonts = [r"\usepackage{xeCJK}"] if _CHINESE.search(body) else []
    if _BEYOND_PDFLATEX.search(_CHINESE.sub("", body)):
        fonts += [r"\usepackage{fontspec}", r"\setmainfont{DejaVuSans.ttf}"]
    preamble = [
        f"% !TeX program = {'xelatex' if fonts else 'pdflatex'}",
        r"\documentclass[tikz, border=4pt]{standalone}",
        *(fonts or [r"\usepackage[T1]{fontenc}", r"\usepackage{lmodern}"]),
        r"\usepackage{tikz-dependency}",
        r"\tracinglostchars=3 % Stop at a character that the font lacks, rather than leave it out.",
    ]
    return "\n".join([*preamble, r"\begin{document}", body + r"\end{document}", ""])


def _lines(drawing: Drawing) -> Iterator[str]:
    yield r"\begin{dependency}[label style={draw=none, inner sep=1pt, scale=1.15}, edge slant=0pt]"
    yield r"  \begin{deptext}[column sep=0pt, nodes={inner xsep=0pt}]"
    gaps = [
        rf" \&[{_POINTS * (right[0].x - left[0].x - (_width(left) + _width(right)) / 2):.0f}pt] "
        for left, right in pairwise(drawing.columns)
    ]
    for number, row in enumerate(zip(*drawing.columns, strict=True)):
        between = gaps if number == 0 else [r" \& "] * len(gaps)  # The first row sets the gaps.
        cells = [_cell(text) + gap for text, gap in zip(row, [*between, r" \\"], strict=True)]
        yield "    " + "".join(cells)
    yield r"  \end{deptext}"
    for arc in drawing.arcs:
        height = abs(arc.level) * LEVEL * _POINTS
        # A root's arc is four units long, and begins at the middle of its word.
        root = f"edge unit distance={(height + _ROOT_START) / 4:.1f}pt"
        options = [f"edge height={height:.0f}pt" if arc.head else root]
        options += ["edge below"] * (arc.level < 0)
        if colour := _COLOUR_NAMES.get(arc.label.colour):
            dashes = ", dashed" * (arc.mark == "missed")
            options += [f"edge style={{{colour}{dashes}}}", f"label style={{text={colour}}}"]
        command, head = (r"\depedge", f"{{{arc.head}}}") if arc.head else (r"\deproot", "")
        label = _escaped(arc.label.content)
        yield f"  {command}[{', '.join(options)}]{head}{{{arc.dependent}}}{{{label}}}"
    if drawing.caption:
        caption = r" \\ ".join(f"{{{_escaped(line.content)}}}" for line in drawing.caption)
        yield r"  \node[above right, align=left, inner xsep=0pt, font=\footnotesize]"
        yield f"    at (current bounding box.north west) {{{caption}}};"
    yield r"\end{dependency}"


def _width(column: Iterable[Text]) -> float:
    return max(extent(text.content, text.size) for text in column)


def _cell(text: Text) -> str:
    """Write a cell in braces, since a `[` at its start would be read as an option."""
    style = "" if text.size == WORD_SIZE else r"\scriptsize "
    if colour := _COLOUR_NAMES.get(text.colour):
        return rf"\textcolor{{{colour}}}{{{style}{_escaped(text.content)}}}"
    return f"{{{style}{_escaped(text.content)}}}"


def _escaped(text: str) -> str:
    """Write a text so that TeX prints it as it is, and obeys none of it."""
    return _LIGATURE.sub(r"\1{\\kern0pt}", unicodedata.normalize("NFC", text).translate(_ESCAPES))
