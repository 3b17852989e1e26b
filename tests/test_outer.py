"""A^T B by outer products, and the choice between them and the fetch."""

import dataclasses
import itertools
import json

import numpy as np
import pytest
import scipy.sparse as sp
from harness import Job, Status, check, run
from launch import Setting, launch, on, rowgemm
from matrices import (
    DTYPES,
    from_entries,
    from_rows,
    random_matrix,
    random_values,
    with_values,
    write_binsparse,
)
from test_features import ALGEBRAS

OUTER = {"transpose-a": True, "algorithm": "outer"}
AUTO = {"transpose-a": True}
ALWAYS_TALL = {"tall_entries": 0}
SEVERAL = [
    Setting("cpu", ranks=4, hosts="1211"),
    Setting("gpu", ranks=3, hosts="121"),
    Setting("gpu", "nccl", 4, hosts="1211"),
]


def renewed(rng, matrices, kind):
    return [with_values(m, random_values(rng, m.nnz, kind, True)) for m in matrices]


def random_job(rng, name, ranks, algebra, algorithm, masks=True):
    """The values are small whole numbers, so pruning never turns on rounding."""
    kind, semiring = algebra
    extents = rng.integers(1, 60, rng.choice([3, 3, 3, 4, 4, 5]))
    galerkin = len(extents) == 4 and rng.random() < 0.6
    if galerkin:
        extents = [extents[0], extents[0] + extents[1], extents[0] + extents[1], extents[0]]
    options = {"type": kind, "semiring": semiring, "transpose-a": True, "algorithm": algorithm}
    options["partition"] = rng.choice(["auto", "auto", "rows", "nnz", "flops"])
    options["transpose-b"] = bool(not galerkin and rng.random() < 0.3)
    options["verify"] = bool(rng.random() < 0.4)
    options["reproducible"] = bool(kind in ("i64", "u64", "bool") and rng.random() < 0.5)
    for rule, value in [("drop", 1), ("top-k", 3), ("part", "lower"), ("no-diagonal", True)]:
        if rng.random() < 0.15:
            options[rule] = value
    shapes = list(zip(extents, extents[1:]))
    shapes[0] = shapes[0][::-1]
    shapes[-1] = shapes[-1][:: -1 if options["transpose-b"] else 1]
    densest = 0.5 if len(shapes) == 2 else 0.15
    operands = [random_matrix(rng, *s, rng.uniform(0.02, densest), kind, True) for s in shapes]
    if galerkin:
        operands[2] = operands[0]
    job = Job(name, operands, options, via=rng.choice(["memory", "memory", "file"]))
    if masks and rng.random() < 0.4:
        mask_kind = rng.choice(list(DTYPES))
        job.mask = random_matrix(rng, extents[0], extents[-1], rng.random(), mask_kind, True)
        options["complement"] = bool(rng.random() < 0.5)
    if job.via == "memory" and rng.random() < 0.5:
        job.shares = [1 + int(rng.integers(5)), *map(int, rng.integers(0, 5, ranks - 1))]
    if job.via == "memory" and rng.random() < 0.4:
        job.replays = [operands, renewed(rng, operands, kind)]
    if rng.random() < 0.2:
        job.limits = {"narrow_columns": 20}
    elif rng.random() < 0.5:
        job.limits = {**ALWAYS_TALL, "polled_products": int(rng.choice([100, 1 << 30]))}
    return job


@on(
    Setting("cpu"),
    Setting("cpu", ranks=5, hosts="12112"),
    Setting("gpu"),
    Setting("gpu", "mpi-cuda", 3, hosts="121"),
    *SEVERAL[1:],
    Setting("cusparse", "nccl", 3, hosts="121"),
)
def test_random_products_by_each_algorithm(setting):
    rng = np.random.default_rng([14, setting.ranks])
    own = setting.backend != "cusparse"
    algebras = ALGEBRAS if own else [(kind, "plus-times") for kind in ("f32", "f64", "c128")] * 4
    cases = itertools.product(algebras, ["outer", "outer", "outer", "fetch"])
    jobs = [random_job(rng, str(n), setting.ranks, *case, own) for n, case in enumerate(cases)]
    results = check(setting, jobs)
    for job in jobs:
        assert set(results[job.name].each("algorithm")) == {job.options["algorithm"]}
    reused = {job.options["algorithm"] for job in jobs if results[job.name].each("reused")[0]}
    assert ("outer" in reused) == own


def tall(rng, rows=8000, cols=24, kind="f64"):
    return random_matrix(rng, rows, cols, 0.25, kind)


def aggregation(rng, side=18, width=3):
    """P and A for a 27-point mesh, with the coarse points in an order of their own."""
    line = sp.diags([1, 1, 1], [-1, 0, 1], shape=(side, side), dtype=float)
    a = sp.kron(sp.kron(line, line), line).tocsr()
    a.eliminate_zeros()
    coarse = side // width
    groups = np.ravel_multi_index(np.indices([side] * 3).reshape(3, -1) // width, [coarse] * 3)
    p = from_rows(rng, rng.permutation(coarse**3)[groups, None], coarse**3)
    return p, with_values(a, rng.random(a.nnz))


@on(*SEVERAL)
def test_auto_takes_what_sends_less(setting):
    rng = np.random.default_rng(1)
    x, (p, a) = tall(rng), aggregation(rng)
    scattered = from_rows(rng, [np.unique(rng.integers(5000, size=4)) for _ in range(5000)], 5000)
    cases = {
        "gram": ([x, x], "outer"),
        "galerkin": ([p, a, p], "outer"),
        "then another": ([x, x, random_matrix(rng, 24, 300, 0.3)], "outer"),
        "band": ([a, a], "fetch"),
        "scattered": ([scattered, scattered], "fetch"),
    }
    jobs = [
        Job(f"{name} {algorithm}", operands, {**AUTO, "algorithm": algorithm, "verify": True})
        for name, (operands, _) in cases.items()
        for algorithm in ("auto", "fetch", "outer")
    ]
    results = check(setting, jobs)
    for name, (_, expected) in cases.items():
        auto, fetch, outer = (results[f"{name} {way}"] for way in ("auto", "fetch", "outer"))
        assert set(auto.each("algorithm")) == {expected}, name
        assert auto.each("bytes_sent") == results[f"{name} {expected}"].each("bytes_sent")
        saves = 2 * sum(outer.each("bytes_sent")) < sum(fetch.each("bytes_sent"))
        assert saves == (expected == "outer"), name
        assert name == "galerkin" or sum(outer.each("products")) == sum(fetch.each("products"))


@on(*SEVERAL)
def test_only_partial_rows_travel(setting):
    rng = np.random.default_rng(2)
    x = tall(rng, cols=24)
    again = with_values(x, rng.random(x.nnz))
    plan = Job("plan", [x, x], AUTO, replays=[[x, x], [again, x], [again, again]])
    named = Job("named", [x, x], AUTO, limits={"tall_entries": x.nnz})
    results = check(setting, [Job("tall", [x, x], AUTO), named, plan])
    rows = 24 // setting.ranks  # that each rank sends each other, all of them full
    pairs = list(itertools.permutations(setting.hosts, 2))
    apart = sum(one != other for one, other in pairs)
    # Beside its entries a row costs a request and a length. Unless A is tall, it takes 16 more
    # bytes to tell its owner of it.
    for name, row_bytes in [("tall", 24 * 12 + 12), ("named", 24 * 12 + 28), ("plan", 24 * 8)]:
        sent = sum(results[name].each("bytes_sent"))  # mates also look for rows that they share
        assert sent == pytest.approx(len(pairs) * rows * row_bytes, rel=0.02)
        assert set(results[name].each("bytes_between_hosts")) == {apart * rows * row_bytes}
    assert all(results["plan"].each("reused"))


@on(*SEVERAL)
def test_auto_keeps_to_the_fetch_where_outer_would_break_a_promise(setting):
    rng = np.random.default_rng(3)
    x, counts = tall(rng), tall(rng, kind="i64")
    exact = {**AUTO, "reproducible": True}
    lopsided = [1] + [0] * (setting.ranks - 1)
    jobs = [
        Job("rounded", [x, x], exact),
        Job("exact", [counts, counts], exact),
        Job("by products", [x, x], {**AUTO, "partition": "flops"}),
        Job("own rows", [x, x], {**AUTO, "local-rows": [24 * share for share in lopsided]}),
        Job("refused", [x, x], {**exact, **OUTER}, fails=(Status.BAD_INPUT, "not reproducible")),
        Job("plain", [x.T.tocsr(), x], {"algorithm": "outer"}, fails=(Status.BAD_INPUT, "transp")),
        Job("shapes", [x, x[:9]], AUTO, fails=(Status.BAD_INPUT, "24 x 8000 once transposed")),
        Job(
            "unlike",
            [x, x],
            {**AUTO, "algorithm": ["outer", "fetch", "auto", "auto"][: setting.ranks]},
            fails=(Status.BAD_INPUT, "different options"),
        ),
    ]
    results = check(setting, jobs)
    taken = [results[job.name].each("algorithm")[0] for job in jobs[:4]]
    assert taken == ["fetch", "outer", "fetch", "outer"]
    assert results["own rows"].block_rows == [24 * share for share in lopsided]
    alone = check(Setting(setting.backend), jobs[:1])["rounded"]
    assert alone.each("algorithm") == ["fetch"]
    assert results["rounded"].matrix.data.tobytes() == alone.matrix.data.tobytes()


@on(*SEVERAL)
def test_partial_rows_over_the_budget_go_in_rounds(setting):
    rng = np.random.default_rng(4)
    x = random_matrix(rng, 240, 700, 0.1, whole=True)  # each rank's partial rows take over 2 MB
    tight = {**OUTER, "memory": 1500 << 10}
    pruned = {**tight, "top-k": 5}
    jobs = [
        Job("file", [x, x], {**tight, "verify": True}, via="file"),
        Job("masked", [x, x], tight, mask=random_matrix(rng, 700, 700, 0.02, "bool")),
        Job("chain", [x, x, random_matrix(rng, 700, 9, 0.1)], tight),
        Job("plan", [x, x], pruned, replays=[[x, x], renewed(rng, [x, x], "f64")]),
    ]
    results = check(setting, jobs)
    for result in results.values():
        assert max(result.each("peak_bytes")) <= tight["memory"]
        assert min(result.each("batches")) > 2
    assert sum(results["file"].each("products")) == sum(np.diff(x.indptr) ** 2)


@on(Setting("cpu", ranks=3), Setting("gpu", ranks=3))
def test_auto_returns_to_the_fetch_if_memory_runs_out(setting, tmp_path):
    """Only the first rows of the result have entries, which a fetch shares out among the ranks."""
    rng = np.random.default_rng(5)
    x = random_matrix(rng, 6000, 6, 0.8)
    last = random_matrix(rng, 6, 50_000, 0.1)
    x.resize(6000, 18)
    last.resize(18, 50_000)
    paths = [write_binsparse(tmp_path / f"{i}.h5", m) for i, m in enumerate([x, x, last])]
    ways = itertools.product(["auto", "fetch", "outer"], [False, True], range(12))
    jobs = [
        Job(
            (way, plans, step),
            paths,
            {**AUTO, "algorithm": way, "memory": int(1.15**step * (1 << 20))},
            replays=[paths] if plans else None,
        )
        for way, plans, step in ways
    ]
    results = run(setting, jobs)
    assert {result.status for result in results.values()} == {Status.OK, Status.NO_MEMORY}
    for plans in (False, True):
        taken = set()
        for step in range(12):
            auto, fetch, outer = (results[way, plans, step] for way in ("auto", "fetch", "outer"))
            if fetch.status == Status.OK:
                assert auto.status == Status.OK, auto.message
                assert np.allclose(auto.matrix.data, fetch.matrix.data)
                taken.add((auto.each("algorithm")[0], outer.status))
        assert setting.backend == "gpu" or taken == {("fetch", Status.NO_MEMORY), ("outer", 0)}


@on(*SEVERAL[:2])
def test_special_values_survive_the_sum(setting):
    rng = np.random.default_rng(6)
    x = random_matrix(rng, 60, 30, 0.1, whole=True)
    x.data[::17] = rng.choice([np.inf, -np.inf, np.nan, 0], len(x.data[::17]))
    empty = from_entries([], [], np.zeros(0), (60, 7))
    jobs = [
        Job(semiring, [x, x], {**OUTER, "semiring": semiring, "verify": True})
        for semiring in ("plus-times", "min-plus", "max-times", "plus-pair")
    ]
    jobs += [Job("empty a", [empty, x], OUTER), Job("empty b", [x, empty], OUTER)]
    jobs += [dataclasses.replace(job, name=f"tall {job.name}", limits=ALWAYS_TALL) for job in jobs]
    check(setting, jobs)


@on(Setting("cpu"), Setting("cpu", ranks=3))
def test_a_small_gram_matrix_needs_no_transpose(setting):
    """Rows of B with and without gaps, and enough of them for several threads."""
    rng = np.random.default_rng(8)
    options, jobs = {**AUTO, "threads": 3}, []
    for kind, semiring in ALGEBRAS:
        x = random_matrix(rng, 24_000, 8, 0.6, kind, True)
        x.resize(24_000, 9)  # for an empty row of the result
        y = sp.vstack([random_matrix(rng, 12_000, 30, full, kind, True) for full in (0.1, 1)])
        algebra = {**options, "type": kind, "semiring": semiring}
        algebra |= OUTER if kind in ("c64", "c128") else {}
        jobs.append(Job(f"{kind} {semiring}", [x, y.tocsr()], algebra))
    for name, result in check(setting, jobs).items():
        assert set(result.each("algorithm")) == {"outer"}, name
        assert result.kernels["outer-dense"] == 9 * setting.ranks, name


def test_one_rank_fetches_where_dense_sums_would_do_harm(tmp_path):
    rng = np.random.default_rng(9)
    a = write_binsparse(tmp_path / "a.h5", random_matrix(rng, 8000, 20, 1))
    b = write_binsparse(tmp_path / "b.h5", random_matrix(rng, 8000, 480, 0.002))
    flags = ["--transpose-a", "--backend", "cpu", "--threads", 1]
    for budget, taken in [("2400K", "fetch"), ("9M", "outer")]:
        done = rowgemm("multiply", a, b, *flags, "--memory", budget)
        assert f"\nalgorithm  {taken}\n" in done.stdout
    x = sp.csr_matrix(np.full((5000, 1), 1e200 + 0j))
    result = run(Setting("cpu"), [Job("overflow", [x, x], AUTO)])["overflow"]
    assert list(result.matrix.data) == [complex(np.inf, 0)]


def test_the_command_says_which_it_took(tmp_path):
    x, path = "gen:uniform,n=300,degree=4", tmp_path / "report.json"
    for flags, taken in [([], "fetch"), (["--algorithm", "outer"], "outer")]:
        flags += ["--transpose-a", "--backend", "cpu", "--verify", "--repeat", 2, "--report", path]
        done = rowgemm("multiply", x, x, *flags, ranks=2)
        assert f"\nalgorithm  {taken}\n" in done.stdout
        assert json.loads(path.read_text())["algorithm"] == taken


def test_a_prepared_product_chooses_only_where_the_sum_is_its_result(tmp_path):
    rng = np.random.default_rng(7)
    x = write_binsparse(tmp_path / "x.h5", tall(rng))
    last = write_binsparse(tmp_path / "last.h5", random_matrix(rng, 24, 300, 0.3))
    for operands, taken in [([x, x], "outer"), ([x, x, last], "fetch")]:
        done = rowgemm("multiply", *operands, "--transpose-a", "--backend", "cpu", ranks=2)
        assert f"\nalgorithm  {taken}\n" in done.stdout


def inside(program, algorithm, hosts, *arguments):
    env = {"RIG_HOSTS": hosts, "RIG_ALGORITHM": algorithm}
    done = launch(f"tests/internal/{program}", *arguments, ranks=len(hosts), env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("backend", "hosts"), [("cpu", "1"), ("mock", "121"), ("mock-uncounted", "12")]
)
def test_random_jobs_under_tight_budgets(backend, hosts):
    found = inside("dist", "outer", hosts, backend, "sweep", 60)
    assert found["batched"] > 0
    assert found["refused"] < 20 < found["outer"]
    assert (found["reused"] > 0) == (backend != "mock-uncounted")


def test_random_choices_on_a_device():
    assert 0 < inside("dist", "auto", "12", "mock", "sweep", 30)["outer"] < 20


@on(Setting("gpu", ranks=3, hosts="121"), Setting("cusparse", ranks=2, hosts="12"))
def test_random_jobs_on_the_gpu(setting):
    found = inside("dist_fitted", "outer", setting.hosts, setting.backend, 40)
    assert (found["refused"], found["outer"] >= 40) == (0, True)
    assert inside("dist_fitted", "auto", "12", setting.backend, 40)["outer"] > 0


@pytest.mark.parametrize(
    ("algorithm", "hosts", "seeds", "first"), [("outer", "121", 2, 1), ("auto", "12", 2, 1)]
)
def test_each_fault_on_one_rank_ends_all_with_its_cause(algorithm, hosts, seeds, first):
    failures = inside("dist", algorithm, hosts, "mock", "faults", seeds, first)
    assert failures["allocation"] > 40 * seeds
    assert failures["device"] > 20 * seeds
