"""Distillation: a teacher labels raw text, and a student trains on this silver data too.

The teacher's output is cached. Sentences of the dev and test data are kept out of it.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path

import regex

from elit_bert.config import Config
from elit_bert.console import progress_bar
from elit_bert.corpus.columns import COLUMN_NAMES
from elit_bert.corpus.folders import Source, files_below
from elit_bert.corpus.limits import Limits
from elit_bert.corpus.provenance import filled_columns
from elit_bert.corpus.raw_text import plain, plain_copy
from elit_bert.corpus.reading import Reader, read_corpus
from elit_bert.corpus.resumable import open_output
from elit_bert.corpus.sentence import Sentence
from elit_bert.embeddings.features import required_columns
from elit_bert.errors import InputError
from elit_bert.models.annotator import Options, number_items
from elit_bert.models.folder import ModelLabelled, Teacher
from elit_bert.models.model import Pipeline
from elit_bert.storage.files import cache_folder, digest, file_digest
from elit_bert.tasks.base import Task
from elit_bert.training import preparation

log = logging.getLogger(__name__)

_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_SPLIT_NAME = regex.compile(r"(?i)train|dev|valid")
_SUBSTRING_LENGTH = 30  # So many letters in a row are seldom shared by chance.

_SENTENCES_SAMPLED = 100


@dataclass
class SilverData:
    """A teacher, the text that it labels, and the test data to keep out of the result."""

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
        """Return the teacher's sentences, and the record of them that the model stores.

        Left out are duplicates, invalid sentences, and those of the training, dev and test data.
        """
        self._check_columns(config, metrics)
        files, limits = self.files, Limits(self.max_words)
        held_out, seen = HeldOutText([*dev, *self.test]), {tuple(s.forms) for s in train}
        kept, left_out = [], 0
        for sentence in _labelled_sentences(self.teacher, files, self.encoding, self.max_words):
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
            teacher_digest=_teacher_digest(self.teacher),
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
        """Refuse a teacher that does not predict what the student reads or learns."""
        judged = {"las": "head", "lf": "edges", "span_f": config.head.columns}
        taught = [judged.get(metric, metric) for metric in metrics]
        lacking = [c for c in required_columns(config.inputs) if c not in self.teacher.columns]
        if set(taught).isdisjoint(self.teacher.columns):
            lacking = taught
        if lacking:
            names = " or ".join(COLUMN_NAMES[column] for column in lacking)
            raise InputError(f"the teacher gives no {names}, which this student needs")


def text_files(names: Sequence[Path], encoding: str | None = None) -> list[Path]:
    """List the files of `--text`. A folder stands for the files of plain text below it.

    Hidden files, READMEs and annotated corpora in a folder are left out. Such a corpus may be
    somebody's test data, so it is taken only if it is named itself.
    """
    files = []
    for name in names:
        if not name.exists():
            raise InputError(f"--text {name} does not exist")
        if not (name.is_dir() or name.is_file()):
            raise InputError(f"--text takes files and folders, and {name} is neither")
        found = list(map(Path, files_below(name))) if name.is_dir() else []
        if corpora := [path for path in found if _is_annotated(path, encoding)]:
            found = [path for path in found if path not in corpora]
            log.warning(
                "--text %s: annotated corpora are left out unless they are named one by one: %s",
                name,
                ", ".join(str(path.relative_to(name)) for path in corpora),
            )
        if name.is_dir() and not found:
            raise InputError(f"--text {name} has no files of text")
        files += found or [name]
    return list(dict.fromkeys(files))


def _is_annotated(file: Path, encoding: str | None) -> bool:
    first = islice(Reader(encoding=encoding).read_items(file, True), _SENTENCES_SAMPLED)
    return any(isinstance(item, Sentence) and filled_columns(item) for item in first)


def _teacher_digest(teacher: Pipeline) -> str:
    return digest(teacher.file_digests())


def _labelled_sentences(
    teacher: Pipeline, files: Sequence[Path], encoding: str | None, max_words: int
) -> Iterator[Sentence]:
    """Yield the teacher's sentences. A file is labelled once, and then read from the cache."""
    folder = cache_folder("teachers", _teacher_digest(teacher))
    outputs = {
        file: folder / f"{digest([file_digest(file), encoding, max_words])}.conllu"
        for file in files
    }
    if waiting := [file for file, output in outputs.items() if not output.exists()]:
        log.info("the teacher labels %d of %d files", len(waiting), len(files))
        with progress_bar("labelling", len(waiting), unit=" files") as bar:
            for file in waiting:
                if not outputs[file].exists():  # Two files may have the same content.
                    _label(teacher, file, outputs[file], encoding, max_words)
                bar.update()
    for output in dict.fromkeys(outputs.values()):
        if output.stat().st_size:
            yield from read_corpus(output, "conllu", None, None)


def _label(
    teacher: Pipeline, file: Path, output: Path, encoding: str | None, max_words: int
) -> None:
    """Write the teacher's annotation of a file as CoNLL-U, resuming after an interruption."""
    with open_output(output, "conllu", output.stem, validates=False) as out:
        items = Reader(encoding=encoding).read_items(file, teacher.reads_text)
        # A corpus gives only its words, so that every label is the teacher's.
        bare = (Sentence.from_forms(i.forms) if isinstance(i, Sentence) else i for i in items)
        options = Options(max_words=max_words, on_error="pass")
        out.write(teacher.annotate_stream(number_items(bare), options, out.written))


class HeldOutText:
    """Tells whether a sentence overlaps the dev or test data.

    Spacing, case and punctuation do not count, nor does where a segmenter has ended a sentence.
    """

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self._whole, self._substrings = set[str](), set[str]()
        for sentence in sentences:
            for words in _spellings(sentence):
                self._whole.add("".join(words))
                self._substrings.update(_substrings(words))

    def __contains__(self, sentence: Sentence) -> bool:
        return any(
            "".join(words) in self._whole or not self._substrings.isdisjoint(_substrings(words))
            for words in _spellings(sentence)
        )


def _spellings(sentence: Sentence) -> list[list[str]]:
    """Return the sentence's normalized words, and also its surface tokens if they differ."""
    spellings = [sentence.forms]
    if sentence.extra_rows:
        spellings.append([token.form for token in sentence.surface()])
    return [[_NOT_LETTERS.sub("", plain(form).casefold()) for form in each] for each in spellings]


def _substrings(words: Sequence[str]) -> list[str]:
    """Return the substring of fixed length that starts at each word."""
    text = "".join(words)
    starts = accumulate(map(len, words), initial=0)
    last = len(text) - _SUBSTRING_LENGTH
    return [text[start : start + _SUBSTRING_LENGTH] for start in starts if start <= last]


def read_test_data(given: Source | None, beside: Sequence[Path], reader: Reader) -> list[Sentence]:
    """Read the test data `given`, or else the test files that lie next to the files `beside`."""
    if given is not None:
        return list(reader.read(given))
    sentences, errors = [], {}
    for file in _find_test_files(beside):
        try:
            sentences += list(reader.read(file))
        except InputError as error:  # Only its name made it a test file.
            errors[file] = error
    for file, cause in errors.items():
        if not sentences:
            raise InputError(
                f"{file} seems to be the test data, which must be kept out of --text, but it "
                f"cannot be read: {cause}. Name the test data with --test, or move that file"
            )
        log.warning("%s is not taken for test data: %s", file, cause)
    return sentences


def _find_test_files(files: Iterable[Path]) -> list[Path]:
    """Find the test files that lie beside training or dev files, by their names.

    Examples are `en-test.conllu` beside `en-train.conllu`, and `eng.testb` beside `eng.train`.
    """
    found: list[Path] = []
    for file in filter(Path.is_file, files):
        if split := _SPLIT_NAME.search(file.name):
            opening = f"{file.name[: split.start()]}test".lower()
            beside = (path for path in file.parent.iterdir() if path.is_file())
            found += sorted(path for path in beside if path.name.lower().startswith(opening))
    return list(dict.fromkeys(found))
