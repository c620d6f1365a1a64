"""Named entities or chunks: the tagger's BiLSTM-CRF tags each word with its place in a span.

The joint model has the same task head, and learns it from files that `merge_span_files` prepares.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from elit_bert.config import Config, Settings
from elit_bert.corpus.columns import COLUMN_NAMES, SPAN_COLUMNS, TAG_COLUMNS
from elit_bert.corpus.contents import by_file, with_named_span_column
from elit_bert.corpus.provenance import filled_columns
from elit_bert.corpus.sentence import Sentence, span_columns
from elit_bert.corpus.span_labels import (
    OUTSIDE,
    WordSpan,
    closest_scheme,
    label_fault,
    read_spans,
    span_label,
    write_spans,
)
from elit_bert.corpus.words import BLANK
from elit_bert.embeddings.bert.families import BEST_TRANSFORMERS
from elit_bert.embeddings.features import Vocabularies
from elit_bert.errors import InputError
from elit_bert.scoring.scorers import Counts, count_corpus_spans
from elit_bert.tasks.base import FAST, IMPOSSIBLE, Head, NetworkTask, note_probability
from elit_bert.tasks.tagger import TagHead, marginal_scores, viterbi

_SPANS: Settings = FAST | {
    "inputs.layers": "upper",
    "inputs.standardize": True,
    "inputs.unknown_rate": 0.6,  # Most names are new, so it must not rely on known words.
    "encoder.input_dropout": 0.55,
    "encoder.layers": 1,
    "encoder.dropout": 0.3,
    "head.span_bias": 1.0,
    "training.epochs": 15,
    "training.average": 0.998,
}
# Few words are in spans, so their loss is a small part of a joint model's unless it is scaled up.
_JOINT_WEIGHT = 3


class SpansTask(NetworkTask):
    """Learns one column of span labels."""

    name = "spans"
    presets = {"fast": _SPANS}
    reads = (
        *NetworkTask.reads,
        *("head.columns", "head.scheme", "head.span_bias", "head.transition_deviation"),
    )
    fine_tuning = {"fine_tuning.layers": 4, "fine_tuning.frozen_epochs": 3, "training.epochs": 7}
    uses_root = False
    transformers = BEST_TRANSFORMERS

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        present, asked = span_columns(sentences), config.head.columns
        if asked in (*TAG_COLUMNS, "none"):
            raise InputError(f"a spans model cannot have head.columns={asked}; give ner or chunk")
        column = asked if asked in SPAN_COLUMNS else next(iter(present), "ner")
        for name, file in by_file(sentences).items():
            if not (span_columns(file) and any(read_spans(s.span_labels(column)) for s in file)):
                raise InputError(
                    f"cannot train a spans model: {name or source} has no {COLUMN_NAMES[column]}; "
                    "they are labels such as B-PER, in a column of their own or as "
                    f"{SPAN_COLUMNS[column]}=B-PER in CoNLL-U's MISC"
                )
        if config.inputs.tags != "none" and any(s.has_unnamed_column for s in sentences):
            raise InputError(f"{source} has no tags beside its spans; set inputs.tags=none")
        scheme: str = config.head.scheme
        if scheme == "auto":
            scheme = closest_scheme(sentence.span_labels(column) for sentence in sentences)
        return config.updated({"head.columns": column, "head.scheme": scheme})

    def fault(self, sentence: Sentence) -> str | None:
        faults = (label_fault(sentence.span_labels(column)) for column in SPAN_COLUMNS)
        return next(filter(None, faults), None)

    def mark_unknown_values(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        return with_outside_labels(sentences)

    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        return {config.head.columns: span_types(sentences, config.head.columns)}

    def heads(self, config: Config, labels: Vocabularies) -> list[Head]:
        head, types = config.head, labels[config.head.columns]
        return [
            SpanHead(head.columns, types, head.scheme, head.span_bias, head.transition_deviation)
        ]

    def metrics(self, labels: Vocabularies) -> list[str]:
        return ["span_f"]

    def count(self, config: Config, gold: Sequence[Sentence], found: Sequence[Sentence]) -> Counts:
        counts = count_corpus_spans(gold, found, config.head.columns)
        return counts if counts["span_r"].total and span_columns(gold) else {}


def span_types(sentences: Sequence[Sentence], column: str) -> list[str]:
    """Return the types, such as `PER`, of the sentences' spans in the column `ner` or `chunk`."""
    return sorted({span.type for s in sentences for span in read_spans(s.span_labels(column))})


def with_outside_labels(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return copies in which `_` becomes `O`, in each file that labels only words in spans."""
    taught = [sentence.copy() for sentence in sentences]
    for file in by_file(taught).values():
        for column in span_columns(file):
            if any(OUTSIDE in sentence.span_labels(column) for sentence in file):
                continue
            for sentence in file:
                for token, label in zip(sentence, sentence.span_labels(column), strict=True):
                    setattr(token, column, OUTSIDE if label == BLANK else label)
    return taught


def merge_span_files(sentences: list[Sentence]) -> list[Sentence]:
    """Join the files that have only spans to the others, as a joint model learns from them.

    Where a treebank has a sentence with the same words, the spans move there, so that no text
    counts twice. The other sentences with spans come last.
    """
    if not (span_files := {n: c for n, f in by_file(sentences).items() if (c := span_columns(f))}):
        return sentences
    treebank, only_spans = list[Sentence](), list[Sentence]()
    for sentence in with_outside_labels(sentences):
        if columns := span_files.get(sentence.source):
            sentence = with_named_span_column(sentence, columns[0])
        (only_spans if has_only_spans(sentence) else treebank).append(sentence)
    same_words = defaultdict(list)
    for sentence in treebank:
        same_words[tuple(sentence.forms)].append(sentence)
    rest = []
    for sentence in only_spans:
        given = filled_columns(sentence)
        lacking = (s for s in same_words[tuple(sentence.forms)] if not filled_columns(s, given))
        if (target := next(lacking, None)) is None:
            rest.append(sentence)
            continue
        for column in given:
            for token, label in zip(target, sentence.span_labels(column), strict=True):
                setattr(token, column, label)
    return treebank + rest


def has_only_spans(sentence: Sentence) -> bool:
    """Say whether a sentence has span labels, and no other annotation."""
    filled = filled_columns(sentence)
    return bool(filled) and filled.issubset(SPAN_COLUMNS)


class SpanHead(TagHead):
    """A CRF over BIOES tags, which decodes only well-formed spans and writes them in `scheme`.

    A higher `bias` finds more spans. In a joint model, `is_joint`, a root precedes the words, and
    the CRF takes it for a word outside all spans.
    """

    def __init__(
        self,
        column: str,
        types: Sequence[str],
        scheme: str,
        bias: float,
        transition_deviation: float = 0.0,
        is_joint: bool = False,
    ) -> None:
        tags = [OUTSIDE, *(span_label(letter, kind) for kind in types for letter in "BIES")]
        super().__init__(column, tags, transition_deviation=transition_deviation)
        self._types, self._scheme, self._is_joint = set(types), scheme, is_joint
        letters, kinds = np.array([tag[0] for tag in tags]), np.array([tag[2:] for tag in tags])
        goes_on, is_unfinished = np.isin(letters, ["I", "E"]), np.isin(letters, ["B", "I"])
        is_legal = np.where(is_unfinished[:, None], goes_on & (kinds[:, None] == kinds), ~goes_on)
        bonus = bias * np.isin(letters, ["B", "S"])  # once for each span
        self._changes = (
            IMPOSSIBLE * ~is_legal + bonus,  # [previous, next]
            IMPOSSIBLE * goes_on + bonus,
            IMPOSSIBLE * is_unfinished,
        )

    def decoding_weights(self, *crf: np.ndarray) -> list[np.ndarray]:
        if self._is_joint:
            transitions, _, stop = crf
            crf = transitions, transitions[0], stop  # The first word follows the root's `O`.
        return [weights + change for weights, change in zip(crf, self._changes, strict=True)]

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        allowed, weight = super().targets(sentences)  # allowed: [length, batch, tags]
        if self._is_joint:
            allowed = np.pad(allowed, ((1, 0), (0, 0), (0, 0)))
            allowed[0, :, 0] = 1
            weight *= _JOINT_WEIGHT
        return [allowed, weight]

    def gold_tags(self, sentence: Sentence) -> list[str]:
        return self._own_tags(sentence.span_labels(self.name))

    def _own_tags(self, labels: Sequence[str]) -> list[str]:
        """Convert labels to BIOES. `_` stays, and a span of an unknown type becomes `O`."""
        spans = [span for span in read_spans(labels) if span.type in self._types]
        tags = write_spans(spans, len(labels), "bioes")
        return [BLANK if label == BLANK else tag for label, tag in zip(labels, tags, strict=True)]

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *crf: np.ndarray) -> None:
        legal, scores = self.decoding_weights(*crf), scores[int(self._is_joint) :]
        given = [[getattr(token, self.name) for token in sentence] for sentence in sentences]
        for row, labels in enumerate(given):
            if labels.count(BLANK) < len(labels):
                self.force(scores[:, row], self._own_tags(labels))
        paths = viterbi(scores, [len(sentence) for sentence in sentences], *legal)
        for row, (sentence, labels, path) in enumerate(zip(sentences, given, paths, strict=True)):
            if sentence[0].probabilities is not None:
                marginals = marginal_scores(scores[: len(sentence), row], *legal)
                for token, tag, its_scores in zip(sentence, path, marginals, strict=True):
                    if not token.has(self.name):
                        note_probability(token, self.name, its_scores, tag)
            if BLANK in labels:
                found = read_spans(self.labels[tag] for tag in path)
                self._write(sentence, {*found, *read_spans(labels)})

    def _write(self, sentence: Sentence, spans: set[WordSpan]) -> None:
        labels = write_spans(spans, len(sentence), self._scheme)
        for token, label in zip(sentence, labels, strict=True):
            setattr(token, self.name, label)
