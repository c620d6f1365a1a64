"""What a table holds: a row is a model, and a column a corpus and a score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from elit_bert.reproduce.datasets import IN_DOMAIN, Dataset
from elit_bert.reproduce.gaps import Cell, Term, difference
from elit_bert.reproduce.published import PublishedTable
from elit_bert.reproduce.recipes import Recipe
from elit_bert.reproduce.store import Job


class Column(NamedTuple):
    title: str
    published: str  # the title of the paper's column
    metric: str
    datasets: tuple[Dataset, ...]  # Several give their mean.
    test: str = IN_DOMAIN


class Row(NamedTuple):
    title: str
    recipes: Mapping[Dataset, Recipe]
    seeds: tuple[int, ...]
    against: str | None = None  # the key of the row over which the table shows its gain
    suffix: str = ""  # of the columns' metrics

    def cell(self, column: Column) -> Cell:
        recipes = tuple(self.recipes[dataset] for dataset in column.datasets)
        return Cell(recipes, self.seeds, column.test, column.metric + self.suffix)


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    published: PublishedTable
    rows: Mapping[str, Row]  # by their published key
    columns: Sequence[Column]
    gain_in: Column | None = None
    notes: Sequence[str] = ()
    shows_deviations: bool = False  # in place of the scores

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(d for column in self.columns for d in column.datasets))

    def jobs(self) -> Iterator[Job]:
        for dataset in self.datasets:
            for row in self.rows.values():
                yield from (Job(row.recipes[dataset], seed) for seed in row.seeds)

    def gain(self, first: str, second: str, column: Column) -> list[Term]:
        return difference(self.rows[first].cell(column), self.rows[second].cell(column))

    def published_gain(self, first: str, second: str, column: Column) -> float | None:
        one, other = (self.published.score(key, column.published) for key in (first, second))
        return self.published.gain if one is None or other is None else one - other
