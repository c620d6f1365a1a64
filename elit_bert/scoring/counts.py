"""What each scorer counts in one sentence.

Every metric is 100 * hits / total. An F1 counts each match twice against gold plus system
items, so corpus scores are sums over sentences, whatever the metric.
"""

import unicodedata
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from elit_bert.corpus.sentence import BLANK, Sentence, Token


class Count(NamedTuple):
    hits: int
    total: int


Counts = dict[str, Count]
LabelledEdge = tuple[int, int, str]  # dependent, head, label
_PENN_PUNCTUATION = {"``", "''", ":", ",", ".", "PU"}
_UNIVERSAL = {
    *("PronType", "NumType", "Poss", "Reflex", "Foreign", "Abbr", "Gender", "Animacy", "Number"),
    *("Case", "Definite", "Degree", "VerbForm", "Mood", "Tense", "Aspect", "Voice", "Evident"),
    *("Polarity", "Person", "Polite"),
}


def is_unicode_punctuation(token: Token) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in token.form)


def is_penn_punctuation(token: Token) -> bool:
    return token.finest_tag in _PENN_PUNCTUATION


def is_tagged_pu(token: Token) -> bool:
    return token.finest_tag == "PU"


def _accuracy(outcomes: Iterable[bool]) -> Count:
    listed = list(outcomes)
    return Count(sum(listed), len(listed))


def count_tags(
    gold: Sentence, system: Sentence, column: str, known: Container[str] | None
) -> Counts:
    """Accuracy over all words and, given the training forms, over those not among them."""
    right = [getattr(g, column) == getattr(s, column) for g, s in zip(gold, system, strict=True)]
    counts = {column: _accuracy(right)}
    if known is not None:
        unseen = (hit for hit, g in zip(right, gold, strict=True) if g.form not in known)
        counts[f"{column}_oov"] = _accuracy(unseen)
    return counts


def count_lemmas(gold: Sentence, system: Sentence) -> Counts:
    """As in the CoNLL 2018 scorer, any lemma is right where the gold one is not given."""
    pairs = zip(gold, system, strict=True)
    return {"lemma": _accuracy(g.lemma in (s.lemma, BLANK) for g, s in pairs)}


def universal_features(token: Token) -> list[str]:
    return sorted(f for f in token.feats.split("|") if f.partition("=")[0] in _UNIVERSAL)


def count_features(gold: Sentence, system: Sentence) -> Counts:
    """As in the CoNLL 2018 scorer, only the universal features count, in any order."""
    right = (
        g.feats == s.feats or universal_features(g) == universal_features(s)
        for g, s in zip(gold, system, strict=True)
    )
    return {"ufeats": _accuracy(right)}


def count_tree(
    gold: Sentence,
    system: Sentence,
    skip: Callable[[Token], bool] | None = None,
    subtypes: bool = True,
) -> Counts:
    def label(token: Token) -> str:
        return token.deprel if subtypes else token.deprel.partition(":")[0]

    pairs = [(g, s) for g, s in zip(gold, system, strict=True) if not (skip and skip(g))]
    return {
        "uas": _accuracy(g.head == s.head for g, s in pairs),
        "las": _accuracy(g.head == s.head and label(g) == label(s) for g, s in pairs),
    }


def _edges(sentence: Sentence) -> set[LabelledEdge]:
    return {
        (dependent, edge.head, edge.label)
        for dependent, token in enumerate(sentence, start=1)
        for edge in token.word_edges
    }


def _count_edges(gold: set[LabelledEdge], system: set[LabelledEdge]) -> Counts:
    counts = {}
    for prefix, width in (("u", 2), ("l", 3)):
        expected, found = {e[:width] for e in gold}, {e[:width] for e in system}
        hits = len(expected & found)
        counts[f"{prefix}p"] = Count(hits, len(found))
        counts[f"{prefix}r"] = Count(hits, len(expected))
        counts[f"{prefix}f"] = Count(2 * hits, len(expected) + len(found))
        counts[f"{prefix}m"] = Count(int(expected == found), 1)
    return counts


def count_graph(gold: Sentence, system: Sentence) -> Counts:
    """Whole labels, root edges included, edges that touch empty nodes left out."""
    return _count_edges(_edges(gold), _edges(system))


def count_sdp(gold: Sentence, system: Sentence) -> Counts:
    """SemEval-2015: tops are unlabelled edges from node 0, scored with and without."""
    with_tops = [
        {(dependent, head, label if head else BLANK) for dependent, head, label in _edges(sentence)}
        for sentence in (gold, system)
    ]
    without_tops = _count_edges(*({edge for edge in edges if edge[1]} for edges in with_tops))
    return _count_edges(*with_tops) | {f"{k}_no_tops": count for k, count in without_tops.items()}


def count_semeval16(gold: Sentence, system: Sentence) -> Counts:
    """SemEval-2016: no punctuation; words with several heads on either side are non-local."""
    scored = {n for n, token in enumerate(gold, start=1) if not is_unicode_punctuation(token)}
    sides = []
    for sentence in (gold, system):
        # The official script counts rows, so a word left without a head is one wrong edge.
        headless = {(n, -1, BLANK) for n in scored if not sentence[n - 1].word_edges}
        sides.append({edge for edge in _edges(sentence) if edge[0] in scored} | headless)
    return _count_edges(*sides) | _count_non_local(gold, system, sides, lambda heads: heads > 1)


def count_semeval16_edges(gold: Sentence, system: Sentence) -> Counts:
    """He and Choi's rule: only edges count, except those of dependents whose gold tag is PU."""
    scored = {n for n, token in enumerate(gold, start=1) if not is_tagged_pu(token)}
    sides = [{edge for edge in _edges(side) if edge[0] in scored} for side in (gold, system)]
    # Unlike the official script, they also call a word without a head non-local.
    return _count_edges(*sides) | _count_non_local(gold, system, sides, lambda heads: heads != 1)


def _count_non_local(
    gold: Sentence,
    system: Sentence,
    sides: list[set[LabelledEdge]],
    is_non_local: Callable[[int], bool],
) -> Counts:
    """The edges of words whose number of heads, on either side, passes the test."""
    words = {
        number
        for sentence in (gold, system)
        for number, token in enumerate(sentence, start=1)
        if is_non_local(len(token.word_edges))
    }
    counts = _count_edges(*({edge for edge in edges if edge[0] in words} for edges in sides))
    return {"nuf": counts["uf"], "nlf": counts["lf"]}
