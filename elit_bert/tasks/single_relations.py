"""Relations that a head has only once, such as its subject, and labels that respect them.

A parser scores each arc's label by itself, so it may give one verb two subjects. The training data
shows which relations are single. Labels that exclude each other, such as `nsubj`, `nsubj:pass` and
`csubj`, make one group.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK
from elit_bert.tasks.base import softmax

SINGLE_RELATIONS = "single relations"  # their key among a model's labels
_SINGLE, _REPEATED = "\tsingle", "\trepeated"  # follows a label in such an entry

_MOST_REPEATED = 0.005  # the share of a relation's heads that may repeat it, as by mistake
_LEAST_HEADS = 100  # Fewer heads say too little about a relation.
_BEAM = 64  # So many sets of used groups cover every choice among six groups.


def collect_single_relations(sentences: Sequence[Sentence]) -> list[str]:
    """List the labels that practically no head has twice, and those that heads do repeat.

    The latter overrule the single relations of a model that training goes on from.
    """
    families: dict[str, list[Counter[str]]] = defaultdict(list)  # the labels under each head
    for sentence in sentences:
        siblings: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        for token in sentence:
            if token.head and token.deprel != BLANK:
                siblings[token.head, _family(token.deprel)][token.deprel] += 1
        for (_, family), labels in siblings.items():
            families[family].append(labels)
    entries = []
    for heads in families.values():
        group: list[str] = []
        uses = Counter(label for labels in heads for label in labels)
        for label in sorted(uses, key=lambda label: (-uses[label], label)):
            repeats = sum(
                labels[label] > 1 or any(other in labels for other in group)
                for labels in heads
                if label in labels
            )
            if repeats > _MOST_REPEATED * uses[label]:
                entries.append(label + _REPEATED)
            elif group or uses[label] >= _LEAST_HEADS:  # A rare one may join, as `csubj:pass` does.
                group.append(label)
                entries.append(label + _SINGLE)
    return sorted(entries)


def _family(label: str) -> str:
    """Return a label's relation without its subtype. Nominal and clausal subjects are one."""
    return label.split(":")[0].replace("csubj", "nsubj")


class SingleRelations:
    """Chooses the best labels with which no head has two of one group."""

    def __init__(self, entries: Sequence[str], labels: Sequence[str]) -> None:
        """Take the `entries` of `collect_single_relations`, and the `labels` that are scored."""
        stored = set(entries)
        single = [n for n in labels if n + _SINGLE in stored and n + _REPEATED not in stored]
        groups = sorted(set(map(_family, single)))
        # Groups are numbered from 1. A label of group 0 may be repeated.
        self._group_of = {label: 1 + groups.index(_family(label)) for label in single}
        self._groups = np.array([self._group_of.get(label, 0) for label in labels])  # [labels]
        self._count = len(groups) + 1

    def best_labels(
        self,
        scores: np.ndarray,
        heads: np.ndarray,
        given: Mapping[int, str],
        arc_chance: Callable[[int], float],
    ) -> np.ndarray:
        """Return the index of each arc's label.

        Where siblings conflict, they get the labels with which most of them are expected to be
        right. So of two subjects, the one whose arc is doubtful gives way.

        Args:
            scores: [arcs, labels].
            heads: A number for each arc's head, which only its siblings share: [arcs].
            given: The labels that are known, by their arc. They use up their group.
            arc_chance: Returns the probability of an arc, by its index.
        """
        labels = scores.argmax(axis=1)  # [arcs]
        groups = self._groups[labels]
        groups[list(given)] = [self._group_of.get(label, 0) for label in given.values()]
        slots = np.sort((heads.astype(np.int64) * self._count + groups)[groups > 0])
        repeated = slots[1:][slots[1:] == slots[:-1]]
        for head in set((repeated // self._count).tolist()):
            siblings = np.flatnonzero(heads == head).tolist()
            used = frozenset(int(groups[arc]) for arc in siblings if arc in given)
            free = [arc for arc in siblings if arc not in given]
            if not free:
                continue
            gains = softmax(scores[free].astype(np.float64)) * np.vstack(
                list(map(arc_chance, free))
            )
            labels[free] = self._search(gains, used - {0}) or labels[free]
        return np.asarray(labels)

    def _search(self, gains: np.ndarray, used: frozenset[int]) -> list[int]:
        """Return the best labels of siblings, [siblings, labels], or none if there is no way."""
        # For each set of used groups: the best sum of gains so far, and its labels.
        beam: dict[frozenset[int], tuple[float, list[int]]] = {used: (0.0, [])}
        for of_arc in gains:
            options, following = (
                self._options(of_arc),
                dict[frozenset[int], tuple[float, list[int]]](),
            )
            for taken, (total, labels) in beam.items():
                for group, (gain, label) in options.items():
                    after = taken | {group} if group else taken
                    is_better = after not in following or total + gain > following[after][0]
                    if group not in taken and is_better:
                        following[after] = total + gain, [*labels, label]
            beam = dict(heapq.nlargest(_BEAM, following.items(), key=lambda item: item[1][0]))
        return max(beam.values())[1] if beam else []

    def _options(self, gains: np.ndarray) -> dict[int, tuple[float, int]]:
        """Return each group's best gain and label, down to the first that may be repeated."""
        options: dict[int, tuple[float, int]] = {}
        for label in np.argsort(-gains).tolist():
            if 0 in options or not gains[label] > 0:
                break
            options.setdefault(self._groups.item(label), (gains.item(label), label))
        return options
