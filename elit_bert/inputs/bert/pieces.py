"""From words to subword identifiers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from elit_bert.errors import InputError
from elit_bert.inputs.bert.checkpoint import Checkpoint
from elit_bert.inputs.bert.format1_splitter import load_format1_splitter
from elit_bert.inputs.bert.splitter import load_splitter

_REMEMBERED_WORDS = 20_000


class Pieces(NamedTuple):
    ids: np.ndarray  # [pieces], without [CLS] and [SEP]
    counts: np.ndarray  # [words], each at least 1


class PieceTokenizer:
    """Splits each word on its own."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        tokenization = checkpoint.tokenization
        try:
            if tokenization:
                splitter = load_splitter(tokenization, checkpoint.config["vocab_size"])
            else:
                splitter = load_format1_splitter(checkpoint)
        except Exception as error:  # `tokenizers` raises nothing more specific.
            source = tokenization.files[0] if tokenization else checkpoint.folder
            raise InputError(f"cannot use the tokenizer in {source}: {error}") from None
        word_pieces, self.unknown, self.first, self.last = splitter
        self._word_pieces = lru_cache(maxsize=_REMEMBERED_WORDS)(word_pieces)

    def split(self, forms: Sequence[str]) -> Pieces:
        # A word of invisible characters gives no piece, but still needs a vector.
        words = [self._word_pieces(form) or [self.unknown] for form in forms]
        ids = np.array([piece for word in words for piece in word], dtype=np.int32)
        return Pieces(ids, np.array([len(word) for word in words]))

    def framed(self, ids: np.ndarray) -> np.ndarray:
        """Between [CLS] and [SEP]."""
        return np.concatenate([[self.first], ids, [self.last]])
