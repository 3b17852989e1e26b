"""Saves matrices as other programs do, and checks what reading and writing them gives."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from typing import Any

import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from harness import Job, Status, fail_with, run
from launch import ROOT, Setting, has_component
from matrices import row_of_each_entry

ONE_AND_THREE = (Setting(ranks=1), Setting(ranks=3))
# Walks the paths of huge matrices: many rounds, split calls and messages, 64-bit indices.
TINY_LIMITS = {"io_bytes": 40, "message_bytes": 24, "narrow_columns": 2}


@dataclass
class Case:
    """A matrix name, and the matrix that it must give or the parts of the error."""

    name: Any
    expected: Any
    limits: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    warning: Any = None  # a part of the one warning that it must give, or "" for no warning


def needs(*libraries):
    for name in libraries:
        if not has_component(name):
            pytest.skip(f"this build lacks {name}")


def difference(found, expected):
    """None if two CSR matrices have the same type, entries and bits."""
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return f"{found.shape} of {found.dtype}, not {expected.shape} of {expected.dtype}"
    for part in ("indptr", "indices"):
        if not np.array_equal(getattr(found, part), getattr(expected, part)):
            return f"{part} is {getattr(found, part)}, not {getattr(expected, part)}"
    if found.data.tobytes() != expected.data.tobytes():
        return f"the values are {found.data}, not {expected.data}"
    return None


def problem_with(case, result):
    if sp.issparse(case.expected):
        if result.status != Status.OK:
            return result.message
        warned = [case.warning in text for text in result.warnings if case.warning is not None]
        if warned != [True] * bool(case.warning):
            return f"the warnings are {result.warnings}"
        return difference(result.matrix, case.expected)
    parts = [str(case.name).split(":/")[0], *case.expected]
    if result.status != Status.BAD_INPUT or not all(part in result.message for part in parts):
        return f"{result.status.name} {result.message!r} is no refusal with {case.expected}"
    return None


def check_reads(setting, cases):
    jobs = [Job(str(i), [c.name], c.options, limits=c.limits) for i, c in enumerate(cases)]
    results = run(setting, jobs)
    problems = [(case, problem_with(case, results[str(i)])) for i, case in enumerate(cases)]
    fail_with([f"{c.name} {c.limits or ''}: {p}" for c, p in problems if p], len(cases))


def preloading(name, folder):
    """Builds preload/`name`.c in `folder`, and returns the environment that uses it."""
    if not shutil.which("cc"):
        pytest.skip(f"there is no cc to build {name}.c with")
    library, source = folder / f"{name}.so", ROOT / f"tests/preload/{name}.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}


def also_tiny(cases):
    return [*cases, *(replace(case, limits=TINY_LIMITS) for case in cases)]


def csr(rows, dtype=np.float64):
    """From nested lists, in which None is an entry that is not stored."""
    stored = np.array([[value is not None for value in row] for row in rows])
    values = np.array([value for row in rows for value in row if value is not None], dtype)
    offsets = np.concatenate([[0], np.cumsum(stored.sum(axis=1))])
    return sp.csr_matrix((values, np.nonzero(stored)[1], offsets), shape=stored.shape)


def fully_stored(array):
    return csr(array.tolist(), array.dtype)


def retyped(matrix, dtype):
    return sp.csr_matrix((matrix.data.astype(dtype), matrix.indices, matrix.indptr), matrix.shape)


def binsparse_arrays(matrix, layout):
    if layout.startswith("DMAT"):
        return {"values": matrix.toarray().ravel("F" if layout == "DMATC" else "C")}
    major = matrix.tocsc().T if layout.endswith("C") else matrix
    arrays = {"indices_1": major.indices, "values": major.data}
    if layout.startswith("COO"):
        return {**arrays, "indices_0": row_of_each_entry(major)}
    if layout.startswith("DCS"):
        used = np.flatnonzero(np.diff(major.indptr))
        return {**arrays, "indices_0": used, "pointers_to_1": major.indptr[[0, *(used + 1)]]}
    return {**arrays, "pointers_to_1": major.indptr}


def put_arrays(group, arrays, storage=None):
    """An array of None is left out."""
    for name, array in arrays.items():
        if array is not None:
            group.create_dataset(name, data=array, **(storage if storage and len(array) else {}))


def save_binsparse(path, matrix, layout="CSR", *, arrays=None, storage=None, at="/", **descriptor):
    """`arrays` and `descriptor` replace parts of what would be right."""
    stored = binsparse_arrays(matrix, layout)
    types = {name: array.dtype.name for name, array in stored.items()}
    count = len(stored["values"])
    if matrix.dtype.kind == "c":
        stored["values"] = stored["values"].view(matrix.data.real.dtype)
        types["values"] = f"complex[{stored['values'].dtype.name}]"
    elif matrix.dtype == bool:
        stored["values"], types["values"] = stored["values"].astype(np.uint8), "bint8"
    types["values"] = descriptor.pop("values_type", types["values"])
    header = {
        "version": "0.1",
        "format": layout,
        "shape": [int(extent) for extent in matrix.shape],
        "number_of_stored_values": count,
        "data_types": types,
        **descriptor,
    }
    with h5py.File(path, "a") as file:
        group = file.require_group(at)
        group.attrs["binsparse"] = json.dumps({"binsparse": header})
        put_arrays(group, {**stored, **(arrays or {})}, storage)
    return path


def save_group(path, at, matrix, attributes, arrays=None, storage=None):
    """SciPy's three arrays of a CSR or CSC matrix."""
    three = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    with h5py.File(path, "a") as file:
        group = file.require_group(at)
        group.attrs.update(attributes)
        put_arrays(group, {**three, **(arrays or {})}, storage)
    return path


def save_anndata(path, matrix, at="/X", **how):
    attributes = {"encoding-type": f"{matrix.format}_matrix", "shape": matrix.shape}
    return save_group(path, at, matrix, attributes, **how)


def save_matlab(path, variables, spare=0):
    """Sparse variables get room for `spare` more entries, as after spalloc."""

    def stored(values):
        if values.dtype.kind == "c":
            return values.view([("real", np.float64), ("imag", np.float64)])
        return values.astype(np.uint8) if values.dtype == bool else values

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, matrix in variables.items():
            if sp.issparse(matrix):
                item, csc = file.create_group(name), matrix.tocsc()
                item.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
                item["jc"] = csc.indptr.astype(np.uint64)
                if csc.nnz:
                    item["ir"] = np.pad(csc.indices, (0, spare)).astype(np.uint64)
                    item["data"] = stored(np.pad(csc.data, (0, spare)))
            else:
                item = file.create_dataset(name, data=stored(np.ascontiguousarray(matrix.T)))
            item.attrs["MATLAB_class"] = np.bytes_("logical" if matrix.dtype == bool else "double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path
