"""Draws the bytes that each rank sent to each other one."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib import ticker
from matplotlib.colors import LogNorm

from .figures import grouped, make_panels, save
from .table import Row

# Beyond this many ranks a cell sums several, so that none is too small to be drawn.
MOST_CELLS = 256
MOST_HOSTS_MARKED = 32


def _megabytes(row: Row) -> np.ma.MaskedArray:
    side = min(row.ranks, MOST_CELLS)
    cells = np.zeros((side, side))
    for (sender, receiver), count in row.traffic.items():
        cells[sender * side // row.ranks, receiver * side // row.ranks] += count / 1e6
    return np.ma.MaskedArray(cells, cells == 0)


def plot(rows: list[Row], stem: Path) -> None:
    """A map for each case and variant, on the most ranks that it ran on. All share one scale."""
    series = grouped(
        (row for row in rows if row.traffic),
        lambda row: ", ".join(filter(None, [row.case, row.variant])),
    )
    largest = [group[-1] for group in series.values()]
    maps = [_megabytes(row) for row in largest]
    most = max(cells.max() for cells in maps)
    least = min(most / 10, *(cells.min() for cells in maps))
    scale = LogNorm(least, most)
    figure, panels = make_panels(list(series), 2.7 if len(series) < 3 else 2.2)
    for panel, row, cells in zip(panels, largest, maps):
        end = row.ranks - 0.5
        image = panel.imshow(
            cells, "viridis_r", scale, interpolation="none", extent=(-0.5, end, end, -0.5)
        )
        edges = [r - 0.5 for r in range(1, row.ranks) if row.hosts[r] != row.hosts[r - 1]]
        for edge in edges if len(edges) < MOST_HOSTS_MARKED else []:
            panel.axhline(edge, color="black", linewidth=0.8)
            panel.axvline(edge, color="black", linewidth=0.8)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(ticker.MaxNLocator(5, integer=True, steps=[1, 2, 4, 8]))
        panel.set(xlabel="Receiving rank", ylabel="Sending rank")
        panel.spines[:].set_visible(True)
        panel.grid(visible=False)
    ticks = ticker.LogLocator(subs=(1.0, 2.0, 5.0) if most < 100 * least else (1.0,))
    bar = figure.colorbar(image, ax=panels, ticks=ticks, format="{x:g}", shrink=0.7)
    bar.set_label("Sent (MB)")
    bar.minorticks_off()
    save(figure, [], stem)
