"""A table's part as report blocks: our scores beside the published ones, and the gaps."""

import math
from collections.abc import Iterable, Sequence
from statistics import mean, stdev

from elit_bert.reproduce.comparisons import compare
from elit_bert.reproduce.he_choi.tables import Column, Part, Row
from elit_bert.reproduce.published import PublishedRow, published
from elit_bert.reproduce.report.descriptions import describe_data, describe_model, describe_seeds
from elit_bert.reproduce.report.document import Block, Grid, Heading, Notes
from elit_bert.reproduce.results import Result
from elit_bert.reproduce.running.trivial import DESCRIPTIONS
from elit_bert.reproduce.study import Study

NO_EVIDENCE = (
    "The shipped sample only shows that the code runs: it is no evidence about the papers."
)
NOT_RUN = "not run"


def scores_by_seed(study: Study, part: Part, row: Row, column: Column) -> list[float]:
    """A seed counts once it has run on each of the column's datasets."""
    found = [study.results(part.recipe(row, dataset), part.seeds) for dataset in column.datasets]
    tests = [
        [by_seed[s].tests[column.test] for by_seed in found if s in by_seed] for s in part.seeds
    ]
    return [
        mean(test.scores[column.metric] for test in of_seed)
        for of_seed in tests
        if len(of_seed) == len(found) and all(column.metric in test.scores for test in of_seed)
    ]


def skip_reasons(study: Study, names: Iterable[str]) -> list[str]:
    reasons = (study.skipped[name] for name in names if name in study.skipped)
    return [f"Skipped: {reason}." for reason in dict.fromkeys(reasons)]


class Section:
    def __init__(self, study: Study, part: Part) -> None:
        self._study, self._part, self._published = study, part, published(part.key)
        self._tests = list(dict.fromkeys(column.test for column in part.columns))
        # Any one result of each dataset speaks for its data.
        self._examples = {
            job.recipe.dataset: result for job in part.jobs() if (result := study.result(job))
        }
        self._is_sample = any(result.data.is_sample for result in self._examples.values())
        self._is_own = part.datasets[0].is_papers_own and not self._is_sample
        has_scores = any(row.scores for row in self._published.rows)
        self._has_paper_gaps = has_scores and not self._is_sample
        self._subtracted = part.columns if self._is_own and has_scores else []

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Heading(3, self._part.title), self._scores()]
        if (gaps := self._gaps()).rows:
            blocks.append(gaps)
        skipped = skip_reasons(self._study, (job.name for job in self._part.jobs()))
        notes = [*skipped, *self._comparability(), *self._published.notes, *self._against_trivial()]
        return [*blocks, Notes(notes)] if notes else blocks

    def _scores(self) -> Grid:
        part, theirs = self._part, self._published
        header = [
            "Model",
            *(column.title for column in part.columns),
            *(f"Paper {name}" for name in theirs.columns),
            *(f"{column.published} minus paper" for column in self._subtracted),
            "Run",
        ]
        rows = [self._trivial_row()] if self._examples else []
        rows += [self._our_row(row) for row in part.rows]
        ours = {row.key for row in part.rows}
        for row in theirs.rows if part.shows_others else ():
            if row.key not in ours:
                before, after = [""] * len(part.columns), [""] * (len(self._subtracted) + 1)
                rows.append([row.model, *before, *self._paper_cells(row), *after])
        return Grid(header, rows, has_remarks=True)

    def _trivial(self, column: Column) -> float | None:
        tests = [r.tests[column.test] for d, r in self._examples.items() if d in column.datasets]
        scores = [test.trivial[column.metric] for test in tests if column.metric in test.trivial]
        return mean(scores) if len(scores) == len(column.datasets) else None

    def _trivial_row(self) -> list[str]:
        scores = map(self._trivial, self._part.columns)
        data = (describe_data(result, d, self._tests) for d, result in self._examples.items())
        return [
            "Trivial",
            *(mean_and_deviation([] if score is None else [score]) for score in scores),
            *[""] * (len(self._published.columns) + len(self._subtracted)),
            f"{' / '.join(data)}; {DESCRIPTIONS[self._part.task]}; no seed",
        ]

    def _our_row(self, row: Row) -> list[str]:
        study, part = self._study, self._part
        scores = {column: scores_by_seed(study, part, row, column) for column in part.columns}
        differences = []
        for column in self._subtracted:
            paper = self._published.score(row.key, column.published)
            differences.append(
                f"{mean(scores[column]) - paper:+.2f}" if scores[column] and paper else ""
            )
        runs = []
        for dataset in part.datasets:
            if by_seed := study.results(part.recipe(row, dataset), part.seeds):
                result = next(iter(by_seed.values()))
                data = describe_data(result, dataset, self._tests)
                runs.append(f"{data}; {describe_model(result)}; {describe_seeds(by_seed)}")
        return [
            row.title,
            *map(mean_and_deviation, scores.values()),
            *self._paper_cells(self._published.row(row.key)),
            *differences,
            " / ".join(runs),
        ]

    def _paper_cells(self, row: PublishedRow | None) -> list[str]:
        blank = [math.nan] * len(self._published.columns)
        if row is None:
            return [""] * len(blank)
        cells = []
        for score, deviation in zip(row.scores or blank, row.deviations or blank, strict=True):
            words = (("", score), ("± ", deviation))
            cells.append(" ".join(f"{s}{v:.2f}" for s, v in words if not math.isnan(v)) or "n/a")
        return cells

    def _gaps(self) -> Grid:
        part, rows = self._part, []
        for first, second in part.compared_rows:
            for column in (column for column in part.columns if len(column.datasets) == 1):
                recipes = [part.recipe(row, column.datasets[0]) for row in (first, second)]
                found = compare(self._study, recipes, part.seeds, column.test, column.metric)
                if found is None:
                    continue
                gap = found.gap()
                low, high = gap.interval
                cells = [f"{gap.observed:+.2f}", f"{low:+.2f} to {high:+.2f}", f"{gap.p_value:.3f}"]
                rows.append([first.title, second.title, column.title, *cells])
                if self._has_paper_gaps:
                    one, other = (
                        self._published.score(r.key, column.published) for r in (first, second)
                    )
                    rows[-1].append(f"{one - other:+.2f}" if one and other else "")
        header = ["Model", "Against", "Score", "Gain", "95% interval", "p"]
        return Grid(header + ["Paper's gain"] * self._has_paper_gaps, rows)

    def _comparability(self) -> list[str]:
        if not self._examples:
            return []
        result, corpus = next(iter(self._examples.values())), self._published.corpus
        scored = f"Scorer: {result.config.training.scorer}."
        if result.config.inputs.tags == "none":
            scored += " The models read word forms only."
        if self._is_sample:
            return [f"**{NO_EVIDENCE}** {scored}"]
        if not corpus or self._study.profile.is_exact:
            return [scored]
        if not self._is_own:
            return [
                f"A stand-in for {corpus}: compare only the gains, which tend to be larger with "
                f"less data and training. {scored}"
            ]
        return [
            f"The paper's own corpus, but settings differ: {self._differences(result)}. {scored}"
        ]

    def _differences(self, result: Result) -> str:
        test, layers = result.tests[self._tests[0]], result.config.inputs.layers
        found = [f"a smaller network and {result.steps} steps, not Table 16"]
        if (whole := self._published.train_sentences) and result.data.train != whole:
            found.insert(0, f"{result.data.train:,} training sentences, not {whole:,}")
        if test.sentences < test.file_sentences:
            found.append(f"{test.sentences} of {test.file_sentences:,} test sentences")
        if layers != "last":
            found.append(f"BERT's {layers} layers, not the last")
        return "; ".join(found)

    def _against_trivial(self) -> list[str]:
        failures = [
            f"{row.title} ({column.title})"
            for row in self._part.rows
            for column in self._part.columns
            if (scores := scores_by_seed(self._study, self._part, row, column))
            and mean(scores) <= (self._trivial(column) or 0)
        ]
        return [f"**Not above the trivial baseline: {', '.join(failures)}.**"] if failures else []


def mean_and_deviation(scores: Sequence[float]) -> str:
    if not scores:
        return NOT_RUN
    return f"{mean(scores):.2f}" + (f" ± {stdev(scores):.2f}" if len(scores) > 1 else "")
