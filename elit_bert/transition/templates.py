"""Zhang and Nivre's (2011) feature templates, as 64-bit keys of parser states.

Theirs are for the arc-eager system, whose arcs join the stack's top and the buffer's front. In
the arc-standard system those are s1 and s0, so their N1 and N2 are b0 and b1. Neither word has
a head yet, so s2 and s3, its likeliest ancestors, stand in for those of s1.
"""

import numpy as np

from elit_bert.storage.compiled import compiled
from elit_bert.transition import systems
from elit_bert.transition.systems import BELOW, LEFT_COUNT, STACK, Store

_DESCENDANTS = ("l", "l2", "r", "r2", "ll", "rr")
_CHILDREN = [f"{parent}{child}" for parent in ("s0", "s1") for child in _DESCENDANTS]
_POSITIONS = ["s0", "s1", "s2", "s3", "b0", "b1", "b2", "b3", *_CHILDREN]
_NODE_FACTS = ("left_count", "right_count", "left_labels", "right_labels")
_RANKS = 4
# The order in which `_atoms` writes them.
_ATOMS = [
    *(f"{position}.{kind}" for kind in ("w", "t") for position in _POSITIONS),
    *(f"{child}.label" for child in _CHILDREN),
    *(f"{position}.{fact}" for position in ("s0", "s1") for fact in _NODE_FACTS),
    "distance",
    *(f"candidate{rank}" for rank in range(_RANKS)),
    *(f"gap{rank}" for rank in range(_RANKS)),
]
_ATOM_COUNT = len(_ATOMS)


def _parsing_templates() -> list[str]:
    outer = [f"{parent}{child}" for parent in ("s0", "s1") for child in _DESCENDANTS[:4]]
    singles = [t for p in ("s1", "s0", "b0", "b1") for t in (f"{p}.w", f"{p}.t", f"{p}.w {p}.t")]
    singles += [f"{p}.{kind}" for p in ("s2", "s3", *outer) for kind in ("w", "t")]
    singles += [f"{child}.label" for child in outer]
    pairs = [
        *("s1.w s1.t s0.w s0.t", "s1.w s1.t s0.w", "s1.w s0.w s0.t", "s1.w s1.t s0.t"),
        *("s1.t s0.w s0.t", "s1.w s0.w", "s1.t s0.t", "s0.t b0.t"),
    ]
    triples = [
        *("s0 b0 b1", "s1 s0 b0", "s2 s1 s0", "s1 s1l s0", "s1 s1r s0", "s1 s0 s0l", "s1 s0 s0r"),
        *("s1 s1l s1l2", "s1 s1r s1r2", "s3 s2 s1", "s0 s0l s0l2", "s0 s0r s0r2"),
    ]
    near = ("s1.w", "s1.t", "s0.w", "s0.t")
    return [
        *singles,
        *pairs,
        *(" ".join(f"{position}.t" for position in triple.split()) for triple in triples),
        *(f"distance {atoms}" for atoms in (*near, "s1.w s0.w", "s1.t s0.t")),
        *(f"{atom} {atom[:2]}.{fact}" for atom in near for fact in _NODE_FACTS),
    ]


def compile_templates(is_integrated: bool) -> np.ndarray:
    """[templates, 4]: the atoms of each, then -1. Bohnet and Nivre's serve the tag's choice."""
    templates = _parsing_templates()
    for rank in range(_RANKS if is_integrated else 0):
        tag = f"candidate{rank}"
        templates += [f"{tag} gap{rank}", f"{tag} gap{rank} s0.t", f"{tag} candidate0 b1.t"]
    compiled = np.full((len(templates), 4), -1, np.int32)
    for row, template in zip(compiled, map(str.split, templates), strict=True):
        row[: len(template)] = [_ATOMS.index(atom) for atom in template]
    return compiled


@compiled()
def state_keys(
    templates: np.ndarray,
    store: Store,
    chosen: np.ndarray,
    words: np.ndarray,  # [tokens]
    chances: np.ndarray,  # [tokens, k], of the candidate tags
) -> np.ndarray:
    """Return [states, templates]."""
    tokens, tags, labels = systems.read_positions(store, chosen)
    keys, atoms = np.empty((len(chosen), len(templates)), np.int64), np.zeros(_ATOM_COUNT, np.int64)
    for row, state in enumerate(chosen):
        _atoms(atoms, store, state, tokens[row], tags[row], labels[row], words, chances)
        for number in range(len(templates)):
            key = np.int64(number + 1)
            for slot in range(templates.shape[1]):
                atom = templates[number, slot]
                if atom >= 0:
                    key = (key ^ (key >> 29)) * 0x2545F4914F6CDD1D + atoms[atom]
            keys[row, number] = key
    return keys


@compiled()
def _atoms(
    atoms: np.ndarray,
    store: Store,
    state: int,
    tokens: np.ndarray,
    tags: np.ndarray,
    labels: np.ndarray,
    words: np.ndarray,
    chances: np.ndarray,
) -> None:
    for position, token in enumerate(tokens):
        atoms[position], atoms[len(tokens) + position] = words[token], tags[position]
    at = 2 * len(tokens)
    for label in labels:
        atoms[at], at = label, at + 1
    top = store.states[state, STACK]
    for node in (top, store.nodes[top, BELOW]):
        for fact in range(4):
            atoms[at], at = store.nodes[node, LEFT_COUNT + fact], at + 1
    distance = tokens[0] - tokens[1] if tokens[1] >= systems.FIRST_WORD else 0
    atoms[at] = max(-1, distance) if distance < 5 else 5 if distance < 10 else 6
    front = tokens[systems.FIRST_BUFFER]
    for rank in range(min(_RANKS, chances.shape[1])):
        atoms[at + 1 + rank] = store.candidates[front, rank]
        # The best tag's own probability, and each other's distance from it, in tenths.
        gap = chances[front, 0] - (chances[front, rank] if rank else 0)
        atoms[at + 1 + _RANKS + rank] = int(10 * gap)
