"""The layers of an encoder that fine-tuning has changed, as a model's folder stores them."""

import hashlib
from collections.abc import Mapping
from functools import cached_property

import numpy as np

_PREFIX = "bert."  # then the layer, from 0, and the name within it


class TunedLayers:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        """`arrays` may hold the rest of a model's weights too."""
        self.arrays = {name: array for name, array in arrays.items() if name.startswith(_PREFIX)}

    def __bool__(self) -> bool:
        return bool(self.arrays)

    def layer(self, layer: int) -> dict[str, np.ndarray]:
        """Empty if that layer is unchanged."""
        prefix = f"{_PREFIX}{layer}."
        return {
            name.removeprefix(prefix): array.astype(np.float32, copy=False)
            for name, array in self.arrays.items()
            if name.startswith(prefix)
        }

    def updated(self, layers: Mapping[int, Mapping[str, np.ndarray]]) -> "TunedLayers":
        changed = {
            f"{_PREFIX}{layer}.{name}": array
            for layer, weights in layers.items()
            for name, array in weights.items()
        }
        return TunedLayers(self.arrays | changed)

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            content.update(name.encode())
            content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()
