"""Formats without numbered rows: tokenized text, word/TAG text, and a word and its tag a line."""

import re
from collections.abc import Iterable, Iterator

from elit_bert.corpus.formats import cells as cell
from elit_bert.corpus.lines import Block, Line, split_blocks
from elit_bert.corpus.sentence import BLANK, Sentence, Token
from elit_bert.errors import InputError

SEPARATORS = {"word/tag": "/", "word_tag": "_"}
SPACES = " \t\u3000"  # Chinese text is sometimes segmented with the full-width one.
_WORD = re.compile(f"[^{SPACES}]+")
# The last separator counts, and a tag may be the separator itself.
TAGGED_WORD = {name: re.compile(f"(.+){s}([^{s}]+|{s})") for name, s in SEPARATORS.items()}


def words_of(line: Line) -> list[str]:
    return _WORD.findall(line.text)


def split_lines(lines: Iterable[Line], is_bounded: bool) -> Iterator[Block]:
    """A sentence a line. There are no comments, since # is a word."""
    return (Block([], [line]) for line in lines if line.text.strip())


def split_columns(lines: Iterable[Line], is_bounded: bool) -> Iterator[Block]:
    return split_blocks(lines, is_bounded, is_column_comment)


def is_column_comment(line: Line) -> bool:
    """`# sent_id = 1` and `# newdoc` are comments, but `# #` and `# SYM` are a word and its tag."""
    if not line.text.startswith("# ") or "\t" in line.text:
        return False
    return len(cells := line.cells()) != 2 or cells[1].islower()


def parse_tokenized(block: Block) -> Sentence:
    sentence = cell.start_sentence(block, "tokenized")
    sentence.tokens = list(map(Token, words_of(block.rows[0])))
    return sentence


def parse_tagged(block: Block, format: str) -> Sentence:
    sentence, (line,) = cell.start_sentence(block, format), block.rows
    for item in words_of(line):
        if not (match := TAGGED_WORD[format].fullmatch(item)):
            raise line.error(
                f"{item[:40]!r} is not word{SEPARATORS[format]}TAG",
                "for text without tags, pass --format tokenized",
            )
        sentence.tokens.append(Token(match[1], xpos=match[2]))
    return sentence


def parse_columns(block: Block) -> Sentence:
    """A sentence may lack the second column altogether."""
    sentence = cell.start_sentence(block, "two-column")
    width = min(2, max(len(line.cells()) for line in block.rows))
    for line in block.rows:
        form, *tags = cell.checked_cells(line, width)
        sentence.tokens.append(Token(form, xpos="".join(tags).strip(" ") or BLANK))
    return sentence


def render_tokenized(sentence: Sentence) -> list[str]:
    return [" ".join(_unspaced(token.form) for token in sentence)]


def render_tagged(sentence: Sentence, format: str) -> list[str]:
    items, separator = [], SEPARATORS[format]
    for token in sentence:
        if separator in (tag := token.finest_tag) and tag != separator:
            raise InputError(
                f"{sentence.describe()} cannot be written as {format}: "
                f"the tag {tag!r} holds the separator; choose another format with --to"
            )
        items.append(_unspaced(f"{token.form}{separator}{tag}"))
    return [" ".join(items)]


def render_columns(sentence: Sentence) -> list[str]:
    return [f"{token.form}\t{token.finest_tag}" for token in sentence]


def _unspaced(text: str) -> str:
    return re.sub(f"[{SPACES}]", "\N{NO-BREAK SPACE}", text)
