"""What travels to another process in a model's place: where and how to open it again."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from elit_bert.errors import InputError
from elit_bert.models.description import WEIGHTS_FILE
from elit_bert.models.runtime import Runtime
from elit_bert.parallel.processes import PerProcess
from elit_bert.storage.arrays import stored_checksum

_MODELS_KEPT = 8  # A pool sends the model again with every piece of work.


class Origin(NamedTuple):
    load: Callable[[Path, Runtime, str | None, bool], Any]
    folder: Path
    runtime: Runtime
    bert: str | None  # where the encoder is, if it has moved
    int8: bool
    checksum: str | None  # of the weights; the first release stored none

    def open(self) -> Any:
        return _opened(self).get(self._open_afresh)

    def is_unchanged(self) -> bool:
        weights = self.folder / WEIGHTS_FILE
        return weights.is_file() and stored_checksum(weights) == self.checksum

    def _open_afresh(self) -> Any:
        model = self.load(self.folder, self.runtime, self.bert, self.int8)
        if model.origin.checksum != self.checksum:
            raise InputError(f"a worker finds another model in {self.folder}; load it again")
        return model


@lru_cache(maxsize=_MODELS_KEPT)
def _opened(origin: Origin) -> PerProcess[Any]:
    return PerProcess()
