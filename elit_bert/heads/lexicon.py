"""What the training data says about lemmas of its own forms."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from elit_bert.corpus.sentence import BLANK, Sentence, Token
from elit_bert.heads.edit_scripts import EditScript, find_script, without_added_dots

Tags = tuple[str, ...]  # a word's tags, the coarsest first
DIGIT = re.compile(r"\d")


class Reading(NamedTuple):
    form: str
    tags: Tags
    lemma: str
    script: EditScript
    times: int  # in the training data


def collect_lexicon(sentences: Sequence[Sentence], tag_columns: Sequence[str]) -> list[str]:
    """An entry is JSON: a script, tags, and how often each form had both."""
    groups: dict[tuple[EditScript, Tags], Counter[str]] = defaultdict(Counter)
    for token in (token for sentence in sentences for token in _with_own_lemma(sentence)):
        tags = tuple(getattr(token, column) for column in tag_columns) or (BLANK,)
        groups[find_script(token.form, token.lemma), tags][token.form] += 1
    return sorted(
        json.dumps([*key, forms], ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        for key, forms in groups.items()
    )


def _with_own_lemma(sentence: Sentence) -> list[Token]:
    """In UD, the first part of a wrongly divided word has the lemma of the whole."""
    divided = {token.head for token in sentence if token.deprel == "goeswith"}
    return [t for word, t in enumerate(sentence, start=1) if t.has("lemma") and word not in divided]


def read_lexicon(entries: Iterable[str]) -> Iterator[Reading]:
    """Those readings are left out whose lemma has a digit that the form lacks."""
    for fields, listed_tags, forms in map(json.loads, entries):
        script, tags = EditScript(*fields), tuple(listed_tags)
        for form, times in forms.items():
            lemma, remaining = without_added_dots(form, script.apply(form) or form), iter(form)
            if lemma.isalpha() or all(digit in remaining for digit in DIGIT.findall(lemma)):
                yield Reading(form, tags, lemma, script, times)


class Lexicon:
    def __init__(self, readings: Iterable[Reading]) -> None:
        self._readings: dict[str, list[Reading]] = defaultdict(list)
        self._numbers: dict[str, Counter[str]] = defaultdict(Counter)  # by pattern of digits
        for reading in readings:
            form, lemma = reading.form, reading.lemma
            self._readings[form].append(reading)
            if not form.isalpha() and DIGIT.findall(form) == DIGIT.findall(lemma) != []:
                self._numbers[_pattern(form)][_pattern(lemma)] += 1

    def readings(self, form: str, tags: Tags) -> list[Reading]:
        """Those of the form with these tags, or else with the coarse one."""
        of_form = self._readings.get(form, ())
        exact = [reading for reading in of_form if reading.tags == tags]
        return exact or [reading for reading in of_form if reading.tags[0] == tags[0]]

    def number_lemma(self, form: str) -> str | None:
        """`7,500` goes as `3,200` did, and keeps its own digits."""
        if not (patterns := self._numbers.get(_pattern(form))):
            return None
        digits = iter(DIGIT.findall(form))
        return DIGIT.sub(lambda _: next(digits), patterns.most_common(1)[0][0])


def _pattern(text: str) -> str:
    return DIGIT.sub("0", text)
