"""The training loop, with its checkpoints, learning rate schedules and early stopping."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from elit_bert.config import TrainingConfig
from elit_bert.console import progress_bar
from elit_bert.errors import ElitBertError, InputError
from elit_bert.storage.arrays import load_arrays, save_arrays
from elit_bert.training.run_folder import RunFolder, record_evaluation

log = logging.getLogger(__name__)

# Whether dev was still rising is judged by a run's last fifth, and at least three evaluations.
_LAST_SHARE, _MIN_EVALUATIONS = 0.2, 3
_RISE = 0.1  # points

_MIN_RELATIVE_GAIN = 1e-4  # Less is no gain for the `plateau` schedule.
_MIN_RATE_SHARE = 0.01  # Of the peak rate, so that the first and the last step still learn.

# A checkpoint is saved every minute, or less often if saving would take over 2% of the time.
_CHECKPOINT_SECONDS, _WORK_PER_SAVING = 60, 50


class Trainer(Protocol):
    """What the loop needs of a learning algorithm.

    A step depends only on its arguments and on the saved state, so a run resumes exactly.
    """

    steps: int
    eval_steps: int
    eval_cost: float  # roughly how many steps take as long as one evaluation
    metric: str

    def step(self, number: int, progress: float, dev_scores: Sequence[float]) -> float:
        """Make one update and return its loss."""

    def evaluate(self) -> float:
        """Return the dev score; higher is better."""

    def reason_to_stop(self, progress: float, dev_scores: Sequence[float]) -> str | None:
        """Say why more steps would be of no use, or None. Called after each evaluation."""

    def keep(self) -> None:
        """Store the present model as the best so far."""

    def save_state(self) -> dict[str, np.ndarray]:
        """Return all that a checkpoint must hold, as named arrays."""

    def load_state(self, arrays: dict[str, np.ndarray], steps_done: int) -> None:
        """Restore what `save_state` returned after `steps_done` steps."""


@dataclass
class History:
    """The steps, times and dev scores of one stage so far. It is stored in `run.json`."""

    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # of all threads together
    eval_seconds: float = 0.0  # of the latest evaluation, with its saving
    evaluated_at: int = 0  # the step of the latest evaluation
    dev_scores: list[float] = field(default_factory=list)
    still_rising: bool = True  # whether a longer run would likely have scored more


def train_to_end(
    trainer: Trainer,
    folder: RunFolder,
    max_minutes: float | None,
    calibrate: Callable[[], None] | None = None,
    keep_last: bool = False,
) -> float:
    """Run a training of one stage, record its result, and return the stored model's dev score.

    Args:
        trainer: The learning algorithm, with its model and data.
        folder: The run's folder.
        max_minutes: The time limit.
        calibrate: Calibrates the stored model. It is not called if dev is training data.
        keep_last: Store the last model, and not the best one.
    """
    seconds = max_minutes and 60 * max_minutes
    history = run_trainer(
        trainer, folder.checkpoint, seconds, scored_on=folder.scored_on, keep_last=keep_last
    )
    if calibrate and folder.scored_on == "dev":
        calibrate()
    best = history.dev_scores[-1] if keep_last else max(history.dev_scores)
    folder.finish({"metric": trainer.metric, "best": best, **vars(history)})
    return best


def run_trainer(
    trainer: Trainer,
    checkpoint: Path,
    max_seconds: float | None = None,
    clock: Callable[[], float] = time.monotonic,
    scored_on: str = "dev",
    keep_last: bool = False,
) -> History:
    """Train until the steps or the time are used up, or the trainer asks to stop.

    Args:
        trainer: The learning algorithm, with its model and data.
        checkpoint: The file to resume from, if it exists, and to save the state to.
        max_seconds: The time limit, which includes the evaluations.
        clock: Returns the time in seconds.
        scored_on: What the log calls the scores: `dev`, or `training` if dev is training data.
        keep_last: Store the model at every evaluation, whatever its score.
    """
    history = _resume(trainer, checkpoint) if checkpoint.exists() else History()
    started, saved_at = clock() - history.seconds, history.seconds
    cpu_started = time.process_time() - history.cpu_seconds
    losses: list[float] = []
    interval: float = _CHECKPOINT_SECONDS
    layout = "{percentage:3.0f}%|{bar}| {desc}"
    with progress_bar("training", 1, bar_format=layout) as bar:
        progress = _progress(trainer, history, max_seconds)
        forecast = _Forecast(trainer.steps, progress, history.seconds)
        while progress < 1 or history.evaluated_at < history.steps:
            losses.append(trainer.step(history.steps, min(progress, 1), history.dev_scores))
            history.steps, history.seconds = history.steps + 1, clock() - started
            _check_finite(losses[-1], history)
            progress = _progress(trainer, history, max_seconds)
            status = forecast.describe(history, progress)
            if is_due := progress >= 1 or history.steps % trainer.eval_steps == 0:
                loss = float(np.mean(losses))
                _evaluate(trainer, history, loss, checkpoint.parent, scored_on, status, keep_last)
                losses.clear()
                history.eval_seconds = clock() - started - history.seconds
                history.seconds += history.eval_seconds
                history.cpu_seconds = time.process_time() - cpu_started
                reason = trainer.reason_to_stop(min(progress, 1), history.dev_scores)
                history.still_rising = _is_rising(history.dev_scores)
                if reason and progress < 1:
                    log.info("stopping early: %s", reason)
                    history.still_rising = False
                    break
            if progress < 1 and (is_due or history.seconds - saved_at > interval):
                history.cpu_seconds = time.process_time() - cpu_started
                save_arrays(checkpoint, trainer.save_state(), asdict(history))
                saved_at = history.seconds
                saving_seconds = clock() - started - saved_at
                interval = max(_CHECKPOINT_SECONDS, _WORK_PER_SAVING * saving_seconds)
                progress = _progress(trainer, history, max_seconds)
            bar.set_description_str(status, refresh=False)
            bar.update(min(progress, 1) - bar.n)
    return history


def _resume(trainer: Trainer, checkpoint: Path) -> History:
    """Give the trainer the checkpoint's state, and return the history up to there."""
    try:
        arrays, notes = load_arrays(checkpoint)
    except InputError as error:
        raise InputError(f"{error}; delete it to train this stage from its start") from None
    history = History(**notes)
    try:
        trainer.load_state(arrays, history.steps)
    except (AssertionError, KeyError):  # Gluon asserts that a weight keeps its shape.
        raise InputError(
            f"{checkpoint} is from an earlier release, whose network had other sizes; "
            "delete it to train this stage from its start"
        ) from None
    log.info("resuming after step %d", history.steps)
    return history


def _progress(trainer: Trainer, history: History, max_seconds: float | None) -> float:
    """Return the share of the run that is done, by steps or by time, whichever is larger."""
    by_steps = history.steps / trainer.steps
    if max_seconds is None or not history.steps:
        return by_steps
    # The last evaluation, and the step that crosses the line, must fit in the time too.
    step_seconds = history.seconds / history.steps
    reserve = 1.5 * (history.eval_seconds or trainer.eval_cost * step_seconds) + 2 * step_seconds
    return max(by_steps, history.seconds / max(max_seconds - reserve, max_seconds / 2))


class _Forecast:
    """Estimates how many steps a run will have, and how much time it still needs."""

    def __init__(self, steps: int, progress: float, seconds: float) -> None:
        self._steps, self._marks = steps, [(progress, seconds)]

    def describe(self, history: History, progress: float) -> str:
        """Note one more step, and return text like `step 40 of 900, 12 s, about 4 min left`."""
        self._marks.append((progress, history.seconds))
        spent = _duration(history.seconds)
        if progress >= 1:
            return f"step {history.steps} of {history.steps}, {spent}"
        total = str(self._steps)
        if progress > history.steps / self._steps:  # The time limit will end the run first.
            total = f"about {math.ceil(history.steps / progress)}"
        # The pace is that of the later half, as the first steps and a frozen BERT are untypical.
        earlier_progress, earlier_seconds = self._marks[(len(self._marks) - 1) // 2]
        if progress <= earlier_progress:  # The reserve for the last evaluation has shrunk.
            earlier_progress = earlier_seconds = 0
        pace = (history.seconds - earlier_seconds) / (progress - earlier_progress)
        left = _duration(max(1, pace * (1 - progress)))
        return f"step {history.steps} of {total}, {spent}, about {left} left"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _evaluate(
    trainer: Trainer,
    history: History,
    loss: float,
    folder: Path,
    scored_on: str,
    status: str,
    keep_last: bool,
) -> None:
    """Score the model on dev, save it if it is the best so far, and log the result."""
    score = trainer.evaluate()
    # On a tie the later model wins: it has seen more data.
    if is_best := keep_last or score >= max(history.dev_scores, default=-math.inf):
        trainer.keep()
    history.dev_scores.append(score)
    history.evaluated_at = history.steps
    entry = {"step": history.steps, "seconds": round(history.seconds, 1), "loss": loss}
    result = {"dev": score, "best": is_best, "scored_on": scored_on}
    record_evaluation(folder, {"metric": trainer.metric, **entry, **result})
    log.info(
        "%s: loss %.3f, %s %s %.2f%s",
        *(status, loss, scored_on, trainer.metric, score),
        " (best)" if is_best and not keep_last else "",
    )


def _check_finite(loss: float, history: History) -> None:
    if not math.isfinite(loss):
        kept = "the best model so far is kept" if history.dev_scores else "no model was saved"
        raise ElitBertError(
            f"the loss became {loss} at step {history.steps}; {kept}. "
            "Try a lower training.learning_rate"
        )


def learning_rate(
    config: TrainingConfig,
    progress: float,
    dev_scores: Sequence[float],
    steps: int,
    epoch_steps: int,
) -> float:
    """Return the learning rate at `progress`, from 0 to 1, of a run of `steps` steps.

    A run that its time limit cuts short goes through the whole schedule faster.
    """
    warmup = min(1, (progress * steps + 1) / config.warmup_steps) if config.warmup_steps else 1
    return warmup * _scheduled_rate(config, progress, dev_scores, steps, epoch_steps)


def _scheduled_rate(
    config: TrainingConfig,
    progress: float,
    dev_scores: Sequence[float],
    steps: int,
    epoch_steps: int,
) -> float:
    if config.schedule in ("exponential", "stepwise"):
        decays = progress * steps / (config.decay_epochs * epoch_steps or config.decay_steps)
        decays = decays if config.schedule == "exponential" else int(decays + 1e-9)
        return float(config.learning_rate * config.decay**decays)
    if config.schedule == "plateau":
        return config.learning_rate * config.decay ** _count_plateaus(dev_scores, config.patience)
    if progress < config.warmup:
        return config.learning_rate * max(_MIN_RATE_SHARE, progress / config.warmup)
    return config.learning_rate * max(_MIN_RATE_SHARE, (1 - progress) / (1 - config.warmup))


def _count_plateaus(scores: Sequence[float], patience: int) -> int:
    """Count how often the dev score has failed to rise for more than `patience` evaluations."""
    best, waited, plateaus = -1.0, 0, 0
    for score in scores:
        if score > best * (1 + _MIN_RELATIVE_GAIN):
            best, waited = score, 0
        elif (waited := waited + 1) > patience:
            plateaus, waited = plateaus + 1, 0
    return plateaus


def stop_for_stalling(config: TrainingConfig, scores: Sequence[float]) -> str | None:
    """Return the reason to stop early if the dev scores have stopped rising, or else None."""
    if _has_stalled(scores, config.stop_after, config.min_gain):
        return f"no gain in {config.stop_after} evaluations"
    return None


def _is_rising(scores: Sequence[float]) -> bool:
    """Say whether the dev scores are still rising. With too few to tell, they are."""
    latest = max(_MIN_EVALUATIONS, int(_LAST_SHARE * len(scores)))
    return not _has_stalled(scores, latest, _RISE)


def _has_stalled(scores: Sequence[float], evaluations: int, min_gain: float) -> bool:
    """Say whether none of the latest scores beats the earlier best by more than `min_gain`."""
    if not 0 < evaluations < len(scores):
        return False
    return max(scores[-evaluations:]) <= max(scores[:-evaluations]) + min_gain
