"""The pieces that the cases' sparsity patterns are made of.

A case is a function of a random generator and a size that returns Patterns. Any change to what it
draws, or to the order, makes it another product than the one that peers-h100.tsv records.
"""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Array = NDArray[Any]
Matrix = Any  # SciPy has no type annotations
Random = np.random.Generator

# A and B. B may be SAME, and either may be TRANSPOSE.
Patterns = tuple[Matrix, Matrix]
SAME: Matrix = "A itself"
TRANSPOSE: Matrix = "the transpose of the other operand, with its values"


def pattern(rows: Array, cols: Array, shape: tuple[int, int]) -> Matrix:
    return sp.csr_matrix((np.ones(len(rows)), (rows, cols)), shape=shape)


def chain(n: int) -> Matrix:
    return sp.diags([1.0, 1.0, 1.0], [-1, 0, 1], shape=(n, n), format="csr")


def kron(*factors: Matrix) -> Matrix:
    return reduce(partial(sp.kron, format="csr"), factors)


def side(points: float, dims: int) -> int:
    return max(3, round(float(points ** (1 / dims))))


def star_stencil(n: int, dims: int) -> Matrix:
    eye = sp.identity(n, format="csr")
    return sum(kron(*(chain(n) if d == axis else eye for d in range(dims))) for axis in range(dims))


def box_stencil(n: int) -> Matrix:
    return kron(chain(n), chain(n), chain(n))


def from_rows(lengths: Array, columns: Array, cols: int) -> Matrix:
    """CSR from each row's length and its columns, which may repeat."""
    offsets = np.concatenate(([0], np.cumsum(lengths)))
    return sp.csr_matrix((np.ones(len(columns)), columns, offsets), shape=(len(lengths), cols))
