"""Transposing, converting and repartitioning, alone and as part of a product, against SciPy."""

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from harness import Job, Status, check, run
from launch import Setting, on
from matrices import (
    DTYPES,
    from_entries,
    from_pattern,
    random_matrix,
    random_values,
    with_values,
    write_binsparse,
)

SETTINGS = [
    *(Setting(backend, "mpi", ranks) for backend in ("cpu", "gpu") for ranks in (1, 2, 3, 5)),
    Setting("gpu", "nccl", 3),
]
FEW_SETTINGS = [Setting(backend, "mpi", ranks) for backend in ("cpu", "gpu") for ranks in (1, 3)]
SEVERAL_RANKS = [Setting("cpu", "mpi", 3), Setting("gpu", "mpi", 3)]
CONVERSIONS = {  # those that lose nothing that would be refused
    "f32": ["f64", "c64", "c128", "bool"],
    "f64": ["f32", "c64", "c128", "bool"],
    "c64": ["c128", "bool"],
    "c128": ["c64", "bool"],
    "i64": ["f32", "f64", "c128", "u64"],
    "u64": ["f64", "c64", "i64", "bool"],
    "bool": ["f32", "f64", "c128", "i64", "u64"],
}
TRANSPOSE, REPARTITION, ITERATE = ({"name": n} for n in ("transpose", "repartition", "iterate"))
ON_THE_HOST = "so the host did that"


def resident(setting):
    return "memory" if setting.backend == "cpu" else "device"


def even(rows, ranks):
    return np.diff(np.arange(ranks + 1) * rows // ranks).tolist()


def random_blocks(rng, rows, ranks):
    """Some are empty."""
    cuts = np.sort(rng.choice([0, rows, *rng.integers(rows + 1, size=ranks)], ranks - 1))
    return np.diff([0, *cuts, rows]).tolist()


def any_matrix(rng, kind):
    """Empty, scattered, or with a full row or column."""
    rows, cols = (rng.integers(3) if rng.random() < 0.1 else rng.integers(3, 200) for _ in "rc")
    pattern = rng.random((rows, cols)) < rng.choice([0, 0.005, 0.05, 0.5])
    pattern[: rng.integers(2)] = True
    pattern[:, cols - rng.integers(2) :] = True
    return from_pattern(rng, pattern, kind)


def scattered(rng, rows, cols, nnz, kind="f64"):
    places = rng.integers(rows, size=nnz), rng.integers(cols, size=nnz)
    pattern = reference.canonical(from_entries(*places, np.ones(nnz), (rows, cols)))
    return with_values(pattern, random_values(rng, pattern.nnz, kind, whole=True))


def random_job(rng, setting, number):
    kind = list(DTYPES)[number % len(DTYPES)]
    a, call = any_matrix(rng, kind), str(rng.choice(["transpose", "transpose", "repartition"]))
    rows = a.shape[call == "transpose"]
    blocks = {"local-rows": random_blocks(rng, rows, setting.ranks)}
    options = [{}, blocks, {"partition": "nnz"}][rng.integers(3)]
    if rng.random() < 0.4:
        options["type"] = rng.choice(CONVERSIONS[kind])
    return Job(
        f"{number}: {call} of {kind} {a.shape}",
        [a],
        options,
        call={"name": call},
        via=str(rng.choice(["memory", resident(setting)])),
        shares=random_blocks(rng, 20, setting.ranks),
        limits={"narrow_columns": 40, "message_bytes": 400} if number % 3 == 0 else {},
    )


@on(*SETTINGS)
def test_random_matrices(setting):
    rng = np.random.default_rng(setting.ranks)
    jobs = [random_job(rng, setting, number) for number in range(84)]
    results = check(setting, jobs)
    for job in jobs:
        result = results[job.name]
        assert result.warnings == [], job.name
        if "partition" not in job.options:
            wanted = job.options.get("local-rows", even(result.matrix.shape[0], setting.ranks))
            assert result.block_rows == wanted, job.name
        if job.call == TRANSPOSE and "type" not in job.options:
            assert (result.matrix != job.operands[0].T.tocsr()).nnz == 0, job.name


@on(*FEW_SETTINGS)
def test_many_entries_and_giant_rows_and_columns(setting):
    rng = np.random.default_rng(5)
    shapes = [(3, 90_000), (90_000, 3), (70_000, 70_000), (500, 300_000), (1, 70_000), (70_000, 1)]
    jobs = [
        Job(f"{shape}", [scattered(rng, *shape, 100_000, kind)], {"threads": 3}, call=TRANSPOSE)
        for shape, kind in zip(shapes, ["f64", "c128", "f32", "bool", "i64", "c64"])
    ]
    check(setting, jobs)


@on(*FEW_SETTINGS)
def test_columns_beyond_32_bits(setting):
    rng = np.random.default_rng(6)
    a, via = scattered(rng, 60, 5_000_000_000, 300), resident(setting)
    sparse = scattered(rng, 60, 2_000_000_000, 300)
    blocks = {"local-rows": [0] * (setting.ranks - 1) + [60]}
    refused = (Status.UNSUPPORTED, "the transpose has 5000000000 rows")
    too_tall = (Status.NO_MEMORY, "out of memory for the rows of a transpose")
    jobs = [
        Job("moved", [a], {"type": "f32", **blocks}, call=REPARTITION, via=via),
        Job("too tall", [sparse], {"memory": "2M"}, call=TRANSPOSE, fails=too_tall),
    ]
    if setting.ranks == 1:
        jobs.append(Job("refused", [a], call=TRANSPOSE, fails=refused))
    check(setting, jobs)

    options = {"transpose-b": True, "memory": "2M", **blocks}
    grams = [Job(str(m.shape), [m, m], options, via=via) for m in (a, sparse)]
    results = run(setting, grams)
    for job in grams:
        result, narrow = results[job.name], reference.without_empty_columns(job.operands)[1]
        assert (result.message, result.warnings) == ("", [])
        assert (result.matrix != narrow[0] @ narrow[1].T).nnz == 0


@on(*FEW_SETTINGS)
def test_what_a_conversion_would_lose_is_named(setting):
    whole = scattered(np.random.default_rng(7), 900, 800, 9000)

    def job(name, value, kind, entry=5000, via=None, cause=None):
        a = whole.astype(np.result_type(value))
        a.data[entry::1000] = value
        row = np.searchsorted(a.indptr, entry, "right") - 1
        place = f"row {row}, column {a.indices[entry]} (counting from 0) {cause}"
        fails = cause and (Status.BAD_INPUT, place)
        via = via or resident(setting)
        return Job(name, [a], {"type": kind}, call=TRANSPOSE, via=via, fails=fails)

    jobs = [
        job("fraction", 0.5, "i64", cause="would lose its fraction"),
        job("first", 0.5, "u64", entry=0, via="memory", cause="would lose its fraction"),
        job("range", 2.0**63, "i64", cause="is out of that type's range"),
        job("nan", np.nan, "u64", cause="is out of that type's range"),
        job("imaginary", np.complex64(1j), "f64", cause="would lose its imaginary part"),
        job("overflow", 1e300, "f32"),
        job("wrap", np.uint64(2**63), "i64"),
    ]
    results = check(setting, jobs)
    assert ["overflow to infinity" in text for text in results["overflow"].warnings] == [True]
    assert ["wrap to negative" in text for text in results["wrap"].warnings] == [True]


@on(*FEW_SETTINGS)
def test_a_budget_that_holds_the_result_alone_is_enough(setting):
    rng = np.random.default_rng(8)
    a = scattered(rng, 3000, 3000, 60_000 * setting.ranks)
    one = sp.eye(3000, 1, format="csr")
    block = (12 * a.nnz + 8 * 3000) // setting.ranks
    tight = {"memory": int(1.15 * block)}
    refused = (Status.NO_MEMORY, "a budget of at least")
    jobs = [
        Job("roomy", [a], {"memory": 5 * block}, call=TRANSPOSE),
        Job("tight", [a], tight, call=TRANSPOSE),
        Job("converted", [a.astype(np.complex128)], {"type": "f64", **tight}, call=REPARTITION),
        Job("product", [a, one], {"transpose-a": True, "memory": int(2.5 * block)}),
        Job("too small", [a], {"memory": block // 2}, call=TRANSPOSE, fails=refused),
    ]
    results = check(setting, jobs)
    assert results["roomy"].warnings == []
    warned = any(ON_THE_HOST in text for text in results["tight"].warnings)
    assert warned == (setting.backend == "gpu")


@on(*SEVERAL_RANKS, Setting("cpu", "mpi", 5))
def test_the_caller_chooses_a_products_row_blocks(setting):
    rng = np.random.default_rng(9)
    a, p = random_matrix(rng, 90, 90, 0.1), random_matrix(rng, 90, 30, 0.1)
    fine, coarse = ({"local-rows": random_blocks(rng, n, setting.ranks)} for n in (90, 30))
    replays = [[with_values(m, random_values(rng, m.nnz, "f32")) for m in (p, a, p)], [p, a, p]]
    galerkin = {"transpose-a": True, **coarse}
    jobs = [
        Job("plain", [a, a], fine, via=resident(setting)),
        Job("masked", [a, p], {"partition": "flops", **fine}, mask=p),
        Job("galerkin", [p, a, p], galerkin),
        Job("plan", [p, a, p], galerkin, via=resident(setting), replays=replays[1:]),
        Job("converted", [p, a, p], {"type": "f64", **galerkin}, replays=replays),
    ]
    results = check(setting, jobs)
    for job in jobs:
        assert results[job.name].block_rows == job.options["local-rows"], job.name
        assert set(results[job.name].each("partition")) == {"given"}, job.name


@on(Setting("cpu", "mpi", 3))
@pytest.mark.parametrize("call", [None, TRANSPOSE], ids=["product", "transpose"])
def test_row_blocks_that_cannot_be_are_refused(setting, call):
    a = random_matrix(np.random.default_rng(10), 12, 12, 0.3)
    operands = [a] if call else [a, a]
    faults = {
        "add up to 13, and the result has 12 rows": [4, 4, 5],
        "local-rows is set on some ranks only": [6, None, 6],
    }
    jobs = [
        Job(cause, operands, {"local-rows": rows}, call=call, fails=(Status.BAD_INPUT, cause))
        for cause, rows in faults.items()
    ]
    oblong = (Status.BAD_INPUT, "this one is 5 x 12")
    jobs.append(Job("flops", [a[:5]], {"partition": "flops"}, call=REPARTITION, fails=oblong))
    check(setting, jobs)


def heavy_first(rng):
    pattern = rng.random((300, 300)) < np.where(np.arange(300) < 60, 0.2, 0.005)[:, None]
    return from_pattern(rng, pattern, whole=True)


def imbalance(amounts):
    return max(amounts) / np.mean(amounts)


@on(*SEVERAL_RANKS)
def test_a_matrix_is_balanced_by_entries_or_by_products(setting):
    a = heavy_first(np.random.default_rng(11))
    lengths = np.diff(a.indptr)
    weights = {"nnz": lengths, "flops": reference.converted(a, "bool") @ lengths}
    jobs = [Job(by, [a], {"partition": by}, call=REPARTITION) for by in weights]
    for by, result in check(setting, jobs).items():
        blocks = np.split(weights[by], np.cumsum(result.block_rows)[:-1])
        assert imbalance([block.sum() for block in blocks]) < 1.1


@on(*SEVERAL_RANKS)
def test_an_iterated_product_rebalances(setting, tmp_path):
    a = heavy_first(np.random.default_rng(12))
    one = sp.eye(300, format="csr")
    name, same = (write_binsparse(tmp_path / f"{i}.h5", m) for i, m in enumerate([a, one]))
    cases = {
        "moves": ([name, same, name], "flops"),
        "stays uneven": ([name, same, same, same], "flops"),
        "stays even": ([same, same, same], "rows"),
    }
    jobs = [Job(case, operands, call=ITERATE) for case, (operands, _) in cases.items()]
    results = run(setting, jobs)
    for case, (_, partition) in cases.items():
        result = results[case]
        assert set(result.each("partition")) == {partition}, (case, result.message)
        assert imbalance(result.each("products")) < 1.1, case
        assert (result.block_rows == even(300, setting.ranks)) == (partition == "rows"), case
    assert reference.difference(results["moves"].matrix, reference.product([a, a])[0]) is None
