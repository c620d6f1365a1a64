"""Make every word of a graph reachable from the root, as enhanced UD demands."""

from collections.abc import Container, Sequence


def tree_edges_needed(
    graph: Sequence[Sequence[int]], tree: Sequence[int], fixed: Container[int] = ()
) -> list[int]:
    """The words that must get their tree edge; those in `fixed` cannot.

    `graph` has each word's heads and `tree` its head. Going down the tree adds few edges,
    since each one may connect many words.
    """
    in_graph: list[list[int]] = [[] for _ in range(len(tree) + 1)]  # each node's dependents
    in_tree: list[list[int]] = [[] for _ in in_graph]
    for word, (heads, head) in enumerate(zip(graph, tree, strict=True), start=1):
        in_tree[head].append(word)
        for each in heads:
            in_graph[each].append(word)
    reached: set[int] = set()
    needed, top_down = [], [0]
    for word in top_down:
        top_down += in_tree[word]
        if word in reached or word in fixed:
            continue
        if word and tree[word - 1] not in graph[word - 1]:
            needed.append(word)
        waiting = [word]
        while waiting:
            reached.add(node := waiting.pop())
            waiting += [dependent for dependent in in_graph[node] if dependent not in reached]
    return needed
