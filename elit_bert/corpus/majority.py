"""The vote by which a file's format and columns are told, despite a few odd rows."""

from collections.abc import Iterable


def most(outcomes: Iterable[object]) -> bool:
    listed = list(map(bool, outcomes))
    return 2 * sum(listed) > len(listed)
