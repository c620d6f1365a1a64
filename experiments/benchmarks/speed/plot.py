"""Plot LAS against words a CPU second."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from elit_bert.reproduce.figures import BLUE, RED


class Point(NamedTuple):
    """One parser's speed and LAS."""

    name: str
    is_ours: bool
    words_a_second: float
    las: float


def draw(points: Sequence[Point], path: Path) -> None:
    """Save the plot as a PNG file."""
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.add_subplot()
    for name, is_ours, rate, las in points:
        axes.plot(rate, las, "o" if is_ours else "s", color=BLUE if is_ours else RED, markersize=8)
        axes.annotate(name, (rate, las), (0, 9), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="words a CPU second", ylabel="LAS on the EWT test file")
    axes.margins(0.3, 0.15)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=100, metadata={"Software": None})
