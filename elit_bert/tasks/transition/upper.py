"""From the first layer's sums to the actions' scores, once the network is trained.

A beam makes thousands of small calls of ever-changing shape. On a CPU, MXNet's cost for each
exceeds the arithmetic, so NumPy does the same sums there.
"""

from collections.abc import Sequence

import numpy as np

from elit_bert.backend import Backend, Context, HybridBlock, Tensor, to_tensor
from elit_bert.layers.transition import UpperLayers

_LEAST_LOGIT = -30.0  # below the largest; smaller probabilities would be denormal, and slow


class NumpyLayers:
    def __init__(self, upper: UpperLayers, context: Context) -> None:
        self._layers = [
            (np.ascontiguousarray(dense.weight.data().asnumpy().T), dense.bias.data().asnumpy())
            for dense in (upper.second, upper.output)
        ]

    def set_perceptron(self, weights: Sequence[np.ndarray]) -> None:
        # weights: [units, actions] for each hidden layer and the softmax
        self._perceptron = weights

    def forward(self, sums: np.ndarray) -> list[np.ndarray]:
        """Both hidden layers and the logits, each [states, units]. It may overwrite `sums`."""
        layers = [sums]
        for weight, bias in self._layers:
            layers.append(np.maximum(layers[-1], 0, out=layers[-1]) @ weight)
            layers[-1] += bias
        return layers

    def perceptron_scores(self, sums: np.ndarray) -> np.ndarray:
        first, second, logits = self.forward(sums)
        scores = first @ self._perceptron[0]
        scores += second @ self._perceptron[1]
        scores += softmax(logits) @ self._perceptron[2]
        return np.asarray(scores)


class GluonLayers:
    def __init__(self, upper: UpperLayers, context: Context) -> None:
        self._upper, self._scores, self._context = upper, _PerceptronScores(upper), context
        self._scores.hybridize()

    def set_perceptron(self, weights: Sequence[np.ndarray]) -> None:
        self._perceptron = [to_tensor(weight, self._context) for weight in weights]

    def forward(self, sums: np.ndarray) -> list[np.ndarray]:
        return [layer.asnumpy() for layer in self._upper(to_tensor(sums, self._context))]

    def perceptron_scores(self, sums: np.ndarray) -> np.ndarray:
        return np.asarray(self._scores(to_tensor(sums, self._context), self._perceptron).asnumpy())


class _PerceptronScores(HybridBlock):
    def __init__(self, upper: UpperLayers) -> None:
        super().__init__()
        self.upper = upper

    def hybrid_forward(self, F: Backend, sums: Tensor, weights: list[Tensor]) -> Tensor:
        # sums: [states, first size] -> [states, actions]
        *hidden, logits = self.upper(sums)
        layers = zip((*hidden, F.softmax(logits)), weights, strict=True)
        return F.add_n(*(F.dot(layer, weight) for layer, weight in layers))


def softmax(logits: np.ndarray) -> np.ndarray:
    """Of [states, actions], in place."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
    logits *= 1 / logits.sum(axis=1, keepdims=True)
    return logits
