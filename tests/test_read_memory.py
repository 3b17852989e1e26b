"""Reading takes memory for the rows and entries, and refuses rows that exceed the budget."""

import os

import h5py
from formats import save_anndata, save_binsparse
from launch import started
from matrices import from_entries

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
