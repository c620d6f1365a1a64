"""What some sentences hold as a whole: their files, their columns, and a digest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

from elit_bert.corpus.majority import most
from elit_bert.corpus.sentence import BLANK, Sentence
from elit_bert.storage.cache import digest

WORDS_PER_FEATS = 20  # Many words rightly have no FEATS, so one in this many shows the column.


def by_file(sentences: Sequence[Sentence]) -> dict[str, list[Sentence]]:
    files = defaultdict(list)
    for sentence in sentences:
        files[sentence.source].append(sentence)
    return files


def has_column(sentences: Sequence[Sentence], column: str) -> bool:
    """Whether most words have the column; for edges, whether most sentences have a graph."""
    if column == "edges":
        return most(sentence.has_graph for sentence in sentences)
    return most(token.has(column) for sentence in sentences for token in sentence)


def has_features(sentences: Sequence[Sentence]) -> bool:
    given = [token.feats != BLANK for sentence in sentences for token in sentence]
    return WORDS_PER_FEATS * sum(given) > len(given)


def content_digest(sentences: Iterable[Sentence], also: Sequence[str] = ()) -> str:
    """Hash a treebank's columns and those in `also`: not comments, spacing or the file's format."""
    columns = ("form", "lemma", "upos", "xpos", "feats", "head", "deprel", "edges", *also)
    return digest([list(map(attrgetter(*columns), sentence)) for sentence in sentences])
