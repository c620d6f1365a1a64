"""Keep the dev and test sentences out of a student's training text."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path

import regex

from elit_bert.corpus.characters import plain
from elit_bert.corpus.sentence import Sentence

_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_SPLIT_NAME = regex.compile(r"(?i)train|dev|valid")
_TELLING_LENGTH = 30  # So many letters in a row are seldom shared by chance.


class HeldOutText:
    """Spacing, case and punctuation do not count, nor where a segmenter has ended a sentence."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self._whole, self._stretches = set[str](), set[str]()
        for sentence in sentences:
            for words in _spellings(sentence):
                self._whole.add("".join(words))
                self._stretches.update(_stretches(words))

    def __contains__(self, sentence: Sentence) -> bool:
        return any(
            "".join(words) in self._whole or not self._stretches.isdisjoint(_stretches(words))
            for words in _spellings(sentence)
        )


def _spellings(sentence: Sentence) -> list[list[str]]:
    """By its words, and by its tokens where multiword tokens make those differ."""
    spellings = [sentence.forms]
    if sentence.extra_rows:
        spellings.append([token.form for token in sentence.surface()])
    return [[_NOT_LETTERS.sub("", plain(form).casefold()) for form in each] for each in spellings]


def _stretches(words: Sequence[str]) -> list[str]:
    """One from the start of each word."""
    text = "".join(words)
    starts = accumulate(map(len, words), initial=0)
    last = len(text) - _TELLING_LENGTH
    return [text[start : start + _TELLING_LENGTH] for start in starts if start <= last]


def find_test_files(files: Iterable[Path]) -> list[Path]:
    """Such as `en-test.conllu` beside `en-train.conllu`, and `eng.testb` beside `eng.train`."""
    found: list[Path] = []
    for file in filter(Path.is_file, files):
        if split := _SPLIT_NAME.search(file.name):
            opening = f"{file.name[: split.start()]}test".lower()
            beside = (path for path in file.parent.iterdir() if path.is_file())
            found += sorted(path for path in beside if path.name.lower().startswith(opening))
    return list(dict.fromkeys(found))
