"""The named scorers, and what each of them counts.

Every metric is 100 * hits / total. An F1 counts each match twice, against the gold items plus the
system's. A corpus's counts are therefore sums over its sentences, whatever the metric.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from elit_bert.corpus.columns import TAG_COLUMNS, main_relation
from elit_bert.corpus.contents import WORDS_PER_FEATS
from elit_bert.corpus.formats.table import FORMATS
from elit_bert.corpus.sentence import Sentence, span_columns, word_extents
from elit_bert.corpus.span_labels import label_fault, read_spans
from elit_bert.corpus.words import BLANK, Token
from elit_bert.errors import InputError

_LabelledEdge = tuple[int, int, str]  # dependent, head, label
_PENN_PUNCTUATION = {"``", "''", ":", ",", ".", "PU"}
_UNIVERSAL_FEATURES = {
    *("PronType", "NumType", "Poss", "Reflex", "Foreign", "Abbr", "Gender", "Animacy", "Number"),
    *("Case", "Definite", "Degree", "VerbForm", "Mood", "Tense", "Aspect", "Voice", "Evident"),
    *("Polarity", "Person", "Polite"),
}

# The gold data has a column if more than one word in so many has a value there.
_WORD_COLUMNS = {"upos": 2, "xpos": 2, "feats": WORDS_PER_FEATS, "lemma": 2, "head": 2}

Placed = set[tuple[int, int, str]]  # each span's beginning and end, and its type


class Count(NamedTuple):
    """The numerator and the denominator of a metric."""

    hits: int
    total: int


Counts = dict[str, Count]  # by metric


class Scorer(NamedTuple):
    """The rules of an evaluation script. Every scorer also counts tags and lemmas.

    Attributes:
        has_trees: Whether it counts UAS and LAS.
        graph: Counts the metrics of a gold and a system sentence's graphs, if it scores graphs.
        skip: Says of a gold word that its arc does not count, as for punctuation.
        subtypes: Whether LAS compares whole labels, so that `obl:tmod` is not `obl`.
        is_universal: Whether it has UD's further metrics, and aligns files whose words differ.
    """

    has_trees: bool = True
    graph: Callable[[Sentence, Sentence], Counts] | None = None
    skip: Callable[[Token], bool] | None = None
    subtypes: bool = True
    is_universal: bool = False


class WordsDifferError(InputError):
    """The gold and the system data do not have the same sentences and words."""


# One sentence


def _is_unicode_punctuation(token: Token) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in token.form)


def _is_penn_punctuation(token: Token) -> bool:
    return token.finest_tag in _PENN_PUNCTUATION


def _is_tagged_pu(token: Token) -> bool:
    return token.finest_tag == "PU"


def _accuracy(outcomes: Iterable[bool]) -> Count:
    listed = list(outcomes)
    return Count(sum(listed), len(listed))


def _count_tags(
    gold: Sentence, system: Sentence, column: str, known: Container[str] | None
) -> Counts:
    """Count right tags among all words, and among those that are not `known` from training."""
    right = [getattr(g, column) == getattr(s, column) for g, s in zip(gold, system, strict=True)]
    counts = {column: _accuracy(right)}
    if known is not None:
        unseen = (hit for hit, g in zip(right, gold, strict=True) if g.form not in known)
        counts[f"{column}_oov"] = _accuracy(unseen)
    return counts


def _count_lemmas(gold: Sentence, system: Sentence) -> Counts:
    """Count right lemmas. As in CoNLL 2018, any is right where the gold one is not given."""
    pairs = zip(gold, system, strict=True)
    return {"lemma": _accuracy(g.lemma in (s.lemma, BLANK) for g, s in pairs)}


def universal_features(token: Token) -> list[str]:
    """Return those of a word's features that the CoNLL 2018 scorer compares, sorted."""
    return sorted(f for f in token.feats.split("|") if f.partition("=")[0] in _UNIVERSAL_FEATURES)


def _count_features(gold: Sentence, system: Sentence) -> Counts:
    """Count the words whose universal features are right, in any order."""
    right = (
        g.feats == s.feats or universal_features(g) == universal_features(s)
        for g, s in zip(gold, system, strict=True)
    )
    return {"ufeats": _accuracy(right)}


def _count_tree(
    gold: Sentence,
    system: Sentence,
    skip: Callable[[Token], bool] | None = None,
    subtypes: bool = True,
) -> Counts:
    def label(token: Token) -> str:
        return token.deprel if subtypes else main_relation(token.deprel)

    pairs = [(g, s) for g, s in zip(gold, system, strict=True) if not (skip and skip(g))]
    return {
        "uas": _accuracy(g.head == s.head for g, s in pairs),
        "las": _accuracy(g.head == s.head and label(g) == label(s) for g, s in pairs),
    }


def _edges(sentence: Sentence) -> set[_LabelledEdge]:
    return {
        (dependent, edge.head, edge.label)
        for dependent, token in enumerate(sentence, start=1)
        for edge in token.word_edges
    }


def _count_edges(gold: set[_LabelledEdge], system: set[_LabelledEdge]) -> Counts:
    """Count precision, recall, F1 and exact match, both unlabelled (`u`) and labelled (`l`)."""
    counts = {}
    for prefix, width in (("u", 2), ("l", 3)):
        expected, found = {e[:width] for e in gold}, {e[:width] for e in system}
        hits = len(expected & found)
        counts[f"{prefix}p"] = Count(hits, len(found))
        counts[f"{prefix}r"] = Count(hits, len(expected))
        counts[f"{prefix}f"] = Count(2 * hits, len(expected) + len(found))
        counts[f"{prefix}m"] = Count(int(expected == found), 1)
    return counts


def _count_graph(gold: Sentence, system: Sentence) -> Counts:
    """Count DEPS edges with whole labels: the root's too, but not those of empty nodes."""
    return _count_edges(_edges(gold), _edges(system))


def _count_sdp(gold: Sentence, system: Sentence) -> Counts:
    """Count as SemEval-2015 does: with and without tops, which are unlabelled edges from 0."""
    with_tops = [
        {(dependent, head, label if head else BLANK) for dependent, head, label in _edges(sentence)}
        for sentence in (gold, system)
    ]
    without_tops = _count_edges(*({edge for edge in edges if edge[1]} for edges in with_tops))
    return _count_edges(*with_tops) | {f"{k}_no_tops": count for k, count in without_tops.items()}


def _count_semeval16(gold: Sentence, system: Sentence) -> Counts:
    """Count as SemEval-2016 does: without punctuation, and apart for words with several heads."""
    scored = {n for n, token in enumerate(gold, start=1) if not _is_unicode_punctuation(token)}
    sides = []
    for sentence in (gold, system):
        # The official script counts rows, so a word left without a head is one wrong edge.
        headless = {(n, -1, BLANK) for n in scored if not sentence[n - 1].word_edges}
        sides.append({edge for edge in _edges(sentence) if edge[0] in scored} | headless)
    return _count_edges(*sides) | _count_non_local(gold, system, sides, lambda heads: heads > 1)


def _count_semeval16_edges(gold: Sentence, system: Sentence) -> Counts:
    """Count as He and Choi do: only edges, and not those into words whose gold tag is PU."""
    scored = {n for n, token in enumerate(gold, start=1) if not _is_tagged_pu(token)}
    sides = [{edge for edge in _edges(side) if edge[0] in scored} for side in (gold, system)]
    # Unlike the official script, they also call a word without a head non-local.
    return _count_edges(*sides) | _count_non_local(gold, system, sides, lambda heads: heads != 1)


def _count_non_local(
    gold: Sentence,
    system: Sentence,
    sides: list[set[_LabelledEdge]],
    is_non_local: Callable[[int], bool],
) -> Counts:
    """Count the edges into words whose number of heads, on either side, passes the test."""
    words = {
        number
        for sentence in (gold, system)
        for number, token in enumerate(sentence, start=1)
        if is_non_local(len(token.word_edges))
    }
    counts = _count_edges(*({edge for edge in edges if edge[0] in words} for edges in sides))
    return {"nuf": counts["uf"], "nlf": counts["lf"]}


# The scorers, and whole corpora

SCORERS = {
    "ud": Scorer(graph=_count_graph, subtypes=False, is_universal=True),
    "conllx": Scorer(skip=_is_unicode_punctuation),
    "ptb": Scorer(skip=_is_penn_punctuation),
    "conll09": Scorer(),
    "sdp": Scorer(has_trees=False, graph=_count_sdp),
    "semeval16": Scorer(has_trees=False, graph=_count_semeval16, skip=_is_unicode_punctuation),
    "semeval16-edges": Scorer(has_trees=False, graph=_count_semeval16_edges, skip=_is_tagged_pu),
}


def default_scorer(format: str) -> str:
    """Return the official scorer of the shared task that defined the format."""
    return FORMATS[format].scorer if format in FORMATS else "ud"


def count_corpus(
    gold: Iterable[Sentence],
    system: Iterable[Sentence],
    scorer: str | None = None,
    known_forms: Container[str] | None = None,
) -> Counts:
    """Add up every metric of the scorer for which the gold sentences have the column."""
    if scorer is not None and scorer not in SCORERS:
        raise InputError(f"unknown scorer {scorer!r}; choose from {', '.join(SCORERS)}")
    totals: dict[str, Counts] = {column: {} for column in (*_WORD_COLUMNS, "edges")}
    lead: Counter[str] = Counter()  # above 0 if the column is present
    for expected, found in paired(gold, system):
        scorer = scorer or default_scorer(expected.format)
        for column, more in count_sentence(expected, found, scorer, known_forms).items():
            _add(totals[column], more)
        for column, factor in _WORD_COLUMNS.items():
            lead[column] += factor * sum(token.has(column) for token in expected) - len(expected)
        lead["edges"] += 1 if expected.has_graph else -1
    return {k: v for column, found in totals.items() if lead[column] > 0 for k, v in found.items()}


def count_sentence(
    gold: Sentence, system: Sentence, scorer: str, known_forms: Container[str] | None = None
) -> dict[str, Counts]:
    """Count every metric of the scorer, under the column that it judges.

    With `known_forms`, the words of the training data, tags are also counted on the other words.
    """
    rules = SCORERS[scorer]
    found = {c: _count_tags(gold, system, c, known_forms) for c in TAG_COLUMNS}
    found["lemma"] = _count_lemmas(gold, system)
    if rules.is_universal:
        found["feats"] = _count_features(gold, system)
    if rules.has_trees:
        found["head"] = _count_tree(gold, system, rules.skip, rules.subtypes)
    if rules.graph:
        found["edges"] = rules.graph(gold, system)
    return found


def percentages(totals: Counts) -> dict[str, float]:
    """Turn counts into scores. An accuracy over no unseen words is left out, not called 0."""
    return {
        metric: 100 * hits / total if total else 0.0
        for metric, (hits, total) in totals.items()
        if total or not metric.endswith("_oov")
    }


def _add(totals: Counts, more: Counts) -> None:
    for metric, (hits, total) in more.items():
        before = totals.get(metric, Count(0, 0))
        totals[metric] = Count(before.hits + hits, before.total + total)


def paired(
    gold: Iterable[Sentence], system: Iterable[Sentence]
) -> Iterator[tuple[Sentence, Sentence]]:
    """Yield each gold sentence with the system's. Raise `WordsDifferError` where they differ."""
    for number, (expected, found) in enumerate(zip_longest(gold, system), start=1):
        if expected is None or found is None:
            side, extra = ("gold", found) if expected is None else ("system", expected)
            raise WordsDifferError(
                f"the {side} file ends after {number - 1} sentences, "
                f"but the other goes on at {extra.describe()}"
            )
        for word, forms in enumerate(zip_longest(expected.forms, found.forms), start=1):
            if forms[0] != forms[1]:
                ours, theirs = ("missing" if form is None else repr(form) for form in forms)
                raise WordsDifferError(
                    f"sentence {number} differs at word {word}, which is {ours} in "
                    f"{expected.describe()} but {theirs} in {found.describe()}"
                )
        yield expected, found


# Entities and chunks, counted as conlleval does


def count_spans(gold: Sentence, system: Sentence, column: str) -> Counts:
    """Count `span_p`, `span_r` and `span_f` of one sentence's `ner` or `chunk` column."""
    return count_corpus_spans([gold], [system], column)


def count_corpus_spans(gold: Sequence[Sentence], system: Sequence[Sentence], column: str) -> Counts:
    """Count `span_p`, `span_r` and `span_f` of a corpus."""
    return count_placed(place_spans(gold, column), place_spans(system, column))


def count_placed(gold: Placed, system: Placed, name: str = "span") -> Counts:
    """Count precision, recall and F1 of two results of `place_spans`."""
    hits = len(gold & system)
    return {
        f"{name}_p": Count(hits, len(system)),
        f"{name}_r": Count(hits, len(gold)),
        f"{name}_f": Count(2 * hits, len(gold) + len(system)),
    }


def place_spans(sentences: Sequence[Sentence], column: str, in_text: bool = False) -> Placed:
    """Return all spans, with their places in the whole file.

    Places count words, or with `in_text` the characters other than spaces.
    """
    placed: Placed = set()
    end = 0
    for sentence in sentences:
        if in_text:
            extents = [(end + a, end + b) for a, b in word_extents(sentence, divides_tokens=True)]
            end = extents[-1][1] if extents else end
        else:
            extents = [(word, word + 1) for word in range(end, end + len(sentence))]
            end += len(sentence)
        for first, stop, kind in read_spans(sentence.span_labels(column)):
            placed.add((extents[first][0], extents[stop - 1][1], kind))
    return placed


def count_types(gold: Placed, system: Placed) -> list[Counter[str]]:
    """Count the gold spans, the system's and the matches, each by type."""
    return [Counter(kind or BLANK for *_, kind in side) for side in (gold, system, gold & system)]


def with_gold_column(system: Sequence[Sentence], gold_columns: Sequence[str]) -> Sequence[Sentence]:
    """Take the system's only column of spans for the same kind as the gold file's only one.

    Entities are told from chunks by their labels, and those of a poor system may mislead.
    """
    own = span_columns(system)
    if len(own) != 1 or len(gold_columns) != 1 or own == gold_columns:
        return system
    return [s.with_span_labels(gold_columns[0], s.span_labels(own[0])) for s in system]


def refuse_other_labels(sentences: Sequence[Sentence], column: str) -> None:
    """Refuse labels that mark no span: to count them as O would give a false score."""
    for sentence in sentences:
        if fault := label_fault(sentence.span_labels(column)):
            raise InputError(f"cannot score the spans of {sentence.describe()}: {fault}")
