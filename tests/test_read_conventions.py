"""The HDF5 files of BIOM, h5Seurat, h5io, Octave and loom."""

import h5py
import numpy as np
import scipy.sparse as sp
from formats import ONE_AND_THREE, Case, also_tiny, check_reads, fully_stored, save_group
from harness import Job, Status, run
from launch import on
from matrices import from_entries, random_matrix

# Square, so that nothing but the convention says which way it lies.
A = random_matrix(np.random.default_rng(1), 5, 5, 0.5)
ROWS, COLS = [f"gene{i}" for i in range(5)], [f"cell{i}" for i in range(5)]


def add(path, datasets, attributes=None):
    with h5py.File(path, "a") as file:
        for name, content in datasets.items():
            file[name] = content
        for name, content in (attributes or {}).items():
            holder, _, attribute = name.partition("@")
            file[holder].attrs[attribute] = content
    return path


def named_files(folder):
    biom = save_group(folder / "a.biom", "observation/matrix", A, {})
    save_group(biom, "sample/matrix", A.tocsc(), {})
    add(biom, {"observation/ids": ROWS, "sample/ids": COLS}, {"/@shape": A.shape})
    seurat = save_group(folder / "a.h5seurat", "assays/RNA/counts", A.tocsc(), {"dims": A.shape})
    add(seurat, {"assays/RNA/features": ROWS, "cell.names": COLS})
    loom = {"matrix": A.toarray(), "layers/spliced": A.toarray()}
    loom = add(folder / "a.loom", {**loom, "row_attrs/Gene": ROWS, "col_attrs/CellID": COLS})
    return [biom, f"{biom}:/sample/matrix", seurat, loom, f"{loom}:/layers/spliced"]


@on(*ONE_AND_THREE)
def test_each_convention_gives_the_matrix(setting, tmp_path):
    cases = [Case(name, A) for name in named_files(tmp_path)]
    for matrix, title in ((A, "csr_array"), (A.tocsc(), "csc_matrix")):
        path = save_group(tmp_path / title, "h5io", matrix, {"TITLE": title})
        cases.append(Case(add(path, {"h5io/shape/idx_0": [5], "h5io/shape/idx_1": [5]}), A))
    csc = A.tocsc()
    arrays = {"cidx": csc.indptr, "ridx": np.r_[csc.indices, 0], "data": np.r_[csc.data, 9]}
    datasets = {f"A/value/{name}": array[:, None] for name, array in arrays.items()}
    datasets.update({"A/value/nr": 5, "A/value/nc": 5, "D/value": A.toarray()[:3].T})
    octave = add(tmp_path / "octave", datasets, {"D@OCTAVE_NEW_FORMAT": 1})
    cases += [Case(octave, A), Case(f"{octave}:/D/value", fully_stored(A.toarray()[:3]))]
    check_reads(setting, also_tiny(cases))


@on(*ONE_AND_THREE)
def test_each_convention_gives_its_names(setting, tmp_path):
    names = named_files(tmp_path)
    jobs = [Job(str(i), [str(name)], output=tmp_path / f"{i}.tsv") for i, name in enumerate(names)]
    assert all(result.status == Status.OK for result in run(setting, jobs).values())
    expected = [[ROWS[i], COLS[j]] for i, j in zip(*A.nonzero())]
    for job in jobs:
        assert [line.split()[:2] for line in job.output.read_text().splitlines()] == expected


@on(*ONE_AND_THREE)
def test_zeros_of_a_dense_matrix_are_skipped_without_reading_unwritten_chunks(setting, tmp_path):
    def loom(name, shape, chunks, rows, cols, fill=0):
        values = np.arange(1.0, len(rows) + 1)
        with h5py.File(tmp_path / name, "w") as file:
            matrix = file.create_dataset("matrix", shape, float, chunks=chunks, fillvalue=fill)
            for row, col, value in zip(rows, cols, values):
                matrix[row, col] = value
            file.create_group("row_attrs"), file.create_group("col_attrs")
        return Case(tmp_path / name, from_entries(rows, cols, values, shape).sorted_indices())

    rng = np.random.default_rng(2)
    cases = [
        loom(
            "huge", (100_003, 10**9 + 7), (4, 5), [0, 100_001, 100_002], [3, 10**9 + 6, 10**9 + 5]
        ),
        loom("many", (80, 61), (1, 2), *np.divmod(rng.choice(80 * 61, 1000, replace=False), 61)),
        loom("blank", (9, 9), (2, 2), [], []),
    ]
    filled = loom("filled", (2, 4), (1, 1), [0], [0], fill=7)
    filled.expected = sp.csr_matrix([[1.0, 7, 7, 7], [7, 7, 7, 7]])
    plain = Case(add(tmp_path / "plain", {"D": A.toarray()}), A, options={"skip-zeros": True})
    check_reads(setting, also_tiny([*cases, filled, plain]))
