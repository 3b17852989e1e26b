"""Times reading an edge list beside a Matrix Market file, and with ten times the names.

The edges are random, between names like "gene123456" with weights of 17 digits, or between numbers
as in SNAP. All files are read from the page cache.
A time is that of `rowgemm convert FILE /dev/null`, less that of a tiny file.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

EDGES_PER_NAME = 16
LINES_AT_ONCE = 100_000
# Each form's line, and about how many bytes that takes.
FORMS = {
    "real.mtx": ("{} {} {}\n", 33.4),
    "weighted.tsv": ("gene{}\tgene{}\t{}\n", 41.4),
    "pattern.mtx": ("{} {}\n", 14.9),
    "numbers.txt": ("{}\t{}\n", 14.9),
}


def write(path: Path, edges: int, names: int) -> None:
    rng = np.random.default_rng(1)
    line = FORMS[path.name][0].format
    weights = [repr(weight) for weight in rng.normal(size=LINES_AT_ONCE).tolist()]
    with path.open("w") as file:
        if path.suffix == ".mtx":
            file.write(f"%%MatrixMarket matrix coordinate {path.stem} general\n")
            file.write(f"{names} {names} {edges}\n")
        for done in range(0, edges, LINES_AT_ONCE):
            ends = rng.integers(1, names + 1, (2, min(LINES_AT_ONCE, edges - done))).tolist()
            file.write("".join(map(line, ends[0], ends[1], weights)))


def measure(command: list[str], repeat: int) -> list[float]:
    """The medians of seconds, of CPU seconds, and of the largest process's peak megabytes."""
    runs = []
    for _ in range(repeat):
        start = time.perf_counter()
        process = subprocess.Popen(command)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode != 0:
            raise SystemExit(f"{command} failed")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        runs.append([time.perf_counter() - start, cpu_seconds, usage.ru_maxrss / 1e3])
    return [statistics.median(column) for column in zip(*runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--mpirun", default="mpirun --bind-to none --oversubscribe")
    args = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    launcher = [*args.mpirun.split(), "-n", str(args.ranks)] if args.ranks > 1 else []
    command = [*launcher, str(args.build / "rowgemm"), "convert", "--quiet"]
    command += ["--threads", str(max(1, cores // args.ranks))]
    print(f"{cores} cores, {args.ranks} ranks, median of {args.repeat}")
    print("file\tMB\tedges\tnames\tseconds\tCPU seconds\tpeak MB")
    # The last two have a tenth of the names: in a tenth of the file, and in the whole of it.
    cases = [*((form, 1, 1) for form in FORMS), ("weighted.tsv", 10, 1), ("weighted.tsv", 1, 10)]
    with tempfile.TemporaryDirectory() as folder:
        tiny = Path(folder, "real.mtx")
        write(tiny, 1, 1)
        idle = measure([*command, str(tiny), os.devnull], args.repeat)
        for form, smaller, denser in cases:
            path = Path(folder, form)
            edges = int(args.megabytes * 1e6 / FORMS[form][1] / smaller)
            names = edges // EDGES_PER_NAME // denser + 1
            write(path, edges, names)
            used = measure([*command, str(path), os.devnull], args.repeat)
            figures = f"{used[0] - idle[0]:.2f}\t{used[1] - idle[1]:.2f}\t{used[2]:.0f}"
            size = path.stat().st_size / 1e6
            print(f"{form}\t{size:.0f}\t{edges}\t{names}\t{figures}", flush=True)
            path.unlink()


if __name__ == "__main__":
    main()
