"""The published numbers, read from the data files beside this one."""

import math
import tomllib
from functools import cache
from pathlib import Path

from pydantic import BaseModel


class PublishedRow(BaseModel):
    model: str
    key: str | None = None  # Only the authors' own rows have one.
    scores: list[float] = []
    deviations: list[float] = []


class PublishedTable(BaseModel):
    corpus: str = ""
    columns: list[str] = []
    rows: list[PublishedRow] = []
    notes: list[str] = []
    train_sentences: int | None = None
    gain: float | None = None  # where the text gives one in place of a table

    def of_the_authors(self) -> "PublishedTable":
        return self.model_copy(update={"rows": [row for row in self.rows if row.key]})

    def row(self, key: str) -> PublishedRow | None:
        return next((row for row in self.rows if row.key == key), None)

    def score(self, key: str, column: str) -> float | None:
        row = self.row(key)
        value = row.scores[self.columns.index(column)] if row and row.scores else math.nan
        return None if math.isnan(value) else value


def published(key: str) -> PublishedTable:
    """An experiment that the paper lacks gets an empty table."""
    return _tables().get(key, PublishedTable())


@cache
def _tables() -> dict[str, PublishedTable]:
    return {
        key: PublishedTable.model_validate(table)
        for path in Path(__file__).parent.glob("*.toml")
        for key, table in tomllib.loads(path.read_text(encoding="utf-8")).items()
    }
