"""Which of BERT's layers and pieces make a word's vector."""

import re
from typing import NamedTuple

from elit_bert.errors import InputError

POOLINGS = ("average", "last")
UNPOOLED = "none"  # For fine-tuning: every piece of every window, with its [CLS] and [SEP].


class View(NamedTuple):
    layers: tuple[int, ...]  # counted from 1; their outputs are averaged
    pooling: str  # the average of a word's pieces, or the last piece


def parse_view(layers: str, pooling: str, depth: int) -> View:
    """Read `last`, `middle`, `inner`, `upper`, or numbers and ranges: `8`, `-2`, `5-8`, `4,8`."""
    if pooling not in POOLINGS:
        raise InputError(f"unknown pooling {pooling!r}; choose from {', '.join(POOLINGS)}")
    if layers == "last":
        return View((depth,), pooling)
    if layers == "middle":  # The middle third, where syntax is strongest: 5 to 8 of 12.
        return View(tuple(range(depth // 3 + 1, depth - depth // 3 + 1)), pooling)
    if layers == "inner":  # All but a sixth at each end, which serves tags too: 3 to 10 of 12.
        return View(tuple(range(depth // 6 + 1, depth - depth // 6 + 1)), pooling)
    if layers == "upper":  # The top two thirds, which know most of names: 5 to 12 of 12.
        return View(tuple(range(depth // 3 + 1, depth + 1)), pooling)
    chosen: set[int] = set()
    for part in layers.replace(" ", "").split(","):
        first = last = 0
        if re.fullmatch(r"-[0-9]+", part):
            first = last = depth + 1 + int(part)
        elif match := re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", part):
            first, last = int(match[1]), int(match[2] or match[1])
        if not 1 <= first <= last <= depth:
            raise InputError(
                f"cannot use layers {layers!r}: give last, middle, inner, upper, or numbers and "
                f"ranges from 1 to {depth}, such as 1-{depth} or -1"
            )
        chosen.update(range(first, last + 1))
    return View(tuple(sorted(chosen)), pooling)
