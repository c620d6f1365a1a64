"""Models of one BiLSTM encoder with task heads: taggers and biaffine parsers.

Each goes from sentences to named arrays, through the runtime's networks to scores, and through
the heads' decoders back to sentences.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from elit_bert.corpus.columns import COLUMN_NAMES
from elit_bert.corpus.contents import has_column
from elit_bert.corpus.sentence import Sentence
from elit_bert.embeddings.batching import length_batches, tight_batches
from elit_bert.embeddings.bert.checkpoint import TunedLayers
from elit_bert.embeddings.features import Example, Featurizer, required_columns
from elit_bert.errors import InputError
from elit_bert.models.annotator import Options
from elit_bert.models.calibration import calibrating
from elit_bert.models.folder import Description
from elit_bert.models.model import Model
from elit_bert.models.runtime import EncoderArchitecture, Networks, Runtime
from elit_bert.models.sources import Sources
from elit_bert.tasks.base import NetworkTask, WordHead
from elit_bert.tasks.tree import BiaffineHead, TreeHead, edge_matrix, flat_positions

log = logging.getLogger(__name__)

_BATCH_WORDS = {"cpu": 1000, "gpu": 10_000}  # A CPU is fastest while a batch fits its cache.
_PAIRS_PER_CALL = 8192  # An untrained graph parser can choose most pairs of words.


class NetworkModel(Model):
    """A tagger, a biaffine parser or a joint model, on either runtime."""

    networks: Networks

    def __init__(
        self, task: NetworkTask, description: Description, sources: Sources, runtime: Runtime
    ) -> None:
        super().__init__(description, sources, runtime)
        config = description.config
        self.featurizer = Featurizer(
            config.inputs,
            description.vocabularies,
            task.uses_root,
            sources.static,
            sources.embedders(config.inputs, runtime),
            last_is_late=config.encoder.bert_after_layer > 0,
            given=task.given_cells(config, description.labels),
        )
        self.heads = task.heads(config, description.labels)
        self._agreement = task.agreement(self.heads, description.labels)
        tagging = task.uses_tagging_layer(config, description.labels)
        self.networks = runtime.networks(
            EncoderArchitecture(config, self.featurizer, self.heads, tagging)
        )

    @property
    def columns(self) -> list[str]:
        return [column for head in self.heads for column in head.columns]

    @property
    def requires(self) -> list[str]:
        return required_columns(self.description.config.inputs)

    @property
    def allows_several_roots(self) -> bool:
        return any(isinstance(head, TreeHead) and head.several_roots for head in self.heads)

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

    def annotate(self, sentences: Sequence[Sentence], options: Options) -> None:
        budget = options.batch_words
        with calibrating(sentences, self.description.calibration):
            self.annotate_examples(sentences, self.featurizer.examples(sentences, budget), budget)

    def annotate_examples(
        self, sentences: Sequence[Sentence], examples: Sequence[Example], budget: int | None = None
    ) -> None:
        """Annotate sentences whose features are ready, in batches of at most `budget` words."""
        device = self.runtime.device_type
        group = tight_batches if device == "cpu" else length_batches
        lengths = [len(sentence) + 1 for sentence in sentences]
        for batch in group(lengths, budget or _BATCH_WORDS[device]):
            chosen = [sentences[index] for index in batch]
            read = partial(self.featurizer.batch, [examples[i] for i in batch], None, chosen)
            # Each is [length, batch, size]. A second one comes from the tagging layer.
            states = self.networks.run("encoder", **read())
            agreeing = self._agreement.heads if self._agreement else ()
            if self._agreement:
                scores = [self.networks.run(head.name, states=states[-1])[0] for head in agreeing]
                self._agreement.decode(scores, chosen)
            for head in self.heads:
                if isinstance(head, WordHead) and head not in agreeing:
                    self._label_words(head, states[-1], chosen)
            if self.featurizer.given and self.description.config.inputs.reread_tags:
                states = self.networks.run("encoder", **read())  # Now every tag is given.
            for head in self.heads:
                if isinstance(head, BiaffineHead):
                    self._parse(head, states[0], chosen)

    def _label_words(
        self, head: WordHead, states: np.ndarray, sentences: Sequence[Sentence]
    ) -> None:
        """Score and decode one column of word labels. `states` is [length, batch, size]."""
        (scores,) = self.networks.run(head.name, states=states)
        block = f"heads.{self.heads.index(head)}"
        weights = [self.networks.weight(f"{block}.{name}") for name in head.weight_names]
        head.decode(scores, sentences, *weights)

    def _parse(self, head: BiaffineHead, states: np.ndarray, sentences: Sequence[Sentence]) -> None:
        """Choose the arcs, then score labels for only those. `states` is [length, batch, size]."""
        run, (length, batch, _) = self.networks.run, states.shape
        (arc_scores,) = run(f"{head.name}-arcs", states=states)
        arcs = head.choose_arcs(arc_scores, sentences)
        if head.config.child_size:
            edges = edge_matrix(arcs, batch, length)
            (states,) = run(f"{head.name}-children", states=states, edges=edges)
        labelled = []
        for start in range(0, len(arcs), _PAIRS_PER_CALL):
            some = arcs[start : start + _PAIRS_PER_CALL]
            dependents, heads = flat_positions(some, batch)
            (scores,) = run(
                f"{head.name}-labels", states=states, dependents=dependents, heads=heads
            )
            labelled += head.choose_labels(scores, some)
        head.write(labelled, arc_scores, sentences)

    def attention(self, sentence: Sentence) -> np.ndarray:
        """Return a self-attention model's weights, [word, word attended to]."""
        inputs = self.featurizer.batch(self.featurizer.examples([sentence]))
        return np.asarray(self.networks.run("attention", **inputs)[0][0])

    def loss_arguments(
        self,
        sentences: Sequence[Sentence],
        examples: Sequence[Example],
        random: np.random.Generator | None = None,
    ) -> list[Any]:
        """Return the training network's arguments for one batch: inputs, lengths and targets."""
        *inputs, lengths = self.featurizer.batch(examples, random, sentences).values()
        return [inputs, lengths, [head.targets(sentences) for head in self.heads]]

    def weights(self) -> dict[str, np.ndarray]:
        bert = self.sources.bert
        return self.networks.weights() | (bert.tuned.arrays if bert else {})

    def set_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.networks.set_weights(arrays)
        if tuned := TunedLayers(arrays):
            self.use_tuned_layers(tuned)
        elif self.description.config.fine_tuning.layers:
            raise ValueError("the transformer's fine-tuned layers are missing")

    def use_tuned_layers(self, tuned: TunedLayers) -> None:
        """Replace the transformer's top layers by fine-tuned ones."""
        if self.sources.bert is None:
            raise ValueError("they have layers of a transformer, and the model has none")
        self.sources = self.sources._replace(bert=replace(self.sources.bert, tuned=tuned))
        self.reopen_embedders()

    def reopen_embedders(self) -> None:
        """Build the embedders again, so that they see the present transformer and cache."""
        inputs = self.description.config.inputs
        self.featurizer.embedders = self.sources.embedders(inputs, self.runtime)
