"""rowgemm estimate against the reports of real runs."""

import codecs
import json

import numpy as np
import pytest
import scipy.sparse as sp
from harness import Job, run
from launch import ROOT, Setting, only_error, rowgemm, shared_file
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


H100 = ROOT / "configs/machines/h100.json"
GRAPH = "gen:rmat,n=2048,degree=8"
MESH = "gen:stencil27,n=12"
TALL = "gen:uniform,n=20000,cols=40,degree=8"
AGGREGATES = "gen:uniform,n=1728,cols=200,degree=2"
JOBS = {
    "chain": [MESH, MESH, MESH],
    "galerkin": [AGGREGATES, MESH, AGGREGATES, "--transpose-a", "--algorithm=fetch"],
    "mask": [GRAPH, GRAPH, "--mask", GRAPH],
    "complement": [GRAPH, GRAPH, "--mask", "gen:banded,n=2048,width=200", "--complement"],
    "top-k": [GRAPH, GRAPH, "--transpose-b", "--top-k=5", "--no-diagonal", "--part=lower"],
    "gram": [TALL, TALL, "--transpose-a"],
    "gram, then more": [TALL, TALL, "gen:dense,n=40", "--transpose-a"],
}


@pytest.mark.parametrize("job", JOBS)
def test_chains_masks_pruning_and_the_algorithm(job, tmp_path):
    predicted, real = estimate(*JOBS[job], "--ranks", 3), report(tmp_path, *JOBS[job], ranks=3)
    assert predicted["algorithm"] == real["algorithm"] == ("outer" if job == "gram" else "fetch")
    assert predicted["partition"] == real["partition"]
    for key in ("nnz", "products", "rows_fetched", "bytes_fetched"):
        assert predicted[key] == pytest.approx(real[key], rel=0.02), key
    for guess, rank in zip(predicted["per_rank"], real["per_rank"]):
        assert guess["bytes_sent"] == pytest.approx(rank["bytes_sent"], rel=0.1)
        assert guess["peers"] == len(rank["sent_to"])
        assert sum(rank["sent_to"].values()) == rank["bytes_sent"]


def test_the_budget_of_outer_products_is_enough_for_them(tmp_path):
    job = [*["gen:uniform,n=30000,cols=300,degree=6"] * 2, "--transpose-a"]
    predicted = estimate(*job, "--ranks", 3)
    budget = max(rank["budget_bytes"] for rank in predicted["per_rank"])
    real = report(tmp_path, *job, "--memory", budget, ranks=3)
    assert (predicted["algorithm"], real["algorithm"], real["batches"]) == ("outer", "outer", 1)


def test_bytes_between_hosts_with_and_without_relays():
    names = ["gen:uniform,n=3000,degree=8", "gen:banded,n=3000"]
    jobs = [Job(name, [name, name], {"partition": "rows"}) for name in names]
    results = run(Setting(ranks=5, hosts="11223"), jobs)
    for name in names:
        predicted = estimate(name, name, "--ranks=5", "--ranks-per-host=2", "--partition=rows")
        assert predicted["hosts"] == 3
        assert {predicted["bytes_between_hosts"]} == set(results[name].each("bytes_between_hosts"))
        sent = [rank["bytes_sent"] for rank in predicted["per_rank"]]
        assert sent == list(results[name].each("bytes_sent"))


def test_a_mesh_of_two_billion_rows_is_sampled():
    n, ranks = 1270, 8
    mesh = f"gen:stencil27,n={n}"
    result = estimate(mesh, mesh, "--ranks", ranks, "--gpu-memory=1T")
    assert result["sampled"]
    assert result["products"] == pytest.approx((9 * n - 10) ** 3, rel=0.002)
    assert result["nnz"] == pytest.approx((5 * n - 6) ** 3, rel=0.002)
    assert result["rows_fetched"] == pytest.approx(2 * (ranks - 1) * n**2, rel=0.05)


def test_a_random_graph_of_a_billion_rows_is_sampled():
    graph = "gen:uniform,n=1e9,degree=2"
    result = estimate(graph, graph, "--ranks=4", "--ranks-per-host=4")
    assert (result["products"], result["peers"], result["bytes_between_hosts"]) == (4e9, 3, 0)
    assert result["rows_fetched"] == pytest.approx(3e9 * (1 - np.exp(-2 / 4)), rel=0.01)


def machine_file(folder, measured=(), **changes):
    machine = json.loads(H100.read_text())
    machine["measured"].update(measured)
    machine["assumed"] |= changes
    (folder / "m.json").write_bytes(codecs.BOM_UTF8 + json.dumps(machine).encode())
    return folder / "m.json"


def test_times_follow_the_machine(tmp_path):
    job = ["gen:uniform,n=4000,degree=8"] * 2 + ["--ranks=1,8,16", "--partition=rows"]
    slow = machine_file(tmp_path, network_bytes_per_second=1e6)
    result = estimate(*job, "--machine", slow)
    alone, one_host, two_hosts = result["runs"]
    assert (result["ranks"], len(result["per_rank"]), result["ranks_per_host"]) == (1, 1, 8)
    assert alone["bytes_sent"] == one_host["bytes_between_hosts"] == 0
    assert (one_host["limit"], two_hosts["limit"]) == ("latency", "network")
    assert two_hosts["seconds"] == pytest.approx(two_hosts["bytes_between_hosts"] / 2e6, rel=0.02)
    assert two_hosts["seconds"] == pytest.approx(sum(two_hosts["seconds_by_part"].values()))
    assert "assumed: ranks_per_host" in rowgemm("estimate", *job, "--machine", slow).stdout
    assert "seconds" not in estimate(*job)


@pytest.mark.parametrize(
    ("operand", "entries", "scattered", "uncached"),
    [
        ("gen:poisson2d,n=100", 49_600, 0, 0),
        ("gen:uniform,n=100000,degree=4", 400_000, 1, 0.88),
        ("gen:uniform,n=200000,degree=4", 800_000, 1, 1),
    ],
)
def test_only_scattered_rows_pay_their_rates(operand, entries, scattered, uncached):
    rates = json.loads(H100.read_text())["measured"]
    result = estimate(operand, operand, "--ranks=1", "--machine", H100)
    counts = {
        "products": result["products"],
        "entries": 2 * entries + result["nnz"],
        "scattered_rows": uncached * entries,
        "scattered_products": scattered * result["products"],
    }
    expected = sum(count / rates[f"{name}_per_second"] for name, count in counts.items())
    assert result["seconds_by_part"]["compute"] == pytest.approx(expected, rel=0.03)


def test_long_rows_and_uneven_rows_pay_their_rates(tmp_path):
    def parts(a, b, **rates):
        result = estimate(a, b, "--ranks=1", "--machine", machine_file(tmp_path, rates))
        return result["nnz"] + result["products"] / 8, result["seconds_by_part"]

    b = "gen:uniform,n=20000,degree=2"
    for length, share in ((8192, 1), (1024, 1 / 16)):
        a = f"gen:uniform,n=8,cols=20000,degree={length}"
        entries, seconds = parts(a, b, long_row_entries_per_second=1, uneven_seconds=12)
        assert seconds["compute"] == pytest.approx(share * (8 * length + entries), rel=0.02)
        assert seconds["latency"] == pytest.approx(1, rel=0.01)
    _, seconds = parts(*["gen:rmat,n=16384"] * 2, uneven_seconds=12)
    assert seconds["latency"] == pytest.approx(12, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"peer_second": 1}, 'unknown figure "peer_second"'),
        ({"link_bytes_per_second": 0}, "link_bytes_per_second must be a number from 1"),
        ({"ranks_per_host": 2.5}, "must be a whole number"),
        ({"start_seconds": 0}, "both measured and assumed"),
    ],
)
def test_a_bad_machine_file(changes, said, tmp_path):
    path = machine_file(tmp_path, **changes)
    error = only_error(rowgemm("estimate", MESH, MESH, "--machine", path, status=2))
    assert error.startswith(f"{path}: ")
    assert said in error


def test_a_real_graph():
    graph = shared_file("data/real/email-Enron.mtx.gz")
    assert estimate(graph, graph)["nnz"] == pytest.approx(30_492_154, rel=0.03)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["gen:poisson2d,n=4"], "9 x 9 and operand 2 is 16 x 16"),
        (["gen:poisson2d,n=3", "--ranks", "0"], "ranks"),
        (["gen:poisson2d,n=3", "--ranks", "2000000"], "1 to 1048576 ranks"),
        (["gen:poisson2d,n=3", "--ranks", "8,,64"], "like 8,64,1024"),
        (["gen:poisson2d,n=3", "--algorithm=outer"], "transposed first operand"),
        (["gen:poisson2d,n=1e5"], "operand 2 is 10000000000 x"),
        (["gen:poisson2d,n=3", "--gpu-memory", "lots"], "--gpu-memory"),
    ],
)
def test_bad_usage(flags, said):
    assert said in only_error(rowgemm("estimate", "gen:poisson2d,n=3", *flags, status=2))
