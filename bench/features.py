"""Times plans, masks, top-k, f32 and reproducible sums against the plain f64 product.

A gain is the plain time over the feature's; a cost is the inverse. The peaks leave out A and B.
"""

from __future__ import annotations

import sys

import cases
import harness
from harness import Case, Record, Results, ratio

VARIANTS: dict[str, Record] = {
    "plain": {},
    "plan": {"plan": True},
    "mask": {"mask": True},
    "top_k": {"options": {"top-k": "20"}},
    "f32": {"options": {"type": "f32"}},
    "reproducible": {"options": {"reproducible": "true"}},
}
MEANS = ["ms", "plan_gain", "mask_gain", "f32_gain", "reproducible_cost", "top_k_cost"]


def table_row(case: Case, results: Results) -> Record:
    results.expect_same_nnz(case, ["plain", "plan", "f32", "reproducible"])
    ms = {name: results.of(case, name).get("ms") for name in VARIANTS}

    def peak_mb(variant: str) -> float | None:
        line = results.of(case, variant)
        return (line["peak_bytes"] - harness.operand_bytes(case, line)) / 1e6 if line else None

    return {
        "case": case.name,
        "set": case.set,
        "ms": ms["plain"],
        "plan_gain": ratio(ms["plain"], ms["plan"]),
        "mask_gain": ratio(ms["plain"], ms["mask"]),
        "f32_gain": ratio(ms["plain"], ms["f32"]),
        "reproducible_cost": ratio(ms["reproducible"], ms["plain"]),
        "top_k_cost": ratio(ms["top_k"], ms["plain"]),
        "top_k_peak_mb": peak_mb("top_k"),
        "plain_peak_mb": peak_mb("plain"),
    }


def main() -> int:
    flags = harness.parser(__doc__)
    cases.add_flags(flags)
    flags.add_argument("--backend", default="auto", choices=["auto", "gpu", "cpu"])
    flags.add_argument("--skip", default="", help=f"some of {', '.join(VARIANTS)}, with commas")
    args = flags.parse_args()
    chosen = cases.find(args, args.backend)

    steps: list[Record] = [{"context": {"backend": args.backend}}]
    for case in chosen:
        # Only a matrix's square is sure to have its shape, and so to take it as a mask.
        skipped = args.skip.split(",") + ["mask"] * (case.a != case.b)
        steps.append(case.step())
        steps += [{"variant": name, **how} for name, how in VARIANTS.items() if name not in skipped]
    results = harness.measure(args, steps)

    if results:
        print(harness.describe_machine(next(iter(results.values()))))
    rows = [table_row(case, results) for case in chosen]
    return harness.report(args, rows, harness.geometric_means(rows, MEANS), results.errors)


if __name__ == "__main__":
    sys.exit(main())
