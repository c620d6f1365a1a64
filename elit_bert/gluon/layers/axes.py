"""Names for the rows of weights, so that they can be carried over to a model with more labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from elit_bert.gluon.backend import HybridBlock

Names = Sequence[str]


def name_axes(parameter: Any, *axes: Names) -> None:
    """Say what each index along the parameter's first axes stands for."""
    parameter.axis_names = axes


def name_rows(block: HybridBlock, names: Names) -> None:
    for parameter in block.collect_params().values():
        name_axes(parameter, names)


def carry_over(source: Any, target: Any) -> None:
    """Copy a parameter's value by name. Raises ValueError if an unnamed axis differs."""
    old, new = source.data().asnumpy(), target.data().asnumpy()
    old_axes, new_axes = (getattr(each, "axis_names", ()) for each in (source, target))
    if old.shape[len(old_axes) :] != new.shape[len(new_axes) :]:
        raise ValueError(f"its shape would be {new.shape}, not {old.shape}")
    old_places, new_places = [], []
    for old_names, new_names in zip(old_axes, new_axes, strict=True):
        place = {name: index for index, name in enumerate(old_names)}
        new_places.append([index for index, name in enumerate(new_names) if name in place])
        old_places.append([place[name] for name in new_names if name in place])
    new[np.ix_(*new_places)] = old[np.ix_(*old_places)]
    target.set_data(new)
