"""A lock between processes that leaves no file behind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


@contextmanager
def temporary_lock(path: Path, wait: bool) -> Iterator[None]:
    """Without `wait`, raises `filelock.Timeout` if another process has it."""
    while True:
        descriptors: list[int] = []
        with FileLock(path, timeout=-1 if wait else 0, on_acquired=descriptors.append):
            if descriptors and not _is_at(descriptors[0], path):  # Its last holder has removed it.
                continue
            try:
                yield
            finally:
                with suppress(OSError):  # Windows removes no open file.
                    path.unlink()
            return


def _is_at(descriptor: int, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False
