"""Learning rates as a function of how much of the run is done, in steps or in time."""

from collections.abc import Sequence

from elit_bert.config import TrainingConfig

_MIN_RELATIVE_GAIN = 1e-4
_FLOOR = 0.01  # Of the peak rate, so that the first and the last step still learn.


def learning_rate(
    config: TrainingConfig,
    progress: float,
    dev_scores: Sequence[float],
    steps: int,
    epoch_steps: int,
) -> float:
    """`progress` runs from 0 to 1; a run bounded by time goes through the schedule faster."""
    warmth = min(1, (progress * steps + 1) / config.warmup_steps) if config.warmup_steps else 1
    return warmth * _scheduled_rate(config, progress, dev_scores, steps, epoch_steps)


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
        return config.learning_rate * max(_FLOOR, progress / config.warmup)
    return config.learning_rate * max(_FLOOR, (1 - progress) / (1 - config.warmup))


def _count_plateaus(scores: Sequence[float], patience: int) -> int:
    best, waited, plateaus = -1.0, 0, 0
    for score in scores:
        if score > best * (1 + _MIN_RELATIVE_GAIN):
            best, waited = score, 0
        elif (waited := waited + 1) > patience:
            plateaus, waited = plateaus + 1, 0
    return plateaus
