"""The pieces of a network that prediction runs, with a decoder between them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Part(NamedTuple):
    call: Callable[..., Any]  # of tensors or symbols, in the order of `inputs`
    inputs: dict[str, np.ndarray]  # examples, which show each one's type, rank and feature sizes


def blank_states(size: int) -> np.ndarray:
    return np.zeros((3, 2, size), np.float32)  # [length, batch, size]
