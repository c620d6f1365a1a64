"""The output folder of a training run: its lock, record, checkpoints, log and learning curve.

A folder belongs to one run, which its fingerprint identifies: the same data, settings and seed.
"""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from elit_bert.errors import InputError
from elit_bert.models.folder import (
    CURVE_FILE,
    DESCRIPTION_FILE,
    LOG_FILE,
    PIPELINE_FILE,
    RECORD_FILES,
    RUN_FILE,
    read_record,
    read_result,
)
from elit_bert.storage.files import (
    atomic_path,
    explaining_cache,
    holds_record,
    keep_permissions,
    link_or_copy,
    write_json,
    write_text,
)
from elit_bert.storage.locks import Confirm, locked

log = logging.getLogger(__name__)

REPLACED_FOLDER = ".replaced"
_CHECKPOINT_FILES = ("checkpoint.safetensors", "checkpoint2.safetensors")  # one for each stage


class OtherRunError(InputError):
    """The folder holds a run with other data or settings."""


def refuse_foreign_files(folder: Path, products: Sequence[str]) -> None:
    """Refuse a folder in which training would replace or hide files that it did not write.

    `products` are the files that training writes. `--force` only replaces a model, so it does not
    turn this check off.
    """
    if holds_record(folder / RUN_FILE, "fingerprint"):
        return
    if holds_record(folder / DESCRIPTION_FILE, "format_version", "task"):
        return
    if holds_record(folder / PIPELINE_FILE, "format_version", "models"):
        raise InputError(
            f"{folder} holds a pipeline, which a model would hide; choose another --out"
        )
    for name in (*RECORD_FILES, *products, *_CHECKPOINT_FILES, REPLACED_FOLDER):
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} is not from a run of elit-bert, and training would replace it; "
                "choose another --out, or move that file"
            )


class RunFolder:
    """The folder of one run.

    `scored_on` names its scores: `dev`, or `training` if the dev data is largely training data.
    """

    def __init__(self, path: Path, fingerprint: Mapping[str, Any], scored_on: str = "dev") -> None:
        self.path, self._fingerprint, self.scored_on = path, dict(fingerprint), scored_on
        self._confirm_lock: Confirm = lambda: None

    @property
    def checkpoint(self) -> Path:
        """Return the current stage's checkpoint file. A stage never reads another's."""
        return self.path / _CHECKPOINT_FILES[self.finished_stage() is not None]

    def finished_stage(self) -> dict[str, Any] | None:
        """Return the history of the first of two stages, or None if it has not finished."""
        return read_record(self.path).get("first_stage")

    def finish_stage(self, history: Mapping[str, Any]) -> None:
        """Record the history of the first of two stages, and delete its checkpoint."""
        self._write(result=None, first_stage=history)
        (self.path / _CHECKPOINT_FILES[0]).unlink(missing_ok=True)

    @contextmanager
    def claim(self, products: Sequence[str], force: bool) -> Iterator[None]:
        """Lock the folder for this run, and refuse it if it holds another run.

        `products` are the files that training writes, in that order. `force` replaces any other
        run, and this one if it has finished.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; --out names a folder")
        with explaining_cache(self.path):  # The jackknife trains there.
            self.path.mkdir(parents=True, exist_ok=True)
        refusal = f"another process is training in {self.path}"
        with locked(self.path / ".lock", refusal) as self._confirm_lock:
            owned = [self.path / name for name in (RUN_FILE, *products, *_CHECKPOINT_FILES)]
            if (force and not self._can_resume()) or not any(path.exists() for path in owned[1:]):
                self._set_aside(products)
                for path in (*reversed(owned[1:]), self.path / LOG_FILE, self.path / CURVE_FILE):
                    path.unlink(missing_ok=True)
                self._write(result=None)
            elif difference := self._difference():
                raise OtherRunError(
                    f"{self.path} holds another model ({difference}); {self._advice()}"
                )
            for name in (*RECORD_FILES, *products, *_CHECKPOINT_FILES):
                for leftover in self.path.glob(f".{name}.*.partial"):
                    leftover.unlink()
            yield

    def finish(self, result: Mapping[str, Any]) -> None:
        """Record the result, draw the curve, and delete the checkpoints and the replaced model."""
        _draw_curve(self.path)
        self._write({**result, "scored_on": self.scored_on})
        for name in _CHECKPOINT_FILES:
            (self.path / name).unlink(missing_ok=True)
        for earlier in (self.path / REPLACED_FOLDER).glob("*.*"):
            successor = self.path / earlier.name
            if successor.exists() and successor.stat().st_nlink == 1:  # Others are the cache's.
                keep_permissions(earlier, successor)
        shutil.rmtree(self.path / REPLACED_FOLDER, ignore_errors=True)

    def _advice(self) -> str:
        advice = "choose another --out, or pass --force to replace it"
        # Neither a character model, which has no description, nor a transition parser has --init.
        if (self.path / DESCRIPTION_FILE).exists() and self._fingerprint.get(
            "task"
        ) != "transition":
            advice += ". To train that model further, name it with --init and choose another --out"
        return advice

    def _can_resume(self) -> bool:
        with suppress(InputError):
            return self._difference() is None and read_result(self.path) is None
        return False

    def _set_aside(self, products: Sequence[str]) -> None:
        """Keep the old model until the new one has finished, unless an older one is kept."""
        aside = self.path / REPLACED_FOLDER
        present = [name for name in products if (self.path / name).exists()]
        if products[-1] in present and not (aside / products[-1]).exists():
            log.info("the earlier model is kept in %s until this one has finished", aside)
            for name in present:
                link_or_copy(self.path / name, aside / name)

    def _write(self, result: Mapping[str, Any] | None, **more: Any) -> None:
        self._confirm_lock()
        content = {"fingerprint": self._fingerprint, "result": result, **more}
        write_json(self.path / RUN_FILE, content)

    def _difference(self) -> str | None:
        """Say how the run in the folder differs from this one, or None if it is the same."""
        if not (self.path / RUN_FILE).exists():
            return f"it has no {RUN_FILE}"
        stored = read_record(self.path).get("fingerprint") or {}
        changed = [
            k for k in self._fingerprint | stored if stored.get(k) != self._fingerprint.get(k)
        ]
        return f"it differs in {', '.join(changed)}" if changed else None


def record_evaluation(folder: Path, entry: dict[str, Any]) -> None:
    """Add an evaluation to the run's log, which has one JSON object on each line.

    A resumed run replaces the entries of the steps that it repeats. Stages differ in their metric.
    """
    kept = [
        earlier
        for earlier in _read_log(folder)
        if earlier["metric"] != entry["metric"] or earlier["step"] < entry["step"]
    ]
    write_text(folder / LOG_FILE, "".join(f"{json.dumps(each)}\n" for each in (*kept, entry)))


def _read_log(folder: Path) -> list[dict[str, Any]]:
    with suppress(FileNotFoundError, ValueError):  # A damaged log must not stop training.
        return list(map(json.loads, (folder / LOG_FILE).read_bytes().splitlines()))
    return []


def _draw_curve(folder: Path) -> None:
    """Plot the dev score and the loss against the steps, with a panel for each stage."""
    from matplotlib.figure import Figure  # It is slow to import.

    stages = [list(run) for _, run in groupby(_read_log(folder), lambda entry: entry["metric"])]
    figure = Figure((6.4 * max(1, len(stages)), 4))
    for place, entries in enumerate(stages, start=1):
        scores = figure.add_subplot(1, len(stages), place, xlabel="step")
        score_title = f"{entries[0].get('scored_on', 'dev')} {entries[0]['metric']}"
        for axes, key, title, colour in (
            (scores, "dev", score_title, "#2166ac"),
            (scores.twinx(), "loss", "training loss", "#c0392b"),
        ):
            axes.plot(*zip(*((e["step"], e[key]) for e in entries), strict=True), ".-", c=colour)
            axes.set_ylabel(title, color=colour)
    figure.subplots_adjust(left=0.12, right=0.87, bottom=0.13, top=0.95, wspace=0.4)
    with atomic_path(folder / CURVE_FILE) as partial:
        figure.savefig(partial, format="svg", metadata={"Date": None})
