"""Times the command from file to file on one rank, beside a plain pwrite loop of as many bytes,
beside a process that only starts CUDA, and the copies between pageable memory and the GPU. Says
which targets a GPU missed."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cases
import harness
from harness import Case, Record

LEAST_UPLOAD_RATE = 15e9
MOST_SECONDS_BESIDE_WRITING = 0.2
LEAST_SHARE_OF_PWRITE = 0.9
LARGE_RESULT_BYTES = 100e6
PWRITE_BYTES = 4 << 20

# The least that any program on a GPU waits for: the driver, and a context with one queue.
START_CUDA = """
import ctypes, json, os, time
os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
began, cuda = time.perf_counter(), ctypes.CDLL("libcuda.so.1")
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
print(json.dumps({"cuda_seconds": time.perf_counter() - began}))
"""


def output_of(*words: object) -> Record:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr or f"{words[0]} ended with status {done.returncode}")
    return dict(json.loads(done.stdout))


def pwrite_seconds(path: Path, size: int) -> float:
    data = memoryview(os.urandom(PWRITE_BYTES))
    began = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        done = 0
        while done < size:
            done += os.pwrite(file.fileno(), data[: size - done], done)
        os.fsync(file.fileno())
    seconds = time.perf_counter() - began
    path.unlink()
    return seconds


def run_once(args: argparse.Namespace, operands: list[Path], result: Path) -> Record:
    """The report, with the process's wall time, the result's size and pwrite's time for that."""
    flags = ["-o", result, "--backend", args.backend, "--quiet", "--report", "/dev/stdout"]
    began = time.perf_counter()
    report = output_of(args.build / "rowgemm", "multiply", *operands, *flags)
    report["wall_seconds"] = time.perf_counter() - began
    report["bytes"] = result.stat().st_size
    result.unlink()
    report["pwrite_seconds"] = pwrite_seconds(result, report["bytes"])
    report["beside_seconds"] = report["total_seconds"] - report["write_seconds"]
    if report["backend"] != "cpu":
        report.update(output_of(sys.executable, "-c", START_CUDA))
    if args.log:
        with args.log.open("a") as log:
            print(json.dumps(report), file=log)
    return report


def time_job(args: argparse.Namespace, case: Case) -> Record:
    with tempfile.TemporaryDirectory(dir=args.scratch) as name:
        folder = Path(name)
        a, b = harness.operand_files(folder, case.name)
        shutil.copyfile(case.a, a)
        if case.b == case.a:
            b.symlink_to(a)
        else:
            shutil.copyfile(case.b, b)
        runs = [run_once(args, [a, b], folder / "C.h5") for _ in range(args.repeat)]

    def median(part: str) -> float:
        return float(statistics.median(run[f"{part}_seconds"] for run in runs))

    parts = ("wall", "launch", "total", "start", "read", "prepare", "multiply", "write")
    return {
        "case": case.name,
        "backend": runs[0]["backend"],
        **{f"{part}_s": median(part) for part in parts},
        "total_less_write_s": median("beside"),
        "cuda_alone_s": median("cuda") if "cuda_seconds" in runs[0] else None,
        "result_MB": runs[0]["bytes"] / 1e6,
        "of_pwrite": median("pwrite") / median("write"),
    }


def time_copies(args: argparse.Namespace, case: Case) -> list[str]:
    """Prints the rates, and returns the target that was missed, if it was."""
    times = output_of(args.build / "bench" / "copies", case.a, 9)
    size = harness.csr_bytes(times["rows"], times["nnz"])
    rates = {way: size / statistics.median(times[way][1:]) for way in ("upload", "download")}
    for way, rate in rates.items():
        first = size / times[way][0]
        print(f"{way} of {size / 1e6:.0f} MB: {rate / 1e9:.1f} GB/s; at first {first / 1e9:.1f}")
    slow = rates["upload"] < LEAST_UPLOAD_RATE
    return [f"uploading is under {LEAST_UPLOAD_RATE / 1e9:g} GB/s"] * slow


def missed_by(row: Record) -> list[str]:
    missed = []
    if row["total_less_write_s"] > MOST_SECONDS_BESIDE_WRITING:
        missed.append(f"over {MOST_SECONDS_BESIDE_WRITING} s beside writing")
    if row["result_MB"] * 1e6 > LARGE_RESULT_BYTES and row["of_pwrite"] < LEAST_SHARE_OF_PWRITE:
        missed.append(f"written at under {LEAST_SHARE_OF_PWRITE:.0%} of pwrite's rate")
    return [f"{row['case']}: {target}" for target in missed]


def main() -> int:
    flags = harness.parser(__doc__)
    cases.add_flags(flags)
    flags.add_argument("--backend", default="auto")
    flags.add_argument("--scratch", type=Path, default=Path("/dev/shm"), help="for the jobs' files")
    flags.set_defaults(repeat=3)
    args = flags.parse_args()
    if args.repeat < 1 or not args.scratch.is_dir():
        sys.exit("--repeat must be at least 1, and --scratch a folder")
    if not args.folder and not args.only:
        args.only = "generated"
    chosen = cases.find(args, args.backend)
    rows = [time_job(args, case) for case in chosen]
    status = harness.report(args, rows, [], [])
    if rows[0]["backend"] != "cpu":
        missed = time_copies(args, max(chosen, key=lambda case: Path(case.a).stat().st_size))
        for target in missed + [target for row in rows for target in missed_by(row)]:
            print(f"missed: {target}")
    return status


if __name__ == "__main__":
    sys.exit(main())
