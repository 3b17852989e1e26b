"""The set "applications": products shaped like those of applications."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from patterns import (
    SAME,
    TRANSPOSE,
    Array,
    Matrix,
    Patterns,
    Random,
    box_stencil,
    chain,
    from_rows,
    kron,
    side,
)


def count(amount: float, size: float, least: int = 8) -> int:
    return max(least, int(amount * size))


def zipf(rng: Random, items: int, draws: int, shift: float = 1.0) -> Array:
    """Shuffled item numbers, with probability about 1 / (rank + shift)."""
    rank = shift * (1 + items / shift) ** rng.random(draws, np.float32) - shift
    return rng.permutation(items).astype(np.int32)[np.clip(rank.astype(np.int32), 0, items - 1)]


def random_rows(rng: Random, rows: int, cols: int, mean: float) -> Matrix:
    lengths = rng.poisson(mean, rows)
    return from_rows(lengths, rng.integers(cols, size=lengths.sum(), dtype=np.int32), cols)


def contract(rng: Random, size: float) -> Patterns:
    """P^T * G: a graph's rows summed over 32 parts."""
    n = count(2e6, size)
    return from_rows(np.ones(n, int), rng.integers(32, size=n), 32).T, random_rows(rng, n, n, 12)


def design(rng: Random, size: float) -> Patterns:
    """X^T * X of a regression with an intercept, a covariate and one-hot fixed effects."""
    n = count(3e6, size)
    levels = np.array([1, 1, 2, 12, 50, 3000, count(2e5, size)])
    columns = rng.integers(levels, size=(n, len(levels))) + np.cumsum(levels) - levels
    return TRANSPOSE, from_rows(np.full(n, len(levels)), columns.ravel(), levels.sum())


def gram(rng: Random, size: float) -> Patterns:
    """X^T * X of a tall X with 48 columns."""
    return TRANSPOSE, random_rows(rng, count(2.5e6, size), 48, 10)


def cooccur(rng: Random, size: float) -> Patterns:
    """X^T * X of baskets by 60,000 items with Zipf popularity."""
    lengths = rng.geometric(1 / 7, count(1.3e6, size))
    items = count(6e4, size**0.5)
    return TRANSPOSE, from_rows(lengths, zipf(rng, items, lengths.sum()), items)


def hashed(rng: Random, size: float) -> Patterns:
    """Users by documents, times documents by words hashed to 24 bits."""
    documents, words = count(2e5, size, 2000), 50000
    slots = rng.integers(1 << 24, size=words, dtype=np.int32)
    b = from_rows(np.full(documents, 48), slots[zipf(rng, words, 48 * documents)], 1 << 24)
    return random_rows(rng, count(4000, size), documents, 1000), b


def twohop(rng: Random, size: float) -> Patterns:
    """One rank's share of the square of a 16M-vertex graph of degree 30."""
    inner = count(5e5, size)
    return random_rows(rng, count(1e5, size), inner, 30), random_rows(rng, inner, 16_000_000, 30)


def fields(rng: Random, size: float) -> Patterns:
    """Elasticity numbered field by field instead of node by node."""
    return kron(sp.csr_matrix(np.ones((3, 3))), box_stencil(side(45**3 * size, 3))), SAME


def aggregate(rng: Random, size: float) -> Patterns:
    """Documents by words, times a 0/1 map of words to 100 classes."""
    words = 50000
    return (
        random_rows(rng, count(8e4, size), words, 400),
        from_rows(np.ones(words, int), rng.integers(100, size=words), 100),
    )


def features(rng: Random, size: float) -> Patterns:
    """A graph times 64 features, half of them zero."""
    n = count(8e5, size)
    keep = rng.random((n, 64), np.float32) < 0.5
    return random_rows(rng, n, n, 12), from_rows(keep.sum(1), np.nonzero(keep)[1], 64)


def stencil9(rng: Random, size: float) -> Patterns:
    """Bilinear elements in 2D, on a side that is a Fibonacci number."""
    n = side(1597**2 * size, 2)
    return kron(chain(n), chain(n)), SAME


def cells(rng: Random, size: float) -> Patterns:
    """X * X^T of single-cell counts: 2000 cells, 20,000 genes, 6% filled, and a full result."""
    rate = np.random.default_rng(0).lognormal(-4.6, 2.2, 20000)
    depth = rng.lognormal(0, 0.3, count(2000, size**0.5))
    chance = 1 - np.exp(-np.outer(depth, rate).astype(np.float32))
    return sp.csr_matrix(rng.random(chance.shape, np.float32) < chance), TRANSPOSE
