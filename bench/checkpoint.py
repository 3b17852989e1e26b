"""What --checkpoint costs a job that writes 2 GB: the whole command, with and without it."""

from __future__ import annotations

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DEGREE = 20
ROW_BYTES = 12 * DEGREE**2
TARGET = 0.10

JOBS = {"one batch": [], "batches": ["--memory", "1G"]}


def seconds(line: list[str], output: Path) -> float:
    """Starts each run with no earlier output, and nothing on its way to the disk."""
    output.unlink(missing_ok=True)
    os.sync()
    began = time.perf_counter()
    subprocess.run([*line, "--quiet", "-o", output], check=True)
    return time.perf_counter() - began


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    flags.add_argument("--folder", type=Path, default=Path(), help="on the disk to write to")
    flags.add_argument("--gigabytes", type=float, default=2)
    flags.add_argument("--repeat", type=int, default=5, help="timed runs, after one warm-up")
    flags.add_argument("--every", nargs="+", default=["300", "0"], help="--checkpoint-every")
    flags.add_argument("--launcher", default="", help="like 'mpirun -n 4'")
    flags.add_argument("--backend", default="auto")
    args = flags.parse_args()
    operand = f"gen:uniform,n={int(args.gigabytes * 1e9 / ROW_BYTES) + 1},degree={DEGREE}"
    command = [*shlex.split(args.launcher), str(args.build / "rowgemm"), "multiply"]
    command += [operand, operand, "--backend", args.backend]
    missed = []
    print(f"{'job':10} {'every':>6} {'GB':>5} {'median s':>9} {'least':>6} {'most':>6} {'cost':>6}")
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        output, saving = Path(name) / "C.h5", ["--checkpoint", f"{name}/rows", "--checkpoint-every"]
        variants = {"none": [], **{every: [*saving, every] for every in args.every}}
        seconds(command, output)
        for job, words in JOBS.items():
            times: dict[str, list[float]] = {variant: [] for variant in variants}
            for _ in range(args.repeat):  # in turns, so that a slow spell hits all alike
                for variant, more in variants.items():
                    times[variant].append(seconds([*command, *words, *more], output))
            for variant, each in times.items():
                median = statistics.median(each)
                cost = median / statistics.median(times["none"]) - 1
                print(
                    f"{job:10} {variant:>6} {output.stat().st_size / 1e9:5.2f} {median:9.2f} "
                    f"{min(each):6.2f} {max(each):6.2f} {cost:+6.0%}",
                    flush=True,
                )
                if variant == "300" and cost >= TARGET:
                    missed.append(job)
    if missed:
        sys.exit(f"the default interval costs {TARGET:.0%} or more: {', '.join(missed)}")


if __name__ == "__main__":
    main()
