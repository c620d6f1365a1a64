"""Tags, labels and features that look like slips of the keyboard."""

from collections import Counter
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from itertools import zip_longest

from elit_bert.corpus.universal import main_relation

_RARE, _RARE_OUTSIDE_UD = 2, 5  # at most so many occurrences
_TIMES_AS_FREQUENT = 20
# Positional tags and lexical labels have many rare members, each a letter from another.
_RARE_IN_OPEN_SET, _RARE_SHARE_IN_OPEN_SET = 5, 0.15
_MOST_COMPARED = 500


def find_typos(counts: Counter[str], universal: Collection[str] = ()) -> dict[str, str | None]:
    """Each suspect, with what may have been meant. `universal` is what UD has in this column."""
    rare = [label for label, count in counts.items() if count <= _RARE and label not in universal]
    is_open = len(rare) > max(_RARE_IN_OPEN_SET, _RARE_SHARE_IN_OPEN_SET * len(counts))
    frequent = counts.most_common(_MOST_COMPARED)
    typos: dict[str, str | None] = {}
    for label in rare:
        for other, count in frequent:
            if count < _TIMES_AS_FREQUENT * counts[label]:
                break
            if _is_slip(label, other, is_open):
                typos[label] = other
                break
    return dict(_outside_ud(counts, universal)) | typos


def _outside_ud(
    counts: Counter[str], universal: Collection[str]
) -> Iterator[tuple[str, str | None]]:
    outside = [label for label in counts if main_relation(label) not in universal]
    if 2 * sum(counts[label] for label in outside) > counts.total():
        return  # The corpus has labels of its own.
    mains = Counter[str]()
    for label in outside:
        mains[main_relation(label)] += counts[label]
    known = {each.lower(): each for each in sorted(universal)}
    for label in outside:
        if mains[main := main_relation(label)] <= _RARE_OUTSIDE_UD:
            slips = [each for each in known if _is_slip(main.lower(), each, is_open=False)]
            near = get_close_matches(main.lower(), slips or known, n=1)
            yield label, known[near[0]] + label.removeprefix(main) if near else None


def _is_slip(label: str, other: str, is_open: bool) -> bool:
    """Another case, or two neighbours swapped. In a closed set, also one wrong character."""
    if label.lower() == other.lower():
        return True
    if abs(len(label) - len(other)) > 1:
        return False
    start = next(n for n, (a, b) in enumerate(zip_longest(label, other)) if a != b)
    ours, theirs = label[start:], other[start:]
    if len(ours) > 1 and ours[1::-1] + ours[2:] == theirs:
        return True
    if is_open or len(label) < 2:
        return False
    # Person=1 beside Person=3, or Case=Ins beside Case=Ine, is no slip.
    is_replaced = ours[1:] == theirs[1:] and "=" not in label[:start]
    return is_replaced or ours[1:] == theirs or ours == theirs[1:]
