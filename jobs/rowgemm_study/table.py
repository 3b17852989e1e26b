"""Turns the reports of a study into one table."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from .study import Point, Study, StudyError


@dataclass(frozen=True)
class Later:
    """The columns that follow the phases. None where an report of version 1.0.0 lacks one."""

    seconds_min: float
    seconds_max: float
    prepare_seconds: float
    read_seconds: float
    write_seconds: float
    total_seconds: float
    products_per_second: float
    algorithm: str
    hosts: int
    bytes_sent: int | None
    bytes_between_hosts: int | None


@dataclass(frozen=True)
class Row:
    """The fields up to `phases` are the CSV file's columns, and so is each phase."""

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
    later: Later
    hosts: list[str]  # of each rank
    traffic: dict[tuple[int, int], int]  # bytes, by sender and receiver

    @property
    def shared(self) -> bool:
        return self.shared_gpu or self.shared_cores


def _later(report: dict[str, Any]) -> Later:
    ranks = report["per_rank"]
    return Later(
        seconds_min=min(*report["repeat_seconds"], report["multiply_seconds"]),
        seconds_max=max(*report["repeat_seconds"], report["multiply_seconds"]),
        prepare_seconds=report["prepare_seconds"],
        read_seconds=report["read_seconds"],
        write_seconds=report["write_seconds"],
        total_seconds=report["total_seconds"],
        products_per_second=report["products"] / report["multiply_seconds"],
        algorithm=report.get("algorithm", "fetch"),
        hosts=len({rank["host"] for rank in ranks}),
        bytes_sent=sum(rank["bytes_sent"] for rank in ranks) if "bytes_sent" in ranks[0] else None,
        bytes_between_hosts=report.get("bytes_between_hosts"),
    )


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
        later=_later(report),
        hosts=[rank["host"] for rank in report["per_rank"]],
        traffic={
            (sender, int(receiver)): count
            for sender, rank in enumerate(report["per_rank"])
            for receiver, count in rank.get("sent_to", {}).items()
        },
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
        except (LookupError, TypeError, ValueError, ZeroDivisionError, AttributeError) as error:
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


def record_of(row: Row) -> dict[str, object]:
    fixed = takewhile(lambda field: field.name != "phases", fields(row))
    return {
        **{field.name: getattr(row, field.name) for field in fixed},
        **{f"{name}_seconds": time for name, time in row.phases.items()},
        **asdict(row.later),
    }


def write_csv(records: Sequence[dict[str, object]], path: Path) -> None:
    columns = list(dict.fromkeys(column for record in records for column in record))
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in r.items()} for r in records)


def summary(rows: list[Row], planned: int) -> str:
    names = [" ".join(filter(None, [row.case, row.variant])) for row in rows]
    width = max(len(name) for name in [*names, "case"])
    lines = [f"{'case':{width}}  ranks     seconds  speed-up  efficiency  imbalance"]
    lines[0] += "   preparing   whole job"
    for name, row in zip(names, rows):
        sharing = "  shared a GPU" * row.shared_gpu + "  shared cores" * row.shared_cores
        lines.append(
            f"{name:{width}}  {row.ranks:5}  {row.seconds:10.4g}  {row.speedup:8.2f}  "
            f"{row.efficiency:10.0%}  {row.imbalance:9.2f}  "
            f"{row.later.prepare_seconds:10.4g}  {row.later.total_seconds:10.4g}{sharing}"
        )
    if len(rows) < planned:
        lines.append(f"{planned - len(rows)} of {planned} points have not finished.")
    return "\n".join(lines)
