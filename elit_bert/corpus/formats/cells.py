"""Checks and conversions of single cells, shared by the formats."""

from elit_bert.corpus.limits import MAX_COLUMNS
from elit_bert.corpus.lines import Block, Line
from elit_bert.corpus.sentence import BLANK, Sentence, Token


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


def checked_cells(line: Line, expected: int, note: str = "") -> list[str]:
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
    if cell != str(expected):
        cause = f"expected word ID {expected}, found {cell[:40]!r}"
        if cell == "1" and not flag_hint:
            cause += "; is a blank line missing before it?"
        raise line.error(cause, flag_hint)


def count_words(block: Block) -> int:
    return len({first for row in block.rows if is_number(first := row.cells()[0].strip(" "))})


def parse_head(line: Line, cell: str, words: int) -> int | None:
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
    leading = (str(number), token.form, token.lemma, token.upos, token.xpos, token.feats)
    return "\t".join((*leading, BLANK if head is None else str(head), *rest))


def start_sentence(block: Block, format_name: str) -> Sentence:
    first = (block.comments or block.rows)[0]
    comments = [line.text for line in block.comments]
    return Sentence([], comments, format=format_name, source=first.source, line=first.number)
