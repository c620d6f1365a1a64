"""What the training data says about lemmas: of its own forms, and of forms that end alike."""

import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from elit_bert.corpus.sentence import BLANK, Sentence, Token
from elit_bert.heads.edit_scripts import EditScript, find_script, without_added_dots

Tags = tuple[str, ...]  # a word's tags, the coarsest first
Lemma = tuple[int, str]  # after the number of the script that makes it
_DIGIT = re.compile(r"\d")
_SMOOTHING = 2.0  # how many words of a longer ending weigh as much as the shorter ending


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


class Lexicon:
    def __init__(self, entries: Sequence[str], scripts: Sequence[EditScript]) -> None:
        self._scripts = scripts
        edit_ids = {script.edit: index for index, script in enumerate(scripts)}
        self._edits = np.array([edit_ids[script.edit] for script in scripts])  # [scripts]
        self._readings: dict[str, list[tuple[Tags, Lemma, int]]] = defaultdict(list)
        self._lemmas: set[tuple[str, str]] = set()  # each with a coarse tag
        self._numbers: dict[str, Counter[str]] = defaultdict(Counter)  # by pattern of digits
        self._removals: dict[EditScript, set[tuple[str, str]]] = {s: set() for s in scripts}
        script_ids = {script: index for index, script in enumerate(scripts)}
        backwards: dict[str, set[tuple[str, int]]] = defaultdict(set)  # by coarse tag
        for fields, tags, forms in map(json.loads, entries):
            script, tags = EditScript(*fields), tuple(tags)
            for form, count in forms.items():
                self._add(form, script_ids[script], tags, count)
            backwards[tags[0]] |= {(_backwards(form), edit_ids[script.edit]) for form in forms}
        self._endings = {tag: _Endings(sorted(words)) for tag, words in backwards.items()}

    def _add(self, form: str, script_id: int, tags: Tags, count: int) -> None:
        script = self._scripts[script_id]
        lemma, removed = without_added_dots(form, script.apply(form) or form), script.removed(form)
        if _DIGIT.search(form + lemma):
            if _has_new_digits(form, lemma):
                return
            if _DIGIT.findall(form) == _DIGIT.findall(lemma):
                self._numbers[_pattern(form)][_pattern(lemma)] += 1
        self._readings[form].append((tags, (script_id, lemma), count))
        self._lemmas.add((lemma.lower(), tags[0]))
        if not _DIGIT.search("".join(removed) + script.prefix + script.suffix):
            self._removals[script].add(removed)

    def seen_lemmas(self, form: str, tags: Tags) -> Counter[Lemma]:
        """The lemmas that the form had with these tags, or else with the coarse one."""
        lemmas: Counter[Lemma] = Counter()
        for depth in range(len(tags), 0, -1):
            for its_tags, lemma, count in self._readings.get(form, ()):
                if its_tags[:depth] == tags[:depth]:
                    lemmas[lemma] += count
            if lemmas:
                break
        return lemmas

    def number_lemma(self, form: str) -> str | None:
        """`7,500` goes as `3,200` did, and keeps its own digits."""
        if not (patterns := self._numbers.get(_pattern(form))):
            return None
        digits = iter(_DIGIT.findall(form))
        return _DIGIT.sub(lambda _: next(digits), patterns.most_common(1)[0][0])

    def apply(self, script_id: int, form: str) -> str | None:
        """The lemma, if the script removes just what it removed from some training form."""
        script = self._scripts[script_id]
        if script.removed(form) in self._removals[script] and (lemma := script.apply(form)):
            return without_added_dots(form, lemma)
        return None

    def has_lemma(self, lemma: str, tags: Tags) -> bool:
        return (lemma.lower(), tags[0]) in self._lemmas

    def ending_shares(self, form: str, tags: Tags, script_ids: list[int]) -> np.ndarray:
        """How usual each script's edit is among the words of this coarse tag that end alike."""
        edits = self._edits[script_ids]
        shares = np.full(len(edits), 1 / len(self._scripts))
        for alike in self._endings.get(tags[0], _Endings([])).edits_by_ending(form):
            counts = np.bincount(alike, minlength=len(self._scripts))[edits]
            shares = (counts + _SMOOTHING * shares) / (len(alike) + _SMOOTHING)
        return shares


class _Endings:
    """Forms spelt backwards and sorted, so that those with one ending lie together."""

    def __init__(self, words: Sequence[tuple[str, int]]) -> None:
        self._forms = [form for form, _ in words]
        self._edits = np.array([edit for _, edit in words], np.intp)

    def edits_by_ending(self, form: str) -> Iterator[np.ndarray]:
        """The edits of the words that share ever more of the form's last characters."""
        backwards, start, stop = _backwards(form), 0, len(self._forms)
        for size in range(len(backwards) + 1):
            start = bisect_left(self._forms, backwards[:size], start, stop)
            stop = bisect_left(self._forms, backwards[:size] + "\U0010ffff", start, stop)
            if start == stop:
                return
            yield self._edits[start:stop]


def _backwards(form: str) -> str:
    return form.lower()[::-1] + "\t"  # The tab makes the whole word an ending of its own.


def _pattern(text: str) -> str:
    return _DIGIT.sub("0", text)


def _has_new_digits(form: str, lemma: str) -> bool:
    remaining = iter(form)
    return not all(digit in remaining for digit in _DIGIT.findall(lemma))
