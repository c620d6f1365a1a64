"""The paper's tables: which runs each needs, and which published numbers stand beside them."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from elit_bert.errors import InputError
from elit_bert.reproduce.datasets import EWT, EWT_AND_PUD, GSD, NEWS, PUD, TEXT, Dataset


class Variant(NamedTuple):
    key: str
    title: str
    words: bool
    bert: bool


VARIANTS = (
    Variant("baseline", "Baseline", words=True, bert=False),
    Variant("bert_only", "Baseline \\ BERT", words=False, bert=True),
    Variant("plus_bert", "Baseline + BERT", words=True, bert=True),
)


class Part(NamedTuple):
    """Rows that share a test set."""

    key: str  # in the published numbers
    title: str
    dataset: Dataset
    scorer: str
    other_test: str | None = None

    @property
    def test(self) -> str:
        return self.other_test or self.dataset.title


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    task: str
    columns: Mapping[str, str]  # our metric -> the paper's column
    parts: Sequence[Part]


TABLES = (
    Table(
        "table3",
        "Table 3: part-of-speech tagging",
        "tagger",
        {"xpos": "ALL", "xpos_oov": "OOV"},
        (Part("3a", "3a. English", EWT, "ud"), Part("3b", "3b. Chinese", GSD, "ud")),
    ),
    Table(
        "table4",
        "Table 4: syntactic parsing",
        "tree",
        {"uas": "UAS", "las": "LAS"},
        (Part("4a", "4a. English", EWT, "conllx"), Part("4b", "4b. Chinese", GSD, "conllx")),
    ),
    Table(
        "table5",
        "Table 5: semantic parsing, English",
        "graph",
        {"lf": "AVG"},
        (
            Part("5a", "5a. In domain", EWT_AND_PUD, "ud"),
            Part("5b", "5b. Out of domain", EWT_AND_PUD, "ud", PUD),
        ),
    ),
    Table(
        "table6",
        "Table 6: semantic parsing, Chinese",
        "graph",
        {"uf": "UF", "lf": "LF"},
        (
            Part("6-news", "6. NEWS", NEWS, "semeval16"),
            Part("6-text", "6. TEXT", TEXT, "semeval16"),
        ),
    ),
)


def select_tables(keys: Sequence[str] | None) -> list[Table]:
    known = [table.key for table in TABLES]
    if unknown := [key for key in keys or () if key not in known]:
        raise InputError(f"unknown table {unknown[0]!r}; choose from {', '.join(known)}")
    return [table for table in TABLES if not keys or table.key in keys]


@cache
def published_numbers() -> dict[str, dict[str, Any]]:
    path = Path(__file__).with_name("published") / "he_choi.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))
