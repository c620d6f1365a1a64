"""A model with its training and dev data."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from elit_bert.corpus.paragraphs import Paragraph
from elit_bert.corpus.sentence import Sentence
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.options import Options
from elit_bert.models.segmenter import Segmenter
from elit_bert.scoring.scorers import percentages
from elit_bert.tasks.catalog import find_task
from elit_bert.tasks.segmenter.examples import raw_paragraphs


class SentenceProblem:
    """A model with its data, as `NetworkStage` wants it."""

    def __init__(
        self,
        model: NetworkModel,
        train: Sequence[Sentence],
        dev: Sequence[Sentence],
        metrics: Sequence[str],
        out: Path,
    ) -> None:
        self._model, self._metrics, self._out = model, metrics, out
        self._train, self._dev = train, dev
        for embedder in model.featurizer.embedders:
            embedder.fill_cache(sentence.forms for sentence in (*train, *dev))
        self.train_examples = model.featurizer.examples(train)
        self._dev_examples = model.featurizer.examples(dev)
        self.lengths: Sequence[int] = [len(s) + model.featurizer.uses_root for s in train]
        self.dev_words = sum(map(len, dev))
        self.metric = "/".join(metrics).upper()

    def arguments(self, batch: Sequence[int], random: np.random.Generator) -> list[Any]:
        sentences = [self._train[index] for index in batch]
        examples = [self.train_examples[index] for index in batch]
        return self._model.loss_arguments(sentences, examples, random)

    def predict_dev(self) -> tuple[Sequence[Sentence], Sequence[Sentence]]:
        """The gold sentences, and the model's."""
        columns = [column for head in self._model.heads for column in head.columns]
        predicted = [sentence.copy().clear(columns) for sentence in self._dev]
        self._annotate_dev(predicted)
        return self._dev, predicted

    def _annotate_dev(self, sentences: Sequence[Sentence]) -> None:
        self._model.annotate_examples(sentences, self._dev_examples)

    def evaluate(self) -> float:
        task, config = find_task(self._model.task), self._model.description.config
        scores = percentages(task.count(config, *self.predict_dev()))
        return mean(scores[metric] for metric in self._metrics)

    def keep(self) -> None:
        self._model.save(self._out)


class TextProblem(SentenceProblem):
    """A segmenter is scored on dev's raw text, by the same steps as in prediction."""

    def __init__(
        self,
        model: Segmenter,
        train: Sequence[Sentence],
        dev: Sequence[Sentence],
        metrics: Sequence[str],
        out: Path,
    ) -> None:
        self._segmenter, self._gold = model, dev
        self._readings = [model.read(Paragraph(text)) for text in raw_paragraphs(dev)]
        windows = [window for reading in self._readings for window in reading.windows]
        super().__init__(model, train, windows, metrics, out)

    def predict_dev(self) -> tuple[Sequence[Sentence], Sequence[Sentence]]:
        self._segmenter.annotate_examples(self._dev, self._dev_examples)
        found = (self._segmenter.sentences(reading, Options()) for reading in self._readings)
        return self._gold, [sentence for each in found for sentence in each]


def problem_for(model: NetworkModel, *data: Any) -> SentenceProblem:
    return (
        TextProblem(model, *data) if isinstance(model, Segmenter) else SentenceProblem(model, *data)
    )
