"""When a run has stopped improving, judged by its dev scores."""

from collections.abc import Sequence

from elit_bert.config import TrainingConfig

# A run that used up its steps is judged by its last fifth, and by at least three evaluations.
_LAST_SHARE, _MIN_EVALUATIONS = 0.2, 3
_RISE = 0.1  # points


def has_stalled(scores: Sequence[float], evaluations: int, min_gain: float) -> bool:
    """Whether so many of the latest scores have all failed to beat the earlier best by that."""
    if not 0 < evaluations < len(scores):
        return False
    return max(scores[-evaluations:]) <= max(scores[:-evaluations]) + min_gain


def stop_for_stalling(config: TrainingConfig, scores: Sequence[float]) -> str | None:
    if has_stalled(scores, config.stop_after, config.min_gain):
        return f"no gain in {config.stop_after} evaluations"
    return None


def is_rising(scores: Sequence[float]) -> bool:
    """A run with too few evaluations to tell counts as rising."""
    latest = max(_MIN_EVALUATIONS, int(_LAST_SHARE * len(scores)))
    return not has_stalled(scores, latest, _RISE)
