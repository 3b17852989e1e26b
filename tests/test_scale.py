"""Bounded memory, balance, what is fetched, and dimensions past 32 bits."""

import json
import re

import numpy as np
import scipy.sparse as sp
from harness import Job, Status, check, run
from launch import Setting, on, rowgemm
from matrices import from_entries, from_rows, random_matrix

FOUR_RANKS = [Setting("cpu", "mpi", 4), Setting("gpu", "mpi", 4)]
MIB = 1 << 20


def scattered(rng, rows, cols, degree):
    lists = [np.unique(rng.integers(cols, size=degree)) for _ in range(rows)]
    return from_rows(rng, lists, cols)


def imbalance(result):
    return max(result.each("products")) / np.mean(result.each("products"))


@on(*FOUR_RANKS)
def test_heavy_rows_first_are_balanced(setting):
    rng = np.random.default_rng(1)
    a = sp.vstack([scattered(rng, 200, 2000, 100), scattered(rng, 1800, 2000, 3)], format="csr")
    b = scattered(rng, 2000, 2000, 5)
    jobs = [
        Job(f"{cut} {name}", [a, right], {"partition": cut}, via="file")
        for cut in ("rows", "nnz", "flops", "auto")
        for name, right in (("square", a), ("even", b))
    ]
    results = check(setting, jobs)
    assert imbalance(results["rows square"]) > 2
    for name in ("flops square", "auto square", "flops even", "auto even", "nnz even"):
        assert imbalance(results[name]) <= 1.1, name


@on(*FOUR_RANKS, Setting("cusparse", "mpi", 4))
def test_each_needed_row_is_fetched_once_and_no_other(setting):
    rng = np.random.default_rng(2)
    n, width, block = 4000, 3, 1000
    band = from_rows(rng, [range(max(0, i - width), min(n, i + width + 1)) for i in range(n)], n)
    diagonal = sp.block_diag([random_matrix(rng, 50, 50, 0.2)] * 4, format="csr")
    sparse = scattered(rng, n, n, 2)
    operands = {"band": band, "diagonal": diagonal, "sparse": sparse}
    jobs = [Job(name, [a, a], {"partition": "rows"}) for name, a in operands.items()]
    results = check(setting, [*jobs, Job("band from a file", [band, band], via="file")])

    for name in ("band", "band from a file"):
        assert results[name].each("rows_fetched") == [width, 2 * width, 2 * width, width]
    assert results["diagonal"].each("bytes_fetched") == [0] * 4
    for rank, figures in enumerate(results["sparse"].per_rank):
        named = np.unique(sparse[rank * block : (rank + 1) * block].indices)
        remote = named[named // block != rank]
        assert figures["rows_fetched"] == len(remote)
        assert figures["bytes_fetched"] == 8 * len(remote) + 12 * sparse[remote].nnz


@on(Setting("cpu"), Setting("gpu"), Setting("cusparse"), *FOUR_RANKS, Setting("gpu", "nccl", 4))
def test_the_result_need_not_fit(setting):
    rng = np.random.default_rng(3)
    a = scattered(rng, 4000, 4000, 24)
    budget = {"memory": "4M"}
    jobs = [
        Job("square", [a, a], budget, via="file"),
        Job("dropped", [a, a], budget, via="count"),
        Job("short messages", [a, a], budget, via="file", limits={"message_bytes": 20000}),
        Job("chain", [a, a, scattered(rng, 4000, 8, 1)], budget, via="file"),
        Job("kept", [a, a], budget, fails=(Status.NO_MEMORY, "a budget of at least")),
    ]
    results = check(setting, jobs)
    for job in jobs[:-1]:
        assert min(results[job.name].each("batches")) > 1, job.name
        assert max(results[job.name].each("peak_bytes")) <= 4 * MIB, job.name


@on(*FOUR_RANKS, Setting("cusparse", "mpi", 4))
def test_the_fetched_rows_need_not_fit(setting):
    """Each rank needs all of B, of which its own quarter takes half its budget."""
    rng = np.random.default_rng(4)
    a, b = scattered(rng, 4000, 4000, 12), random_matrix(rng, 4000, 200, 0.8)
    result = check(setting, [Job("all of B", [a, b], {"memory": "4M"}, via="file")])["all of B"]
    assert min(result.each("bytes_fetched")) > 4 * MIB >= max(result.each("peak_bytes"))


@on(Setting("cpu"), Setting("cpu", "mpi", 3), Setting("gpu"))
def test_a_refused_budget_suggests_one_that_works(setting):
    a = scattered(np.random.default_rng(5), 4000, 4000, 24)
    refused = run(setting, [Job("small", [a, a], {"memory": "100K"}, via="file")])["small"]
    assert refused.status == Status.NO_MEMORY
    needed, suggested = re.search(r"at least (\d+) bytes.* try (\d+M)", refused.message).groups()
    assert int(needed) >= 12 * a.nnz / setting.ranks
    check(setting, [Job("suggested", [a, a], {"memory": suggested}, via="file")])


@on(Setting("cpu"), Setting("gpu"))
def test_top_k_never_holds_the_product(setting):
    a = scattered(np.random.default_rng(6), 3000, 3000, 40)
    jobs = [Job("all", [a, a], via="count"), Job("top", [a, a], {"top-k": 5}, via="count")]
    results = run(setting, jobs)
    assert results["top"].each("nnz") == [5 * 3000]
    assert results["top"].each("peak_bytes")[0] < 12 * results["all"].each("nnz")[0] / 2
    assert results["top"].each("products") == results["all"].each("products")


@on(Setting("cpu"), Setting("cpu", "mpi", 3), Setting("gpu", "mpi", 2))
def test_memory_does_not_follow_the_column_count(setting):
    cols, far = 5_000_000_000, 4_999_999_999
    a = sp.csr_matrix(np.array([[1.0, 0, 2], [0, 3, 0], [4, 5, 0]]))
    b = from_entries([0, 0, 1, 2, 2], [7, far, 1 << 32, 7, 1 << 31], [1.0, 2, 3, 4, 5], (3, cols))
    mask = from_entries([0, 0, 2], [5, far, 1 << 32], np.ones(3), (3, cols))
    small = {"memory": "8M"}
    jobs = [
        Job("wide", [a, b], small, via="file"),
        Job("masked", [a, b], small, mask=mask),
        Job("gram", [b, b], {**small, "transpose-b": True}),
        Job("tall", [b, a], {"transpose-a": True}),
    ]
    results = run(setting, jobs[: 4 if setting.ranks < 3 else 3])
    wide = results["wide"].matrix
    assert wide.shape == (3, cols)
    assert list(wide.indices) == [7, 1 << 31, far, 1 << 32, 7, 1 << 32, far]
    assert list(wide.data) == [9, 10, 2, 9, 4, 15, 8]
    masked = results["masked"].matrix
    assert (list(masked.indices), list(masked.data)) == ([far, 1 << 32], [2, 15])
    assert results["gram"].matrix.toarray().tolist() == [[5, 0, 4], [0, 9, 0], [4, 0, 41]]
    if "tall" in results:
        assert "the transpose has 5000000000 rows" in results["tall"].message


@on(Setting("cpu"), Setting("cpu", "mpi", 3), Setting("gpu", "mpi", 2))
def test_unused_columns_cost_nothing_in_a_gram_matrix(setting):
    a = from_entries([0, 1], [0, 99_999_998], [1.0, 2], (3, 100_000_000))
    b = from_entries([0, 1, 1], [99_999_998, 0, 5], [3.0, 4, 5], (2, 100_000_000))
    n = 900_000
    square = from_entries([0, 7, 7, n - 1], [n - 1, 0, n - 1, n - 1], [1.0, 2, 3, 4], (n, n))
    options = {"memory": "2M", "transpose-b": True}
    jobs = [
        Job("gram", [a, a], options),
        Job("planned", [a, b], options, replays=[[a, b], [2 * a, b]]),
        Job("masked", [square, square], {"transpose-b": True}, mask=square),
        Job("tall", [a, a], {"memory": "2M", "transpose-a": True}),
    ]
    results = run(setting, jobs)
    assert results["gram"].matrix.toarray().tolist() == [[1, 0, 0], [0, 4, 0], [0, 0, 0]]
    assert results["planned"].matrix.toarray().tolist() == [[0, 8], [12, 0], [0, 0]]
    assert list(results["masked"].matrix.data) == [4, 3, 12, 16]
    assert results["tall"].status == Status.NO_MEMORY
    assert "blocks of the operands" in results["tall"].message


@on(Setting("cpu"), Setting("cpu", "mpi", 3), Setting("gpu"), Setting("gpu", "mpi", 2))
def test_a_long_chain_holds_few_intermediates(setting, tmp_path):
    def report(count, *flags):
        operands = ["gen:uniform,n=400,degree=4"] * count
        flags = [*setting.flags, *flags, "--report", tmp_path / "report.json"]
        rowgemm("multiply", *operands, *flags, ranks=setting.ranks)
        return json.loads((tmp_path / "report.json").read_text())

    short, long, bounded = report(12), report(24), report(24, "--memory=1M")
    assert long["peak_bytes"] < short["peak_bytes"] + 12 * long["nnz"] / 4
    assert bounded["peak_bytes"] <= MIB < 12 * long["nnz"]
    assert (bounded["nnz"], bounded["products"]) == (long["nnz"], long["products"])
