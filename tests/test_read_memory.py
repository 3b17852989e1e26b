"""Reading takes memory for the rows and entries, and refuses rows that exceed the budget."""

import os

import h5py
import numpy as np
import pytest
import scipy.io
from formats import needs, save_anndata, save_binsparse
from launch import only_error, rowgemm, started
from matrices import from_entries, read_binsparse

BANNER = "%%MatrixMarket matrix coordinate real general"
SMALL = from_entries([0, 1], [0, 1], [1.0, 2.0], (3, 2))


def peak_megabytes(*arguments):
    with started("rowgemm", *arguments) as process:
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, process.stderr.read()
    return usage.ru_maxrss / 1024


def test_a_wide_matrix_takes_little_memory_in_every_sparse_layout(tmp_path):
    cols = 10**8
    (tmp_path / "a.mtx").write_text(f"{BANNER}\n3 {cols} 2\n1 1 1\n2 {cols} 2\n")
    names = [tmp_path / "a.mtx", f"gen:uniform,n=3,cols={cols},degree=1"]
    for layout in ("CSR", "DCSR", "DCSC", "COO", "COOC"):
        names.append(save_binsparse(tmp_path / f"{layout}.h5", SMALL, layout, shape=[3, cols]))
    names.append(save_anndata(tmp_path / "CSC.h5", SMALL.tocsc(), arrays={"indptr": None}))
    with h5py.File(names[-1], "a") as file:
        file["X"].attrs["shape"] = [3, cols]
        offsets = file["X"].create_dataset(
            "indptr", (cols + 1,), "i8", chunks=(1 << 16,), fillvalue=2
        )
        offsets[:2] = [0, 1]
    baseline = peak_megabytes("convert", "gen:dense,n=1", tmp_path / "out.h5")
    for name in names:
        assert peak_megabytes("convert", name, tmp_path / "out.h5") < baseline + 50, name


@pytest.mark.parametrize("ranks", [1, 3])
def test_rows_whose_offsets_exceed_the_budget_are_refused_before_reading(ranks, tmp_path):
    rows = 2 * 10**9
    (tmp_path / "a.mtx").write_text(f"{BANNER}\n{rows} {rows} 2\n1 1 1\n{rows} 5 2\n")
    listed = save_binsparse(tmp_path / "a.h5", SMALL, "DCSR", shape=[rows, rows])
    needed = 8 * (-(-rows // ranks) + 1)
    for name in (tmp_path / "a.mtx", listed, f"gen:uniform,n={rows},degree=0"):
        flags = ["--backend", "cpu", "--memory", "100M", "-o", tmp_path / "out.h5"]
        error = only_error(rowgemm("multiply", name, name, *flags, ranks=ranks, status=1))
        assert error.startswith(str(name))
        assert f"a budget of at least {needed} bytes is needed, and it is 104857600" in error


@pytest.mark.parametrize(
    ("dtype", "packed"), [(float, True), (np.complex64, True), (np.int16, False), (bool, True)]
)
def test_a_dense_matlab_variable_is_read_in_slabs(dtype, packed, tmp_path):
    needs("matio")
    rng = np.random.default_rng(0)
    dense = np.zeros((1500, 1700), dtype)
    values = rng.integers(1, 99, 5000) * (1 + 2j if dtype is np.complex64 else 1)
    dense.flat[[0, -1, *rng.integers(0, dense.size, 4998)]] = values
    scipy.io.savemat(tmp_path / "a.mat", {"D": dense}, do_compression=packed)
    rowgemm("convert", tmp_path / "a.mat", tmp_path / "a.h5", "--drop", 0, ranks=2)
    result = read_binsparse(tmp_path / "a.h5")
    assert result.nnz == np.count_nonzero(dense)
    assert np.array_equal(result.toarray(), dense)
