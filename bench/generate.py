"""Gives the cases values and writes them, in parallel, unless they are already there."""

from __future__ import annotations

import hashlib
import json
import sys
import warnings
import zlib
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import applications
import h5py
import harness
import numpy as np
import patterns
import scipy.io
import scipy.sparse as sp
import structures
from patterns import SAME, TRANSPOSE, Matrix, Patterns, Random

MODULES = {"generated": structures, "applications": applications}


@dataclass(frozen=True)
class Recipe:
    name: str
    size: float
    seed: int
    file: Path | None  # of a real matrix

    def stamp(self) -> str:
        """Changes with anything that the matrices depend on, this code included."""
        code = [__file__, *(module.__file__ for module in (patterns, *MODULES.values()))]
        digest = hashlib.sha256()
        for path in filter(None, [*code, self.file]):
            digest.update(Path(path).read_bytes())
        return f"size {self.size}, seed {self.seed}, {digest.hexdigest()}\n"

    def stamp_file(self, folder: Path) -> Path:
        return folder / f"{self.name}.stamp"

    def is_written(self, folder: Path) -> bool:
        files = [self.stamp_file(folder), *harness.operand_files(folder, self.name)]
        return all(file.exists() for file in files) and files[0].read_text() == self.stamp()


def read_pattern(path: Path) -> Patterns:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            entries = sp.coo_matrix(scipy.io.mmread(str(path)))
    except (OSError, EOFError, ValueError, OverflowError, zlib.error) as error:
        sys.exit(f"{path}: {error}")
    a = patterns.pattern(entries.row, entries.col, entries.shape)
    return a, SAME if a.shape[0] == a.shape[1] else a.T


def with_values(matrix: Matrix, rng: Random) -> Matrix:
    """Uniform in [0.5, 1.5), so that nothing cancels and every code gives the same pattern."""
    matrix = sp.csr_matrix(matrix)
    matrix.sum_duplicates()
    matrix.data = rng.random(matrix.nnz) + 0.5
    return matrix


def operands(recipe: Recipe) -> tuple[Matrix, Matrix]:
    rng = np.random.default_rng(recipe.seed)
    if recipe.file:
        pair = read_pattern(recipe.file)
    else:
        pair = getattr(MODULES[harness.set_of(recipe.name)], recipe.name)(rng, recipe.size)
    a, b = (m if m is SAME or m is TRANSPOSE else with_values(m, rng) for m in pair)
    if a is TRANSPOSE:
        return b.T.tocsr(), b
    if b is TRANSPOSE:
        return a, a.T.tocsr()
    return a, a if b is SAME else b


def write_binsparse(path: Path, matrix: Matrix) -> None:
    arrays = {
        "pointers_to_1": matrix.indptr.astype(np.int64),
        "indices_1": matrix.indices.astype(np.int32 if matrix.shape[1] < 2**31 else np.int64),
        "values": matrix.data,
    }
    descriptor = {
        "version": "0.1",
        "format": "CSR",
        "shape": [int(n) for n in matrix.shape],
        "number_of_stored_values": int(matrix.nnz),
        "data_types": {name: array.dtype.name for name, array in arrays.items()},
    }
    with h5py.File(path, "w") as file:
        file.attrs["binsparse"] = json.dumps({"binsparse": descriptor})
        file.update(arrays)


def write_operands(folder: Path, name: str, a: Matrix, b: Matrix) -> None:
    a_file, b_file = harness.operand_files(folder, name)
    write_binsparse(a_file, a)
    b_file.unlink(missing_ok=True)
    if b is a:
        b_file.symlink_to(a_file.name)
    else:
        write_binsparse(b_file, b)


def write_case(folder: Path, recipe: Recipe) -> None:
    """The stamp comes last, so that a case that was cut short is not reused."""
    stamp = recipe.stamp()
    recipe.stamp_file(folder).unlink(missing_ok=True)
    write_operands(folder, recipe.name, *operands(recipe))
    recipe.stamp_file(folder).write_text(stamp)


def write_missing(
    folder: Path, files: Mapping[str, Path | None], size: float, seed: int, jobs: int
) -> None:
    """`files` has each case's name, with its matrix if it is a real one."""
    recipes = [Recipe(name, size, seed, file) for name, file in files.items()]
    missing = [recipe for recipe in recipes if not recipe.is_written(folder)]
    if not missing:
        return
    print(f"Writing {len(missing)} of {len(recipes)} cases to {folder}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with ProcessPoolExecutor(min(jobs, len(missing))) as pool:
            list(pool.map(write_case, [folder] * len(missing), missing))
    except (BrokenExecutor, MemoryError):
        sys.exit("writing a case was killed or ran out of memory: lower --jobs or --size")
