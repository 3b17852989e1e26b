"""rowgemm estimate against the reports of real runs."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
from launch import only_error, rowgemm, shared_file
from matrices import from_rows, random_matrix, write_binsparse


def estimate(*arguments, **how):
    return json.loads(rowgemm("estimate", *arguments, "--json", **how).stdout)


def report(folder, *arguments, ranks):
    path = folder / "report.json"
    flags = ["--backend", "cpu", "--threads", 1, "--report", path]
    rowgemm("multiply", *arguments, *flags, ranks=ranks)
    return json.loads(path.read_text())


def heavy_first(folder):
    """A few long rows, whose sums overlap heavily, and many short ones, whose sums do not."""
    rng = np.random.default_rng(5)
    rows = [rng.choice(400, 200, replace=False) for _ in range(400)]
    rows += [np.unique(rng.integers(0, 30000, 4)) for _ in range(29600)]
    return write_binsparse(folder / "heavy.h5", from_rows(rng, rows, 30000))


def tall(folder):
    return write_binsparse(
        folder / "tall.h5", random_matrix(np.random.default_rng(6), 3000, 700, 0.01)
    )


CASES = {
    "banded": (lambda _: "gen:stencil27,n=24", [], 3),
    "skewed": (lambda _: "gen:rmat,n=4096", ["--type", "f32"], 4),
    "heavy first": (heavy_first, [], 3),
    "by entries": (heavy_first, ["--partition", "nnz"], 2),
    "by rows": (heavy_first, ["--partition", "rows", "--semiring", "or-and"], 2),
    "transposed": (tall, ["--transpose-a"], 2),
    "one rank": (tall, ["--transpose-b"], 1),
}


@pytest.mark.parametrize("case", CASES)
def test_it_predicts_a_real_run(tmp_path, case):
    make, flags, ranks = CASES[case]
    job = [make(tmp_path)] * 2 + flags
    predicted = estimate(*job, "--ranks", ranks)
    budget = max(rank["budget_bytes"] for rank in predicted["per_rank"])
    real = report(tmp_path, *job, "--memory", budget, ranks=ranks)
    assert real["batches"] == 1
    for key in ("rows", "cols", "type", "products"):
        assert predicted[key] == real[key], key
    assert predicted["nnz"] == pytest.approx(real["nnz"], rel=0.03)
    assert len(predicted["per_rank"]) == ranks
    for guess, rank in zip(predicted["per_rank"], real["per_rank"]):
        for key in ("products", "rows_fetched", "bytes_fetched"):
            assert guess[key] == rank[key], key
        # The CPU kernel takes up to a megabyte more, for speed, where the budget has room.
        assert guess["peak_bytes"] == pytest.approx(rank["peak_bytes"], rel=0.15, abs=2**20)
    products = [rank["products"] for rank in real["per_rank"]]
    assert predicted["imbalance"] == pytest.approx(max(products) / np.mean(products))


def test_the_fewest_gpus_are_enough_and_not_many_more_than_needed(tmp_path):
    job = ["gen:stencil27,n=30"] * 2
    fewest = estimate(*job, "--gpu-memory", "48M")["fewest_gpus"]
    budget = int(48 * 2**20 * 15 / 16 / 2 * 0.92)
    assert 2 < fewest <= 5
    assert report(tmp_path, *job, "--memory", budget, ranks=fewest)["batches"] == 1
    assert report(tmp_path, *job, "--memory", budget, ranks=fewest - 2)["batches"] > 1
    assert estimate(*job)["fewest_gpus"] == 1
    assert estimate(*job, "--gpu-memory", "1K")["fewest_gpus"] is None


def test_it_is_the_same_under_mpirun_and_takes_more_ranks_than_rows():
    job = ["gen:poisson2d,n=10"] * 2 + ["--ranks", 1000, "--transpose-a"]
    alone = estimate(*job)
    assert alone == estimate(*job, ranks=3)
    assert sum(rank["rows"] for rank in alone["per_rank"]) == 100
    text = rowgemm("estimate", *job).stdout
    assert f"about {alone['nnz']:,} entries" in text
    assert "\n most " in text


def test_empty_and_very_wide_products(tmp_path):
    rng = np.random.default_rng(7)
    a = write_binsparse(tmp_path / "a.h5", sp.csr_matrix(np.ones((2, 3))))
    wide = from_rows(rng, [[0, 4_999_999_999], [4_999_999_999], []], 5 * 10**9)
    result = estimate(a, write_binsparse(tmp_path / "wide.h5", wide), "--ranks", 2)
    assert (result["cols"], result["products"], result["nnz"]) == (5 * 10**9, 6, 4)
    result = estimate(a, write_binsparse(tmp_path / "empty.h5", sp.csr_matrix((3, 0))))
    assert (result["products"], result["nnz"], result["imbalance"]) == (0, 0, 1)


def test_a_real_graph():
    graph = shared_file("data/real/email-Enron.mtx.gz")
    assert estimate(graph, graph)["nnz"] == pytest.approx(30_492_154, rel=0.03)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["gen:poisson2d,n=4"], "9 x 9 and operand 2 is 16 x 16"),
        (["gen:poisson2d,n=3", "--ranks", "0"], "ranks"),
        (["gen:poisson2d,n=3", "--ranks", "2000000"], "1 to 1048576 ranks"),
        (["gen:poisson2d,n=3", "--gpu-memory", "lots"], "--gpu-memory"),
    ],
)
def test_bad_usage(flags, said):
    assert said in only_error(rowgemm("estimate", "gen:poisson2d,n=3", *flags, status=2))
