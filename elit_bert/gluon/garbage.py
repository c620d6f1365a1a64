"""Free the weights of dropped networks.

Gluon's blocks refer to themselves, so only Python's collector frees them. It goes by the number
of objects, not by their size, and would let many models pile up first.
"""

import gc
import math
import weakref

from elit_bert.gluon.backend import HybridBlock, named_parameters
from elit_bert.parallel.threads import release_memory

_WORTH_COLLECTING = 1_000_000  # weights; a collection takes about a tenth of a second
_dropped: list[int] = []


def note_when_dropped(owner: object, network: HybridBlock) -> None:
    weights = sum(math.prod(each.shape) for each in named_parameters(network).values())
    weakref.finalize(owner, _dropped.append, weights)


def collect_dropped() -> None:
    if sum(_dropped) >= _WORTH_COLLECTING:
        gc.collect()
        _dropped.clear()
        release_memory()
