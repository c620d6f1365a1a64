"""What sets one task apart from another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from elit_bert.config import Config
from elit_bert.corpus.sentence import Sentence
from elit_bert.embeddings.defaults import PAPERS_ENCODERS, Encoders
from elit_bert.heads.base import Head
from elit_bert.scoring.counts import Counts
from elit_bert.scoring.scorers import count_corpus

Vocabularies = dict[str, list[str]]


class Task(ABC):
    name: ClassVar[str]
    encoders: ClassVar[Encoders] = PAPERS_ENCODERS  # for a user who names none

    @abstractmethod
    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        """Check that the corpus can teach this task, and settle the settings that depend on it."""

    @abstractmethod
    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies: ...

    @abstractmethod
    def metrics(self, labels: Vocabularies) -> list[str]:
        """The scores whose mean on the dev data picks the best model."""

    def as_read(
        self, config: Config, train: list[Sentence], dev: list[Sentence]
    ) -> tuple[Config, list[Sentence], list[Sentence]]:
        """The data as the model reads it, if that is not word by word, and settings to match."""
        return config, train, dev

    def count(self, config: Config, gold: Sequence[Sentence], found: Sequence[Sentence]) -> Counts:
        return count_corpus(gold, found, config.training.scorer)

    def fault(self, sentence: Sentence) -> str | None:
        """Say why a sentence cannot be trained on, if it cannot."""
        return None


class NetworkTask(Task):
    """A task that heads on the shared encoder solve."""

    uses_root: ClassVar[bool]  # whether a root position precedes the words

    @abstractmethod
    def build_heads(self, config: Config, labels: Vocabularies, input_size: int) -> list[Head]: ...

    def uses_tagging_layer(self, config: Config, labels: Vocabularies) -> bool:
        return False

    def as_taught(self, sentences: Sequence[Sentence]) -> Sequence[Sentence]:
        """The training sentences as the heads' losses should see them."""
        return sentences
