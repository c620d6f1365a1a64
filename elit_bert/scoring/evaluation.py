"""The `evaluate` command: score what a system predicted, and show where it errs.

A column that a model only copied from its input would score 100, so it gets no score.
"""

import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from elit_bert.corpus.columns import SPAN_COLUMNS, main_relation
from elit_bert.corpus.contents import column_aliases, has_column
from elit_bert.corpus.provenance import (
    HEADINGS,
    Steps,
    filled_columns,
    input_columns_read,
    list_columns,
    predicted_columns,
)
from elit_bert.corpus.sentence import Sentence, span_columns
from elit_bert.corpus.span_labels import read_spans
from elit_bert.corpus.words import BLANK, Token
from elit_bert.corpus.writing import needs_note_beside
from elit_bert.errors import InputError
from elit_bert.scoring.scorers import (
    SCORERS,
    Counts,
    Scorer,
    WordsDifferError,
    count_corpus,
    count_placed,
    count_types,
    default_scorer,
    paired,
    percentages,
    place_spans,
    refuse_other_labels,
    with_gold_column,
)
from elit_bert.scoring.universal import count_aligned, with_universal

log = logging.getLogger(__name__)

_TREE = {"head", "deprel"}
_GRAPH_METRICS = ("up", "ur", "uf", "um", "lp", "lr", "lf", "lm", "nuf", "nlf", "elas", "eulas")
_COLUMNS_JUDGED = {
    **{column: {column} for column in ("upos", "xpos", "lemma")},
    **{metric: {"edges"} for metric in _GRAPH_METRICS},
    "ufeats": {"feats"},
    "alltags": {"upos", "xpos", "feats"},
    "uas": {"head"},
    "las": _TREE,
    "clas": _TREE,
    "mlas": _TREE | {"upos", "feats"},
    "blex": _TREE | {"lemma"},
}

BREAKDOWNS = ("label", "length", "distance")
_LENGTHS, _DISTANCES = (10, 20, 30, 40, 50), (1, 2, 3, 6, 10)  # the top of each group


# The metrics that --against tests.
_COMPARED = ("upos", "xpos", "ufeats", "lemma", "uas", "las", "uf", "lf", "nlf", "span_f")


def score_files(
    gold: Sequence[Sentence],
    system: Sequence[Sentence],
    scorer: str | None,
    known: Container[str] | None,
    by: str | None,
    other: Sequence[Sentence] | None,
) -> dict[str, float]:
    """Return all that `evaluate` reports, by the metric's name.

    Args:
        gold: The gold sentences.
        system: The sentences to score. Columns that no model predicted get no score.
        scorer: One of `SCORERS`. None is the official one of the gold data's format.
        known: The words of the training data, to add the accuracies on unseen words.
        by: One of `BREAKDOWNS`, to add a table of where the system errs.
        other: A second system, to add the significance of the difference.
    """
    name = scorer or (default_scorer(gold[0].format) if gold else "ud")
    of_spans, origins = span_columns(gold), _find_column_origins(gold, system)
    if of_spans:
        system = with_gold_column(system, of_spans)
    totals, difference = _count_words(gold, system, name, known, has_spans=bool(of_spans))
    if difference and (by or other is not None):
        raise InputError(f"--by and --against need the same words, but {difference}")
    if not (totals or of_spans):
        raise InputError("there is nothing to score: the gold data is empty or has no annotation")

    is_only_segmented = all(s.steps and not predicted_columns(s.steps) for s in system)
    if is_only_segmented and SCORERS[name].is_universal and not (origins.copied or of_spans):
        # A segmenter that makes no mistake has its scores too.
        totals = totals if difference else _with_same_words({}, gold, system, known)
    totals = {metric: count for metric, count in totals.items() if origins.allows(metric)}
    by_type: dict[str, float] = {}
    # Where a file has both, its entities are "span" and its chunks "chunk".
    for title, column in zip(("span", "chunk"), of_spans, strict=False):
        if column not in origins.unscored:
            counts, rows = _score_spans(gold, system, column, title, in_text=bool(difference))
            totals, by_type = totals | counts, by_type | rows
    if not totals:
        raise InputError(f"there is nothing to score: {origins.describe()}")
    if remark := origins.describe():
        log.warning("%s", remark)
    if scorer is not None and not (totals.keys() & {"las", "lf"} or origins.unscored):
        log.warning("the gold data has no trees or graphs that the scorer %s can count", scorer)

    scores = percentages(totals) | by_type
    if by is not None:
        scores |= _break_down(gold, system, name, by, origins.unscored)
    if other is not None:
        scores |= _compare_with(other, gold, system, name, totals)
    return scores


def _count_words(
    gold: Sequence[Sentence],
    system: Sequence[Sentence],
    scorer: str,
    known: Container[str] | None,
    has_spans: bool,
) -> tuple[Counts, str]:
    """Count all but the spans. Also say where the words differ, if they had to be aligned."""
    try:
        totals = count_corpus(gold, system, scorer, known)
    except WordsDifferError as difference:
        if not SCORERS[scorer].is_universal:
            raise
        try:
            return count_aligned(gold, system, known), str(difference)
        except InputError as error:
            raise InputError(f"{difference}. They cannot be aligned, since {error}") from None
    if SCORERS[scorer].is_universal and gold and (totals or not has_spans):
        totals = _with_same_words(totals, gold, system, known)
    return totals, ""


def _with_same_words(
    totals: Counts,
    gold: Sequence[Sentence],
    system: Sequence[Sentence],
    known: Container[str] | None,
) -> Counts:
    """Add UD's further metrics. Score the segmentation if tokens differ, or if nothing else is."""
    if not totals or list(map(_tokens, gold)) != list(map(_tokens, system)):
        # Words alone, without their multiword tokens, may spell another text.
        with contextlib.suppress(InputError):
            aligned = count_aligned(gold, system, known)
            totals = {key: aligned[key] for key in ("tokens", "words", "sentences")} | totals
    pairs = [(place, place) for place in range(sum(map(len, gold)))]
    return with_universal(totals, gold, system, pairs)


def _tokens(sentence: Sentence) -> list[str]:
    return [token.form for token in sentence.surface()]


def _score_spans(
    gold: Sequence[Sentence], system: Sequence[Sentence], column: str, title: str, in_text: bool
) -> tuple[Counts, dict[str, float]]:
    """Return the counts of one column of spans, and the table of its scores by type."""
    for side in (gold, system):
        refuse_other_labels(side, column)
    expected, found = (place_spans(side, column, in_text) for side in (gold, system))
    tallies = count_types(expected, found)
    rows: dict[str, float] = {}
    for kind in sorted(tallies[0] | tallies[1]):
        rows |= _table_row(title, kind, *(tally[kind] for tally in tallies))
    return count_placed(expected, found, title), rows


def _compare_with(
    other: Sequence[Sentence],
    gold: Sequence[Sentence],
    system: Sequence[Sentence],
    scorer: str,
    scored: Container[str],
) -> dict[str, float]:
    """Test the system's lead over `other`, in those `scored` metrics that both have predicted."""
    from elit_bert.scoring.significance import compare  # Only this needs NumPy.

    origins = _find_column_origins(gold, other)
    if remark := origins.describe():
        log.warning("for the system of --against: %s", remark)
    metrics = [metric for metric in _COMPARED if metric in scored and origins.allows(metric)]
    if of_spans := span_columns(gold):
        other = with_gold_column(other, of_spans)
        if of_spans[0] in origins.unscored:
            metrics = [metric for metric in metrics if metric != "span_f"]
    if not metrics:
        raise InputError("--against: the two systems have predicted no column in common")
    return compare(gold, [system, other], scorer, metrics, next(iter(of_spans), None))


# Which columns the system predicted


class _ColumnOrigins(NamedTuple):
    """The columns of a system's output that are not its own work."""

    copied: frozenset[str]  # from the model's input
    missing: frozenset[str]  # in the gold data, but neither predicted nor copied
    gold_read: frozenset[str]  # by a model, as its input
    other_read: frozenset[str]  # likewise, but with values that are not the gold ones

    @property
    def unscored(self) -> frozenset[str]:
        return self.copied | self.missing

    def allows(self, metric: str) -> bool:
        """Say whether a metric, such as `las` or `upos_oov`, judges only predicted columns."""
        return self.unscored.isdisjoint(_COLUMNS_JUDGED.get(metric.partition("_")[0], ()))

    def describe(self) -> str:
        """Say in one line what is not scored and what was read; empty if there is neither."""
        parts = (
            ("no score for {}, which was only copied from the model's input", self.copied),
            ("no score for {}, which was not predicted", self.missing),
            ("the model read gold {}", self.gold_read),
            ("the model read {} from its input", self.other_read),
        )
        return "; ".join(
            text.format(list_columns(columns).replace(" ", ", "))
            for text, columns in parts
            if columns
        )


def _find_column_origins(gold: Sequence[Sentence], system: Sequence[Sentence]) -> _ColumnOrigins:
    """Compare what the system's sentences hold with what their notes say was predicted."""
    copied, predicted, read = set[str](), set[str](), set[str]()
    has_one_span_column = len(span_columns(gold)) == len(span_columns(system)) == 1
    gold_steps = {sentence.steps for sentence in gold}
    for sentence in system:
        if steps := _steps_after(gold_steps, sentence.steps):
            own = _with_aliases(predicted_columns(steps), sentence, has_one_span_column)
            predicted |= own
            copied |= filled_columns(sentence, HEADINGS.keys() - own - copied)
            read |= input_columns_read(steps)
        elif sentence.source and needs_note_beside(sentence.format):
            # `predict` empties the copied columns there, so an empty one was not predicted.
            own = filled_columns(sentence, HEADINGS.keys() - predicted)
            predicted |= _with_aliases(own, sentence, has_one_span_column)
        else:
            predicted |= HEADINGS.keys()  # Another program's output is scored as it stands.
    missing = {
        column
        for column in HEADINGS.keys() - predicted - copied
        if system
        and (column in span_columns(gold) or any(filled_columns(s, [column]) for s in gold))
    }
    other_read = {c for c in read & copied if _values(gold, c) != _values(system, c)}
    return _ColumnOrigins(*map(frozenset, (copied, missing, read - other_read, other_read)))


def _steps_after(gold_steps: set[Steps], steps: Steps) -> Steps:
    """Leave out the steps that made the gold file, if that began as a model's corrected output."""
    done = max((len(g) for g in gold_steps if steps[: len(g)] == g != steps), default=0)
    return steps[done:]


def _with_aliases(
    columns: frozenset[str], sentence: Sentence, has_one_span_column: bool
) -> frozenset[str]:
    """Add the other names that a column file's unnamed column may have been read under."""
    same = column_aliases(sentence) or set(SPAN_COLUMNS if has_one_span_column else ())
    return columns | same if columns & same else columns


def _values(sentences: Sequence[Sentence], column: str) -> list[object]:
    return [getattr(token, column) for sentence in sentences for token in sentence]


# Where the system errs


class _Decision(NamedTuple):
    """An arc, a span or a tag that a sentence has."""

    word: int
    head: int | None  # None for a tag, and the last word of a span
    label: str


_DecisionReader = Callable[[Sentence], list[_Decision]]


def _break_down(
    gold: Sequence[Sentence],
    system: Sequence[Sentence],
    scorer: str,
    by: str,
    unscored: Container[str] = (),
) -> dict[str, float]:
    """Score the tree's arcs by group; without trees, the graph's, the spans or the tags.

    The keys are such as `label:nsubj:f`. The columns `unscored` are passed over.
    """
    if by not in BREAKDOWNS:
        raise InputError(f"--by is one of {', '.join(BREAKDOWNS)}, not {by!r}")
    rules = SCORERS[scorer]
    read = _decision_reader(gold, rules, unscored, needs_arcs=by == "distance")
    tallies: list[Counter[tuple[int, str]]] = [Counter(), Counter(), Counter()]
    for pair in paired(gold, system):
        skipped = {n for n, token in enumerate(pair[0], 1) if rules.skip and rules.skip(token)}
        expected, found = ({d for d in read(side) if d.word not in skipped} for side in pair)
        for tally, decisions in zip(tallies, (expected, found, expected & found), strict=True):
            tally.update(_group(by, decision, len(pair[0])) for decision in decisions)
    scores: dict[str, float] = {}
    for group in sorted(tallies[0] | tallies[1]):
        scores |= _table_row(by, group[1], *(tally[group] for tally in tallies))
    return scores


def _table_row(table: str, row: str, in_gold: int, in_system: int, hits: int) -> dict[str, float]:
    """Return one row of a table: its counts, precision, recall and F1."""
    cells = {
        "gold": in_gold,
        "system": in_system,
        "p": 100 * hits / max(1, in_system),
        "r": 100 * hits / max(1, in_gold),
        "f": 200 * hits / (in_gold + in_system),
    }
    return {f"{table}:{row}:{name}": value for name, value in cells.items()}


def _decision_reader(
    gold: Sequence[Sentence], rules: Scorer, unscored: Container[str], needs_arcs: bool
) -> _DecisionReader:
    """Return the function that lists a sentence's decisions, of the kind to break down."""

    def is_scored(*columns: str) -> bool:
        return has_column(gold, columns[0]) and not any(column in unscored for column in columns)

    if rules.has_trees and is_scored("head", "deprel"):
        subtypes = rules.subtypes
        return _by_word(lambda t: [(t.head, t.deprel if subtypes else main_relation(t.deprel))])
    if rules.graph and is_scored("edges"):
        return _by_word(lambda token: [(edge.head, edge.label) for edge in token.word_edges])
    if needs_arcs:
        raise InputError("--by distance needs predicted trees or graphs")
    if of_spans := [column for column in span_columns(gold) if column not in unscored]:
        return lambda sentence: [
            _Decision(first + 1, stop, kind or BLANK)
            for first, stop, kind in read_spans(sentence.span_labels(of_spans[0]))
        ]
    if not (column := next(filter(is_scored, ("xpos", "upos")), "")):
        raise InputError("--by needs predicted trees, graphs, spans or tags")
    return _by_word(lambda token: [(None, getattr(token, column))])


def _by_word(read: Callable[[Token], Sequence[tuple[int | None, str]]]) -> _DecisionReader:
    return lambda sentence: [
        _Decision(word, *each) for word, token in enumerate(sentence, 1) for each in read(token)
    ]


def _group(by: str, decision: _Decision, words: int) -> tuple[int, str]:
    """Return the rank and the name of the table's row that a decision belongs to."""
    if by == "label":
        return 0, decision.label
    if by == "distance" and not decision.head:
        return 0, "root" if decision.head == 0 else "none"
    size = words if by == "length" else abs(decision.word - (decision.head or 0))
    low = 1
    for top in _LENGTHS if by == "length" else _DISTANCES:
        if size <= top:
            return low, str(top) if low == top else f"{low}-{top}"
        low = top + 1
    return low, f"{low}+"
