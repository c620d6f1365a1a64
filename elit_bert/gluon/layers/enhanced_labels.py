"""Beyond the papers: two aids for the many labels of enhanced UD."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from elit_bert.gluon.backend import Backend, HybridBlock, Tensor, nn
from elit_bert.gluon.layers.axes import name_axes, name_rows
from elit_bert.gluon.layers.common import MLP, join
from elit_bert.gluon.layers.initializers import Computed, orthonormal


class ChildSummary(HybridBlock):
    """Append to each word's state the sum of its children's features.

    A label often names a child: the `in` of `obl:in` is the dependent's preposition.
    """

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        initializer = Computed(partial(orthonormal, size, input_size))
        self.features = MLP(input_size, size, dropout, initializer)

    def hybrid_forward(self, F: Backend, states: Tensor, edges: Tensor) -> Tensor:
        # states: [length, batch, input size], edges: [batch, dependent, head], each 0 or 1
        # -> [length, batch, input size + size]
        features = F.transpose(self.features(states), (1, 0, 2))
        sums = F.batch_dot(F.stop_gradient(edges), features, transpose_a=True)
        return join(F, [states, F.transpose(sums, (1, 0, 2))])


class SubtypeLabelScorer(HybridBlock):
    """Score a label such as `obl:in` as its relation, `obl`, plus its subtype, `in`.

    Enhanced UD has hundreds of labels made of a few dozen relations and many prepositions.
    Rare labels learn from those that share a part, and only relations need the biaffine.
    """

    def __init__(
        self,
        input_size: int,
        labels: Sequence[str],
        relation_scorer: Callable[[list[str]], HybridBlock],
    ) -> None:
        super().__init__()
        their_relations, _, their_subtypes = zip(*(x.partition(":") for x in labels), strict=True)
        relations, subtypes = sorted(set(their_relations)), sorted(set(their_subtypes))
        self.relation = relation_scorer(relations)
        self.subtype = nn.Dense(len(subtypes), in_units=2 * input_size, weight_initializer="zeros")
        # [labels, parts], true where the label has the part
        parts = np.hstack(
            [
                np.array(theirs)[:, None] == np.array(kinds)
                for theirs, kinds in ((their_relations, relations), (their_subtypes, subtypes))
            ]
        )
        self.compose = nn.Dense(
            len(labels), in_units=parts.shape[1], weight_initializer=Computed(lambda: parts)
        )
        self.compose.weight.grad_req = "null"
        name_rows(self.subtype, subtypes)
        name_axes(self.compose.bias, labels)
        name_axes(self.compose.weight, labels, relations + [f":{name}" for name in subtypes])

    def hybrid_forward(
        self, F: Backend, states: Tensor, dependents: Tensor, heads: Tensor
    ) -> Tensor:
        # states: [length, batch, input size]; dependents, heads: [pairs] -> [pairs, labels]
        pairs = F.take(
            F.reshape(states, (-3, 0)), F.stack(dependents, heads, axis=1)
        )  # [pairs, 2, size]
        return self.compose(
            F.concat(self.relation(states, dependents, heads), self.subtype(pairs), dim=1)
        )
