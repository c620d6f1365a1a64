"""Text with a little style, and its escaping. A plain `str` is always shown as it is."""

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias
from urllib.parse import quote

_JOINERS = "\u200c\u200d"  # Persian words and emoji need them.
# An underscore inside a word and a backslash before a space mean nothing, so they can stay.
_MARKDOWN_SIGNS = re.compile(r"[`*\[\]<>|&~$#]|\\(?! )|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_OPENINGS = re.compile(r"^(\s*\d*)([-+=.)])(?=\s|$|[-=])")


@dataclass(frozen=True)
class Span:
    text: str
    style: Literal["plain", "strong", "code", "link"] = "plain"
    target: str = ""  # of a link: a Markdown file or an anchor


@dataclass(frozen=True)
class Number:
    """A table's cell. CSV gives each of `parts` a column, with the key after its heading."""

    text: str
    parts: Mapping[str, float | str]


Text: TypeAlias = str | Span | Sequence[str | Span]
Content: TypeAlias = Text | Number


def strong(text: str) -> Span:
    return Span(text, "strong")


def link(text: str, target: str) -> Span:
    return Span(text, "link", target)


def marked(text: str) -> list[Span]:
    """Read the `code` and **bold** in the project's own sentences. Never give it a user's."""
    found = []
    for piece in filter(None, re.split(r"(`[^`]+`|\*\*.+?\*\*)", text)):
        if piece.startswith("`"):
            found.append(Span(piece[1:-1], "code"))
        elif piece.startswith("**"):
            found.append(strong(piece[2:-2]))
        else:
            found.append(Span(piece))
    return found


def spans(content: Content) -> list[Span]:
    """With line breaks, a terminal's control codes and the like spelled out."""
    pieces = [content] if isinstance(content, str | Span | Number) else content
    found = []
    for piece in pieces:
        if isinstance(piece, Span):
            found.append(Span(_printable(piece.text), piece.style, piece.target))
        else:
            found.append(Span(_printable(piece if isinstance(piece, str) else piece.text)))
    return found


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(
        sign if sign.isprintable() or sign in _JOINERS else sign.encode("unicode_escape").decode()
        for sign in text
    )


def as_plain(content: Content) -> str:
    return "".join(span.text for span in spans(content))


def as_markdown(content: Content) -> str:
    pieces = []
    for span in spans(content):
        text = _MARKDOWN_SIGNS.sub(r"\\\g<0>", span.text)
        styled = {
            "plain": text,
            "strong": f"**{text}**",
            "code": f"`{span.text}`",
            "link": f"[{text}]({quote(span.target, safe='/#')})",
        }
        pieces.append(styled[span.style])
    return "".join(pieces)


def as_markdown_line(text: Text) -> str:
    """At the start of a line, more signs would open a list or a rule."""
    return _MARKDOWN_OPENINGS.sub(r"\1\\\2", as_markdown(text).lstrip())


def as_html(content: Content) -> str:
    pieces = []
    for span in spans(content):
        text = html.escape(span.text)
        target = quote(re.sub(r"\.md(?=#|$)", ".html", span.target), safe="/#")
        styled = {
            "plain": text,
            "strong": f"<strong>{text}</strong>",
            "code": f"<code>{text}</code>",
            "link": f'<a href="{target}">{text}</a>',
        }
        pieces.append(styled[span.style])
    return "".join(pieces)
