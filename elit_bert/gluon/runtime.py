"""The MXNet runtime: the one that trains."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from elit_bert.gluon.backend import Context, get_weights, named_parameters, set_weights, to_tensor
from elit_bert.gluon.biaffine_graph import BiaffineGraphParser
from elit_bert.gluon.biaffine_tree import BiaffineTreeParser
from elit_bert.gluon.bilstm_crf import BiLSTMCRF
from elit_bert.gluon.flair import CharReader
from elit_bert.gluon.joint import JointNetwork
from elit_bert.gluon.network import Network
from elit_bert.gluon.transition import TransitionNetwork
from elit_bert.inputs.bert.checkpoint import Checkpoint
from elit_bert.inputs.bert.runtime import BertRunner, LayerSets
from elit_bert.inputs.flair.embedder import CharRunner
from elit_bert.inputs.flair.files import CharModel
from elit_bert.models.model import Model
from elit_bert.models.runtime import Architecture, TransitionArchitecture
from elit_bert.ort.graphs import Graphs

_PAPERS_MODELS = {"tagger": BiLSTMCRF, "tree": BiaffineTreeParser, "graph": BiaffineGraphParser}


class GluonRuntime:
    name = "mxnet"

    def __init__(self, context: Context) -> None:
        self.context, self.device_type = context, context.device_type

    def networks(self, architecture: Architecture) -> "GluonNetworks":
        if isinstance(architecture, TransitionArchitecture):
            return GluonNetworks(TransitionNetwork(architecture), self.context)
        kind = _PAPERS_MODELS.get(architecture.task, JointNetwork)
        return GluonNetworks(kind(architecture), self.context)

    def bert(
        self, checkpoint: Checkpoint, layer_sets: LayerSets, samples: list[list[np.ndarray]] | None
    ) -> BertRunner:
        from elit_bert.gluon.bert_runner import GluonBert  # GluonNLP is slow to import.

        return GluonBert(checkpoint, layer_sets, self.context, samples)

    def char_reader(self, model: CharModel) -> CharRunner:
        reader = CharReader.load(model, self.context)
        return lambda characters: reader(to_tensor(characters, self.context)).asnumpy()


class GluonNetworks:
    def __init__(self, network: Network | TransitionNetwork, context: Context) -> None:
        self.network, self.context = network, context
        self.parts, self._parameters = network.parts(), named_parameters(network)
        network.hybridize()

    def run(self, network: str, /, **arrays: np.ndarray) -> list[np.ndarray]:
        call, inputs = self.parts[network]
        outputs = call(*(to_tensor(arrays[name], self.context) for name in inputs))
        return [each.asnumpy() for each in (outputs if isinstance(outputs, list) else [outputs])]

    def weight(self, name: str) -> np.ndarray:
        return np.asarray(self._parameters[name].list_data()[0].asnumpy())

    def weights(self) -> dict[str, np.ndarray]:
        return get_weights(self.network)

    def set_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        set_weights(self.network, arrays, self.context)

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
