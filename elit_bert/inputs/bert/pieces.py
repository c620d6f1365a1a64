"""From words to subword identifiers."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from elit_bert.errors import InputError
from elit_bert.inputs.bert.checkpoint import WHOLE_TOKENIZER, Checkpoint

_REMEMBERED_WORDS = 20_000


class Pieces(NamedTuple):
    ids: np.ndarray  # [pieces], without [CLS] and [SEP]
    counts: np.ndarray  # [words], each at least 1


class _Splitter(NamedTuple):
    word_pieces: Callable[[str], list[int]]
    unknown: int
    first: int
    last: int


class PieceTokenizer:
    """Splits each word on its own. A word spelled like [SEP] or </s> is text like any other."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        try:
            word_pieces, self.unknown, self.first, self.last = _load_splitter(checkpoint)
        except Exception as error:  # `tokenizers` raises nothing more specific.
            raise InputError(f"cannot use {checkpoint.vocabulary[0]}: {error}") from None
        self._word_pieces = lru_cache(maxsize=_REMEMBERED_WORDS)(word_pieces)

    def split(self, forms: Sequence[str]) -> Pieces:
        # A word of invisible characters gives no piece, but still needs a vector.
        words = [self._word_pieces(form) or [self.unknown] for form in forms]
        ids = np.array([piece for word in words for piece in word], dtype=np.int32)
        return Pieces(ids, np.array([len(word) for word in words]))

    def framed(self, ids: np.ndarray) -> np.ndarray:
        """Between [CLS] and [SEP]."""
        return np.concatenate([[self.first], ids, [self.last]])


def _load_splitter(checkpoint: Checkpoint) -> _Splitter:
    files, family = [str(path) for path in checkpoint.vocabulary], checkpoint.family
    if checkpoint.vocabulary[0].name == WHOLE_TOKENIZER:
        tokenizer = Tokenizer.from_file(files[0])
        tokenizer.encode_special_tokens = True
        tokenizer.no_padding()
        tokenizer.no_truncation()
    elif family.splitter == "sentencepiece":
        return _sentencepiece(files[0])
    elif family.splitter == "byte-bpe":
        tokenizer = Tokenizer(models.BPE.from_file(*files))
    else:
        tokenizer = _wordpiece(files[0], checkpoint.tokenizer_config)
    if family.splitter == "byte-bpe":  # Every word is read as if a space preceded it.
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    names = family.special_pieces
    specials = [index for name in names if (index := tokenizer.token_to_id(name)) is not None]
    if len(specials) < len(names):
        raise ValueError(f"it lacks one of the entries {', '.join(names)}")
    return _Splitter(lambda form: tokenizer.encode(form, add_special_tokens=False).ids, *specials)


def _wordpiece(path: str, settings: dict[str, Any]) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece.from_file(path, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.normalizer = normalizers.BertNormalizer(
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
    )
    return tokenizer


def _sentencepiece(path: str) -> _Splitter:
    """XLM-R begins with <s>, <pad>, </s> and <unk>, which moves sentencepiece's entries by one."""
    model = SentencePieceProcessor(model_file=path)
    unknown = 3

    def word_pieces(form: str) -> list[int]:
        return [unknown if piece == model.unk_id() else piece + 1 for piece in model.encode(form)]

    return _Splitter(word_pieces, unknown, first=0, last=2)
