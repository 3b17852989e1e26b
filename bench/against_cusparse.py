"""Times each case with rowgemm's kernels and with cuSPARSE, on one rank, in one process."""

from __future__ import annotations

import sys
from pathlib import Path

import cases
import harness
from harness import Case, Record, Results, csr_bytes, ratio

FLOOR_BYTES_PER_MS = 3e12 / 1e3
H100_PEERS = Path(__file__).with_name("peers-h100.tsv")
MEANS = ["ms", "cusparse_ms", "ratio", "best_ms", "best_ratio", "floor_ms"]


def floor_ms(line: Record) -> float:
    """The time to move A, B and C once, with the narrowest offsets."""
    sizes = [("rows", "nnz_a"), ("inner", "nnz_b"), ("rows", "nnz")]
    return sum(csr_bytes(line[rows], line[nnz], 4) for rows, nnz in sizes) / FLOOR_BYTES_PER_MS


def workspace_mb(case: Case, line: Record) -> float | None:
    """Unknown for a product in batches, whose C is never whole."""
    if not line or line["batches"] > 1:
        return None
    held = harness.operand_bytes(case, line) + csr_bytes(line["rows"], line["nnz"])
    return round(float(line["peak_bytes"] - held) / 1e6, 1)


def read_peers(path: Path) -> dict[str, dict[str, str]]:
    return {row["case"]: row for row in harness.read_tsv(path)}


def table_row(case: Case, results: Results, peer: dict[str, str]) -> Record:
    ours, theirs = results.of(case, "rowgemm"), results.of(case, "cusparse")
    results.expect_same_nnz(case, ["rowgemm", "cusparse"])
    if not ours:
        return {"case": case.name, "set": case.set}
    # A peer's time for another size or seed says nothing about this product.
    same_product = peer.get("products") == str(ours["products"])
    if same_product and peer["nnz_c"] != str(ours["nnz"]):
        results.errors.append(f"{case.name}: {ours['nnz']} entries, not {peer['nnz_c']}")
    best_ms = float(peer["best_ms"]) if same_product else None
    return {
        "case": case.name,
        "set": case.set,
        "products": ours["products"],
        "nnz_c": ours["nnz"],
        "ms": ours["ms"],
        "cusparse_ms": theirs.get("ms"),
        "ratio": ratio(theirs.get("ms"), ours["ms"]),
        "best_ms": best_ms,
        "best_ratio": ratio(best_ms, ours["ms"]),
        "floor_ms": floor_ms(ours),
        "c_mb": round(csr_bytes(ours["rows"], ours["nnz"]) / 1e6, 1),
        "workspace_mb": workspace_mb(case, ours),
        "cusparse_workspace_mb": workspace_mb(case, theirs),
    }


def main() -> int:
    flags = harness.parser(__doc__)
    cases.add_flags(flags)
    flags.add_argument("--backend", default="auto", choices=["auto", "gpu", "cpu"])
    flags.add_argument("--alone", action="store_true", help="leave cuSPARSE out")
    flags.add_argument(
        "--peers",
        type=Path,
        help="a TSV with case, products, nnz_c and best_ms; on an H100, peers-h100.tsv by default",
    )
    args = flags.parse_args()
    chosen = cases.find(args, args.backend)
    peers = read_peers(args.peers) if args.peers else {}

    backends = {"rowgemm": args.backend}
    if not args.alone and args.backend != "cpu":
        backends["cusparse"] = "cusparse"
    steps: list[Record] = []
    for variant, backend in backends.items():
        steps.append({"context": {"backend": backend}})
        for case in chosen:
            steps += [case.step(), {"variant": variant}]
    results = harness.measure(args, steps)

    first = next(iter(results.values()), None)
    if first:
        print(harness.describe_machine(first))
    if first and not args.peers and "H100" in (first["gpu"] or ""):
        peers = read_peers(H100_PEERS)
    if first and first["backend"] == "cpu" and "cusparse" in backends:
        print("There is no GPU to run cuSPARSE on.")
        results.errors = [error for error in results.errors if not error.startswith("context:")]
    rows = [table_row(case, results, peers.get(case.name, {})) for case in chosen]
    return harness.report(args, rows, harness.geometric_means(rows, MEANS), results.errors)


if __name__ == "__main__":
    sys.exit(main())
