"""Where drawings go."""

import os
from collections.abc import Iterable
from pathlib import Path

from elit_bert.corpus.writing import is_terminal, write_texts
from elit_bert.drawing.picture import Picture
from elit_bert.drawing.svg import draw_page, draw_svg
from elit_bert.drawing.terminal import draw_text
from elit_bert.errors import InputError

DRAWINGS = ("text", "svg", "html")


def write_pictures(
    pictures: Iterable[Picture], path: str | Path, to: str | None, has_gold: bool
) -> None:
    to = to or {".svg": "svg", ".html": "html", ".htm": "html"}.get(Path(path).suffix, "text")
    if to not in DRAWINGS:
        raise InputError(f"cannot draw as {to!r}; choose from {', '.join(DRAWINGS)}")
    if to == "html":
        write_texts(draw_page(pictures, "Trees and graphs", has_gold), path)
    elif to == "svg":
        write_texts([draw_svg(pictures)], path)
    else:
        colour = is_terminal(path) and not os.environ.get("NO_COLOR")
        write_texts((draw_text(picture, colour) for picture in pictures), path)
