"""Turns the reports of a study into one table."""

from __future__ import annotations

import csv
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from .study import Point, Study, StudyError


@dataclass(frozen=True)
class Row:
    """The fields are the CSV file's columns."""

    case: str
    variant: str
    ranks: int
    backend: str
    transport: str
    partition: str
    shared_gpu: bool
    shared_cores: bool
    rows: int
    nnz: int
    products: int
    batches: int
    seconds: float
    speedup: float
    efficiency: float
    imbalance: float
    bytes_fetched: int
    peak_bytes: int
    phases: dict[str, float]

    @property
    def shared(self) -> bool:
        return self.shared_gpu or self.shared_cores


def _row(point: Point, report: dict[str, Any]) -> Row:
    return Row(
        case=point.case,
        variant=point.variant,
        ranks=report["ranks"],
        backend=report["backend"],
        transport=report["transport"],
        partition=report["partition"],
        shared_gpu=report["shared_gpu"],
        shared_cores=report["shared_cores"],
        rows=report["rows"],
        nnz=report["nnz"],
        products=report["products"],
        batches=report["batches"],
        seconds=report["multiply_seconds"],
        speedup=1.0,
        efficiency=1.0,
        imbalance=report["imbalance"],
        bytes_fetched=report["bytes_fetched"],
        peak_bytes=report["peak_bytes"],
        phases={name: times["mean"] for name, times in report["phases"].items()},
    )


def _against(base: Row, row: Row, kind: str) -> Row:
    """Weak scaling compares rates, since a matrix seldom grows by exactly the wanted factor."""
    work = row.products / base.products if kind == "weak" and base.products else 1.0
    speedup = work * base.seconds / row.seconds
    return replace(row, speedup=speedup, efficiency=speedup * base.ranks / row.ranks)


def collect(study: Study, results: Path) -> list[Row]:
    """Speed-up is over the finished point with the fewest ranks of the same case and variant."""
    rows = []
    bases: dict[tuple[str, str], Row] = {}
    for point in study.points:
        report = point.report(results)
        if not report:
            continue
        path = point.file(results, ".json")
        try:
            row = _row(point, report)
        except (KeyError, TypeError) as error:
            raise StudyError(f"{path} is damaged ({error}): delete it and run again") from None
        if row.ranks != point.ranks:
            raise StudyError(
                f"{path} is from {row.ranks} rank(s), not {point.ranks}: the launcher does not "
                "match the MPI that rowgemm was built with. Mend that and run again"
            )
        rows.append(_against(bases.setdefault((row.case, row.variant), row), row, study.kind))
    return rows


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, float):
        return f"{value:.6g}"
    # A spreadsheet would run such a name as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def write_csv(rows: list[Row], path: Path) -> None:
    records = [asdict(row) for row in rows]
    for record in records:
        record.update({f"{name}_seconds": time for name, time in record.pop("phases").items()})
    columns = list(dict.fromkeys(column for record in records for column in record))
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in r.items()} for r in records)


def summary(rows: list[Row], planned: int) -> str:
    names = [" ".join(filter(None, [row.case, row.variant])) for row in rows]
    width = max(len(name) for name in [*names, "case"])
    lines = [f"{'case':{width}}  ranks     seconds  speed-up  efficiency  imbalance"]
    for name, row in zip(names, rows):
        sharing = "  shared a GPU" * row.shared_gpu + "  shared cores" * row.shared_cores
        lines.append(
            f"{name:{width}}  {row.ranks:5}  {row.seconds:10.4g}  {row.speedup:8.2f}  "
            f"{row.efficiency:10.0%}  {row.imbalance:9.2f}{sharing}"
        )
    if len(rows) < planned:
        lines.append(f"{planned - len(rows)} of {planned} points have not finished.")
    return "\n".join(lines)
