"""What BERT's embedder asks of a runtime."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

from elit_bert.inputs.bert.checkpoint import Checkpoint

LayerSets = Sequence[tuple[int, ...]]
Result = TypeVar("Result")


class BertRunner(Protocol):
    def outputs(self, rows: list[np.ndarray], budget: int) -> Iterator[tuple[int, np.ndarray]]:
        """Each row of pieces by its number, with its [layer sets, length or more, size].

        A batch has about `budget` pieces.
        """


class BertRuntime(Protocol):
    @property
    def device_type(self) -> str:
        """`cpu` or `gpu`."""

    def in_turn(self, work: Callable[[], Result]) -> Result:
        """Do work that reads a runner's outputs, in the way that lets threads share the runner."""

    def bert(
        self, checkpoint: Checkpoint, layer_sets: LayerSets, samples: list[list[np.ndarray]] | None
    ) -> BertRunner:
        """With `samples`, batches of rows that show its ranges, it multiplies 8-bit integers."""
