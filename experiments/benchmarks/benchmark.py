"""Time our models and their peers in turn, on the same sentences of UD English EWT.

Loading is not timed, and no vector is cached. Run it on an idle machine. `transition` and `joint`
need the models that transition_on_ewt.py and joint_on_treebanks.py put into --models, and `peers`
times whichever of those are there. `spacy` trains that peer to convergence, and records its score
for the plot that included_speed.py draws.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from statistics import median

import elit_bert
from common import MODELS, files_of
from elit_bert.embeddings.bert.families import ENGLISH_BERT
from elit_bert.models.folder import read_description, read_result
from elit_bert.reproduce.datasets import EWT
from elit_bert.storage.files import write_json
from speed.sides import SPACY_RECORD, Report, Side, peer_model, score, write_columns

WORKS = ("transition", "paper", "bert", "joint", "spacy", "peers")
_SPACY_STEPS_FOR_SPEED = 200
_XLMR = "FacebookAI/xlm-roberta-base"  # for its tokenizer, which the large model shares
_TREE = ("upos", "head", "deprel")
_OURS = {  # by folder: the name, and the timer's beam and precision
    "ewt": [("joint", 0, "float32"), ("joint, int8", 0, "int8")],
    "ewt-fine-tuned": [("joint --fine-tune", 0, "float32"), ("the same, int8", 0, "int8")],
    "tree": [("tree", 0, "float32")],
    "integrated": [(f"transition, beam {beam}", beam, "float32") for beam in (1, 8)],
    "pipelined": [("pipelined transition, beam 8", 8, "float32")],
    "linear": [("linear transition, beam 8", 8, "float32")],
}


class Benchmark:
    """Each public method is one choice of `--works`."""

    def __init__(self, arguments: argparse.Namespace, files: Sequence[Path], scratch: Path) -> None:
        self._arguments, self._models, self._scratch = arguments, arguments.models, scratch
        self._train_file, self._cores = files[0], len(os.sched_getaffinity(0))
        self._train, self._dev, self._test = (list(elit_bert.read(file)) for file in files)
        self._forms = write_columns(self._test, scratch / "forms.conllu")
        self._quarter = write_columns(self._test[::4], scratch / "quarter.conllu")
        self._tagged = write_columns(self._test, scratch / "tagged.conllu", "upos", "xpos")
        some = self._train[::4]
        self._some_train = write_columns(some, scratch / "some.conllu", "xpos", *_TREE)
        self._supar_with_tags = scratch / "supar"

    def transition(self) -> None:
        for beam in (1, 32):
            ours = self._parse(self._models / "integrated", self._forms, beam)
            peer = Side("udpipe", ["parse", self._udpipe, self._forms, beam])
            self._compare(f"beam {beam}", self._forms, {"ours": ours}, [peer], threads=1)

    def paper(self) -> None:
        model, corpus = self._scratch / "paper", self._some_train
        ours = Side("elit_bert", ["train_paper", model, corpus])
        self._compare("paper, training", corpus, {"ours": ours}, [self._train_supar])
        ours = self._parse(model, self._tagged)
        self._compare("paper, prediction", self._tagged, {"ours": ours}, [self._parse_supar])

    def bert(self) -> None:
        ours = Side("elit_bert", ["embed", ENGLISH_BERT, self._quarter])
        peer = Side("transformers", [ENGLISH_BERT, self._quarter])
        self._compare("BERT-base, 12 layers", self._quarter, {"ours": ours}, [peer])

    def joint(self) -> None:
        ours = {
            f"{folder.name}, {precision}": self._parse(folder, self._forms, 0, precision)
            for folder in self._joint_models
            for precision in ("float32", "int8")
        }
        self._compare("joint", self._forms, ours, self._transformers_then_supar)

    def spacy(self) -> None:
        parse, seconds = self._spacy(self._arguments.spacy_steps)
        las = round(score(self._test, parse.run(self._cores)), 2)
        record = {"version": version("spacy"), "minutes": round(seconds / 60), "las": las}
        write_json(SPACY_RECORD, record)
        print(f"spaCy: LAS {las:.2f} after {seconds / 60:.0f} minutes", flush=True)

    def peers(self) -> None:
        words = sum(map(len, self._test))

        def show(name: str, side: Side, count: int = words, is_scored: bool = False) -> None:
            report = side.run(self._cores)
            las = f", LAS {score(self._test, report):.2f}" if is_scored else ""
            print(f"{name}: {count / report['seconds']:,.0f} words a second{las}", flush=True)

        for folder, variants in _OURS.items():
            for name, *options in variants if read_result(self._models / folder) else ():
                side = self._parse(self._models / folder, self._forms, *options)
                show(str(name), side, is_scored=True)
        # A model's speed hardly depends on how long it was trained, so the peers need only sizes.
        show("spaCy", self._spacy(_SPACY_STEPS_FOR_SPEED)[0])
        show("UDPipe 1", Side("udpipe", ["parse", self._udpipe, self._forms, 5]))
        xlmr = Side("transformers", [_XLMR, self._quarter, "large"])
        show("SuPar's XLM-R large alone", xlmr, sum(map(len, self._test[::4])))

    def _parse(self, *arguments: object) -> Side:
        return Side("elit_bert", ["parse", self._arguments.runtime, *arguments])

    def _spacy(self, steps: int) -> tuple[Side, float]:
        """Train spaCy once. Return its timer on the test file, and the seconds of training."""
        corpora = (
            write_columns(part, self._scratch / f"{name}.conllu", "xpos", "feats", *_TREE)
            for name, part in (("train", self._train), ("dev", self._dev))
        )
        model, seconds = peer_model("spacy", *corpora, str(steps))
        return Side("spacy", ["parse", model, self._forms]), seconds

    @property
    def _joint_models(self) -> list[Path]:
        patterns = ("ewt", "ewt-fine-tuned", "ewt-layers-*")
        if not (found := [path for each in patterns for path in sorted(self._models.glob(each))]):
            sys.exit(f"{self._models} has no model of EWT; joint_on_treebanks.py trains one")
        return found

    @cached_property
    def _udpipe(self) -> Path:
        no_dev = write_columns([], self._scratch / "empty.conllu")
        return peer_model("udpipe", self._train_file, no_dev, "iterations=1")[0]

    @property
    def _train_supar(self) -> Side:
        return Side("supar", ["train_epoch", self._supar_with_tags, self._some_train])

    @property
    def _parse_supar(self) -> Side:
        if not self._supar_with_tags.exists():
            self._train_supar.run(self._cores)
        return Side("supar", ["parse", self._supar_with_tags, self._tagged, "greedy"])

    @property
    def _transformers_then_supar(self) -> list[Side]:
        encoder = read_description(self._joint_models[0]).config.inputs.bert
        return [Side("transformers", [encoder, self._forms]), self._parse_supar]

    def _compare(
        self, title: str, text: Path, ours: Mapping[str, Side], peer: list[Side], threads: int = 0
    ) -> None:
        """Time our models and a peer in turn, and print the medians. The peer's steps add up."""
        threads, words = threads or self._cores, sum(map(len, elit_bert.read(text)))
        product = Side("elit_bert", ["multiply"]).run(threads)
        machine = product["operations"] / product["seconds"]
        sides = {name: [side] for name, side in ours.items()} | {"peer": peer}
        rounds = [
            {name: [side.run(threads) for side in steps] for name, steps in sides.items()}
            for _ in range(self._arguments.repeats)
        ]
        seconds = {name: median(_seconds(each[name]) for each in rounds) for name in sides}
        print(f"{title}, on {threads} of the cores ({machine / 1e9:.0f} GFLOPS in float32):")
        for name in sides:
            peak = max(report["megabytes"] for each in rounds for report in each[name])
            facts = [f"{words / seconds[name]:,.0f} words a second", f"{peak:,.0f} MB"]
            if name != "peer":
                facts.append(f"{seconds['peer'] / seconds[name]:.2f} times the peer")
            first, *later = rounds[0][name]
            if not later and (operations := first.get("operations")):
                facts.append(f"{operations / seconds[name] / machine:.0%} of that rate")
            print(f"  {name}: {', '.join(facts)}", flush=True)


def _seconds(reports: Sequence[Report]) -> float:
    return float(sum(report["seconds"] for report in reports))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--works", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--models", type=Path, default=MODELS)
    parser.add_argument("--runtime", choices=("onnx", "mxnet"), default="onnx", help="to parse on")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--spacy-steps", type=int, default=20_000, help="at most, for `spacy`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments, files_of(EWT), Path(scratch))
        for work in arguments.works:
            getattr(benchmark, work)()


if __name__ == "__main__":
    main()
