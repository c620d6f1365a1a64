"""What a user may choose anew each time that a model predicts."""

from dataclasses import dataclass

from elit_bert.config import MAX_BEAM
from elit_bert.corpus.limits import MAX_WORDS
from elit_bert.errors import InputError


@dataclass(frozen=True)
class Options:
    beam: int | None = None  # None stands for the model's own choice, here and below.
    batch_words: int | None = None
    keep_existing: bool = False
    probabilities: bool = False
    max_words: int = MAX_WORDS  # that a segmenter may put in a sentence

    def __post_init__(self) -> None:
        if self.beam is not None and not 1 <= self.beam <= MAX_BEAM:
            raise InputError(f"--beam must be from 1 to {MAX_BEAM}, not {self.beam}")
        if self.batch_words is not None and self.batch_words < 1:
            raise InputError(f"--batch-words must be at least 1, not {self.batch_words}")
