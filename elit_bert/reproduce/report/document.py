"""The pieces of a report, each as Markdown, HTML and terminal text.

Their text is plain, but for `code` and **bold**.
"""

import base64
import html
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 80rem; margin: 2rem auto; padding: 0 1rem;
       color: #1a1a1a; background: #fff }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
.grid { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 9px; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
td { white-space: nowrap }
.remarks td:last-child { white-space: normal; min-width: 22rem; font-size: 12px; color: #555 }
img { max-width: 100% }
"""


class Heading(NamedTuple):
    level: int
    title: str

    def markdown(self, folder: Path) -> str:
        return f"{'#' * self.level} {self.title}"

    def html(self) -> str:
        return f"<h{self.level}>{_inline(self.title)}</h{self.level}>"

    def text(self) -> str:
        return self.title


class Paragraph(NamedTuple):
    content: str

    def markdown(self, folder: Path) -> str:
        return self.content

    def html(self) -> str:
        return f"<p>{_inline(self.content)}</p>"

    def text(self) -> str:
        return self.content


class Notes(NamedTuple):
    items: Sequence[str]

    def markdown(self, folder: Path) -> str:
        return "\n".join(f"- {item}" for item in self.items)

    def html(self) -> str:
        return f"<ul>{''.join(f'<li>{_inline(item)}</li>' for item in self.items)}</ul>"

    def text(self) -> str:
        return "\n".join(f"  * {item}" for item in self.items)


class Grid(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    has_remarks: bool = False  # whether the last column is prose

    def markdown(self, folder: Path) -> str:
        escaped = [[cell.replace("|", "\\|") for cell in row] for row in (self.header, *self.rows)]
        return _aligned(escaped, self.has_remarks)

    def html(self) -> str:
        rows = [("th", self.header), *(("td", row) for row in self.rows)]
        body = "\n".join(
            f"<tr>{''.join(f'<{tag}>{_inline(cell)}</{tag}>' for cell in row)}</tr>"
            for tag, row in rows
        )
        kind = "grid remarks" if self.has_remarks else "grid"
        return f'<div class="{kind}"><table>\n{body}\n</table></div>'

    def text(self) -> str:
        """Remarks go below the table, which then fits a terminal."""
        if not self.has_remarks:
            return _aligned([self.header, *self.rows], False)
        grid = _aligned([row[:-1] for row in (self.header, *self.rows)], False)
        return "\n".join([grid, *(f"  {row[0]}: {row[-1]}" for row in self.rows if row[-1])])


class Picture(NamedTuple):
    path: Path  # of a PNG
    description: str

    def markdown(self, folder: Path) -> str:
        return f"![{self.description}]({quote(os.path.relpath(self.path, folder))})"

    def html(self) -> str:
        content = base64.b64encode(self.path.read_bytes()).decode()
        return f'<img alt="{html.escape(self.description)}" src="data:image/png;base64,{content}">'

    def text(self) -> str:
        return f"drawn in {self.path}"


Block = Heading | Paragraph | Notes | Grid | Picture


def to_markdown(blocks: Sequence[Block], folder: Path) -> str:
    """`folder` is where the text will lie; links to pictures start from it."""
    return "\n\n".join(block.markdown(folder) for block in blocks) + "\n"


def to_html(blocks: Sequence[Block], title: str) -> str:
    """One page that needs no other file."""
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>{_STYLE}</style>"
    )
    body = "\n".join(block.html() for block in blocks)
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def to_text(blocks: Sequence[Block]) -> str:
    return "\n" + "\n\n".join(block.text() for block in blocks) + "\n"


def _inline(text: str) -> str:
    with_code = re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))
    return re.sub(r"\*\*(.+?)\*\*", r"<strong>\1</strong>", with_code)


def _aligned(rows: Sequence[Sequence[str]], ragged_end: bool) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    if ragged_end:
        widths[-1] = 3
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled)
