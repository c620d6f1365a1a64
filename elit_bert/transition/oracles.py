"""From a tree to the actions that build it. Here words count from 1, and `heads[0]` is unused."""

import numpy as np

from elit_bert.storage.compiled import compiled
from elit_bert.transition.systems import System


@compiled()
def lift(heads: np.ndarray) -> int:
    """Make a tree projective, in place, and return the number of lifts.

    As in SyntaxNet, the deepest non-projective arc moves to the grandparent until none is left.
    """
    lifts = 0
    while True:
        deepest, its_depth = 0, 0
        for word in range(1, len(heads)):
            depth = _depth(heads, word)
            if depth > its_depth and not _is_projective(heads, word):
                deepest, its_depth = word, depth
        if not deepest:
            return lifts
        heads[deepest] = heads[heads[deepest]]
        lifts += 1


@compiled()
def _depth(heads: np.ndarray, word: int) -> int:
    depth = 0
    while word:
        word, depth = heads[word], depth + 1
    return depth


@compiled()
def _is_projective(heads: np.ndarray, word: int) -> bool:
    head = heads[word]
    for between in range(min(word, head) + 1, max(word, head)):
        ancestor = between
        while ancestor and ancestor != head:
            ancestor = heads[ancestor]
        if ancestor != head:
            return False
    return True


@compiled()
def _projective_order(heads: np.ndarray) -> np.ndarray:
    """Each word's place in an in-order walk of the tree."""
    places, placed = np.zeros(len(heads), np.int32), 0
    waiting = [0]  # A negative entry is a word whose children are already listed.
    while waiting:
        word = waiting.pop()
        if word < 0:
            placed += 1
            places[-word] = placed
            continue
        for other in range(len(heads) - 1, 0, -1):
            if other == word or heads[other] == word:
                waiting.append(-word if other == word else other)
    return places


@compiled()
def _count_children(heads: np.ndarray) -> np.ndarray:
    return np.bincount(heads[1:], minlength=len(heads))


@compiled()
def _projective_components(heads: np.ndarray) -> np.ndarray:
    """The top of each word's subtree once all that needs no swap is built."""
    lacking, tops, stack = _count_children(heads), np.arange(len(heads)), [0]
    for word in range(1, len(heads)):
        stack.append(word)
        while len(stack) > 2 and _ready_dependent(heads, lacking, stack):
            dependent = stack.pop(_ready_dependent(heads, lacking, stack))
            lacking[heads[dependent]] -= 1
            tops[tops == dependent] = heads[dependent]
    return tops


@compiled()
def _ready_dependent(heads: np.ndarray, lacking: np.ndarray, stack: list[int]) -> int:
    """-2 or -1, if that one of the top two words is complete and depends on the other; else 0."""
    second, top = stack[-2], stack[-1]
    if second and heads[second] == top and not lacking[second]:
        return -2
    return -1 if heads[top] == second and not lacking[top] else 0


@compiled()
def derive(system: System, heads: np.ndarray, labels: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return the actions. Without swap, the tree must be projective.

    `labels` count from 1, with the root's after the others; `shifts` holds each word's shift.
    Swaps are lazy (Nivre, Kuhlmann and Hall, 2009): they wait for a projective component's end.
    """
    places, components = _projective_order(heads), _projective_components(heads)
    lacking, actions = _count_children(heads), [0][:0]
    stack, buffer = [0], list(range(len(heads) - 1, 0, -1))
    while buffer or len(stack) > 1:
        top, place = stack[-1], _ready_dependent(heads, lacking, stack) if len(stack) > 1 else 0
        if place:
            dependent = stack.pop(place)
            lacking[heads[dependent]] -= 1
            actions.append(system.shifts + labels[dependent] + system.labels * (place == -1))
        elif (
            system.has_swap
            and len(stack) > 2
            and places[top] < places[stack[-2]]
            and not (buffer and components[top] == components[buffer[-1]])
        ):
            buffer.append(stack.pop(-2))
            actions.append(system.shifts)
        else:
            stack.append(buffer.pop())
            actions.append(shifts[stack[-1]])
    return np.array(actions, np.int32)
