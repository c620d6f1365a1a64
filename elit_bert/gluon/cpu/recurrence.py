"""One direction of an LSTM and its gradients, compiled, over words packed without padding.

Sentences are sorted longest first, and rows `starts[t]` to `starts[t + 1]` hold the word that
each of them reads at step `t`. These functions release the GIL.
"""

import numpy as np
from numba import njit
from numpy.polynomial import Polynomial

from elit_bert.storage.compiled import compiled

_compiled = compiled(nogil=True, error_model="numpy", fastmath={"contract"})
_HALF, _ONE, _SATURATED = np.float32(0.5), np.float32(1), np.float32(9)
_BLOCK_COLUMNS, FEW_ROWS = 32, 64


def _tanh_fraction(depth: int = 14) -> list[tuple[np.float32, ...]]:
    """Lambert's x / (1 + x² / (3 + x² / (5 + ...))), as two polynomials in x², highest first."""
    square, above, below = Polynomial([0, 1]), Polynomial([0]), Polynomial([1])
    for odd in range(2 * depth - 1, 0, -2):
        above, below = below, odd * below + square * above
    return [tuple((part.coef[::-1] / below.coef[0]).astype(np.float32)) for part in (above, below)]


_ABOVE, _BELOW = _tanh_fraction()


@njit(inline="always", error_model="numpy")
def tanh(x: np.float32) -> np.float32:
    """Within 1e-6. Unlike the C library's, it lets the loops around it be vectorized."""
    x = _SATURATED if x > _SATURATED else x
    x = -_SATURATED if x < -_SATURATED else x
    square, above, below = x * x, np.float32(0), np.float32(0)
    for coefficient in _ABOVE:
        above = above * square + coefficient
    for coefficient in _BELOW:
        below = below * square + coefficient
    return x * above / below


def multiply(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """With SciPy's BLAS, which is newer than the pinned NumPy's, into NumPy's huge pages."""
    product = np.empty((len(left), right.shape[1]), np.float32)
    _multiply(left, right, product)
    return product


@_compiled
def _multiply(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    np.dot(left, right, product)


def column_blocks(weights: np.ndarray) -> np.ndarray:
    """BLAS copies a large matrix at each call, which takes longer than multiplying a few rows.

    With AVX-512 it reads a narrow one in place.
    """
    # weights: [4 * size, size] -> [blocks, size, columns]
    blocks = weights.reshape(-1, np.gcd(len(weights), _BLOCK_COLUMNS), weights.shape[1])
    return np.ascontiguousarray(blocks.transpose(0, 2, 1))


@njit(inline="always")
def _multiply_by_blocks(left: np.ndarray, blocks: np.ndarray, product: np.ndarray) -> None:
    columns = blocks.shape[2]
    part = np.empty((len(left), columns), np.float32)
    for block in range(len(blocks)):
        np.dot(left, blocks[block], part)
        for row in range(len(left)):
            target = product[row, block * columns :]
            for i in range(columns):
                target[i] = part[row, i]


@_compiled
def forward_pass(
    gates: np.ndarray,  # [words, 4 * size]: the inputs' share; it is left holding the activations
    weights: np.ndarray,  # [4 * size, size]
    blocks: np.ndarray,  # the same, from `column_blocks`
    bias: np.ndarray,  # [4 * size]
    masks: np.ndarray,  # [sentences, size]
    starts: np.ndarray,
    results: np.ndarray,  # [3, words, size]: the outputs, the cells, the masked states read
) -> None:
    size = masks.shape[1]
    outputs, cells, read_states = results[0], results[1], results[2]
    from_states = np.zeros((len(masks), 4 * size), np.float32)
    zeros = np.zeros(size, np.float32)
    for step in range(len(starts) - 1):
        start, count = starts[step], starts[step + 1] - starts[step]
        before = starts[max(step - 1, 0)]
        for row in range(count):
            state = outputs[before + row] if step else zeros
            kept, mask = read_states[start + row], masks[row]
            for i in range(size):
                kept[i] = state[i] * mask[i]
        if step and count <= FEW_ROWS:
            _multiply_by_blocks(read_states[start : start + count], blocks, from_states)
        elif step:
            np.dot(read_states[start : start + count], weights.T, from_states[:count])
        for row in range(count):
            gate, from_state = gates[start + row], from_states[row]
            for part in range(4):  # A sigmoid is a tanh of half its input, halved and raised.
                scale = _ONE if part == 2 else _HALF
                span = slice(part * size, (part + 1) * size)
                values, more, shift = gate[span], from_state[span], bias[span]
                for i in range(size):
                    total = values[i] + more[i] + shift[i]
                    values[i] = tanh(scale * total) * scale + (_ONE - scale)
            write, forget, content, read = _split(gate, size)
            earlier = cells[before + row] if step else zeros
            cell, output = cells[start + row], outputs[start + row]
            for i in range(size):
                cell[i] = forget[i] * earlier[i] + write[i] * content[i]
            for i in range(size):
                output[i] = read[i] * tanh(cell[i])


@_compiled
def backward_pass(
    gates: np.ndarray,  # the activations; it is left holding the gradients of their inputs
    weights: np.ndarray,  # [4 * size, size]
    masks: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,  # [words, size]
    of_outputs: np.ndarray,  # [words, size], the gradient
) -> None:
    size = masks.shape[1]
    # Gradients from the step after. A sentence's rows are still zero when its last word is met.
    of_states, of_cells = np.zeros_like(masks), np.zeros_like(masks)
    zeros, of_hidden = np.zeros(size, np.float32), np.empty(size, np.float32)
    for step in range(len(starts) - 2, -1, -1):
        start, count = starts[step], starts[step + 1] - starts[step]
        for row in range(count):
            write, forget, content, read = _split(gates[start + row], size)
            earlier = cells[starts[step - 1] + row] if step else zeros
            cell, of_cell, of_output = cells[start + row], of_cells[row], of_outputs[start + row]
            of_state, mask = of_states[row], masks[row]
            for i in range(size):
                of_hidden[i] = of_output[i] + of_state[i] * mask[i]
            for i in range(size):
                shown, opened = tanh(cell[i]), read[i]
                of_cell[i] += of_hidden[i] * opened * (_ONE - shown * shown)
                read[i] = of_hidden[i] * shown * opened * (_ONE - opened)
            for i in range(size):
                opened, written = write[i], content[i]
                write[i] = of_cell[i] * written * opened * (_ONE - opened)
                content[i] = of_cell[i] * opened * (_ONE - written * written)
            for i in range(size):
                opened = forget[i]
                forget[i] = of_cell[i] * earlier[i] * opened * (_ONE - opened)
                of_cell[i] *= opened
        if step:
            np.dot(gates[start : start + count], weights, of_states[:count])


@njit(inline="always")
def _split(gate: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    return gate[:size], gate[size : 2 * size], gate[2 * size : 3 * size], gate[3 * size :]
