"""The joint model: one encoder with a task head for every column of the training data."""

from collections.abc import Sequence
from functools import partial

from elit_bert.config import Config, Settings
from elit_bert.corpus.columns import COLUMN_NAMES, SPAN_COLUMNS, TAG_COLUMNS
from elit_bert.corpus.contents import by_file, has_column, has_features
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.span_labels import closest_scheme, label_fault
from elit_bert.embeddings.bert.families import BEST_TRANSFORMERS
from elit_bert.embeddings.features import Vocabularies
from elit_bert.errors import InputError
from elit_bert.scoring.scorers import Counts
from elit_bert.tasks.base import (
    COMBINATIONS,
    Agreement,
    ClassHead,
    Head,
    NetworkTask,
    collect_combinations,
)
from elit_bert.tasks.graph import FAST_GRAPH, GraphHead, GraphTask
from elit_bert.tasks.lemmas import LemmaHead
from elit_bert.tasks.single_relations import SINGLE_RELATIONS
from elit_bert.tasks.spans import SpanHead, has_only_spans, span_types
from elit_bert.tasks.tagger import TaggerTask
from elit_bert.tasks.tree import SEVERAL_ROOTS, ArcLabels, TreeHead, TreeTask

# Chosen on EWT's dev file. A heavier loss for the tags costs more LAS than it gains in UPOS.
_JOINT: Settings = FAST_GRAPH | {
    # Low layers serve tags, and high ones trees. A learned mix gains nothing clear over their mean.
    "inputs.layers": "inner",
    "inputs.standardize": True,
    "inputs.given_size": 48,
    "inputs.int8_prediction": "auto",
    "encoder.input_dropout": 0.25,
    "encoder.size": 192,
    "encoder.dropout": 0.25,
    "encoder.tagging_size": 384,
    "head.lemmas": "auto",
    "head.label_product": "elementwise",  # The outer product costs more, and gains nothing.
    "head.label_size": 128,
    "head.child_size": 64,
    "head.dropout": 0.2,
    "training.epochs": 40,
    "training.batch_words": 800,
    "training.min_batches": 60,
    "training.learning_rate": 0.004,
    "training.average": 0.998,
}

_UNKNOWN_FEATS = ""  # `_` would say that the word has none.
_SWITCHES = {"lemmas": "lemma", "feats": "feats", "tree": "head", "graph": "edges"}  # to columns
_AGREEING = (*TAG_COLUMNS, "feats")
_TREE, _GRAPH = "tree.", "graph."  # prefixes of their keys among the model's labels


class JointTask(NetworkTask):
    """Learns tags, FEATS, lemmas, trees, graphs and spans at once, if the corpus has them."""

    name = "joint"
    presets = {"fast": _JOINT}
    # At the full rate, a hundred new sentences undo about five points of a trained model's LAS.
    warm_start = {"training.learning_rate": 0.001}
    reads = (
        *GraphTask.reads,
        *("head.columns", "head.lemmas", "head.lexicon", "head.plain_lemmas"),
        *("head.feats", "head.tree", "head.graph"),
        *("head.spans", "head.scheme", "head.span_bias"),
        "head.single_relations",
        "encoder.tagging_size",
    )
    uses_root = True
    transformers = BEST_TRANSFORMERS

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        if config.inputs.tags != "none" or config.inputs.word_key == "lemma":
            raise InputError("a joint model predicts tags and lemmas, and cannot read them")
        present = partial(_is_in_some_file, by_file(sentences))
        settled: dict[str, object] = {}
        for switch, column in _SWITCHES.items():
            if (asked := getattr(config.head, switch)) is True and not present(column):
                raise InputError(
                    f"head.{switch} is true, but {source} has no {COLUMN_NAMES[column]}"
                )
            settled[f"head.{switch}"] = bool(asked) and present(column)
        if (asked := config.head.columns) in SPAN_COLUMNS:
            raise InputError(
                f"a joint model cannot have head.columns={asked}; it learns the spans that the "
                "corpus has, and `train spans` learns nothing else"
            )
        tags = [c for c in TAG_COLUMNS if present(c) and asked in (c, "all", "finest")]
        if asked in TAG_COLUMNS and not tags:
            raise InputError(f"head.columns is {asked}, but {source} has no {COLUMN_NAMES[asked]}")
        if not (tags or settled["head.tree"] or settled["head.graph"]):
            raise InputError(f"cannot train a joint model: {source} has no tags, trees or graphs")
        both = asked == "all" and len(tags) > 1
        settled["head.columns"] = "all" if both else tags[-1] if tags else "none"
        config = _fit_to_spans(config.updated(settled), sentences, source)
        if not config.head.graph:
            return config
        return GraphTask().fit_config(config, [s for s in sentences if s.has_graph], source)

    def mark_unknown_values(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """Mark an empty FEATS as unknown in a file without any, and on a word without a tag."""
        files = by_file(sentences)
        with_feats = {name for name, file in files.items() if has_features(file)}
        is_tagged = any(_is_in_some_file(files, column) for column in TAG_COLUMNS)
        taught = [sentence.copy() for sentence in sentences]
        for sentence in taught:
            for token in sentence:
                is_untouched = is_tagged and not (token.has("upos") or token.has("xpos"))
                if not token.has("feats") and (is_untouched or sentence.source not in with_feats):
                    token.feats = _UNKNOWN_FEATS
        return taught

    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        labels = TaggerTask().collect_labels(config, sentences) | _span_types(config, sentences)
        if config.head.feats:
            labels["feats"] = sorted({token.feats for s in sentences for token in s})
        agreeing = {column: labels[column] for column in _AGREEING if column in labels}
        if len(agreeing) > 1:
            taught = self.mark_unknown_values(sentences)
            labels[COMBINATIONS] = collect_combinations(taught, agreeing)
        for prefix, task, is_on in (
            (_TREE, TreeTask(), config.head.tree),
            (_GRAPH, GraphTask(), config.head.graph),
        ):
            if is_on:
                labels |= {prefix + k: v for k, v in task.collect_labels(config, sentences).items()}
        return labels

    def uses_tagging_layer(self, config: Config, labels: Vocabularies) -> bool:
        has_tags = any(column in labels for column in (*_AGREEING, "lemma", *SPAN_COLUMNS))
        return has_tags and config.encoder.tagging_size > 0

    def heads(self, config: Config, labels: Vocabularies) -> list[Head]:
        def arc_labels(prefix: str) -> ArcLabels:
            return ArcLabels(*(labels[prefix + kind] for kind in ArcLabels._fields))

        columns = [column for column in _AGREEING if column in labels]
        heads: list[Head] = [ClassHead(c, labels[c], first=1) for c in columns]
        if config.head.lemmas:
            heads.append(LemmaHead(labels, first=1))
        if config.head.tree:
            # A tree's labels are few, and do not name a child as enhanced ones do.
            plain = config.updated({"head.child_size": 0, "head.split_subtypes": False})
            several_roots = _TREE + SEVERAL_ROOTS in labels
            single = labels.get(_TREE + SINGLE_RELATIONS, ())
            heads.append(TreeHead(arc_labels(_TREE), plain.head, several_roots, single))
        if config.head.graph:
            connect = config.head.tree is True and config.head.attach_all is True
            heads.append(GraphHead(arc_labels(_GRAPH), config.head, connect))
        scheme, bias = config.head.scheme, config.head.span_bias
        heads += [
            SpanHead(column, labels[column], scheme, bias, is_joint=True)
            for column in SPAN_COLUMNS
            if column in labels
        ]
        return heads

    def agreement(self, heads: Sequence[Head], labels: Vocabularies) -> Agreement | None:
        if not labels.get(COMBINATIONS):
            return None
        agreeing = [h for h in heads if isinstance(h, ClassHead) and h.name in _AGREEING]
        return Agreement(agreeing, labels[COMBINATIONS])

    def metrics(self, labels: Vocabularies) -> list[str]:
        """Return the metric of the hardest column, since the others converge long before it."""
        if f"{_TREE}from_root" in labels:
            return ["las"]
        return ["lf"] if f"{_GRAPH}from_root" in labels else TaggerTask().metrics(labels)

    def count(self, config: Config, gold: Sequence[Sentence], found: Sequence[Sentence]) -> Counts:
        scored = [place for place, sentence in enumerate(gold) if not has_only_spans(sentence)]
        return super().count(config, [gold[i] for i in scored], [found[i] for i in scored])

    def learns_arcs(self, config: Config, sentences: Sequence[Sentence]) -> bool:
        wanted = {"head": config.head.tree, "edges": config.head.graph}
        columns = [column for column, is_wanted in wanted.items() if is_wanted]
        return any(token.has(column) for column in columns for s in sentences for token in s)

    def fault(self, sentence: Sentence) -> str | None:
        return TreeTask().fault(sentence)


def _fit_to_spans(config: Config, sentences: Sequence[Sentence], source: str) -> Config:
    """Check the labels of the spans to learn, and decide their scheme."""
    if not (columns := _span_types(config, sentences)):
        if config.head.spans is True:
            raise InputError(f"head.spans is true, but {source} has no entities or chunks")
        return config
    labelled = [(s, s.span_labels(column)) for s in sentences for column in columns]
    for sentence, labels in labelled:
        if not sentence.has_unnamed_column and (fault := label_fault(labels)):
            raise InputError(
                f"{sentence.describe()} cannot be trained on: {fault}, or set head.spans=false"
            )
    if config.head.scheme != "auto":
        return config
    return config.updated({"head.scheme": closest_scheme(labels for _, labels in labelled)})


def _span_types(config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
    """Return the types of the spans to learn, for each column that has any."""
    if not config.head.spans:
        return {}
    named = [sentence for sentence in sentences if not sentence.has_unnamed_column]
    return {column: types for column in SPAN_COLUMNS if (types := span_types(named, column))}


def _is_in_some_file(files: dict[str, list[Sentence]], column: str) -> bool:
    if column == "feats":
        return any(map(has_features, files.values()))
    return any(has_column(file, column) for file in files.values())
