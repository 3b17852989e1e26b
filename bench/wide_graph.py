"""Writes a case whose B has 50 million columns, so that nothing can be dense across a row.

A is a follower graph with heavy-tailed degrees. B links each user to items drawn from a huge
catalogue, some of them popular, in no helpful order.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse
from generate import write_operands
from patterns import Matrix


def random_graph(rng: np.random.Generator, rows: int, cols: int, skew: float) -> Matrix:
    degrees = np.minimum(4 * rng.zipf(2.3, rows), min(cols, 4000))
    popularity = (cols * rng.random(degrees.sum()) ** skew).astype(np.int64)
    scatter = 2_147_483_647  # a prime, so multiplying by it permutes the columns
    offsets = np.concatenate([[0], np.cumsum(degrees)])
    values = rng.random(len(popularity)) + 0.5
    graph = scipy.sparse.csr_matrix((values, popularity * scatter % cols, offsets), (rows, cols))
    graph.sum_duplicates()
    return graph


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("folder", type=Path)
    flags.add_argument("--rows", type=int, default=1_000_000)
    flags.add_argument("--cols", type=int, default=50_000_000)
    flags.add_argument("--seed", type=int, default=1)
    args = flags.parse_args()
    rng = np.random.default_rng(args.seed)
    args.folder.mkdir(parents=True, exist_ok=True)
    a = random_graph(rng, args.rows, args.rows, skew=2)
    write_operands(args.folder, "wide_graph", a, random_graph(rng, args.rows, args.cols, skew=4))


if __name__ == "__main__":
    main()
