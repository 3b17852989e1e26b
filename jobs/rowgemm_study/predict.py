"""Asks rowgemm estimate about every point of a study, whether it is run or not."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .study import Point, Study, StudyError

# Those of a multiply's options that change an estimate.
HEEDED = (
    *("operands", "mask", "complement", "transpose-a", "transpose-b", "type", "semiring"),
    *("top-k", "keep", "part", "no-diagonal", "reproducible", "align", "algorithm", "partition"),
)
MOST_RANK_COUNTS = 100


@dataclass(frozen=True)
class Prediction:
    """The fields are the columns of predicted.csv."""

    case: str
    variant: str
    ranks: int
    algorithm: str
    products: int
    seconds: float
    limit: str
    speedup: float
    efficiency: float
    imbalance: float
    bytes_fetched: int
    bytes_sent: int
    bytes_between_hosts: int
    peak_bytes: int


def _estimate(command: str, machine: Path, config: str, points: list[Point]) -> dict[str, Any]:
    """The study's own text travels as JSON, which no shell or option parser reads."""
    ranks = ",".join(str(point.ranks) for point in points)
    line = [command, "estimate", "--config=/dev/stdin", f"--machine={machine}", f"--ranks={ranks}"]
    done = subprocess.run(
        [*line, "--json", "--quiet"], input=config, capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        cause = done.stderr.strip().removeprefix("rowgemm: error: ") or f"status {done.returncode}"
        raise StudyError(f"cannot predict {points[0].title}: {cause}")
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def _runs(command: str, machine: Path, points: list[Point]) -> dict[int, dict[str, Any]]:
    """By each point's id. Points that differ only in their ranks share one estimate."""
    alike: dict[str, list[Point]] = {}
    for point in points:
        config = json.dumps({key: point.config[key] for key in HEEDED if key in point.config})
        alike.setdefault(config, []).append(point)
    runs = {}
    for config, group in alike.items():
        for first in range(0, len(group), MOST_RANK_COUNTS):
            some = group[first : first + MOST_RANK_COUNTS]
            answer = _estimate(command, machine, config, some)
            for point, run in zip(some, answer["runs"]):
                runs[id(point)] = run | {"products": answer["products"]}
    return runs


def collect(study: Study, command: str, machine: Path) -> list[Prediction]:
    """Speed-up is over the prediction for the fewest ranks, and is reckoned as in table.py."""
    points = [*study.points, *study.predicted]
    runs = _runs(command, machine, points)
    copied = ("algorithm", "products", "seconds", "limit", "imbalance", "peak_bytes")
    traffic = ("bytes_fetched", "bytes_sent", "bytes_between_hosts")
    bases: dict[tuple[str, str], dict[str, Any]] = {}
    predictions = []
    for point in points:
        run = runs[id(point)]
        if run["seconds"] <= 0:
            raise StudyError(f"{machine} predicts no time for {point.title}: set start_seconds")
        base = bases.setdefault((point.case, point.variant), run)
        grows = study.kind == "weak" and base["products"]
        work = run["products"] / base["products"] if grows else 1.0
        speedup = work * base["seconds"] / run["seconds"]
        predictions.append(
            Prediction(
                point.case,
                point.variant,
                point.ranks,
                speedup=speedup,
                efficiency=speedup * base["ranks"] / point.ranks,
                **{key: run[key] for key in (*copied, *traffic)},
            )
        )
    return predictions
