"""SemEval SDP: one argument column per predicate. 2015 adds a header and a frame column."""

import re
from collections.abc import Sequence

from elit_bert.corpus.formats import cells as cell
from elit_bert.corpus.limits import MAX_SENTENCE_LENGTH
from elit_bert.corpus.lines import Block
from elit_bert.corpus.sentence import BLANK, Edge, Sentence, Token
from elit_bert.errors import InputError

HEADER = "#SDP 2015"
TOP_LABEL = "root"  # Tops are edges from node 0.
_UNANNOTATED_COLUMNS = 4  # The shared task's test input stops after the tag.
_WITH_PROVENANCE = re.compile(r"(#[0-9]+) (# offsets = [0-9]+:[0-9]+) (# doc_id = .+)")


def parse(block: Block, year: int) -> Sentence:
    sentence = cell.start_sentence(block, f"sdp{year}")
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
        cells = cell.checked_cells(line, fixed + len(predicates), note)
        cell.check_word_id(line, cells[0], number)
        top, predicate = cells[4:6] or ("-", "-")
        if not {top, predicate} <= {"+", "-"}:
            raise line.error(f"TOP and PRED must be + or -, found {top!r} and {predicate!r}")
        edges = [Edge(0, TOP_LABEL)] if top == "+" else []
        arguments = zip(predicates, cells[fixed:], strict=True)
        edges += [Edge(head, label) for head, label in arguments if label != BLANK]
        token = Token(cells[1], cells[2], xpos=cells[3], edges=tuple(edges))
        token.predicate, token.frame = predicate == "+", cells[6] if fixed == 7 else BLANK
        sentence.tokens.append(token)
    return sentence


def _split_identifier(text: str) -> Sequence[str]:
    return match.groups() if (match := _WITH_PROVENANCE.fullmatch(text)) else [text]


def identifier(number: Sequence[int]) -> str:
    """As in the shared task, a 2 and seven digits, of which the last three count within a text."""
    return f"#2{number[0]:07d}" if len(number) == 1 else f"#2{number[0]:04d}{number[1]:03d}"


def render_comments(comments: Sequence[str]) -> list[str]:
    """SDP's tools expect exactly one line, so a sentence's provenance follows its identifier."""
    joined = " ".join(comments)
    return [joined] if _WITH_PROVENANCE.fullmatch(joined) else list(comments)


def render(sentence: Sentence, year: int) -> list[str]:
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
