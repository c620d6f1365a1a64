"""LAS against words a second."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from elit_bert.reproduce.report.plots import BLUE, RED


class Point(NamedTuple):
    name: str
    is_ours: bool
    words_a_second: float
    las: float | None  # None for a peer that was only timed


def draw(points: Sequence[Point], path: Path) -> None:
    figure = Figure((9, 5), layout="constrained")
    axes = figure.add_subplot()
    marks = iter("osD^vP*Xp<>h")
    for name, is_ours, rate, las in points:
        colour = BLUE if is_ours else RED
        if las is None:
            axes.axvline(rate, color=colour, linestyle=":", label=name)
        else:
            axes.plot(rate, las, next(marks), color=colour, markersize=8, label=name)
    axes.set(xscale="log", xlabel="words a second", ylabel="LAS on the EWT test file")
    axes.set_xticks([500, 1000, 2000, 5000, 10_000, 20_000, 50_000])
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", fontsize=9, frameon=False)
    figure.savefig(path, dpi=100, metadata={"Software": None})
