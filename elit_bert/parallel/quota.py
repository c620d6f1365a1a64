"""The CPU time that Linux's control groups allow, as Docker, Kubernetes and systemd set it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIPS, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_VERSION_1_FILES, _VERSION_2_FILES = ("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",)


def cpu_quota() -> int | None:
    """In whole CPUs, rounded up. The tightest of this process's group and those above it binds."""
    quotas = []
    for files in _quota_files():
        with suppress(OSError, ValueError):  # They are absent, or say "max".
            quota, period = map(int, " ".join(file.read_text("ascii") for file in files).split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _quota_files() -> Iterator[list[Path]]:
    """A container may see its group's full name, yet have that group mounted as the root."""
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIPS.read_text("utf-8").splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            mount = _MOUNT / "cpu" if controllers else _MOUNT
            files = _VERSION_1_FILES if controllers else _VERSION_2_FILES
            group = PurePosixPath(name.lstrip("/"))
            for folder in (group, *group.parents):
                yield [mount / folder / file for file in files]
