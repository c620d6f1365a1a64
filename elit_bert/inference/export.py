"""Export a model: as ONNX files for other programs, or as a small self-contained folder."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from elit_bert.config import InputConfig
from elit_bert.embeddings.bert.checkpoint import Checkpoint, find_checkpoint, read_untuned
from elit_bert.embeddings.bert.families import parse_view
from elit_bert.errors import InputError
from elit_bert.gluon.backend import HybridBlock, get_weights
from elit_bert.gluon.flair import CharReader
from elit_bert.gluon.layers import Part
from elit_bert.gluon.runtime import gluon_networks
from elit_bert.gluon.to_onnx import translate
from elit_bert.models.folder import DESCRIPTION_FILE, GRAPHS_FILE, WEIGHTS_FILE, BertSource
from elit_bert.models.model import Model
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.sources import TRANSFORMER_FILES, TRANSFORMER_FOLDER, bert_views
from elit_bert.storage.arrays import compacted, load_notes, save_arrays
from elit_bert.storage.files import atomic_path, holds_record, read_json, write_json, write_text
from elit_bert.tasks.tagger import TagHead
from elit_bert.tasks.tree import BiaffineHead

GUIDE_FILE = "export.json"
_LARGEST_FILE = 2**31 - 1  # of Protocol Buffers


def export_model(model: Model, out: Path, force: bool) -> list[Path]:
    """Write each network as an ONNX file with its weights, and `export.json`; return the files."""
    if not isinstance(model, NetworkModel) or model.reads_text:
        raise InputError(
            f"only tagger, spans, tree, graph and joint models export, not a {model.task}"
        )
    if model.description.config.inputs.int8:
        raise InputError("a model that was trained with --int8 cannot be exported")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out names a folder")
    earlier = _earlier_export(out)
    if earlier and not force:
        raise InputError(f"{out} holds an export; choose another folder, or pass --force")
    parts, notes = list(_networks_to_export(model)), _decoding_notes(model)
    networks = {
        f"{name}.onnx": {"inputs": list(part.inputs), **notes.get(name, {})}
        for name, _, part in parts
    }
    files = [out / name for name in (*networks, GUIDE_FILE)]
    if foreign := [file for file in files if file.exists() and file not in earlier]:
        raise InputError(
            f"{foreign[0]} is not from an export, and would be replaced; choose another --out, "
            "or move that file"
        )
    # No file is replaced before all are written, so that a full disk spares the earlier export.
    with ExitStack() as written:
        guide = {"networks": networks, "model": model.description.model_dump()}
        write_json(written.enter_context(atomic_path(out / GUIDE_FILE)), guide)
        for name, network, part in parts:
            weights = get_weights(network)
            if sum(array.nbytes for array in weights.values()) > _LARGEST_FILE:
                raise InputError(f"the network {name} is over ONNX's limit of 2 GB for one file")
            partial = written.enter_context(atomic_path(out / f"{name}.onnx"))
            partial.write_bytes(translate(network, part).with_weights(weights))
    for stale in earlier.difference(files):
        stale.unlink()
    return files


def _earlier_export(out: Path) -> set[Path]:
    """Return the files of the export that a folder holds, if it holds one."""
    if not holds_record(out / GUIDE_FILE, "networks", "model"):
        return set()
    listed = read_json(out / GUIDE_FILE)["networks"] or ()
    return {out / GUIDE_FILE, *(file for file in out.glob("*.onnx") if file.name in listed)}


def _networks_to_export(model: NetworkModel) -> Iterator[tuple[str, HybridBlock, Part]]:
    """Yield each file's name, the block that holds its weights, and the part to trace."""
    own, ids = gluon_networks(model), np.zeros((2, 3), np.int32)
    for char_model in model.sources.flair:
        reader = CharReader.load(char_model, own.context)
        yield f"flair-{char_model.direction}", reader, Part(reader, {"characters": ids})
    if checkpoint := model.sources.bert:
        from elit_bert.gluon.bert import BertNetwork  # GluonNLP is slow to import.

        views = bert_views(model.description.config.inputs, checkpoint)
        bert = BertNetwork.load(checkpoint, [view.layers for view in views], own.context)
        yield "bert", bert, Part(bert, {"pieces": ids, "lengths": np.zeros(2, np.float32)})
    for name, part in own.parts.items():
        if name != "attention":  # Prediction does not need it.
            yield name, own.network, part


def _decoding_notes(model: NetworkModel) -> dict[str, dict[str, Any]]:
    """Return what is needed to decode each network's output, and to mark given cells."""
    given = model.featurizer.given
    notes: dict[str, dict[str, Any]] = {"encoder": {"given": given.entries}} if given else {}
    for head, block in zip(model.heads, gluon_networks(model).network.heads, strict=True):
        note: dict[str, Any] = {"labels": head.labels}
        if isinstance(head, TagHead):
            names, crf = ("transitions", "start", "stop"), get_weights(block.crf)
            weights = head.decoding_weights(*(crf[name] for name in names))
            note |= {name: value.tolist() for name, value in zip(names, weights, strict=True)}
        notes[f"{head.name}-labels" if isinstance(head, BiaffineHead) else head.name] = note
    return notes


def save_standalone(model: NetworkModel, target: Path) -> None:
    """Copy a model and its transformer, at reduced precision, as the included models are stored.

    `target` is a new folder. The transformer must have a `tokenizer.json`.
    """
    target.mkdir(parents=True)
    description = model.description.model_copy()
    if bert := model.sources.bert:
        included = _save_transformer(bert, description.config.inputs, target / TRANSFORMER_FOLDER)
        description.bert = BertSource.of(included)
    model.sources._replace(bert=None).copy_to(target)
    notes = load_notes(model.folder / WEIGHTS_FILE)
    save_arrays(target / WEIGHTS_FILE, compacted(model.weights()), notes)
    shutil.copyfile(model.folder / GRAPHS_FILE, target / GRAPHS_FILE)
    write_text(target / DESCRIPTION_FILE, description.model_dump_json() + "\n")  # not indented


def _save_transformer(bert: Checkpoint, inputs: InputConfig, folder: Path) -> Checkpoint:
    """Save the transformer without the layers that the model never runs, or has fine-tuned."""
    *copied, weights = TRANSFORMER_FILES
    depth = max(parse_view(inputs.layers, inputs.pooling, bert.depth).layers)
    save_arrays(folder / weights, compacted(read_untuned(bert, depth)))
    for name in copied:
        shutil.copyfile(bert.folder / name, folder / name)
    saved = find_checkpoint(str(folder))
    return replace(saved, name=bert.name, revision=bert.revision, is_included=True)
