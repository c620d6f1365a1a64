"""He and Choi's Figures 3 to 7, and the plot of the layer sweep.

Figures 3, 4 and 6 show panels that are made from the models once, and stored. The others need only
results. Each `figureN` collects the numbers, and a `_draw` function plots them.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Token
from elit_bert.reproduce import he_choi
from elit_bert.reproduce.datasets import (
    BASELINE,
    BERT_ONLY,
    IN_DOMAIN,
    OUT_OF_DOMAIN,
    Dataset,
    Recipe,
    Splits,
)
from elit_bert.reproduce.profiles import PAPER
from elit_bert.reproduce.report.document import Block, FigureBlock, Notes, Text, marked, strong
from elit_bert.reproduce.report.tables import NO_EVIDENCE, skip_reasons
from elit_bert.reproduce.results import Job, Result
from elit_bert.reproduce.runner import Panel, read_figure_data
from elit_bert.reproduce.statistics import Cell
from elit_bert.reproduce.study import Study
from elit_bert.storage.files import atomic_path
from elit_bert.visualize.figure import draw_arcs
from elit_bert.visualize.layout import DrawnArc

if TYPE_CHECKING:
    from elit_bert.models.model import Model
    from elit_bert.models.network_model import NetworkModel


_AVERAGED_LENGTH = 30
# The sentences of the paper's Figures 4 and 6. The English tags and lemmas are model-labelled.
CHINESE_EXAMPLE = (
    "向",
    "伊朗",
    "出口",
    "年",
    "产",
    "二十万",
    "吨",
    "纯",
    "碱",
    "成套",
    "设备",
    "。",
)
_ENGLISH_EXAMPLE = (
    "Share/share/NN earnings/earnings/NNS are/be/VBP reported/report/VBN on/on/IN a/a/DT "
    "fully/fully/RB diluted/dilute/VBN basis/basis/NN ,/,/, by/by/IN company/company/NN "
    "tradition/tradition/NN ././."
)

_COMPARED = (BASELINE, BERT_ONLY)
_BERT_IS_DARKER = {"en": False, "zh": True}  # on the diagonal of the paper's Figure 3
_LENGTH_GROUPS = [range(first, first + 10) for first in range(1, 50, 10)]
_MIN_LABEL_EDGES = 20
_TOP_LABELS = 5

# Just the glyphs of Figure 4, so that it looks the same on a machine without Chinese fonts.
CHINESE_FONT = Path(__file__).with_name("fonts") / "figure4.otf"
BLUE, RED, GREY = "#2166ac", "#c0392b", "#555555"  # As in the paper: the Baseline, then BERT.
LabelledEdge = tuple[int, int, str]  # head, dependent, label


class _Curve(NamedTuple):
    """One line of a plot."""

    name: str
    values: Sequence[float]
    colour: str
    dashed: bool = False


def attention_jobs(study: Study, languages: Sequence[str]) -> list[Job]:
    """List the taggers with self-attention that Figures 3 and 4 compare."""
    profile, jobs = study.profile, []
    for language in languages:
        for variant in (BASELINE, BERT_ONLY):
            recipe = Recipe("tagger", profile.corpora.tagging[language], variant, study.has_subset)
            config = profile.config(recipe, 1)
            changes: dict[str, object] = {"encoder.attention_size": 2 * config.encoder.size}
            if config.inputs.flair_forward != "none":  # The paper's run reads Flair alone.
                changes |= {"inputs.words": False, "inputs.vectors": "none"}
            jobs.append(Job(recipe.changed("attention", changes), study.seeds[0]))
    return jobs


def graph_jobs(study: Study, datasets: Sequence[Dataset], seeds: Sequence[int]) -> list[Job]:
    """List the runs of Table 5 that Figures 5 to 7 compare."""
    recipes = [Recipe("graph", dataset, variant) for dataset in datasets for variant in _COMPARED]
    return [Job(recipe, seed) for recipe in recipes for seed in seeds]


def average_attention(model: "Model", splits: Splits) -> Panel:
    """Average a tagger's attention over test sentences of 30 words, or of the nearest length."""
    test = splits.parts[IN_DOMAIN]
    length = min(Counter(map(len, test)), key=lambda n: (abs(n - _AVERAGED_LENGTH), n))
    chosen = [Sentence.from_forms(s.forms) for s in test if len(s) == length]
    weights = np.mean([_attention(model, sentence) for sentence in chosen], axis=0)
    return Panel(weights=_rounded(weights), sentences=len(chosen))


def chinese_example(train: Iterable[Sentence]) -> list[str]:
    """Return the words of Figure 4, with an ASCII full stop if the training data has no other."""
    *words, stop = CHINESE_EXAMPLE
    return [*words, stop if any(stop in sentence.forms for sentence in train) else "."]


def example_attention(model: "Model", splits: Splits) -> Panel:
    """Tag the sentence of Figure 4, and return its tags and attention."""
    (tagged,) = model.predict([chinese_example(splits.parts["train"])])
    weights = _rounded(_attention(model, tagged))
    return Panel(words=tagged.forms, tags=[token.xpos for token in tagged], weights=weights)


def example_graph(model: "Model", _: Splits) -> Panel:
    """Parse the sentence of Figure 6, and return its edges."""
    cells = [word.split("/") for word in _ENGLISH_EXAMPLE.split()]
    (parsed,) = model.predict([Sentence([Token(f, lemma, xpos=tag) for f, lemma, tag in cells])])
    edges = [(e.head, n, e.label) for n, token in enumerate(parsed, 1) for e in token.word_edges]
    return Panel(words=parsed.forms, edges=edges)


def _attention(model: "Model", sentence: Sentence) -> np.ndarray:
    """Return the tagger's attention weights: [word, word attended to]."""
    return cast("NetworkModel", model).attention(sentence)


def _rounded(weights: np.ndarray) -> list[list[float]]:
    return [[round(value, 4) for value in row] for row in weights.tolist()]


def _figure_path(study: Study, key: str) -> Path:
    return study.folder / "figures" / f"{key}.png"


def _figure_blocks(
    study: Study,
    key: str,
    jobs: Sequence[Job],
    description: str,
    remarks: Sequence[Text] = (),
    panels: Sequence[tuple[Job, Result, Panel]] = (),
) -> list[Block]:
    """Lay out a drawn figure and its notes. With `panels`, only their runs are described."""
    results = [result for _, result, _ in panels] or list(study.finished(jobs).values())
    notes: list[Text] = [*skip_reasons(study, jobs), *remarks]
    if any(result.still_rising for result in results):
        notes.append("The dev score of some of these models was still rising when training ended.")
    if any(result.data.is_sample for result in results):
        notes.append(strong(NO_EVIDENCE))
    picture = FigureBlock(_figure_path(study, key), description)
    return [picture, Notes(notes)] if notes else [picture]


def _not_drawn(study: Study, jobs: Sequence[Job]) -> list[Block]:
    notes = skip_reasons(study, jobs)
    if study.finished(jobs):
        notes.append("The figure is not drawn, since some of its models have yet to be run.")
    return [Notes(notes)] if notes else []


def _stored_panels(study: Study, key: str, jobs: Sequence[Job]) -> list[tuple[Job, Result, Panel]]:
    """Return a figure's stored panels; none if their runs have been replaced since."""
    if (stored := read_figure_data(study, key)) is None:
        return []
    runs = {job: run for job in jobs if job.name in stored.panels and (run := study.result(job))}
    if not stored.is_made_from(runs.values()):
        return []
    return [(job, result, stored.panels[job.name]) for job, result in runs.items()]


def _compared_runs(study: Study, dataset: Dataset) -> list[list[Result]]:
    r"""Return the results of the Baseline and of \ BERT, if both have some."""
    recipes = [Recipe("graph", dataset, variant) for variant in _COMPARED]
    sides = [list(study.results(recipe, study.seeds).values()) for recipe in recipes]
    return sides if all(sides) else []


def _tagger_title(job: Job, result: Result) -> str:
    inputs = result.config.inputs
    words = "word table" if inputs.vectors == "none" else inputs.vectors
    name = "BERT" if job.recipe.variant.bert else "Flair" if not inputs.words else words
    return f"{he_choi.LANGUAGES[job.recipe.dataset.language]}: {name}"


def figure3(study: Study, jobs: Sequence[Job]) -> list[Block]:
    """Draw Figure 3: each tagger's average attention."""
    if not (panels := _stored_panels(study, "figure3", jobs)):
        return _not_drawn(study, jobs)
    matrices = {_tagger_title(job, result): panel.weights for job, result, panel in panels}
    _draw_attention(_figure_path(study, "figure3"), matrices)
    notes = [
        f"{_tagger_title(job, result)}. A word's mean weight on itself is "
        f"{np.diagonal(panel.weights).mean():.2f}, in {panel.sentences} sentences of "
        f"{len(panel.weights)} words. The accuracy is {result.tests[IN_DOMAIN].scores['xpos']:.2f}."
        for job, result, panel in panels
    ]
    remarks: list[Text] = [*map(strong, compare_attention(study, jobs)), *notes]
    return _figure_blocks(
        study, "figure3", jobs, "Average attention of each tagger", remarks, panels
    )


def compare_attention(study: Study, jobs: Sequence[Job]) -> list[str]:
    """Say for each language whether Figure 3's darker diagonal is the one that the paper has."""
    sentences = []
    panels = _stored_panels(study, "figure3", jobs)
    for language, name in he_choi.LANGUAGES.items():
        own_weights = {  # by whether the tagger reads BERT
            job.recipe.variant.bert: round(float(np.diagonal(panel.weights).mean()), 2)
            for job, _, panel in panels
            if job.recipe.dataset.language == language
        }
        if len(own_weights) < 2:
            continue
        higher = _BERT_IS_DARKER[language]
        agrees = own_weights[higher] > own_weights[not higher]
        sentences.append(
            f"In {name}, our one seed {'agrees' if agrees else 'disagrees'} with the paper, "
            f"where {'BERT' if higher else 'Flair'} has the higher weight on the word itself: ours "
            f"is {own_weights[True]:.2f} with BERT and {own_weights[False]:.2f} without."
        )
        if language == "en" and study.profile.flair != PAPER.flair:
            sentences.append("Our far weaker Flair may be the cause.")
    return sentences


def figure4(study: Study, jobs: Sequence[Job]) -> list[Block]:
    """Draw Figure 4: the Chinese taggers' attention in one sentence."""
    if not (panels := _stored_panels(study, "figure4", jobs)):
        return _not_drawn(study, jobs)
    taggers = {_tagger_title(job, result): (p.tags, p.weights) for job, result, p in panels}
    draw_sentence_attention(_figure_path(study, "figure4"), panels[0][2].words, taggers)
    notes = ["The paper's section 5.1 once says Flair for fastText."]
    if not jobs[0].recipe.dataset.is_papers_own:
        notes.append(
            "The example is in simplified script, and UD Chinese GSD in traditional. Its full stop "
            "is written as the training data writes it."
        )
    return _figure_blocks(
        study, "figure4", jobs, "Attention in one Chinese sentence", notes, panels
    )


def _test_title(result: Result, dataset: Dataset, test: str) -> str:
    other = "" if result.data.is_sample else f" ({dataset.ood_title})"
    return f"{result.data.title},\n" + (
        "in domain" if test == IN_DOMAIN else f"out of domain{other}"
    )


def figure5(study: Study, jobs: Sequence[Job]) -> list[Block]:
    """Draw Figure 5: the F1 of semantic parsing by sentence length."""
    panels = {}
    for test in (IN_DOMAIN, OUT_OF_DOMAIN):
        for dataset in study.profile.corpora.graphs.values():
            recipes = [Recipe("graph", dataset, variant) for variant in _COMPARED]
            if sides := _compared_runs(study, dataset):
                panels[_test_title(sides[0][0], dataset, test)] = [
                    _by_length(study, Cell((recipe,), study.seeds, test, metric), colour)
                    for metric in ("lf", "uf")
                    for recipe, colour in zip(recipes, (BLUE, RED), strict=True)
                ]
    if not panels:
        return _not_drawn(study, jobs)
    ticks = [f"{lengths[0]}-{lengths[-1]}" for lengths in _LENGTH_GROUPS]
    _draw_curves(_figure_path(study, "figure5"), ticks, ("words in the sentence", "F1"), panels)
    notes = ["The paper's caption says LAS and UAS for LF and UF."]
    return _figure_blocks(study, "figure5", jobs, "F1 by sentence length", notes)


def _by_length(study: Study, cell: Cell, colour: str) -> _Curve:
    means = [_mean_score(study, cell._replace(lengths=lengths)) for lengths in _LENGTH_GROUPS]
    name = f"{cell.recipes[0].variant.title}, {cell.metric.upper()}"
    return _Curve(name, means, colour, dashed=cell.metric == "uf")


def _mean_score(study: Study, cell: Cell) -> float:
    scores = cell.scores(study)
    return mean(scores) if scores else math.nan


def figure6(study: Study, jobs: Sequence[Job]) -> list[Block]:
    """Draw Figure 6: two parsers' graphs of one sentence."""
    if not (panels := _stored_panels(study, "figure6", jobs)):
        return _not_drawn(study, jobs)
    graphs = {job.recipe.variant.title: panel.edges for job, _, panel in panels}
    _draw_graphs(_figure_path(study, "figure6"), panels[0][2].words, graphs)
    notes: list[Text] = [
        f"The labels are those of {panels[0][1].data.title}, and any input tags are "
        "model-labelled.",
        marked(
            "In the paper, only \\ BERT gave the edge from `reported` to `tradition` its right "
            "label, PSD's CRIT."
        ),
    ]
    return _figure_blocks(
        study, "figure6", jobs, "Two parsers' graphs of one sentence", notes, panels
    )


def figure7(study: Study, jobs: Sequence[Job]) -> list[Block]:
    """Draw Figure 7: the labels that gain most and least from BERT."""
    dataset, panels = study.profile.corpora.ablation, {}
    sides = _compared_runs(study, dataset)
    for test in (IN_DOMAIN, OUT_OF_DOMAIN) if sides else ():
        baseline, bert = (_label_scores(results, test) for results in sides)
        gaps = {label: bert[label] - baseline[label] for label in baseline if label in bert}
        ranked = sorted(gaps, key=gaps.__getitem__, reverse=True)
        shown = dict.fromkeys([*ranked[:_TOP_LABELS], *ranked[-_TOP_LABELS:]])
        panels[_test_title(sides[0][0], dataset, test)] = {label: gaps[label] for label in shown}
    if not panels:
        return _not_drawn(study, jobs)
    _draw_label_gaps(_figure_path(study, "figure7"), panels)
    notes = [
        f"The figure has the {_TOP_LABELS} labels that gain most and the {_TOP_LABELS} that gain "
        f"least, among those with at least {_MIN_LABEL_EDGES} gold edges."
    ]
    if not dataset.is_papers_own:
        notes.append(
            "Many enhanced UD labels name a preposition or a conjunction, as obl:by does, and the "
            "paper's labels do not. The Baseline reads that word's lemma, while \\ BERT must "
            "recover it from BERT's vectors."
        )
    return _figure_blocks(study, "figure7", jobs, "The gain of BERT by label", notes)


def _label_scores(results: Sequence[Result], test: str) -> dict[str, float]:
    """Return each frequent label's F1, averaged over seeds."""
    scores: dict[str, list[float]] = {}
    for result in results:
        for label, (matched, gold, predicted) in result.tests[test].label_counts().items():
            if gold >= _MIN_LABEL_EDGES:
                scores.setdefault(label, []).append(200 * matched / (gold + predicted))
    return {label: mean(map(float, by_seed)) for label, by_seed in scores.items()}


def layer_figure(study: Study, jobs: Sequence[Job]) -> list[Block]:
    """Draw each task's test score by BERT's layer."""
    panels = {}
    for table in he_choi.layer_sweep(study):
        (column,) = table.columns
        means = [_mean_score(study, row.cell(column)) for row in table.rows.values()]
        if sum(not math.isnan(score) for score in means) > 1:
            panels[f"{table.title}: {column.title}"] = [_Curve("", means, RED)]
    if not panels:
        return []
    ticks = list(map(str, study.profile.swept_layers))
    _draw_curves(_figure_path(study, "layers"), ticks, ("BERT's layer", "test score"), panels)
    return [FigureBlock(_figure_path(study, "layers"), "Test scores by BERT's layer")]


def _new_figure(count: int, width: float, height: float, columns: int) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=100, metadata={"Software": None})


def _heat_map(axes: Any, title: str, weights: Sequence[Sequence[float]], top: float) -> Any:
    axes.set_title(title, fontsize=10)
    extent = (0.5, len(weights) + 0.5, len(weights) + 0.5, 0.5)  # Words count from 1.
    # A square-root scale keeps small weights visible beside a strong diagonal.
    return axes.imshow(weights, cmap="Blues", extent=extent, norm=PowerNorm(0.5, 0, top))


def _draw_attention(path: Path, matrices: Mapping[str, Sequence[Sequence[float]]]) -> None:
    figure, panels = _new_figure(len(matrices), 4.3, 3.9, columns=2)
    top = max(float(np.max(weights)) for weights in matrices.values())
    for axes, (title, weights) in zip(panels, matrices.items(), strict=True):
        image = _heat_map(axes, title, weights, top)
        axes.set(xlabel="word attended to", ylabel="word being tagged")
    figure.colorbar(image, ax=panels, shrink=0.6, label="mean weight")
    _save(figure, path)


def draw_sentence_attention(
    path: Path,
    words: Sequence[str],
    taggers: Mapping[str, tuple[Sequence[str], Sequence[Sequence[float]]]],
) -> None:
    """Draw a heat map for each tagger, given its predicted tags and its attention weights."""
    figure, panels = _new_figure(len(taggers), 5.4, 5.2, columns=2)
    font, places = FontProperties(fname=CHINESE_FONT, size=11), range(1, len(words) + 1)
    for axes, (title, (tags, weights)) in zip(panels, taggers.items(), strict=True):
        image = _heat_map(axes, title, weights, 1)
        axes.set_yticks(places, words)
        for label in axes.get_yticklabels():
            if not label.get_text().isascii():  # The Chinese font has no ASCII.
                label.set_fontproperties(font)
        axes.set_xticks(places, tags, rotation=90, parse_math=False)
        axes.set_xlabel("word attended to, by its predicted tag")
    figure.colorbar(image, ax=panels, shrink=0.6, label="weight")
    _save(figure, path)


def _draw_curves(
    path: Path,
    ticks: Sequence[str],
    labels: tuple[str, str],
    curves: Mapping[str, Sequence[_Curve]],
) -> None:
    figure, panels = _new_figure(len(curves), 4.4, 3.5, columns=3)
    for axes, (title, its_curves) in zip(panels, curves.items(), strict=True):
        for name, values, colour, dashed in its_curves:
            axes.plot(ticks, values, "o--" if dashed else "o-", color=colour, label=name, ms=4)
        axes.set_title(title, fontsize=10)
        axes.set(xlabel=labels[0], ylabel=labels[1])
        axes.grid(alpha=0.3)
    if len(its_curves) > 1:
        figure.legend(handles=axes.lines[:], loc="outside lower center", ncols=4, frameon=False)
    _save(figure, path)


def _draw_graphs(
    path: Path, words: Sequence[str], graphs: Mapping[str, Sequence[LabelledEdge]]
) -> None:
    """Draw each parser's arcs. Edges that not all parsers have are coloured."""
    figure, panels = _new_figure(len(graphs), 0.85 * len(words), 3.3, columns=1)
    shared = set.intersection(*map(set, graphs.values()))
    for axes, (title, edges), own in zip(panels, graphs.items(), (BLUE, RED), strict=False):
        draw_arcs(axes, words, {DrawnArc(*edge): GREY if edge in shared else own for edge in edges})
        axes.set_title(title, loc="left", color=own)
    _save(figure, path)


def _draw_label_gaps(path: Path, gaps: Mapping[str, Mapping[str, float]]) -> None:
    figure, panels = _new_figure(len(gaps), 5.6, 4, columns=2)
    for axes, (title, by_label) in zip(panels, gaps.items(), strict=True):
        values, places = list(by_label.values()), range(len(by_label))
        bars = axes.barh(places, values, color=[RED if value > 0 else BLUE for value in values])
        axes.bar_label(bars, fmt="%+.1f", padding=2, fontsize=8)
        axes.set_yticks(places, list(by_label), parse_math=False)
        axes.invert_yaxis()
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.use_sticky_edges = False
        axes.margins(x=0.15)
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("LF of \\ BERT minus LF of the Baseline")
    _save(figure, path)
