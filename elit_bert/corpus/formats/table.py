"""The table of formats: how each is parsed and rendered, and which columns it can hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from elit_bert.corpus.formats import conll09, conllu, conllx, sdp, semeval16, tagged_text
from elit_bert.corpus.lines import Block, Line, split_blocks
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError


class Format(NamedTuple):
    parse: Callable[[Block], Sentence]
    render: Callable[[Sentence], list[str]]
    columns: set[str]
    split: Callable[[Iterable[Line], bool], Iterator[Block]] = split_blocks
    scorer: str = "ud"  # the official one of the shared task that defined the format
    header: tuple[str, ...] = ()  # the file's first lines
    # SDP's tools expect exactly one comment, a numeric identifier.
    comments: Literal["any", "identifier", "none"] = "none"
    has_extra_rows: bool = False  # multiword ranges and empty nodes
    allows_several_roots: bool = False
    has_one_label_a_pair: bool = False

    @property
    def has_a_sentence_a_line(self) -> bool:
        return self.split is tagged_text.split_lines


def _conll09(gold: bool) -> Format:
    columns = {"lemma", "xpos", "feats", "head", "deprel", "conll09"}
    parse = partial(conll09.parse, gold=gold)
    return Format(parse, conll09.render, columns, scorer="conll09", allows_several_roots=True)


def _sdp(year: int, further_columns: set[str], header: tuple[str, ...]) -> Format:
    return Format(
        partial(sdp.parse, year=year),
        partial(sdp.render, year=year),
        {"lemma", "xpos", "edges"} | further_columns,
        scorer="sdp",
        header=header,
        comments="identifier",
        has_one_label_a_pair=True,
    )


_WORD = {"lemma", "upos", "xpos", "feats"}
_TREE = _WORD | {"head", "deprel"}
FORMATS = {
    "conllu": Format(
        conllu.parse, conllu.render, _TREE | {"edges", "misc"}, comments="any", has_extra_rows=True
    ),
    "conllx": Format(
        conllx.parse,
        conllx.render,
        _TREE | {"projective"},
        scorer="conllx",
        allows_several_roots=True,
    ),
    "conll09": _conll09(gold=False),
    "conll09-gold": _conll09(gold=True),
    "sdp2014": _sdp(2014, set(), header=()),
    "sdp2015": _sdp(2015, {"frame"}, header=(sdp.HEADER,)),
    "semeval16": Format(semeval16.parse, semeval16.render, _WORD | {"edges"}, scorer="semeval16"),
    **{
        name: Format(
            partial(tagged_text.parse_tagged, format=name),
            partial(tagged_text.render_tagged, format=name),
            {"xpos"},
            tagged_text.split_lines,
        )
        for name in tagged_text.SEPARATORS
    },
    "two-column": Format(
        tagged_text.parse_columns, tagged_text.render_columns, {"xpos"}, tagged_text.split_columns
    ),
    "tokenized": Format(
        tagged_text.parse_tokenized, tagged_text.render_tokenized, set(), tagged_text.split_lines
    ),
}
# "sdp" is either year in reading, and 2015 in writing.
INPUT_FORMATS, OUTPUT_FORMATS = (*FORMATS, "sdp", "brackets"), (*FORMATS, "sdp", "jsonl")


def allows_several_roots(sentence: Sentence) -> bool:
    """Bare rows are read as CoNLL-U, but may be CoNLL-X unless the file's name says otherwise."""
    if sentence.format != "conllu":
        return sentence.format in FORMATS and FORMATS[sentence.format].allows_several_roots
    if not sentence.source or ".conllu" in Path(sentence.source).suffixes:
        return False
    has_more_columns = any(token.has("edges") or token.has("misc") for token in sentence)
    return not (has_more_columns or sentence.comments or sentence.extra_rows)


def check_format_name(name: str | None, known: Sequence[str]) -> None:
    if name is not None and name not in known:
        raise InputError(f"unknown format {name!r}; choose from {', '.join(known)}")
