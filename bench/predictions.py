"""Compares rowgemm estimate's predicted times with measured ones.

The doctor first measures the machine as the products will run. Without --hosts that is one rank,
on the GPU if there is one. With --hosts it is the CPU backend on emulated hosts with slow links,
which share this machine's cores and say nothing about GPUs.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cases
import harness
from against_cpu_peer import WARM_MALLOC
from harness import Case, Record
from hosts import EMULATOR

# How many times too long or too short a prediction may be.
ON_ONE_RANK, WHERE_THE_NETWORK_LIMITS = (0.5, 2.0), (0.7, 1.3)


def output_of(*words: object) -> str:
    line = [str(word) for word in words]
    done = subprocess.run(line, env={**os.environ, **WARM_MALLOC}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(line)} failed:\n{done.stderr.strip()}")
    return done.stdout


def run_job(args: argparse.Namespace, *words: object) -> None:
    command = (args.build / "rowgemm").resolve()
    if not args.hosts:
        output_of(command, *words)
        return
    exported = [word for name in WARM_MALLOC for word in ("-x", name)]
    flags = ["--backend=cpu", "--threads=1"]
    output_of(EMULATOR, args.hosts, args.rate, *exported, command, *words, *flags)


def measure(args: argparse.Namespace, case: Case, folder: Path) -> Record:
    report = folder / "report.json"
    run_job(args, "multiply", case.a, case.b, f"--repeat={args.repeat}", f"--report={report}")
    record: Record = json.loads(report.read_text())
    return record


def predict(args: argparse.Namespace, case: Case) -> Record:
    ranks = sum(int(count) for count in (args.hosts or "1").split(","))
    flags = [f"--ranks={ranks}", f"--machine={args.machine}", "--threads=1", "--json"]
    record: Record = json.loads(
        output_of(args.build / "rowgemm", "estimate", case.a, case.b, *flags)
    )
    return record


def compare(args: argparse.Namespace, case: Case, guess: Record, real: Record) -> Record:
    ratio = guess["seconds"] / real["multiply_seconds"]
    low, high = WHERE_THE_NETWORK_LIMITS if args.hosts else ON_ONE_RANK
    judged = not args.hosts or guess["limit"] == "network"
    return {
        "case": case.name,
        "predicted_mb": guess["bytes_between_hosts"] / 1e6 if args.hosts else None,
        "measured_mb": real["bytes_between_hosts"] / 1e6 if args.hosts else None,
        "predicted_ms": 1e3 * guess["seconds"],
        "measured_ms": 1e3 * real["multiply_seconds"],
        "ratio": ratio,
        "limit": guess["limit"],
        "target": "none" if not judged else "met" if low <= ratio <= high else "MISSED",
    }


def main() -> int:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    flags.add_argument("--hosts", help="each emulated host's ranks, all alike, like 2,2")
    flags.add_argument("--rate", default="50mbit", help="of each link in each direction")
    flags.add_argument("--machine", type=Path, help="keep the doctor's machine file here")
    flags.add_argument("--repeat", type=int, default=3, help="timed runs, after one warm-up")
    flags.add_argument("--tsv", type=Path, help="also write the table here")
    cases.add_flags(flags)
    args = flags.parse_args()
    counts = set((args.hosts or "1").split(","))
    if args.repeat < 1 or len(counts) > 1 or not all(n.isdigit() and int(n) for n in counts):
        flags.error("--repeat must be at least 1, and --hosts like 4,4,4")
    if not args.folder and args.size is None:
        args.size = cases.CPU_SIZE if args.hosts else cases.GPU_SIZE
    chosen = cases.find(args, "auto")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        args.machine = (args.machine or folder / "machine.json").resolve()
        run_job(args, "doctor", f"--directory={folder}", f"--machine={args.machine}")
        print(args.machine.read_text(), flush=True)
        reports = [measure(args, case, folder) for case in chosen]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            guesses = list(pool.map(lambda case: predict(args, case), chosen))
    if args.hosts:
        print(f"emulated network: hosts of {args.hosts} ranks, links of rate {args.rate}")
    rows = [compare(args, *three) for three in zip(chosen, guesses, reports)]
    return harness.report(args, rows, [], [])


if __name__ == "__main__":
    sys.exit(main())
