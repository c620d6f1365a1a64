"""Say what sentences hold: span labels, valid trees and filled columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

from elit_bert.corpus.columns import SPAN_COLUMNS, most
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.span_labels import label_fault
from elit_bert.corpus.words import BLANK
from elit_bert.storage.files import digest

WORDS_PER_FEATS = 20  # Many words rightly have no FEATS, so one in this many shows the column.


# Span labels


def with_named_span_column(sentence: Sentence, column: str) -> Sentence:
    """Move the span labels of an unnamed column to `ner` or `chunk`, in a copy.

    A sentence that has no such column, or has other tags in it, is returned as it is.
    """
    if not sentence.has_unnamed_column:
        return sentence
    labels = sentence.span_labels(column)
    if label_fault(labels):
        return sentence
    return sentence.with_span_labels(column, labels).clear(["xpos"])


def column_aliases(sentence: Sentence) -> set[str]:
    """Return the columns that a sentence's unnamed column may stand for, if it has one."""
    return {"xpos", *SPAN_COLUMNS} if sentence.has_unnamed_column else set()


# Trees


def tree_fault(sentence: Sentence, several_roots: bool = False) -> str | None:
    """Say why the given heads cannot be part of a tree, or return None if they can."""
    heads = [None, *(token.head for token in sentence)]
    if heads.count(0) > 1 and not several_roots:
        roots = ", ".join(str(word) for word, head in enumerate(heads) if head == 0)
        return f"it has several roots (words {roots})"
    visited_from = [0] * len(heads)
    for start in range(1, len(heads)):
        word: int | None = start
        while word and not visited_from[word]:
            visited_from[word] = start
            word = heads[word]
        if word and visited_from[word] == start:
            return f"its heads form a cycle through word {word}"
    return None


def is_projective(sentence: Sentence) -> bool:
    """Say whether no two arcs of a complete tree cross, the root's arc included."""
    arcs = [sorted((word, token.head or 0)) for word, token in enumerate(sentence, start=1)]
    open_ends: list[int] = []
    for start, end in sorted(arcs, key=lambda arc: (arc[0], -arc[1])):
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if open_ends and open_ends[-1] < end:
            return False
        open_ends.append(end)
    return True


# Whole corpora


def by_file(sentences: Sequence[Sentence]) -> dict[str, list[Sentence]]:
    """Group sentences by the name of their file."""
    files = defaultdict(list)
    for sentence in sentences:
        files[sentence.source].append(sentence)
    return files


def has_column(sentences: Sequence[Sentence], column: str) -> bool:
    """Say whether most words have the column; for `edges`, whether most sentences have a graph."""
    if column == "edges":
        return most(sentence.has_graph for sentence in sentences)
    return most(token.has(column) for sentence in sentences for token in sentence)


def has_features(sentences: Sequence[Sentence]) -> bool:
    """Say whether enough words have FEATS for the corpus to count as annotated with them."""
    given = [token.feats != BLANK for sentence in sentences for token in sentence]
    return WORDS_PER_FEATS * sum(given) > len(given)


def content_digest(sentences: Iterable[Sentence], also: Sequence[str] = ()) -> str:
    """Hash a treebank's columns and those in `also`, but not its comments, spacing or format."""
    columns = ("form", "lemma", "upos", "xpos", "feats", "head", "deprel", "edges", *also)
    return digest([list(map(attrgetter(*columns), sentence)) for sentence in sentences])
