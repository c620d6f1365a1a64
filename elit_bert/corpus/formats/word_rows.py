"""Read and write column files: a word a row, in columns that have no names.

Examples are a word and its tag, CoNLL-2003 and Malt-TAB. What each column holds is guessed from
the file's first rows.
"""

import logging
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

from elit_bert.corpus.columns import SPAN_COLUMNS, most
from elit_bert.corpus.formats import conllu_plus
from elit_bert.corpus.formats.conllu import is_number
from elit_bert.corpus.lines import DOCUMENT_START, Block, Line, split_blocks, take_sample
from elit_bert.corpus.sentence import Layout, Sentence, span_columns
from elit_bert.corpus.span_labels import (
    OUTSIDE,
    SPAN_LABEL,
    are_chunks,
    are_span_labels,
    are_typed_labels,
)
from elit_bert.corpus.words import BLANK

log = logging.getLogger(__name__)

_KEYED_COMMENT = re.compile(r"# +([\w.:-]+( id)? *= *\S|\w+: |new(doc|par) *$)")
_TITLE = re.compile(
    r"(id|word|token|form|text|[ux]?pos|ner?|bio|iob|entity|chunk|lemma|feat"
    r"|head|dep|deprel|misc|label|tag)([_ ]tag)?s?",
    re.IGNORECASE,
)
_ID = re.compile(r"[A-Za-z_-]*[0-9]+(\.0)?")
_NUMBER = re.compile(r"[0-9]+(\.0)?")  # as pandas writes it in a column with gaps
# Of UD and of the English and Chinese Penn treebanks, but for X, IN and MD, which prose has too.
_KNOWN_TAG = re.compile(
    r"ADJ|ADP|ADV|AUX|[CS]?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB|CC|CD|DT|EX|"
    r"JJ[RS]?|NNP?S?|PRP\$?|RB[RS]?|RP|TO|UH|VB[DGNPZ]?|WDT|WP|WRB|AD|DE[CG]|LC|NR|PN|PU|VV"
)
_WORD_AND_TAG, _MALT = ("FORM", "XPOS"), ("FORM", "XPOS", "HEAD", "DEPREL")
_EMPTY_WORDS_NAMED = 5
ROWS_TO_BE_SURE = 20  # Text never has so many lines with equally many words.


@dataclass
class RowSample:
    """What the first lines of a file show, if they are taken as a word a row."""

    titles: list[Line]  # a title and a header above the rows
    sentences: list[list[list[str]]]  # the cells of each row, without what may be a comment
    columns: list[tuple[str, ...]]  # of the rows that have the usual width
    has_tabs: bool
    has_documents: bool

    @cached_property
    def is_numbered(self) -> bool:
        """Whether the first column numbers the words of each sentence."""
        firsts = [
            (row[0].removesuffix(".0"), str(number))
            for rows in self.sentences
            for number, row in enumerate(rows, start=1)
        ]
        return ("2", "2") in firsts and most(cell == number for cell, number in firsts)

    @cached_property
    def is_corenlp(self) -> bool:
        """Whether the columns are number, word, lemma, tag, entity type, head and label."""
        if len(self.columns) != 7 or not all(map(is_number, self.columns[0])):
            return False
        heads, labels = self.columns[5:]
        return (are_heads(heads) or set(heads) == {BLANK}) and not any(map(is_number, labels))

    @cached_property
    def word(self) -> int:
        """The index of the words' column: the first that holds no labels, numbers or ids."""
        if self.is_numbered or self.is_corenlp:
            return min(1, len(self.columns) - 1)
        for place, values in enumerate(self.columns):
            is_constant = len(values) > 3 and len(set(values)) == 1
            may_be_id = place < len(self.columns) - 2
            is_id = may_be_id and (is_constant or all(map(_ID.fullmatch, values)))
            is_outside = self.has_tabs and set(values) == {OUTSIDE}
            if not (is_id or is_outside or are_known_tags(values)):
                return place
        return 0

    @cached_property
    def numbers_its_sentences(self) -> bool:
        """Whether the first column says which sentence a row is in, as no blank line does."""
        if self.word == 0 or len(self.sentences) > 1 or are_known_tags(ids := self.columns[0]):
            return False
        return len(self.columns) > 2 and 1 < len(set(ids)) <= len(ids) / 2

    def without_titles(self, lines: Iterator[Line]) -> Iterator[Line]:
        """Blank out the titles, wherever they are: joined files repeat them."""
        titles = {line.text for line in self.titles}
        return (line._replace(text="") if line.text in titles else line for line in lines)


def sample_rows(sample: Sequence[Line]) -> RowSample:
    """Divide a file's first lines into titles, sentences and columns."""
    lines = [line for line in sample if not line.text.startswith(("# ", "#\t", DOCUMENT_START))]
    has_tabs = most("\t" in line.text for line in lines if not line.is_blank)
    titles = _titles(lines, has_tabs)
    runs = groupby((line for line in lines if line not in titles), lambda line: line.is_blank)
    sentences = [list(map(_cells, run)) for is_blank, run in runs if not is_blank]
    has_documents = any(line.text.startswith(DOCUMENT_START) for line in sample[:2])
    columns = _columns([cells for rows in sentences for cells in rows])
    return RowSample(titles, sentences, columns, has_tabs, has_documents)


def _cells(line: Line) -> list[str]:
    return [cell.strip(" ") for cell in line.cells()]


def _columns(rows: Sequence[list[str]]) -> list[tuple[str, ...]]:
    """Return the columns of those rows that have the most common width."""
    widths = Counter(map(len, rows))
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    return list(zip(*(cells for cells in rows if len(cells) == usual), strict=True))


def _titles(lines: Sequence[Line], has_tabs: bool) -> list[Line]:
    """Find the title and the header above the rows.

    A title is a phrase in a cell of its own, or stands apart above a header.
    """
    filled = [line for line in lines if not (line.is_blank or line.text[0] == "#")]
    rows = list(map(_cells, filled))
    if len(rows) < 2:
        return []
    if _is_header(rows):
        return filled[:1]
    stands_apart = filled[1].number > filled[0].number + 1
    if stands_apart and _is_header(rows[1:]):
        return filled[:2]
    is_phrase = has_tabs and "\t" not in filled[0].text and len(rows[0]) > 1
    is_title = is_phrase and (stands_apart or "\t" in filled[0].raw) and not is_number(rows[0][0])
    return filled[: 1 + _is_header(rows[1:])] if is_title else []


def _is_header(rows: Sequence[list[str]]) -> bool:
    """Say whether the first row has the usual titles, or names where the rest have tags."""
    first, *rest = rows
    if len(first) < 2 or len(columns := _columns(rest)) != len(first):
        return False
    are_names = all(_TITLE.fullmatch(cell) or not _is_tag(cell) for cell in first[1:])
    is_above_tags = any(
        not _is_tag(name) and all(map(_is_tag, tags)) and (are_known_tags(tags) or OUTSIDE in tags)
        for name, tags in zip(first, columns, strict=True)
    )
    return all(map(_TITLE.fullmatch, first)) or (are_names and is_above_tags)


def _is_tag(cell: str) -> bool:
    return (cell.isascii() and cell == cell.upper()) or bool(SPAN_LABEL.fullmatch(cell.upper()))


def are_known_tags(values: Sequence[str]) -> bool:
    """Say whether a column holds span labels, or tags of UD or the Penn treebanks."""
    is_outside = len(values) >= ROWS_TO_BE_SURE and most(value == OUTSIDE for value in values)
    return is_outside or are_typed_labels(values) or most(map(_KNOWN_TAG.fullmatch, values))


def are_heads(values: Sequence[str]) -> bool:
    """Say whether a column holds numbers, with the root's 0 among them."""
    return most(map(_NUMBER.fullmatch, values)) and not {"0", "0.0"}.isdisjoint(values)


def _is_comment(line: Line, width: int | None, is_numbered: bool) -> bool:
    """Tell a comment, such as `# sent_id = 1`, from the word # with its tag, such as `# sym`.

    `width` is the number of cells in a row, or None if tabs divide the cells.
    """
    if line.text.startswith(DOCUMENT_START) or (is_numbered and line.text.startswith("#")):
        return True
    if not line.text.startswith("# ") or "\t" in line.text:
        return False
    return bool(_KEYED_COMMENT.match(line.text)) or len(line.cells()) != width


def read_two_columns(lines: Iterable[Line]) -> Iterator[Sentence]:
    """Yield the sentences of a file of words and tags. A sentence may lack the tags."""
    table, lines = drop_titles(lines)
    names = _WORD_AND_TAG[::-1] if table.word == 1 else _WORD_AND_TAG
    for block, spaced in _sentence_blocks(table, lines, names):
        layout = Layout(names if _width(block) > 1 else ("FORM",))
        yield _parse(block, layout, "two-column", spaced)


def read_malt(lines: Iterable[Line]) -> Iterator[Sentence]:
    """Yield the sentences of a Malt-TAB file. A sentence may lack the labels, or the heads too."""
    table, lines = drop_titles(lines)
    for block, spaced in _sentence_blocks(table, lines, _MALT[: max(2, len(table.columns))]):
        yield _parse(block, Layout(_MALT[: max(2, _width(block))]), "malt-tab", spaced)


def read_columns(lines: Iterable[Line]) -> Iterator[Sentence]:
    """Yield the sentences of a file with any columns."""
    table, lines = drop_titles(lines)
    names = _name_columns(table)
    if table.numbers_its_sentences:
        lines = _split_by_first_cell(lines)
    for block, spaced in _sentence_blocks(table, lines, names):
        separator = "\t" if "\t" in block.rows[0].text else " "
        yield _parse(block, Layout(names, separator), "columns", spaced)


def drop_titles(lines: Iterable[Line]) -> tuple[RowSample, Iterator[Line]]:
    """Return a sample of the rows, and all lines without the titles, which a warning names."""
    sample, lines = take_sample(lines)
    table = sample_rows(sample)
    for line in table.titles:
        log.warning(
            "%s, line %d: %r is a title, and is left out", line.source, line.number, line.text[:60]
        )
    return table, table.without_titles(lines)


def _name_columns(table: RowSample) -> tuple[str, ...]:
    """Name each column as CoNLL-U Plus would, by the values that it holds."""
    columns, word = table.columns, table.word
    if table.is_corenlp:  # Its own entity types, such as PERSON, do not say where a span begins.
        entities = "NER" if are_typed_labels(columns[4]) else "Column5"
        return ("ID", "FORM", "LEMMA", "XPOS", entities, "HEAD", "DEPREL")
    if len(columns) <= 2 and not table.is_numbered:
        return _WORD_AND_TAG[::-1] if word else _WORD_AND_TAG[: len(columns) or 2]
    names: list[str] = []
    of_spans = sum(map(are_span_labels, columns))
    for place, values in enumerate(columns):
        if place == word or (place == 0 and table.is_numbered):
            fitting = ["FORM" if place == word else "ID"]
        elif names[-1:] == ["HEAD"] and not are_span_labels(values):
            fitting = ["DEPREL"]
        elif table.is_numbered and _are_trees(table, place):
            fitting = ["HEAD"]
        elif place > word or are_known_tags(values):
            fitting = _fitting_names(values, columns[word], of_spans)
        else:
            fitting = []
        names.append(next((name for name in fitting if name not in names), f"Column{place + 1}"))
    return tuple(names)


def _are_trees(table: RowSample, place: int) -> bool:
    roots = (sum(row[place : place + 1] == ["0"] for row in rows) for rows in table.sentences)
    return all(map(is_number, table.columns[place])) and most(count == 1 for count in roots)


def _fitting_names(values: Sequence[str], forms: Sequence[str], of_spans: int) -> list[str]:
    """List the names that suit a column, best first. `of_spans` columns hold span labels."""
    if are_span_labels(values):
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


def _sentence_blocks(
    table: RowSample, lines: Iterator[Line], names: Sequence[str]
) -> Iterator[tuple[Block, set[int]]]:
    """Yield each sentence's lines, and the numbers of the words that a row of space follows.

    A row without a word is left out. Where heads or numbers count it, its word is `_`.
    """
    width = None if table.has_tabs else len(names)
    is_comment = partial(_is_comment, width=width, is_numbered=names[0] == "ID")
    place, is_numbered, count = names.index("FORM"), bool({"ID", "HEAD"} & set(names)), 0
    for block in split_blocks(_split_at_documents(lines), is_comment):
        rows: list[Line] = []
        spaced: set[int] = set()
        left_out: list[str] = []
        for line in block.rows:
            if (cells := _cells_without_word(line, place, len(table.columns))) is None:
                rows.append(_with_spans_reopened(line, left_out) if left_out else line)
                left_out = []
                continue
            if (count := count + 1) <= _EMPTY_WORDS_NAMED:
                result = "is read as _" if is_numbered else "its row is left out"
                log.warning("%s, line %d: the word is empty, and %s", *line[:2], result)
            if is_numbered:
                rows.append(line._replace(text="\t".join(cells)))
            else:
                spaced.add(len(rows))
                left_out = cells
        if rows:
            yield block._replace(rows=rows), spaced
    if count > _EMPTY_WORDS_NAMED:
        log.warning("%s has %d empty words in all", line.source, count)


def _cells_without_word(line: Line, place: int, width: int) -> list[str] | None:
    """If the row's word is empty or only space, return its cells with `_` in that place."""
    if place == 0 and not line.text[0].isspace():
        return None
    cells = line.cells()
    is_at_a_space = line.text[0] == " " if place == 0 else SPAN_LABEL.fullmatch(cells[0])
    if len(cells) == width - 1 and place in (0, width - 1) and is_at_a_space:
        cells.insert(place, "")
    if len(cells) != width or cells[place].strip():
        return None
    return [*cells[:place], BLANK, *cells[place + 1 :]]


def _with_spans_reopened(line: Line, left_out: Sequence[str]) -> Line:
    """Move a `B-` label from a row that was left out to the next row."""
    cells = line.cells()
    for place, (label, before) in enumerate(zip(cells, left_out, strict=False)):
        if before[:2] in ("B-", "B_") and label[1:] == before[1:] and label[0] in "IM":
            cells[place] = before
    return line if cells == line.cells() else line._replace(text="\t".join(cells))


def _split_by_first_cell(lines: Iterable[Line]) -> Iterator[Line]:
    """End a sentence wherever the first cell, which is the sentence's id, changes."""
    for _, rows in groupby(lines, lambda line: line.cells()[:1]):
        yield from rows
        yield Line("", 0, "")


def _split_at_documents(lines: Iterable[Line]) -> Iterator[Line]:
    """End a sentence at `-DOCSTART-`, even with no blank line before it."""
    for line in lines:
        if line.text.startswith(DOCUMENT_START):
            yield line._replace(text="")
        yield line


def _width(block: Block) -> int:
    return max(len(line.cells()) for line in block.rows)


def _parse(block: Block, layout: Layout, format: str, spaced: Container[int]) -> Sentence:
    comments, starts = [], []
    for line, following in zip(block.comments, [*block.comments[1:], block.rows[0]], strict=False):
        if line.text.startswith(DOCUMENT_START):
            starts += [line.text] if following.number == line.number + 1 else [line.text, ""]
        else:
            comments.append(line)
    sentence = conllu_plus.parse_with_layout(
        block._replace(comments=comments), layout, format, spaced
    )
    sentence.document_start = tuple(starts)
    return sentence


def layout_of(sentence: Sentence, format: str) -> Layout:
    """Return the columns to write a sentence with: its own, or else all that the format has."""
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
    further = Layout((*_WORD_AND_TAG, *conllu_plus.further_names(sentence)))
    if sentence.format == "two-column":
        return further
    return conllu_plus.widened(further, span_columns([sentence]))


def render(sentence: Sentence, format: str) -> list[str]:
    """Return a sentence's rows, without its comments."""
    return conllu_plus.render_rows(sentence, layout_of(sentence, format))
