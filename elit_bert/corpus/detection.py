"""Detect a file's format from its name and its first lines.

Only unmistakable structure counts. A file that could be either a corpus or plain text is refused,
with the flag for each reading. docs/formats.md lists the rules.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from elit_bert.corpus.columns import most
from elit_bert.corpus.formats import conllu_plus, csv_documents, documents, tagged_text
from elit_bert.corpus.formats.conllu import EXTRA_ID, is_number
from elit_bert.corpus.formats.documents import Fields, find_field
from elit_bert.corpus.formats.shared_tasks import CONLL09_MIN_COLUMNS, SDP_HEADER
from elit_bert.corpus.formats.spreadsheets import as_plain_rows
from elit_bert.corpus.formats.table import format_named_by
from elit_bert.corpus.formats.word_rows import (
    ROWS_TO_BE_SURE,
    RowSample,
    are_heads,
    are_known_tags,
    sample_rows,
)
from elit_bert.corpus.formats.word_tables import is_csv_header
from elit_bert.corpus.limits import MAX_COMMENTS
from elit_bert.corpus.lines import Block, Line, source_name, suffix_of
from elit_bert.corpus.span_labels import are_typed_labels
from elit_bert.corpus.words import BLANK
from elit_bert.errors import InputError

_JOINED_PUNCTUATION = re.compile(r"[^\W\d]{2}[.,!?;:]$|\w[。，！？]")
_PUNCTUATION = set(".,!?;:。，！？")

_FEWEST_COLUMNS = 6  # of any format with numbered rows: SDP 2014 has so many
_CONLL_COMMENT = re.compile(r"#SDP|#[0-9]{8}$|# *(sent_id|text *=|newdoc|newpar|global\.)")
_SDP_IDENTIFIER = re.compile(r"#[0-9]+($| # offsets)")

_LONGEST_USUAL_WORD = 12
_CODE = re.compile(r"[A-Z][A-Z0-9$+:_-]{0,9}")
_SENTENCE_ENDS = set(".!?。！？")

_CORPUS_SUFFIX = re.compile(r"\.(conll\w*|iob[12]?|bio|bioes|bmes|dp)")
# Brackets that open one within another, down to a tag that is not lower-cased, and its word.
_TREE = re.compile(
    r"\s*+\(\s*+[A-Z0-9-]*+\s*+(?:\([^\s()]*+\s*+(?=\())*+\((?![a-z])[^\s()]++ ++[^\s()]++\)"
)
# A line with a letter, and with a tab that follows no indentation, bullet or speaker's name.
_INNER_TAB = re.compile(r"\s*+(?=.*?[^\W\d])(?!(?:[^\w\s]|\(?\w{1,3}[.)])\t)[^\t]++(?<!:)\t")
_FIELD_NAME = re.compile(r"([A-Za-z_][\w.-]*+(?<!\.))?")


class Guess(NamedTuple):
    """A file's likely format."""

    format: str | None  # None for numbered rows, whose formats a whole sentence tells apart
    is_sure: bool = True  # If not, the file could be plain text too, and the user must choose.


def detect_format(
    sample: Sequence[Line],
    path: str | Path,
    may_be_raw: bool = False,
    fields: Fields | None = None,
    assume: str | None = None,
) -> str | None:
    """Return the format, or None for numbered rows. Refuse a file that has two readings.

    `assume` is the format of the files that this one is read with, and settles a doubt.
    """
    format, is_sure = guess_format(sample, path, may_be_raw, fields)
    name, plain = source_name(path), "raw" if may_be_raw else "tokenized"
    if format == "tokenized" and not is_sure and assume != format:
        raise InputError(
            f"{name} looks like raw text, since its punctuation is joined to its words, and only "
            "predict reads that, with a segmenter among its models; to divide it only at spaces "
            "and line ends, pass --format tokenized"
        )
    if is_sure or format == assume:
        return format
    held = "words with tags"
    if format == "csv":
        held = f"a table whose first row is {csv_documents.describe_header(sample)}"
    raise InputError(
        f"{name} could be plain text, or {held}; say which with --format {plain} or --format "
        f"{format}" + (", and name the text's column with --text-field" if format == "csv" else "")
    )


def guess_format(
    sample: Sequence[Line], path: str | Path, may_be_raw: bool, fields: Fields | None = None
) -> Guess:
    """Guess the format from a file's first lines. `may_be_raw` says that raw text can be used."""
    fields, suffix = fields or Fields(), suffix_of(path)
    if documents.begins_as_json(sample):
        return Guess("jsonl")
    if any(map(is_csv_header, sample[:1])):
        return Guess("csv")
    sample = [line for line in sample if not tagged_text.is_provenance(line)]
    rows = list(as_plain_rows(sample, sample))

    # Numbered rows are unmistakable, whatever the file is called.
    if any(map(conllu_plus.declares_other_columns, _opening_comments(rows))):
        return Guess("conllu-plus")
    header, table = csv_documents.find_header(sample, fields), sample_rows(rows)
    names_text = header is not None and not _begins_with_id(header.line)
    if _has_corpus_rows(rows, names_text) and not table.is_corenlp:
        return Guess(None)
    if format_named_by(path) == "jsonl" or suffix == ".json":
        return Guess("jsonl")
    if _may_be_damaged_corpus(rows) and not table.is_numbered:
        return Guess(None)

    # A word a row.
    is_named_corpus = bool(_CORPUS_SUFFIX.fullmatch(suffix))
    words = _guess_column_file(table, is_named_corpus or not (may_be_raw or suffix == ".csv"))
    has_text_column = any(fields) or (names_text and table.titles and len(table.sentences) == 1)
    if words and (words.is_sure or is_named_corpus) and not has_text_column:
        return Guess(words.format)

    # Any other table: documents, unless its rows are numbered as words are.
    has_tabs = _has_tabs_throughout(sample)
    if any(fields) or suffix == ".csv" or (header and (has_tabs or suffix == ".tsv")):
        return Guess("csv")
    may_be_table = table.titles or (may_be_raw and len(table.columns) != 10)
    if table.is_numbered and table.has_tabs and not may_be_table:
        return Guess(None)
    if has_tabs or (may_be_raw and suffix == ".tsv"):
        return words if words and suffix != ".tsv" else Guess("csv", suffix == ".tsv")

    # Lines of text.
    if guess := _guess_csv(sample) or _guess_sentence_a_line(sample) or words:
        return guess
    if may_be_raw:
        return Guess("raw")
    return Guess("tokenized", not looks_untokenized([w for s in sample for w in s.text.split()]))


def looks_untokenized(words: Sequence[str]) -> bool:
    """Say whether punctuation is more often joined to a word than a word of its own."""
    joined = sum(bool(_JOINED_PUNCTUATION.search(word)) for word in words)
    return joined > sum(word in _PUNCTUATION for word in words)


def _are_tagged(forms: Sequence[str], *columns: Sequence[str]) -> bool:
    """Say whether a column has well-known tags, or a full stop or comma has any tag."""
    return any(map(are_known_tags, columns)) or not set(".,。，").isdisjoint(forms)


# Numbered rows


def _has_corpus_rows(sample: Sequence[Line], names_text: bool = False) -> bool:
    """Say whether the rows are those of a CoNLL or SDP file.

    A table within prose may number its rows too, but has no column of `_`. So may a file of
    documents, and `names_text` says that a header names their text.
    """
    rows = _rows(sample)
    if not rows:
        return sum(not line.is_blank for line in sample) > MAX_COMMENTS
    has_identifier = any(_SDP_IDENTIFIER.match(line.text) for line in _opening_comments(sample))
    if has_identifier and most(map(_begins_with_id, rows)):
        return True
    found = list(map(_is_corpus_row, rows))
    return found[0] or (most(found) and not names_text)


def _may_be_damaged_corpus(sample: Sequence[Line]) -> bool:
    """Say whether a file opens with CoNLL's comments, so that its faults should be reported."""
    rows = _rows(sample)
    has_comments = any(_CONLL_COMMENT.match(line.text) for line in _opening_comments(sample))
    return has_comments and (not rows or any(map(_begins_with_id, rows)))


def _is_corpus_row(line: Line) -> bool:
    cells = line.cells()
    if len(cells) < _FEWEST_COLUMNS or not _begins_with_id(line):
        return False
    has_arc = len(cells) == 10 and is_number(cells[6]) and cells[7][:1].isalpha()
    if has_arc and ("\t" in line.text or is_number(cells[8])):
        return True
    return BLANK in cells or set(cells[4:6]) <= {"+", "-"}


def _begins_with_id(line: Line) -> bool:
    first = line.cells()[0].strip(" ")
    return is_number(first) or bool(EXTRA_ID.fullmatch(first))


def _opening_comments(sample: Sequence[Line]) -> Iterator[Line]:
    """Yield the comments before the first row. Later ones may be an example in prose."""
    return takewhile(lambda line: line.is_blank or line.text.startswith("#"), sample)


def _rows(sample: Sequence[Line]) -> list[Line]:
    return [line for line in sample if not (line.is_blank or line.text.startswith("#"))]


def is_sdp(block: Block) -> bool:
    """Say whether a sentence is in one of the SDP formats."""
    if any(line.text.startswith("#SDP") for line in block.comments):
        return True
    rows = [line.cells() for line in block.rows]
    has_identifier = any(_SDP_IDENTIFIER.match(line.text) for line in block.comments)
    if has_identifier and all(len(cells) == 4 for cells in rows):
        return True
    return most(len(cells) >= 6 and set(cells[4:6]) <= {"+", "-"} for cells in rows)


def is_conll09(block: Block) -> bool:
    """Say whether a sentence is in CoNLL 2009's format.

    A ten-column row with stray tabs is as wide, but has no head in the ninth column.
    """
    rows = [line.cells() for line in block.rows]
    return all(
        len(cells) >= CONLL09_MIN_COLUMNS
        and (is_number(cells[8]) or {cells[8], cells[10]} == {BLANK})
        for cells in rows
    )


def sdp_format(block: Block) -> str:
    """Tell SDP 2015 from 2014, by its header or its frame column."""
    rows = [line.cells() for line in block.rows]
    fixed_columns = len(rows[0]) - sum(cells[5:6] == ["+"] for cells in rows)
    has_header = any(line.text.strip() == SDP_HEADER for line in block.comments)
    return "sdp2015" if has_header or fixed_columns == 7 else "sdp2014"


def ten_column_format(block: Block) -> str | None:
    """Tell CoNLL-U, CoNLL-X and SemEval-2016 apart. Return None if the sentence fits all."""
    rows = [cells for line in block.rows if len(cells := line.cells()) == 10]
    if any(is_number(cells[8]) for cells in rows):
        return "conllx"
    if any(EXTRA_ID.fullmatch(cells[0]) or cells[8:] != [BLANK, BLANK] for cells in rows):
        return "conllu"
    # The same row twice is a slip, not a second head.
    if any(a[:2] == b[:2] and a[6:8] != b[6:8] for a, b in pairwise(rows)):
        return "semeval16"
    return None if all(map(tagged_text.is_provenance, block.comments)) else "conllu"


# Column files


def _guess_column_file(table: RowSample, is_corpus: bool) -> Guess | None:
    """Guess a format with a word a row. `is_corpus` says that prose is ruled out."""
    rows = sum(map(len, table.sentences))
    # Most rows must have the same width.
    if not table.columns or 2 * len(forms := table.columns[table.word]) <= rows:
        return None
    if not (others := [c for place, c in enumerate(table.columns) if place != table.word]):
        return _guess_word_a_line(table, is_corpus)
    if table.is_numbered and not (2 < len(table.columns) < _FEWEST_COLUMNS or table.is_corenlp):
        return None
    format = _column_format(table)
    if table.has_documents or table.is_corenlp:
        return Guess(format)
    if rows == 1 and not table.has_tabs:
        return None
    if any(map(are_typed_labels, others)):
        return Guess(format)
    # Cells with spaces are texts, and not words or tags.
    if any(most(" " in cell for cell in column) for column in table.columns):
        return None
    is_regular = table.has_tabs or len(forms) >= max(2, 0.9 * rows)
    are_words = len(set(forms)) > 1 and not most(map(str.isupper, forms))
    varied = [column for column in others if len(set(column)) > 1 or rows >= ROWS_TO_BE_SURE]
    has_tags = _are_tagged(forms if is_regular else (), *varied)
    if (has_tags and (are_words or rows >= ROWS_TO_BE_SURE)) or (is_corpus and table.has_tabs):
        return Guess(format)
    if not is_regular or looks_untokenized(others[-1]):
        return None
    # The tags are unknown. Blank lines between groups of rows still suggest a corpus.
    are_sentences = most(map(str.istitle, forms)) or set(others[-1]) <= _SENTENCE_ENDS
    if 1 < len(table.sentences) <= rows / 2 and not are_sentences:
        are_shared = rows >= ROWS_TO_BE_SURE and any(len(set(c)) <= rows / 2 for c in others)
        if are_shared or not table.has_tabs:
            return Guess(format, are_shared and (is_corpus or table.has_tabs))
    # Short codes in capitals may be tags, but also the states beside a list of cities.
    has_capitals = any(most(map(_CODE.fullmatch, column)) for column in others)
    return Guess(format, is_sure=False) if has_capitals and are_words else None


def _column_format(table: RowSample) -> str:
    if len(table.columns) <= 2:
        return "two-column"
    is_malt = len(table.columns) <= 4 and table.word == 0 and are_heads(table.columns[2])
    return "malt-tab" if is_malt else "columns"


def _guess_word_a_line(table: RowSample, is_corpus: bool) -> Guess | None:
    """Accept one column of short words, if blank lines divide it into sentences."""
    (words,), rows = table.columns, sum(map(len, table.sentences))
    are_short = most(len(word) <= _LONGEST_USUAL_WORD for word in words)
    if not (are_short and len(words) == rows >= 2 * len(table.sentences)):
        return None
    are_closed = most(sentence[-1][0] in _SENTENCE_ENDS for sentence in table.sentences)
    return Guess("two-column") if are_closed or (is_corpus and len(table.sentences) > 1) else None


# Documents, and a sentence a line


def _has_tabs_throughout(sample: Sequence[Line]) -> bool:
    """Tell a table with tabs from prose, which has them at most in a list.

    The first line counts too, since a spreadsheet pads even a title with tabs.
    """
    filled = [line for line in sample if not line.is_blank]
    is_opened = len(filled) > 1 and "\t" in (filled[0].raw or filled[0].text).lstrip()
    return is_opened and most(_INNER_TAB.match(line.text) for line in filled)


def _guess_csv(sample: Sequence[Line]) -> Guess | None:
    """Recognize CSV by a first line that is a list of fields, and not a sentence."""
    if len(sample) < 2 or (header := csv_documents.as_header(sample[0])).filled < 2:
        return None
    has_text, has_id = (find_field(name, header.names) is not None for name in ("text", "id"))
    are_names = not header.is_spaced and all(map(_FIELD_NAME.fullmatch, header.names))
    if has_text and (has_id or (are_names and "text" in header.names)):
        return Guess("csv")
    are_rows = most(header.delimiter in line.text for line in sample[1:] if not line.is_blank)
    is_table = are_rows and (are_names or (not header.is_spaced and "text" in header.names))
    return Guess("csv", is_sure=False) if is_table else None


def _guess_sentence_a_line(sample: Sequence[Line]) -> Guess | None:
    """Recognize Penn brackets, and `word/TAG` or `word_TAG` text."""
    if _TREE.match(text := " ".join(line.text for line in sample)):
        return Guess("brackets")
    words = text.split()
    for format, pattern in tagged_text.TAGGED_WORD.items():
        if most(matches := list(map(pattern.fullmatch, words))):
            forms, tags = zip(*(match.groups() for match in matches if match), strict=True)
            if _are_tagged(forms, tags):
                return Guess(format)
            are_words = most(map(str.isalnum, forms)) and most(map(str.isalnum, tags))  # no paths
            if are_words and len(words) > 1:
                return Guess(format, is_sure=False)
    return None
