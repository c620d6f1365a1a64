"""The best tag sequence of a linear-chain CRF."""

import numpy as np


def viterbi(
    emissions: np.ndarray,
    lengths: list[int],
    transitions: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
) -> list[list[int]]:
    # emissions: [length, batch, tags], transitions: [previous, next], start, stop: [tags]
    best = np.empty(emissions.shape)  # the score of the best path that ends in each tag
    best[0], moves = start + emissions[0], transitions.astype(np.float64)
    for word in range(1, len(best)):
        best[word] = (best[word - 1, :, :, None] + moves).max(axis=1) + emissions[word]
    paths, last = np.zeros(best.shape[:2], int), np.array(lengths)[:, None] - 1
    onward = np.zeros(best.shape[1:])  # [batch, tags]: from each tag to the chosen next one
    for word in reversed(range(len(best))):
        paths[word] = (best[word] + np.where(word == last, stop, onward)).argmax(axis=1)
        onward = moves.T[paths[word]]
    return [path[:length] for path, length in zip(paths.T.tolist(), lengths, strict=True)]


def marginal_scores(
    emissions: np.ndarray, transitions: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """The log of the summed weight of all paths through each tag: [words, tags]."""
    before, after = [start], [stop]
    for earlier, later in zip(emissions[:-1], emissions[:0:-1], strict=True):
        before.append(np.logaddexp.reduce((before[-1] + earlier)[:, None] + transitions, axis=0))
        after.append(np.logaddexp.reduce(transitions + after[-1] + later, axis=1))
    return np.asarray(np.array(before) + emissions + np.array(after[::-1]))
