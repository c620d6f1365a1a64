"""The sentences that a student learns from beyond its gold data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from elit_bert.config import Config
from elit_bert.corpus.characters import plain_copy
from elit_bert.corpus.columns import COLUMN_NAMES
from elit_bert.corpus.limits import Limits
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError
from elit_bert.inputs.features import required_columns
from elit_bert.models.description import ModelLabelled, Teacher
from elit_bert.models.pipeline import Pipeline
from elit_bert.storage.cache import digest, file_digest
from elit_bert.tasks.base import Task
from elit_bert.training import preparation
from elit_bert.training.distillation.held_out import HeldOutText
from elit_bert.training.distillation.labelling import labelled_sentences, teacher_digest

log = logging.getLogger(__name__)


@dataclass
class Lessons:
    teacher: Pipeline
    text: Sequence[Path]  # files and folders, as they were named
    files: Sequence[Path]
    test: Sequence[Sentence]
    encoding: str | None
    max_words: int

    def sentences(
        self,
        task: Task,
        config: Config,
        metrics: Sequence[str],
        train: Sequence[Sentence],
        dev: Sequence[Sentence],
    ) -> tuple[list[Sentence], ModelLabelled]:
        """Each is given once, and none that `train` has with its gold labels."""
        self._check_columns(config, metrics)
        files, limits = self.files, Limits(self.max_words)
        held_out, seen = HeldOutText([*dev, *self.test]), {tuple(s.forms) for s in train}
        kept, left_out = [], 0
        for sentence in labelled_sentences(self.teacher, files, self.encoding, self.max_words):
            sentence = plain_copy(sentence) if config.inputs.plain_forms else sentence
            if sentence in held_out:
                left_out += 1
            elif not (
                tuple(sentence.forms) in seen or limits.fault(sentence) or task.fault(sentence)
            ):
                seen.add(tuple(sentence.forms))
                kept.append(sentence)
        record = ModelLabelled(
            teachers=[
                Teacher(name=model.folder.name, task=model.task) for model in self.teacher.models
            ],
            teacher_digest=teacher_digest(self.teacher),
            text=[path.name for path in self.text],
            text_digest=digest(list(map(file_digest, files))),
            sentences=len(kept),
            words=sum(map(len, kept)),
            left_out=left_out,
        )
        log.info("model-labelled: %d sentences, with %d words", record.sentences, record.words)
        tests = preparation.name_sources(self.test) if self.test else "none; name it with --test"
        log.info("left out: %d sentences of the dev data or the test data (%s)", left_out, tests)
        if not kept:
            log.warning("--text has no sentence that the training, dev and test data lack")
        return kept, record

    def _check_columns(self, config: Config, metrics: Sequence[str]) -> None:
        judged = {"las": "head", "lf": "edges", "span_f": config.head.columns}
        taught = [judged.get(metric, metric) for metric in metrics]
        lacking = [c for c in required_columns(config.inputs) if c not in self.teacher.columns]
        if set(taught).isdisjoint(self.teacher.columns):
            lacking = taught
        if lacking:
            names = " or ".join(COLUMN_NAMES[column] for column in lacking)
            raise InputError(f"the teacher gives no {names}, which this student needs")
