"""A model that is one encoder with its heads: a tagger, a biaffine parser or a joint model."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from elit_bert.backend import Context, get_weights, set_weights, to_tensor
from elit_bert.batching import length_batches, tight_batches
from elit_bert.corpus.sentence import COLUMN_NAMES, Sentence, has_column
from elit_bert.errors import InputError
from elit_bert.layers.axes import name_rows
from elit_bert.layers.encoder import Encoder, InputLayer
from elit_bert.tasks.base import NetworkTask
from elit_bert.tasks.description import Description
from elit_bert.tasks.features import RESERVED_ENTRIES, Example, Featurizer, required_columns
from elit_bert.tasks.model import Model
from elit_bert.tasks.network import Network
from elit_bert.tasks.options import Options
from elit_bert.tasks.sources import Sources

log = logging.getLogger(__name__)

_BATCH_WORDS = {"cpu": 2000, "gpu": 10_000}
_SENTENCES_TO_MEASURE, _MIN_RELATIVE_DEVIATION = 1000, 0.1


class NetworkModel(Model):
    def __init__(
        self, task: NetworkTask, description: Description, sources: Sources, context: Context
    ) -> None:
        super().__init__(description, sources, context)
        config = description.config
        self.featurizer = Featurizer(
            config.inputs,
            description.vocabularies,
            task.uses_root,
            sources.static,
            sources.embedders(config.inputs, context),
            last_is_late=config.encoder.bert_after_layer > 0,
        )
        inputs = InputLayer(
            self.featurizer.frozen_size,
            self.featurizer.shapes,
            config.inputs.token_dropout,
            config.inputs.standardize,
            self.featurizer.mixed,
        )
        for name, entries in description.vocabularies.items():
            name_rows(getattr(inputs, name), [*RESERVED_ENTRIES, *entries])
        tagging = task.uses_tagging_layer(config, description.labels)
        encoder = Encoder(inputs, config.encoder, self.featurizer.late_size, tagging)
        self.network = Network(encoder, task.build_heads(config, description.labels, encoder.size))
        self.network.hybridize()

    @property
    def columns(self) -> list[str]:
        return [column for head in self.network.heads for column in head.columns]

    @property
    def requires(self) -> list[str]:
        return required_columns(self.description.config.inputs)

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

    def initialize(self, examples: Sequence[Example]) -> None:
        """Draw the first weights, and measure the training data's frozen vectors."""
        self.network.initialize(ctx=self.context)
        if (standardizer := self.network.encoder.inputs.standardizer) is not None:
            some = examples[:: max(1, len(examples) // _SENTENCES_TO_MEASURE)]
            vectors = np.concatenate([self.featurizer.frozen_vectors(each) for each in some])
            deviations = vectors.std(axis=0)
            floor = _MIN_RELATIVE_DEVIATION * deviations.mean() or 1  # for a constant feature
            standardizer.mean.set_data(vectors.mean(axis=0)[None, None])
            standardizer.scale.set_data(1 / np.maximum(deviations, floor)[None, None])

    def annotate(self, sentences: Sequence[Sentence], options: Options) -> None:
        budget = options.batch_words
        self.annotate_examples(sentences, self.featurizer.examples(sentences, budget), budget)

    def annotate_examples(
        self, sentences: Sequence[Sentence], examples: Sequence[Example], budget: int | None = None
    ) -> None:
        network, budget = self.network, budget or _BATCH_WORDS[self.context.device_type]
        group = tight_batches if self.context.device_type == "cpu" else length_batches
        for batch in group([len(sentence) + 1 for sentence in sentences], budget):
            encoded = network.encoder(*self._encoder_arguments([examples[i] for i in batch]))
            for head, states in zip(network.heads, network.states_by_head(encoded), strict=True):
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

    def weights(self) -> dict[str, np.ndarray]:
        return get_weights(self.network)

    def set_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        set_weights(self.network, arrays, self.context)
