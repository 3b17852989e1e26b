"""Draws a study's plots."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from . import traffic
from .figures import COLOURS, MARKERS, SHARED, grouped, make_panels, save, set_style
from .predict import Prediction
from .table import Row

MOST_TICKS = 6


@dataclass(frozen=True)
class Quantity:
    name: str
    label: str
    value: Callable[[Row], float]
    predicted: Callable[[Prediction], float]
    logarithmic: bool = False
    ideal: Callable[[Row, float], float] | None = None  # of the first row and the growth in ranks
    power: int = 0  # of the multiply's time that it follows, for the error bars

    def errors(self, rows: list[Row]) -> list[list[float]]:
        """How far below and above each value the fastest and the slowest repeat lie."""
        below, above = [], []
        for row in rows:
            value, times = self.value(row), (row.later.seconds_min, row.later.seconds_max)
            ends = [value * (time / row.seconds) ** self.power for time in times]
            below.append(max(value - min(ends), 0))
            above.append(max(max(ends) - value, 0))
        return [below, above]


def _quantities(kind: str, sweeps: bool, predicts: bool) -> list[Quantity]:
    weak = kind == "weak"
    time = Quantity(
        "time",
        "Time (ms)",
        lambda row: 1e3 * row.seconds,
        logarithmic=not weak or predicts,
        ideal=lambda first, growth: 1e3 * first.seconds / (1 if weak else growth),
        predicted=lambda point: 1e3 * point.seconds,
        power=1,
    )
    speedup = Quantity(
        "speedup",
        "Scaled speed-up" if weak else "Speed-up",
        lambda row: row.speedup,
        logarithmic=True,
        ideal=lambda _, growth: growth,
        predicted=lambda point: point.speedup,
        power=-1,
    )
    efficiency = Quantity(
        "efficiency",
        "Efficiency (%)",
        lambda row: 100 * row.efficiency,
        ideal=lambda *_: 100,
        predicted=lambda point: 100 * point.efficiency,
        power=-1,
    )
    rate = Quantity(
        "rate",
        "Products a second (billions)",
        lambda row: row.later.products_per_second / 1e9,
        logarithmic=True,
        predicted=lambda point: point.products / point.seconds / 1e9,
        power=-1,
    )
    fetched = Quantity(
        "fetched",
        "Fetched by all ranks (MB)",
        lambda row: row.bytes_fetched / 1e6,
        logarithmic=predicts,
        predicted=lambda point: point.bytes_fetched / 1e6,
    )
    imbalance = Quantity(
        "imbalance",
        "Products, most / mean",
        lambda row: row.imbalance,
        ideal=lambda *_: 1,
        predicted=lambda point: point.imbalance,
    )
    return [time, *([speedup, efficiency] if sweeps else []), rate, fetched, imbalance]


def _sweeps_ranks(points: Sequence[Row | Prediction]) -> bool:
    return len({point.ranks for point in points}) > 1


def _draw_measured(panel: Axes, series: list[Row], quantity: Quantity, style: int) -> Artist:
    colour, marker = COLOURS[style % len(COLOURS)], MARKERS[style % len(MARKERS)]
    if quantity.logarithmic:
        series = [row for row in series if quantity.value(row) > 0]
    ranks, values = [row.ranks for row in series], [quantity.value(row) for row in series]
    if quantity.ideal:
        ideal = [quantity.ideal(series[0], count / ranks[0]) for count in ranks]
        own = colour if quantity.name == "time" else "0.5"
        panel.plot(ranks, ideal, color=own, linestyle=":", linewidth=0.9, zorder=1)
    panel.plot(ranks, values, color=colour)
    if quantity.power and series:
        panel.errorbar(ranks, values, quantity.errors(series), fmt="none", color=colour, capsize=2)
    faces = ["white" if row.shared else colour for row in series]
    panel.scatter(
        ranks, values, 18, faces, marker=marker, edgecolors=colour, zorder=3, clip_on=False
    )
    return Line2D([], [], color=colour, marker=marker, markersize=4)


def _draw_predicted(
    panel: Axes, series: list[Prediction], quantity: Quantity, style: int
) -> Artist:
    colour, value = COLOURS[style % len(COLOURS)], quantity.predicted
    shown = [point for point in series if value(point) > 0 or not quantity.logarithmic]
    ranks = [point.ranks for point in shown]
    panel.plot(ranks, [value(point) for point in shown], color=colour, linestyle="--", linewidth=1)
    return Line2D([], [], color=colour, linestyle="--")


def _label_axes(panel: Axes, ranks: list[int], quantity: Quantity) -> None:
    panel.set_xscale("log", base=2)
    ticks = ranks[::-1][:: -(-len(ranks) // MOST_TICKS)]
    panel.set_xticks(ticks, [str(count) for count in ticks])
    panel.set(xlabel="Ranks", ylabel=quantity.label)
    if quantity.logarithmic and panel.dataLim.ymax > 0:
        panel.set_yscale("log")
        low, high = panel.get_ylim()
        if quantity.name == "speedup" and high / low >= 4 and low > 0.1:
            panel.yaxis.set_major_locator(ticker.LogLocator(base=2 if high / low < 200 else 4))
        elif high / low < 4:
            panel.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
        else:
            steps = (1.0, 2.0, 5.0) if high / low < 1000 else (1.0,)
            panel.yaxis.set_major_locator(ticker.LogLocator(subs=steps))
        panel.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    else:
        panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
    panel.minorticks_off()


def _plot_lines(
    rows: list[Row], predictions: list[Prediction], quantity: Quantity, stem: Path
) -> None:
    """A panel for each case and a line for each variant; without variants, one panel of cases."""
    points: list[Row | Prediction] = [*rows, *predictions]
    varies = len({point.variant for point in points}) > 1
    groups = grouped(points, lambda point: point.case if varies else "")

    def series_name(point: Row | Prediction) -> str:
        return point.variant if varies else point.case

    names = list(grouped(points, series_name))
    figure, panels = make_panels(list(groups))
    lines: dict[str, Artist] = {}
    for panel, group in zip(panels, groups.values()):
        for name, series in grouped(group, series_name).items():
            style = names.index(name)
            if foreseen := [point for point in series if isinstance(point, Prediction)]:
                lines.setdefault(name, _draw_predicted(panel, foreseen, quantity, style))
            if measured := [point for point in series if isinstance(point, Row)]:
                lines[name] = _draw_measured(panel, measured, quantity, style)
        _label_axes(panel, sorted({point.ranks for point in points}), quantity)
    legend = [(line, name) for name, line in lines.items()]
    if predictions:
        legend.append((Line2D([], [], color="0.2", linestyle="--"), "predicted, not measured"))
    if quantity.ideal and rows:
        legend.append((Line2D([], [], color="0.5", linestyle=":"), "ideal"))
    if any(row.shared for row in rows):
        hollow = Line2D([], [], color="0.2", marker="o", markersize=4, mfc="white", linestyle="")
        legend.append((hollow, SHARED))
    save(figure, legend, stem)


def _plot_bars(
    rows: list[Row],
    label: str,
    parts: Callable[[Row], dict[str, float]],
    stem: Path,
    quantity: Quantity | None = None,
) -> None:
    """Stacks each row's parts. The bars are the rank counts, or the variants if there is one."""
    by_ranks = _sweeps_ranks(rows)
    groups = grouped(rows, lambda r: ", ".join(filter(None, [r.case, by_ranks * r.variant])))
    names = list(dict.fromkeys(name for row in rows for name in parts(row)))
    drawn = [name for name in names if any(parts(row).get(name) for row in rows)]
    colours = {name: COLOURS[names.index(name) % len(COLOURS)] for name in drawn}
    figure, panels = make_panels(list(groups), 2.2 if by_ranks else 2.8)
    for panel, group in zip(panels, groups.values()):
        tops = [0.0] * len(group)
        for name in drawn:
            heights = [parts(row).get(name, 0.0) for row in group]
            panel.bar(range(len(group)), heights, 0.7, bottom=tops, color=colours[name])
            tops = [top + height for top, height in zip(tops, heights)]
        if quantity and quantity.power:
            errors = quantity.errors(group)
            panel.errorbar(range(len(group)), tops, errors, fmt="none", color="0.2", capsize=2)
            tops = [top + above for top, above in zip(tops, errors[1])]
        ticks = [f"{r.ranks if by_ranks else r.variant}{'*' * r.shared}" for r in group]
        panel.set_xticks(range(len(group)), ticks)
        panel.set_ylim(0, 1.05 * max(tops) or 1)
        panel.set(xlabel="Ranks" if by_ranks else f"Ranks: {group[0].ranks}", ylabel=label)
        if not by_ranks:
            panel.set_xticklabels(ticks, rotation=40, ha="right", rotation_mode="anchor")
    legend: list[tuple[Artist, str]] = [(Patch(color=colours[n]), n) for n in drawn if n]
    if any(row.shared for row in rows):
        legend.append((Line2D([], [], color="0.2", marker=(5, 2, 0), ms=4, ls=""), SHARED))
    save(figure, legend, stem)


def _plot_as_bars(rows: list[Row], quantity: Quantity, stem: Path) -> None:
    _plot_bars(rows, quantity.label, lambda row: {"": quantity.value(row)}, stem, quantity)


def _phases(row: Row) -> dict[str, float]:
    return {name: 1e3 * seconds for name, seconds in row.phases.items()}


def _product(row: Row) -> dict[str, float]:
    return {"multiply": 1e3 * row.seconds, "prepare": 1e3 * row.later.prepare_seconds}


def _job(row: Row) -> dict[str, float]:
    job = row.later
    parts = {
        "multiply": row.seconds,
        "prepare": job.prepare_seconds,
        "read": job.read_seconds,
        "write": job.write_seconds,
    }
    return parts | {"start and repeats": max(job.total_seconds - sum(parts.values()), 0)}


def write_all(rows: list[Row], predictions: list[Prediction], kind: str, folder: Path) -> list[str]:
    """Returns the names of the plots."""
    set_style()
    sweeps = _sweeps_ranks([*rows, *predictions])
    quantities = _quantities(kind, sweeps, bool(predictions)) if sweeps or rows else []
    for quantity in quantities:
        if sweeps:
            _plot_lines(rows, predictions, quantity, folder / quantity.name)
        else:
            _plot_as_bars(rows, quantity, folder / quantity.name)
    names = [quantity.name for quantity in quantities]
    if rows:
        _plot_bars(rows, "Mean time of a rank (ms)", _phases, folder / "phases")
        _plot_bars(rows, "Time of one product (ms)", _product, folder / "prepare")
        _plot_bars(rows, "Time of the whole job (s)", _job, folder / "job")
        names += ["phases", "prepare", "job"]
    if any(row.traffic for row in rows):
        traffic.plot(rows, folder / "traffic")
        names.append("traffic")
    return names
