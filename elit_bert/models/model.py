"""`Model`, which is stored in a folder, and `Pipeline`, which runs several."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from elit_bert.corpus.contents import tree_fault
from elit_bert.corpus.formats.table import FORMATS
from elit_bert.corpus.limits import UNPARSED, Limits
from elit_bert.corpus.provenance import filled_columns, with_step
from elit_bert.corpus.raw_text import Paragraph, read_as_plain
from elit_bert.corpus.reading import Item
from elit_bert.corpus.sentence import PredictionStep, Sentence
from elit_bert.errors import InputError
from elit_bert.models.annotator import Annotator, Options
from elit_bert.models.folder import (
    DESCRIPTION_FILE,
    GRAPHS_FILE,
    WEIGHTS_FILE,
    Description,
    check_sizes,
)
from elit_bert.models.language import is_chinese, only_chinese, sample_text
from elit_bert.models.runtime import Networks, Runtime
from elit_bert.models.sources import SOURCE_FILES, Sources
from elit_bert.parallel.processes import PerProcess
from elit_bert.storage.arrays import expanded, load_arrays, save_arrays, stored_checksum
from elit_bert.storage.files import digest, file_digest, write_json

log = logging.getLogger(__name__)

# In the order in which they are written.
MODEL_FILES = (*SOURCE_FILES, WEIGHTS_FILE, GRAPHS_FILE, DESCRIPTION_FILE)
_COLUMNS_BY_DEPTH = ("head", "edges", "ner", "chunk", "xpos", "upos")
_MODELS_KEPT = 8  # in a worker, which is sent a model's origin again with every block


class Origin(NamedTuple):
    """Where a model was loaded from.

    A runtime's networks cannot be pickled, so this is all that another process is sent, whether
    it is a fork, a Dask worker or part of the user's own pool. That process opens the model again.
    """

    load: Callable[[Path, Runtime, str | None, bool | None], "Model"]
    folder: Path
    bert: str | None  # where the transformer is, if it has moved
    int8: bool | None
    checksum: str  # of the weights

    def open(self, runtime: Runtime) -> "Model":
        """Return the model on this runtime. Each process loads it only once."""
        return _opened(self, runtime).get(lambda: self._load_again(runtime))

    def is_unchanged(self) -> bool:
        """Say whether the folder still holds the same weights."""
        exists = (self.folder / WEIGHTS_FILE).is_file()
        return exists and weights_checksum(self.folder) == self.checksum

    def _load_again(self, runtime: Runtime) -> "Model":
        model = self.load(self.folder, runtime, self.bert, self.int8)
        if model.origin.checksum != self.checksum:
            raise InputError(f"a worker finds another model in {self.folder}; load it again")
        return model


@lru_cache(maxsize=_MODELS_KEPT)
def _opened(origin: Origin, runtime: Runtime) -> PerProcess["Model"]:
    return PerProcess()


def weights_checksum(folder: Path) -> str:
    """Return the checksum in a model's weights file. Format 1 has none, so its file is hashed."""
    return stored_checksum(folder / WEIGHTS_FILE) or file_digest(folder / WEIGHTS_FILE)


class Model(Annotator):
    """A trained tagger, parser or segmenter. Get one from `elit_bert.train` or `elit_bert.load`.

    Calling it, `predict`, `task`, `columns` and `requires` are public; the rest may change.
    Threads can share a model, and it can be pickled for another process that sees its folder.
    """

    folder: Path  # that its weights came from
    origin: Origin
    networks: Networks | None

    def __init__(self, description: Description, sources: Sources, runtime: Runtime) -> None:
        check_sizes(description, "the new model")  # Training must not make what cannot be opened.
        self.description, self.sources, self.runtime = description, sources, runtime
        self.networks = None  # A linear parser has none.

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only what is needed to load the model again."""
        return {"origin": self.origin, "runtime": self.runtime}

    if not TYPE_CHECKING:  # With `__getattr__`, a type checker would accept any attribute.

        def __getattr__(self, name: str) -> Any:
            """Load an unpickled model at its first use: an error in unpickling hangs a pool."""
            is_unopened = "origin" in vars(self) and "description" not in vars(self)
            if is_unopened and not name.startswith("__"):
                self.__dict__ = vars(self.origin.open(self.runtime))
            return object.__getattribute__(self, name)

    @property
    def task(self) -> str:
        """The task that it was trained for, such as `"joint"` or `"tagger"`."""
        return self.description.task

    @property
    @abstractmethod
    def requires(self) -> list[str]:
        """The `Token` attributes that `predict` reads, besides the form."""

    @property
    def allows_several_roots(self) -> bool:
        """Whether its trees may attach more than one word to the root."""
        return False

    @property
    def is_quadratic(self) -> bool:
        has_arcs = not {"head", "edges"}.isdisjoint(self.columns)
        return has_arcs or self.description.config.encoder.attention_size > 0

    def vocabulary(self) -> list[str]:
        return self.description.vocabularies.get("words", [])

    def complete(self, block: Sequence[Sentence], options: Options) -> None:
        limits = options.limits(self.is_quadratic)
        usable = [s for s in block if _is_within_limits(s, limits) and s.tokens]
        self.check_input(usable)
        self._record_step(block, options.keep_existing)
        if options.keep_existing:
            self._check_given_heads(usable)
        else:
            columns = self.columns
            for sentence in block:  # Skipped ones too, so that no gold value passes as predicted.
                sentence.clear(columns)
        config = self.description.config
        plain = usable if config.inputs.plain_forms else []
        with read_as_plain(plain, bool(config.head.plain_lemmas)):
            self.annotate(usable, options)

    def _record_step(self, sentences: Sequence[Sentence], keeps_existing: bool) -> None:
        """Note in each sentence what this model is about to predict, and from what."""
        columns, read = frozenset(self.columns), frozenset(self.requires)
        # The deepest column shows a test file: another model's output may have tags, but not it.
        answer = [column for column in _COLUMNS_BY_DEPTH if column in columns][:1]
        for sentence in sentences:
            if keeps_existing:
                given = filled_columns(sentence, columns)
                step = PredictionStep(columns - given, read | given)
            else:
                step = PredictionStep(columns, read, bool(filled_columns(sentence, answer)))
            sentence.steps = with_step(sentence.steps, step)

    def _check_given_heads(self, sentences: Sequence[Sentence]) -> None:
        """Refuse given heads that cannot be part of any tree."""
        for sentence in sentences if "head" in self.columns else ():
            if fault := tree_fault(sentence, self.allows_several_roots):
                raise InputError(f"{sentence.describe()} has heads that no tree can keep: {fault}")

    @abstractmethod
    def check_input(self, sentences: Sequence[Sentence]) -> None:
        """Refuse input that lacks a needed column."""

    @abstractmethod
    def annotate(self, sentences: Sequence[Sentence], options: Options) -> None:
        """Fill the empty cells of the model's columns, in place."""

    @abstractmethod
    def weights(self) -> dict[str, np.ndarray]:
        """Return all the trained arrays, by name."""

    @abstractmethod
    def set_weights(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Replace the trained arrays. Raise KeyError or ValueError for a missing or wrong one."""

    def load_weights(self, folder: Path) -> None:
        """Read the weights from a model's folder."""
        self.folder = folder.resolve()
        arrays, notes = load_arrays(folder / WEIGHTS_FILE)
        try:
            if notes is not None and notes != self._labels_digest():
                raise ValueError("they were trained with other labels or vocabularies")
            self.set_weights(expanded(arrays))
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{folder / WEIGHTS_FILE} does not fit {DESCRIPTION_FILE}: {error}"
            ) from None

    def _labels_digest(self) -> str:
        """Return a digest of the labels and vocabularies, which the weights' rows stand for."""
        return digest([self.description.labels, self.description.vocabularies])

    def save(self, folder: Path) -> None:
        """Write the model into a folder."""
        self.sources.copy_to(folder)
        save_arrays(folder / WEIGHTS_FILE, self.weights(), self._labels_digest())
        if self.networks:
            self.networks.save_graphs(folder)
        # Written last, because it marks the folder as a model.
        write_json(folder / DESCRIPTION_FILE, self.description.model_dump())


def _is_within_limits(sentence: Sentence, limits: Limits) -> bool:
    """Say whether a sentence is short enough to annotate. If not, add a comment that says why."""
    sentence.comments = [text for text in sentence.comments if not text.startswith(UNPARSED)]
    fault = limits.fault(sentence)
    if fault and FORMATS[sentence.format].comments != "identifier":
        sentence.comments.append(UNPARSED + fault)
    return fault is None


class Pipeline(Annotator):
    """Models that run one after another. Get one from `elit_bert.load` or `elit_bert.train`.

    Calling it, `predict` and `models` are public; the rest may change.

    Attributes:
        models: Its `Model`s, in the order in which they run.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        if not models:
            raise InputError("no model was given")
        self.models = list(models)
        self._segmenter = next((model for model in models if model.reads_text), None)

    @property
    def columns(self) -> list[str]:
        return [column for model in self.models for column in model.columns]

    @property
    def reads_text(self) -> bool:
        return self._segmenter is not None

    @property
    def is_quadratic(self) -> bool:
        return any(model.is_quadratic for model in self.models)

    def vocabulary(self) -> list[str]:
        return [word for model in self.models for word in model.vocabulary()]

    def __getstate__(self) -> dict[str, Any]:
        """Pickle it without the language check, whose vocabulary is large."""
        return {name: value for name, value in vars(self).items() if name != "language_check"}

    def file_digests(self) -> list[str]:
        """Return the digests of the stored files that decide what it predicts."""
        names = (DESCRIPTION_FILE, WEIGHTS_FILE)
        return [file_digest(model.folder / name) for model in self.models for name in names]

    def segment(self, paragraphs: Sequence[Paragraph], options: Options) -> list[list[Sentence]]:
        assert self._segmenter
        return self._segmenter.segment(paragraphs, options)

    def complete(self, block: Sequence[Sentence], options: Options) -> None:
        for model in self.models:
            model.complete(block, options)


class DefaultPipeline(Pipeline):
    """What runs if the user names no model. Its own `models` are English.

    Chinese input goes to the Chinese pipeline, and input in any other language is refused.
    """

    is_default = True

    def __init__(self, models: Sequence[Model], load_chinese: Callable[[], Pipeline]) -> None:
        super().__init__(models)
        self._load_chinese = load_chinese

    @cached_property
    def _chinese(self) -> Pipeline:
        log.info("the text is in Chinese, so the model is `chinese`; --model names another")
        return self._load_chinese()

    def for_input(self, items: Iterable[Item]) -> tuple[Annotator, Iterator[Item]]:
        _, text, items = sample_text(items)
        if not is_chinese(text):
            return super().for_input(items)
        chinese = Pipeline(self._chinese.models)
        chinese.dictionary = self.dictionary
        return chinese, only_chinese(items)
