"""The layout of each table: which runs fill it, and which published numbers stand beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from elit_bert.reproduce.datasets import IN_DOMAIN, NEWS, OUT_OF_DOMAIN, TEXT, Dataset
from elit_bert.reproduce.layout import Column, Row, Table
from elit_bert.reproduce.profiles import LARGE_CASED, LARGE_UNCASED
from elit_bert.reproduce.published import published
from elit_bert.reproduce.recipes import BASELINE, BERT_ONLY, PLUS_BERT, Recipe, Variant
from elit_bert.reproduce.study import Study

LANGUAGES = {"en": "English", "zh": "Chinese"}


class _Model(NamedTuple):
    """A row, but for its task and data."""

    title: str
    variant: Variant
    against: str | None = None
    encoder: str | None = None
    label: str = ""
    changes: tuple[tuple[str, Any], ...] = ()


_VARIANTS = {
    BASELINE.key: _Model(BASELINE.title, BASELINE),
    BERT_ONLY.key: _Model(BERT_ONLY.title, BERT_ONLY, BASELINE.key),
    PLUS_BERT.key: _Model(PLUS_BERT.title, PLUS_BERT, BASELINE.key),
}
_WITH_LARGE = _VARIANTS | {
    "large_only": _Model(f"{BERT_ONLY.title}-large", BERT_ONLY, BASELINE.key, LARGE_CASED),
    "plus_large": _Model(f"{PLUS_BERT.title}-large", PLUS_BERT, BASELINE.key, LARGE_CASED),
}
_SIZES = {"base": None, "large": LARGE_UNCASED}


def _table(
    key: str,
    title: str,
    task: str,
    models: Mapping[str, _Model],
    columns: Sequence[Column],
    seeds: tuple[int, ...],
    on_subset: bool = False,
) -> Table:
    """It shows the gains in its last column."""
    datasets = [dataset for column in columns for dataset in column.datasets]
    rows = {}
    for name, model in models.items():
        recipes = {
            d: Recipe(task, d, model.variant, on_subset, model.encoder, model.changes, model.label)
            for d in datasets
        }
        rows[name] = Row(model.title, recipes, seeds, model.against)
    return Table(f"table{key}", title, published(key), rows, columns, gain_in=columns[-1])


def _columns(dataset: Dataset, **titles: str) -> list[Column]:
    """`titles` are by metric."""
    return [Column(title, title, metric, (dataset,)) for metric, title in titles.items()]


def _ablation(study: Study, key: str, models: Mapping[str, _Model]) -> list[Table]:
    datasets = (study.profile.corpora.ablation,)
    columns = [
        Column("In-domain", "In-domain", "lf", datasets),
        Column("Out-of-domain", "Out-of-domain", "lf", datasets, OUT_OF_DOMAIN),
    ]
    return [_table(key, f"Table {key}", "graph", models, columns, study.seeds, study.has_subset)]


def table1(study: Study) -> list[Table]:
    models, last = {}, (("inputs.pooling", "last"),)
    for size, encoder in _SIZES.items():
        models[f"{size}_last"] = _Model(
            f"BERT-{size}: last", PLUS_BERT, None, encoder, "last-piece", last
        )
        models[f"{size}_average"] = _Model(
            f"BERT-{size}: average", PLUS_BERT, f"{size}_last", encoder
        )
    return _ablation(study, "1", models)


def table2(study: Study) -> list[Table]:
    some_recipe = Recipe("graph", study.profile.corpora.ablation, PLUS_BERT)
    is_flat = study.profile.config(some_recipe, 1).encoder.layers == 1
    deeper = (("encoder.layers", 2),) if is_flat else ()  # F^h needs a layer on either side.
    label, hidden = "deeper" if is_flat else "", (*deeper, ("encoder.bert_after_layer", 1))
    models = {}
    for size, encoder in _SIZES.items():
        models[f"{size}_input"] = _Model(
            f"BERT-{size}: F^i", PLUS_BERT, f"{size}_hidden", encoder, label, deeper
        )
        models[f"{size}_hidden"] = _Model(
            f"BERT-{size}: F^h", PLUS_BERT, None, encoder, "hidden", hidden
        )
    return _ablation(study, "2", models)


def _tagging(
    study: Study, key: str, language: str, models: Mapping[str, _Model], on_subset: bool = False
) -> Table:
    columns = _columns(study.profile.corpora.tagging[language], xpos="ALL", xpos_oov="OOV")
    title = f"Table {key}, {LANGUAGES[language]}"
    table = _table(key, title, "tagger", models, columns, study.seeds, on_subset)
    return replace(table, gain_in=columns[0])


def table3(study: Study) -> list[Table]:
    """English and Chinese. A profile with a subset runs BERT-large there, in a third table."""
    english = _VARIANTS if study.has_subset or study.profile.is_trial else _WITH_LARGE
    tables = [_tagging(study, "3a", "en", english), _tagging(study, "3b", "zh", _VARIANTS)]
    if study.has_subset:
        large = _tagging(study, "3a", "en", _WITH_LARGE, on_subset=True)
        title, own_rows = "Table 3a with BERT-large", large.published.of_the_authors()
        tables.append(replace(large, name="table3a-large", title=title, published=own_rows))
    return tables


def table4(study: Study) -> list[Table]:
    tables = []
    for key, language in (("4a", "en"), ("4b", "zh")):
        columns = _columns(study.profile.corpora.trees[language], uas="UAS", las="LAS")
        title = f"Table {key}, {LANGUAGES[language]}"
        tables.append(_table(key, title, "tree", _VARIANTS, columns, study.seeds))
    return tables


def _english_graphs(study: Study, number: int, seeds: tuple[int, ...]) -> list[Table]:
    graphs = study.profile.corpora.graphs
    groups = {name: (dataset,) for name, dataset in graphs.items()}
    groups_and_mean = {**groups, "AVG": tuple(graphs.values())}
    tables = []
    for letter, domain, test in (("a", "in", IN_DOMAIN), ("b", "out of", OUT_OF_DOMAIN)):
        columns = [
            Column(name if len(groups) > 1 else "LF", name, "lf", datasets, test)
            for name, datasets in groups_and_mean.items()
        ]
        key = f"{number}{letter}"
        title = f"Table {key}, {domain} domain"
        tables.append(_table(key, title, "graph", _VARIANTS, columns, seeds))
    return tables


def _chinese_graphs(number: int, seeds: tuple[int, ...]) -> list[Table]:
    tables = []
    for dataset in (NEWS, TEXT):
        key, title = f"{number}-{dataset.key}", f"Table {number}, {dataset.key.upper()}"
        columns = _columns(dataset, uf="UF", lf="LF")
        tables.append(_table(key, title, "graph", _VARIANTS, columns, seeds))
    return tables


def table5(study: Study) -> list[Table]:
    return _english_graphs(study, 5, study.seeds)


def table6(study: Study) -> list[Table]:
    return _chinese_graphs(6, study.seeds)


def tables12_13(study: Study) -> list[Table]:
    seeds = study.deviation_seeds
    tables = [*_english_graphs(study, 12, seeds), *_chinese_graphs(13, seeds)]
    return [replace(table, gain_in=None, shows_deviations=True) for table in tables]


def layer_sweep(study: Study) -> list[Table]:
    """Not in the paper: BERT alone, read at one layer."""
    profile, corpora = study.profile, study.profile.corpora
    *_, top = profile.swept_layers
    tables = []
    for task, title, dataset, metric in (
        ("tagger", "Tagging", corpora.tagging["en"], "xpos"),
        ("tree", "Syntactic parsing", corpora.trees["en"], "las"),
        ("graph", "Semantic parsing", corpora.ablation, "lf"),
    ):
        models = {}
        for layer in profile.swept_layers:
            against, changes = None if layer == top else str(top), (("inputs.layers", layer),)
            models[str(layer)] = _Model(
                f"Layer {layer}", BERT_ONLY, against, None, f"layer{layer}", changes
            )
        if profile.config(Recipe(task, dataset, BERT_ONLY), 1).inputs.layers == "last":
            models[str(top)] = _Model(f"Layer {top}", BERT_ONLY)  # the run of the other tables
        columns, seeds = _columns(dataset, **{metric: metric.upper()}), study.single_seeds
        table = _table("", title, task, models, columns, seeds, study.has_subset)
        tables.append(replace(table, name=f"layers-{task}"))
    return tables
