"""Split words into the same subwords as the checkpoint's tokenizer does in transformers.

Wordpiece, byte-level BPE and sentencepiece are supported.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sentencepiece import SentencePieceProcessor
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

from elit_bert.embeddings.bert.checkpoint import Checkpoint
from elit_bert.embeddings.bert.families import POOLINGS, TOKENIZER_CLASSES
from elit_bert.embeddings.bert.hub import (
    TOKENIZER_CONFIG,
    WHOLE_TOKENIZER,
    Tokenization,
    family_vocabulary,
    read_settings,
)
from elit_bert.errors import InputError

# From the names in a checkpoint's settings to those of `BertNormalizer`.
_BERT_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}

_CACHED_WORDS = 20_000


class Subwords(NamedTuple):
    """The subwords of a sentence."""

    ids: np.ndarray  # [subwords], without [CLS] and [SEP]
    counts: np.ndarray  # [words], each at least 1

    def select(self, pooling: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the subwords that a pooling averages, and each word's count."""
        starts = np.cumsum(self.counts) - self.counts
        index = np.arange(len(self.ids)) - np.repeat(starts, self.counts)
        mask = POOLINGS[pooling](index, np.repeat(self.counts, self.counts))
        return np.flatnonzero(mask), np.add.reduceat(mask, starts, dtype=np.int64)


class SubwordTokenizer:
    """A checkpoint's tokenizer, which splits each word on its own.

    `unknown`, `first` and `last` are the identifiers of its [UNK], [CLS] and [SEP].
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        tokenization = checkpoint.tokenization
        try:
            if tokenization:
                splitter = _load_splitter(tokenization, checkpoint.config["vocab_size"])
            else:
                splitter = _load_format1_splitter(checkpoint)
        except Exception as error:  # `tokenizers` raises nothing more specific.
            source = tokenization.files[0] if tokenization else checkpoint.folder
            raise InputError(f"cannot use the tokenizer in {source}: {error}") from None
        word_subwords, self.unknown, self.first, self.last = splitter
        self._word_subwords = lru_cache(maxsize=_CACHED_WORDS)(word_subwords)

    def split(self, forms: Sequence[str]) -> Subwords:
        """Split a sentence's words into subwords."""
        # A word of invisible characters gives no subword, but still needs a vector.
        words = [self._word_subwords(form) or [self.unknown] for form in forms]
        ids = np.array([subword for word in words for subword in word], dtype=np.int32)
        return Subwords(ids, np.array([len(word) for word in words], dtype=np.int64))

    def framed(self, ids: np.ndarray) -> np.ndarray:
        """Return the subwords between [CLS] and [SEP]."""
        return np.concatenate([[self.first], ids, [self.last]])


class _Splitter(NamedTuple):
    word_subwords: Callable[[str], list[int]]
    unknown: int
    first: int
    last: int


def _load_splitter(tokenization: Tokenization, table_rows: int) -> _Splitter:
    kind, files, settings, (unknown, first, last), added = tokenization
    if tokenization.is_whole:
        tokenizer = _from_json(tokenization)
    elif kind.splitter == "wordpiece":
        tokenizer = _wordpiece(files[0], settings, unknown)
    elif kind.splitter == "byte-bpe":
        tokenizer = _byte_bpe(files)
    else:
        tokenizer = _unigram(tokenization)
    _add_subwords(tokenizer, added)
    _check_table(tokenizer, table_rows)
    frame = _own_frame(tokenizer)
    if not frame and kind.splitter:  # A class of transformers supplies what the file lacks.
        frame = _subword_ids(tokenizer, [first, last])
    if len(frame) != 2:
        raise ValueError("it does not put one special subword on each side of a sentence")
    unknown = getattr(tokenizer.model, "unk_token", None) or unknown
    return _plain_splitter(tokenizer, *_subword_ids(tokenizer, [unknown]), *frame)


def _plain_splitter(tokenizer: Tokenizer, *special_ids: int) -> _Splitter:
    """Wrap a tokenizer so that it neither pads nor cuts, and reads `[SEP]` as ordinary text."""
    tokenizer.encode_special_tokens = True
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return _Splitter(
        lambda form: tokenizer.encode(form, add_special_tokens=False).ids, *special_ids
    )


def _subword_ids(tokenizer: Tokenizer, subwords: Sequence[str]) -> list[int]:
    if missing := [subword for subword in subwords if tokenizer.token_to_id(subword) is None]:
        raise ValueError(f"it lacks the entry {missing[0]}")
    return [tokenizer.token_to_id(subword) or 0 for subword in subwords]


def _wordpiece(path: Path, settings: Mapping[str, Any], unknown: str) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece.from_file(str(path), unk_token=unknown))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.normalizer = normalizers.BertNormalizer(**_normalization(settings))
    return tokenizer


def _byte_bpe(files: Sequence[Path]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE.from_file(*map(str, files)))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    return tokenizer


def _normalization(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {ours: settings[theirs] for theirs, ours in _BERT_SETTINGS.items() if theirs in settings}


def _from_json(tokenization: Tokenization) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(tokenization.files[0]))
    tokenizer.no_padding()
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        tokenizer.pre_tokenizer.add_prefix_space = True  # Each word is split on its own.
    if isinstance(tokenizer.model, models.BPE):
        tokenizer.model.dropout = None
    is_bert = isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
    if is_bert and tokenization.kind.splitter == "wordpiece":
        for name, value in _normalization(tokenization.settings).items():
            setattr(tokenizer.normalizer, name, value)
    return tokenizer


def _unigram(tokenization: Tokenization) -> Tokenizer:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec  # seldom needed

    kind, stored = tokenization.kind, ModelProto.FromString(tokenization.files[0].read_bytes())
    if stored.trainer_spec.model_type != TrainerSpec.UNIGRAM:
        raise ValueError(
            "it is no unigram model, and versions of transformers differ on its subwords; "
            "save the tokenizer as tokenizer.json"
        )
    entries = [(subword, 0.0) for subword in kind.leading_subwords]
    entries += [(entry.piece, entry.score) for entry in stored.pieces[kind.replaced_subwords :]]
    unknown = kind.leading_subwords.index(kind.special_subwords[0])
    tokenizer = Tokenizer(models.Unigram([*entries, ("<mask>", 0.0)], unknown, byte_fallback=False))
    if character_map := stored.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(character_map)
    marks_words = tokenization.settings.get("add_prefix_space") is not False
    marker = pre_tokenizers.Metaspace(prepend_scheme="always" if marks_words else "never")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), marker])
    return tokenizer


def _add_subwords(tokenizer: Tokenizer, added: Mapping[int, Mapping[str, Any]]) -> None:
    known = {subword.content for subword in tokenizer.get_added_tokens_decoder().values()}
    for index, description in sorted(added.items()):
        if (subword := AddedToken(**description)).content in known:
            continue
        tokenizer.add_tokens([subword])
        if not subword.special and tokenizer.token_to_id(subword.content) != index:
            raise ValueError(
                f"the added subword {subword.content!r} cannot have the number {index}"
            )


def _check_table(tokenizer: Tokenizer, rows: int) -> None:
    """Refuse a tokenizer that has more subwords than the embedding table has rows."""
    added = tokenizer.get_added_tokens_decoder().items()
    ordinary = [index + 1 for index, subword in added if not subword.special]
    # Some checkpoints have no row for a final <mask>.
    if (count := max([tokenizer.get_vocab_size(with_added_tokens=False) - 1, *ordinary])) > rows:
        raise ValueError(f"it has {count} subwords or more, and the network only {rows}")


def _own_frame(tokenizer: Tokenizer) -> list[int]:
    """Return the subwords that a `tokenizer.json` puts before and after a sentence, if any."""
    encoded = tokenizer.encode("a")
    return [
        index for index, word in zip(encoded.ids, encoded.word_ids, strict=True) if word is None
    ]


def _load_format1_splitter(checkpoint: Checkpoint) -> _Splitter:
    """Build the family's usual tokenizer, whatever the checkpoint says, as format 1 did."""
    files = family_vocabulary(checkpoint.folder, checkpoint.ignored)
    kind = TOKENIZER_CLASSES[checkpoint.family.tokenizer_class]
    if files[0].name == WHOLE_TOKENIZER:
        tokenizer = Tokenizer.from_file(str(files[0]))
    elif kind.splitter == "sentencepiece":
        return _sentencepiece(str(files[0]))
    elif kind.splitter == "byte-bpe":
        tokenizer = _byte_bpe(files)
    else:
        settings = read_settings(checkpoint.folder / TOKENIZER_CONFIG, checkpoint.ignored)
        tokenizer = _wordpiece(files[0], settings, kind.special_subwords[0])
    if kind.splitter == "byte-bpe":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    return _plain_splitter(tokenizer, *_subword_ids(tokenizer, kind.special_subwords))


def _sentencepiece(path: str) -> _Splitter:
    """Build XLM-R's splitter, whose <s>, <pad>, </s> and <unk> shift the other entries by one."""
    model = SentencePieceProcessor(model_file=path)
    unknown = 3

    def word_subwords(form: str) -> list[int]:
        return [
            unknown if subword == model.unk_id() else subword + 1 for subword in model.encode(form)
        ]

    return _Splitter(word_subwords, unknown, first=0, last=2)
