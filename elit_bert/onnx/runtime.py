"""The runtime that predicts with ONNX Runtime. `models/runtime.py` describes its methods."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from elit_bert.embeddings.bert.checkpoint import Checkpoint, loading_weights
from elit_bert.embeddings.bert.runner import BertRunner, LayerSets, Result
from elit_bert.embeddings.flair import CharModel, CharRunner
from elit_bert.models.runtime import Architecture
from elit_bert.onnx.graphs import Graphs
from elit_bert.onnx.session import Hardware, Session
from elit_bert.parallel.processes import PerProcess
from elit_bert.storage.arrays import check_shapes

_MOST_THREADS = 8  # for a tagger or parser, whose products are too small for more


@dataclass(frozen=True)
class OnnxRuntime:
    """Runs the model in `folder`, from the graphs that were saved there in training."""

    folder: Path
    hardware: Hardware
    name = "onnx"

    @property
    def device_type(self) -> str:
        return "cpu" if self.hardware.gpu is None else "gpu"

    def run_on_mxnet_thread(self, work: Callable[[], Result]) -> Result:
        return work()  # Any number of threads may run a session at once.

    def networks(self, architecture: Architecture) -> "OnnxNetworks":
        hardware = self.hardware._replace(threads=min(self.hardware.threads, _MOST_THREADS))
        return OnnxNetworks(Graphs.load(self.folder), hardware)

    def bert(
        self, checkpoint: Checkpoint, layer_sets: LayerSets, samples: list[list[np.ndarray]] | None
    ) -> BertRunner:
        from elit_bert.onnx.embedders import OnnxBert  # ONNX is slow to import.

        with loading_weights(checkpoint):
            return OnnxBert(checkpoint, layer_sets, self.hardware.in_this_process(), samples)

    def char_reader(self, model: CharModel) -> CharRunner:
        from elit_bert.onnx.embedders import open_char_reader

        session = open_char_reader(model, self.hardware.in_this_process())
        return lambda characters: session.run(characters=characters)[0]


class OnnxNetworks:
    """One model's graphs, run by name on NumPy arrays. Each process opens its own sessions."""

    def __init__(self, graphs: Graphs, hardware: Hardware) -> None:
        self._graphs, self._hardware = graphs, hardware

    def run(self, network: str, /, **arrays: np.ndarray) -> list[np.ndarray]:
        return self._sessions.get(self._open)[network].run(**arrays)

    def weight(self, name: str) -> np.ndarray:
        return self._weights[name]

    def weights(self) -> dict[str, np.ndarray]:
        return dict(self._weights)

    def set_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_shapes(arrays, self._graphs.shapes)
        # A model may be stored at half precision.
        self._weights = {name: np.asarray(arrays[name], np.float32) for name in self._graphs.shapes}
        self._sessions = PerProcess[dict[str, Session]]()
        self._sessions.get(self._open)  # A damaged graph fails now, not at the first call.

    def _open(self) -> dict[str, Session]:
        return {
            name: Session(graph, self._weights, self._hardware.in_this_process())
            for name, graph in self._graphs.networks.items()
        }

    def save_graphs(self, folder: Path) -> None:
        self._graphs.save(folder)
