"""The named scorers, and their totals over a corpus."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from elit_bert.corpus.columns import TAG_COLUMNS
from elit_bert.corpus.contents import WORDS_PER_FEATS
from elit_bert.corpus.formats.table import FORMATS
from elit_bert.corpus.sentence import Sentence, Token
from elit_bert.errors import InputError
from elit_bert.scoring import counts
from elit_bert.scoring.counts import Count, Counts

SentenceCounter = Callable[[Sentence, Sentence], Counts]
# Each is present if more than one word in so many has it.
_WORD_COLUMNS = {"upos": 2, "xpos": 2, "feats": WORDS_PER_FEATS, "lemma": 2, "head": 2}


class Scorer(NamedTuple):
    has_trees: bool = True
    graph: SentenceCounter | None = None
    skip: Callable[[Token], bool] | None = None  # the gold words whose arcs do not count
    subtypes: bool = True  # of a tree's labels


class WordsDifferError(InputError):
    pass


SCORERS = {
    "ud": Scorer(graph=counts.count_graph, subtypes=False),
    "conllx": Scorer(skip=counts.is_unicode_punctuation),
    "ptb": Scorer(skip=counts.is_penn_punctuation),
    "conll09": Scorer(),
    "sdp": Scorer(False, counts.count_sdp),
    "semeval16": Scorer(False, counts.count_semeval16, counts.is_unicode_punctuation),
    "semeval16-edges": Scorer(False, counts.count_semeval16_edges, counts.is_tagged_pu),
}


def default_scorer(format: str) -> str:
    """The official scorer of the shared task that defined the format."""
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
    """Every metric of the scorer, under the column that it judges."""
    has_trees, count_graph, skip, subtypes = SCORERS[scorer]
    found = {c: counts.count_tags(gold, system, c, known_forms) for c in TAG_COLUMNS}
    found["lemma"] = counts.count_lemmas(gold, system)
    if scorer == "ud":
        found["feats"] = counts.count_features(gold, system)
    if has_trees:
        found["head"] = counts.count_tree(gold, system, skip, subtypes)
    if count_graph:
        found["edges"] = count_graph(gold, system)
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
