"""The table of formats: how each is read and written, and what it can hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from elit_bert.corpus.columns import COLUMNS, SPAN_COLUMNS
from elit_bert.corpus.formats import (
    brackets,
    conllu,
    conllu_plus,
    csv_documents,
    documents,
    json_lines,
    shared_tasks,
    tagged_text,
    word_rows,
    word_tables,
)
from elit_bert.corpus.formats.documents import Fields, Record
from elit_bert.corpus.lines import Block, Line, split_blocks, suffix_of
from elit_bert.corpus.sentence import Layout, Sentence
from elit_bert.errors import InputError

_Read = Callable[[Iterable[Line]], Iterator[Sentence]]


class Format(NamedTuple):
    """A file format. Only the first three attributes have to be given.

    Attributes:
        read: Yields the sentences of a file's lines. None if the format holds no sentences to read.
        render: Returns a sentence's lines, without its comments. None if it cannot be written.
        columns: The attributes of `Token` that it holds, besides the form.
        read_documents: Yields the texts of a file of documents.
        layout: Returns a sentence's columns, if those vary from file to file.
        scorer: The default scorer: that of the shared task that defined the format.
        header: Returns what a file begins with, given its first sentence.
        comments: Which comments are written. `any`: all. `own`: those read from such a format.
            `identifier`: the one number that SDP's tools expect. `within`: `render` sees to them.
        has_a_sentence_a_line: Whether spaces divide the words of a sentence.
        has_blank_lines: Whether a blank line ends each sentence.
        has_document_starts: Whether it has `-DOCSTART-` lines.
        has_extra_rows: Whether it holds multiword tokens and empty nodes.
        has_offsets: Whether it shows by offsets which words are parts of one token.
        allows_several_roots: Whether a tree may attach several words to the root.
        has_one_label_a_pair: Whether there is room for only one edge from a word to another.
        own_suffixes: An output whose name has one of these is written in this format.
        other_suffixes: Further suffixes that are usual for it, and so cause no warning.
        empty_cell: In a word table, what ends a row that has no value for a field of metadata.
        pack: Turns the rendered text into the file, if the format is not one of text.
    """

    read: _Read | None
    render: Callable[[Sentence], list[str]] | None
    columns: set[str]
    read_documents: Callable[[Iterable[Line], Fields], Iterator[Record]] | None = None
    layout: Callable[[Sentence], Layout] | None = None
    scorer: str = "ud"
    header: Callable[[Sentence | None], str] = lambda first: ""
    comments: Literal["any", "own", "identifier", "within", "none"] = "none"
    has_a_sentence_a_line: bool = False
    has_blank_lines: bool = True
    has_document_starts: bool = False
    has_extra_rows: bool = False
    has_offsets: bool = False
    allows_several_roots: bool = False
    has_one_label_a_pair: bool = False
    own_suffixes: tuple[str, ...] = ()
    other_suffixes: tuple[str, ...] = ()
    empty_cell: str = ""
    pack: Callable[[Iterable[str], BinaryIO], None] | None = None

    @property
    def has_cells(self) -> bool:
        """Whether it is a table with a word a row, which a spreadsheet may have saved."""
        return self.has_blank_lines and self.render is not None

    def held_columns(self, sentence: Sentence) -> set[str]:
        """Return the attributes of `Token` that it would write for this sentence."""
        return conllu_plus.held_columns(self.layout(sentence)) if self.layout else self.columns


def _by_sentence(
    parse: Callable[[Block], Sentence],
    split: Callable[[Iterable[Line]], Iterator[Block]] = split_blocks,
) -> _Read:
    """Build a format's `read` from a function that parses one sentence."""
    return lambda lines: map(parse, split(lines))


def _conll09(gold: bool) -> Format:
    return Format(
        _by_sentence(partial(shared_tasks.parse_conll09, gold=gold)),
        shared_tasks.render_conll09,
        {"lemma", "xpos", "feats", "head", "deprel", "conll09"},
        scorer="conll09",
        allows_several_roots=True,
        other_suffixes=(".conll", ".conll09", ".txt"),
    )


def _sdp(year: int) -> Format:
    return Format(
        _by_sentence(partial(shared_tasks.parse_sdp, year=year)),
        partial(shared_tasks.render_sdp, year=year),
        {"lemma", "xpos", "edges", "frame"} if year == 2015 else {"lemma", "xpos", "edges"},
        scorer="sdp",
        header=lambda first: f"{shared_tasks.SDP_HEADER}\n" if year == 2015 else "",
        comments="identifier",
        has_one_label_a_pair=True,
        own_suffixes=(".sdp",) if year == 2015 else (),
        other_suffixes=(".sdp",),
    )


def _sentence_a_line(
    parse: Callable[[Block], Sentence], render: Callable[[Sentence], list[str]], columns: set[str]
) -> Format:
    return Format(
        _by_sentence(parse, tagged_text.split_lines),
        render,
        columns,
        has_blank_lines=False,
        has_a_sentence_a_line=True,
        other_suffixes=(".txt", ".tok", ".pos"),
    )


def _word_a_row(name: str, read: _Read, columns: set[str]) -> Format:
    return Format(
        read,
        partial(word_rows.render, format=name),
        columns,
        comments="own",
        has_document_starts=True,
        other_suffixes=(".conll", ".txt", ".tsv", ".tab", ".iob", ".iob2", ".bio", ".bmes"),
    )


_WORD = {"lemma", "upos", "xpos", "feats"}
_TREE = _WORD | {"head", "deprel"}
_ALL_OF_CONLLU = _TREE | {"edges", "misc", "other", *SPAN_COLUMNS}
FORMATS = {
    "conllu": Format(
        _by_sentence(conllu.parse),
        conllu.render,
        _ALL_OF_CONLLU,
        comments="any",
        has_extra_rows=True,
        own_suffixes=(".conllu",),
        other_suffixes=(".conll",),
    ),
    "conllu-plus": Format(
        conllu_plus.read,
        conllu_plus.render,
        _ALL_OF_CONLLU,
        layout=conllu_plus.layout_of,
        header=conllu_plus.header,
        comments="any",
        has_extra_rows=True,
        own_suffixes=(".conllup", ".cupt"),
        other_suffixes=(".conll", ".conllu"),
    ),
    "conllx": Format(
        _by_sentence(shared_tasks.parse_conllx),
        shared_tasks.render_conllx,
        _TREE | {"projective"},
        scorer="conllx",
        allows_several_roots=True,
        own_suffixes=(".conllx",),
        other_suffixes=(".conll", ".conllu"),
    ),
    "conll09": _conll09(gold=False),
    "conll09-gold": _conll09(gold=True),
    "sdp2014": _sdp(2014),
    "sdp2015": _sdp(2015),
    "semeval16": Format(
        _by_sentence(shared_tasks.parse_semeval16),
        shared_tasks.render_semeval16,
        _WORD | {"edges"},
        scorer="semeval16",
        other_suffixes=(".conll", ".conllu"),
    ),
    "malt-tab": _word_a_row("malt-tab", word_rows.read_malt, {"xpos", "head", "deprel"})._replace(
        scorer="conllx", allows_several_roots=True, own_suffixes=(".dp",)
    ),
    "columns": _word_a_row("columns", word_rows.read_columns, {"xpos", "other"})._replace(
        layout=partial(word_rows.layout_of, format="columns")
    ),
    "two-column": _word_a_row("two-column", word_rows.read_two_columns, {"xpos"})._replace(
        layout=partial(word_rows.layout_of, format="two-column")
    ),
    **{
        name: _sentence_a_line(
            partial(tagged_text.parse_tagged, format=name),
            partial(tagged_text.render_tagged, format=name),
            {"xpos"},
        )
        for name in tagged_text.SEPARATORS
    },
    "tokenized": _sentence_a_line(tagged_text.parse_tokenized, tagged_text.render_tokenized, set()),
    "brackets": Format(brackets.read, None, {"xpos"}),
    "raw": Format(None, None, set()),
    "jsonl": Format(
        json_lines.read,
        json_lines.render,
        {name for name, column in COLUMNS.items() if column.kind != "cells"} | {"other"},
        read_documents=documents.read_json_documents,
        comments="within",
        has_blank_lines=False,
        has_extra_rows=True,
        own_suffixes=(".jsonl", ".ndjson"),
    ),
    "csv": Format(
        None,
        word_tables.render_csv_rows,
        _ALL_OF_CONLLU,
        read_documents=csv_documents.read_csv_documents,
        header=word_tables.csv_header,
        has_offsets=True,
        comments="within",
        has_blank_lines=False,
        own_suffixes=(".csv",),
        empty_cell=",",
    ),
    "parquet": Format(
        None,
        word_tables.render_parquet_rows,
        _ALL_OF_CONLLU,
        header=word_tables.parquet_header,
        has_offsets=True,
        comments="within",
        has_blank_lines=False,
        own_suffixes=(".parquet",),
        empty_cell=",null",
        pack=word_tables.pack_parquet,
    ),
}
# "sdp" is either year in reading, and 2015 in writing.
INPUT_FORMATS = (*(name for name, kind in FORMATS.items() if not kind.pack), "sdp")
CORPUS_FORMATS = (*(name for name, kind in FORMATS.items() if kind.read), "sdp")
OUTPUT_FORMATS = (*(name for name, kind in FORMATS.items() if kind.render), "sdp")


def format_named_by(path: str | Path) -> str | None:
    """Return the format that a file's suffix stands for, or None."""
    suffix = suffix_of(path)
    return next((name for name, kind in FORMATS.items() if suffix in kind.own_suffixes), None)


def is_word_table(format: str | None) -> bool:
    """Say whether a format has a row for each word, with its metadata in further columns."""
    return format in FORMATS and bool(FORMATS[format].empty_cell)


def allows_several_roots(sentence: Sentence) -> bool:
    """Say whether the sentence's format lets a tree have several roots.

    Bare rows are read as CoNLL-U, but may be CoNLL-X unless the file's name says otherwise.
    """
    if sentence.format != "conllu":
        return sentence.format in FORMATS and FORMATS[sentence.format].allows_several_roots
    if not sentence.source or ".conllu" in Path(sentence.source).suffixes:
        return False
    has_more_columns = any(token.has("edges") or token.has("misc") for token in sentence)
    return not (has_more_columns or sentence.comments or sentence.extra_rows)


def check_format_name(name: str | None, known: Sequence[str]) -> None:
    """Refuse a name that is not among the `known` formats. None is allowed."""
    if name is not None and name not in known:
        raise InputError(f"unknown format {name!r}; choose from {', '.join(known)}")
