"""Matches names by their TF-IDF trigrams on the CPU backend, beside sparse_dot_topn.

Both keep each name's 10 best cosines above 0.5, on the same threads, from operands in memory to
the result there. The names are made up: company names from a shared stock of words, and copies of
them with a typing error.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import generate
import harness
import numpy as np
import scipy.sparse as sp
from harness import Case
from patterns import Matrix, Random

TOP_K, LEAST = 10, 0.5
LETTERS = list("etaoinsrhldcumfpgwybvkxjqz")
TRADES = ["holdings", "group", "services", "partners", "systems", "capital", "energy", *[""] * 9]
FORMS = ["inc", "llc", "ltd", "corp", "company", "gmbh", "trust", *[""] * 3]


def made_up_names(rng: Random, count: int) -> list[str]:
    chances = 1 / np.arange(3, 3 + len(LETTERS))
    words = [
        "".join(rng.choice(LETTERS, length, p=chances / chances.sum()))
        for length in rng.integers(3, 10, count // 2 + 1)
    ]
    parts = [rng.choice(stock, count) for stock in (words, words, TRADES, FORMS)]
    return [" ".join(filter(None, name)) for name in zip(*parts)]


def mistyped(rng: Random, name: str) -> str:
    place = rng.integers(len(name))
    return f"{name[:place]}{rng.choice(LETTERS)}{name[place + 1 :]}"


def tf_idf(names: list[str]) -> Matrix:
    """Its rows have length 1."""
    numbers: dict[str, int] = {}
    entries = [
        (row, numbers.setdefault(name[at : at + 3], len(numbers)))
        for row, name in enumerate(names)
        for at in range(len(name) - 2)
    ]
    counts = sp.csr_matrix((np.ones(len(entries)), tuple(np.transpose(entries))))
    weights = counts @ sp.diags(1 + np.log(len(names) / np.bincount(counts.indices)))
    return (sp.diags(1 / sp.linalg.norm(weights, axis=1)) @ weights).tocsr().sorted_indices()


def time_peer(a: Matrix, b: Matrix, threads: int, repeat: int) -> tuple[float, int]:
    """The median ms after a warm-up, and the number of entries."""
    from sparse_dot_topn import sp_matmul_topn

    return harness.time_calls(
        lambda: sp_matmul_topn(a, b, TOP_K, LEAST, n_threads=threads).nnz, repeat
    )


def main() -> int:
    flags = harness.parser(__doc__)
    flags.add_argument("--names", type=int, default=40000, help="on each side")
    flags.add_argument("--threads", type=int, help="default: rowgemm's choice")
    flags.add_argument("--alone", action="store_true", help="leave sparse_dot_topn out")
    args = flags.parse_args()
    rng = np.random.default_rng(1)
    names = made_up_names(rng, args.names)
    vectors = tf_idf(names + [mistyped(rng, name) for name in rng.permutation(names)])
    a, b = vectors[: args.names], vectors[args.names :].T.tocsr()

    context = {"backend": "cpu", **({"threads": str(args.threads)} if args.threads else {})}
    variant = {"variant": "rowgemm", "options": {"top-k": str(TOP_K), "drop": str(LEAST)}}
    with tempfile.TemporaryDirectory() as folder:
        generate.write_operands(Path(folder), "names", a, b)
        case = Case("names", *map(str, harness.operand_files(Path(folder), "names")))
        results = harness.measure(args, [{"context": context}, case.step(), variant])
    ours = results.of(case, "rowgemm")
    if not ours:
        return harness.report(args, [], [], results.errors)

    print(harness.describe_machine(ours))
    held = harness.operand_bytes(case, ours) + harness.csr_bytes(ours["rows"], ours["nnz"])
    row = {key: ours[key] for key in ("case", "products", "nnz", "ms")}
    row["workspace_mb"] = (ours["peak_bytes"] - held) / 1e6
    if not args.alone:
        row["peer_ms"], nnz = time_peer(a, b, ours["threads"], args.repeat)
        row["ratio"] = harness.ratio(row["peer_ms"], ours["ms"])
        if nnz != ours["nnz"]:
            results.errors.append(f"sparse_dot_topn has {nnz} entries")
    return harness.report(args, [row], [], results.errors)


if __name__ == "__main__":
    sys.exit(main())
