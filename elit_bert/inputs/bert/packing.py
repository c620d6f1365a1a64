"""Sentences laid end to end, so that BERT spends nothing on padding.

Only attention looks beyond one piece, and it pads and unpads for itself.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_UNSEEN = -1e9  # added to the attention score of padding


class Packing(NamedTuple):
    """How the sentences are padded for attention, and put back. Each is an array or a tensor."""

    padded: Any  # [length, batch], each the place of a piece
    unpadded: Any  # [pieces, 1], each position * batch + sentence
    mask: Any  # [batch, 1, length], which is added to the scores


def pack(
    rows: Sequence[np.ndarray], words: np.ndarray, types: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, Packing]:
    """The pieces' embeddings from BERT's three tables, [pieces, size], and their packing."""
    lengths = [len(row) for row in rows]
    positions = np.concatenate([np.arange(length) for length in lengths])
    return words[np.concatenate(rows)] + types[0] + places[positions], plan_packing(lengths)


def plan_packing(lengths: Sequence[int]) -> Packing:
    is_piece = np.arange(max(lengths)) < np.array(lengths)[:, None]  # [batch, length]
    sentences, positions = np.nonzero(is_piece)
    padded = np.zeros(is_piece.shape[::-1], np.int32)
    padded[positions, sentences] = np.arange(len(positions))
    unpadded = (positions * len(lengths) + sentences).astype(np.int32)
    mask = np.where(is_piece, 0, _UNSEEN).astype(np.float32)
    return Packing(padded, unpadded[:, None], mask[:, None])


def unpack(rows: Sequence[np.ndarray], states: np.ndarray) -> list[np.ndarray]:
    # states: [layer sets, pieces, size] -> for each row, [layer sets, length, size]
    return np.split(states, np.cumsum([len(row) for row in rows])[:-1], axis=1)
