"""SemEval-2016 Task 9: ten columns, with a word's row repeated once for each of its heads."""

from collections import defaultdict

from elit_bert.corpus.formats import cells as cell
from elit_bert.corpus.lines import Block
from elit_bert.corpus.sentence import BLANK, Edge, Sentence


def parse(block: Block) -> Sentence:
    sentence = cell.start_sentence(block, "semeval16")
    words, edges = cell.count_words(block), defaultdict(list)
    for line in block.rows:
        cells = cell.checked_cells(line, 10)
        if cells[8:] != [BLANK, BLANK]:
            raise line.error("SemEval-2016 has _ in columns 9 and 10; is this another format?")
        # Repeated rows sometimes disagree on the tag; the first one counts.
        if not sentence.tokens or cells[0] != str(len(sentence)):
            cell.check_word_id(line, cells[0], len(sentence) + 1)
            sentence.tokens.append(cell.parse_word(cells))
        elif cells[1] != sentence[-1].form:
            raise line.error(f"word {cells[0]} is repeated with another form, {cells[1]!r}")
        if (head := cell.parse_head(line, cells[6], words)) is not None:
            edges[len(sentence) - 1].append(Edge(head, cells[7]))
    for index, incoming in edges.items():
        sentence[index].edges = tuple(incoming)
    return sentence


def render(sentence: Sentence) -> list[str]:
    rows = []
    for number, token in enumerate(sentence, start=1):
        edges = token.word_edges
        rows += [cell.word_row(number, token, e.head, e.label, BLANK, BLANK) for e in edges]
        if not edges:
            rows.append(cell.word_row(number, token, None, BLANK, BLANK, BLANK))
    return rows
