"""`rowgemm neighbors` and its Python form, against brute force."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from launch import Setting, on, only_error, rowgemm
from named import anndata, counts, load, names_in, save, warnings_of

METRICS = ["cosine", "dot", "jaccard"]


def similarities(x, y, metric):
    """Dense, with -inf for the pairs that share no column."""
    x, y = x.toarray().astype(float), y.toarray().astype(float)
    shared = (x != 0).astype(float) @ (y != 0).T
    with np.errstate(invalid="ignore"):
        all_pairs = {
            "dot": x @ y.T,
            "cosine": x @ y.T / np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(y, axis=1)),
            "jaccard": shared / (np.add.outer((x != 0).sum(1), (y != 0).sum(1)) - shared),
        }
    return np.where(shared > 0, all_pairs[metric], -np.inf)


def check(found, x, y, metric, k, least=-np.inf):
    """Which of several equally similar rows is listed may depend on rounding."""
    table = similarities(x, x if y is None else y, metric)
    if y is None:
        np.fill_diagonal(table, -np.inf)
    assert found.shape == table.shape
    for row, wanted in enumerate(table):
        at = slice(*found.indptr[row : row + 2])
        best = np.sort(wanted[np.isfinite(wanted) & (wanted >= least)])[-k:]
        np.testing.assert_allclose(np.sort(found.data[at]), best, atol=1e-5)
        np.testing.assert_allclose(found.data[at], wanted[found.indices[at]], atol=1e-5)


def signed(rows, cols, seed, density=0.3):
    """With stored zeros, and an empty first row."""
    x = counts(rows, cols, seed, density)
    x.data -= 3
    x.data[: x.indptr[1]] = 0
    return x


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.integers(1, 30),
    st.none() | st.integers(1, 30),
    st.integers(1, 12),
    st.sampled_from(METRICS),
    st.sampled_from([1, 3, 2**31 - 1]),
    st.sampled_from([None, -0.4321, 0.4321]),
    st.sampled_from(["f4", "f8", "i4", "bool"]),
)
def test_any_rows(rg, rows, others, cols, metric, k, least, dtype):
    x, y = signed(rows, cols, 0).astype(dtype), others and signed(others, cols, 1).astype(dtype)
    found = rg.neighbors(x, y, k=k, metric=metric, at_least=least, backend="cpu")
    assert (found.dtype == "f4") == (dtype == "f4")
    check(found, x, y, metric, k, -np.inf if least is None else least)


@on(*(Setting(b, "mpi", n) for b in ("cpu", "gpu") for n in (1, 3)), Setting("cusparse", "mpi", 2))
@pytest.mark.parametrize("metric", METRICS)
def test_the_command_in_little_memory(setting, metric, tmp_path):
    x = signed(1200, 12, 0)
    flags = ["-k", 5, "--metric", metric, "-o", tmp_path / "near.h5", *setting.flags]
    flags += ["--memory", "3M" if setting.backend == "cpu" else "8M", "--report", tmp_path / "r"]
    rowgemm("neighbors", save(tmp_path / "x.h5ad", x), *flags, ranks=setting.ranks)
    check(load(tmp_path / "near.h5"), x, None, metric, 5)
    report = json.loads((tmp_path / "r").read_text())
    assert report["peak_bytes"] <= report["per_rank"][0]["budget_bytes"] < 12 * 1200**2 * 0.6


def test_two_files_are_compared_by_their_columns_names(tmp_path):
    x, y, genes = counts(6, 4), counts(5, 4, 1), list("abcd")
    first = save(tmp_path / "x.h5ad", x, list("uvwxyz"), genes)
    second = save(tmp_path / "y.h5ad", y[:, ::-1], list("ABCDE"), genes[::-1])
    out = tmp_path / "near.h5ad"
    done = rowgemm("neighbors", first, second, "-k2", "--metric=jaccard", "-o", out, ranks=2)
    (warning,) = warnings_of(done)
    assert all(part in warning for part in ("x.h5ad", "y.h5ad", "aligned by name"))
    check(load(out), x, y, "jaccard", 2)
    assert names_in(out) == [list("uvwxyz"), list("ABCDE")]
    rowgemm("neighbors", first, first, "-k", 1, "--verify", "-o", f"{first}:/obsp/near")
    check(load(first, "obsp/near"), x, x, "cosine", 1)


def test_a_checkpoint_of_jaccard_indices_is_removed_with_the_result_in_place(tmp_path):
    x, out = counts(30, 6), tmp_path / "near.h5"
    flags = ["--checkpoint", tmp_path / "saved", "--checkpoint-every", 0, "--metric", "jaccard"]
    rowgemm("neighbors", save(tmp_path / "x.h5ad", x), "-k", 2, "-o", out, *flags)
    check(load(out), x, None, "jaccard", 2)
    assert not (tmp_path / "saved").exists()


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ("X -o c.h5", "needs -k K"),
        ("X -k 2", "needs -o FILE"),
        ("X -k 2 -o c.h5 --metric euclid", "cosine|dot|jaccard"),
        ("X -k 2 -o c.h5 --type i64", "cosine needs the type f32 or f64"),
        ("X -k 2 -o c.h5 --type c64 --metric dot", "complex"),
        ("X -k 2 -o c.h5 --metric jaccard --verify", "verify cannot check"),
        ("X gen:dense,n=4 -k 2 -o c.h5", "n=3 and gen:dense,n=4: rows of 3 columns"),
    ],
)
def test_refusals(tmp_path, arguments, part):
    words = arguments.replace("X", "gen:dense,n=3").split()
    assert part in only_error(rowgemm("neighbors", *words, status=2, cwd=tmp_path))
    assert not (tmp_path / "c.h5").exists()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_refused_with_its_place(rg, backend, value):
    x = np.array([[1, 0], [2, 0.1], [7, value]])
    with pytest.raises(ValueError, match=f"X has {value} in row 2, column 1 "):
        rg.neighbors(x, k=1, backend=backend)
    with pytest.raises(ValueError, match="Y has"):
        rg.neighbors(x[:2], x, k=1, metric="dot", backend=backend)
    with pytest.raises(TypeError, match="one k="):
        rg.neighbors(x[:2], k=1, top_k=2, backend=backend)


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
def test_scikit_learn_agrees(rg, backend, metric):
    neighbors = pytest.importorskip("sklearn.neighbors", reason="scikit-learn is not installed")
    x = counts(400, 300, density=0.1)
    search = neighbors.NearestNeighbors(n_neighbors=15, metric=metric, algorithm="brute")
    distances, rows = search.fit(x.toarray()).kneighbors()
    found = rg.neighbors(x, k=15, metric=metric, backend=backend)
    np.testing.assert_allclose(np.sort(1 - found.data.reshape(-1, 15)), distances, atol=1e-12)
    if metric == "cosine":  # Jaccard indices tie
        assert np.array_equal(found.indices.reshape(-1, 15), np.sort(rows))


def test_sparse_dot_topn_agrees_on_names(rg):
    peer = pytest.importorskip("sparse_dot_topn", reason="see mk/requirements-peers.txt")
    text = pytest.importorskip("sklearn.feature_extraction.text")
    rng = np.random.default_rng(0)
    known = ["".join(rng.choice(list("etaoinsr "), 14)) for _ in range(2000)]
    trigrams = text.TfidfVectorizer(analyzer="char", ngram_range=(3, 3)).fit(known)
    x, y = trigrams.transform([name[:6] + name[7:] for name in known]), trigrams.transform(known)
    theirs = peer.sp_matmul_topn(x, y.T.tocsr(), 5, 0.3)
    ours = rg.neighbors(x, y, k=5, at_least=0.3, backend="cpu")
    assert ours.nnz == theirs.nnz > 2000
    assert abs(ours - theirs).max() < 1e-12


@pytest.fixture
def cells():
    """Three kinds of 60 cells, each with its own 30 of 100 genes turned up."""
    rng = np.random.default_rng(0)
    kinds = np.repeat(np.arange(3), 60)
    rates = 0.3 + 2 * (np.arange(100) // 30 == kinds[:, None])
    made = anndata().AnnData(sp.csr_matrix(rng.poisson(rates).astype("f4")))
    made.obs["kind"] = kinds
    return made


def test_an_anndata_is_filled_in(rg, cells, tmp_path):
    cells.obsm["few"] = cells.X[:, ::2].toarray()
    found = rg.neighbors(cells, k=4, use_rep="few", backend="cpu")
    check(found, cells.X[:, ::2], None, "cosine", 4)
    assert np.array_equal(cells.obsp["distances"].data, 1 - found.data)
    listed = (found != 0).astype(float)
    assert (cells.obsp["connectivities"] != (listed + listed.T) / 2).nnz == 0
    assert cells.uns["neighbors"]["params"]["n_neighbors"] == 5
    cells.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata().read_h5ad(tmp_path / "cells.h5ad", backed="r")
    check(rg.neighbors(backed, cells, k=2, backend="cpu"), cells.X, cells.X, "cosine", 2)
    with pytest.raises(ValueError, match="var_names"):
        rg.neighbors(cells, cells[:, ::-1], k=2, backend="cpu")
    with pytest.raises(ValueError, match="has no X"):
        rg.neighbors(cells.X, anndata().AnnData(shape=(3, 100)), k=2, backend="cpu")
    with pytest.raises(TypeError, match="needs an AnnData"):
        rg.neighbors(cells.X, k=2, use_rep="few", backend="cpu")


def test_scanpy_goes_on_from_there(rg, cells):
    scanpy = pytest.importorskip("scanpy", reason="see mk/requirements-peers.txt")
    cells.X = cells.X.multiply(np.arange(180)[:, None] > 0).tocsr()  # the first cell is empty
    rg.neighbors(cells, k=15, backend="cpu")
    scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2, resolution=0.5)
    scanpy.tl.umap(cells)
    assert cells.obs[1:].groupby(["kind", "leiden"], observed=True).size().tolist() == [59, 60, 60]
    assert np.isfinite(cells.obsm["X_umap"]).all()
