"""What BERT's embedder asks of a runtime."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from elit_bert.inputs.bert.checkpoint import Checkpoint

LayerSets = Sequence[tuple[int, ...]]


class BertRunner(Protocol):
    def outputs(self, rows: list[np.ndarray], budget: int) -> Iterator[tuple[int, np.ndarray]]:
        """Each row of pieces by its number, with its [layer sets, length or more, size].

        A batch has about `budget` pieces.
        """


class BertRuntime(Protocol):
    device_type: str  # "cpu" or "gpu"

    def bert(
        self, checkpoint: Checkpoint, layer_sets: LayerSets, samples: list[list[np.ndarray]] | None
    ) -> BertRunner:
        """With `samples`, batches of rows that show its ranges, it multiplies 8-bit integers."""
