"""How sure it is that a file holds words and tags, and not prose."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from elit_bert.corpus.majority import most
from elit_bert.corpus.span_labels import SPAN_LABEL

_PLAIN_TAG = re.compile(r"[!-`{-~]+")  # ASCII without lower case
_JOINED_PUNCTUATION = re.compile(r"[^\W\d]{2}[.,!?;:]$|\w[。，！？]")
_PUNCTUATION = set(".,!?;:。，！？")
_WORDS_TO_BE_SURE = 20


class Evidence(IntEnum):
    NONE = 0
    FAINT = 1  # Its lines have equally many words.
    WEAK = 2  # Tokenized text does not look so, but prose might.
    FAIR = 3  # It seems to have tags, but too few or too odd ones to be sure.
    CLEAR = 4


class Guess(NamedTuple):
    format: str | None  # None for numbered rows, whose formats a whole sentence tells apart
    evidence: Evidence


def tag_evidence(tags: Sequence[str], forms: Sequence[str]) -> Evidence:
    """Tags are capitals beside words that are not, or else many words share a few of them."""
    is_long = len(tags) >= _WORDS_TO_BE_SURE
    are_capitals = most(map(_PLAIN_TAG.fullmatch, tags)) and any(map(str.isupper, tags))
    are_labels = are_capitals or most(map(SPAN_LABEL.fullmatch, tags))
    if are_labels and not most(map(str.isupper, forms)):
        return Evidence.CLEAR if is_long else Evidence.FAIR
    are_few = 1 < len(set(tags)) <= len(set(forms)) / 2
    if is_long and are_few and most(tag[:1].isalpha() for tag in tags):
        return Evidence.FAIR
    return Evidence.NONE


def looks_untokenized(words: Sequence[str]) -> bool:
    """Whether punctuation is more often joined to a word than a word of its own."""
    joined = sum(bool(_JOINED_PUNCTUATION.search(word)) for word in words)
    return joined > sum(word in _PUNCTUATION for word in words)
