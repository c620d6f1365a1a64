"""Read and write CoNLL-U Plus, whose first line names its columns. PARSEME's `.cupt` is one.

Its rows hold some of CoNLL-U's columns, in any order, and others beside them. A `Layout` lists
them. Column files (word_rows.py) guess their layout, and are then read and written here too.
"""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import pairwise

from elit_bert.corpus.columns import SPAN_COLUMNS, most
from elit_bert.corpus.formats import conllu
from elit_bert.corpus.lines import Block, Line, split_blocks
from elit_bert.corpus.raw_text import is_unspaced
from elit_bert.corpus.sentence import Layout, Sentence
from elit_bert.corpus.words import BLANK, NO_SPACE

# CoNLL-U's columns in their order, and the attribute of `Token` that holds each.
_ATTRIBUTES = {
    **{"ID": "", "FORM": "form", "LEMMA": "lemma", "UPOS": "upos", "XPOS": "xpos"},
    **{"FEATS": "feats", "HEAD": "head", "DEPREL": "deprel", "DEPS": "edges", "MISC": "misc"},
}
_XPOS = list(_ATTRIBUTES).index("XPOS")

_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")


def read(lines: Iterable[Line]) -> Iterator[Sentence]:
    """Yield the sentences of a file."""
    layout: Layout | None = None

    def is_comment(line: Line) -> bool:
        nonlocal layout
        layout = _declared_layout(line) or layout  # Files that were joined declare them again.
        may_be_word = layout is not None and layout.names[0] != "ID" and "\t" in line.text
        return line.text.startswith("#") and not may_be_word

    for block in split_blocks(lines, is_comment):
        if layout is None:
            raise block.rows[0].error("CoNLL-U Plus begins with `# global.columns = ID FORM ...`")
        comments = [line for line in block.comments if not _DECLARATION.match(line.text)]
        yield parse_with_layout(block._replace(comments=comments), layout, "conllu-plus")


def declares_other_columns(line: Line) -> bool:
    """Say whether a line declares columns other than the ten of plain CoNLL-U."""
    match = _DECLARATION.match(line.text)
    return match is not None and match[1].upper().split() != list(_ATTRIBUTES)


def _declared_layout(line: Line) -> Layout | None:
    if not (match := _DECLARATION.match(line.text)):
        return None
    names = tuple(n.upper() if n.upper() in _ATTRIBUTES else n for n in match[1].split())
    if "FORM" not in names:
        raise line.error("global.columns names no FORM column, so the file has no words")
    if len(set(names)) < len(names):
        raise line.error("global.columns names a column twice")
    return Layout(names)


def layout_of(sentence: Sentence) -> Layout:
    """Return the layout that a sentence was read with, or else one that holds all its columns."""
    if sentence.format == "conllu-plus" and sentence.layout:
        return sentence.layout
    return Layout((*_ATTRIBUTES, *further_names(sentence)))


def header(sentence: Sentence | None) -> str:
    """Return the line that declares the columns, for a file that begins with this sentence."""
    return f"# global.columns = {' '.join(layout_of(sentence).names)}\n" if sentence else ""


def render(sentence: Sentence) -> list[str]:
    """Return a sentence's rows, without its comments."""
    return render_rows(sentence, layout_of(sentence))


# Rows in any layout


def parse_with_layout(
    block: Block, layout: Layout, format: str, spaced: Container[int] = ()
) -> Sentence:
    """Read one sentence. `spaced` has the numbers of the words that a space follows."""
    rows, others = [], []
    for number, line in enumerate(block.rows, start=1):
        given = {"ID": str(number)} | _named_cells(line, layout)
        rows.append([given.pop(name, BLANK) for name in _ATTRIBUTES])
        others.append(tuple(given.items()))
    sentence = conllu.parse_rows(block, rows, format)
    sentence.layout = layout
    tokens, extra_rows = iter(sentence.tokens), iter(sentence.extra_rows)
    sentence.extra_rows = []
    for cells, other in zip(rows, others, strict=True):
        if conllu.EXTRA_ID.fullmatch(cells[0]):
            sentence.extra_rows.append(next(extra_rows)._replace(other=other))
        else:
            next(tokens).other = other
    if "MISC" not in layout.names and sentence.comment("text") is None:
        _join_unspaced_words(sentence, spaced)
    return sentence


def _join_unspaced_words(sentence: Sentence, spaced: Container[int]) -> None:
    """Add SpaceAfter=No in scripts without spaces, and where each row is a letter."""
    if (text := "".join(forms := sentence.forms)).isascii():
        return
    is_caseless = any(letter.isalpha() and letter.lower() == letter.upper() for letter in text)
    is_a_letter_a_row = len(text) == len(forms) and is_caseless
    is_latin = most(form.isascii() and form.isalpha() for form in forms)
    for number, (token, following) in enumerate(pairwise(sentence), start=1):
        ends = [is_unspaced(token.form[-1]), is_unspaced(following.form[0])]
        if number not in spaced and (is_a_letter_a_row or (all(ends) if is_latin else any(ends))):
            token.misc = NO_SPACE


def _named_cells(line: Line, layout: Layout) -> dict[str, str]:
    cells = conllu.checked_cells(line, len(layout.names))
    if len(cells) > 1 and all(len(each) > 2 and each[0] == each[-1] == '"' for each in cells):
        raise line.error("every cell is in quotation marks; save the file without them")
    return {
        name: value.strip(" ") or BLANK for name, value in zip(layout.names, cells, strict=True)
    }


def render_rows(sentence: Sentence, layout: Layout) -> list[str]:
    """Return a sentence's rows, with the columns of `layout`."""
    words = conllu.render_words(sentence, [token.misc for token in sentence])
    of_spans = [name for name in layout.names if name.lower() in SPAN_COLUMNS]  # maybe in MISC
    rows = [
        (row.split("\t"), (*token.other, *((n, getattr(token, n.lower())) for n in of_spans)))
        for row, token in zip(words, sentence, strict=True)
    ]
    if "UPOS" not in layout.names:
        for (cells, _), token in zip(rows, sentence, strict=True):
            cells[_XPOS] = token.finest_tag
    if "ID" in layout.names:
        for extra in reversed(sentence.extra_rows):
            rows.insert(extra.position, (list(extra.cells), extra.other))
    return [
        _row(dict(other) | dict(zip(_ATTRIBUTES, cells, strict=True)), layout)
        for cells, other in rows
    ]


def _row(given: dict[str, str], layout: Layout) -> str:
    cells = [given.get(name, BLANK) for name in layout.names]
    return ("\t" if " " in "".join(cells) else layout.separator).join(cells)


def further_names(sentence: Sentence) -> tuple[str, ...]:
    """Return the names of the sentence's columns that CoNLL-U does not have."""
    return tuple(dict.fromkeys(name for token in sentence for name, _ in token.other))


def held_columns(layout: Layout) -> set[str]:
    """Return the attributes of `Token` that a layout has a place for."""
    of_spans = {name.lower() for name in layout.names} & SPAN_COLUMNS.keys()
    return {_ATTRIBUTES.get(name, "other") for name in layout.names} - {"", "form"} | of_spans


def widened(layout: Layout, columns: Iterable[str]) -> Layout:
    """Add a column at the end for each of these attributes of `Token` that the layout lacks."""
    lacking = set(columns) - held_columns(layout)
    added = [name for name, column in _ATTRIBUTES.items() if column in lacking]
    added += [name for column, name in SPAN_COLUMNS.items() if column in lacking]
    return layout._replace(names=(*layout.names, *added))
