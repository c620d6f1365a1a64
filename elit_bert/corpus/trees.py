"""The shape of a sentence's heads."""

from elit_bert.corpus.sentence import Sentence


def tree_fault(sentence: Sentence, several_roots: bool = False) -> str | None:
    """Say why the given heads cannot be part of a tree, if they cannot."""
    heads = [None, *(token.head for token in sentence)]
    if heads.count(0) > 1 and not several_roots:
        roots = ", ".join(str(word) for word, head in enumerate(heads) if head == 0)
        return f"it has several roots (words {roots})"
    visited_from = [0] * len(heads)
    for start in range(1, len(heads)):
        word: int | None = start
        while word and not visited_from[word]:
            visited_from[word] = start
            word = heads[word]
        if word and visited_from[word] == start:
            return f"its heads form a cycle through word {word}"
    return None


def is_projective(sentence: Sentence) -> bool:
    """Whether no two arcs of a whole tree cross, the root's included."""
    arcs = [sorted((word, token.head or 0)) for word, token in enumerate(sentence, start=1)]
    open_ends: list[int] = []
    for start, end in sorted(arcs, key=lambda arc: (arc[0], -arc[1])):
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if open_ends and open_ends[-1] < end:
            return False
        open_ends.append(end)
    return True
