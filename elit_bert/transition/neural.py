"""Score actions with the network: its log probabilities, plus a perceptron over its activations.

The perceptron starts at zero, so it starts as good as a beam on the softmax, and only corrects it.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from elit_bert.config import Config
from elit_bert.models.runtime import Group, Networks, Runtime, TransitionArchitecture
from elit_bert.storage.compiled import compiled
from elit_bert.transition.beam import Updates
from elit_bert.transition.systems import (
    ABSENT,
    FIRST_TAG,
    LABEL_POSITIONS,
    POSITIONS,
    StateStore,
    read_positions,
)
from elit_bert.transition.tokens import Coder, Tokens

_MIN_LOGIT = -30.0  # below the largest; smaller probabilities would be denormal, and slow

# Names of stored arrays.
_NETWORK, _PERCEPTRON, _SUMS = "network.", "perceptron", "perceptron.sums"
_TEMPERATURE = "temperature"


def token_inputs(
    tokens: Tokens, rows: np.ndarray | slice, tags: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the inputs of the network `tokens` for some rows of the table, by name."""
    sets = {name: matrix[rows] for name, matrix in tokens.sets.items()}
    return {"words": tokens.words[rows], "tags": tags, **sets}


class NeuralScorer:
    """Scores actions with the trained network, and with the perceptron once there is one.

    The first layer is a sum over positions. So each token's share at each position is computed once
    for a batch, and a state only adds up shares.
    """

    def __init__(self, coder: Coder, spellings: int, config: Config, runtime: Runtime) -> None:
        own, inputs, system = config.transition, config.inputs, coder.system
        self._on_cpu, self._rate = runtime.device_type == "cpu", own.perceptron_rate
        self._word_size = inputs.word_size
        sets = {
            name: Group(values, own.bert_size if name == "bert" else own.set_size)
            for name, values in coder.set_values.items()
        }
        words = Group(coder.word_count, inputs.word_size)
        tags = Group(FIRST_TAG + len(coder.tags), inputs.tag_size)
        labels = Group(1 + system.labels + system.root_labels, own.label_size)
        self.token_size = sum(group.size for group in (words, tags, *sets.values()))
        self.networks = runtime.networks(
            TransitionArchitecture(own, words, tags, sets, spellings, labels, system.actions)
        )
        self._layer_ends = np.cumsum([own.first_size, own.second_size, system.actions])
        # The perceptron's weights and its sums for averaging: [2, activations, actions]
        self._learned = np.zeros((2, self._layer_ends[-1], system.actions))
        self._perceptron: np.ndarray | None = None
        # None in an older model, whose perceptron scores alone, without the log probabilities.
        self._temperature: float | None = 1.0

    def refresh(self) -> None:
        """Recompute the shares of tags and labels after the network's weights have changed."""
        names = ("first.weight", "first.bias", "tokens.tags.weight", "labels.weight")
        weight, bias, tags, labels = map(self.networks.weight, names)
        of_tokens, of_labels = np.split(weight, [POSITIONS * self.token_size], axis=1)
        of_tokens = of_tokens.reshape(len(bias), POSITIONS, -1).T  # [embedding, positions, size]
        of_labels = of_labels.reshape(len(bias), LABEL_POSITIONS, -1).T
        label_shares = np.tensordot(labels, of_labels, 1)
        self._without_tokens = _Shares(
            bias + label_shares[ABSENT].sum(0),
            np.tensordot(tags, of_tokens[self._word_size :][: tags.shape[1]], 1),
            label_shares - label_shares[ABSENT],
        )
        self._token_weight = np.ascontiguousarray(of_tokens).reshape(self.token_size, -1)
        self._upper = UpperLayers(self.networks, self._on_cpu)

    def prepare(self, tokens: Tokens, is_greedy: bool) -> None:
        """Compute each token's share of the first layer at each position, once."""
        self._is_greedy = is_greedy
        inputs = token_inputs(tokens, slice(None), tokens.candidates[:, 0].copy())
        (embedded,) = self.networks.run("tokens", **inputs)
        all_absent = (embedded[ABSENT] @ self._token_weight).reshape(POSITIONS, -1).sum(0)
        self._shares = self._without_tokens._replace(base=self._without_tokens.base + all_absent)
        shares = (embedded - embedded[ABSENT]) @ self._token_weight
        self._token_shares = shares.reshape(len(embedded), POSITIONS, -1)

    def score(self, store: StateStore, states: np.ndarray) -> np.ndarray:
        sums = _first_layer(self._shares, self._token_shares, store, states)
        first, second, logits = self._upper.forward(sums)
        if self._is_greedy:
            return logits
        if self._perceptron is None:
            return _log_probabilities(logits, self._temperature or 1.0)
        if self._temperature is None:
            return self._upper.perceptron_scores(first, second, logits)
        scores = _log_probabilities(logits, self._temperature)
        scores += self._upper.perceptron_scores(first, second, logits)
        return scores

    def update(self, store: StateStore, updates: Updates, step: int) -> None:
        sums = _first_layer(self._shares, self._token_shares, store, updates.states)
        first, second, logits = self._upper.forward(sums)
        activations = np.hstack([first, second, _softmax(logits)])
        targets = np.zeros((len(activations), self._learned.shape[2]), np.float32)
        targets[np.arange(len(targets)), updates.actions] = self._rate * updates.signs
        self._learned += np.multiply.outer((1, step), activations.T @ targets)
        self._use(self._learned[0])

    def use_average(self, steps: int | None) -> None:
        weights, sums = self._learned
        self._use(weights if steps is None else weights - sums / steps)

    def use_softmax(self, temperature: float) -> None:
        """Score with the network's log probabilities alone, until a perceptron is added."""
        self._perceptron, self._temperature = None, temperature

    @property
    def has_perceptron(self) -> bool:
        return self._perceptron is not None

    def without_perceptron(self) -> "NeuralScorer":
        """Return a scorer with this network and temperature, which uses only the softmax."""
        scorer = copy(self)
        scorer.use_softmax(self._temperature or 1.0)
        return scorer

    def _use(self, perceptron: np.ndarray) -> None:
        self._perceptron = perceptron.astype(np.float32)
        self._upper.set_perceptron(np.split(self._perceptron, self._layer_ends[:-1]))

    def weights(self) -> dict[str, np.ndarray]:
        arrays = {_NETWORK + name: value for name, value in self.networks.weights().items()}
        if self._temperature is not None:
            arrays[_TEMPERATURE] = np.array([self._temperature], np.float64)
        return arrays | ({} if self._perceptron is None else {_PERCEPTRON: self._perceptron})

    def state(self) -> dict[str, np.ndarray]:
        return {_SUMS: self._learned}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        if _SUMS in arrays:
            self._learned = arrays[_SUMS].copy()
            self.use_average(None)
            return
        self.networks.set_weights({k.removeprefix(_NETWORK): v for k, v in arrays.items()})
        self.refresh()
        self._perceptron = None
        self._temperature = float(arrays[_TEMPERATURE].item()) if _TEMPERATURE in arrays else None
        if _PERCEPTRON in arrays:
            if arrays[_PERCEPTRON].shape != self._learned.shape[1:]:
                raise ValueError(f"{_PERCEPTRON} has shape {arrays[_PERCEPTRON].shape}")
            self._use(arrays[_PERCEPTRON])


class _Shares(NamedTuple):
    """What each input adds to the first layer's sums, beyond what an absent one would."""

    base: np.ndarray  # [size]: the sums when everything is absent
    tags: np.ndarray  # [tags, positions, size]
    labels: np.ndarray  # [labels, label positions, size]


@compiled(fastmath=True)
def _first_layer(
    shares: _Shares, token_shares: np.ndarray, store: StateStore, states: np.ndarray
) -> np.ndarray:
    # token_shares: [tokens, positions, size], with the tagger's best tag -> [states, size]
    tokens, tags, labels = read_positions(store, states)
    size = len(shares.base)
    sums = np.empty((len(states), size), np.float32)
    for row in range(len(states)):
        total = sums[row]
        for unit in range(size):
            total[unit] = shares.base[unit]
        for position in range(POSITIONS):
            token, tag = tokens[row, position], tags[row, position]
            if token == ABSENT:
                continue
            share = token_shares[token, position]
            for unit in range(size):
                total[unit] += share[unit]
            best = store.candidates[token, 0]
            if tag != best:
                total += shares.tags[tag, position] - shares.tags[best, position]
        for position in range(LABEL_POSITIONS):
            if labels[row, position] != ABSENT:
                share = shares.labels[labels[row, position], position]
                for unit in range(size):
                    total[unit] += share[unit]
    return sums


class UpperLayers:
    """The trained network from the first layer's sums to the actions' scores.

    A beam makes thousands of small calls of ever-changing shape. On a CPU, a runtime's cost for
    each exceeds the arithmetic, so NumPy computes the same there.
    """

    def __init__(self, networks: Networks, on_cpu: bool) -> None:
        self._networks, self._on_cpu = networks, on_cpu
        self._layers = [
            (
                np.ascontiguousarray(networks.weight(f"{name}.weight").T),
                networks.weight(f"{name}.bias"),
            )
            for name in ("upper.second", "upper.output")
        ]

    def set_perceptron(self, weights: Sequence[np.ndarray]) -> None:
        # weights: [units, actions] for each hidden layer and the softmax
        self._perceptron = weights

    def forward(self, sums: np.ndarray) -> list[np.ndarray]:
        """Return both hidden layers and the logits, each [states, units]. It may change `sums`."""
        if not self._on_cpu:
            return self._networks.run("upper", sums=sums)
        layers = [sums]
        for weight, bias in self._layers:
            layers.append(np.maximum(layers[-1], 0, out=layers[-1]) @ weight)
            layers[-1] += bias
        return layers

    def perceptron_scores(
        self, first: np.ndarray, second: np.ndarray, logits: np.ndarray
    ) -> np.ndarray:
        """Take the result of `forward`, and return [states, actions]. It overwrites `logits`."""
        scores = first @ self._perceptron[0]
        scores += second @ self._perceptron[1]
        scores += _softmax(logits) @ self._perceptron[2]
        return np.asarray(scores)


def _log_probabilities(logits: np.ndarray, temperature: float) -> np.ndarray:
    """Return the log softmax of [states, actions] at a temperature, in the logits' units.

    A network is too sure of itself on new text. A temperature above 1 lets later steps outweigh an
    earlier choice.
    """
    return np.asarray(temperature * np.log(_softmax(logits / np.float32(temperature))))


def _softmax(logits: np.ndarray) -> np.ndarray:
    """Apply the softmax to [states, actions], in place."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, _MIN_LOGIT, out=logits), out=logits)
    logits *= 1 / logits.sum(axis=1, keepdims=True)
    return logits
