"""Reads the files that people reported trouble with, where ROWGEMM_SHARED has them."""

import csv

import numpy as np
from formats import ONE_AND_THREE, needs
from harness import Job, Status, fail_with, run
from launch import on, shared_file
from matrices import row_of_each_entry

# What the advice must mention, for the kinds that are not read.
ADVICE = {
    "h5-filter": "HDF5_PLUGIN_PATH",
    "h5-gzipped": "gunzip",
    "h5-square-csr-read-transposed": "encoding-type",
    "h5-wrong-matrix-h5ad": "FILE:/path",
    "hypre-ij": "hypre's IJ",
    "mtx-no-banner": "%%MatrixMarket",
    "mtx-skew-array-with-diagonal": "diagonal",
    "rutherford-boeing": "Rutherford-Boeing",
    "zarr": "read_zarr",
}


def problem_with(row, result):
    if row["must"] == "read or advise" and result.status == Status.BAD_INPUT:
        return None if ADVICE[row["kind"]] in result.message else result.message
    if result.status != Status.OK:
        return result.message
    matrix = result.matrix
    if [*matrix.shape, matrix.nnz] != [int(row[key]) for key in ("rows", "cols", "nnz")]:
        return f"{matrix.shape} with {matrix.nnz} entries"
    if row["must"] == "warn":
        return None if "1e308" in str(result.warnings) else "no warning"
    sums = [matrix.data.sum(), (matrix.data * (row_of_each_entry(matrix) + 1)).sum()]
    expected = [complex(row["sum"]), complex(row["sum_of_row_times_value_1-based"])]
    return None if np.allclose(sums, expected, rtol=1e-12) else f"the sums are {sums}"


@on(*ONE_AND_THREE)
def test_every_reported_file_gives_its_figures_or_advice(setting):
    needs("libarchive", "matio")
    with open(shared_file("data/reported/EXPECTED.tsv"), newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    folder = shared_file("data/reported")
    results = run(setting, [Job(row["name"], [f"{folder}/{row['name']}"]) for row in rows])
    problems = {row["name"]: problem_with(row, results[row["name"]]) for row in rows}
    fail_with([f"{name}: {problem}" for name, problem in problems.items() if problem], len(rows))
