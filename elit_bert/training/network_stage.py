"""Gradient training of a hybridized loss, exactly resumable."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from elit_bert.config import TrainingConfig
from elit_bert.gluon.backend import (
    Context,
    HybridBlock,
    Tensor,
    mx,
    named_parameters,
    to_tensor,
    to_tensors,
)
from elit_bert.inputs.batching import length_batches
from elit_bert.parallel.threads import release_memory
from elit_bert.training.convergence import stop_for_stalling
from elit_bert.training.distillation.rotation import Rotation
from elit_bert.training.optimizer import Optimizer
from elit_bert.training.schedules import learning_rate

_RELEASE_MEMORY_STEPS = 50
_AVERAGE_STEPS = 10  # Weights move slowly, so sampling them this often loses nothing.
_PREDICTION_SPEED_UP = 2.5  # over training, for each word


class Problem(Protocol):
    """What a task gives the stage."""

    lengths: Sequence[int]  # of the training examples
    dev_words: int
    metric: str

    def arguments(self, batch: Sequence[int], random: np.random.Generator) -> list[Any]:
        """Return the network's arguments for these examples, as nested lists of arrays."""

    def evaluate(self) -> float: ...

    def keep(self) -> None: ...


def seed_step(seed: int, *counters: int) -> np.random.Generator:
    """Seed MXNet and return a NumPy generator. MXNet's random state cannot be saved."""
    random = np.random.default_rng([seed, *counters])
    mx.random.seed(int(random.integers(2**31)))
    return random


class NetworkStage:
    """`network` returns the loss, and lies on the first of the devices that share each batch."""

    def __init__(
        self,
        problem: Problem,
        network: HybridBlock,
        config: TrainingConfig,
        contexts: Sequence[Context],
        model_labelled: int = 0,
    ) -> None:
        """The problem's last `model_labelled` examples are a teacher's."""
        self._problem, self._network, self._config = problem, network, config
        self._contexts = list(contexts)
        if len(contexts) > 1:
            network.collect_params().reset_ctx(self._contexts)
        self.metric = problem.metric
        self._rotation = Rotation(problem.lengths, model_labelled, config)
        self._epoch_batches = lru_cache(maxsize=1)(self._plan_epoch)
        self._epoch_steps = len(self._epoch_batches(0))
        self.steps = config.steps or config.epochs * self._epoch_steps
        self.eval_steps = config.eval_steps or self._epoch_steps
        words_per_step = (
            sum(problem.lengths[i] for i in self._rotation.epoch(0)) / self._epoch_steps
        )
        self.eval_cost = problem.dev_words / words_per_step / _PREDICTION_SPEED_UP
        named = dict(sorted(named_parameters(network).items()))
        self._optimizer = Optimizer(named, config, contexts)
        self._parameters: dict[str, Any] = {}
        self._averages: dict[str, Tensor] = {}
        self._track(named)

    def _track(self, parameters: Mapping[str, Any]) -> None:
        """Average these from now on, and store them in checkpoints."""
        self._parameters |= parameters
        if self._config.average:
            self._averages |= {name: each.data().copy() for name, each in parameters.items()}

    def _plan_epoch(self, epoch: int) -> list[list[int]]:
        config, chosen = self._config, self._rotation.epoch(epoch)
        lengths = [self._problem.lengths[index] for index in chosen]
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
            # The average's memory grows with the run, up to the setting.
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
        lengths, losses = self._problem.lengths, []
        for place, context in enumerate(self._contexts):
            part = batch[place :: len(self._contexts)]
            share = sum(lengths[i] for i in part) / sum(lengths[i] for i in batch)
            # A device without a part still runs, with no share, to clear its gradients.
            network, arrays = self._loss_of(part or batch[:1], random)
            arguments = to_tensors(arrays, context)
            with mx.autograd.record():
                losses.append(network(*arguments) * share)
        mx.autograd.backward(losses)
        return losses

    def _loss_of(
        self, batch: Sequence[int], random: np.random.Generator
    ) -> tuple[HybridBlock, list[Any]]:
        """The block that gives it, and its arguments."""
        return self._network, self._problem.arguments(batch, random)

    def evaluate(self) -> float:
        with self._averaged():
            return self._problem.evaluate()

    def keep(self) -> None:
        with self._averaged():
            self._problem.keep()

    @contextmanager
    def _averaged(self) -> Iterator[None]:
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
