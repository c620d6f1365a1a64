"""The further scores of UD's shared tasks: AllTags, CLAS, MLAS, BLEX, ELAS and EULAS."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from elit_bert.corpus.sentence import BLANK, Sentence, Token
from elit_bert.corpus.universal import CONTENT_RELATIONS, FUNCTION_RELATIONS, main_relation
from elit_bert.scoring.counts import Count, Counts, universal_features

_Pairs = Sequence[tuple[int, int]]  # matching gold and system words, by place in the file
_ROOT, _NO_PARTNER = -1, -2
_BESIDE = {
    "alltags": ("upos",),
    **dict.fromkeys(("clas", "mlas", "blex"), ("las",)),
    **dict.fromkeys(("elas", "eulas"), ("lf",)),
}


class _Word(NamedTuple):
    """Other words are named by the place in the gold file of their partner, or of themselves."""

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
    """`totals`, and the further scores of the columns that they judge."""
    further = _count(gold, system, pairs)
    return totals | {m: count for m, count in further.items() if totals.keys() & _BESIDE[m]}


def _count(gold: Sequence[Sentence], system: Sequence[Sentence], pairs: _Pairs) -> Counts:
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
    """As in the official scorer, an edge counts once for each edge that it equals."""
    return sum(
        gold_head == head and key(gold_label) == key(label)
        for gold, system in matched
        for gold_head, gold_label in gold.edges
        for head, label in system.edges
    )


def _main_relations(label: str) -> list[str]:
    """Where empty nodes were collapsed, a label is a path such as `conj:and>obl:in`."""
    return [main_relation(step) for step in label.split(">")]
