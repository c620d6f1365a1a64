"""Run our timer or a peer's.

spaCy comes with requirements-dev.txt. The other peers get environments of their own, in the cache.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import elit_bert
from elit_bert import Sentence, Token
from elit_bert.corpus.rendering import render_corpus
from elit_bert.corpus.writing import write_texts
from elit_bert.storage.files import (
    atomic_path,
    cache_folder,
    digest,
    file_digest,
    read_json,
    write_json,
)

Report = dict[str, Any]
SPACY_RECORD = Path(__file__).with_name("spacy_on_ewt.json")  # `benchmark.py` writes it.
_PYTORCH = ("torch==2.13.0", "supar==1.1.4", "transformers==5.27.1")
_REQUIREMENTS = {"udpipe": ("ufal.udpipe==1.4.0.1",), "supar": _PYTORCH, "transformers": _PYTORCH}


@dataclass
class Side:
    """One side of a comparison: a `time_*.py` script with its arguments."""

    timer: str
    arguments: Sequence[object]

    def run(self, threads: int) -> Report:
        """Run the script on so many cores, and return its report with the peak `megabytes`."""
        is_peer = self.timer in _REQUIREMENTS
        python = _install(_REQUIREMENTS[self.timer]) if is_peer else sys.executable
        script = Path(__file__).with_name(f"time_{self.timer}.py")
        finished = run_on_cores([python, script, *self.arguments], threads)
        return dict(json.loads(finished.output.splitlines()[-1]), megabytes=finished.megabytes)


class Finished(NamedTuple):
    """What a command printed, and what it used together with its child processes."""

    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


def run_on_cores(arguments: Sequence[object], threads: int) -> Finished:
    """Run a command on so many cores, or exit with its error."""
    command, cpus = list(map(str, arguments)), sorted(os.sched_getaffinity(0))[:threads]
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | limits, stdout=output, stderr=errors)
        os.sched_setaffinity(process.pid, cpus)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        shown = errors if status else output
        shown.seek(0)
        text = shown.read().decode(errors="replace")
    if status:
        sys.exit(f"{text[-3000:]}\nthis failed: {' '.join(command)}")
    return Finished(text, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def _install(requirements: Sequence[str]) -> Path:
    folder = cache_folder("peers", digest(requirements))
    python, marker = folder / "bin" / "python", folder / "installed"
    if not marker.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        marker.touch()
    return python


def peer_model(timer: str, *arguments: Path | str, function: str = "train") -> tuple[Path, float]:
    """Train a peer once. Returns its file, and the seconds that training took."""
    key = digest([file_digest(each) if isinstance(each, Path) else each for each in arguments])
    path = cache_folder("peers", f"{key}.{timer}")
    record = path.with_name(f"{path.name}.json")
    if not record.exists():
        print(f"training {timer}", file=sys.stderr)
        with atomic_path(path) as partial:
            report = Side(timer, [function, partial, *arguments]).run(len(os.sched_getaffinity(0)))
        write_json(record, report)
    return path, read_json(record)["seconds"]


def write_columns(sentences: Iterable[Sentence], path: Path, *columns: str) -> Path:
    """Write a plain CoNLL-U file of the forms and these columns, which every side can read."""
    bare = (
        Sentence([Token(t.form, **{name: getattr(t, name) for name in columns}) for t in sentence])
        for sentence in sentences
    )
    write_texts(render_corpus(bare, "conllu", validates=False), path)
    return path


def score(gold: Sequence[Sentence], report: Report) -> float:
    """Return the LAS of a report's trees."""
    parsed = [sentence.copy() for sentence in gold]
    for sentence, tree in zip(parsed, report["trees"], strict=True):
        for token, (head, label) in zip(sentence, tree, strict=True):
            token.head, token.deprel = head, label
    return elit_bert.evaluate(gold, parsed, scorer="ud")["las"]
