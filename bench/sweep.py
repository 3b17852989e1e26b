"""Varies one thing at a time, and lists where rowgemm is behind cuSPARSE or falls off a cliff.

A cost is the time for each scalar product and entry of C. A cliff is two neighbouring points whose
costs differ by over twice.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import generate
import harness
import numpy as np
from harness import Case, Record, Results, ratio
from sweep_shapes import AXES

STEEPEST = 2
CODES = {"rowgemm": "#0b62a4", "cusparse": "#d97706"}


def write_point(folder: Path, axis: str, point: int, products: int) -> Case:
    a, b = AXES[axis].make(np.random.default_rng(point), products, point)
    name = f"{axis}-{point}"
    generate.write_operands(folder, name, a, b)
    return Case(name, *(str(file.resolve()) for file in harness.operand_files(folder, name)))


def table_row(case: Case, results: Results) -> Record:
    results.expect_same_nnz(case, CODES)
    ours, theirs = (results.of(case, code) for code in CODES)
    work = ours["products"] + ours["nnz"] if ours else 0
    fills = {name: rows for name, rows in ours.get("kernels", {}).items() if "fill." in name}
    return {
        "case": case.name,
        "products": ours.get("products"),
        "nnz_c": ours.get("nnz"),
        "ms": ours.get("ms"),
        "ratio": ratio(theirs.get("ms"), ours.get("ms")),
        "rowgemm_ps": ratio(ours.get("ms"), work / 1e9),
        "cusparse_ps": ratio(theirs.get("ms"), work / 1e9),
        "kernel": max(fills, key=fills.__getitem__, default=None),
    }


def findings(rows: list[Record]) -> list[str]:
    """For the points of one axis."""
    found = [
        f"behind cuSPARSE: {row['case']}, by {1 / row['ratio']:.2f} times"
        for row in rows
        if row["ratio"] and row["ratio"] <= 1
    ]
    for before, row in zip(rows, rows[1:]):
        step = ratio(row["rowgemm_ps"], before["rowgemm_ps"]) or 1
        if not 1 / STEEPEST <= step <= STEEPEST:
            found.append(f"cliff: {row['case']} costs {step:.2f} times {before['case']}")
    return found


def plot(by_axis: dict[str, list[Record]], picture: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 3 * -(-len(by_axis) // 4)), layout="constrained")
    panels = figure.subplots(-(-len(by_axis) // 4), 4, sharey=True, squeeze=False)
    for axes, (name, rows) in zip(panels.flat, by_axis.items()):
        for code, colour in CODES.items():
            costs = [row[f"{code}_ps"] or np.nan for row in rows]
            axes.plot(AXES[name].points, costs, "o-", color=colour, markersize=3, label=code)
        linear = AXES[name].points[-1] <= 100 or AXES[name].points[0] > 100
        axes.set(xlabel=AXES[name].label, xscale="linear" if linear else "log", yscale="log")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supylabel("ps for each product and entry", size="medium")
    panels[0, 0].legend(frameon=False)
    figure.savefig(picture, dpi=110)


def parse() -> argparse.Namespace:
    flags = harness.parser(__doc__)
    flags.add_argument("--only", default=",".join(AXES), help="default: %(default)s")
    flags.add_argument("--products", type=int, default=1 << 23, help="at each point, roughly")
    flags.add_argument("--backend", default="gpu", choices=["gpu", "cpu"])
    flags.add_argument("--alone", action="store_true", help="leave cuSPARSE out")
    flags.add_argument("--picture", type=Path, help="draw the costs in this .png, .svg or .pdf")
    args = flags.parse_args()
    if unknown := set(args.only.split(",")) - set(AXES):
        flags.error(f"there is no axis {min(unknown)!r}; there are {', '.join(AXES)}")
    if args.products < 1 << 16:
        flags.error(f"--products must be at least {1 << 16}")
    return args


def main() -> int:
    args = parse()
    backends = {"rowgemm": args.backend}
    if not args.alone and args.backend != "cpu":
        backends["cusparse"] = "cusparse"
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            pending = {
                axis: [
                    pool.submit(write_point, Path(folder), axis, point, args.products)
                    for point in AXES[axis].points
                ]
                for axis in args.only.split(",")
            }
        cases = {axis: [each.result() for each in points] for axis, points in pending.items()}
        steps: list[Record] = []
        for variant, backend in backends.items():
            steps.append({"context": {"backend": backend}})
            for points in cases.values():
                steps += [step for case in points for step in (case.step(), {"variant": variant})]
        results = harness.measure(args, steps, quiet=not args.log)

    by_axis = {axis: [table_row(case, results) for case in cases[axis]] for axis in cases}
    status = harness.report(
        args, [r for rows in by_axis.values() for r in rows], [], results.errors
    )
    found = [line for rows in by_axis.values() for line in findings(rows)]
    print("\n".join(found) or "no cliff, and no point behind cuSPARSE")
    if args.picture:
        plot(by_axis, args.picture)
    return status


if __name__ == "__main__":
    sys.exit(main())
