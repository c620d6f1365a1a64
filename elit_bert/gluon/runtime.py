"""The MXNet runtime: the one that trains."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from elit_bert.gluon.backend import Context, get_weights, named_parameters, set_weights, to_tensor
from elit_bert.gluon.biaffine_graph import BiaffineGraphParser
from elit_bert.gluon.biaffine_tree import BiaffineTreeParser
from elit_bert.gluon.bilstm_crf import BiLSTMCRF
from elit_bert.gluon.flair import CharReader
from elit_bert.gluon.garbage import collect_dropped, note_when_dropped
from elit_bert.gluon.joint import JointNetwork
from elit_bert.gluon.network import Network
from elit_bert.gluon.transition import TransitionNetwork
from elit_bert.gluon.turns import Result, in_turn
from elit_bert.inputs.bert.checkpoint import Checkpoint
from elit_bert.inputs.bert.runtime import BertRunner, LayerSets
from elit_bert.inputs.flair.embedder import CharRunner
from elit_bert.inputs.flair.files import CharModel
from elit_bert.models.model import Model
from elit_bert.models.runtime import Architecture, TransitionArchitecture
from elit_bert.ort.graphs import Graphs

_PAPERS_MODELS = {
    "tagger": BiLSTMCRF,
    "spans": BiLSTMCRF,
    "tree": BiaffineTreeParser,
    "graph": BiaffineGraphParser,
}


@dataclass(frozen=True)
class GluonRuntime:
    context: Context
    name = "mxnet"

    @property
    def device_type(self) -> str:
        return str(self.context.device_type)

    def in_turn(self, work: Callable[[], Result]) -> Result:
        return in_turn(self.context, work)

    def networks(self, architecture: Architecture) -> "GluonNetworks":
        collect_dropped()
        if isinstance(architecture, TransitionArchitecture):
            return GluonNetworks(TransitionNetwork(architecture), self.context)
        kind = _PAPERS_MODELS.get(architecture.task, JointNetwork)
        return GluonNetworks(kind(architecture), self.context)

    def bert(
        self, checkpoint: Checkpoint, layer_sets: LayerSets, samples: list[list[np.ndarray]] | None
    ) -> BertRunner:
        from elit_bert.gluon.bert_runner import GluonBert  # GluonNLP is slow to import.

        collect_dropped()
        runner = self.in_turn(lambda: GluonBert(checkpoint, layer_sets, self.context, samples))
        note_when_dropped(runner, runner.network)
        return runner

    def char_reader(self, model: CharModel) -> CharRunner:
        def read(characters: np.ndarray) -> np.ndarray:
            return self.in_turn(lambda: reader(to_tensor(characters, self.context)).asnumpy())

        reader = self.in_turn(lambda: CharReader.load(model, self.context))
        note_when_dropped(read, reader)
        return read


class GluonNetworks:
    def __init__(self, network: Network | TransitionNetwork, context: Context) -> None:
        self.network, self.context = network, context
        self.parts, self._parameters = network.parts(), named_parameters(network)
        network.hybridize()
        note_when_dropped(self, network)

    def run(self, network: str, /, **arrays: np.ndarray) -> list[np.ndarray]:
        return in_turn(self.context, lambda: self._run(network, arrays))

    def _run(self, network: str, arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        call, inputs = self.parts[network]
        outputs = call(*(to_tensor(arrays[name], self.context) for name in inputs))
        return [each.asnumpy() for each in (outputs if isinstance(outputs, list) else [outputs])]

    def weight(self, name: str) -> np.ndarray:
        return np.asarray(in_turn(self.context, self._parameters[name].list_data()[0].asnumpy))

    def weights(self) -> dict[str, np.ndarray]:
        return in_turn(self.context, lambda: get_weights(self.network))

    def set_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        in_turn(self.context, lambda: set_weights(self.network, arrays, self.context))

    def save_graphs(self, folder: Path) -> None:
        self._graphs.save(folder)

    @cached_property
    def _graphs(self) -> Graphs:
        from elit_bert.gluon.export.translation import translate  # ONNX is slow to import.

        return Graphs(
            {name: translate(self.network, part).graph() for name, part in self.parts.items()},
            {name: parameter.shape for name, parameter in self._parameters.items()},
        )


def gluon_networks(model: Model) -> GluonNetworks:
    """Of a neural model that was built on this runtime."""
    assert isinstance(model.networks, GluonNetworks)
    return model.networks
