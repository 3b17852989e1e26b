"""Times the CPU backend beside GraphBLAS (same threads) or PETSc (same ranks), in one launch.

The peer runs each of its algorithms that is ever the fastest, and its best time counts.
"""

from __future__ import annotations

import sys

import cases
import harness
from harness import Case, Record, Results, ratio

# Gives the peer's malloc what rowgemm's pool has: huge pages, and memory that stays mapped.
WARM_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:"
    "glibc.malloc.trim_threshold=0x1000000000"
}


def algorithms(peer: str, ranks: int) -> list[str]:
    if peer == "graphblas":
        return ["default", "gustavson", "hash"]
    if ranks == 1:
        return ["default", "scalable_fast", "btheap", "llcondensed", "rowmerge"]
    return ["default", "scalable", "nonscalable", "seqmpi", "backend"]


def table_row(case: Case, results: Results, names: list[str]) -> Record:
    results.expect_same_nnz(case, ["rowgemm", *names])
    ours = results.of(case, "rowgemm")
    times = {name: results.of(case, name)["ms"] for name in names if results.of(case, name)}
    best = min(times, key=times.__getitem__, default="")
    return {
        "case": case.name,
        "set": case.set,
        "ms": ours.get("ms"),
        "peer_default_ms": times.get("default"),
        "peer_best_ms": times.get(best),
        "peer_best": best,
        "ratio": ratio(times.get(best), ours.get("ms")),
    }


def main() -> int:
    flags = harness.parser(__doc__)
    flags.add_argument("peer", choices=["graphblas", "petsc"])
    cases.add_flags(flags)
    flags.add_argument("--ranks", type=int, default=2, help="for PETSc, with one thread each")
    flags.add_argument("--algorithms", help="the peer's, with commas")
    args = flags.parse_intermixed_args()  # the optional folder may follow flags
    chosen = cases.find(args, "cpu")
    ranks = args.ranks if args.peer == "petsc" else 0
    names = args.algorithms.split(",") if args.algorithms else algorithms(args.peer, ranks)

    steps: list[Record] = [{"context": {"backend": "cpu", **({"threads": "1"} if ranks else {})}}]
    for case in chosen:
        steps += [case.step(), {"variant": "rowgemm"}]
        steps += [{"variant": name, "peer": name} for name in names]
    results = harness.measure(args, steps, f"measure-{args.peer}", ranks, WARM_MALLOC)

    ours, theirs = results.of(chosen[0], "rowgemm"), results.of(chosen[0], names[0])
    if ours and theirs:
        print(f"{theirs['peer']}; {harness.describe_machine(ours)}; ranks: {ranks or 1}")
    rows = [table_row(case, results, names) for case in chosen]
    means = harness.geometric_means(rows, ["ms", "peer_default_ms", "peer_best_ms", "ratio"])
    return harness.report(args, rows, means, results.errors)


if __name__ == "__main__":
    sys.exit(main())
