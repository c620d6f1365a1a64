"""Figures 3 to 7 and the plot of the layer sweep, from stored results."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import numpy as np

from elit_bert.reproduce.comparisons import compare
from elit_bert.reproduce.datasets import IN_DOMAIN, OUT_OF_DOMAIN, Dataset
from elit_bert.reproduce.he_choi import exhibits, tables
from elit_bert.reproduce.he_choi.exhibits import Panel
from elit_bert.reproduce.he_choi.sections import NO_EVIDENCE, NOT_RUN, scores_by_seed, skip_reasons
from elit_bert.reproduce.recipes import BASELINE, BERT_ONLY, Recipe
from elit_bert.reproduce.report import plots
from elit_bert.reproduce.report.descriptions import describe_data, describe_model
from elit_bert.reproduce.report.document import Block, Notes, Paragraph, Picture
from elit_bert.reproduce.results import Result
from elit_bert.reproduce.store import Job
from elit_bert.reproduce.study import Study

_COMPARED = (BASELINE, BERT_ONLY)
_LENGTH_GROUPS = [(first, first + 9) for first in range(1, 50, 10)]
_MIN_LABEL_EDGES = 20
_TOP_LABELS = 5


def graph_jobs(study: Study, datasets: Sequence[Dataset], seeds: Sequence[int]) -> list[Job]:
    """The runs of Table 5 that the figures compare."""
    recipes = [Recipe("graph", dataset, variant) for dataset in datasets for variant in _COMPARED]
    return [Job(recipe, seed) for recipe in recipes for seed in seeds]


def _path(study: Study, key: str) -> Path:
    return study.folder / "figures" / f"{key}.png"


def _shown(study: Study, key: str, jobs: Sequence[Job], caption: str | None) -> list[Block]:
    """The picture and its caption; without a caption, nothing was drawn."""
    notes = skip_reasons(study, (job.name for job in jobs))
    if caption is None:
        return [Paragraph(" ".join([f"{NOT_RUN.capitalize()}.", *notes]))]
    if any(result.data.is_sample for result in filter(None, map(study.result, jobs))):
        notes.append(f"**{NO_EVIDENCE}**")
    picture = Picture(_path(study, key), caption.partition(".")[0])
    return [picture, Paragraph(caption), *([Notes(notes)] if notes else [])]


def _stored_panels(study: Study, key: str, jobs: Sequence[Job]) -> list[tuple[Job, Result, Panel]]:
    exhibit = exhibits.read_exhibit(study, key)
    return [
        (job, result, exhibit.panels[job.name])
        for job in jobs
        if exhibit and job.name in exhibit.panels and (result := study.result(job))
    ]


def _tagger_title(job: Job, result: Result) -> str:
    inputs = result.config.inputs
    words = "word table" if inputs.vectors == "none" else inputs.vectors
    name = "BERT" if job.recipe.variant.bert else "Flair" if not inputs.words else words
    return f"{tables.LANGUAGES[job.recipe.dataset.language]}: {name}"


def figure3(study: Study, jobs: Sequence[Job]) -> list[Block]:
    if not (panels := _stored_panels(study, "figure3", jobs)):
        return _shown(study, "figure3", jobs, None)
    matrices = {_tagger_title(job, result): panel.weights for job, result, panel in panels}
    plots.draw_attention(_path(study, "figure3"), matrices)
    notes = [
        f"{_tagger_title(job, result)}: the mean of {panel.sentences} sentences of "
        f"{len(panel.weights)} words; a word's weight on itself is "
        f"{np.diagonal(panel.weights).mean():.2f}; "
        f"XPOS {result.tests[IN_DOMAIN].scores['xpos']:.2f}. "
        f"{describe_data(result, job.recipe.dataset)}; {describe_model(result)}; seed {job.seed}."
        for job, result, panel in panels
    ]
    caption = "Attention of the self-attention taggers, averaged over test sentences of one length."
    return [*_shown(study, "figure3", jobs, caption), Notes(notes)]


def figure4(study: Study, jobs: Sequence[Job]) -> list[Block]:
    if not (panels := _stored_panels(study, "figure4", jobs)):
        return _shown(study, "figure4", jobs, None)
    taggers = {_tagger_title(job, result): (p.tags, p.weights) for job, result, p in panels}
    plots.draw_sentence_attention(_path(study, "figure4"), panels[0][2].words, taggers)
    caption = (
        "Attention of Figure 3's Chinese taggers on the paper's own example. There, fastText took "
        "出口 (export) and 成套 (whole) for nouns, and BERT did not. The paper's section 5.1 once "
        "says Flair for fastText."
    )
    if not jobs[0].recipe.dataset.is_papers_own:
        caption += " The example is in simplified script, and UD Chinese GSD in traditional."
    return _shown(study, "figure4", jobs, caption)


def _test_title(result: Result, dataset: Dataset, test: str) -> str:
    other = "" if result.data.is_sample else f" ({dataset.ood_title})"
    return f"{result.data.title},\n" + (
        "in domain" if test == IN_DOMAIN else f"out of domain{other}"
    )


def figure5(study: Study, jobs: Sequence[Job]) -> list[Block]:
    panels = {}
    for test in (IN_DOMAIN, OUT_OF_DOMAIN):
        for dataset in study.profile.corpora.graphs.values():
            recipes = [Recipe("graph", dataset, variant) for variant in _COMPARED]
            curves = []
            for metric in ("lf", "uf"):
                if found := compare(study, recipes, study.seeds, test, metric):
                    sides = zip(_COMPARED, found[:2], (plots.BLUE, plots.RED), strict=True)
                    for variant, counts, colour in sides:
                        name, scores = (
                            f"{variant.title}, {metric.upper()}",
                            _by_length(counts, found.lengths),
                        )
                        curves.append(plots.Curve(name, scores, colour, dashed=metric == "uf"))
            if curves:
                result, *_ = study.results(recipes[0], study.seeds).values()
                panels[_test_title(result, dataset, test)] = curves
    if not panels:
        return _shown(study, "figure5", jobs, None)
    ticks = [f"{first}-{last}" for first, last in _LENGTH_GROUPS]
    plots.draw_curves(_path(study, "figure5"), ticks, ("words in the sentence", "F1"), panels)
    caption = (
        "Table 5's parsers by sentence length. The paper's caption says LAS and UAS for LF and UF."
    )
    return _shown(study, "figure5", jobs, caption)


def _by_length(counts: np.ndarray, lengths: np.ndarray) -> list[float]:
    sums = [counts[(first <= lengths) & (lengths <= last)].sum(0) for first, last in _LENGTH_GROUPS]
    return [100 * hits / total if total else math.nan for hits, total in sums]


def figure6(study: Study, jobs: Sequence[Job]) -> list[Block]:
    if not (panels := _stored_panels(study, "figure6", jobs)):
        return _shown(study, "figure6", jobs, None)
    graphs = {job.recipe.variant.title: panel.edges for job, _, panel in panels}
    plots.draw_graphs(_path(study, "figure6"), panels[0][2].words, graphs)
    caption = (
        "Table 5's parsers on the paper's own example. Edges that only one of them has are "
        f"coloured. The labels are those of {panels[0][1].data.title}, and any input tags are "
        "model-labelled. In the paper, only \\ BERT gave the edge from `reported` to `tradition` "
        "its right label, PSD's CRIT."
    )
    return _shown(study, "figure6", jobs, caption)


def figure7(study: Study, jobs: Sequence[Job]) -> list[Block]:
    dataset, panels = study.profile.corpora.ablation, {}
    sides = [
        list(study.results(Recipe("graph", dataset, v), study.seeds).values()) for v in _COMPARED
    ]
    for test in (IN_DOMAIN, OUT_OF_DOMAIN) if all(sides) else ():
        baseline, bert = (_label_scores(results, test) for results in sides)
        gaps = {label: bert[label] - baseline[label] for label in baseline if label in bert}
        ranked = sorted(gaps, key=gaps.__getitem__, reverse=True)
        shown = dict.fromkeys([*ranked[:_TOP_LABELS], *ranked[-_TOP_LABELS:]])
        panels[_test_title(sides[0][0], dataset, test)] = {label: gaps[label] for label in shown}
    if not panels:
        return _shown(study, "figure7", jobs, None)
    plots.draw_label_gaps(_path(study, "figure7"), panels)
    caption = (
        f"The {_TOP_LABELS} labels on which \\ BERT gains most over the Baseline in Table 5, and "
        f"the {_TOP_LABELS} on which it gains least. Blue marks a loss. Labels with fewer than "
        f"{_MIN_LABEL_EDGES} gold edges are left out."
    )
    return _shown(study, "figure7", jobs, caption)


def _label_scores(results: Sequence[Result], test: str) -> dict[str, float]:
    """Each frequent label's F1, averaged over seeds."""
    scores: dict[str, list[float]] = {}
    for result in results:
        for label, (matched, gold, predicted) in result.tests[test].label_counts().items():
            if gold >= _MIN_LABEL_EDGES:
                scores.setdefault(label, []).append(200 * matched / (gold + predicted))
    return {label: mean(map(float, by_seed)) for label, by_seed in scores.items()}


def layer_figure(study: Study, jobs: Sequence[Job]) -> list[Block]:
    panels = {}
    for part in tables.layer_sweep(study):
        (column,) = part.columns
        if any(scores := [scores_by_seed(study, part, row, column) for row in part.rows]):
            means = [mean(by_seed) if by_seed else math.nan for by_seed in scores]
            panels[f"{part.title}: {column.title}"] = [plots.Curve("", means, plots.RED)]
    if not panels:
        return []
    ticks = list(map(str, study.profile.swept_layers))
    plots.draw_curves(_path(study, "layers"), ticks, ("BERT's layer", "test score"), panels)
    caption = "Baseline \\ BERT, reading one layer of BERT-base. The paper reads the last."
    return _shown(study, "layers", jobs, caption)
