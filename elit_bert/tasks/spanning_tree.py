"""The best dependency tree by the scores of arcs: the maximum spanning tree."""

import numpy as np


def best_trees(scores: np.ndarray, lengths: np.ndarray, several_roots: bool = False) -> np.ndarray:
    """Return the best tree of each sentence in a batch.

    In most sentences, the words' best heads make a tree already. Only the others are searched.

    Args:
        scores: [batch, dependent, head], where position 0 is the root.
        lengths: The number of words in each sentence, [batch].
        several_roots: Allow more than one word on the root.

    Returns:
        The heads, [batch, dependent]. The root and the padding get 0.
    """
    positions = np.arange(scores.shape[1])
    is_within = positions <= lengths[:, None]  # [batch, length]
    is_word = is_within & (positions > 0)
    gains = np.where(is_within[:, None, :], scores, -np.inf)
    gains[:, positions, positions] = -np.inf
    heads = gains.argmax(axis=2) * is_word  # [batch, dependent]
    # Each round looks twice as far up the tree. Only a word in or under a cycle misses the root.
    rows, ancestors = np.arange(len(scores))[:, None], heads
    for _ in range(len(positions).bit_length()):
        ancestors = ancestors[rows, ancestors]
    is_faulty = ancestors.any(axis=1)  # [batch]
    if not several_roots:
        is_faulty |= (is_word & (heads == 0)).sum(axis=1) > 1
    for row in np.flatnonzero(is_faulty).tolist():
        size = lengths[row] + 1
        heads[row, 1:size] = best_tree(scores[row, :size, :size], several_roots)
    return np.asarray(heads)


def best_tree(scores: np.ndarray, several_roots: bool = False) -> list[int]:
    """Return the maximum spanning tree, by Chu-Liu-Edmonds in quadratic time."""
    # scores: [dependent, head], where 0 is the root -> the heads of words 1 to n
    gains = scores.astype(np.float64)
    gains[~np.isfinite(gains)] = 0  # A broken network still gets a tree.
    np.fill_diagonal(gains, -np.inf)
    heads = _Contraction(gains).solve()
    if several_roots or heads.count(0) == 1:
        return heads
    # Penalize each root by more than moving its subtree to another word could cost. Every tree
    # with one root pays that once, so their ranking stays.
    gains[:, 0] -= 1 + np.ptp(gains[1:][np.isfinite(gains[1:])])
    return _Contraction(gains).solve()


class _Contraction:
    """The state of Chu-Liu-Edmonds.

    Nodes below `size` are the root and the words. Each contracted cycle is one more node.
    """

    def __init__(self, gains: np.ndarray) -> None:
        self._size, self._gains = len(gains), gains
        self._chosen: list[int] = gains.argmax(axis=1).tolist()  # each node's best head word
        self._outermost = list(range(self._size))  # each word's node
        self._inside: dict[int, int] = {}  # the cycle into which a node was contracted
        # For a cycle: the best gain of an arc from each word, and the word at which it enters.
        self._incoming: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def solve(self) -> list[int]:
        """Return the best heads, with any number of words on the root."""
        rooted = {0}
        for word in range(1, self._size):
            node, path = self._outermost[word], dict[int, None]()  # an ordered set
            while node not in rooted:
                if node in path:
                    cycle = [path.popitem()[0]]
                    while cycle[-1] != node:
                        cycle.append(path.popitem()[0])
                    node = self._contract(cycle)
                path[node] = None
                node = self._outermost[self._chosen[node]]
            rooted.update(path)
        return self._expand() if self._inside else self._chosen[1:]

    def _arcs_into(self, node: int) -> tuple[np.ndarray, np.ndarray]:
        if node < self._size:
            return self._gains[node], np.full(self._size, node)
        return self._incoming[node]

    def _contract(self, cycle: list[int]) -> int:
        merged, words = len(self._chosen), np.arange(self._size)
        gains, entries = map(np.array, zip(*map(self._arcs_into, cycle), strict=True))
        # An arc into a member replaces that member's arc in the cycle.
        gains -= gains.max(axis=1, keepdims=True)  # [members, head]
        best = gains.argmax(axis=0)
        gain, entry = gains[best, words], entries[best, words]
        self._inside |= dict.fromkeys(cycle, merged)
        self._outermost = [self._inside.get(node, node) for node in self._outermost]
        gain[np.array(self._outermost) == merged] = -np.inf
        self._incoming[merged] = gain, entry
        self._chosen.append(int(gain.argmax()))
        return merged

    def _expand(self) -> list[int]:
        """Undo the contractions. An arc into a word replaces the arcs of all cycles around it."""
        heads, replaced = self._chosen[: self._size], set()
        for node in reversed(self._incoming):
            if node in replaced:
                continue
            head = self._chosen[node]
            member = int(self._incoming[node][1][head])
            heads[member] = head
            while member != node:
                replaced.add(member)
                member = self._inside[member]
        return heads[1:]
