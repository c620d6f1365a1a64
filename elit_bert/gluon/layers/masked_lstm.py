"""An LSTM's recurrence with a dropout mask on its state, which cuDNN does not offer.

A GPU spends a loop's time on launching small kernels. So both directions take each step together,
a step works in place on neighbouring slots of one array, and the backward pass is written out, with
all that does not depend on the next step computed beforehand. It uses only MXNet's own operators,
and runs on a CPU as well.
"""

from typing import Any

from elit_bert.gluon.backend import Backend, Tensor, mx

_OPERATOR = "elit_bert_masked_lstm"
_OPERATORS_PER_WAIT = 64  # MXNet otherwise waits for the GPU after each one.

# A step's slots, each [directions, batch, size]. In this order the sigmoids lie together, and
# (write, forget) lines up with (content, earlier cell).
_READ, _WRITE, _FORGET, _CONTENT, _CELL = range(5)
_FROM_CUDNN_ORDER, _TO_CUDNN_ORDER = 1, -1  # It has the read gate last.


def masked_recurrence(F: Backend, from_inputs: Tensor, weights: Tensor, masks: Tensor) -> Tensor:
    # from_inputs: [directions, length, batch, 4 * size], weights: [directions, 4 * size, size],
    # masks: [directions, batch, size] -> [directions, length, batch, size]
    return F.Custom(from_inputs, weights, masks, op_type=_OPERATOR)


def _rotate_gates(gates: Tensor, shift: int, axis: int) -> Tensor:
    first, second = mx.nd.split_v2(gates, (-shift % 4,), axis=axis)
    return mx.nd.concat(second, first, dim=axis)


class _Recurrence(mx.operator.CustomOp):
    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        from_inputs, weights, masks = in_data
        directions, length, batch, _ = from_inputs.shape
        state, nd = masks.shape, mx.nd
        with masks.context, mx.engine.bulk(_OPERATORS_PER_WAIT):
            by_gate = weights.reshape(directions, 4, state[2], state[2]).transpose((1, 0, 2, 3))
            self._weights = _rotate_gates(by_gate, _FROM_CUDNN_ORDER, axis=0)
            gates = from_inputs.reshape(directions, length, batch, 4, -1).transpose((1, 3, 0, 2, 4))
            gates = _rotate_gates(gates, _FROM_CUDNN_ORDER, axis=1)
            slots = nd.concat(gates, nd.zeros((length, 1, *state)), dim=1)
            hidden = nd.zeros((length + 1, *state))  # before each step, and after the last
            shown = nd.empty((length, *state))  # each cell's tanh
            masks = masks.expand_dims(0).broadcast_to((4, *state))
            kept, products, last_cell = (
                nd.empty((4, *state)),
                nd.empty((2, *state)),
                nd.empty(state),
            )
            for position in range(length):
                step, its_shown = slots[position], shown[position]
                sums, sigmoids, content = step[:_CELL], step[:_CONTENT], step[_CONTENT]
                cell = slots[position + 1][_CELL] if position + 1 < length else last_cell
                if position:
                    nd.broadcast_mul(hidden[position : position + 1], masks, out=kept)
                    nd.linalg.gemm(kept, self._weights, sums, transpose_b=True, out=sums)
                nd.Activation(sigmoids, act_type="sigmoid", out=sigmoids)
                nd.Activation(content, act_type="tanh", out=content)
                nd.elemwise_mul(step[_WRITE:_CONTENT], step[_CONTENT:], out=products)
                nd.elemwise_add(products[0], products[1], out=cell)
                nd.Activation(cell, act_type="tanh", out=its_shown)
                nd.elemwise_mul(step[_READ], its_shown, out=hidden[position + 1])
            self.assign(out_data[0], req[0], hidden[1:].transpose((1, 0, 2, 3)))
        self._saved = slots, shown, hidden, masks[0]

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        slots, shown, hidden, masks = self._saved
        del self._saved
        (length, directions, batch, size), nd = shown.shape, mx.nd
        with masks.context, mx.engine.bulk(_OPERATORS_PER_WAIT):
            read, write, forget, content, earlier = nd.split_v2(slots, 5, axis=1, squeeze_axis=True)
            # The loop turns these factors into gradients. The first two are multiplied by the
            # hidden state's gradient, and the others by the cell's.
            factors = nd.stack(
                read * (1 - shown * shown),  # to the cell
                shown * read * (1 - read),  # to the four gates' sums
                content * write * (1 - write),
                earlier * forget * (1 - forget),
                write * (1 - content * content),
                forget,  # to the earlier cell
                axis=1,
            )
            of_hidden = out_grad[0].transpose((1, 0, 2, 3))  # [length, directions, batch, size]
            by_gate, of_kept = nd.empty((4, *masks.shape)), nd.empty(masks.shape)
            for position in reversed(range(length)):
                step, its_hidden = factors[position], of_hidden[position]
                through_hidden, through_cell, of_cell = step[:2], step[2:], step[0]
                if has_next := position + 1 < length:
                    following = factors[position + 1]
                    nd.linalg.gemm2(following[1:5], self._weights, out=by_gate)
                    nd.sum(by_gate, axis=0, out=of_kept)
                    nd.elemwise_mul(of_kept, masks, out=of_kept)
                    nd.elemwise_add(its_hidden, of_kept, out=its_hidden)
                nd.broadcast_mul(through_hidden, its_hidden, out=through_hidden)
                if has_next:
                    nd.elemwise_add(of_cell, following[5], out=of_cell)
                nd.broadcast_mul(through_cell, of_cell, out=through_cell)
            of_gates = _rotate_gates(factors.slice_axis(1, 1, 5), _TO_CUDNN_ORDER, axis=1)
            of_gates = of_gates.transpose((2, 0, 3, 1, 4)).reshape(directions, -1, 4 * size)
            kept = nd.broadcast_mul(hidden[:length], masks).transpose((1, 0, 2, 3))
            of_weights = nd.batch_dot(
                of_gates, kept.reshape(directions, -1, size), transpose_a=True
            )
            self.assign(in_grad[0], req[0], of_gates.reshape(directions, length, batch, -1))
            self.assign(in_grad[1], req[1], of_weights)
            self.assign(in_grad[2], req[2], 0)


@mx.operator.register(_OPERATOR)
class _Signature(mx.operator.CustomOpProp):
    def list_arguments(self) -> list[str]:
        return ["from_inputs", "weights", "masks"]

    def infer_shape(self, shapes: list[list[int]]) -> tuple[Any, ...]:
        return shapes, [[*shapes[0][:3], shapes[2][2]]], []

    def declare_backward_dependency(self, out_grad: Any, in_data: Any, out_data: Any) -> Any:
        return out_grad

    def create_operator(self, *_: Any) -> _Recurrence:
        return _Recurrence()
