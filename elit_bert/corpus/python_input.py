"""What a model or a pipeline is called with: texts, lists of words, and `Sentence`s."""

import logging
import reprlib
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

from elit_bert.corpus.detection.evidence import looks_untokenized
from elit_bert.corpus.paragraphs import (
    Document,
    Paragraph,
    check_lines,
    split_document,
    string_lines,
)
from elit_bert.corpus.sentence import DocumentId, Sentence
from elit_bert.corpus.sources import as_sentence
from elit_bert.errors import InputError

log = logging.getLogger(__name__)

_LONGEST_USUAL_WORD = 30


def read_given(
    given: Any, has_segmenter: bool, lines: str | None
) -> Iterator[Paragraph | Sentence]:
    check_lines(lines)
    if has_segmenter and _is_a_list_of_words(given):
        log.warning(
            "each string is taken as a text of its own; "
            "the words of one sentence go in a list within the list: [%s]",
            reprlib.repr(list(given)),
        )
    for name, item in _named(given):
        if not isinstance(item, str):
            yield _sentence(item, name)
        elif has_segmenter:
            yield from split_document(Document(string_lines(item), name), lines)
        else:
            raise InputError(
                f"expected a Sentence or a list of words, not the string {item[:40]!r}; one "
                'sentence is predict([["Rain", "fell", "."]]), and raw text needs a segmenter'
            )


def _named(given: Any) -> Iterable[tuple[DocumentId | None, Any]]:
    """A text among several is named by its index, or by its key in a dict or a pandas Series."""
    if isinstance(given, str | Sentence | bytes | bytearray) or not isinstance(given, Iterable):
        return [(None, given)]
    if hasattr(given, "columns"):
        raise InputError('pass the column that holds the texts, such as table["text"]')
    if hasattr(given, "items"):
        return (
            (int(key) if isinstance(key, Integral) else str(key), x) for key, x in given.items()
        )
    return enumerate(given)


def _sentence(item: Any, name: DocumentId | None) -> Sentence:
    try:
        return as_sentence(item)
    except InputError as error:
        raise error if name is None else InputError(f"item {name!r}: {error}") from None


def _is_a_list_of_words(given: Any) -> bool:
    if not isinstance(given, list | tuple) or len(given) < 2:
        return False
    are_words = all(
        isinstance(word, str) and len(word) <= _LONGEST_USUAL_WORD and word.split() == [word]
        for word in given
    )
    return are_words and not looks_untokenized(given)
