"""Read and write CoNLL-U, with comments, multiword tokens, empty nodes and DEPS graphs.

The other formats with a word a row share the functions for cells at the end of this module.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from elit_bert.corpus.limits import MAX_COLUMNS
from elit_bert.corpus.lines import Block, Line
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Edge, ExtraRow, Token

EXTRA_ID = re.compile(r"[0-9]+[-.][1-9][0-9]*")
_EDGE = re.compile(r"([0-9]{1,9})(?:\.([1-9][0-9]{0,8}))?:(.+)")


def parse(block: Block) -> Sentence:
    """Read one sentence."""
    width = len(block.rows[0].cells())
    if width != 10 and all(len(line.cells()) == width for line in block.rows):
        raise block.rows[0].error(
            f"expected 10 tab-separated columns, found {width}",
            "for a table of other columns pass --format columns, and for prose --format raw",
        )
    return parse_rows(block, [checked_cells(line, 10) for line in block.rows], "conllu")


def parse_rows(block: Block, rows: Sequence[list[str]], format: str) -> Sentence:
    """Build a sentence from `rows`, which has CoNLL-U's ten cells for each row of the block."""
    sentence = start_sentence(block, format)
    words = len({cells[0] for cells in rows if is_number(cells[0])})
    for line, cells in zip(block.rows, rows, strict=True):
        if EXTRA_ID.fullmatch(cells[0]):
            sentence.extra_rows.append(ExtraRow(len(sentence), tuple(cells)))
            continue
        repeats = sentence.tokens and [str(len(sentence)), sentence[-1].form] == cells[:2]
        hint = "if rows repeat once per head, pass --format semeval16" if repeats else ""
        check_word_id(line, cells[0], len(sentence) + 1, hint)
        token = parse_word(cells)
        token.head, token.deprel = parse_head(line, cells[6], words), cells[7]
        token.edges, token.misc = _parse_edges(line, cells[8], words), cells[9]
        sentence.tokens.append(token)
    if not sentence.tokens:
        raise block.rows[0].error("the sentence has no words")
    return sentence


def _parse_edges(line: Line, deps: str, words: int) -> tuple[Edge, ...]:
    if deps == BLANK:
        return ()
    edges = []
    for entry in deps.split("|"):
        if not (match := _EDGE.fullmatch(entry)):
            hint = "for CoNLL-X, pass --format conllx" if is_number(entry) else ""
            raise line.error(f"the DEPS entry {entry[:40]!r} is not HEAD:LABEL", hint)
        parse_head(line, match[1], words)
        edges.append(Edge(int(match[1]), match[3], int(match[2] or 0)))
    return tuple(edges)


def render(sentence: Sentence) -> list[str]:
    """Return a sentence's rows, without its comments."""
    rows = render_words(sentence, [misc_with(token.misc, token.other) for token in sentence])
    for extra in reversed(sentence.extra_rows):
        cells = (*extra.cells[:9], misc_with(extra.cells[9], extra.other))
        rows.insert(extra.position, "\t".join(cells))
    return rows


@lru_cache(maxsize=1024)
def misc_with(misc: str, other: tuple[tuple[str, str], ...]) -> str:
    """Return MISC with a column file's further columns added, since CoNLL-U has no other place."""
    if not other:
        return misc
    entries = [f"{name}={value}".replace("|", "\\p") for name, value in other if value != BLANK]
    return "|".join(entries if misc == BLANK else [misc, *entries]) or BLANK


def deps_cell(token: Token) -> str:
    """Return a word's incoming edges as a DEPS cell, such as `2:nsubj|4:nsubj`."""
    if not token.edges:
        return BLANK
    entries = (
        f"{head}.{empty}:{label}" if empty else f"{head}:{label}"
        for head, label, empty in token.edges
    )
    return "|".join(entries)


def render_words(sentence: Sentence, miscs: Sequence[str]) -> list[str]:
    """Return the row of each word, with `miscs` as their MISC cells."""
    return [
        f"{number}\t{t.form}\t{t.lemma}\t{t.upos}\t{t.xpos}\t{t.feats}\t"
        f"{BLANK if t.head is None else t.head}\t{t.deprel}\t{deps_cell(t)}\t{misc}"
        for number, (t, misc) in enumerate(zip(sentence, miscs, strict=True), start=1)
    ]


# For every format with a word a row


def is_number(text: str) -> bool:
    """Say whether a cell can be a word's number: from one to nine ASCII digits."""
    return text.isascii() and text.isdigit() and len(text) < 10


def checked_cells(line: Line, expected: int, note: str = "") -> list[str]:
    """Split a row, and refuse it unless it has `expected` filled cells. `note` explains that."""
    cells = line.cells()
    if len(cells) > MAX_COLUMNS:
        raise line.error(f"the row has over {MAX_COLUMNS:,} columns")
    if len(cells) != expected:
        raise line.error(f"expected {expected} tab-separated columns{note}, found {len(cells)}")
    if "" in cells:
        raise line.error(f"column {cells.index('') + 1} is empty; write _ for no value")
    # A space around a tag or label would silently make it another one. Forms may hold any.
    return [
        cell if column in (1, 2) else cell.strip(" ") or BLANK for column, cell in enumerate(cells)
    ]


def check_word_id(line: Line, cell: str, expected: int, flag_hint: str = "") -> None:
    """Refuse a row whose first cell is not the word number `expected`."""
    if cell != str(expected):
        cause = f"expected word ID {expected}, found {cell[:40]!r}"
        if cell == "1" and not flag_hint:
            cause += "; is a blank line missing before it?"
        raise line.error(cause, flag_hint)


def parse_head(line: Line, cell: str, words: int) -> int | None:
    """Read a head in a sentence of so many `words`. Return None for `_`."""
    if cell == BLANK:
        return None
    if not is_number(cell):
        raise line.error(f"the head {cell[:40]!r} is not a number")
    if int(cell) > words:
        raise line.error(f"the head {cell} is out of range: the sentence has {words} words")
    return int(cell)


def parse_word(cells: list[str]) -> Token:
    """Read the form, lemma, tags and features that all ten-column formats begin with."""
    return Token(cells[1], cells[2], cells[3], cells[4], cells[5])


def word_row(number: int, token: Token, head: int | None, *rest: str) -> str:
    """Join a word's first seven columns, as in CoNLL-U, and the `rest`."""
    leading = (str(number), token.form, token.lemma, token.upos, token.xpos, token.feats)
    return "\t".join((*leading, BLANK if head is None else str(head), *rest))


def start_sentence(block: Block, format_name: str) -> Sentence:
    """Build a sentence that has the block's comments and its place, but no words yet."""
    first = (block.comments or block.rows)[0]
    comments = [line.text for line in block.comments]
    return Sentence([], comments, format=format_name, source=first.source, line=first.number)
