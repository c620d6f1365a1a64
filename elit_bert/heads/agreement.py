"""UPOS, XPOS and FEATS chosen together, so that they do not contradict each other."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from elit_bert.corpus.sentence import BLANK, Sentence
from elit_bert.heads.base import IMPOSSIBLE
from elit_bert.heads.classes import ClassHead

COMBINATIONS = "combinations"  # their name among a model's labels
# What a combination's log-probability loses if training never had it, or once, maybe by mistake.
_UNSEEN_COST, _SINGLE_COST = 10.0, 2.0


def collect_combinations(
    sentences: Sequence[Sentence], labels: Mapping[str, Sequence[str]]
) -> list[str]:
    """An entry is JSON: the values by column, and whether several words had them."""
    known = {column: set(values) for column, values in labels.items()}
    counts = Counter(
        tuple(
            (column, getattr(t, column)) for column in known if getattr(t, column) in known[column]
        )
        for sentence in sentences
        for t in sentence
    )
    # A partly annotated word allows anything in its other columns, so it is the last resort.
    partial = [values for values in counts if len(values) < len(known)]
    for values in partial:
        if not values or any(set(values) < set(other) for other in counts):
            del counts[values]
    return sorted(
        json.dumps([dict(values), count > 1], ensure_ascii=False, separators=(",", ":"))
        for values, count in counts.items()
    )


class Agreement:
    def __init__(self, heads: Sequence[ClassHead], entries: Sequence[str]) -> None:
        self.heads = heads
        combinations, are_repeated = zip(*map(json.loads, entries), strict=True)
        self._costs = np.where(are_repeated, 0, _SINGLE_COST).astype(np.float32)  # [combinations]
        self._label_ids = np.array(  # [heads, combinations]; -1 stands for any label.
            [[head.ids.get(each.get(head.name), -1) for each in combinations] for head in heads]
        )

    def decode(self, scores: Sequence[np.ndarray], sentences: Sequence[Sentence]) -> None:
        """Fill the empty cells. `scores` has [length, batch, labels] for each head."""
        of_words = [
            head.word_scores(its, sentences) for head, its in zip(self.heads, scores, strict=True)
        ]
        losses = [
            _losses(head, its, sentences) for head, its in zip(self.heads, of_words, strict=True)
        ]
        totals = self._costs + sum(  # [words, combinations]
            loss[:, ids] for loss, ids in zip(losses, self._label_ids, strict=True)
        )
        best, is_near = totals.argmin(axis=1), totals.min(axis=1) < _UNSEEN_COST
        for head, its, ids in zip(self.heads, of_words, self._label_ids, strict=True):
            agreed = ids[best]
            head.write(
                np.where(is_near & (agreed >= 0), agreed, its.argmax(axis=1)), its, sentences
            )


def _losses(head: ClassHead, scores: np.ndarray, sentences: Sequence[Sentence]) -> np.ndarray:
    """How far each label lies below the best or the given one. The last column is for any label."""
    # scores: [words, labels] -> [words, labels + 1]
    losses = np.pad(scores.max(axis=1, keepdims=True) - scores, ((0, 0), (0, 1)))
    for word, token in enumerate(token for sentence in sentences for token in sentence):
        if (given := getattr(token, head.name)) != BLANK:
            losses[word, :-1] = -IMPOSSIBLE if given in head.ids else 0
            losses[word, head.ids.get(given, -1)] = 0
    return losses
