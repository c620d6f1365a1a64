"""CoNLL 2009, which has a gold and a predicted column for the lemma, the tag and the features.

One of each pair fills the token. The others, and the semantic columns, are carried along.
"""

from elit_bert.corpus.formats import cells as cell
from elit_bert.corpus.lines import Block
from elit_bert.corpus.sentence import BLANK, Sentence, Token

MIN_COLUMNS = 12  # The shared task's files have 13 or more, but the later ones are semantic.
_FIRST_PAIR, _PREDICTED_FEATS, _HEAD, _DEPREL = 2, 7, 8, 10


def _places(gold: bool) -> list[int]:
    """Of the lemma, the tag, the features, the head and the label."""
    return [*range(_FIRST_PAIR + (not gold), _HEAD, 2), _HEAD, _DEPREL]


def parse(block: Block, gold: bool) -> Sentence:
    sentence = cell.start_sentence(block, "conll09-gold" if gold else "conll09")
    width, places = max(MIN_COLUMNS, len(block.rows[0].cells())), _places(gold)
    for number, line in enumerate(block.rows, start=1):
        cells = cell.checked_cells(line, width)
        cell.check_word_id(line, cells[0], number)
        lemma, tag, feats, head, deprel = (cells[place] for place in places)
        token = Token(cells[1], lemma, xpos=tag, feats=feats, deprel=deprel)
        token.head, token.conll09 = cell.parse_head(line, head, len(block.rows)), tuple(cells)
        sentence.tokens.append(token)
    return sentence


def with_predicted_feats(sentence: Sentence) -> Sentence:
    """For a sentence read with its gold columns: a tagger learns those, but FEATS are an input."""
    copy = sentence.copy()
    for token in copy:
        token.feats = token.conll09[_PREDICTED_FEATS]
    return copy


def render(sentence: Sentence) -> list[str]:
    """Values go back to the columns that they were read from."""
    places = _places(gold=sentence.format == "conll09-gold")
    rows = []
    for number, token in enumerate(sentence, start=1):
        head = BLANK if token.head is None else str(token.head)
        values = (token.lemma, token.finest_tag, token.feats, head, token.deprel)
        # A word from another format fills both columns of each pair.
        pairs = [value for value in values for _ in range(2)]
        cells = [str(number), token.form, *(token.conll09[_FIRST_PAIR:] or (*pairs, BLANK, BLANK))]
        for place, value in zip(places, values, strict=True):
            cells[place] = value
        rows.append("\t".join(cells))
    return rows
