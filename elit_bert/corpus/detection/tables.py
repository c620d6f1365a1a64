"""Whether a file has a word a row, in columns that nothing names."""

from collections.abc import Sequence

from elit_bert.corpus.detection.evidence import Evidence, Guess, looks_untokenized, tag_evidence
from elit_bert.corpus.detection.numbered import FEWEST_COLUMNS
from elit_bert.corpus.formats import tagged_text, word_rows
from elit_bert.corpus.formats.cells import is_number
from elit_bert.corpus.lines import DOCUMENT_START, Line
from elit_bert.corpus.majority import most

_LONGEST_USUAL_WORD = 12
_SENTENCE_ENDS = set(".!?。！？")
_Column = Sequence[str]


def guess_table(sample: Sequence[Line]) -> Guess | None:
    sentences = word_rows.sample_rows(sample)
    width = word_rows.usual_width(sentences)
    every = [cells for rows in sentences for cells in rows]
    columns = list(zip(*(cells for cells in every if len(cells) == width), strict=True))
    if not columns:
        return None
    if is_counted := word_rows.counts_its_rows(sentences):
        if not 2 < width < FEWEST_COLUMNS:
            return None
        columns = columns[1:]
    format = "columns" if is_counted else _format(columns)
    is_regular = 2 * len(columns[0]) > len(every)
    if is_regular and any(line.text.startswith(DOCUMENT_START) for line in sample[:2]):
        return Guess(format, Evidence.CLEAR)
    if word_rows.has_tabs(sample):
        return Guess(format, _evidence(columns) or Evidence.WEAK)
    if len(columns[0]) < max(2, 0.9 * len(every)) or _are_tagged_words(columns[0]):
        return None
    if width == 1:
        return _guess_word_a_line(sentences) if any(line.is_blank for line in sample) else None
    if evidence := _evidence(columns):
        return Guess(format, evidence)
    is_prose = width >= FEWEST_COLUMNS or looks_untokenized(columns[-1])
    return None if is_prose else Guess(format, Evidence.FAINT)


def _format(columns: Sequence[_Column]) -> str:
    if len(columns) <= 2:
        return "two-column"
    has_heads = len(columns) <= 4 and most(map(is_number, columns[2])) and "0" in columns[2]
    return "malt-tab" if has_heads else "columns"


def _evidence(columns: Sequence[_Column]) -> Evidence:
    forms, *others = columns
    hold_words = all(most(" " not in cell for cell in column) for column in columns)
    if not hold_words or most(map(is_number, forms)):
        return Evidence.NONE
    return max((tag_evidence(tags, forms) for tags in others), default=Evidence.NONE)


def _are_tagged_words(column: _Column) -> bool:
    return any(most(map(each.fullmatch, column)) for each in tagged_text.TAGGED_WORD.values())


def _guess_word_a_line(sentences: Sequence[Sequence[list[str]]]) -> Guess | None:
    every = [cells for rows in sentences for cells in rows]
    if len(every) < 2 * len(sentences) or any(len(cells) > 1 for cells in every):
        return None
    if not most(len(word) <= _LONGEST_USUAL_WORD for (word,) in every):
        return None
    are_closed = most(rows[-1][0] in _SENTENCE_ENDS for rows in sentences)
    return Guess("two-column", Evidence.FAIR if are_closed else Evidence.WEAK)
