"""MXNet beside ONNX Runtime on EWT's test file: agreement, speed, memory and start-up.

The models are trained for moments only. That leaves their speed as it is, and gives them many close
decisions on which the runtimes could differ. Run it on an idle machine.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from difflib import SequenceMatcher
from pathlib import Path
from statistics import median
from typing import Any

import elit_bert
from common import files_of, start
from elit_bert.models.folder import INCLUDED_MODELS
from elit_bert.reproduce.datasets import EWT
from speed.sides import Side, write_columns

RUNTIMES = ("mxnet", "onnx")
_BRIEFLY = {"training.steps": 150, "training.eval_steps": 150, "training.batch_words": 400}
_PAPER = {"preset": "paper", "bert": "none"}
_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "paper-tagger": ("tagger", _PAPER | {"settings": _BRIEFLY | {"training.batch_sentences": 0}}),
    "paper-tree": ("tree", _PAPER | {"settings": _BRIEFLY}),
    "graph": ("graph", {"bert": "none", "settings": _BRIEFLY}),
    "transition": ("transition", {"settings": {"training.epochs": 2}}),
    "joint-roberta": ("joint", {"settings": _BRIEFLY}),
}


def train_models(folder: Path) -> list[Path]:
    train, dev = (list(elit_bert.read(file)) for file in files_of(EWT)[:2])
    for name, (task, options) in _MODELS.items():
        elit_bert.train(task, train[::16], folder / name, dev=dev[::40], device="cpu", **options)
    return [folder / name for name in _MODELS]


def compare(model: Path, text: Path, precision: str, repeats: int) -> str:
    cores = len(os.sched_getaffinity(0))
    sides = [Side("runtime", [model, text, runtime, precision]) for runtime in RUNTIMES]
    by_runtime = list(zip(*([s.run(cores) for s in sides] for _ in range(repeats)), strict=True))
    reference, other = (runs[0]["words"] for runs in by_runtime)
    if len(reference) == len(other):
        differing = sum(one != two for one, two in zip(reference, other, strict=True))
    else:  # Segmenters may find other words.
        matches = SequenceMatcher(None, reference, other).get_matching_blocks()
        differing = len(reference) - sum(match.size for match in matches)
    rates = [len(reference) / median(run["seconds"] for run in runs) for runs in by_runtime]
    peaks = [max(run["megabytes"] for run in runs) for runs in by_runtime]
    cells = [f"{number:,.0f}" for number in (*rates, *peaks)]
    return f"| {model.name}, {precision} | {differing / len(reference):.3%} | {' | '.join(cells)} |"


def start_up_seconds(runtime: str) -> float:
    """Measure the CPU seconds for one sentence, with every cache empty as after installing."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(("ELIT_BERT_CACHE", "NUMBA_CACHE_DIR"), empty)
        command = [sys.executable, "-m", "elit_bert", "predict", "-", "--runtime", runtime]
        before, text = used(), b"The old mill by the river opens early."
        subprocess.run(
            command, input=text, env=os.environ | caches, capture_output=True, check=True
        )
    return used() - before


def main() -> None:
    parser = start(__doc__, may_spare_test=False)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--included-only", action="store_true", help="train no model")
    arguments = parser.parse_args()
    trained = []
    if not arguments.included_only:
        # A child's peak memory starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            trained = pool.submit(train_models, arguments.results / "runtimes").result()
    models = dict.fromkeys(
        [*INCLUDED_MODELS["english"], *INCLUDED_MODELS["english-fast"], *trained]
    )
    for runtime in RUNTIMES:
        seconds = median(start_up_seconds(runtime) for _ in range(arguments.repeats))
        print(f"one sentence on {runtime}: {seconds:.1f} CPU seconds")
    print("| Model | Differing words | Words a second, MXNet | ONNX | Peak MB, MXNet | ONNX |")
    test = files_of(EWT)[2]
    with tempfile.TemporaryDirectory() as scratch:
        tagged = write_columns(elit_bert.read(test), Path(scratch, "a.conllu"), "lemma", "xpos")
        for model in models:
            text = test if model.name == "segmenter" else tagged
            print(compare(model, text, "float32", arguments.repeats), flush=True)
        if trained:
            print(compare(trained[-1], tagged, "int8", arguments.repeats))


if __name__ == "__main__":
    main()
