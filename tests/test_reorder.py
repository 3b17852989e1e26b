"""Reordering for locality, and the original order that files and products remember."""

import json

import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from launch import Setting, has_component, launch, on, only_error, rowgemm
from named import anndata, counts, load, names_in, same, save, warnings_of

SIDE = 40
N = SIDE * SIDE
NAMES = [f"node-{i}" for i in range(N)]
CPU = ["--backend", "cpu"]


def shuffled_grid():
    """Its pattern is not symmetric."""
    line = sp.diags([1.0, 2.0], [0, 1], shape=(SIDE, SIDE))
    order = np.random.default_rng(0).permutation(N)
    return sp.csr_matrix(sp.kron(line, 3 * line))[order][:, order]


GRID = shuffled_grid()


def orders_in(path):
    with h5py.File(path) as file:
        return file["row_original_order"][:], file["column_original_order"][:]


def rows_fetched(path, ranks, *flags):
    found = json.loads(rowgemm("estimate", path, path, "--ranks", ranks, "--json", *flags).stdout)
    return sum(rank["rows_fetched"] for rank in found["per_rank"])


@pytest.fixture(scope="module")
def grids(tmp_path_factory):
    """A grid without names, and the same reordered."""
    if not has_component("pt-scotch"):
        pytest.skip("this build has no PT-Scotch")
    folder = tmp_path_factory.mktemp("grids")
    plain = save(folder / "plain.h5ad", GRID)
    with h5py.File(plain, "a") as file:
        del file["obs"], file["var"]
    rowgemm("reorder", plain, folder / "local.h5")
    return plain, folder / "local.h5"


def test_a_square_matrix_is_permuted_alike_on_any_rank_count(grids, tmp_path):
    plain, local = grids
    rows, cols = orders_in(local)
    assert list(rows) == list(cols)
    assert same(load(local), GRID[rows][:, cols])
    rowgemm("reorder", plain, tmp_path / "three.h5", ranks=3)
    assert list(orders_in(tmp_path / "three.h5")[0]) == list(rows)


@pytest.mark.parametrize("ranks", [3, 16])
def test_one_order_serves_any_rank_count(ranks, grids):
    plain, local = grids
    assert rows_fetched(local, ranks) < rows_fetched(plain, ranks) / 6


def test_a_rectangular_matrix_with_names_there_and_back(grids, tmp_path):
    matrix, cols = GRID[:, : N - 100], NAMES[::-1][: N - 100]
    plain = save(tmp_path / "plain.h5ad", matrix, NAMES, cols)
    once, twice, back = (tmp_path / name for name in ("once.h5", "twice.h5ad", "back.h5"))
    rowgemm("reorder", plain, once, ranks=2)
    down, across = orders_in(once)
    assert same(load(once), matrix[down][:, across])
    assert names_in(once) == [[NAMES[i] for i in down], [cols[j] for j in across]]
    assert rows_fetched(once, 4, "--transpose-b") < rows_fetched(plain, 4, "--transpose-b") / 6
    rowgemm("reorder", once, twice)
    rowgemm("convert", twice, back, "--original-order", ranks=3)
    assert same(load(back), matrix)
    assert names_in(back) == [NAMES, cols]
    with h5py.File(back) as file:
        assert "row_original_order" not in file


def test_empty_columns_do_not_part_the_others_from_their_rows(grids, tmp_path):
    plain = save(tmp_path / "plain.h5ad", sp.hstack([GRID, sp.csr_matrix((N, 5 * N))]))
    rowgemm("reorder", plain, tmp_path / "local.h5")
    assert rows_fetched(tmp_path / "local.h5", 4, "--transpose-b") < N / 4


@on(Setting("cpu", "mpi", 3), Setting("gpu", "mpi", 2))
@pytest.mark.parametrize("reordered", ["both", "first", "last"])
def test_products_inherit_the_order_and_align_by_it(reordered, setting, grids, tmp_path):
    a, b = grids[reordered != "last"], grids[reordered != "first"]
    done = rowgemm("multiply", a, b, "-o", tmp_path / "c.h5", *setting.flags, ranks=setting.ranks)
    said = ["aligned by their original order" in warning for warning in warnings_of(done)]
    assert said == ([] if reordered == "both" else [True])
    rowgemm("convert", tmp_path / "c.h5", tmp_path / "back.h5", "--original-order")
    assert same(load(tmp_path / "back.h5"), GRID @ GRID)


def test_an_order_is_never_ignored_or_lost_silently(grids, tmp_path):
    done = rowgemm("multiply", *grids, "--align", "position", "-o", tmp_path / "c.mtx", *CPU)
    ignored, lost = warnings_of(done)
    assert "reordered differently" in ignored
    assert "cannot hold the original order" in lost


def test_anndata_keeps_the_order_until_the_matrix_is_cut(grids, tmp_path):
    rowgemm("convert", grids[1], tmp_path / "local.h5ad")
    data = anndata().read_h5ad(tmp_path / "local.h5ad")
    data[::-1].copy().write_h5ad(tmp_path / "flipped.h5ad")
    rowgemm("convert", tmp_path / "flipped.h5ad", tmp_path / "back.h5", "--original-order")
    assert same(load(tmp_path / "back.h5"), GRID)
    data[1:].copy().write_h5ad(tmp_path / "cut.h5ad")
    done = rowgemm("convert", tmp_path / "cut.h5ad", tmp_path / "cut.h5", ranks=2)
    assert "it is not a permutation" in warnings_of(done)[0]


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (1, 9), (3, 3), (40, 2)])
def test_tiny_matrices(shape, grids, tmp_path):
    matrix = counts(*shape)
    rowgemm("reorder", save(tmp_path / "a.h5ad", matrix), tmp_path / "b.h5", ranks=2)
    rowgemm("convert", tmp_path / "b.h5", tmp_path / "c.h5", "--original-order")
    assert same(load(tmp_path / "c.h5"), matrix)


@pytest.mark.parametrize(
    ("matrix", "advised"), [("gen:uniform,n=900,degree=9", True), ("gen:poisson3d,n=12", False)]
)
def test_it_is_suggested_when_ranks_fetch_most_of_b(matrix, advised):
    for done in (
        rowgemm("multiply", matrix, matrix, *CPU, ranks=2),
        rowgemm("estimate", matrix, matrix, "--ranks", 8),
    ):
        assert ("`rowgemm reorder`" in done.stdout) == advised


def test_without_pt_scotch_it_says_how_to_get_it(tmp_path):
    if has_component("pt-scotch"):
        pytest.skip("this build has PT-Scotch")
    done = rowgemm("reorder", "missing.mtx", tmp_path / "b.h5", status=2, ranks=2)
    assert "libptscotch-dev" in only_error(done)


def check_permutations(backend, ranks):
    done = launch("tests/internal/order", backend, 40, ranks=ranks)
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads(done.stdout)
    assert found["on_host"] > 0
    assert (found["failures"] > 20) == (backend == "mock")
    assert max(found["crossings"]) < 600


@pytest.mark.parametrize("ranks", [1, 3])
def test_random_permutations_on_the_mock_device(ranks):
    check_permutations("mock", ranks)


@on(Setting("gpu"), Setting("gpu", "mpi", 3))
def test_random_permutations_on_the_gpu(setting):
    check_permutations(setting.backend, setting.ranks)
