"""One label for each word, whatever its neighbours get."""

from elit_bert.gluon.backend import Backend, HybridBlock, Tensor, nn
from elit_bert.gluon.layers.axes import name_rows
from elit_bert.gluon.parts import Part, blank_states
from elit_bert.heads.base import Head


class SoftmaxLoss(HybridBlock):
    def __init__(self, input_size: int, head: Head) -> None:
        super().__init__()
        self._name, self._input_size = head.name, input_size
        self.scorer = nn.Dense(len(head.labels), flatten=False, in_units=input_size)
        name_rows(self.scorer, head.labels)

    def hybrid_forward(
        self, F: Backend, states: Tensor, lengths: Tensor, targets: list[Tensor]
    ) -> Tensor:
        # states: [length, batch, size]; gold, weights: [length, batch] -> [1]
        gold, weights = targets
        return -F.sum(F.pick(F.log_softmax(self.scorer(states)), gold) * weights)

    def parts(self) -> dict[str, Part]:
        return {self._name: Part(self.scorer, {"states": blank_states(self._input_size)})}
