"""A file that is written over several attempts, hidden beside the place where it will go."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import Timeout

from elit_bert.errors import InputError
from elit_bert.storage.atomic import naming, read_json, remove_abandoned, write_json
from elit_bert.storage.locks import temporary_lock


class Unfinished:
    """`notes` say how to go on. Without them, an attempt leaves nothing behind."""

    def __init__(self, target: Path, path: Path, output: BinaryIO) -> None:
        self.path, self.output, self._target = path, output, target
        self._notes = path.with_suffix(".notes")
        remove_abandoned(self._notes)  # This attempt may end before it writes any.

    @property
    def size(self) -> int:
        self.output.flush()
        return os.fstat(self.output.fileno()).st_size

    def notes(self) -> Any:
        with suppress(InputError, FileNotFoundError):
            return read_json(self._notes)
        return None

    def note(self, notes: Any) -> None:
        self._force_to_disk()
        write_json(self._notes, notes)

    def start_afresh(self) -> None:
        self._notes.unlink(missing_ok=True)
        self.output.truncate(0)

    def finish(self) -> None:
        self._force_to_disk()
        self.output.close()  # Windows moves no open file.
        self.path.replace(self._target)
        self._notes.unlink(missing_ok=True)

    def _force_to_disk(self) -> None:
        self.output.flush()
        os.fsync(self.output.fileno())


@contextmanager
def unfinished(target: Path, wait: bool) -> Iterator[Unfinished]:
    """Only one process at a time has it. The system frees the lock of one that is killed."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    path = target.with_name(f".{target.name}.unfinished")
    with ExitStack() as stack:
        try:
            stack.enter_context(temporary_lock(path.with_suffix(".lock"), wait))
        except Timeout:
            raise InputError(f"another process is writing {target}") from None
        try:
            with naming(target), path.open("ab") as output:
                yield Unfinished(target, path, output)
        finally:
            if not path.with_suffix(".notes").exists():
                path.unlink(missing_ok=True)
