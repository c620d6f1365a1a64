"""The exact maximum spanning tree with one root, in quadratic time and without recursion.

This is Chu-Liu-Edmonds with root arcs treated as infinitely costly. Every node then prefers
an arc from another word, so contraction goes on until one node is left, and only that node
takes an arc from the root. Giving all root arcs the same cost changes no ranking among
single-root trees, so the result is the best of them.
"""

import numpy as np
from numba import njit


@njit(cache=True)
def best_tree(scores: np.ndarray) -> np.ndarray:
    # scores: [dependent, head], where 0 is the root -> heads of words 1 to n: [words]
    size = len(scores)
    # Nodes below `size` are words; each contracted cycle becomes one more node.
    incoming = np.empty((2 * size, size))  # the best gain of an arc from each word into the node
    entry = np.empty((2 * size, size), np.int32)  # the word at which that arc enters
    for word in range(size):
        for head in range(size):
            incoming[word, head], entry[word, head] = scores[word, head], word
    chosen = np.zeros(2 * size, np.int64)  # each node's head; the last node keeps the root
    inside = np.zeros(2 * size, np.int64)  # the cycle that swallowed each node
    node_of = np.arange(size)  # each word's outermost node
    on_path = np.zeros(2 * size, np.bool_)
    path = np.empty(size, np.int64)
    depth, node, nodes = 0, 1, size

    while True:
        path[depth], on_path[node] = node, True
        depth += 1
        for head in range(1, size):
            is_better = chosen[node] == 0 or incoming[node, head] > incoming[node, chosen[node]]
            if node_of[head] != node and is_better:
                chosen[node] = head
        if chosen[node] == 0:
            break
        node = node_of[chosen[node]]
        if on_path[node]:
            first = depth - 1
            while path[first] != node:
                first -= 1
            _contract(path[first:depth], nodes, incoming, entry, chosen, inside, node_of)
            depth, node = first, nodes
            nodes += 1
    return _expand(nodes, size, entry, chosen, inside)


@njit(cache=True)
def _contract(
    cycle: np.ndarray,
    merged: int,
    incoming: np.ndarray,
    entry: np.ndarray,
    chosen: np.ndarray,
    inside: np.ndarray,
    node_of: np.ndarray,
) -> None:
    for member in cycle:
        inside[member] = merged
        for head in range(len(node_of)):
            gain = incoming[member, head] - incoming[member, chosen[member]]
            if member == cycle[0] or gain > incoming[merged, head]:
                incoming[merged, head], entry[merged, head] = gain, entry[member, head]
    for word in range(len(node_of)):
        if inside[node_of[word]] == merged:
            node_of[word] = merged


@njit(cache=True)
def _expand(
    nodes: int, size: int, entry: np.ndarray, chosen: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """From the outside in: an arc into a word replaces the arcs of all cycles around it."""
    heads = np.zeros(size, np.int64)
    replaced = np.zeros(nodes, np.bool_)
    for node in range(nodes - 1, 0, -1):
        if not replaced[node]:
            member = np.int64(entry[node, chosen[node]])
            heads[member] = chosen[node]
            while member != node:
                replaced[member] = True
                member = inside[member]
    return heads[1:]
