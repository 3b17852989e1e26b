"""What all plots share. They are sized for a column or the width of a two-column paper."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers tell apart; markers do the same in print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442", "#555555")
MARKERS = "osD^v<>PX"
SHARED = "ranks shared a GPU or a core"
PANELS_ACROSS = 3

Item = TypeVar("Item")


def grouped(rows: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def make_panels(titles: Sequence[str], height: float = 2.2) -> tuple[Figure, list[Axes]]:
    down = math.ceil(len(titles) / PANELS_ACROSS)
    across = math.ceil(len(titles) / down)
    figure = Figure(figsize=(3.4 if across == 1 else 7.0, height * down), layout="constrained")
    panels = [figure.add_subplot(down, across, index + 1) for index in range(len(titles))]
    for panel, title in zip(panels, titles):
        panel.set_title(title)
    return figure, panels


def save(figure: Figure, legend: list[tuple[Artist, str]], stem: Path) -> None:
    if legend:
        handles, labels = zip(*legend)
        columns = 2 if figure.get_figwidth() < 4 else 4
        figure.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns)
    for suffix in (".pdf", ".png"):
        figure.savefig(stem.with_suffix(suffix), dpi=300, bbox_inches="tight")


def set_style() -> None:
    matplotlib.rc("font", size=8)
    matplotlib.rc("axes", titlesize=8, axisbelow=True, grid=True)
    matplotlib.rc("axes.grid", axis="y")
    matplotlib.rc("axes.spines", top=False, right=False)
    matplotlib.rc("grid", color="0.9", linewidth=0.6)
    matplotlib.rc("legend", frameon=False, columnspacing=1.2)
    matplotlib.rc("lines", linewidth=1.2)
    matplotlib.rc("pdf", fonttype=42)  # publishers refuse Type 3 fonts
    matplotlib.rc("text", parse_math=False)  # a dollar sign in a name is text
