"""CoNLL-U Plus, whose first line names its columns. PARSEME's `.cupt` is an instance."""

import re
from collections.abc import Iterable, Iterator

from elit_bert.corpus.formats import layouts
from elit_bert.corpus.lines import Line, split_blocks
from elit_bert.corpus.sentence import Layout, Sentence

_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")


def declares_other_columns(line: Line) -> bool:
    """Some plain CoNLL-U files declare their ten."""
    match = _DECLARATION.match(line.text)
    return match is not None and match[1].upper().split() != list(layouts.ATTRIBUTES)


def read(lines: Iterable[Line]) -> Iterator[Sentence]:
    layout: Layout | None = None

    def is_comment(line: Line) -> bool:
        nonlocal layout
        layout = _declared(line) or layout  # Files that were joined declare them again.
        may_be_word = layout is not None and layout.names[0] != "ID" and "\t" in line.text
        return line.text.startswith("#") and not may_be_word

    for block in split_blocks(lines, is_comment):
        if layout is None:
            raise block.rows[0].error("CoNLL-U Plus begins with `# global.columns = ID FORM ...`")
        comments = [line for line in block.comments if not _DECLARATION.match(line.text)]
        yield layouts.parse(block._replace(comments=comments), layout, "conllu-plus")


def _declared(line: Line) -> Layout | None:
    if not (match := _DECLARATION.match(line.text)):
        return None
    names = tuple(n.upper() if n.upper() in layouts.ATTRIBUTES else n for n in match[1].split())
    if "FORM" not in names:
        raise line.error("global.columns names no FORM column, so the file has no words")
    if len(set(names)) < len(names):
        raise line.error("global.columns names a column twice")
    return Layout(names)


def layout_of(sentence: Sentence) -> Layout:
    if sentence.format == "conllu-plus" and sentence.layout:
        return sentence.layout
    return Layout((*layouts.ATTRIBUTES, *layouts.further_names(sentence)))


def header(sentence: Sentence | None) -> str:
    return f"# global.columns = {' '.join(layout_of(sentence).names)}\n" if sentence else ""


def render(sentence: Sentence) -> list[str]:
    return layouts.render(sentence, layout_of(sentence))
