"""Go on from another model: its settings, inputs and weights, with its labels extended."""

import logging
from dataclasses import dataclass
from pathlib import Path

from elit_bert.config import Config
from elit_bert.errors import InputError
from elit_bert.gluon.backend import HybridBlock, named_parameters
from elit_bert.gluon.layers.axes import carry_over
from elit_bert.gluon.runtime import GluonRuntime, gluon_networks
from elit_bert.inputs.features import Vocabularies
from elit_bert.loading import load_model
from elit_bert.models.description import WEIGHTS_FILE, Description, read_description
from elit_bert.models.network_model import NetworkModel
from elit_bert.storage.cache import file_digest

log = logging.getLogger(__name__)


@dataclass
class WarmStart:
    folder: Path
    model: NetworkModel

    @classmethod
    def open(cls, folder: Path, config: Config, out: Path, runtime: GluonRuntime) -> "WarmStart":
        """`config` was made from the model's own; `inputs.bert` may say where BERT has moved."""
        if out.exists() and out.samefile(folder):
            raise InputError(f"--out must differ from --init, so that {folder} stays as it is")
        earlier = read_description(folder)
        before, now = earlier.config.inputs, config.inputs
        for name in ("vectors", "flair_forward", "flair_backward"):
            if getattr(before, name) != getattr(now, name):
                raise InputError(f"--init keeps the inputs of {folder}; inputs.{name} differs")
        may_move = earlier.bert and not earlier.bert.is_included and now.bert != "none"
        if now.bert != before.bert and not may_move:
            raise InputError(f"--init keeps the inputs of {folder}; inputs.bert differs")
        model = load_model(folder, runtime, None if now.bert == before.bert else now.bert)
        if not isinstance(model, NetworkModel):
            raise InputError("a transition parser cannot go on from another; train it on all files")
        return cls(folder, model)

    @property
    def digest(self) -> str:
        return file_digest(self.folder / WEIGHTS_FILE)

    def extend(self, description: Description) -> Description:
        """Add the earlier model's labels and words to those of the new data."""
        earlier = self.model.description
        return description.model_copy(
            update={
                "labels": _united(description.labels, earlier.labels),
                "vocabularies": _united(description.vocabularies, earlier.vocabularies),
            }
        )

    def copy_weights(self, model: NetworkModel) -> None:
        """New labels, words and heads keep the weights that they were initialized with."""
        old, new = gluon_networks(self.model).network, gluon_networks(model).network
        # Where one of the two learns no tags, it has no tagging layer.
        in_both = old.encoder.tagging is not None and new.encoder.tagging is not None
        self._copy(old.encoder, new.encoder, skip=() if in_both else ("tagging.",))
        blocks = {head.columns: block for head, block in zip(model.heads, new.heads, strict=True)}
        for head, block in zip(self.model.heads, old.heads, strict=True):
            if head.columns in blocks:
                self._copy(block, blocks[head.columns])
            else:
                log.warning("unlike %s, this model does not learn %s", self.folder, head.columns[0])

    def _copy(self, source: HybridBlock, target: HybridBlock, skip: tuple[str, ...] = ()) -> None:
        old, new = named_parameters(source), named_parameters(target)
        for name in sorted(old.keys() | new.keys()):
            if name.startswith(skip):
                continue
            try:
                if name not in old or name not in new:
                    raise ValueError("only one of the two has it")
                carry_over(old[name], new[name])
            except ValueError as error:
                raise InputError(
                    f"these settings do not fit the network in {self.folder}, at {name}: {error}"
                ) from None


def _united(new: Vocabularies, old: Vocabularies) -> Vocabularies:
    return {kind: sorted({*entries, *old.get(kind, ())}) for kind, entries in new.items()}
