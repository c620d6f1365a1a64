"""Score as UD's shared tasks do, beyond UAS and LAS.

This adds AllTags, CLAS, MLAS, BLEX, ELAS and EULAS, and aligns two files that divide the same text
into different words, by the rules of CoNLL 2018.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import accumulate, pairwise
from typing import NamedTuple

from elit_bert.corpus.columns import CONTENT_RELATIONS, FUNCTION_RELATIONS, main_relation
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Token
from elit_bert.errors import InputError
from elit_bert.scoring.scorers import (
    Count,
    Counts,
    count_corpus,
    count_sentence,
    universal_features,
)

_Pairs = Sequence[tuple[int, int]]  # matching gold and system words, by place in the file
_ROOT, _NO_PARTNER = -1, -2
# Each further metric is given only if the gold data allows this basic one.
_SHOWN_WITH = {
    "alltags": ("upos",),
    **dict.fromkeys(("clas", "mlas", "blex"), ("las",)),
    **dict.fromkeys(("elas", "eulas"), ("lf",)),
}

_Extent = tuple[int, int]  # in the text without its spaces


class _Word(NamedTuple):
    """A word as the metrics compare it. Other words are named by their place in the gold file."""

    token: Token
    arc: tuple[int | None, str]
    morphology: tuple[str, list[str]]  # UPOS and the universal features
    edges: list[tuple[int, str]]
    function_words: list[tuple[int, str, tuple[str, list[str]]]]

    @property
    def is_content(self) -> bool:
        return self.arc[1] in CONTENT_RELATIONS


def with_universal(
    totals: Counts, gold: Sequence[Sentence], system: Sequence[Sentence], pairs: _Pairs
) -> Counts:
    """Add UD's further metrics to `totals`, for the columns that those already judge.

    `pairs` are the matching gold and system words, by their index in the whole file.
    """
    further = _count_further(gold, system, pairs)
    return totals | {m: count for m, count in further.items() if totals.keys() & _SHOWN_WITH[m]}


def _count_further(gold: Sequence[Sentence], system: Sequence[Sentence], pairs: _Pairs) -> Counts:
    ours = _words(gold, {place: place for place in range(sum(map(len, gold)))})
    theirs = _words(system, {found: expected for expected, found in pairs})
    matched = [(ours[expected], theirs[found]) for expected, found in pairs]
    tagged = sum(g.morphology == s.morphology and g.token.xpos == s.token.xpos for g, s in matched)
    counts = {"alltags": Count(2 * tagged, len(ours) + len(theirs))}
    if any(word.is_content for word in ours):  # Otherwise the labels are not UD's.
        attached = [(g, s) for g, s in matched if g.is_content and g.arc == s.arc]
        hits = {
            "clas": len(attached),
            "mlas": sum(
                g.morphology == s.morphology and g.function_words == s.function_words
                for g, s in attached
            ),
            "blex": sum(g.token.lemma in (s.token.lemma, BLANK) for g, s in attached),
        }
        content = sum(word.is_content for word in (*ours, *theirs))
        counts |= {metric: Count(2 * hit, content) for metric, hit in hits.items()}
    edges = sum(len(word.edges) for word in (*ours, *theirs))
    counts["elas"] = Count(2 * _equal_edges(matched, str), edges)
    counts["eulas"] = Count(2 * _equal_edges(matched, _main_relations), edges)
    return counts


def _words(sentences: Sequence[Sentence], partners: Mapping[int, int]) -> list[_Word]:
    """List the words of a file. `partners` maps their places to places in the gold file."""
    words: list[_Word] = []
    for sentence in sentences:
        places = range(len(words), len(words) + len(sentence))
        names = [_ROOT, *(partners.get(place, _NO_PARTNER) for place in places)]  # by word's ID
        name_of = defaultdict(lambda: _NO_PARTNER, enumerate(names))
        function_words = defaultdict(list)  # by head
        for number, token in enumerate(sentence, start=1):
            relation = main_relation(token.deprel)
            morphology = (token.upos, universal_features(token))
            if relation in FUNCTION_RELATIONS:
                function_words[token.head].append((names[number], relation, morphology))
            arc = (None if token.head is None else name_of[token.head], relation)
            edges = [(name_of[edge.head], edge.label) for edge in token.word_edges]
            words.append(_Word(token, arc, morphology, edges, function_words[number]))
    return words


def _equal_edges(matched: Iterable[tuple[_Word, _Word]], key: Callable[[str], object]) -> int:
    """Count matching edges. As in the official scorer, one counts for each that it equals."""
    return sum(
        gold_head == head and key(gold_label) == key(label)
        for gold, system in matched
        for gold_head, gold_label in gold.edges
        for head, label in system.edges
    )


def _main_relations(label: str) -> list[str]:
    """Drop the subtypes of a label, which may be a path such as `conj:and>obl:in`."""
    return [main_relation(step) for step in label.split(">")]


# Aligning different words


class _PlacedWord(NamedTuple):
    start: int  # of its token
    end: int
    is_part: bool  # of a multiword token
    token: Token
    base: int  # the number of words before its sentence


class _Segmentation:
    """One file's text without spaces, and where its sentences, tokens and words lie in it."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences, self.words, self.tokens = sentences, list[_PlacedWord](), set[_Extent]()
        texts, end = [], 0
        for sentence in sentences:
            base, forms = len(self.words), []
            for form, indices, _ in sentence.surface():
                forms.append("".join(form.split()))
                start, end = end, end + len(forms[-1])
                self.tokens.add((start, end))
                is_part = len(indices) > 1
                self.words += [_PlacedWord(start, end, is_part, sentence[n], base) for n in indices]
            texts.append("".join(forms))
        self.text = "".join(texts)
        self.spans = list(pairwise(accumulate(map(len, texts), initial=0)))

    def describe(self, place: int) -> str:
        for sentence, (_, end) in zip(self.sentences, self.spans, strict=True):
            if place < end:
                return f"{self.text[place : place + 20]!r} in {sentence.describe()}"
        return "its end"

    def count_edges(self, width: int) -> int:
        return sum(len({edge[:width] for edge in word.token.word_edges}) for word in self.words)


def count_aligned(
    gold: Sequence[Sentence], system: Sequence[Sentence], known: Container[str] | None
) -> Counts:
    """Align two files with the same text, and count every metric of the `ud` scorer.

    Each is an F1, in which a word without a partner is wrong. `known` are the training words.
    """
    ours, theirs = _Segmentation(gold), _Segmentation(system)
    if ours.text != theirs.text:
        same = (a == b for a, b in zip(ours.text + "\n", theirs.text + "\t", strict=False))
        place = list(same).index(False)
        raise InputError(
            f"the texts differ: the gold one has {ours.describe(place)}, "
            f"but the system's has {theirs.describe(place)}"
        )
    pairs, words = list(_align(ours.words, theirs.words)), len(ours.words) + len(theirs.words)
    counts = {
        "tokens": _overlap(ours.tokens, theirs.tokens),
        "words": Count(2 * len(pairs), words),
        "sentences": _overlap(set(ours.spans), set(theirs.spans)),
    }
    partners = {found: expected for expected, found in pairs}
    matched = count_sentence(
        Sentence([_renumbered(ours.words[g], None) for g, _ in pairs]),
        Sentence([_renumbered(theirs.words[s], partners) for _, s in pairs]),
        "ud",
        known,
    )
    hits = {metric: count.hits for found in matched.values() for metric, count in found.items()}
    for metric, (_, total) in count_corpus(gold, gold, "ud", known).items():
        if metric.endswith("_oov"):  # an accuracy over the gold words
            counts[metric] = Count(hits[metric], total)
        elif metric in ("uf", "lf"):
            edges = (side.count_edges(1 + (metric == "lf")) for side in (ours, theirs))
            counts[metric] = Count(hits[metric], sum(edges))
        elif metric not in matched["edges"]:
            counts[metric] = Count(2 * hits[metric], words)
    return with_universal(counts, gold, system, pairs)


def _overlap(gold: set[_Extent], system: set[_Extent]) -> Count:
    return Count(2 * len(gold & system), len(gold) + len(system))


def _renumbered(word: _PlacedWord, partners: dict[int, int] | None) -> Token:
    """Copy a word, with heads that count the gold file's words. One without a partner is < 0."""

    def number(head: int) -> int:
        index = word.base + head - 1
        return head and 1 + (index if partners is None else partners.get(index, -2 - index))

    token = copy(word.token)
    token.head = token.head and number(token.head)
    token.edges = tuple(edge._replace(head=number(edge.head)) for edge in token.edges)
    return token


def _align(gold: Sequence[_PlacedWord], system: Sequence[_PlacedWord]) -> Iterator[tuple[int, int]]:
    """Pair the words that cover the same text, and around multiword tokens those of equal form."""
    sides, at = (gold, system), [0, 0]
    while at[0] < len(gold) and at[1] < len(system):
        ours, theirs = gold[at[0]], system[at[1]]
        if ours.is_part or theirs.is_part:
            yield from _common_forms(gold, system, *_take_region(sides, at))
        elif ours[:2] == theirs[:2]:
            yield at[0], at[1]
            at = [at[0] + 1, at[1] + 1]
        else:
            at[theirs.start < ours.start] += 1


def _take_region(sides: Sequence[Sequence[_PlacedWord]], at: list[int]) -> list[range]:
    """Move `at` past a multiword token and all that overlaps it. Return each side's range."""
    leader = 0 if sides[0][at[0]].is_part else 1
    opening, other = sides[leader][at[leader]], sides[1 - leader][at[1 - leader]]
    at[1 - leader] += not other.is_part and other.start < opening.start
    first, end = list(at), opening.end
    while True:
        heads = [(sides[n][at[n]], n) for n in (0, 1) if at[n] < len(sides[n])]
        if not any(word.start < end if word.is_part else word.end <= end for word, _ in heads):
            return list(map(range, first, at))
        word, side = min(heads, key=lambda head: head[0].start)
        end = max(end, word.end) if word.is_part else end
        at[side] += 1


def _common_forms(
    gold: Sequence[_PlacedWord], system: Sequence[_PlacedWord], ours: range, theirs: range
) -> Iterator[tuple[int, int]]:
    """Pair the words of a longest common subsequence, ignoring case."""

    def agree(g: int, s: int) -> bool:
        return gold[g].token.form.lower() == system[s].token.form.lower()

    longest: dict[tuple[int, int], int] = {}  # from these two words on
    for g in reversed(ours):
        for s in reversed(theirs):
            skipping = max(longest.get((g + 1, s), 0), longest.get((g, s + 1), 0))
            longest[g, s] = 1 + longest.get((g + 1, s + 1), 0) if agree(g, s) else skipping
    g, s = ours.start, theirs.start
    while g in ours and s in theirs:
        if agree(g, s):
            yield g, s
            g, s = g + 1, s + 1
        elif longest[g, s] == longest.get((g + 1, s), 0):
            g += 1
        else:
            s += 1
