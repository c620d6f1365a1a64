"""Train the English models that the package includes, put them into it, and score them.

A first model on frozen RoBERTa is the teacher, and trains on to become `english-large`. `english`
goes on from the weights of an earlier release, and learns from EWT and from text that the teacher
labels. `english-fast` keeps that release's weights. Each step resumes, and one that has finished is
not repeated. `--score-only` leaves the included models as they are.
"""

import subprocess
import sys
import tarfile
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, cast

import elit_bert
from building import data_path, include, print_scores, read_arguments, read_entities
from elit_bert import Model, Sentence
from elit_bert.data.finder import CorpusFinder
from elit_bert.errors import UnavailableError
from elit_bert.models.folder import INCLUDED_MODELS, read_description
from elit_bert.reproduce.datasets import EWT_AND_PUD, Sizes, Splits, load_splits
from elit_bert.tasks.spans import merge_span_files
from english_lexicon import add_decoding_tables, wordnet_folder
from english_segmenter import train_segmenter
from english_text import text_for_teacher

# The commit with the earlier weights, and with the script that trained them from scratch.
_EARLIER_RELEASE = "95e4f2c"
_ENTITIES = "uner-en-ewt/en_ewt-ud-{}.iob2"

# RoBERTa knows the rare words, so a small table of words is enough.
_TEACHER = {
    "inputs.word_size": 32,
    "inputs.min_count": 5,
    "inputs.given_size": 0,
    "head.single_relations": False,  # The included models get them afterwards.
    "training.epochs": 5,
    "training.eval_steps": 600,
}
_LARGE = {"training.epochs": 17, "training.learning_rate": 0.003, "training.eval_steps": 1000}
# The lower layers stay as they are, which saves two fifths of the time.
_STUDENT = {
    "head.graph": False,
    "training.epochs": 5,
    "training.teacher_ratio": 1.5,
    "fine_tuning.layers": 3,
    "fine_tuning.frozen_epochs": 1,
}
# One step that is too small to change a weight stores the model in the present format.
_UNCHANGED = {"head.graph": False, "training.steps": 1, "training.learning_rate": 1e-12}
_PREDICTION = {"inputs.int8_prediction": True}


class Build:
    """The steps that train, include and score the English models."""

    def __init__(self, results: Path, splits: Splits) -> None:
        self._results, self._tests = results, splits.tests
        self._train, self._dev = splits.parts["train"], splits.parts["dev"]

    @cached_property
    def _earlier(self) -> Path:
        """The folder of the earlier release's English models, taken from git's history."""
        if not (folder := self._results / "earlier-release").exists():
            command = ["git", "archive", f"{_EARLIER_RELEASE}:elit_bert/english"]
            archive = subprocess.check_output(command, cwd=Path(__file__).parents[2])
            with tarfile.open(fileobj=BytesIO(archive)) as files:
                files.extractall(folder, filter="data")
        return folder

    @cached_property
    def _with_entities(self) -> list[Sentence]:
        return merge_span_files([*self._train, *read_entities(_ENTITIES.format("train-2022"))])

    def _joint(self, name: str, train: list[Sentence], **options: Any) -> Model:
        out = self._results / name
        return cast(Model, elit_bert.train("joint", train, out, dev=self._dev, **options))

    @cached_property
    def _teacher(self) -> Path:
        return self._joint("english-teacher", self._with_entities, settings=_TEACHER).folder

    def large(self) -> Model:
        """Train `english-large`."""
        return self._joint(
            "english-large", self._with_entities, init=self._teacher, settings=_LARGE
        )

    def student(self) -> Model:
        """Train `english`."""
        return self._joint(
            "english",
            self._with_entities,
            init=self._earlier / "joint",
            test=[sentence for gold in self._tests.values() for sentence in gold],
            text=text_for_teacher(self._results / "text"),
            teacher=elit_bert.load([self._earlier / "segmenter", self._teacher], int8=True),
            fine_tune=True,
            settings=_STUDENT,
        )

    def fast(self) -> Model:
        """Convert `english-fast`, so that it stores rare words as hashes."""
        earlier = self._earlier / "joint-fast"
        model = self._joint("english-fast", self._train, init=earlier, settings=_UNCHANGED)
        model.description.model_labelled = read_description(earlier).model_labelled
        return model

    def segmenter(self) -> None:
        """Train and include the segmenter."""
        trained = train_segmenter(self._train, self._dev, self._results)
        include(trained, INCLUDED_MODELS["english"][0])

    def include_parser(self, name: str, trained: Model) -> None:
        """Put a joint model into the package, with the tables that decoding consults."""
        description, target = trained.description, INCLUDED_MODELS[name][-1]
        description.config = description.config.updated(_PREDICTION)
        include(trained, target, with_transformer=name != "english-large")
        add_decoding_tables(target, self._train)

    def score(self, name: str) -> None:
        """Print an included pipeline's scores on the test files of EWT, PUD and Universal NER."""
        entities = {"entities": list(elit_bert.read(data_path(_ENTITIES.format("test"))))}
        print_scores(name, self._tests | ({} if name == "english-fast" else entities))


PARSERS = {"english-large": Build.large, "english": Build.student, "english-fast": Build.fast}


def main() -> None:
    arguments = read_arguments(__doc__, ["segmenter", *PARSERS], "--score-only")
    if trains := not arguments.score_only:
        wordnet_folder()  # If it is missing, stop before the training and not after it.
    try:
        splits = load_splits(EWT_AND_PUD, CorpusFinder(), Sizes(), needs_train=True)
    except UnavailableError as error:
        sys.exit(str(error))
    build = Build(arguments.results, splits)
    if trains and "segmenter" in arguments.models:
        build.segmenter()
    for name, train in PARSERS.items():
        if name in arguments.models:
            if trains:
                build.include_parser(name, train(build))
            build.score(name)


if __name__ == "__main__":
    main()
