"""CoNLL-X. CPOSTAG is read as `upos` and POSTAG as `xpos`."""

from elit_bert.corpus.formats import cells as cell
from elit_bert.corpus.lines import Block
from elit_bert.corpus.sentence import BLANK, Sentence

_NO_PROJECTIVE_HEAD = (BLANK, BLANK)


def parse(block: Block) -> Sentence:
    sentence = cell.start_sentence(block, "conllx")
    for number, line in enumerate(block.rows, start=1):
        cells = cell.checked_cells(line, 10)
        cell.check_word_id(line, cells[0], number)
        token = cell.parse_word(cells)
        token.head, token.deprel = cell.parse_head(line, cells[6], len(block.rows)), cells[7]
        if (projective := tuple(cells[8:])) != _NO_PROJECTIVE_HEAD:
            token.projective = projective
        sentence.tokens.append(token)
    return sentence


def render(sentence: Sentence) -> list[str]:
    return [
        cell.word_row(n, token, token.head, token.deprel, *token.projective or _NO_PROJECTIVE_HEAD)
        for n, token in enumerate(sentence, start=1)
    ]
