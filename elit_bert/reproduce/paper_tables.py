"""A paper's table: the runs that fill it, its published numbers, and how the report shows both.

The published numbers are in the TOML files of `published/`.
"""

import math
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from pydantic import BaseModel

from elit_bert.reproduce.datasets import (
    BASELINE,
    GOLD_FEATS,
    IN_DOMAIN,
    Dataset,
    Recipe,
)
from elit_bert.reproduce.report.document import (
    Block,
    Content,
    Grid,
    Heading,
    Notes,
    Number,
    Text,
    as_plain,
    marked,
    strong,
)
from elit_bert.reproduce.report.tables import (
    NO_EVIDENCE,
    describe_corpus,
    describe_feats,
    describe_inputs,
    explain_marks,
    gap_cell,
    score_cell,
    signed_cell,
    skip_reasons,
)
from elit_bert.reproduce.results import Job, Result, ResultStore, is_papers_data
from elit_bert.reproduce.statistics import (
    Cell,
    Check,
    Term,
    difference,
    measure_difference,
)

_CHANGED = "+set"  # ends the key of a row that has the user's settings
_ON_CHANGED_ROWS = "The gain of a row with changed settings is over the unchanged row above it."

_MOST_COLUMNS_BESIDE = 4  # A wider table has the published rows below ours.


class PublishedRow(BaseModel):
    """One system's scores in a published table."""

    model: str
    key: str | None = None  # Only the authors' own rows have one.
    scores: list[float] = []
    deviations: list[float] = []


class PublishedTable(BaseModel):
    """A table as its paper prints it."""

    corpus: str = ""
    columns: list[str] = []
    rows: list[PublishedRow] = []
    notes: list[str] = []
    train_sentences: int | None = None
    gain: float | None = None  # where the text gives one in place of a table

    def of_the_authors(self) -> "PublishedTable":
        """Return the table without the rows of other authors' systems."""
        return self.model_copy(update={"rows": [row for row in self.rows if row.key]})

    def row(self, key: str) -> PublishedRow | None:
        """Return the authors' row with this key, if there is one."""
        return next((row for row in self.rows if row.key == key), None)

    def score(self, key: str, column: str) -> float | None:
        """Return a published score, or None if the paper gives none."""
        row = self.row(key)
        value = row.scores[self.columns.index(column)] if row and row.scores else math.nan
        return None if math.isnan(value) else value


def published(key: str) -> PublishedTable:
    """Return the published table with this key, or an empty one if the paper lacks it."""
    return _tables().get(key, PublishedTable())


@cache
def _tables() -> dict[str, PublishedTable]:
    return {
        key: PublishedTable.model_validate(table)
        for path in Path(__file__).with_name("published").glob("*.toml")
        for key, table in tomllib.loads(path.read_text(encoding="utf-8")).items()
    }


class TableColumn(NamedTuple):
    """A column: one metric on one test set."""

    title: str
    published: str  # the title of the paper's column
    metric: str
    datasets: tuple[Dataset, ...]  # Several give their mean.
    test: str = IN_DOMAIN


class Row(NamedTuple):
    """A row: one model, with its recipe for each corpus."""

    title: str
    recipes: Mapping[Dataset, Recipe]
    seeds: tuple[int, ...]
    against: str | None = None  # the key of the row over which the table shows its gain
    suffix: str = ""  # of the columns' metrics

    def cell(self, column: TableColumn) -> Cell:
        """Return the row's cell in this column."""
        recipes = tuple(self.recipes[dataset] for dataset in column.datasets)
        return Cell(recipes, self.seeds, column.test, column.metric + self.suffix)


@dataclass(frozen=True)
class PaperTable:
    """Our version of a paper's table, beside the published one."""

    name: str  # of its files
    title: str
    published: PublishedTable
    rows: Mapping[str, Row]  # by their published key
    columns: Sequence[TableColumn]
    gain_in: TableColumn | None = None
    notes: Sequence[str] = ()
    shows_deviations: bool = False  # in place of the scores

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(d for column in self.columns for d in column.datasets))

    def jobs(self) -> Iterator[Job]:
        """Yield the runs that fill the table."""
        for dataset in self.datasets:
            for row in self.rows.values():
                yield from (Job(row.recipes[dataset], seed) for seed in row.seeds)

    def with_changed_rows(self, change: Callable[[Recipe], Recipe | None]) -> "PaperTable":
        """Add a copy with the user's settings below each row that they change."""
        rows = {}
        for key, row in self.rows.items():
            rows[key] = row
            changed = {dataset: change(recipe) for dataset, recipe in row.recipes.items()}
            if found := [recipe for recipe in changed.values() if recipe]:
                fullest = max(found, key=lambda recipe: len(recipe.user_settings))
                rows[key + _CHANGED] = row._replace(
                    title=fullest.titled(row.title),
                    recipes={d: recipe or row.recipes[d] for d, recipe in changed.items()},
                    against=key,
                )
        if len(rows) == len(self.rows):
            return self
        notes = [_ON_CHANGED_ROWS, *self.notes] if self.gain_in else self.notes
        return replace(self, rows=rows, notes=notes)

    def gain(self, first: str, second: str, column: TableColumn) -> list[Term]:
        """Return the terms of row `first` minus row `second` in this column."""
        return difference(self.rows[first].cell(column), self.rows[second].cell(column))

    def published_gain(self, first: str, second: str, column: TableColumn) -> float | None:
        """Return the paper's figure for the same gain, if it has one."""
        if first.endswith(_CHANGED):
            return None
        one, other = (self.published.score(key, column.published) for key in (first, second))
        return self.published.gain if one is None or other is None else one - other


def checks_of(
    table: PaperTable, pairs: Iterable[tuple[str, str]], columns: Iterable[TableColumn]
) -> list[Check]:
    """List a check for each pair of rows in each column, unless both are the same model there."""
    checks = []
    for column in columns:
        for first, second in pairs:
            one, other = table.rows[first], table.rows[second]
            if one.cell(column) != other.cell(column):
                place, what = f"{table.title}, {column.title}", f"{one.title} minus {other.title}"
                published = table.published_gain(first, second, column)
                checks.append(Check(place, what, table.gain(first, second, column), published))
    return checks


def paper_table_blocks(store: ResultStore, tables: Sequence[PaperTable], title: str) -> list[Block]:
    """Lay out an experiment's tables. The page gives a shared note once, under the first."""
    blocks: list[Block] = []
    said: set[str] = set()
    for table in tables:
        caption = f"{title} ({table.title})" if len(tables) > 1 else title
        grid = _TableLayout(store, table).grid(caption)
        unsaid = [note for note in grid.notes if as_plain(note) not in said]
        said.update(map(as_plain, unsaid))
        notes = [note for note in (grid.data, *explain_marks(grid), *unsaid) if note]
        if len(tables) > 1:
            blocks.append(Heading(3, table.title))
        blocks += [grid, Notes(notes)]
    return blocks


class _TableLayout:
    """Lays out a `PaperTable` as a `Grid`, with notes on its data and inputs."""

    def __init__(self, store: ResultStore, table: PaperTable) -> None:
        self._store, self._table, self._theirs = store, table, table.published
        self._runs = store.finished(table.jobs())
        self._examples: dict[Dataset, Result] = {}  # The first result speaks for its data.
        for job, result in self._runs.items():
            self._examples.setdefault(job.recipe.dataset, result)
        self._is_sample = any(result.data.is_sample for result in self._runs.values())
        self._has_scores = any(row.scores for row in self._theirs.rows)

    def grid(self, caption: str) -> Grid:
        is_wide = len(self._theirs.columns) > _MOST_COLUMNS_BESIDE
        header, rows = self._stacked() if is_wide else self._side_by_side()
        return Grid(self._table.name, caption, header, rows, self._data(), self._notes())

    def _side_by_side(self) -> tuple[list[str], list[list[Content]]]:
        """Return the header and rows, with the published columns to the right of ours."""
        table, theirs, gain_in = self._table, self._theirs, self._table.gain_in
        ours = ["Model", *(column.title for column in table.columns)]
        if gain_in:
            ours.append(f"Gain ({gain_in.title})" if len(table.columns) > 1 else "Gain")
        header = [*ours, *(f"Paper {name}" for name in theirs.columns)]
        has_paper_gain = gain_in is not None and (self._has_scores or theirs.gain is not None)
        if has_paper_gain:
            header.append("Paper's gain")
        subtracted = [column for column in table.columns if self._is_comparable(column)]
        header += [f"{column.title} minus paper" for column in subtracted]

        rows = []
        for key, row in table.rows.items():
            cells, gap, paper_gain = self._our_cells(row), None, None
            if gain_in and row.against:
                gap = measure_difference(self._store, table.gain(key, row.against, gain_in))
                paper_gain = table.published_gain(key, row.against, gain_in)
            if gain_in:
                cells.append(gap_cell(gap))
            cells += self._published_cells(theirs.row(key), theirs.columns)
            if has_paper_gain:
                cells.append(signed_cell(paper_gain))
            rows.append([*cells, *(self._minus_paper(key, column) for column in subtracted)])
        for other in (each for each in theirs.rows if each.key not in table.rows):
            cells = _padded([other.model], len(ours))
            cells += self._published_cells(other, theirs.columns)
            rows.append(_padded(cells, len(header)))
        return header, rows

    def _stacked(self) -> tuple[list[str], list[list[Content]]]:
        """Return the header and rows, with the published rows below ours."""
        table, columns = self._table, self._table.columns
        rows = [self._our_cells(row) for row in table.rows.values()]
        names = [column.published for column in columns]
        for theirs in sorted(self._theirs.rows, key=lambda row: row.key is None):
            title = f"Paper: {theirs.model}" if theirs.key else theirs.model
            rows.append([title, *self._published_cells(theirs, names)])
        for key, row in table.rows.items():
            if any(differences := [self._minus_paper(key, column) for column in columns]):
                rows.append([f"{row.title}, minus paper", *differences])
        return ["Model", *(column.title for column in columns)], rows

    def _our_cells(self, row: Row) -> list[Content]:
        title, table = row.title, self._table
        if GOLD_FEATS in self._feats_read([row]):
            title += f" ({GOLD_FEATS})"
        cells = [row.cell(column) for column in table.columns]
        return [title, *(score_cell(self._store, cell, table.shows_deviations) for cell in cells)]

    def _published_cells(self, row: PublishedRow | None, names: Sequence[str]) -> list[Content]:
        if row is None:
            return _padded([], len(names))
        cells: list[Content] = []
        for place in map(self._theirs.columns.index, names):
            found = {"": row.scores[place : place + 1], "sd": row.deviations[place : place + 1]}
            parts = {key: v for key, values in found.items() for v in values if not math.isnan(v)}
            text = " ".join(f"± {v:.2f}" if key else f"{v:.2f}" for key, v in parts.items())
            cells.append(Number(text, parts) if parts else "n/a")
        return cells

    def _is_comparable(self, column: TableColumn) -> bool:
        """Say whether our scores are on the paper's own data, and may be subtracted from its."""
        runs = self._examples
        is_same = all(d in runs and is_papers_data(runs[d], d) for d in column.datasets)
        return is_same and self._has_scores

    def _minus_paper(self, key: str, column: TableColumn) -> Content:
        ours = self._table.rows[key].cell(column).scores(self._store)
        theirs = self._theirs.score(key, column.published)
        if not ours or theirs is None or not self._is_comparable(column):
            return ""
        return signed_cell(round(mean(ours), 2) - theirs)

    def _notes(self) -> list[Text]:
        notes: list[Text] = [*skip_reasons(self._store, self._table.jobs())]
        if self._is_sample:
            notes.append(strong(NO_EVIDENCE))
        if not self._table.shows_deviations:  # These are the runs of earlier tables.
            notes += [*self._inputs(), *self._against_trivial()]
        return [*notes, *map(marked, [*self._table.notes, *self._theirs.notes])]

    def _data(self) -> str:
        """Say which corpora our scores are on, and which the published ones are on."""
        tests = dict.fromkeys(column.test for column in self._table.columns)
        ours = [describe_corpus(run, dataset, tests) for dataset, run in self._examples.items()]
        sentences = [f"Our data: {'; '.join(dict.fromkeys(ours))}."] if ours else []
        if waiting := [each.title for each in self._table.datasets if each not in self._examples]:
            sentences.append(f"We have no run on {', '.join(waiting)}.")
        if corpus := self._theirs.corpus:
            size = self._theirs.train_sentences
            theirs = f"{corpus}, with {size:,} training sentences" if size else corpus
            sentences.append(f"The published figures are on {theirs}.")
            if not all(is_papers_data(run, dataset) for dataset, run in self._examples.items()):
                sentences.append("The data differ, so our scores cannot be compared with those.")
        return " ".join(sentences)

    def _inputs(self) -> list[str]:
        if feats := self._feats_read(list(self._table.rows.values())):
            return [f"Morphology reads {', or '.join(feats)}."]
        for job, run in self._runs.items():
            if job.recipe.variant == BASELINE and not job.recipe.user_settings:
                inputs, scorer = ", ".join(describe_inputs(run)), run.config.training.scorer
                return [f"Our Baseline reads: {inputs}. The scorer is {scorer}."]
        return []

    def _feats_read(self, rows: Sequence[Row]) -> list[str]:
        recipes = [recipe for row in rows for recipe in row.recipes.values()]
        found = (
            describe_feats(run, job.recipe.dataset)
            for job, run in self._runs.items()
            if job.recipe in recipes
        )
        return list(dict.fromkeys(filter(None, found)))

    def _against_trivial(self) -> list[Text]:
        """Return a warning if any score is not above the trivial baseline's."""
        failures = []
        for row in self._table.rows.values():
            for column in (column for column in self._table.columns if len(column.datasets) == 1):
                cell = row.cell(column)
                if scores := cell.scores(self._store):
                    trivial = cell.runs(self._store)[0][0].tests[cell.test].trivial
                    if mean(scores) <= trivial.get(cell.metric, 0):
                        failures.append(f"{row.title} ({column.title})")
        text = f"Not above a trivial baseline without a network: {', '.join(failures)}."
        return [strong(text)] if failures else []


def _padded(cells: Sequence[Content], length: int) -> list[Content]:
    return [*cells, *("" for _ in range(length - len(cells)))]
