"""The format that a file's first lines show."""

import re
from collections.abc import Sequence
from pathlib import Path

from elit_bert.corpus.detection import numbered
from elit_bert.corpus.detection.evidence import Evidence, Guess, tag_evidence
from elit_bert.corpus.detection.tables import guess_table
from elit_bert.corpus.formats import conllu_plus, csv_documents, json_documents, tagged_text
from elit_bert.corpus.formats.records import Fields
from elit_bert.corpus.formats.table import format_named_by
from elit_bert.corpus.lines import Line, suffix_of
from elit_bert.corpus.majority import most

_TREE_START = re.compile(r"\s*(\(\s*\(|\([A-Z]+\s*(\(|$))")
_TREE_LEAF = re.compile(r"\([^\s()a-z]+ [^\s()]+\)")


def document_format(sample: Sequence[Line], path: str | Path, fields: Fields) -> str | None:
    """`jsonl` or `csv`, if the file holds documents."""
    if json_documents.begins_as_json(sample):
        return "jsonl"
    is_named = format_named_by(path) == "csv" or any(fields)
    if not is_named and guess_format(sample).evidence >= Evidence.FAIR:
        return None  # One of its first words may be "text".
    if csv_documents.begins_as_csv(sample, fields):
        return "csv"
    if numbered.has_corpus_rows(sample):
        return None
    if format_named_by(path) == "jsonl" or suffix_of(path) == ".json":
        return "jsonl"
    if is_named:
        return "csv"
    return "csv" if suffix_of(path) == ".tsv" and csv_documents.has_header(sample, fields) else None


def guess_format(sample: Sequence[Line]) -> Guess:
    """Doubt goes to the formats with columns: they refuse what they cannot read, unlike text."""
    sample = [line for line in sample if not tagged_text.is_provenance(line)]
    filled = [line for line in sample if not line.is_blank]
    if any(map(conllu_plus.declares_other_columns, numbered.opening_comments(sample))):
        return Guess("conllu-plus", Evidence.CLEAR)
    if numbered.has_corpus_rows(sample):
        return Guess(None, Evidence.CLEAR)
    table = guess_table(sample)
    if table and table.evidence >= Evidence.FAIR:
        return table
    if numbered.may_be_damaged_corpus(sample):
        return Guess(None, Evidence.CLEAR)
    if not filled or numbered.has_numbers_before_tabs(sample):
        return Guess(None, Evidence.NONE)
    if table and table.evidence == Evidence.WEAK:
        return table
    guess = _guess_brackets(filled) or _guess_tagged_text(filled) or table
    return guess or Guess("tokenized", Evidence.NONE)


def _guess_brackets(filled: Sequence[Line]) -> Guess | None:
    if not _TREE_START.match(filled[0].text):
        return None
    leaves = sum(len(_TREE_LEAF.findall(line.text)) for line in filled)
    return Guess("brackets", Evidence.CLEAR if leaves > 1 else Evidence.WEAK)


def _guess_tagged_text(filled: Sequence[Line]) -> Guess | None:
    words = [word for line in filled for word in line.text.split()]
    for format, pattern in tagged_text.TAGGED_WORD.items():
        if most(matches := list(map(pattern.fullmatch, words))):
            forms, tags = zip(*(match.groups() for match in matches if match), strict=True)
            return Guess(format, tag_evidence(tags, forms) or Evidence.WEAK)
    return None
