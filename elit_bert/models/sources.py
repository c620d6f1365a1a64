"""Find, check and copy a model's frozen inputs: static vectors, Flair's models and BERT."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from elit_bert.config import InputConfig
from elit_bert.embeddings.bert.checkpoint import Checkpoint, earlier_states, find_checkpoint
from elit_bert.embeddings.bert.embedder import BertEmbedder
from elit_bert.embeddings.bert.families import CONFIG, View, parse_view
from elit_bert.embeddings.bert.hub import TOKENIZER_CONFIG, WEIGHT_FILES, WHOLE_TOKENIZER
from elit_bert.embeddings.cache import Embedder
from elit_bert.embeddings.flair import DIRECTIONS, CharModel, FlairEmbedder, open_char_model
from elit_bert.embeddings.static import INDEX_FILE, TABLE_FILE, StaticVectors, open_vectors
from elit_bert.errors import InputError
from elit_bert.models.folder import BertSource, Description
from elit_bert.models.runtime import Runtime
from elit_bert.storage.files import cache_folder, digest, link_or_copy, read_json, write_json
from elit_bert.storage.privacy import elided_name

_FLAIR_FILES = {direction: f"flair-{direction}.safetensors" for direction in DIRECTIONS}
_KNOWN_FOLDERS = "bert-folders"  # in the cache
_LEAST_SIZE_FOR_INT8 = 256  # A narrower transformer spends little of its time in products.
TRANSFORMER_FOLDER = "included-encoder"
TRANSFORMER_FILES = (CONFIG, TOKENIZER_CONFIG, WHOLE_TOKENIZER, WEIGHT_FILES[0])
SOURCE_FILES = (
    *(TABLE_FILE, INDEX_FILE, *_FLAIR_FILES.values()),
    *(f"{TRANSFORMER_FOLDER}/{name}" for name in TRANSFORMER_FILES),
)


class Sources(NamedTuple):
    """The pretrained parts that a model reads but does not train.

    A model's folder holds its own copy of the static vectors and Flair's models. It holds a copy
    of BERT only if that `is_included`.
    """

    static: StaticVectors | None
    flair: Sequence[CharModel]
    bert: Checkpoint | None

    @classmethod
    def named_in(cls, inputs: InputConfig) -> "Sources":
        """Open the sources that the settings name, for a new model."""
        flair = zip((inputs.flair_forward, inputs.flair_backward), DIRECTIONS, strict=True)
        return cls(
            None if inputs.vectors == "none" else open_vectors(inputs.vectors),
            [open_char_model(name, direction) for name, direction in flair if name != "none"],
            None if inputs.bert == "none" else find_checkpoint(inputs.bert),
        )

    @classmethod
    def of_model(cls, description: Description, folder: Path, bert: str | None) -> "Sources":
        """Open a stored model's sources, and refuse any that it was not trained with.

        `bert` says where its transformer is now, if that has moved.
        """
        checkpoint = _find_bert(description.bert, folder, bert) if description.bert else None
        flair = []
        for direction, expected in zip(DIRECTIONS, description.flair_digests, strict=False):
            flair.append(open_char_model(folder / _FLAIR_FILES[direction], direction))
            if flair[-1].digest != expected:
                raise InputError(
                    f"{flair[-1].path} is not the file that the model was trained with"
                )
        static = None
        if description.vectors_digest:
            static = StaticVectors(folder, description.spells_out_rare_words)
        if static and static.digest != description.vectors_digest:
            raise InputError(
                f"{folder / TABLE_FILE} is not from the file that the model was trained with "
                f"({description.config.inputs.vectors})"
            )
        return cls(static, flair, checkpoint)

    def embedders(self, inputs: InputConfig, runtime: Runtime) -> list[Embedder]:
        """Build the contextual embedders. BERT is last: only it can enter a later BiLSTM layer."""
        embedders: list[Embedder] = [FlairEmbedder(self.flair, runtime)] if self.flair else []
        if self.bert:
            views = bert_views(inputs, self.bert)
            int8 = inputs.int8 or (inputs.int8_prediction and _gains_by_int8(self.bert, runtime))
            embedders.append(BertEmbedder(self.bert, views, runtime, int8))
        return embedders

    def copy_to(self, folder: Path) -> None:
        """Put the files that belong in a model's folder there."""
        if self.static:
            self.static.copy_to(folder)
        for model in self.flair:
            if not (target := folder / _FLAIR_FILES[model.direction]).exists():
                link_or_copy(model.path, target)
        if self.bert:
            _remember_folder(self.bert)
        if self.bert and self.bert.is_included:
            for name in TRANSFORMER_FILES:
                if not (target := folder / TRANSFORMER_FOLDER / name).exists():
                    link_or_copy(self.bert.folder / name, target)


def _gains_by_int8(bert: Checkpoint, runtime: Runtime) -> bool:
    """Say whether `inputs.int8_prediction` applies. It never does on MXNet, which trains."""
    is_onnx_on_cpu = (runtime.name, runtime.device_type) == ("onnx", "cpu")
    return is_onnx_on_cpu and bert.size >= _LEAST_SIZE_FOR_INT8


def _find_bert(source: BertSource, folder: Path, moved: str | None) -> Checkpoint:
    """Open a model's transformer: in its folder, where the user says, or where it used to be."""
    if source.is_included:  # `moved` is then meant for another model of the pipeline.
        name = str(folder.resolve() / TRANSFORMER_FOLDER)
        if missing := [file for file in TRANSFORMER_FILES if not Path(name, file).is_file()]:
            raise InputError(f"the model in {folder} lacks {TRANSFORMER_FOLDER}/{missing[0]}")
        found = _open_bert(source, folder, name)
        return replace(found, name=source.name, revision=source.revision, is_included=True)
    if moved:
        _remember_folder(found := _open_bert(source, folder, moved))
        return found
    if (last_name := elided_name(source.name)) is None:
        return _open_bert(source, folder, source.name, source.revision)
    faults = []
    for candidate in _likely_folders(source.digest, last_name, folder):
        try:
            return _open_bert(source, folder, str(candidate))
        except InputError as fault:
            faults.append(f"{fault}; ")
    raise InputError(
        f"{''.join(faults[:1])}cannot find the BERT folder {last_name!r} that {folder} was "
        "trained with; put it beside the model, or name another with --bert"
    )


def _open_bert(
    source: BertSource, folder: Path, name: str, revision: str | None = None
) -> Checkpoint:
    """Open the checkpoint `name`, and refuse it unless the model was trained with it."""
    found = find_checkpoint(name, revision, source.tokenizer_digest is None, source.files)
    for state in chain([found], () if source.files else earlier_states(found)):
        if (state.digest, state.tokenizer_digest) == (source.digest, source.tokenizer_digest):
            return state
    version = f", revision {source.revision}" if source.revision else ""
    raise InputError(
        f"{found.name} is not the BERT that {folder} was trained with "
        f"({source.name}{version}): its files differ"
    )


def _remember_folder(bert: Checkpoint) -> None:
    """Note a BERT folder's path in the user's cache, since a model stores no paths."""
    if bert.revision is None and not bert.is_included:
        note = cache_folder(_KNOWN_FOLDERS, bert.digest, f"{digest(bert.name)}.json")
        with suppress(OSError):  # Without the note, the folder is still found near the model.
            if not note.exists():
                write_json(note, bert.name)


def _likely_folders(content: str, last_name: str, model_folder: Path) -> list[Path]:
    """List where a BERT with this digest was seen, then folders of its name near the model."""
    likely = []
    for note in sorted(cache_folder(_KNOWN_FOLDERS, content).glob("*.json")):
        with suppress(OSError, InputError):
            likely.append(Path(str(read_json(note))))
    likely += [near / last_name for near in (*model_folder.resolve().parents, Path.cwd())]
    return [folder for folder in dict.fromkeys(likely) if os.path.isfile(folder / CONFIG)]


def bert_views(inputs: InputConfig, checkpoint: Checkpoint) -> list[View]:
    """Return the layers and pooling that the settings ask for; one view a layer if they mix."""
    view = parse_view(inputs.layers, inputs.pooling, checkpoint.depth)
    if not inputs.mix_layers:
        return [view]
    return [view._replace(layers=(layer,)) for layer in view.layers]
