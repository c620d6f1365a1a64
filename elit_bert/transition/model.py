"""A transition parser as a `Model`: tag the words, then search for the best actions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Protocol

import numpy as np

from elit_bert.corpus.contents import has_features
from elit_bert.corpus.sentence import Sentence
from elit_bert.embeddings.batching import split_into_blocks
from elit_bert.errors import InputError
from elit_bert.models.annotator import Options
from elit_bert.models.folder import Description
from elit_bert.models.model import Model
from elit_bert.models.runtime import Runtime
from elit_bert.models.sources import Sources
from elit_bert.transition.beam import Beam, Updates
from elit_bert.transition.linear import LinearScorer
from elit_bert.transition.neural import NeuralScorer
from elit_bert.transition.systems import FIRST_WORD, StateStore, System
from elit_bert.transition.tagger import Guesses, MorphTagger, Tagger, Weights, spelling_slots
from elit_bert.transition.tokens import Coder, Tokens

_TAGGER, _MORPH_TAGGER = "tagger.", "morph_tagger"  # names of stored weights
# A batch has enough states to fill a call, and few enough words to stay in the CPU's cache.
_BATCH_WORDS, _BATCH_ITEMS = 2500, 16_000
_WORDS_TO_EXPECT_FEATS = 50


class _ActionScorer(Protocol):
    """What beam search and perceptron training need of a model, neural or linear.

    For averaging, a scorer keeps its weights w and the sum s of each update times its step. The
    average is then w - s / steps.
    """

    def prepare(self, tokens: Tokens, is_greedy: bool) -> None:
        """Get ready to score states over these tokens."""

    def score(self, store: StateStore, states: np.ndarray) -> np.ndarray:
        """Return the scores, [states, actions]."""

    def update(self, store: StateStore, updates: Updates, step: int) -> None:
        """Change the weights, and score with them from now on."""

    def use_average(self, steps: int | None) -> None:
        """Score with the average over `steps` steps, or given None with the latest weights."""

    def weights(self) -> dict[str, np.ndarray]:
        """Return what a saved model needs to score as this one does now."""

    def state(self) -> dict[str, np.ndarray]:
        """Return what perceptron training needs to resume."""

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Restore the result of `weights` or of `state`."""


def search(
    scorer: _ActionScorer,
    system: System,
    tokens: Tokens,
    width: int,
    gold: Sequence[np.ndarray] = (),
) -> Beam:
    """Run beam search to its end. Each step scores the beams of all sentences in one call."""
    scorer.prepare(tokens, is_greedy=width == 1 and not gold)
    beam = Beam(system, tokens.candidates, tokens.borders, width, gold)
    while len(beam.pending):
        beam.advance(scorer.score(beam.store, beam.pending))
    return beam


class TransitionModel(Model):
    """A transition parser with its CRF tagger. It predicts tags, heads and dependency labels."""

    def __init__(self, description: Description, sources: Sources, runtime: Runtime) -> None:
        super().__init__(description, sources, runtime)
        config = description.config
        self.embedders = sources.embedders(config.inputs, runtime)
        self.coder = Coder(description, self.embedders[0] if self.embedders else None)
        slots = spelling_slots(config.transition)
        self.tagger = Tagger(description.vocabularies, len(self.coder.tags), slots)
        self.morph_tagger = None
        if config.transition.morph == "predicted" and "morph" in self.coder.set_values:
            features = len(self.tagger.weights.features)
            self.morph_tagger = MorphTagger(features, self.coder.set_values["morph"])
        self.beam, is_neural = config.transition.beam, config.transition.model == "neural"
        self._spellings = self.tagger.spellings if slots else 0
        self.scorer: _ActionScorer
        if is_neural:
            self.scorer = neural = NeuralScorer(self.coder, self._spellings, config, runtime)
            self.networks = neural.networks
        else:
            self.scorer = LinearScorer(self.coder.system, config.transition.tagger_odds)

    @property
    def columns(self) -> list[str]:
        return [self.coder.column, "head", "deprel"]

    @property
    def requires(self) -> list[str]:
        return ["feats"] if "morph" in self.coder.set_values and not self.morph_tagger else []

    def check_input(self, sentences: Sequence[Sentence]) -> None:
        """Refuse input that lacks the FEATS which the model reads, unless it is very short."""
        is_long = sum(map(len, sentences)) >= _WORDS_TO_EXPECT_FEATS
        if self.requires and is_long and not has_features(sentences):
            raise InputError(
                f"{sentences[0].describe()} and those after it have no FEATS, which this model "
                "needs; supply them, or train with --set transition.morph=auto"
            )

    def tokens(
        self,
        sentences: Sequence[Sentence],
        guesses: Guesses | None = None,
        morph: np.ndarray | None = None,
    ) -> Tokens:
        """Tag the sentences and build their token table.

        In training, the jackknifed `guesses` and `morph` replace the taggers' own.
        """
        text = [sentence.forms for sentence in sentences]
        features = self.tagger.features(text)
        if self.morph_tagger and morph is None:
            morph = self.morph_tagger.guess(features)
        tokens = self.coder.tokens(sentences, guesses or self.tagger.guess(text), morph)
        if self._spellings:
            spelling = np.pad(self.tagger.spelling(features), ((FIRST_WORD, 0), (0, 0)))
            tokens.sets["spelling"] = spelling.astype(np.float32)
        return tokens

    def annotate(self, sentences: Sequence[Sentence], options: Options) -> None:
        if options.keep_existing:
            raise InputError(
                "a transition parser cannot keep existing annotation; a joint or tree model can"
            )
        width = options.beam or self.beam
        budget = options.batch_words or min(_BATCH_WORDS, _BATCH_ITEMS // width)
        for batch in split_into_blocks(sorted(sentences, key=len), budget):
            tokens = self.tokens(batch)
            scorer = copy(self.scorer)  # It keeps what it prepares, and threads share this model.
            found = search(scorer, self.coder.system, tokens, width)
            self.coder.write(batch, tokens, found.analysis())

    @contextmanager
    def on_softmax(self) -> Iterator[None]:
        """Inside the `with` block, parse by a beam on the network's softmax, with no perceptron."""
        whole = self.scorer
        assert isinstance(whole, NeuralScorer)
        self.scorer = whole.without_perceptron()
        try:
            yield
        finally:
            self.scorer = whole

    def weights(self) -> dict[str, np.ndarray]:
        tagger = {_TAGGER + name: value for name, value in self.tagger.weights._asdict().items()}
        if self.morph_tagger:
            tagger[_MORPH_TAGGER] = self.morph_tagger.weights
        return tagger | self.scorer.weights()

    def set_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        tagger = Weights(*(arrays[_TAGGER + name] for name in Weights._fields))
        if [part.shape for part in tagger] != [part.shape for part in self.tagger.weights]:
            raise ValueError("the tagger's weights have another shape")
        self.tagger.weights = tagger
        if self.morph_tagger:
            if arrays[_MORPH_TAGGER].shape != self.morph_tagger.weights.shape:
                raise ValueError("the FEATS tagger's weights have another shape")
            self.morph_tagger.weights = arrays[_MORPH_TAGGER]
        self.scorer.load(arrays)
