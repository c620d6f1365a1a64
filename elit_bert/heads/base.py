"""What a model expects of a head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from elit_bert.corpus.sentence import Sentence, Token

IMPOSSIBLE = -1e9  # the score of padding as a head, and of what contradicts a given value


class Head(ABC):
    """Some columns' way into a loss and out of a network's scores. It runs no network itself."""

    name: str  # of its scoring network, or the first part of their names
    columns: tuple[str, ...]  # the Token attributes that it fills
    labels: Sequence[str]

    @abstractmethod
    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        """Turn a batch's annotation into the arrays that the loss takes."""


class WordHead(Head):
    """A head that gives each word one label."""

    weight_names: tuple[str, ...] = ()  # of its block's weights that `decode` takes

    @abstractmethod
    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *weights: Any) -> None:
        """Fill the empty cells with the best labels that fit the given ones."""
        # scores: [length, batch, labels]


def mean_weights(counted: np.ndarray) -> np.ndarray:
    """Weights under which a sum is the mean over the counted entries."""
    return (counted / max(1, counted.sum())).astype(np.float32)


def note_probability(token: Token, column: str, scores: np.ndarray, chosen: int) -> None:
    """Keep the softmax of the chosen score, if the token was given a place for that."""
    if token.probabilities is not None:
        token.probabilities[column] = rounded(softmax(scores)[chosen])


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def rounded(probability: float) -> float:
    return round(float(probability), 4)
