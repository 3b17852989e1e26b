"""AnnData files with names, for the tests of names, order and adding to a file."""

import json

import h5py
import numpy as np
import pytest
import scipy.sparse as sp

CELLS = [f"cell-{i}" for i in range(7)]
GENES = ["TP53", "β-actin", "=SUM(A1)", "two words", "x" * 5000]


def counts(rows, cols, seed=0, density=0.5):
    """Small whole numbers, so that sums are exact in any order."""
    rng = np.random.default_rng(seed)
    dense = rng.integers(1, 9, (rows, cols)) * (rng.random((rows, cols)) < density)
    return sp.csr_matrix(dense.astype(np.float64))


def anndata():
    return pytest.importorskip("anndata", reason="anndata is not installed")


def save(path, matrix, rows=None, cols=None):
    """What anndata would write, so that most tests need only h5py."""
    matrix = sp.csr_matrix(matrix)
    with h5py.File(path, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        group = file.create_group("X")
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
        group.attrs["shape"] = matrix.shape
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
        for key, names, length in zip(("obs", "var"), (rows, cols), matrix.shape):
            table = file.create_group(key)
            table.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.2.0"})
            table.attrs.update({"_index": "_index", "column-order": []})
            names = [str(i) for i in range(length)] if names is None else list(names)
            index = table.create_dataset("_index", data=names, dtype=h5py.string_dtype())
            index.attrs.update({"encoding-type": "string-array", "encoding-version": "0.2.0"})
    return path


def load(path, at=None):
    """The matrix of an AnnData file, or of a Binsparse file of ours."""
    with h5py.File(path) as file:
        if "binsparse" in file.attrs:
            shape = json.loads(file.attrs["binsparse"])["binsparse"]["shape"]
            arrays = [file[key][:] for key in ("values", "indices_1", "pointers_to_1")]
        else:
            group = file[at or "X"]
            shape = group.attrs["shape"]
            arrays = [group[key][:] for key in ("data", "indices", "indptr")]
    return sp.csr_matrix(tuple(arrays), shape=tuple(shape))


def names_in(path):
    with h5py.File(path) as file:
        keys = ("obs/_index", "var/_index") if "obs" in file else ("row_names", "column_names")
        return [list(file[key].asstr()[:]) if key in file else None for key in keys]


def same(a, b):
    return a.shape == b.shape and (sp.csr_matrix(a) != sp.csr_matrix(b)).nnz == 0


def warnings_of(done):
    return [line for line in done.stderr.splitlines() if line.startswith("rowgemm: warning: ")]
