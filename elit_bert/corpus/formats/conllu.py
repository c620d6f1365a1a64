"""CoNLL-U, with comments, multiword ranges, empty nodes and DEPS graphs."""

import re

from elit_bert.corpus.formats import cells as cell
from elit_bert.corpus.lines import Block, Line
from elit_bert.corpus.sentence import BLANK, Edge, ExtraRow, Sentence

EXTRA_ID = re.compile(r"[0-9]+[-.][1-9][0-9]*")
_EDGE = re.compile(r"([0-9]{1,9})(?:\.([1-9][0-9]{0,8}))?:(.+)")


def parse(block: Block) -> Sentence:
    sentence = cell.start_sentence(block, "conllu")
    words = cell.count_words(block)
    for line in block.rows:
        cells = cell.checked_cells(line, 10)
        if EXTRA_ID.fullmatch(cells[0]):
            sentence.extra_rows.append(ExtraRow(len(sentence), tuple(cells)))
            continue
        repeats = sentence.tokens and [str(len(sentence)), sentence[-1].form] == cells[:2]
        hint = "if rows repeat once per head, pass --format semeval16" if repeats else ""
        cell.check_word_id(line, cells[0], len(sentence) + 1, hint)
        token = cell.parse_word(cells)
        token.head, token.deprel = cell.parse_head(line, cells[6], words), cells[7]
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
            hint = "for CoNLL-X, pass --format conllx" if cell.is_number(entry) else ""
            raise line.error(f"the DEPS entry {entry!r} is not HEAD:LABEL", hint)
        cell.parse_head(line, match[1], words)
        edges.append(Edge(int(match[1]), match[3], int(match[2] or 0)))
    return tuple(edges)


def render(sentence: Sentence) -> list[str]:
    rows = []
    for number, token in enumerate(sentence, start=1):
        deps = "|".join(
            f"{head}.{empty}:{label}" if empty else f"{head}:{label}"
            for head, label, empty in token.edges
        )
        rows.append(
            cell.word_row(number, token, token.head, token.deprel, deps or BLANK, token.misc)
        )
    for extra in reversed(sentence.extra_rows):
        rows.insert(extra.position, "\t".join(extra.cells))
    return sentence.comments + rows
