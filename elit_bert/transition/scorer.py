"""What the beam and the perceptron expect of a model, neural or linear."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from elit_bert.transition.beam import Beam, Updates
from elit_bert.transition.systems import Store, System
from elit_bert.transition.tokens import Tokens


class Scorer(Protocol):
    """Averaging needs the weights w and the sum s of each update times its step: w - s / steps."""

    def prepare(self, tokens: Tokens, is_greedy: bool) -> None:
        """Precede the calls about these tokens."""

    def score(self, store: Store, states: np.ndarray) -> np.ndarray:
        """Return [states, actions]."""

    def update(self, store: Store, updates: Updates, step: int) -> None:
        """Change the weights, and score with them from now on."""

    def use_average(self, steps: int | None) -> None:
        """Score with the average over so many steps, or again with the latest weights."""

    def weights(self) -> dict[str, np.ndarray]:
        """What a saved model needs to score as this one does now."""

    def state(self) -> dict[str, np.ndarray]:
        """What the perceptron needs to go on."""

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take the result of `weights` or of `state`."""


def search(
    scorer: Scorer, system: System, tokens: Tokens, width: int, gold: Sequence[np.ndarray] = ()
) -> Beam:
    """Each step scores all beams of all the sentences in one call."""
    scorer.prepare(tokens, is_greedy=width == 1 and not gold)
    beam = Beam(system, tokens.candidates, tokens.borders, width, gold)
    while len(beam.pending):
        beam.advance(scorer.score(beam.store, beam.pending))
    return beam
