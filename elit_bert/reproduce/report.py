"""Lay out our scores beside the published ones, as Markdown and for the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean

from elit_bert.reproduce.runner import Run, Scores, score
from elit_bert.reproduce.tables import VARIANTS, Part, Table, Variant, published_numbers
from elit_bert.reproduce.trivial import DESCRIPTIONS, predict_trivially

NO_EVIDENCE = (
    "The shipped sample only shows that the code runs: it is no evidence about the papers."
)
_NOT_RUN = "not run"


@dataclass
class Section:
    title: str
    header: list[str]
    rows: list[list[str]]  # The last cell says what was run.
    notes: list[str]

    def markdown(self) -> str:
        notes = [f"- {note}" for note in self.notes]
        return "\n".join(
            [f"### {self.title}", "", *_grid([self.header, *self.rows]), "", *notes, ""]
        )

    def text(self) -> str:
        """The last column goes below the table, which then fits a terminal."""
        grid = _grid([row[:-1] for row in (self.header, *self.rows)])
        runs = [f"  {row[0]}: {row[-1]}" for row in self.rows]
        return "\n".join([self.title, *grid, *runs, *(f"  * {note}" for note in self.notes), ""])


def build_section(table: Table, part: Part, runs: Mapping[Variant, Sequence[Run]]) -> Section:
    some_run = runs[VARIANTS[0]][0]
    splits, published = some_run.splits, published_numbers()[part.key]
    gold = splits.tests[part.test]
    trivial = score(gold, predict_trivially(table.task, splits.train, gold), part.scorer, splits)
    ours = {variant: _mean_scores(runs[variant], part) for variant in VARIANTS}
    theirs = {v: dict(zip(published["columns"], published[v.key], strict=True)) for v in VARIANTS}
    baseline = VARIANTS[0]

    # Each column: its heading, the trivial row, then the variants.
    columns = [["Model", "Trivial", *(variant.title for variant in VARIANTS)]]
    for metric in table.columns:
        cells = (_score(scores.get(metric)) for scores in (trivial, *ours.values()))
        columns.append([metric.upper().replace("_", " "), *cells])
    for name in published["columns"]:
        columns.append([f"Paper {name}", "", *(_score(theirs[v][name]) for v in VARIANTS)])
    for metric, name in table.columns.items() if not splits.is_sample else ():
        if part.dataset.is_papers_own:
            gaps = (_gap(ours[v].get(metric), theirs[v][name]) for v in VARIANTS)
            columns.append([f"{name} minus paper", "", *gaps])
        else:
            gains = (
                f"{_gap(ours[v].get(metric), ours[baseline].get(metric))} / "
                f"{_gap(theirs[v][name], theirs[baseline][name])}"
                for v in VARIANTS[1:]
            )
            columns.append([f"{name} gain, ours / paper", "", "", *gains])
    data = _describe_data(some_run, part)
    described = (f"{data}; {_describe_settings(runs[variant])}" for variant in VARIANTS)
    columns.append(["Run", f"{data}; {DESCRIPTIONS[table.task]}; no seed", *described])

    header, *rows = map(list, zip(*columns, strict=True))
    notes = [_comparability(some_run, part), published["note"], _verdict(table, trivial, ours)]
    return Section(part.title, header, rows, notes)


def _mean_scores(runs: Sequence[Run], part: Part) -> Scores:
    """The mean over seeds; nothing unless all of them have run."""
    position = list(runs[0].splits.tests).index(part.test)
    by_seed = [result["scores"][position] for run in runs if (result := run.stored_result())]
    if len(by_seed) < len(runs):
        return {}
    return {metric: mean(scores[metric] for scores in by_seed) for metric in by_seed[0]}


def _describe_data(run: Run, part: Part) -> str:
    splits = run.splits
    corpus = splits.title
    if part.other_test and not splits.is_sample:
        corpus += f", tested on {part.other_test}"
    sizes = f"{len(splits.train)} train, {len(splits.dev)} dev, {len(splits.tests[part.test])} test"
    return f"{corpus}, {sizes} sentences" + (f" ({splits.note})" if splits.note else "")


def _describe_settings(runs: Sequence[Run]) -> str:
    config, parts = runs[0].config, []
    inputs = config.inputs
    if inputs.words:
        parts.append(
            "word table learned from scratch" if inputs.vectors == "none" else inputs.vectors
        )
        parts += ["spelling"] if inputs.spelling_size else []
    if inputs.bert != "none":
        parts.append(f"{inputs.bert.removeprefix('google-bert/')} (layers: {inputs.layers})")
    seeds = ", ".join(str(run.seed) for run in runs)
    return (
        f"{' + '.join(parts)}; {runs[0].profile.preset} preset, BiLSTM {config.encoder.layers}x"
        f"{config.encoder.size}, {config.training.steps} steps; seed {seeds}"
    )


def _comparability(run: Run, part: Part) -> str:
    splits, published, config = run.splits, published_numbers()[part.key], run.config
    scored = f"Scorer: {part.scorer}; the models read word forms only."
    if splits.is_sample:
        return f"**{NO_EVIDENCE}** The paper used {published['corpus']}. {scored}"
    if not part.dataset.is_papers_own:
        return (
            f"A stand-in for {published['corpus']}: compare only the gain over the Baseline, "
            f"which tends to be larger with less training data. {scored}"
        )
    return (
        f"The paper's own corpus, but settings differ: {len(splits.train)} training sentences, "
        f"not {published['train_sentences']:,}; {len(splits.tests[part.test])} of "
        f"{splits.test_file_sizes[part.test]:,} test sentences; the {run.profile.preset} preset "
        f"and {config.training.steps} steps, not Table 16; BERT layers {config.inputs.layers}, "
        f"not the last. {scored}"
    )


def _verdict(table: Table, trivial: Scores, ours: Mapping[Variant, Scores]) -> str:
    failures = [
        f"{variant.title} ({metric.upper()})"
        for variant, scores in ours.items()
        for metric in table.columns
        if metric in scores and scores[metric] <= trivial[metric]
    ]
    if failures:
        return f"**Not above the trivial baseline: {', '.join(failures)}.**"
    return "Every model that ran beats the trivial baseline."


def _score(value: float | None) -> str:
    return _NOT_RUN if value is None else f"{value:.2f}"


def _gap(value: float | None, reference: float | None) -> str:
    return _NOT_RUN if value is None or reference is None else f"{value - reference:+.2f}"


def _grid(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled]
