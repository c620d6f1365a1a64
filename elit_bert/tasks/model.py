"""A model: it annotates sentences, and lives in a folder."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from elit_bert import runtime
from elit_bert.backend import Context, get_weights, set_weights, to_tensor
from elit_bert.batching import chunks, length_batches
from elit_bert.corpus.sentence import COLUMN_NAMES, Sentence, has_column
from elit_bert.errors import InputError
from elit_bert.layers.encoder import Encoder, InputLayer
from elit_bert.storage.arrays import load_arrays, save_arrays
from elit_bert.storage.atomic import write_json
from elit_bert.tasks.catalog import find_task
from elit_bert.tasks.description import (
    DESCRIPTION_FILE,
    WEIGHTS_FILE,
    Description,
    read_description,
)
from elit_bert.tasks.features import Example, Featurizer, required_columns
from elit_bert.tasks.network import Network
from elit_bert.tasks.sources import Sources
from elit_bert.training.run_folder import RUN_FILE, read_result

log = logging.getLogger(__name__)

_CHUNK_WORDS = 10_000  # Read ahead this far, to find sentences of like length.
_BATCH_WORDS = {"cpu": 2000, "gpu": 10_000}


class Model:
    """Get one from `elit_bert.train` or `elit_bert.load`.

    `predict`, `task`, `columns` and `requires` are public; the rest may change.
    """

    def __init__(
        self,
        description: Description,
        sources: Sources,
        context: Context,
    ) -> None:
        self.description, self.sources, self.context = description, sources, context
        config, task = description.config, find_task(description.task)
        self.featurizer = Featurizer(
            config.inputs,
            description.vocabularies,
            task.uses_root,
            sources.static,
            sources.embedders(config.inputs, context),
            last_is_late=config.encoder.bert_after_layer > 0,
        )
        inputs = InputLayer(
            self.featurizer.frozen_size, self.featurizer.shapes, config.inputs.token_dropout
        )
        encoder = Encoder(inputs, config.encoder, self.featurizer.late_size)
        self.network = Network(encoder, task.build_heads(config, description.labels, encoder.size))
        self.network.hybridize()

    @property
    def task(self) -> str:
        return self.description.task

    @property
    def columns(self) -> list[str]:
        """The `Token` attributes that `predict` fills."""
        return [column for head in self.network.heads for column in head.columns]

    @property
    def requires(self) -> list[str]:
        """The `Token` attributes that `predict` reads, besides the form."""
        return required_columns(self.description.config.inputs)

    def predict(self, sentences: Iterable[Sentence | Sequence[str]]) -> Iterator[Sentence]:
        """Yield an annotated copy of each sentence or list of words, in order, as a stream."""
        warned = False
        for chunk in chunks(map(_as_sentence, sentences), _CHUNK_WORDS):
            worded = [sentence for sentence in chunk if sentence.tokens]
            self.check_input(worded)
            has_empty_nodes = any(row.is_empty_node for s in worded for row in s.extra_rows)
            if has_empty_nodes and "edges" in self.columns and not warned:
                log.warning("empty nodes are dropped: the predicted graph replaces their edges")
                warned = True
            self.annotate(worded, self.featurizer.examples(worded))
            runtime.release_memory()
            yield from chunk

    def check_input(self, sentences: Sequence[Sentence]) -> None:
        """Refuse input that mostly lacks a needed column, and warn if some sentences do."""
        for column in self.requires:
            if not (lacking := [s for s in sentences if not has_column([s], column)]):
                continue
            fault = f"{lacking[0].describe()} has no {COLUMN_NAMES[column]}, which this model needs"
            if not has_column(sentences, column):
                raise InputError(
                    f"{fault}; run a tagger first, or train with --preset fast, which needs only "
                    "word forms"
                )
            log.warning("%s; %d such sentences will be analysed less well", fault, len(lacking))

    def annotate(self, sentences: Sequence[Sentence], examples: Sequence[Example]) -> None:
        """Fill the model's columns in place."""
        budget = _BATCH_WORDS[self.context.device_type]
        for batch in length_batches([len(sentence) + 1 for sentence in sentences], budget):
            states = self.network.encoder(*self._encoder_arguments([examples[i] for i in batch]))
            for head in self.network.heads:
                head.annotate(states, [sentences[index] for index in batch])

    def attention(self, sentence: Sentence) -> np.ndarray:
        """Return a self-attention model's weights, [word, word attended to]."""
        arguments = self._encoder_arguments(self.featurizer.examples([sentence]))
        return np.asarray(self.network.encoder.attention_weights(*arguments).asnumpy()[0])

    def loss_arguments(
        self,
        sentences: Sequence[Sentence],
        examples: Sequence[Example],
        random: np.random.Generator | None = None,
    ) -> list[Any]:
        """What `network` takes to give the loss of one batch."""
        targets = [
            [to_tensor(array, self.context) for array in head.targets(sentences)]
            for head in self.network.heads
        ]
        return [*self._encoder_arguments(examples, random), targets]

    def _encoder_arguments(
        self, examples: Sequence[Example], random: np.random.Generator | None = None
    ) -> list[Any]:
        inputs, lengths = self.featurizer.batch(examples, random)
        return [[to_tensor(a, self.context) for a in inputs], to_tensor(lengths, self.context)]

    def load_weights(self, folder: Path) -> None:
        try:
            set_weights(self.network, load_arrays(folder / WEIGHTS_FILE)[0], self.context)
        except ValueError as error:
            raise InputError(
                f"{folder / WEIGHTS_FILE} does not fit {DESCRIPTION_FILE}: {error}"
            ) from None

    def save(self, folder: Path) -> None:
        self.sources.copy_to(folder)
        save_arrays(folder / WEIGHTS_FILE, get_weights(self.network))
        # Written last, because it marks the folder as a model.
        write_json(folder / DESCRIPTION_FILE, self.description.model_dump())


def load_model(folder: Path, context: Context, bert: str | None = None) -> Model:
    """`bert` says where the model's encoder is now, if it has moved."""
    description = read_description(folder)
    if (folder / RUN_FILE).exists() and read_result(folder) is None:
        log.warning("training in %s has not finished; using its best model so far", folder)
    sources = Sources.of_model(description, folder, bert)
    try:
        model = Model(description, sources, context)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"the model in {folder} is damaged: {error}") from None
    model.load_weights(folder)
    return model


def _as_sentence(words: Sentence | Sequence[str]) -> Sentence:
    if isinstance(words, Sentence):
        return words.copy()
    if isinstance(words, str):
        raise InputError(
            f"expected a Sentence or a list of words, not the string {words[:40]!r}; "
            'one sentence is predict([["Rain", "fell", "."]])'
        )
    return Sentence.from_forms(words)
