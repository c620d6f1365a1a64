"""Read and write the formats of four shared tasks.

- CoNLL-X has ten columns. CPOSTAG is read as `upos`, and POSTAG as `xpos`.
- CoNLL 2009 has a gold and a predicted column for the lemma, the tag and the features. One of each
  pair fills the token. The others, and the semantic columns, are kept to be written back.
- SemEval SDP has a column of arguments for each predicate. 2015 adds a header and a frame column.
- SemEval-2016 Task 9 has ten columns, and repeats a word's row for each of its heads.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from elit_bert.corpus.formats import conllu
from elit_bert.corpus.limits import MAX_SENTENCE_LENGTH
from elit_bert.corpus.lines import Block
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Edge, Token
from elit_bert.errors import InputError

_NO_PROJECTIVE_HEAD = (BLANK, BLANK)

# CoNLL 2009's files have 13 or more columns, but the later ones are semantic.
CONLL09_MIN_COLUMNS = 12
_FIRST_PAIR, _PREDICTED_FEATS, _HEAD, _DEPREL = 2, 7, 8, 10

SDP_HEADER = "#SDP 2015"
_TOP_LABEL = "root"  # Tops are edges from node 0.
_UNANNOTATED_COLUMNS = 4  # The shared task's test input stops after the tag.
_WITH_PROVENANCE = re.compile(r"(#[0-9]+) (# offsets = [0-9]+:[0-9]+) (# doc_id = .+)")


def parse_conllx(block: Block) -> Sentence:
    """Read one sentence of CoNLL-X."""
    sentence = conllu.start_sentence(block, "conllx")
    for number, line in enumerate(block.rows, start=1):
        cells = conllu.checked_cells(line, 10)
        conllu.check_word_id(line, cells[0], number)
        token = conllu.parse_word(cells)
        token.head, token.deprel = conllu.parse_head(line, cells[6], len(block.rows)), cells[7]
        if (projective := tuple(cells[8:])) != _NO_PROJECTIVE_HEAD:
            token.projective = projective
        sentence.tokens.append(token)
    return sentence


def render_conllx(sentence: Sentence) -> list[str]:
    """Return a sentence's rows in CoNLL-X."""
    return [
        conllu.word_row(
            n, token, token.head, token.deprel, *token.projective or _NO_PROJECTIVE_HEAD
        )
        for n, token in enumerate(sentence, start=1)
    ]


def _conll09_places(gold: bool) -> list[int]:
    """Return the indices of the lemma, the tag, the features, the head and the label."""
    return [*range(_FIRST_PAIR + (not gold), _HEAD, 2), _HEAD, _DEPREL]


def parse_conll09(block: Block, gold: bool) -> Sentence:
    """Read one sentence of CoNLL 2009, from its gold columns or from its predicted ones."""
    sentence = conllu.start_sentence(block, "conll09-gold" if gold else "conll09")
    width, places = max(CONLL09_MIN_COLUMNS, len(block.rows[0].cells())), _conll09_places(gold)
    for number, line in enumerate(block.rows, start=1):
        cells = conllu.checked_cells(line, width)
        conllu.check_word_id(line, cells[0], number)
        lemma, tag, feats, head, deprel = (cells[place] for place in places)
        token = Token(cells[1], lemma, xpos=tag, feats=feats, deprel=deprel)
        token.head, token.conll09 = conllu.parse_head(line, head, len(block.rows)), tuple(cells)
        sentence.tokens.append(token)
    return sentence


def with_predicted_feats(sentence: Sentence) -> Sentence:
    """Copy a sentence that was read from the gold columns, with its predicted FEATS.

    A tagger learns from the gold tags, but FEATS are an input and so must not be gold.
    """
    copy = sentence.copy()
    for token in copy:
        token.feats = token.conll09[_PREDICTED_FEATS]
    return copy


def render_conll09(sentence: Sentence) -> list[str]:
    """Return a sentence's rows in CoNLL 2009, with each value in the column that it came from."""
    places = _conll09_places(gold=sentence.format == "conll09-gold")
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


def parse_sdp(block: Block, year: int) -> Sentence:
    """Read one sentence of SDP 2014 or 2015."""
    sentence = conllu.start_sentence(block, f"sdp{year}")
    sentence.has_whole_graph = True
    comments = [text for text in sentence.comments if not text.startswith("#SDP")]
    sentence.comments = [part for text in comments for part in _split_identifier(text)]
    if len(block.rows[0].cells()) == _UNANNOTATED_COLUMNS:
        fixed, predicates = _UNANNOTATED_COLUMNS, []
    else:
        fixed = 7 if year == 2015 else 6
        predicates = [n for n, line in enumerate(block.rows, 1) if line.cells()[5:6] == ["+"]]
    note = f" ({fixed} of SDP {year} and one for each of {len(predicates)} predicates)"
    for number, line in enumerate(block.rows, start=1):
        cells = conllu.checked_cells(line, fixed + len(predicates), note)
        conllu.check_word_id(line, cells[0], number)
        top, predicate = cells[4:6] or ("-", "-")
        if not {top, predicate} <= {"+", "-"}:
            raise line.error(f"TOP and PRED must be + or -, found {top!r} and {predicate!r}")
        edges = [Edge(0, _TOP_LABEL)] if top == "+" else []
        arguments = zip(predicates, cells[fixed:], strict=True)
        edges += [Edge(head, label) for head, label in arguments if label != BLANK]
        token = Token(cells[1], cells[2], xpos=cells[3], edges=tuple(edges))
        token.predicate, token.frame = predicate == "+", cells[6] if fixed == 7 else BLANK
        sentence.tokens.append(token)
    return sentence


def _split_identifier(text: str) -> Sequence[str]:
    return match.groups() if (match := _WITH_PROVENANCE.fullmatch(text)) else [text]


def sdp_identifier(number: Sequence[int]) -> str:
    """Build a sentence's id line from `Sentence.number`.

    As in the shared task, it is a 2 and seven digits, of which the last three count within a text.
    """
    return f"#2{number[0]:07d}" if len(number) == 1 else f"#2{number[0]:04d}{number[1]:03d}"


def render_sdp_comments(comments: Sequence[str]) -> list[str]:
    """Put the offsets and the document on the id's line, as SDP's tools expect one line."""
    joined = " ".join(comments)
    return [joined] if _WITH_PROVENANCE.fullmatch(joined) else list(comments)


def render_sdp(sentence: Sentence, year: int) -> list[str]:
    """Return a sentence's rows in SDP 2014 or 2015."""
    labels = [{edge.head: edge.label for edge in reversed(t.word_edges)} for t in sentence]
    heads = {head for incoming in labels for head in incoming}
    predicates = [n for n, token in enumerate(sentence, 1) if token.predicate or n in heads]
    if len(predicates) * len(sentence) > MAX_SENTENCE_LENGTH // 2:
        raise InputError(
            f"{sentence.describe()} cannot be written as SDP: with a column for each of its "
            f"{len(predicates):,} predicates, it has over {MAX_SENTENCE_LENGTH:,} characters"
        )
    rows = []
    for number, (token, incoming) in enumerate(zip(sentence, labels, strict=True), start=1):
        cells = [str(number), token.form, token.lemma, token.finest_tag]
        is_predicate = token.predicate or number in heads
        cells += ["+" if flag else "-" for flag in (0 in incoming, is_predicate)]
        cells += [token.frame] if year == 2015 else []
        rows.append("\t".join(cells + [incoming.get(head, BLANK) for head in predicates]))
    return rows


def parse_semeval16(block: Block) -> Sentence:
    """Read one sentence of SemEval-2016."""
    sentence = conllu.start_sentence(block, "semeval16")
    ids = {row.cells()[0].strip(" ") for row in block.rows}
    words, edges = sum(map(conllu.is_number, ids)), defaultdict(list)
    for line in block.rows:
        cells = conllu.checked_cells(line, 10)
        if cells[8:] != [BLANK, BLANK]:
            raise line.error("SemEval-2016 has _ in columns 9 and 10; is this another format?")
        # Repeated rows sometimes disagree on the tag; the first one counts.
        if not sentence.tokens or cells[0] != str(len(sentence)):
            conllu.check_word_id(line, cells[0], len(sentence) + 1)
            sentence.tokens.append(conllu.parse_word(cells))
        elif cells[1] != sentence[-1].form:
            raise line.error(f"word {cells[0]} is repeated with another form, {cells[1]!r}")
        if (head := conllu.parse_head(line, cells[6], words)) is not None:
            edges[len(sentence) - 1].append(Edge(head, cells[7]))
    for index, incoming in edges.items():
        sentence[index].edges = tuple(incoming)
    return sentence


def render_semeval16(sentence: Sentence) -> list[str]:
    """Return a sentence's rows in SemEval-2016: one for each edge, or for a word without any."""
    rows = []
    for number, token in enumerate(sentence, start=1):
        edges = token.word_edges
        rows += [conllu.word_row(number, token, e.head, e.label, BLANK, BLANK) for e in edges]
        if not edges:
            rows.append(conllu.word_row(number, token, None, BLANK, BLANK, BLANK))
    return rows
