"""Read and write the formats with a sentence a line: tokenized text, and word/TAG text."""

import re
from collections.abc import Iterable, Iterator

from elit_bert.corpus.formats import conllu
from elit_bert.corpus.limits import MAX_ROWS
from elit_bert.corpus.lines import Block, Line, split_blocks
from elit_bert.corpus.provenance import PROVENANCE
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Token
from elit_bert.errors import InputError

SEPARATORS = {"word/tag": "/", "word_tag": "_"}
SPACE = re.compile(r"\s")  # Any divides words, the no-break and the full-width one included.
# The last separator counts, and a tag may be the separator itself.
TAGGED_WORD = {name: re.compile(f"(.+){s}([^{s}]+|{s})") for name, s in SEPARATORS.items()}


def split_lines(lines: Iterable[Line]) -> Iterator[Block]:
    """Make each line a sentence. Since # is a word, only `is_provenance` lines are comments."""
    return split_blocks(lines, is_provenance, has_a_row_each=True)


def is_provenance(line: Line) -> bool:
    """Say whether a line is our comment on a sentence's document or offsets."""
    return bool(PROVENANCE.fullmatch(line.text))


def _words_of(line: Line) -> list[str]:
    if len(words := line.text.split(maxsplit=MAX_ROWS)) > MAX_ROWS:
        raise line.error(f"the sentence has over {MAX_ROWS:,} words; are line breaks missing?")
    return words


def parse_tokenized(block: Block) -> Sentence:
    """Read a line of words with spaces between them."""
    sentence = conllu.start_sentence(block, "tokenized")
    sentence.tokens = list(map(Token, _words_of(block.rows[0])))
    return sentence


def parse_tagged(block: Block, format: str) -> Sentence:
    """Read a line of `word/TAG` or `word_TAG` items."""
    sentence, (line,) = conllu.start_sentence(block, format), block.rows
    for item in _words_of(line):
        if not (match := TAGGED_WORD[format].fullmatch(item)):
            raise line.error(
                f"{item[:40]!r} is not word{SEPARATORS[format]}TAG",
                "for text without tags, pass --format tokenized or --format raw",
            )
        sentence.tokens.append(Token(match[1], xpos=match[2]))
    return sentence


def render_tokenized(sentence: Sentence) -> list[str]:
    """Return the words as one line. A space within a word becomes an underscore."""
    return [" ".join(SPACE.sub("_", token.form) for token in sentence)]


def render_tagged(sentence: Sentence, format: str) -> list[str]:
    """Return the words with their tags as one line."""
    items, separator = [], SEPARATORS[format]
    for token in sentence:
        if separator in (tag := SPACE.sub("_", token.finest_tag)) and tag != separator:
            raise InputError(
                f"{sentence.describe()} cannot be written as {format}: "
                f"the tag {tag!r} holds the separator; choose another format with --to"
            )
        items.append(f"{SPACE.sub('_', token.form)}{separator}{tag}")
    return [" ".join(items)]
