"""Train a Gluon network by gradient descent, on one or more devices and exactly resumably."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from statistics import mean
from typing import Any, Protocol

import numpy as np

from elit_bert.config import TrainingConfig
from elit_bert.corpus.raw_text import Paragraph
from elit_bert.corpus.sentence import Sentence
from elit_bert.embeddings.batching import length_batches
from elit_bert.embeddings.given import GIVEN_COLUMNS
from elit_bert.gluon.backend import (
    Context,
    HybridBlock,
    Tensor,
    mx,
    named_parameters,
    to_tensor,
    to_tensors,
)
from elit_bert.gluon.runtime import gluon_networks
from elit_bert.models.annotator import Options
from elit_bert.models.calibration import CALIBRATED_COLUMNS, fit_calibration
from elit_bert.models.folder import DESCRIPTION_FILE
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.segmenter import Segmenter
from elit_bert.parallel.threads import release_memory
from elit_bert.scoring.scorers import percentages
from elit_bert.storage.files import write_json
from elit_bert.tasks.catalog import find_task
from elit_bert.tasks.segmenter.lexicon import raw_paragraphs
from elit_bert.training.loop import learning_rate, stop_for_stalling
from elit_bert.training.tiny_treebanks import Recombiner

_RELEASE_MEMORY_STEPS = 50
_AVERAGE_STEPS = 10  # Weights move slowly, so sampling them this often loses nothing.
_PREDICTION_SPEED_UP = 2.5  # Predicting a word is this much faster than training on it.


class TrainingData(Protocol):
    """The training and dev data of a model, as `NetworkTrainer` reads them."""

    lengths: Sequence[int]  # of the training examples
    dev_words: int
    metric: str  # the name of the dev score

    def arguments(self, batch: Sequence[int], random: np.random.Generator) -> list[Any]:
        """Return the network's arguments for these examples, as nested lists of arrays."""

    def evaluate(self) -> float:
        """Return the dev score; higher is better."""

    def keep(self) -> None:
        """Save the model with its current weights."""


class NetworkTrainer:
    """The `Trainer` of a network that returns its loss.

    The network lies on the first of `contexts`, which share each batch. The last `silver_count`
    examples of `data` are a teacher's.
    """

    def __init__(
        self,
        data: TrainingData,
        network: HybridBlock,
        config: TrainingConfig,
        contexts: Sequence[Context],
        silver_count: int = 0,
    ) -> None:
        self._data, self._network, self._config = data, network, config
        self._contexts = list(contexts)
        if len(contexts) > 1:
            network.collect_params().reset_ctx(self._contexts)
        self.metric = data.metric
        self._sampler = SilverSampler(data.lengths, silver_count, config)
        self._epoch_batches = lru_cache(maxsize=1)(self._plan_epoch)
        self._epoch_steps = len(self._epoch_batches(0))
        self.steps = config.steps or config.epochs * self._epoch_steps
        self.eval_steps = config.eval_steps or self._epoch_steps
        words_per_step = sum(data.lengths[i] for i in self._sampler.epoch(0)) / self._epoch_steps
        self.eval_cost = data.dev_words / words_per_step / _PREDICTION_SPEED_UP
        named = dict(sorted(named_parameters(network).items()))
        self._optimizer = Optimizer(named, config, contexts)
        self._parameters: dict[str, Any] = {}
        self._averages: dict[str, Tensor] = {}
        self._track(named)

    def _track(self, parameters: Mapping[str, Any]) -> None:
        """Average these parameters from now on, and store them in checkpoints."""
        self._parameters |= parameters
        if self._config.average:
            self._averages |= {name: each.data().copy() for name, each in parameters.items()}

    def _plan_epoch(self, epoch: int) -> list[list[int]]:
        """Return an epoch's batches, each as a list of example indices."""
        config, chosen = self._config, self._sampler.epoch(epoch)
        lengths = [self._data.lengths[index] for index in chosen]
        random = np.random.default_rng([config.seed, 1, epoch])
        if size := config.batch_sentences:
            order = random.permutation(len(lengths)).tolist()
            batches = [order[start : start + size] for start in range(0, len(order), size)]
        else:
            # A small corpus gets smaller batches, or it would get too few updates.
            budget = min(config.batch_words, sum(lengths) // config.min_batches)
            batches = length_batches(lengths, budget, random)
        return [[chosen[place] for place in batch] for batch in batches]

    def step(self, number: int, progress: float, dev_scores: Sequence[float]) -> float:
        epoch, position = divmod(number, self._epoch_steps)
        random = seed_step(self._config.seed, 2, number)
        batches = self._epoch_batches(epoch)  # With a teacher, their number varies a little.
        losses = self._backward(batches[position % len(batches)], random)
        self._update(self._rate(progress, dev_scores))
        if number % _AVERAGE_STEPS == 0:
            # Early in the run, the moving average forgets faster than the setting says.
            kept = min(self._config.average, (1 + number) / (10 + number)) ** _AVERAGE_STEPS
            for name, average in self._averages.items():
                average += (1 - kept) * (self._parameters[name].data() - average)
        if number % _RELEASE_MEMORY_STEPS == 0:
            release_memory()
        # Waiting here keeps MXNet's queue, and its memory, short.
        return sum(float(loss.asscalar()) for loss in losses)

    def _update(self, rate: float) -> None:
        self._optimizer.step(rate)

    def _rate(self, progress: float, dev_scores: Sequence[float]) -> float:
        return learning_rate(self._config, progress, dev_scores, self.steps, self._epoch_steps)

    def reason_to_stop(self, progress: float, dev_scores: Sequence[float]) -> str | None:
        config = self._config
        is_plateau = config.schedule == "plateau"  # The others fall whatever dev does.
        if is_plateau and self._rate(progress, dev_scores) < config.min_learning_rate:
            return f"the learning rate has fallen below {config.min_learning_rate:g}"
        return stop_for_stalling(config, dev_scores)

    def _backward(self, batch: Sequence[int], random: np.random.Generator) -> list[Tensor]:
        """Compute the batch's gradients, and return each device's share of the loss."""
        lengths, losses = self._data.lengths, []
        for place, context in enumerate(self._contexts):
            part = batch[place :: len(self._contexts)]
            share = sum(lengths[i] for i in part) / sum(lengths[i] for i in batch)
            # A device without a part still runs, with no share, to clear its gradients.
            network, arrays = self._loss_inputs(part or batch[:1], random)
            arguments = to_tensors(arrays, context)
            with mx.autograd.record():
                losses.append(network(*arguments) * share)
        mx.autograd.backward(losses)
        return losses

    def _loss_inputs(
        self, batch: Sequence[int], random: np.random.Generator
    ) -> tuple[HybridBlock, list[Any]]:
        """Return the block that computes the batch's loss, and its arguments."""
        return self._network, self._data.arguments(batch, random)

    def evaluate(self) -> float:
        with self._averaged():
            return self._data.evaluate()

    def keep(self) -> None:
        with self._averaged():
            self._data.keep()

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        """Use the moving averages in place of the weights inside the `with` block."""
        latest = {name: self._parameters[name].data().copy() for name in self._averages}
        self._put(self._averages)
        yield
        self._put(latest)

    def _put(self, values: Mapping[str, Tensor]) -> None:
        for name, value in values.items():
            self._parameters[name].set_data(value)

    def save_state(self) -> dict[str, np.ndarray]:
        weights = {name: p.list_data()[0].asnumpy() for name, p in self._parameters.items()}
        averages = {f"{name}:average": mean.asnumpy() for name, mean in self._averages.items()}
        return weights | self._optimizer.save_state() | averages

    def load_state(self, arrays: dict[str, np.ndarray], steps_done: int) -> None:
        context = self._contexts[0]
        self._put({name: to_tensor(arrays[name], context) for name in self._parameters})
        self._optimizer.load_state(arrays, steps_done)
        for name in self._averages:
            self._averages[name] = to_tensor(arrays[f"{name}:average"], context)


class SentenceData:
    """The `TrainingData` of a model that annotates sentences. It fills the vector cache."""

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
        self._recombiner = Recombiner.for_model(model, train)

    def arguments(self, batch: Sequence[int], random: np.random.Generator) -> list[Any]:
        sentences = [self._train[index] for index in batch]
        examples = [self.train_examples[index] for index in batch]
        if self._recombiner:
            sentences = [self._recombiner.vary(sentence, random) for sentence in sentences]
            examples = self._model.featurizer.examples(sentences)
        return self._model.loss_arguments(sentences, examples, random)

    def predict_dev(self) -> tuple[Sequence[Sentence], Sequence[Sentence]]:
        """Return the gold dev sentences, and the model's predictions for them."""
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


class RawTextData(SentenceData):
    """The `TrainingData` of a segmenter, which is scored on the raw text of the dev data."""

    def __init__(
        self,
        model: NetworkModel,
        train: Sequence[Sentence],
        dev: Sequence[Sentence],
        metrics: Sequence[str],
        out: Path,
    ) -> None:
        assert isinstance(model, Segmenter)
        self._segmenter, self._gold = model, dev
        self._prepared = model.read([Paragraph(text) for text in raw_paragraphs(dev)])
        super().__init__(model, train, self._prepared.windows, metrics, out)

    def predict_dev(self) -> tuple[Sequence[Sentence], Sequence[Sentence]]:
        self._segmenter.annotate_examples(self._dev, self._dev_examples)
        found = self._segmenter.sentences(self._prepared, Options())
        return self._gold, [sentence for each in found for sentence in each]


def calibrate_stored_model(model: NetworkModel, dev: Sequence[Sentence], folder: Path) -> None:
    """Calibrate the probabilities of the best weights, and add the result to `model.json`.

    Args:
        model: The model that was trained. It gets the stored weights.
        dev: Gold sentences that it did not learn from.
        folder: The folder in which it is stored.
    """
    if set(model.columns).isdisjoint(CALIBRATED_COLUMNS):
        return
    networks = gluon_networks(model)
    networks.network.collect_params().reset_ctx(networks.context)  # It may lie on several.
    model.load_weights(folder)
    examples = model.featurizer.examples(dev)
    for given in ((), GIVEN_COLUMNS) if model.featurizer.given else ((),):
        lacking = [column for column in model.columns if column not in given]
        predicted = [sentence.copy().clear(lacking) for sentence in dev]
        for token in (token for sentence in predicted for token in sentence):
            token.probabilities = {}
        model.annotate_examples(predicted, examples)
        model.description.calibration |= fit_calibration(dev, predicted, with_tags=bool(given))
    write_json(folder / DESCRIPTION_FILE, model.description.model_dump())


class Optimizer:
    """Gluon's Adam or SGD for named parameters, with a state that is stored as plain arrays."""

    def __init__(
        self, parameters: Mapping[str, Any], config: TrainingConfig, contexts: Sequence[Context]
    ) -> None:
        self._parameters, self._config, self._contexts = parameters, config, contexts
        self._start(steps_done=0)

    def _start(self, steps_done: int) -> None:
        config = self._config
        options = {"clip_gradient": config.clip or None, "begin_num_update": steps_done}
        if config.optimizer == "adam":
            options |= {"beta1": config.beta1, "beta2": config.beta2, "epsilon": config.epsilon}
        else:
            options["momentum"] = config.momentum
        parameters = list(self._parameters.values())
        # A store only adds up the devices' gradients; each then makes the same update.
        store = {"kvstore": "device" if self._contexts[1:] else None, "update_on_kvstore": False}
        self._trainer = mx.gluon.Trainer(parameters, config.optimizer, options, **store)

    def step(self, rate: float) -> None:
        """Update the parameters from their gradients, at this learning rate."""
        self._trainer.set_learning_rate(rate)
        self._trainer.step(1)

    # Trainer.save_states writes a pickle, so the moments are read and set directly.
    def save_state(self) -> dict[str, np.ndarray]:
        """Return the moments of each parameter."""
        arrays = {}
        for index, name in enumerate(self._parameters):
            moments = self._trainer._updaters[0].states.get(index)  # Adam: 2, momentum: 1
            for order, moment in enumerate(moments if isinstance(moments, tuple) else [moments], 1):
                if moment is not None:
                    arrays[f"{name}:moment{order}"] = moment.asnumpy()
        return arrays

    def load_state(self, arrays: Mapping[str, np.ndarray], steps_done: int) -> None:
        """Restore the moments on every device."""
        self._start(steps_done)
        for index, name in enumerate(self._parameters):
            keys = [key for key in (f"{name}:moment1", f"{name}:moment2") if key in arrays]
            for updater, device in zip(self._trainer._updaters, self._contexts, strict=True):
                if moments := tuple(to_tensor(arrays[key], device) for key in keys):
                    updater.states[index] = moments if len(moments) > 1 else moments[0]
                    updater.states_synced[index] = True


class SilverSampler:
    """Chooses each epoch's examples: all the gold ones, and the next few silver ones.

    The last `silver_count` of `lengths` are silver, which means labelled by a teacher.
    """

    def __init__(self, lengths: Sequence[int], silver_count: int, config: TrainingConfig) -> None:
        self._gold = gold = len(lengths) - silver_count
        self._silver = gold + np.random.default_rng([config.seed, 3]).permutation(silver_count)
        share = config.teacher_ratio * sum(lengths[:gold]) / max(1, sum(lengths[gold:]))
        self._count = min(silver_count, math.ceil(share * silver_count))

    def epoch(self, number: int) -> list[int]:
        """Return the indices of an epoch's examples."""
        places = number * self._count + np.arange(self._count)
        return [*range(self._gold), *self._silver.take(places, mode="wrap").tolist()]


def seed_step(seed: int, *counters: int) -> np.random.Generator:
    """Seed MXNet for one step, and return a NumPy generator for it.

    MXNet's random state cannot be saved, so each step derives its own from the seed and counters.
    """
    random = np.random.default_rng([seed, *counters])
    mx.random.seed(int(random.integers(2**31)))
    return random
