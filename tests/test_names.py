"""The names of rows and columns: reading, inheriting, aligning and writing them."""

import h5py
import numpy as np
import pytest
from launch import Setting, launch, on, only_error, rowgemm, shared_file
from named import CELLS, GENES, anndata, counts, load, names_in, same, save, warnings_of

X = counts(7, 5)
MIX = [3, 0, 4, 2, 1]
CPU = ["--backend", "cpu"]
ON_GPUS = [Setting("gpu"), Setting("gpu", "mpi", 3), Setting("gpu", "nccl", 2)]


@pytest.fixture
def cells(tmp_path):
    return save(tmp_path / "cells.h5ad", X, CELLS, GENES)


@pytest.fixture
def mixed(tmp_path):
    return save(tmp_path / "mixed.h5ad", X[:, MIX], CELLS, [GENES[j] for j in MIX])


@on(Setting(), Setting("cpu", "mpi", 3), *ON_GPUS, Setting("cusparse", "mpi", 2))
def test_an_inner_axis_is_aligned_by_name(setting, cells, mixed, tmp_path):
    out = tmp_path / "c.h5ad"
    words = [cells, mixed, "--transpose-b", "--verify", "-o", out, *setting.flags]
    done = rowgemm("multiply", *words, ranks=setting.ranks, transport=setting.transport)
    (warning,) = warnings_of(done)
    assert f"columns of {cells} and the columns of {mixed}" in warning
    assert "aligned by name" in warning
    assert same(load(out), X @ X.T)
    assert names_in(out) == [CELLS, CELLS]


@on(Setting(), Setting("cpu", "mpi", 3), Setting("cpu", "mpi", 7), *ON_GPUS)
def test_the_library_calls(setting):
    how = {"ranks": setting.ranks, "transport": setting.transport}
    done = launch("tests/internal/names", setting.backend, setting.transport, **how)
    assert done.returncode == 0, done.stderr


def test_allocations_may_fail(tmp_path):
    done = launch("tests/internal/names", "cpu", "mpi", tmp_path / "c.h5ad", ranks=2)
    assert done.returncode == 0, done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["c.h5ad"]


def test_a_chain_through_binsparse_with_a_mask(cells, mixed, tmp_path):
    gram = X.T @ X
    genes = [GENES[j] for j in MIX]
    mask = save(tmp_path / "mask.h5ad", counts(5, 5, 1)[MIX][:, MIX], genes, genes)
    back = save(tmp_path / "back.h5ad", X[::-1], CELLS[::-1], GENES)
    last = save(tmp_path / "last.h5ad", gram[MIX], genes, GENES)
    rowgemm("convert", back, tmp_path / "back.h5", ranks=2)
    words = [cells, tmp_path / "back.h5", last, "--transpose-a", "--mask", mask, *CPU]
    done = rowgemm("multiply", *words, "-o", tmp_path / "c.h5", ranks=3)
    assert len(warnings_of(done)) == 4
    assert same(load(tmp_path / "c.h5"), (gram @ gram).multiply(counts(5, 5, 1) != 0))
    assert names_in(tmp_path / "c.h5") == [GENES, GENES]


@pytest.mark.parametrize(
    ("left", "right", "flags", "said"),
    [
        ("abcde", "edcba", ["--align", "position"], None),
        ("abcde", "abcdx", ["--align", "position"], None),
        ("abcde", "abcdx", [], "have different names"),
        ("abcdd", "ddcba", [], "some names repeat"),
        ("abcdd", "abcdd", [], None),
        ("abcde", "01234", [], None),
    ],
)
def test_otherwise_it_goes_by_position(left, right, flags, said, tmp_path):
    a, b = save(tmp_path / "a.h5ad", X, cols=left), save(tmp_path / "b.h5ad", X.T, rows=right)
    done = rowgemm("multiply", a, b, "-o", tmp_path / "c.h5", *flags, *CPU)
    assert [said in warning for warning in warnings_of(done)] == ([True] if said else [])
    assert same(load(tmp_path / "c.h5"), X @ X.T)


def test_a_diagonal_that_pairs_unlike_names_is_refused(cells, mixed):
    words = ["multiply", cells, mixed, "--transpose-a", "--no-diagonal", *CPU]
    assert "different orders" in only_error(rowgemm(*words, ranks=2, status=2))
    assert not warnings_of(rowgemm(*words, "--align", "position"))


def test_a_triangle_that_the_files_order_undoes_is_pointed_out(cells, tmp_path):
    turned = save(tmp_path / "turned.h5ad", X[::-1], CELLS[::-1], GENES)
    flags = ["--transpose-b", "--part", "lower", "-o", f"{cells}:/obsp/near", *CPU]
    assert "no triangle" in " ".join(warnings_of(rowgemm("multiply", turned, turned, *flags)))


@pytest.mark.parametrize(("names", "warned"), [("abcde", False), ("abcda", True)])
def test_an_edge_list_cannot_tell_repeated_names_apart(names, warned, tmp_path):
    path = save(tmp_path / "a.h5ad", X, CELLS, names)
    done = rowgemm("convert", path, tmp_path / "a.tsv", ranks=2)
    assert ["names repeat" in warning for warning in warnings_of(done)] == [True] * warned


def test_each_slot_of_real_anndata(tmp_path):
    whole = anndata().AnnData(counts(7, 6))
    whole.obs_names, whole.var_names = CELLS, [*GENES, "extra"]
    whole.obs.index.name = "barcode"
    whole.raw = whole
    data = whole[:, :5].copy()
    data.layers["dense"] = X.toarray()
    data.obsp["near"], data.varp["alike"] = counts(7, 7), counts(5, 5)
    data.obsm["pca"], data.varm["loadings"] = np.ones((7, 5)), np.ones((5, 7))
    data.write_h5ad(tmp_path / "all.h5ad")
    for at, names in {
        "/layers/dense": [CELLS, GENES],
        "/raw/X": [CELLS, [*GENES, "extra"]],
        "/obsp/near": [CELLS, CELLS],
        "/varp/alike": [GENES, GENES],
        "/obsm/pca": [CELLS, None],
        "/varm/loadings": [GENES, None],
    }.items():
        rowgemm("convert", f"{tmp_path}/all.h5ad:{at}", tmp_path / "out.h5")
        assert names_in(tmp_path / "out.h5") == names, at
    rowgemm("convert", tmp_path / "all.h5ad", tmp_path / "out.h5ad", ranks=3)
    out = anndata().read_h5ad(tmp_path / "out.h5ad")
    assert (list(out.obs_names), list(out.var_names)) == (CELLS, GENES)


@pytest.mark.parametrize(
    ("name", "rows", "cols"),
    [
        ("scanpy_10x_v3.h5", "matrix/features/id", "matrix/barcodes"),
        ("scanpy_10x_v2.h5", "hg19_chr21/genes", "hg19_chr21/barcodes"),
        ("bpcells_mini_mat.anndata-v0.6.22.h5ad", "obs", "var"),
    ],
)
def test_other_peoples_files(name, rows, cols, tmp_path):
    path = shared_file(f"data/formats/{name}")
    rowgemm("convert", path, tmp_path / "out.h5", ranks=2)
    with h5py.File(path) as file:
        lists = [
            file[at][:]["index"] if file[at].dtype.names else file[at][:] for at in (rows, cols)
        ]
    assert names_in(tmp_path / "out.h5") == [[name.decode() for name in each] for each in lists]


def test_many_names_that_are_not_all_utf8(tmp_path):
    names = [b"caf\xe9", *(b"n%d" % i for i in range(70000))]
    path = save(tmp_path / "a.h5ad", counts(len(names), 1), names)
    done = rowgemm("convert", path, tmp_path / "out.h5ad", ranks=3)
    assert "taken as Latin-1" in warnings_of(done)[0]
    assert names_in(tmp_path / "out.h5ad")[0] == [name.decode("latin-1") for name in names]


def test_names_that_are_lost_are_mentioned(cells, tmp_path):
    assert "cannot hold the names" in warnings_of(rowgemm("convert", cells, tmp_path / "a.mtx"))[0]
    assert not warnings_of(rowgemm("convert", save(tmp_path / "b.h5ad", X), tmp_path / "b.mtx"))
    short = save(tmp_path / "short.h5ad", X, CELLS[:6], GENES)
    done = rowgemm("convert", short, tmp_path / "c.h5", ranks=2)
    assert "/obs/_index: it has 6 items, and the matrix needs 7" in warnings_of(done)[0]
    assert names_in(tmp_path / "c.h5") == [None, GENES]


@pytest.mark.parametrize(
    ("command", "flags", "remedy"),
    [
        ("multiply", CPU, "--transpose-a, or with --transpose-b"),
        ("estimate", ["--transpose-a", "--transpose-b"], "--transpose-a alone, or with"),
    ],
)
def test_a_shape_error_names_the_files_and_a_transpose(command, flags, remedy, cells, mixed):
    error = only_error(rowgemm(command, cells, mixed, *flags, status=2, ranks=2))
    assert f"operand 1 is {cells}; operand 2 is {mixed}; they would fit with {remedy}" in error
