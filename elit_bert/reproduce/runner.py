"""Execute one run, store its result, and skip it when that is there."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from elit_bert import api
from elit_bert.config import Config
from elit_bert.corpus.sentence import Sentence, content_digest
from elit_bert.reproduce.datasets import Dataset, Splits
from elit_bert.reproduce.profiles import Profile
from elit_bert.reproduce.tables import Variant
from elit_bert.storage.atomic import read_json, write_json
from elit_bert.storage.cache import digest
from elit_bert.tasks.presets import preset_config

RESULT_VERSION = 1
Scores = dict[str, float]


@dataclass(frozen=True)
class Run:
    task: str
    dataset: Dataset
    splits: Splits
    scorer: str
    variant: Variant
    seed: int
    profile: Profile
    results: Path

    @cached_property
    def config(self) -> Config:
        own = {
            "inputs.words": self.variant.words,
            "inputs.bert": self.profile.encoders[self.dataset.language]
            if self.variant.bert
            else "none",
            "training.scorer": self.scorer,
            "training.seed": self.seed,
        }
        return preset_config(self.task, self.profile.preset).updated(
            self.profile.settings[self.task] | own
        )

    @cached_property
    def folder(self) -> Path:
        """Named after all that decides the result, so a changed run is never taken for done."""
        splits = [self.splits.train, self.splits.dev, *self.splits.tests.values()]
        settings = self.config.model_dump(exclude_defaults=True)
        fingerprint = digest([self.task, settings, list(map(content_digest, splits))])
        data = f"sample-{self.dataset.language}" if self.splits.is_sample else self.dataset.key
        name = f"{self.task}-{data}-{self.variant.key}-seed{self.seed}-{fingerprint[:10]}"
        return self.results / "runs" / name

    def stored_result(self) -> dict[str, Any] | None:
        path = self.folder / "result.json"
        return read_json(path) if path.exists() else None

    def execute(self, device: str) -> None:
        splits, inputs = self.splits, self.config.inputs
        tests = list(splits.tests.values())
        if self.variant.bert:  # The test sets too: the other variants and tasks need them again.
            everything = [s for split in (splits.train, splits.dev, *tests) for s in split]
            api.embed(
                everything, inputs.bert, layers=inputs.layers, pooling=inputs.pooling, device=device
            )
        model = api.train(
            self.task,
            splits.train,
            self.folder / "model",
            dev=splits.dev,
            settings=self.config.model_dump(),
            device=device,
        )
        scores = []
        for number, gold in enumerate(tests, start=1):
            # The model gets word forms alone, so no gold column can reach it.
            predicted = list(model.predict(sentence.forms for sentence in gold))
            api.write(predicted, self.folder / f"test{number}.conllu")
            scores.append(score(gold, predicted, self.scorer, splits))
        result = {
            "format_version": RESULT_VERSION,
            "task": self.task,
            "corpus": splits.title,
            "sentences": {
                "train": len(splits.train),
                "dev": len(splits.dev),
                "tests": list(map(len, tests)),
            },
            "device": str(model.context),
            "config": model.description.config.model_dump(),
            "scores": scores,  # one for each test set
        }
        write_json(self.folder / "result.json", result)


def score(gold: list[Sentence], predicted: list[Sentence], scorer: str, splits: Splits) -> Scores:
    return api.evaluate(gold, predicted, scorer=scorer, train=splits.train)
