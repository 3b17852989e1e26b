"""What the benchmarks share: naming cases, running measure.c, and printing tables."""

from __future__ import annotations

import argparse
import csv
import importlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Record = dict[str, Any]
T = TypeVar("T")

# The functions of structures.py and applications.py.
SETS = {
    "generated": (
        *("poisson2d", "poisson3d", "stencil27", "elasticity", "tetmesh", "amg_ap", "amg_rap"),
        *("uniform", "social", "web", "clusters", "overlap"),
    ),
    "applications": (
        *("contract", "design", "gram", "cooccur", "hashed", "twohop", "fields", "aggregate"),
        *("features", "stencil9", "cells"),
    ),
}


def set_of(name: str) -> str:
    if name == "wide_graph":  # has a script of its own
        return "generated"
    return next((key for key, names in SETS.items() if name in names), "real")


def operand_files(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.A.h5", folder / f"{name}.B.h5"


@dataclass(frozen=True)
class Case:
    name: str
    a: str
    b: str

    @property
    def set(self) -> str:
        return set_of(self.name)

    def step(self) -> Record:
        return {"case": self.name, "operands": [self.a, self.b]}


def parser(description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    flags.add_argument("--measure", type=Path, help="another build's bench/measure, to run instead")
    flags.add_argument("--repeat", type=int, default=5, help="timed runs, after one warm-up")
    flags.add_argument("--launcher", default="mpirun -n", help="goes before the number of ranks")
    flags.add_argument("--tsv", type=Path, help="also write the table here")
    flags.add_argument("--log", type=Path, help="append every run, phase and kernel here, as JSON")
    return flags


class Results(dict[tuple[str, str], Record]):
    """The lines that measure.c printed, by case and variant, each with its median as "ms"."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []

    def add(self, line: Record, quiet: bool) -> None:
        label = " ".join(filter(None, [line.get("case"), line.get("variant")]))
        if "seconds" in line:
            line["ms"] = 1e3 * statistics.median(line["seconds"])
            self[line["case"], line["variant"]] = line
            if not quiet:
                print(f"{label}: {line['ms']:.3f} ms", file=sys.stderr, flush=True)
        else:
            self.errors.append(f"{label or 'context'}: {line['error']}")

    def of(self, case: Case, variant: str) -> Record:
        """Empty if the step failed."""
        return self.get((case.name, variant), {})

    def expect_same_nnz(self, case: Case, variants: Iterable[str]) -> None:
        counts = {name: self.of(case, name)["nnz"] for name in variants if self.of(case, name)}
        if len(set(counts.values())) > 1:
            self.errors.append(f"{case.name}: the entry counts differ: {counts}")


def measure(
    args: argparse.Namespace,
    steps: Sequence[Record],
    program: str = "measure",
    ranks: int = 0,
    environment: Mapping[str, str] | None = None,
    quiet: bool = False,
) -> Results:
    """Runs all the steps in one launch, with no launcher if `ranks` is 0."""
    results = Results()
    path = (args.measure or args.build / "bench" / program).absolute()
    if not (path.is_file() and os.access(path, os.X_OK)):
        sys.exit(f"{path} is not a program: build it with make")
    launcher = [*shlex.split(args.launcher), str(ranks)] if ranks else []
    with tempfile.NamedTemporaryFile("w", suffix=".json") as script:
        json.dump([{"repeat": args.repeat, **step} for step in steps], script)
        script.flush()
        command = [*launcher, str(path), script.name]
        variables = {**os.environ, **(environment or {})}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as process:
            for line in process.stdout or []:
                if not line.startswith("{"):
                    print(line, end="", file=sys.stderr)
                    continue
                results.add(json.loads(line), quiet)
                if args.log and not quiet:
                    with args.log.open("a") as log:
                        log.write(line)
    if process.returncode:
        results.errors.append(f"{program} ended with status {process.returncode}")
    return results


def time_calls(work: Callable[[], T], repeat: int) -> tuple[float, T]:
    """The median ms after a warm-up, and the last call's result."""
    result, seconds = work(), []
    for _ in range(repeat):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return 1e3 * statistics.median(seconds), result


def import_package(args: argparse.Namespace) -> Any:
    """The build folder's rowgemm."""
    sys.path.insert(0, str(args.build / "python"))
    return importlib.import_module("rowgemm")


def csr_bytes(rows: int, nnz: int, offset_bytes: int = 8) -> int:
    """With 32-bit columns and f64 values."""
    return (rows + 1) * offset_bytes + nnz * 12


def operand_bytes(case: Case, line: Record) -> int:
    a = csr_bytes(line["rows"], line["nnz_a"])
    return a if case.b == case.a else a + csr_bytes(line["inner"], line["nnz_b"])


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top and bottom else None


def describe_machine(line: Record) -> str:
    return f"{line['backend']} backend, " + (line["gpu"] or f"{line['threads']} threads a rank")


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value)


def geometric_means(rows: Sequence[Record], columns: Iterable[str]) -> list[Record]:
    """One row for each set and one for all. A column with a gap has no mean."""
    sets = sorted({row["set"] for row in rows})
    means = []
    for name in sets + ["all"] * (len(sets) > 1):
        members = [row for row in rows if name in (row["set"], "all")]
        mean: Record = {"case": "geometric mean", "set": name}
        for column in columns:
            values = [row.get(column) or 0 for row in members]
            mean[column] = statistics.geometric_mean(values) if all(values) else None
        means.append(mean)
    return means


def report(
    args: argparse.Namespace, rows: Sequence[Record], means: Sequence[Record], errors: Sequence[str]
) -> int:
    """Prints the table, less its empty columns, and the errors. Returns the exit status."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    columns = [key for key in columns if any(row.get(key) is not None for row in rows)]
    table = [columns] + [[cell(row.get(key)) for key in columns] for row in [*rows, *means]]
    widths = [max(map(len, column)) for column in zip(*table)]
    for line in table:
        cells = [text.rjust(width) for text, width in zip(line, widths)]
        print("  ".join([line[0].ljust(widths[0]), *cells[1:]]) if line else "no results")
    if args.tsv:
        with args.tsv.open("w", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(table[: len(rows) + 1])
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    return 1 if errors else 0


def read_tsv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
