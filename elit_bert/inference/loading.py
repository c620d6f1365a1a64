"""Load a model from its folder, whatever its task."""

import logging
from pathlib import Path

from elit_bert.errors import ElitBertError, InputError
from elit_bert.models.folder import (
    RUN_FILE,
    Description,
    read_description,
    read_result,
)
from elit_bert.models.model import Model, Origin, weights_checksum
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.runtime import Runtime
from elit_bert.models.segmenter import Segmenter
from elit_bert.models.sources import Sources
from elit_bert.tasks.base import NetworkTask
from elit_bert.tasks.catalog import find_task

log = logging.getLogger(__name__)


def load_model(
    folder: Path, runtime: Runtime, bert: str | None = None, int8: bool | None = None
) -> Model:
    """Load a model on a runtime.

    `bert` says where its transformer is now, if that has moved. `int8` says whether to quantize
    that, and None leaves it to the model.
    """
    description = read_description(folder)
    if (folder / RUN_FILE).exists() and read_result(folder) is None:
        log.warning("training in %s has not finished; using its best model so far", folder)
    if int8 is not None:
        setting = "inputs.int8" if int8 else "inputs.int8_prediction"
        description.config = description.config.updated({setting: int8})
    sources = Sources.of_model(description, folder, bert)
    try:
        model = _build(description, sources, runtime)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"the model in {folder} is damaged: {error}") from None
    except MemoryError as error:
        raise ElitBertError(
            f"there is too little memory for the model in {folder}: {error}"
        ) from None
    return with_stored_weights(model, folder)


def with_stored_weights(model: Model, folder: Path) -> Model:
    """Load a folder's weights into a model, and note its origin, so that it can be pickled."""
    model.load_weights(folder)
    bert, source = model.sources.bert, model.description.bert
    moved = bert.name if bert and source and bert.name != source.name else None
    inputs = model.description.config.inputs
    int8 = None if inputs.int8_prediction and not inputs.int8 else inputs.int8
    model.origin = Origin(load_model, model.folder, moved, int8, weights_checksum(folder))
    return model


def _build(description: Description, sources: Sources, runtime: Runtime) -> Model:
    if isinstance(task := find_task(description.task), NetworkTask):
        return build_network_model(task, description, sources, runtime)
    from elit_bert.transition.model import TransitionModel  # numba is slow to import.

    return TransitionModel(description, sources, runtime)


def build_network_model(
    task: NetworkTask, description: Description, sources: Sources, runtime: Runtime
) -> NetworkModel:
    """Build a tagger, biaffine parser, joint model or segmenter, without weights."""
    kind = Segmenter if task.reads_text else NetworkModel
    return kind(task, description, sources, runtime)
