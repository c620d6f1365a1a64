"""The table of columns: the attributes of `Token` that a file can hold."""

from typing import Literal, NamedTuple


class Column(NamedTuple):
    title: str  # in messages
    kind: Literal["tag", "value", "edges", "span", "cells"]  # The last is only written back.


COLUMNS = {
    "lemma": Column("lemmas", "value"),
    "upos": Column("UPOS tags", "tag"),
    "xpos": Column("XPOS tags", "tag"),
    "feats": Column("FEATS", "value"),
    "head": Column("heads", "value"),
    "deprel": Column("dependency labels", "value"),
    "edges": Column("graph edges", "edges"),
    "misc": Column("MISC", "value"),
    "frame": Column("frames", "value"),
    "ner": Column("entities", "span"),
    "chunk": Column("chunks", "span"),
    "projective": Column("projective heads", "cells"),
    "conll09": Column("CoNLL 2009's other columns", "cells"),
    "other": Column("further columns", "cells"),
}
COLUMN_NAMES = {name: column.title for name, column in COLUMNS.items()}
# From coarse to fine.
TAG_COLUMNS = tuple(name for name, column in COLUMNS.items() if column.kind == "tag")
# These lie among a word's further columns or in its MISC, under this name.
SPAN_COLUMNS = {"ner": "NER", "chunk": "Chunk"}
