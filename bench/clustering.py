"""Times `rowgemm cluster` beside mcl, each as a whole command on the same edge list and threads.

It also gives the adjusted Rand index of their clusters, and of ours on three ranks.
"""

from __future__ import annotations

import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

import harness
from harness import Record
from sklearn.metrics import adjusted_rand_score

LEAST_INDEX, LEAST_RATIO = 0.99, 2
UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6}


def run(*words: object) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - began, done.stdout


def labels_in(path: Path) -> list[int]:
    lines = path.read_text().splitlines()
    labels = {name: number for number, line in enumerate(lines) for name in line.split("\t")}
    return [labels[name] for name in sorted(labels)]


def compare(args: Namespace, graph: Path, folder: Path) -> Record:
    command, edges = args.build / "rowgemm", folder / "graph.abc"
    run(command, "convert", graph, edges)
    ours = [command, "cluster", edges, "-I", args.inflation, "--backend", args.backend]
    theirs = ["mcl", edges, "--abc", "-I", args.inflation, "-te", args.threads]
    seconds: dict[str, list[float]] = {"seconds": [], "steps_seconds": [], "mcl_seconds": []}
    for _ in range(args.repeat):  # in turn, so that a change of the machine's speed hits both
        whole, summary = run(*ours, "--threads", args.threads, "-o", folder / "ours")
        number, unit = re.findall(r"found in (\S+) (\S+)", summary)[0]
        seconds["seconds"].append(whole)
        seconds["steps_seconds"].append(float(number) * UNITS[unit])
        if not args.alone:
            seconds["mcl_seconds"].append(run(*theirs, "-o", folder / "theirs")[0])
    row: Record = {"case": graph.name, "clusters": max(labels_in(folder / "ours")) + 1}
    row |= {key: statistics.median(times) for key, times in seconds.items() if times}
    if not args.alone:
        run(*shlex.split(args.launcher), 3, *ours, "-o", folder / "three")
        expected = labels_in(folder / "theirs")
        row |= {"ratio": row["mcl_seconds"] / row["seconds"], "mcl_clusters": max(expected) + 1}
        for key, name in (("index", "ours"), ("index_3_ranks", "three")):
            row[key] = float(adjusted_rand_score(expected, labels_in(folder / name)))
    return row


def main() -> int:
    flags = harness.parser(__doc__)
    flags.add_argument("graphs", type=Path, nargs="+", help="in any format")
    flags.add_argument("--inflation", type=float, default=2)
    flags.add_argument("--backend", default="cpu")
    flags.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    flags.add_argument("--alone", action="store_true", help="leave mcl out")
    args = flags.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(args, graph, Path(folder)) for graph in args.graphs]
    errors = [
        f"{row['case']}: {key} is under {least}"
        for row in rows
        for key, least in (
            ("index", LEAST_INDEX),
            ("index_3_ranks", LEAST_INDEX),
            ("ratio", LEAST_RATIO),
        )
        if row.get(key, least) < least
    ]
    return harness.report(args, rows, [], errors)


if __name__ == "__main__":
    sys.exit(main())
