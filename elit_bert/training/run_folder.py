"""An output folder belongs to one run: the same data, settings and seed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from elit_bert.errors import InputError
from elit_bert.storage.atomic import read_json, write_json

RUN_FILE, CHECKPOINT_FILE = "run.json", "checkpoint.safetensors"
_CHECKPOINT_FILES = (CHECKPOINT_FILE, "checkpoint2.safetensors")


class RunFolder:
    def __init__(self, path: Path, fingerprint: Mapping[str, Any]) -> None:
        self.path, self._fingerprint = path, dict(fingerprint)

    @property
    def checkpoint(self) -> Path:
        """Each stage has its own, so that no crash can hand one to the other."""
        return self.path / _CHECKPOINT_FILES[self.finished_stage() is not None]

    def finished_stage(self) -> dict[str, Any] | None:
        """What `finish_stage` recorded, in a run of two stages."""
        path = self.path / RUN_FILE
        return read_json(path).get("first_stage") if path.exists() else None

    def finish_stage(self, history: Mapping[str, Any]) -> None:
        self._write(result=None, first_stage=history)
        (self.path / _CHECKPOINT_FILES[0]).unlink(missing_ok=True)

    @contextmanager
    def claim(self, products: Sequence[str], force: bool) -> Iterator[None]:
        """Hold the folder. `products` are the files that training writes and `force` removes."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; --out names a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        with lock:
            owned = [self.path / name for name in (RUN_FILE, *products, *_CHECKPOINT_FILES)]
            # A run that has produced nothing has nothing to protect.
            if force or not any(path.exists() for path in owned[1:]):
                for path in owned:
                    path.unlink(missing_ok=True)
                self._write(result=None)
            elif difference := self._difference():
                raise InputError(
                    f"{self.path} holds another model ({difference}); "
                    "choose another --out, or pass --force to replace it"
                )
            for leftover in self.path.glob(".*.partial"):
                leftover.unlink()
            yield

    def finish(self, result: Mapping[str, Any]) -> None:
        self._write(result)
        for name in _CHECKPOINT_FILES:
            (self.path / name).unlink(missing_ok=True)

    def _write(self, result: Mapping[str, Any] | None, **more: Any) -> None:
        content = {"fingerprint": self._fingerprint, "result": result, **more}
        write_json(self.path / RUN_FILE, content)

    def _difference(self) -> str | None:
        if not (self.path / RUN_FILE).exists():
            return f"it has no {RUN_FILE}"
        stored = read_json(self.path / RUN_FILE).get("fingerprint", {})
        changed = [
            k for k in self._fingerprint | stored if stored.get(k) != self._fingerprint.get(k)
        ]
        return f"it differs in {', '.join(changed)}" if changed else None


def read_result(folder: Path) -> dict[str, Any] | None:
    """What a finished run recorded, or None while it is unfinished."""
    path = folder / RUN_FILE
    return read_json(path).get("result") if path.exists() else None
