"""Calibration: make the probabilities that a model reports as high as its accuracy is.

A network is too sure of itself, the more so the smaller its treebank. When training ends, each
column gets a line from the network's log odds to those of being right on the dev data (Platt,
1999). Prediction sends the reported probabilities through it. No decision changes.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Token
from elit_bert.tasks.base import rounded

Calibration = dict[str, tuple[float, float]]  # by column: the line's slope and intercept

_TREE_COLUMNS = ("head", "deprel")
CALIBRATED_COLUMNS = ("lemma", "upos", "xpos", "feats", *_TREE_COLUMNS)
_WITH_TAGS = " with tags"  # ends the name of a line for the words whose tag is given

_NEAREST_TO_CERTAIN = 5e-5  # Probabilities are rounded to four decimals.
_MIN_WORDS = 100  # With fewer, a column is left as it is.
_PRIOR_WEIGHT = 1.0  # of the unchanged line, which keeps the fit finite if every word is right
_MIN_SLOPE = 0.05  # A surer word must stay the surer one.
_NEWTON_STEPS = 20


def fit_calibration(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], with_tags: bool = False
) -> Calibration:
    """Fit a line for each column that has enough annotated words.

    Args:
        gold: Sentences that the model has not learned from.
        predicted: Its annotation of them, with the network's own probabilities.
        with_tags: Whether it was given the gold tags. It is then right more often, so heads and
            labels get lines of their own.
    """
    pairs = [pair for both in zip(gold, predicted, strict=True) for pair in zip(*both, strict=True)]
    calibration = {}
    for column in _TREE_COLUMNS if with_tags else CALIBRATED_COLUMNS:
        outcomes = [
            (found.probabilities[column], getattr(found, column) == getattr(right, column))
            for right, found in pairs
            if found.probabilities and column in found.probabilities and is_judged(right, column)
            if column != "deprel" or found.head == right.head  # A label presumes its head.
        ]
        is_annotated = any(right.has(column) for right, _ in pairs)
        if is_annotated and len(outcomes) >= _MIN_WORDS:
            calibration[column + _WITH_TAGS * with_tags] = _fit_line(*np.array(outcomes).T)
    return calibration


def is_judged(token: Token, column: str) -> bool:
    """Say whether a word's cell is annotated. On a tagged word, an empty FEATS is.

    Args:
        token: The word.
        column: An attribute of `Token`.
    """
    return token.has(column) or (column == "feats" and bool(token.tags))


def _fit_line(probabilities: np.ndarray, is_right: np.ndarray) -> tuple[float, float]:
    """Fit a logistic regression on the log odds, by Newton's method."""
    inputs = np.stack([_log_odds(probabilities), np.ones(len(is_right))], axis=1)  # [words, 2]
    line, unchanged = np.zeros(2), np.array([1.0, 0.0])
    for _ in range(_NEWTON_STEPS):
        chances = _sigmoid(inputs @ line)
        gradient = inputs.T @ (chances - is_right) + _PRIOR_WEIGHT * (line - unchanged)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + _PRIOR_WEIGHT * np.eye(2)
        line -= np.linalg.solve(curvature, gradient)
    return rounded(max(line[0], _MIN_SLOPE)), rounded(line[1])


@contextmanager
def calibrating(
    sentences: Sequence[Sentence], calibration: Mapping[str, tuple[float, float]]
) -> Iterator[None]:
    """Calibrate the probabilities of the cells that are filled within the `with` block.

    Args:
        sentences: Sentences whose words have `probabilities`, if those were asked for.
        calibration: What `fit_calibration` returned.
    """
    cells = defaultdict(list)  # by column and line: the probabilities of the words that lack it
    asked = (s for s in sentences if s.tokens and s[0].probabilities is not None)
    for token in (token for sentence in asked for token in sentence):
        for column in CALIBRATED_COLUMNS:
            own = calibration.get(column + _WITH_TAGS) if token.tags else None
            if not token.has(column) and (line := own or calibration.get(column)):
                cells[column, line].append(token.probabilities)
    yield
    for (column, (slope, intercept)), of_words in cells.items():
        filled = [each for each in of_words if each and column in each]
        log_odds = _log_odds(np.array([each[column] for each in filled]))
        for each, probability in zip(filled, _sigmoid(slope * log_odds + intercept), strict=True):
            each[column] = rounded(probability)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    inside = np.clip(probabilities, _NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
    return np.asarray(np.log(inside / (1 - inside)))


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
