"""Reads the files that other people's programs wrote, where ROWGEMM_SHARED has them."""

import csv
import re

import numpy as np
from formats import ONE_AND_THREE
from harness import Job, Status, fail_with, run
from launch import Setting, on, shared_file
from matrices import row_of_each_entry

FIGURES = re.compile(r"(\d+)x(\d+), nnz (\d+).*, sum (\S+)$")
# The files that are refused although their table allows figures, with the cause that is given.
REFUSED = {"fmm_overflow_value_gt_float64.mtx": "overflows"}


def table(folder):
    with open(shared_file(f"data/{folder}/SOURCES.tsv"), newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for row in rows:
        inside = row.get("hdf5_path", "-")
        row["name"] = f"{shared_file(f'data/{folder}')}/{row['file']}"
        row["name"] += f":{inside}" if inside != "-" else ""
    return rows


def sum_agrees(terms, text):
    expected = complex(re.sub("i$", "j", text))
    if terms.dtype == object:
        return sum(terms) == int(text)
    with np.errstate(invalid="ignore"):
        found = terms.sum()
    if np.isnan(expected):
        return np.isnan(found)
    return abs(found - expected) <= 1e-13 * abs(terms).sum()


def problem_with(row, result):
    if row["status"] == "invalid" or row["file"] in REFUSED:
        parts = (row["file"], REFUSED.get(row["file"], ""))
        refused = result.status == Status.BAD_INPUT and all(p in result.message for p in parts)
        return None if refused else f"not refused: {result.message}"
    if result.status != Status.OK:
        return result.message
    matrix = result.matrix
    *sizes, total = FIGURES.search(row["expected"]).groups()
    if [*matrix.shape, matrix.nnz] != [int(size) for size in sizes]:
        return f"{matrix.shape} with {matrix.nnz} entries"
    values = matrix.data.astype(object if matrix.dtype.kind in "biu" else np.complex128)
    weights = row_of_each_entry(matrix) + 1 + 2 * (matrix.indices + 1)
    with np.errstate(invalid="ignore"):
        weighted = values * weights.astype(values.dtype)
    if not sum_agrees(values, total):
        return "the sum differs"
    if not sum_agrees(weighted, row["sum_of_value_times_(row+2*col)_1-based"]):
        return "the weighted sum differs"
    return None


@on(*ONE_AND_THREE)
def test_every_listed_file_gives_its_figures_or_is_refused(setting):
    rows = table("formats")
    results = run(setting, [Job(row["name"], [row["name"]]) for row in rows])
    problems = {row["name"]: problem_with(row, results[row["name"]]) for row in rows}
    fail_with([f"{name}: {problem}" for name, problem in problems.items() if problem], len(rows))


@on(Setting(ranks=2))
def test_real_matrices_have_their_sizes(setting):
    rows = table("real")
    results = run(setting, [Job(row["name"], [row["name"]]) for row in rows])
    for row in rows:
        result = results[row["name"]]
        assert result.status == Status.OK, result.message
        expected = [int(row[key]) for key in ("rows", "cols", "stored_entries")]
        assert [*result.matrix.shape, result.matrix.nnz] == expected, row["file"]
