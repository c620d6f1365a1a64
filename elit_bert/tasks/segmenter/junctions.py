"""Split multiword tokens that training never saw, by finding the junctions of their words.

A junction is a small edit with a break in it: Tamil `ு` becomes `்|உ`, and Catalan `-` becomes `|`.
A language has few of them, however many words they join. A logistic regression scores each place
where one fits, by the letters around it. So a token may get a combination of words that no
training token has.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from elit_bert.corpus.raw_text import plain
from elit_bert.corpus.sentence import Sentence
from elit_bert.storage.privacy import SHORT_AFFIX, is_sensitive
from elit_bert.tasks.full_forms import packed, unpacked
from elit_bert.tasks.segmenter.splits import as_written, folded

JUNCTIONS = "junctions"  # their key among a model's labels

_BREAK = "\t"
_LONGEST_TOKEN, _FORMS_KEPT = 60, 20_000
_BEFORE, _AFTER = 6, 8  # the most letters that a feature reads on each side
# The network's log odds of a split get this weight. Below the least, a token stays whole.
NETWORK_WEIGHT, LEAST_ODDS = 0.25, -7.0
_STEPS, _RATE, _DECAY = 100, 0.5, 0.4  # of AdaGrad, with an L2 penalty


class _Edit(NamedTuple):
    """At `start` in a token, `removed` becomes `added`. Without a break, it only respells."""

    start: int
    removed: str
    added: str

    def cue(self, token: str) -> str:
        """Return what is removed, with the next letter. Only there is the edit ever tried."""
        return (token + "\n")[self.start : self.start + len(self.removed) + 1]


def collect_junctions(sentences: Sequence[Sentence]) -> list[str]:
    """Learn from the multiword tokens of `sentences`, and return the labels to store."""
    tokens = Counter(
        (folded(plain(token.form)), tuple(plain(sentence[n].form) for n in token.words))
        for sentence in sentences
        for token in sentence.surface()
        if len(token.form) <= _LONGEST_TOKEN and not is_sensitive(token.form)
    )
    examples = Counter[tuple[str, tuple[_Edit, ...]]]()
    for (token, words), times in tokens.items():
        examples[token, _find_edits(token, words)] += times
    uses = Counter[tuple[str, str]]()
    for (_, edits), times in examples.items():
        uses.update({edit[1:]: times for edit in edits})
    by_cue: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for token, edits in examples:
        for edit in edits:  # One that occurs once must not spell out a word.
            if uses[edit[1:]] > 1 or max(map(len, edit[1:])) <= SHORT_AFFIX:
                by_cue[edit.cue(token)].add(edit[1:])
    if not by_cue:
        return []
    cues = {cue: sorted(edits) for cue, edits in sorted(by_cue.items())}
    longest = max(map(len, cues))
    rows = [
        (_features(token, edit), edit in gold, times)
        for (token, gold), times in sorted(examples.items())
        for edit in _possible_edits(token, cues, longest)
    ]
    features, weights = _fit(*map(np.array, zip(*rows, strict=True)))
    return [packed([cues, features.tolist(), weights.round(2).tolist()])]


def _find_edits(token: str, words: Sequence[str]) -> tuple[_Edit, ...]:
    """Return the edits that turn a token into its words with breaks between them."""
    if len(words) == 1:
        return ()
    target = folded(_BREAK.join(words))
    return tuple(
        _Edit(start, token[start:stop], target[first:last])
        for kind, start, stop, first, last in SequenceMatcher(
            None, token, target, False
        ).get_opcodes()
        if kind != "equal"
    )


def _possible_edits(
    token: str, cues: Mapping[str, Iterable[Sequence[str]]], longest: int
) -> Iterator[_Edit]:
    """Yield the edits whose cue is in a token. No cue has more than `longest` characters."""
    text = token + "\n"
    for start in range(len(text)):
        for stop in range(start + 1, min(start + longest, len(text)) + 1):
            for removed, added in cues.get(text[start:stop], ()):
                yield _Edit(start, removed, added)


def _features(token: str, edit: _Edit) -> list[int]:
    """Return the hashes of the letters around an edit. Every edit has equally many."""
    before, after = "\n" + token[: edit.start], token[edit.start + len(edit.removed) :] + "\n"
    contexts = [
        *((before[-size:], "") for size in range(1, _BEFORE + 1)),
        *(("", after[:size]) for size in (*range(_AFTER + 1), len(after))),
        *((before[-left:], after[:right]) for left in (1, 2, 3, 4) for right in (2, 4, len(after))),
        (before, ""),
        (before, after),
        (str(min(edit.start, 6)), after[:3]),
    ]
    return [
        crc32(f"{n}|{left}|{edit.removed}|{edit.added}|{right}".encode(errors="surrogatepass"))
        for n, (left, right) in enumerate(contexts)
    ]


def _fit(hashes: np.ndarray, is_gold: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, ...]:
    """Fit a logistic regression, and return its features with their weights.

    A feature that only one word of the treebank has gets no weight, and so is not stored.
    """
    # hashes: [edits, features of one]; is_gold and times: [edits]
    features, ids = np.unique(hashes, return_inverse=True)
    ids = ids.reshape(hashes.shape)

    def by_feature(values: np.ndarray) -> np.ndarray:  # [edits] -> [features]
        return np.bincount(ids.ravel(), values.repeat(ids.shape[1]))

    is_shared = by_feature(times) > 1
    weights, squares = np.zeros(len(features)), np.full(len(features), 1e-6)
    # Unseen tokens are like rare ones, so a frequent token counts for little more.
    importance = 1 + np.log(times)
    for _ in range(_STEPS):
        errors = np.exp(-np.logaddexp(0, -weights[ids].sum(axis=1))) - is_gold
        gradient = (by_feature(errors * importance) + _DECAY * weights) * is_shared
        squares += gradient**2
        weights -= _RATE * gradient / np.sqrt(squares)
    is_kept = np.abs(weights) >= 0.01
    return features[is_kept], weights[is_kept]


class Junctions:
    """Splits tokens by what `collect_junctions` has learned."""

    def __init__(self, stored: Sequence[str]) -> None:
        """Open the `stored` labels. A model that went on from another has several."""
        self._cues: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        self._weights: dict[int, float] = defaultdict(float)
        for cues, features, weights in map(unpacked, stored):
            for cue, edits in cues.items():
                self._cues[cue].update(map(tuple, edits))
            for feature, weight in zip(features, weights, strict=True):
                self._weights[feature] += weight
        self._longest = max(map(len, self._cues), default=0)
        self.best_split = lru_cache(_FORMS_KEPT)(self._best_split)

    def _best_split(self, form: str) -> tuple[list[str], float]:
        """Return a token's likeliest words if it is split, and the log odds that it is."""
        token, weight = plain(form), self._weights.get
        lower = folded(token) if len(token) <= _LONGEST_TOKEN else ""
        scored = sorted(
            (-sum(weight(feature, 0) for feature in _features(lower, edit)), edit)
            for edit in _possible_edits(lower, self._cues, self._longest)
        )
        chosen: list[_Edit] = []
        odds = -np.inf
        # The best junction comes first. Other edits follow if they are likelier than not.
        for cost, edit in scored:
            is_first = odds == -np.inf and _BREAK in edit.added
            is_wanted = (is_first or cost < 0) and all(_are_apart(edit, each) for each in chosen)
            if is_wanted and all(_applied(token, [*chosen, edit])):  # No word may be empty.
                chosen.append(edit)
                odds = -cost if is_first else odds
        words = _applied(token, chosen)
        return words if form == token else as_written(words, form), odds


def _are_apart(one: _Edit, other: _Edit) -> bool:
    first, second = sorted((one, other))
    return first.start + len(first.removed) < second.start


def _applied(token: str, edits: Iterable[_Edit]) -> list[str]:
    """Return the words that these edits make of a token. They keep its capitals."""
    text = token
    for start, removed, added in sorted(edits, reverse=True):
        if token.isupper() and len(token) > 1:
            added = added.upper()
        elif start == 0 and removed and token[0].isupper():
            added = added.capitalize()
        text = text[:start] + added + text[start + len(removed) :]
    return [word.strip() for word in text.split(_BREAK)]
