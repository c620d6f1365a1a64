"""What a model asks of a runtime: to run named networks on named arrays."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from elit_bert.config import Config, TransitionConfig
from elit_bert.heads.base import Head
from elit_bert.inputs.bert.runtime import BertRuntime
from elit_bert.inputs.features import Featurizer
from elit_bert.inputs.flair.embedder import FlairRuntime


class EncoderArchitecture(NamedTuple):
    """One encoder with its heads.

    Its networks are `encoder`, `attention` if it has that, one for each head of a word's column,
    and `NAME-arcs`, `NAME-labels` and perhaps `NAME-children` for each biaffine head.
    """

    task: str
    config: Config
    featurizer: Featurizer
    heads: Sequence[Head]
    has_tagging_layer: bool


class Group(NamedTuple):
    """A feature group's V and D, as Alberti et al. call them."""

    values: int
    size: int


class TransitionArchitecture(NamedTuple):
    """Its networks are `tokens` and `upper`. The first layer between them is precomputed."""

    config: TransitionConfig
    words: Group
    tags: Group
    sets: dict[str, Group]
    spellings: int  # 0 if the spelling is not read
    labels: Group
    actions: int


Architecture = EncoderArchitecture | TransitionArchitecture


class Networks(Protocol):
    def run(self, network: str, /, **arrays: np.ndarray) -> list[np.ndarray]:
        """The network's outputs."""

    def weight(self, name: str) -> np.ndarray:
        """By its attribute path."""

    def weights(self) -> dict[str, np.ndarray]: ...

    def set_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Raises KeyError or ValueError if one is missing or misshapen."""

    def save_graphs(self, folder: Path) -> None:
        """Write what a runtime without MXNet needs beside the weights."""


class Runtime(BertRuntime, FlairRuntime, Protocol):
    """It is a hashable value that can be sent to another process."""

    name: str

    def __hash__(self) -> int: ...

    def networks(self, architecture: Architecture) -> Networks:
        """They have no weights yet."""
