"""The word table, which has a row for each word: its columns, and writing it as CSV or Parquet.

The columns are `NAMES`, and then one for each field of the sentences' metadata.
"""

import json
import re
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

from elit_bert.corpus.formats.conllu import deps_cell, misc_with
from elit_bert.corpus.lines import BYTE_ORDER_MARK, Line
from elit_bert.corpus.provenance import sentence_id
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK

NAMES = (
    *("document", "sentence", "id", "form", "lemma", "upos", "xpos", "feats"),
    *("head", "deprel", "deps", "misc", "start", "end"),
    *("sent_id", "head_form", "head_lemma", "head_upos"),
)
_NUMBERS = ("id", "head", "start", "end")
# A spreadsheet runs these as formulas. Apostrophes count too, so that the escape can be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")
# Spreadsheets divide cells at semicolons and tabs too, which could set a formula free.
_NEEDS_QUOTING = re.compile(r'[,;\t\r\n"]')
_LIKE_A_DATE = re.compile(r"[0-9]+[-/.][0-9]+")
_PARQUET_GROUP_ROWS = 20_000  # So many are in memory at once.


def word_rows(sentence: Sentence, label: str | int, joins_misc: bool = True) -> Iterator[list[Any]]:
    """Yield each word's values for `NAMES`. A missing value is None.

    Args:
        sentence: The sentence.
        label: The value of the column `sentence`.
        joins_misc: Whether `misc` takes in a word's further columns.
    """
    name = sentence_id(sentence)
    for number, (token, span) in enumerate(zip(sentence, sentence.spans(), strict=True), start=1):
        misc = misc_with(token.misc, token.other) if joins_misc else token.misc
        tags = (token.lemma, token.upos, token.xpos, token.feats)
        head = sentence[token.head - 1] if token.head else None
        yield [
            *(sentence.document, label, number, token.form),
            *map(_unless_blank, (*tags, token.head, token.deprel, deps_cell(token), misc)),
            *(*span, name),
            *((head.form, *map(_unless_blank, (head.lemma, head.upos))) if head else [None] * 3),
        ]


def _unless_blank(value: Any) -> Any:
    return None if value == BLANK else value


def field_columns(fields: Collection[str], taken: Container[str] = NAMES) -> list[str]:
    """Name the columns of metadata `fields`. One whose name is `taken` gets `meta_` before it."""
    columns: list[str] = []
    for field in fields:
        name = field
        while name in taken or (name != field and (name in fields or name in columns)):
            name = f"meta_{name}"
        columns.append(name)
    return columns


def _column_names(sentence: Sentence | None) -> list[str]:
    return [*NAMES, *field_columns(sentence.metadata if sentence is not None else ())]


def _metadata_values(sentence: Sentence) -> list[str | None]:
    return [None if value is None else str(value) for value in sentence.metadata.values()]


# CSV


def csv_header(sentence: Sentence | None) -> str:
    """Return the header row, after the byte-order mark by which Excel recognizes UTF-8."""
    return BYTE_ORDER_MARK + ",".join(map(csv_cell, _column_names(sentence))) + "\n"


def is_csv_header(line: Line) -> bool:
    """Say whether a `line` is the header of a word table, which is not read back."""
    return line.text.startswith(",".join(NAMES[:4]))


def render_csv_rows(sentence: Sentence) -> list[str]:
    """Return a row for each word."""
    name = sentence_id(sentence)
    metadata = "".join(f",{csv_cell(value)}" for value in _metadata_values(sentence))
    rows = word_rows(sentence, f"s{name}" if _LIKE_A_DATE.fullmatch(name) else name)
    return [",".join(map(csv_cell, row)) + metadata for row in rows]


def csv_cell(value: str | int | None) -> str:
    """Write a value as a CSV cell that a spreadsheet shows as it is. None is an empty cell."""
    if not isinstance(value, str):
        return "" if value is None else str(value)
    if value.isalnum():
        return value
    text = escape_formula(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTING.search(text) else text


def escape_formula(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


# Parquet. Such a file cannot be continued after an interruption. So the rows are first rendered as
# lines of JSON values with commas between them, and `pack_parquet` makes the file from those.


def parquet_header(sentence: Sentence | None) -> str:
    """Return the line that names the columns."""
    return _json_values(_column_names(sentence)) + "\n"


def render_parquet_rows(sentence: Sentence) -> list[str]:
    """Return a line for each word. Its document's id is text, since a column has one type."""
    document = None if sentence.document is None else str(sentence.document)
    metadata, rows = _metadata_values(sentence), word_rows(sentence, sentence_id(sentence))
    return [_json_values([document, *row[1:], *metadata]) for row in rows]


def _json_values(values: list[Any]) -> str:
    # Half of a surrogate pair, which a word made in Python may hold, cannot be stored.
    return json.dumps(values, ensure_ascii=False)[1:-1].encode(errors="replace").decode()


def pack_parquet(texts: Iterable[str], output: BinaryIO) -> None:
    """Write a Parquet file to `output`, from `texts` of whole lines: the header, and the rows."""
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    rows = (json.loads(f"[{line}]") for text in texts for line in text.split("\n") if line)
    types = {name: "int64" if name in _NUMBERS else "string" for name in next(rows)}
    schema = pyarrow.schema(types.items())
    with ParquetWriter(output, schema) as writer:
        while group := list(islice(rows, _PARQUET_GROUP_ROWS)):
            writer.write_table(pyarrow.table(list(zip(*group, strict=True)), schema=schema))
            del group  # Otherwise it stays in memory while the next is read.
