"""A table as report blocks: our rows, the published ones below them, the gains, and the data."""

import math
from collections.abc import Sequence
from statistics import mean

from elit_bert.reproduce.alberti.tables import Column, Row, Table
from elit_bert.reproduce.datasets import Dataset
from elit_bert.reproduce.he_choi.sections import NO_EVIDENCE, mean_and_deviation, skip_reasons
from elit_bert.reproduce.published import published
from elit_bert.reproduce.report.descriptions import describe_data, describe_model, describe_seeds
from elit_bert.reproduce.report.document import Block, Grid, Heading, Notes
from elit_bert.reproduce.results import TAGS, Result
from elit_bert.reproduce.running.trivial import DESCRIPTIONS
from elit_bert.reproduce.study import Study


class Section:
    def __init__(self, study: Study, table: Table) -> None:
        self._study, self._table, self._published = study, table, published(table.key)
        self._results: dict[Dataset, list[Result]] = {}
        for dataset in table.datasets:
            if found := [r for row in table.rows.values() for r in self._runs(row, dataset)]:
                self._results[dataset] = found

    def blocks(self) -> list[Block]:
        table = self._table
        blocks: list[Block] = [Heading(3, table.title)] if table.title else []
        blocks.append(self._scores())
        if (gains := self._gains()).rows:
            blocks.append(gains)
        notes = [
            *skip_reasons(self._study, (job.name for job in table.jobs())),
            *self._comparability(),
            *table.notes,
            *map(self._describe_corpus, self._results),
            *self._published.notes,
        ]
        return [*blocks, Notes(notes)] if notes else blocks

    def _runs(self, row: Row, dataset: Dataset) -> list[Result]:
        return list(self._study.results(row.recipes[dataset], row.seeds).values())

    def _scores_by_seed(self, row: Row, column: Column) -> list[float]:
        runs = self._runs(row, column.dataset)
        return [run.tests[column.test].scores[column.metric + row.suffix] for run in runs]

    def _title(self, row: Row) -> str:
        stand_ins = (dataset for dataset in self._results if not dataset.is_papers_own)
        runs = (run for d in stand_ins for run in self._runs(row, d) if run.task == "transition")
        if any(run.config.transition.morph and run.data.feats == "gold FEATS" for run in runs):
            return f"{row.title} (gold FEATS)"
        return row.title

    def _scores(self) -> Grid:
        columns = self._table.columns
        rows = [self._trivial_row()] if self._results else []
        for key, row in self._table.rows.items():
            scores = [self._scores_by_seed(row, column) for column in columns]
            rows.append([self._title(row), *map(mean_and_deviation, scores), self._describe(row)])
            differences = [
                f"{mean(ours) - paper:+.2f}" if ours and paper and c.dataset.is_papers_own else ""
                for c, ours in zip(columns, scores, strict=True)
                for paper in [self._published.score(key, c.title)]
            ]
            if any(differences):
                rows.append([f"{row.title}, minus paper", *differences, ""])
        for theirs in self._published.rows:
            cells = ("n/a" if math.isnan(score) else f"{score:.2f}" for score in theirs.scores)
            rows.append([f"Paper: {theirs.model}", *cells, ""])
        return Grid(["Model", *(column.title for column in columns), "Run"], rows, has_remarks=True)

    def _trivial_row(self) -> list[str]:
        columns, (first, *_) = self._table.columns, self._table.rows.values()
        cells = []
        for column in columns:
            runs = self._runs(first, column.dataset)[:1]
            scores = [run.tests[column.test].trivial[column.metric + first.suffix] for run in runs]
            cells.append(mean_and_deviation(scores))
        return ["Trivial", *cells, DESCRIPTIONS["tagger" if columns[0].metric == TAGS else "tree"]]

    def _describe(self, row: Row) -> str:
        found = (self._study.results(recipe, row.seeds) for recipe in row.recipes.values())
        return " / ".join(
            dict.fromkeys(
                f"{describe_model(next(iter(by_seed.values())))}; {describe_seeds(by_seed)}"
                for by_seed in filter(None, found)
            )
        )

    def _gains(self) -> Grid:
        table, rows = self._table, []
        columns = [column for column in table.columns if column.metric != "uas"]
        for pair in table.pairs:
            if any(ours := [self._gain(pair, column) for column in columns]):
                rows.append([*(self._title(table.rows[key]) for key in pair), *ours])
                if any(theirs := [self._papers_gain(pair, column) for column in columns]):
                    rows.append(["the paper's gain", "", *theirs])
        return Grid(["Model", "Against", *(column.title for column in columns)], rows)

    def _gain(self, pair: tuple[str, str], column: Column) -> str:
        table = self._table
        if table.differs(pair, column) and (found := table.compare(self._study, pair, column)):
            gap = found.gap()
            return f"{gap.observed:+.2f} (p {gap.p_value:.3f})"
        return ""

    def _papers_gain(self, pair: tuple[str, str], column: Column) -> str:
        one, other = (self._published.score(key, column.title) for key in pair)
        return f"{one - other:+.2f}" if one and other and self._table.differs(pair, column) else ""

    def _comparability(self) -> list[str]:
        if any(results[0].data.is_sample for results in self._results.values()):
            return [f"**{NO_EVIDENCE}**"]
        if self._published.corpus and not all(d.is_papers_own for d in self._results):
            return [
                f"UD treebanks stand in for {self._published.corpus}, so their scores cannot be "
                "compared with the paper's."
            ]
        return []

    def _describe_corpus(self, dataset: Dataset) -> str:
        results = [result for result in self._results[dataset] if result.task == "transition"]
        tests = dict.fromkeys(c.test for c in self._table.columns if c.dataset == dataset)
        data = describe_data(self._results[dataset][0], dataset, tests)
        return "; ".join([data, *_what_is_read(results, dataset)]) + "."


def _what_is_read(results: Sequence[Result], dataset: Dataset) -> list[str]:
    if not results:
        return []
    config, owns = results[0].config, [result.config.transition for result in results]
    facts = [f"predicted {config.transition.tags.upper()}"]
    if readers := [result for result in results if result.config.transition.morph]:
        source = "the release's predicted FEATS" if dataset.is_papers_own else readers[0].data.feats
        facts.append(f"morph reads {source}")
    if all(own.swap for own in owns):
        facts.append("with swap")
    if config.inputs.vectors != "none":
        facts.append(f"first word embeddings and clusters from {config.inputs.vectors}")
    return [*facts, f"scorer {config.training.scorer}"]
