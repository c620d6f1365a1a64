"""From words to WordPiece identifiers, and from long sentences to windows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from elit_bert.embeddings.checkpoint import VOCABULARY, Checkpoint
from elit_bert.errors import InputError


class Pieces(NamedTuple):
    ids: np.ndarray  # [pieces], without [CLS] and [SEP]
    counts: np.ndarray  # [words], each at least 1


class Window(NamedTuple):
    """Pieces `start:stop` are fed to BERT; the vectors of `keep_start:keep_stop` are used."""

    start: int
    stop: int
    keep_start: int
    keep_stop: int


class PieceTokenizer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        path, settings = checkpoint.folder / VOCABULARY, checkpoint.tokenizer_config
        vocabulary = models.WordPiece.read_file(str(path))
        try:
            self.unknown, self.first, self.last = (
                vocabulary[t] for t in ("[UNK]", "[CLS]", "[SEP]")
            )
        except KeyError as error:
            raise InputError(f"{path} lacks the entry {error}") from None
        # No special tokens are registered: a word spelled [SEP] is text like any other.
        self._tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._tokenizer.normalizer = normalizers.BertNormalizer(
            lowercase=settings.get("do_lower_case", True),
            strip_accents=settings.get("strip_accents"),
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        )

    def split(self, forms: Sequence[str]) -> Pieces:
        # A word of invisible characters gives no piece, but still needs a vector.
        words = [self._tokenizer.encode(form).ids or [self.unknown] for form in forms]
        ids = np.array([piece for word in words for piece in word], dtype=np.int32)
        return Pieces(ids, np.array([len(word) for word in words]))


def plan_windows(length: int, capacity: int) -> list[Window]:
    """Cover the pieces with half-overlapping windows; each uses the one it is most central in."""
    starts = [*range(0, length - capacity, max(1, capacity // 2)), max(0, length - capacity)]
    borders = [0, *((left + capacity + right) // 2 for left, right in pairwise(starts)), length]
    return [
        Window(start, min(start + capacity, length), *kept)
        for start, kept in zip(starts, pairwise(borders), strict=True)
    ]
