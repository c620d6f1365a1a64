"""Write a comparison's report as its runs finish: scores and gaps, also by label and by length."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

from elit_bert.corpus.columns import COLUMN_NAMES
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError
from elit_bert.parallel.workers import Cluster
from elit_bert.reproduce.comparison import RESULTS_FOLDER, ComparedModel, ComparisonRunner, Plan
from elit_bert.reproduce.report.document import (
    Block,
    Content,
    Grid,
    Heading,
    Notes,
    TextBlock,
    strong,
    to_text,
    write_page,
)
from elit_bert.reproduce.report.findings import INTERVALS
from elit_bert.reproduce.report.tables import (
    DEV_CURVES,
    count_cell,
    describe_model,
    describe_progress,
    explain_marks,
    gap_cell,
    mean_cell,
    p_cell,
    plain_cell,
    score_cell,
    write_tables,
)
from elit_bert.reproduce.results import COLUMN_METRICS, ResultStore
from elit_bert.reproduce.runner import run_on_workers
from elit_bert.reproduce.statistics import (
    NOT_RUN,
    Cell,
    ScoreDifference,
    difference,
    main_caveat,
    measure_difference,
)
from elit_bert.training.preparation import name_sources

log = logging.getLogger(__name__)

_REPORT_FILE = "report.md"
_TABLES = ("scores", "gaps", "other-gaps", "labels", "lengths", "models", "runs")
_LENGTHS = {f"{low}-{low + 9}": range(low, low + 10) for low in range(1, 50, 10)}
_LENGTHS["51+"] = range(51, sys.maxsize)
_GAP_HEADER = ["Score", "Model", "Against", "Gain (95% interval)", "p", "Verdict"]
_TITLES = {
    "ufeats": "UFeats",
    "lemma": "Lemma",
    "span_p": "Precision",
    "span_r": "Recall",
    "span_f": "Span F1",
}

Rows = Iterator[list[Content]]
Scores = dict[str, dict[str, dict[str, list[float]]]]  # by test set, row and metric; seed by seed


class _ComparisonReport:
    """A comparison's report. It reads the store each time, so it shows whatever has finished."""

    def __init__(self, plan: Plan, store: ResultStore) -> None:
        self._plan, self._store, self._models = plan, store, plan.models
        self._tests = {key: name_sources(part) for key, part in plan.splits.tests.items()}
        self._titles = _shown_titles(plan.splits.parts)
        self._first, *self._others = plan.models
        self._metric = self._first.metric

    @staticmethod
    def files_in(folder: Path) -> list[Path]:
        """List the files in a folder that `write` would replace."""
        tables = [f"{name}.{suffix}" for name in _TABLES for suffix in ("csv", "tex")]
        paths = [folder / name for name in (_REPORT_FILE, "report.html", *tables)]
        return [path for path in paths if path.exists()]

    def write(self) -> None:
        """Write the report as Markdown and HTML, and each table as CSV and LaTeX."""
        blocks = [*self.summary(), *self._breakdowns(), *self._details()]
        write_page(blocks, self._store.root / _REPORT_FILE)
        write_tables(blocks, self._store.root)

    def scores(self) -> Scores:
        """Return the finished seeds' scores, by test set, row and metric."""

        def of(model: ComparedModel, test: str) -> dict[str, list[float]]:
            found = {m: self._cell(model, test, m).scores(self._store) for m in self._metrics()}
            return {metric: by_seed for metric, by_seed in found.items() if by_seed}

        return {
            title: {model.title: of(model, test) for model in self._models}
            for test, title in self._tests.items()
        }

    def summary(self) -> list[Block]:
        """Lay out the two main tables: the scores and the gaps."""
        plan, main = self._plan, _title(self._metric)
        blocks: list[Block] = [Heading(1, f"Comparison of {self._first.recipe.task} models")]
        if lacking := describe_progress(self._store, plan.jobs):
            blocks.append(TextBlock(strong(lacking)))
        seeds = f"seed{'s' * (len(plan.seeds) > 1)} {', '.join(map(str, plan.seeds))}"
        header = ["Model", *map(_title, self._metrics())]
        text = f"A score is the mean ± the sample standard deviation over {seeds}."
        if self._others:
            header += [f"Gain ({main})", "p"]
            text += " A gain is over the first row, and has its 95% interval in brackets."
        blocks += self._section("scores", "Scores", text, header, self._score_rows)
        text = (
            "A model is better or worse if the whole interval lies on one side of zero. A verdict "
            "needs three seeds, and runs whose dev scores had stopped rising."
        )
        rows = partial(self._gap_rows, [self._metric])
        return blocks + self._section("gaps", "Gaps", text, _GAP_HEADER, rows)

    def _breakdowns(self) -> list[Block]:
        main, titles = _title(self._metric), [model.title for model in self._models]
        text = (
            f"This is the F1 of each label that {main} judges, the most frequent first. The score "
            "of a rare label is mostly chance."
        )
        header = ["Label", "In gold", *titles]
        blocks = self._section("labels", "By label", text, header, self._label_rows)
        text = f"This is {main} by the number of words in the sentence."
        header = ["Words", "Sentences", *titles, *(f"Gain of {title}" for title in titles[1:])]
        blocks += self._section("lengths", "By length", text, header, self._length_rows)
        text = "Even between equal models, about one gap in twenty is significant by chance."
        rows = partial(self._gap_rows, [m for m in self._metrics() if m != self._metric])
        return blocks + self._section("other-gaps", "Gaps in other scores", text, _GAP_HEADER, rows)

    def _section(
        self, name: str, title: str, text: str, header: list[str], rows: Callable[[str], Rows]
    ) -> list[Block]:
        """Lay out one table for all test sets, with a column for the set if there are several."""
        if len(self._tests) == 1:
            listed = [row for test in self._tests for row in rows(test)]
        else:
            header = ["Test set", *header]
            listed = [[self._titles[test], *row] for test in self._tests for row in rows(test)]
        grid = Grid(name, title, header, listed, " ".join(self._describe_data()), [text])
        return [Heading(2, title), TextBlock(" ".join([text, *explain_marks(grid)])), grid]

    def _score_rows(self, test: str) -> Rows:
        for model in self._models:
            cells = [self._cell(model, test, metric) for metric in self._metrics()]
            row: list[Content] = [model.title, *(score_cell(self._store, cell) for cell in cells)]
            if self._others:
                is_first = model is self._first
                gap = None if is_first else self._gap(model, self._first, test, self._metric)
                row += [gap_cell(gap), p_cell(gap)]
            yield row

    def _gap_rows(self, metrics: Sequence[str], test: str) -> Rows:
        for metric in metrics:
            for earlier, later in combinations(self._models, 2):
                if gap := self._gap(later, earlier, test, metric):
                    names = [_title(metric), later.title, earlier.title]
                    yield [*names, gap_cell(gap), p_cell(gap), _verdict(gap)]

    def _label_rows(self, test: str) -> Rows:
        in_gold: Counter[str] = Counter()
        columns = []
        for model in self._models:
            by_label: dict[str, list[float]] = {}
            runs = self._store.results(model.recipe, self._plan.seeds).values()
            for run in runs if model.metric == self._metric else ():
                for label, counts in run.tests[test].label_counts().items():
                    matched, in_gold[label], predicted = counts.tolist()
                    f1 = 200 * matched / (in_gold[label] + predicted)
                    by_label.setdefault(label, []).append(f1)
            columns.append((by_label, "n/a" if runs else NOT_RUN))
        for label, count in in_gold.most_common():
            cells = [mean_cell(its[label]) if label in its else note for its, note in columns]
            yield [label, count_cell(count), *cells]

    def _length_rows(self, test: str) -> Rows:
        for title, lengths in _LENGTHS.items():
            if count := sum(len(s) in lengths for s in self._plan.splits.parts[test]):
                cells = [self._cell(model, test, self._metric, lengths) for model in self._models]
                gaps = [
                    measure_difference(self._store, difference(cell, cells[0]))
                    for cell in cells[1:]
                ]
                scores = [score_cell(self._store, cell) for cell in cells]
                yield [title, count_cell(count), *scores, *map(gap_cell, gaps)]

    def _details(self) -> list[Block]:
        finished = self._store.finished(self._plan.jobs)
        models: dict[str, Sequence[Content]] = {}
        runs: list[list[Content]] = []
        for job, run in finished.items():
            title = job.recipe.variant.title
            given = ", ".join(COLUMN_NAMES[column] for column in run.given_columns)
            models[title] = [title, describe_model(run), given or "none"]
            training = [count_cell(run.steps), count_cell(round(run.seconds))]
            dev: list[Content] = [plain_cell(run.dev_score), DEV_CURVES[run.still_rising]]
            runs.append([title, str(job.seed), *dev, *training, job.name])
        of_models = ["Model", "Inputs and network", "Test columns read, besides FORM"]
        of_runs = ["Model", "Seed", "Best dev", "Dev curve", "Steps", "Seconds", "Run"]
        data = self._describe_data()
        model_grid = Grid("models", "Models", of_models, list(models.values()), " ".join(data))
        return [
            Heading(2, "Data and models"),
            Notes([*data, *explain_marks(model_grid)]),
            model_grid,
            Grid("runs", "Runs", of_runs, runs, " ".join(data)),
            Heading(2, "Method"),
            TextBlock(INTERVALS),
        ]

    def _describe_data(self) -> list[str]:
        splits, notes = self._plan.splits, []
        for key, part in splits.parts.items():
            if not part:
                notes.append("Dev: held out from the training data.")
                continue
            size = f"{len(part):,}"
            if len(part) < splits.file_sizes[key]:
                size += f" of its {splits.file_sizes[key]:,}"
            role = {"train": "Training", "dev": "Dev"}.get(key, "Test")
            if role == "Test" and (folds := self._plan.folds):
                notes.append(
                    f"Test: the same sentences in {folds} folds, each predicted by a model that "
                    "learned from the other folds."
                )
                continue
            notes.append(f"{role}: {self._titles[key]}, with {size} sentences.")
        return [*notes, f"The scorer is {self._first.config.training.scorer}."]

    def _metrics(self) -> list[str]:
        """List the main metric, and the others that some finished run has."""
        runs = self._store.finished(self._plan.jobs).values()
        found = {metric for run in runs for test in run.tests.values() for metric in test.scores}
        known = [metric for metrics in COLUMN_METRICS.values() for metric in metrics]
        return [metric for metric in known if metric in found or metric == self._metric]

    def _cell(
        self, model: ComparedModel, test: str, metric: str, lengths: range | None = None
    ) -> Cell:
        return Cell((model.recipe,), self._plan.seeds, test, metric, lengths)

    def _gap(
        self, model: ComparedModel, other: ComparedModel, test: str, metric: str
    ) -> ScoreDifference | None:
        terms = difference(self._cell(model, test, metric), self._cell(other, test, metric))
        return measure_difference(self._store, terms)


def _title(metric: str) -> str:
    return _TITLES.get(metric, metric.upper().replace("_", " "))


def _verdict(gap: ScoreDifference) -> str:
    if obstacle := main_caveat(gap):
        return f"no verdict: {obstacle}"
    if gap.low > 0:
        return "better"
    return "worse" if gap.high < 0 else "too close to call"


def _shown_titles(parts: dict[str, list[Sentence]]) -> dict[str, str]:
    """Name each split by its files, without folders. Different files of one name are numbered."""
    titles, paths_by_title = {}, defaultdict[str, list[str]](list)
    for key, part in parts.items():
        title, path = name_sources(part, with_folders=False), name_sources(part)
        if path not in (paths := paths_by_title[title]):
            paths.append(path)
        titles[key] = title if path == paths[0] else f"{title} ({paths.index(path) + 1})"
    return titles


def claim_folder(out: Path, force: bool) -> None:
    """Mark `out` as a comparison's folder. Refuse it if the report would replace other files."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out names a folder")
    marker = out / RESULTS_FOLDER / ".compare"
    if not (force or marker.exists()) and (taken := _ComparisonReport.files_in(out)):
        raise InputError(
            f"{taken[0]} is not from a comparison; choose another --out, or pass --force to "
            "replace it"
        )
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()


def run_comparison(
    runner: ComparisonRunner,
    cluster: Cluster | None,
    force: bool,
    show: Callable[[str], object] | None,
) -> Scores:
    """Run the unfinished jobs, rewriting the report after each, and return the scores."""
    jobs, report = runner.plan.jobs, _ComparisonReport(runner.plan, runner.store)
    # A result of other settings or data must not reach the report while its run is waiting.
    for job in jobs:
        if force or not runner.is_done(job):
            runner.discard(job, with_model=force)
    report.write()
    if cluster:
        run_on_workers(cluster, runner, jobs)
    for job in jobs:
        was_done = runner.is_done(job)
        runner.run(job)
        if not was_done:
            report.write()
    report.write()
    if show:
        show(to_text(report.summary()))
    log.info("wrote %s, with its tables as CSV and LaTeX", runner.store.root / _REPORT_FILE)
    return report.scores()
