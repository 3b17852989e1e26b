"""The set "generated": one product for each class of sparsity structure."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from patterns import SAME, Matrix, Patterns, Random, box_stencil, kron, pattern, side, star_stencil
from scipy.spatial import Delaunay


def prolongator(a: Matrix, n: int) -> Matrix:
    """Smoothed aggregation over 3x3x3 boxes of an n^3 grid."""
    line = pattern(np.arange(n), np.arange(n) // 3, (n, (n + 2) // 3))
    return a @ kron(line, line, line)


def rmat(rng: Random, vertices: float, degree: int) -> Matrix:
    """Graph500 R-MAT, symmetrised, with shuffled labels."""
    levels = round(np.log2(vertices))
    n = 1 << levels
    rows, cols = np.zeros((2, n * degree), np.int64)
    for _ in range(levels):
        quadrant = rng.choice(4, n * degree, p=[0.57, 0.19, 0.19, 0.05])
        rows, cols = 2 * rows + quadrant // 2, 2 * cols + quadrant % 2
    label = rng.permutation(n)
    a = pattern(label[rows], label[cols], (n, n))
    return a + a.T


def poisson2d(rng: Random, size: float) -> Patterns:
    return star_stencil(side(4e6 * size, 2), 2), SAME


def poisson3d(rng: Random, size: float) -> Patterns:
    return star_stencil(side(3e6 * size, 3), 3), SAME


def stencil27(rng: Random, size: float) -> Patterns:
    return box_stencil(side(7e5 * size, 3)), SAME


def elasticity(rng: Random, size: float) -> Patterns:
    """Three unknowns a node on a hexahedral mesh."""
    return kron(box_stencil(side(6.4e4 * size, 3)), sp.csr_matrix(np.ones((3, 3)))), SAME


def tetmesh(rng: Random, size: float) -> Patterns:
    """An unstructured tetrahedral mesh in no particular order."""
    n = int(2.5e5 * size)
    cells = Delaunay(rng.random((n, 3))).simplices
    return pattern(np.repeat(cells, 4, axis=1).ravel(), np.tile(cells, 4).ravel(), (n, n)), SAME


def amg_ap(rng: Random, size: float) -> Patterns:
    n = side(1e6 * size, 3)
    a = box_stencil(n)
    return a, prolongator(a, n)


def amg_rap(rng: Random, size: float) -> Patterns:
    n = side(1e6 * size, 3)
    a = box_stencil(n)
    p = prolongator(a, n)
    return p.T, a @ p


def uniform(rng: Random, size: float) -> Patterns:
    n = int(1e6 * size)
    return pattern(rng.integers(n, size=8 * n), rng.integers(n, size=8 * n), (n, n)), SAME


def social(rng: Random, size: float) -> Patterns:
    return rmat(rng, 2**15 * size, 16), SAME


def web(rng: Random, size: float) -> Patterns:
    """Mostly one to three entries a row, with a heavy tail and popular targets."""
    n = int(1e6 * size)
    degree = np.minimum(rng.zipf(2.2, n), max(10, n // 200))
    rows = np.repeat(np.arange(n), degree)
    near = (rows + rng.integers(-50, 51, len(rows))) % n
    popular = np.argsort(-degree, kind="stable")[(n * rng.random(len(rows)) ** 4).astype(np.int64)]
    return pattern(rows, np.where(rng.random(len(rows)) < 0.7, near, popular), (n, n)), SAME


def clusters(rng: Random, size: float) -> Patterns:
    """Dense communities with shuffled labels, as in Markov clustering of proteins."""
    n = int(1e5 * size)
    rows = np.repeat(np.arange(n), 100)
    inside = np.minimum(rows // 400 * 400 + rng.integers(400, size=len(rows)), n - 1)
    cols = np.where(rng.random(len(rows)) < 0.995, inside, rng.integers(n, size=len(rows)))
    label = rng.permutation(n)
    return pattern(label[rows], label[cols], (n, n)), SAME


def overlap(rng: Random, size: float) -> Patterns:
    """Reads by k-mers, times its transpose."""
    reads, kmers = int(1e5 * size), int(2e7 * size)
    rows = np.repeat(np.arange(reads), 150)
    spots = np.repeat(rng.integers(kmers // 20, size=reads), 150) + rng.integers(
        300, size=len(rows)
    )
    a = pattern(rows, rng.permutation(kmers)[spots], (reads, kmers))
    return a, a.T
