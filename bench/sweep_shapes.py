"""The products of the sweep. Each axis varies one thing, at about the same number of products."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from patterns import Array, Matrix, Random, chain, kron, pattern

Pair = tuple[Matrix, Matrix]
WIDE = 1 << 22


def spread(rng: Random, rows: int, length: int, cols: int) -> Array:
    """Ascending columns for each row: one from each of `length` equal ranges."""
    step = cols // length
    return rng.integers(step, size=(rows, length), dtype=np.int32) + step * np.arange(
        length, dtype=np.int32
    )


def from_columns(columns: Array, cols: int) -> Matrix:
    """Every sixteenth row loses an entry, as few real matrices have equally long rows."""
    rows, length = columns.shape
    offsets = np.arange(rows + 1) * length
    kept = np.ones(columns.size, bool)
    kept[offsets[1::16] - 1] = False
    offsets[1:] -= np.arange(rows) // 16 + 1
    return sp.csr_matrix((np.ones(offsets[-1]), columns.ravel()[kept], offsets), (rows, cols))


def uniform(rng: Random, products: int, a_row: int, b_row: int, cols: int) -> Pair:
    inner = max(2 * a_row, products // 8 // b_row)
    rows = max(1, products // a_row // b_row)
    a = from_columns(spread(rng, rows, a_row, inner), inner)
    return a, from_columns(spread(rng, inner, b_row, cols), cols)


def a_row(rng: Random, products: int, length: int) -> Pair:
    return uniform(rng, products, length, 4, WIDE)


def b_row(rng: Random, products: int, length: int) -> Pair:
    return uniform(rng, products, 4, length, WIDE)


def span(rng: Random, products: int, cols: int) -> Pair:
    return uniform(rng, products, 24, 24, cols)


def span_of_long_rows(rng: Random, products: int, cols: int) -> Pair:
    return uniform(rng, products, 1024, 24, cols)


def compression(rng: Random, products: int, terms: int) -> Pair:
    """A row's products fall on a pool of columns, `terms` to a column."""
    a_length, b_length, groups = 256, 24, 64
    pool = a_length * b_length // terms
    rows, members = products // a_length // b_length, 4 * a_length
    own = members * rng.integers(groups, size=(rows, 1), dtype=np.int32)
    a = from_columns(own + spread(rng, rows, a_length, members), groups * members)
    group = np.arange(groups * members)[:, None] // members
    picks = spread(rng, groups * members, b_length, pool)
    return a, from_columns(spread(rng, groups, pool, WIDE)[group, picks], WIDE)


def graph(rng: Random, products: int, percent: int, shuffled: bool) -> Pair:
    """Vertex i has weight 1 / (i + 1) ** (percent / 100). The edges follow from the products."""
    vertices = products // 128
    weights = np.arange(1, vertices + 1) ** (-percent / 100)
    weights /= weights.sum()
    ends = np.sqrt(products / (weights**2).sum())
    label = rng.permutation(vertices) if shuffled else np.arange(vertices)
    sources, targets = label[rng.choice(vertices, (2, int(ends) // 2), p=weights)]
    a = pattern(np.r_[sources, targets], np.r_[targets, sources], (vertices, vertices))
    return a, a


def skew(rng: Random, products: int, percent: int) -> Pair:
    return graph(rng, products, percent, True)


def sorted_hubs(rng: Random, products: int, percent: int) -> Pair:
    return graph(rng, products, percent, False)


def grid_side(rng: Random, products: int, side: int) -> Pair:
    """A nine-point stencil with a tenth of its entries missing, so that few rows are alike."""
    a = sp.csr_matrix(kron(chain(max(3, products // 66 // side)), chain(side)), dtype=float)
    a.data = (rng.random(a.nnz) < 0.9).astype(float)
    a.eliminate_zeros()
    return a, a


@dataclass(frozen=True)
class Axis:
    make: Callable[[Random, int, int], Pair]
    label: str
    points: Sequence[int]


def powers(first: int, last: int, step: int) -> list[int]:
    return [1 << power for power in range(first, last + 1, step)]


AXES = {
    axis.make.__name__: axis
    for axis in (
        Axis(a_row, "entries in a row of A", powers(1, 21, 2)),
        Axis(b_row, "entries in a row of B", [1, *powers(1, 21, 2)]),
        Axis(span, "columns, with 576 products a row", powers(6, 30, 3)),
        Axis(span_of_long_rows, "columns, with 24,576 products a row", powers(6, 30, 3)),
        Axis(compression, "products for each column in reach", powers(0, 8, 2)),
        Axis(skew, "exponent of the degrees, %", [1, 40, 60, 80, 100]),
        Axis(sorted_hubs, "the same with the hubs first", [1, 40, 60, 80, 100]),
        Axis(grid_side, "side of a grid", [256, 377, 500, 610, 987, 1024, 1597]),
    )
}
