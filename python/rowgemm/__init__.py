"""Sparse times sparse, on a GPU or on CPUs, in one process or across MPI ranks."""

from ._apps import ClusterStep, cluster, neighbors
from ._context import RowgemmWarning, release
from ._files import read, write
from ._library import versions
from ._products import Plan, matmul

__version__ = str(versions()["rowgemm"])
__all__ = [
    "ClusterStep",
    "Plan",
    "RowgemmWarning",
    "cluster",
    "matmul",
    "neighbors",
    "read",
    "release",
    "versions",
    "write",
]
