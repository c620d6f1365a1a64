"""The table of formats: how each is parsed and rendered, and which columns it can hold."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from elit_bert.corpus import conll09, conllu, conllx, sdp, semeval16
from elit_bert.corpus.lines import Block
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError


class Format(NamedTuple):
    parse: Callable[[Block], Sentence]
    render: Callable[[Sentence], list[str]]
    columns: set[str]


_WORD = {"lemma", "upos", "xpos", "feats"}
_SDP = {"lemma", "xpos", "edges"}
_CONLL09 = {"lemma", "xpos", "feats", "head", "deprel", "conll09"}
FORMATS = {
    "conllu": Format(conllu.parse, conllu.render, _WORD | {"head", "deprel", "edges", "misc"}),
    "conllx": Format(conllx.parse, conllx.render, _WORD | {"head", "deprel", "projective"}),
    "conll09": Format(partial(conll09.parse, gold=False), conll09.render, _CONLL09),
    "conll09-gold": Format(partial(conll09.parse, gold=True), conll09.render, _CONLL09),
    "sdp2014": Format(partial(sdp.parse, year=2014), partial(sdp.render, year=2014), _SDP),
    "sdp2015": Format(
        partial(sdp.parse, year=2015), partial(sdp.render, year=2015), _SDP | {"frame"}
    ),
    "semeval16": Format(semeval16.parse, semeval16.render, _WORD | {"edges"}),
}
FORMAT_NAMES = (*FORMATS, "sdp")  # "sdp" is either year in reading, and 2015 in writing.


def check_format_name(name: str | None) -> None:
    if name is not None and name not in FORMAT_NAMES:
        raise InputError(f"unknown format {name!r}; choose from {', '.join(FORMAT_NAMES)}")
