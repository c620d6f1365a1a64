"""A word a row, in columns that nothing names: word and tag, CoNLL-2003's, Malt-TAB's."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from elit_bert.corpus.columns import SPAN_COLUMNS
from elit_bert.corpus.formats import layouts
from elit_bert.corpus.lines import DOCUMENT_START, Block, Line, split_blocks
from elit_bert.corpus.majority import most
from elit_bert.corpus.sampling import take_sample
from elit_bert.corpus.sentence import Layout, Sentence, span_columns
from elit_bert.corpus.span_labels import OUTSIDE, SPAN_LABEL, are_chunks

log = logging.getLogger(__name__)

_KEYED_COMMENT = re.compile(r"# +([\w.:-]+( id)? *= *\S|\w+: |new(doc|par) *$)")
_TITLES = re.compile(
    r"(word|token|form)s?([\t ]+([ux]?pos|ner|chunk|lemma|head|deprel|label|tag)(_tag)?s?)+ *",
    re.IGNORECASE,
)
_WORD_AND_TAG, _MALT = ("FORM", "XPOS"), ("FORM", "XPOS", "HEAD", "DEPREL")


def _is_comment(line: Line, width: int | None) -> bool:
    """`# sent_id = 1` is one, but `# sym` is a word and its tag where rows have two cells.

    `width` is None if tabs divide the cells.
    """
    if line.text.startswith(DOCUMENT_START):
        return True
    if not line.text.startswith("# ") or "\t" in line.text:
        return False
    return bool(_KEYED_COMMENT.match(line.text)) or len(line.cells()) != width


def sample_rows(sample: Sequence[Line]) -> list[list[list[str]]]:
    """The cells of each row of each sentence, leaving out whatever may be a comment."""
    lines = [line for line in sample if not line.text.startswith(("# ", "#\t", DOCUMENT_START))]
    runs = (run for is_blank, run in groupby(lines, lambda line: line.is_blank) if not is_blank)
    return [[[cell.strip(" ") for cell in line.cells()] for line in run] for run in runs]


def has_tabs(sample: Sequence[Line]) -> bool:
    return most("\t" in line.text for line in sample if not (line.is_blank or line.text[0] == "#"))


def usual_width(sentences: Sequence[Sequence[list[str]]]) -> int:
    widths = Counter(len(cells) for rows in sentences for cells in rows)
    return max(widths, key=widths.__getitem__, default=2)


def counts_its_rows(sentences: Sequence[Sequence[list[str]]]) -> bool:
    firsts = [(cells[0], str(n)) for rows in sentences for n, cells in enumerate(rows, start=1)]
    return ("2", "2") in firsts and most(cell == number for cell, number in firsts)


def read_two_columns(lines: Iterable[Line]) -> Iterator[Sentence]:
    """A sentence may lack the second column altogether."""
    for block in _split(*take_sample(lines), 2):
        yield _parse(block, Layout(_WORD_AND_TAG[: _width(block)]), "two-column")


def read_malt(lines: Iterable[Line]) -> Iterator[Sentence]:
    """A sentence may lack the labels, or the heads too."""
    sample, lines = take_sample(lines)
    for block in _split(sample, lines, usual_width(sample_rows(sample))):
        yield _parse(block, Layout(_MALT[: max(2, _width(block))]), "malt-tab")


def read_columns(lines: Iterable[Line]) -> Iterator[Sentence]:
    sample, lines = take_sample(lines)
    names = _name_columns(sample_rows(sample))
    blocks = split_blocks(lines) if names[0] == "ID" else _split(sample, lines, len(names))
    for block in blocks:
        separator = "\t" if "\t" in block.rows[0].text else " "
        yield _parse(block, Layout(names, separator), "columns")


def _name_columns(sentences: Sequence[Sequence[list[str]]]) -> tuple[str, ...]:
    """The word comes first, or after its number. The others are told by their values."""
    width = usual_width(sentences)
    if width <= len(_WORD_AND_TAG):
        return _WORD_AND_TAG[:width]
    columns = list(zip(*(c for rows in sentences for c in rows if len(c) == width), strict=True))
    names = ["ID", "FORM"] if counts_its_rows(sentences) else ["FORM"]
    forms, taken = columns[len(names) - 1], set(names)
    of_spans = sum(most(map(SPAN_LABEL.fullmatch, values)) for values in columns[len(names) :])
    for number, values in enumerate(columns[len(names) :], start=len(names) + 1):
        free = (name for name in _fitting_names(values, forms, of_spans) if name not in taken)
        names.append(next(free, f"Column{number}"))
        taken.add(names[-1])
    return tuple(names)


def _fitting_names(values: Sequence[str], forms: Sequence[str], of_spans: int) -> list[str]:
    if most(map(SPAN_LABEL.fullmatch, values)):
        if are_chunks(values):
            return ["Chunk"]
        covers_most_words = most(value != OUTSIDE for value in values)  # as chunks do
        return ["Chunk", "NER"] if of_spans > 1 and covers_most_words else ["NER"]
    words = [(form, value) for form, value in zip(forms, values, strict=True) if form.isalpha()]
    if most(form[:2].lower() == value[:2].lower() for form, value in words):
        return ["LEMMA"]
    return ["XPOS"] if most(map(_has_a_letter, values)) else []


def _has_a_letter(value: str) -> bool:
    return any(map(str.isalpha, value))


def _split(sample: Sequence[Line], lines: Iterator[Line], width: int) -> Iterator[Block]:
    if sample and _TITLES.fullmatch((first := sample[0]).text):
        log.warning("%s, line %d: the columns' titles are left out", first.source, first.number)
        next(lines)
    is_comment = partial(_is_comment, width=None if has_tabs(sample) else width)
    return split_blocks(_parted_at_documents(lines), is_comment)


def _parted_at_documents(lines: Iterable[Line]) -> Iterator[Line]:
    """A document's start ends a sentence, even with no blank line before it."""
    for line in lines:
        if line.text.startswith(DOCUMENT_START):
            yield line._replace(text="")
        yield line


def _width(block: Block) -> int:
    return max(len(line.cells()) for line in block.rows)


def _parse(block: Block, layout: Layout, format: str) -> Sentence:
    comments, starts = [], []
    for line, following in zip(block.comments, [*block.comments[1:], block.rows[0]], strict=False):
        if line.text.startswith(DOCUMENT_START):
            starts += [line.text] if following.number == line.number + 1 else [line.text, ""]
        else:
            comments.append(line)
    sentence = layouts.parse(block._replace(comments=comments), layout, format)
    sentence.document_start = tuple(starts)
    return sentence


def layout_of(sentence: Sentence, format: str) -> Layout:
    """The one that it was read with, or else the format's fullest."""
    own = sentence.layout if sentence.format == format else None
    if format == "two-column":
        if not any(token.tags for token in sentence):
            for column, name in SPAN_COLUMNS.items():
                if any(token.has(column) for token in sentence):
                    return Layout(("FORM", name))
        return Layout(_WORD_AND_TAG)
    if format == "malt-tab":
        is_labelled = any(token.has("deprel") for token in sentence)
        has_no_labels = own and "DEPREL" not in own.names and not is_labelled
        return Layout(_MALT[:-1] if has_no_labels else _MALT)
    if own:
        return own
    further = Layout((*_WORD_AND_TAG, *layouts.further_names(sentence)))
    if sentence.format == "two-column":
        return further
    return layouts.widened(further, span_columns([sentence]))


def render(sentence: Sentence, format: str) -> list[str]:
    return layouts.render(sentence, layout_of(sentence, format))
