"""Times products across emulated hosts with slow links, beside PETSc and CombBLAS.

It counts the bytes on the links too. The CPU backend runs, with one thread a rank. These are
emulated-network figures: all the hosts share this machine's cores. It needs what hosts.sh needs.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import harness
from against_cpu_peer import WARM_MALLOC
from harness import Record, ratio

EMULATOR = Path(__file__).resolve().with_suffix(".sh")
CANNOT_EMULATE = 77
GENERATED = ("clusters", "tetmesh", "gram", "stencil27")

# Each peer's algorithms, for A * B and for A^T * B. The fastest counts.
PEERS = {
    "petsc": (["scalable", "nonscalable"], ["transposed:scalable", "transposed:nonscalable"]),
    "combblas": (["synch", "doublebuff"], ["transposed:synch", "transposed:doublebuff"]),
}


@dataclass(frozen=True)
class Product:
    """A matrix times itself."""

    name: str
    file: Path
    transposed: bool = False


def reordered(args: argparse.Namespace, file: Path) -> Iterator[Product]:
    target = file.with_suffix(".reordered.h5")
    command = [args.build / "rowgemm", "reorder", file, target]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        yield Product("tetmesh-reordered", target)
    else:
        print(f"leaving out tetmesh-reordered: {done.stderr.strip()}", file=sys.stderr)


def products(args: argparse.Namespace) -> Iterator[Product]:
    wanted = args.only.split(",") if args.only else [*GENERATED, "ego-Twitter"]
    if unknown := set(wanted) - {*GENERATED, "ego-Twitter"}:
        sys.exit(f"--only: there is no case {min(unknown)!r}")
    for name in wanted:
        if name not in GENERATED and not args.real:
            print(f"leaving out {name}: it needs REAL=folder", file=sys.stderr)
            continue
        command = [sys.executable, str(EMULATOR.with_name("cases.py")), "--build", args.build]
        command += ["--size", str(args.size), "--only", name]
        command += ["--real", args.real] if args.real else []
        written = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if written.returncode:
            sys.exit(written.returncode)
        a, b = harness.operand_files(Path(written.stdout.splitlines()[-1]).resolve(), name)
        yield Product(name, b, transposed=True) if name == "gram" else Product(name, a)
        if name == "tetmesh":
            yield from reordered(args, a)


def fastest(args: argparse.Namespace, program: Path, product: Product, ways: list[str]) -> Record:
    """The line of the fastest way, with its median as "ms". Empty if the job failed."""
    exported = [word for name in WARM_MALLOC for word in ("-x", name)]
    command = [EMULATOR, args.hosts, args.rate, *exported, program.resolve(), args.repeat]
    done = subprocess.run(
        [str(word) for word in (*command, product.file, product.file, *ways)],
        env={**os.environ, **WARM_MALLOC},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == CANNOT_EMULATE:
        sys.exit(done.stderr.strip())
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return {}
    lines: list[Record] = [json.loads(line) for line in done.stdout.splitlines() if line[:1] == "{"]
    for line in lines:
        line["ms"] = 1e3 * statistics.median(line["seconds"])
        print(f"{product.name} {program.name} {line['way']}: {line['ms']:.0f} ms", file=sys.stderr)
    return min(lines, key=lambda line: line["ms"])


def table_row(args: argparse.Namespace, product: Product, errors: list[str]) -> Record:
    program = args.build / "bench" / "hosts"
    ours = fastest(args, program, product, [f"transpose-a={str(product.transposed).lower()}"])
    row: Record = {
        "case": product.name,
        "link_mb": ratio(ours.get("link_bytes"), 1e6),
        "reported_mb": ratio(ours.get("bytes_between_hosts"), 1e6),
        "ms": ours.get("ms"),
    }
    counts = {"rowgemm": ours.get("nnz")}
    for peer in args.peers:
        ways = [f"peer={name}" for name in PEERS[peer][product.transposed]]
        theirs = fastest(args, program.with_name(f"hosts-{peer}"), product, ways)
        row[f"{peer}_mb"] = ratio(theirs.get("link_bytes"), 1e6)
        row[f"{peer}_ms"] = theirs.get("ms")
        row[f"{peer}_ratio"] = ratio(theirs.get("ms"), ours.get("ms"))
        counts[peer] = theirs.get("nnz")
    if None in counts.values() or len(set(counts.values())) > 1:
        errors.append(f"{product.name}: a code failed, or the entry counts differ: {counts}")
    return row


def usable_peers(args: argparse.Namespace) -> Iterator[str]:
    ranks = sum(int(count) for count in args.hosts.split(","))
    for peer in PEERS:
        if not (args.build / "bench" / f"hosts-{peer}").exists():
            print(f"leaving out {peer}: it is not built", file=sys.stderr)
        elif peer == "combblas" and math.isqrt(ranks) ** 2 != ranks:
            print(f"leaving out {peer}: it needs a square number of ranks", file=sys.stderr)
        else:
            yield peer


def main() -> int:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    flags.add_argument("--hosts", default="4,4,4,4", help="each host's ranks, with commas")
    flags.add_argument("--rate", default="200mbit", help="of each link in each direction, or none")
    flags.add_argument("--size", type=float, default=0.1, help="scales the rows")
    flags.add_argument("--real", type=Path, help="a folder with ego-Twitter.mtx.gz")
    flags.add_argument("--only", help="cases, with commas")
    flags.add_argument("--repeat", type=int, default=3, help="timed runs, after one warm-up")
    flags.add_argument("--alone", action="store_true", help="leave the peers out")
    flags.add_argument("--tsv", type=Path, help="also write the table here")
    args = flags.parse_args()
    if args.repeat < 1 or not all(n.isdigit() and int(n) for n in args.hosts.split(",")):
        flags.error("--repeat and each number of --hosts must be at least 1")
    args.peers = [] if args.alone else list(usable_peers(args))
    errors: list[str] = []
    rows = [table_row(args, product, errors) for product in products(args)]
    print(f"emulated network: hosts of {args.hosts} ranks, links of rate {args.rate}")
    return harness.report(args, rows, [], errors)


if __name__ == "__main__":
    sys.exit(main())
