"""The layout of each table: which runs fill it, and which published numbers stand beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from elit_bert.reproduce.datasets import IN_DOMAIN, NEWS, OUT_OF_DOMAIN, TEXT, Dataset
from elit_bert.reproduce.profiles import LARGE_CASED, LARGE_UNCASED
from elit_bert.reproduce.recipes import BASELINE, BERT_ONLY, PLUS_BERT, VARIANTS, Recipe, Variant
from elit_bert.reproduce.store import Job
from elit_bert.reproduce.study import Study

LANGUAGES = {"en": "English", "zh": "Chinese"}


class Row(NamedTuple):
    key: str  # in the published table
    title: str
    variant: Variant
    encoder: str | None = None
    label: str = ""
    changes: tuple[tuple[str, Any], ...] = ()


class Column(NamedTuple):
    title: str
    published: str
    metric: str
    datasets: tuple[Dataset, ...]  # Several give their mean.
    test: str = IN_DOMAIN


@dataclass(frozen=True)
class Part:
    key: str  # of the published table
    title: str
    task: str
    rows: Sequence[Row]
    columns: Sequence[Column]
    seeds: Sequence[int]
    on_subset: bool = False
    pairs: Sequence[tuple[str, str]] = ()  # rows to compare; by default each with the Baseline
    shows_others: bool = True  # the published rows that are not run here

    def row(self, key: str) -> Row:
        return next(row for row in self.rows if row.key == key)

    def recipe(self, row: Row, dataset: Dataset) -> Recipe:
        return Recipe(
            self.task, dataset, row.variant, self.on_subset, row.encoder, row.changes, row.label
        )

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(d for column in self.columns for d in column.datasets))

    @property
    def compared_rows(self) -> list[tuple[Row, Row]]:
        baselines = [row.key for row in self.rows if row.variant == BASELINE]
        with_bert = [(row.key, b) for b in baselines for row in self.rows if row.variant.bert]
        return [(self.row(first), self.row(second)) for first, second in self.pairs or with_bert]

    def jobs(self) -> Iterator[Job]:
        for dataset in self.datasets:
            for row in self.rows:
                yield from (Job(self.recipe(row, dataset), seed) for seed in self.seeds)


_VARIANT_ROWS = [Row(variant.key, variant.title, variant) for variant in VARIANTS]
_SIZES = {"base": None, "large": LARGE_UNCASED}


def _columns(dataset: Dataset, **published: str) -> list[Column]:
    return [
        Column(metric.upper().replace("_", " "), name, metric, (dataset,))
        for metric, name in published.items()
    ]


def _ablation(study: Study, key: str, title: str, rows: list[Row], ways: tuple[str, str]) -> Part:
    datasets = (study.profile.corpora.ablation,)
    columns = [
        Column("LF in domain", "In-domain", "lf", datasets),
        Column("LF out of domain", "Out-of-domain", "lf", datasets, OUT_OF_DOMAIN),
    ]
    pairs = [(f"{size}_{ways[0]}", f"{size}_{ways[1]}") for size in _SIZES]
    return Part(key, title, "graph", rows, columns, study.seeds, study.has_subset, pairs)


def table1(study: Study) -> list[Part]:
    last = ("last-piece", (("inputs.pooling", "last"),))
    rows = [
        Row(f"{size}_{way}", f"BERT-{size}: {way}", PLUS_BERT, encoder, *change)
        for size, encoder in _SIZES.items()
        for way, change in (("last", last), ("average", ("", ())))
    ]
    return [_ablation(study, "1", "1. Pooling", rows, ("average", "last"))]


def table2(study: Study) -> list[Part]:
    some_recipe = Recipe("graph", study.profile.corpora.ablation, PLUS_BERT)
    is_flat = study.profile.config(some_recipe, 1).encoder.layers == 1
    deeper = (("encoder.layers", 2),) if is_flat else ()  # F^h needs a layer on either side.
    ways = {
        "input": ("F^i", "deeper" if is_flat else "", deeper),
        "hidden": ("F^h", "hidden", (*deeper, ("encoder.bert_after_layer", 1))),
    }
    rows = [
        Row(f"{size}_{way}", f"BERT-{size}: {title}", PLUS_BERT, encoder, label, changes)
        for size, encoder in _SIZES.items()
        for way, (title, label, changes) in ways.items()
    ]
    return [_ablation(study, "2", "2. Where BERT joins", rows, ("input", "hidden"))]


def table3(study: Study) -> list[Part]:
    english, chinese = (
        _columns(dataset, xpos="ALL", xpos_oov="OOV")
        for dataset in study.profile.corpora.tagging.values()
    )
    with_large = [
        *_VARIANT_ROWS,
        Row("large_only", f"{BERT_ONLY.title}-large", BERT_ONLY, LARGE_CASED),
        Row("plus_large", f"{PLUS_BERT.title}-large", PLUS_BERT, LARGE_CASED),
    ]
    rows = _VARIANT_ROWS if study.has_subset or study.profile.is_trial else with_large
    parts = [
        Part("3a", "3a. English", "tagger", rows, english, study.seeds),
        Part("3b", "3b. Chinese", "tagger", _VARIANT_ROWS, chinese, study.seeds),
    ]
    if study.has_subset:
        title = "3a. English with BERT-large, on the subset"
        parts.append(Part("3a", title, "tagger", with_large, english, study.seeds, True, (), False))
    return parts


def table4(study: Study) -> list[Part]:
    return [
        Part(
            key,
            f"{key}. {LANGUAGES[dataset.language]}",
            "tree",
            _VARIANT_ROWS,
            _columns(dataset, uas="UAS", las="LAS"),
            study.seeds,
        )
        for key, dataset in zip(("4a", "4b"), study.profile.corpora.trees.values(), strict=True)
    ]


def _english_graphs(study: Study, number: int, seeds: Sequence[int]) -> list[Part]:
    graphs = study.profile.corpora.graphs
    groups = {name: (dataset,) for name, dataset in graphs.items()} | {"AVG": (*graphs.values(),)}
    parts = []
    for letter, title, test in (
        ("a", "In domain", IN_DOMAIN),
        ("b", "Out of domain", OUT_OF_DOMAIN),
    ):
        columns = [
            Column(f"{name} LF" if len(groups) > 1 else "LF", name, "lf", datasets, test)
            for name, datasets in groups.items()
        ]
        key = f"{number}{letter}"
        parts.append(Part(key, f"{key}. {title}", "graph", _VARIANT_ROWS, columns, seeds))
    return parts


def _chinese_graphs(number: int, seeds: Sequence[int]) -> list[Part]:
    return [
        Part(
            f"{number}-{dataset.key}",
            f"{number}. {dataset.key.upper()}",
            "graph",
            _VARIANT_ROWS,
            _columns(dataset, uf="UF", lf="LF"),
            seeds,
        )
        for dataset in (NEWS, TEXT)
    ]


def table5(study: Study) -> list[Part]:
    return _english_graphs(study, 5, study.seeds)


def table6(study: Study) -> list[Part]:
    return _chinese_graphs(6, study.seeds)


def tables12_13(study: Study) -> list[Part]:
    seeds = study.deviation_seeds
    return [*_english_graphs(study, 12, seeds), *_chinese_graphs(13, seeds)]


def layer_sweep(study: Study) -> list[Part]:
    """Not in the paper: BERT alone, read at one layer."""
    profile, corpora = study.profile, study.profile.corpora
    *_, top = profile.swept_layers
    parts = []
    for task, title, dataset, metric in (
        ("tagger", "Tagging", corpora.tagging["en"], "xpos"),
        ("tree", "Syntactic parsing", corpora.trees["en"], "las"),
        ("graph", "Semantic parsing", corpora.ablation, "lf"),
    ):
        reads_top = profile.config(Recipe(task, dataset, BERT_ONLY), 1).inputs.layers == "last"
        rows = [
            Row(str(n), f"Layer {n}", BERT_ONLY)  # the run that the other tables have
            if n == top and reads_top
            else Row(str(n), f"Layer {n}", BERT_ONLY, None, f"layer{n}", (("inputs.layers", n),))
            for n in profile.swept_layers
        ]
        pairs = [(row.key, str(top)) for row in rows[:-1]]
        columns, seeds = _columns(dataset, **{metric: ""}), study.single_seeds
        parts.append(Part("layers", title, task, rows, columns, seeds, study.has_subset, pairs))
    return parts
