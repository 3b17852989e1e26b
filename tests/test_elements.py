"""Element-wise calls, and what finishes a product's batches, against SciPy and NumPy."""

import itertools
from dataclasses import replace

import numpy as np
import reference
from harness import Job, Status, check, run, split
from launch import Setting, on
from matrices import (
    DTYPES,
    from_entries,
    from_rows,
    random_matrix,
    random_values,
    row_of_each_entry,
    with_values,
)
from test_features import ALGEBRAS, ORDERED

SETTINGS = [
    *(Setting(backend, ranks=ranks) for backend in ("cpu", "gpu") for ranks in (1, 2, 3, 5)),
    Setting("gpu", "nccl", 4),
]
SOME = [Setting("cpu"), Setting("cpu", ranks=3), Setting("gpu"), Setting("gpu", ranks=2)]
FLOATING = ("f32", "f64", "c64", "c128")
NUMERIC = (*FLOATING, "i64", "u64")
WIDE = {"narrow_columns": 8}


def close_to(matrix, values, sizes=None, roundings=16):
    """What Job.expected takes. `sizes` are those that rounding errors are relative to."""
    values = values.astype(matrix.dtype)
    if values.dtype.kind not in "fc":
        return with_values(matrix, values), 0
    sizes = abs(values) if sizes is None else sizes
    return with_values(matrix, values), roundings * np.finfo(values.dtype).eps * sizes


def precise(values):
    return values.astype(
        {"f": np.longdouble, "c": np.clongdouble}.get(values.dtype.kind, values.dtype)
    )


def added(a, b, semiring="plus-times", alpha=None, beta=None):
    add, multiply = reference.SEMIRINGS[semiring]
    terms = [
        m.data if factor is None else multiply(np.full(m.nnz, factor).astype(m.dtype), m.data)
        for m, factor in ((a, alpha), (b, beta))
    ]
    rows = np.concatenate([row_of_each_entry(a), row_of_each_entry(b)])
    columns = np.concatenate([a.indices, b.indices])
    return reference.combine(rows, columns, np.concatenate(terms), a.shape, add)


def multiplied(a, b, semiring="plus-times"):
    _, i, j = np.intersect1d(reference.places(a), reference.places(b), return_indices=True)
    values = reference.SEMIRINGS[semiring][1](a.data[i], b.data[j])
    return from_entries(row_of_each_entry(a)[i], a.indices[i], values, a.shape)


def selected(a, options):
    keep = reference.selected(a, a.indices, options)
    return from_entries(row_of_each_entry(a)[keep], a.indices[keep], a.data[keep], a.shape)


def reduced(a, reduction):
    values, filled = precise(a.data), np.diff(a.indptr) > 0
    terms = {"1-norm": abs(values), "2-norm": abs(values) ** 2}.get(reduction, values)
    results = np.zeros(a.shape[0], terms.dtype)
    join = np.maximum if reduction == "max" else np.add
    results[filled] = join.reduceat(terms, a.indptr[:-1][filled]) if a.nnz else []
    return np.sqrt(results) if reduction == "2-norm" else results


def vector(values):
    return from_entries(range(len(values)), [0] * len(values), values, (len(values), 1))


def scaled(a, rows, cols):
    values = a.data if rows is None else a.data * rows[row_of_each_entry(a)]
    return with_values(a, values if cols is None else values * cols[a.indices])


def finished(c, options):
    """Raised and normalized."""
    values = precise(c.data) ** options.get("power", 1)
    if "normalize" in options:
        divisors = reduced(with_values(c, values), options["normalize"])
        values = values / np.where(divisors == 0, 1, divisors)[row_of_each_entry(c)]
    return close_to(c, values)


def random_selection(rng, kind):
    choices = {
        "top-k": [1, 2, 7, 40],
        "drop": [0, 1, 2.5],
        "part": ["lower", "upper", "diagonal"],
        "no-diagonal": [True],
    }
    if kind not in ("c64", "c128"):
        choices |= {"keep": ["magnitude", "largest", "smallest"], "at-least": [-2.5, 0, 1, 1.5]}
    chances = {"top-k": 0.7, "keep": 0.7, "part": 0.25}
    options = {
        k: rng.choice(v).item() for k, v in choices.items() if rng.random() < chances.get(k, 0.35)
    }
    if options.get("part") == "diagonal":
        options.pop("no-diagonal", None)
    return options


def random_vectors(rng, shape, kind):
    """Factors for the rows, the columns or both."""
    absent = rng.integers(4)
    return [None if i == absent else random_values(rng, n, kind, True) for i, n in enumerate(shape)]


def scaling_job(name, operands, rows, cols, options=None):
    call = {"name": name}
    for key, factors in (("rows", rows), ("cols", cols)):
        if factors is not None:
            call[key] = len(operands)
            operands = [*operands, vector(factors)]
    return Job("", operands, options or {}, call=call)


def merge_jobs(a, b, kind, semiring, alpha=None, beta=None):
    options = {"type": kind, "semiring": semiring}
    factors = {k: [x.real, x.imag] for k, x in (("alpha", alpha), ("beta", beta)) if x is not None}
    total = added(a, b, semiring, alpha, beta)
    yield Job("", [a, b], options, call={"name": "add", **factors}, expected=(total, 0))
    both = multiplied(a, b, semiring)
    yield Job("", [a, b], options, call={"name": "multiply_elements"}, expected=(both, 0))


def select_job(a, options):
    return Job("", [a], options, call={"name": "select"}, expected=(selected(a, options), 0))


def reduce_jobs(a, kind):
    for reduction in ("sum", "1-norm", "2-norm", *(["max"] if kind in ORDERED else [])):
        whole = kind not in FLOATING and reduction == "2-norm"
        values = reduced(reference.converted(a, "f64") if whole else a, reduction)
        dtype = np.float64 if whole else a.dtype if reduction == "sum" else a.data.real.dtype
        sizes = reduced(a, "1-norm") if reduction == "sum" else None
        roundings = 16 + np.diff(a.indptr) ** 0.5
        expected = close_to(vector(np.zeros(len(values), dtype)), values, sizes, roundings)
        yield Job("", [a], call={"name": "reduce_rows", "reduction": reduction}, expected=expected)


def scale_job(a, rows, cols):
    return replace(scaling_job("scale", [a], rows, cols), expected=(scaled(a, rows, cols), 0))


def power_job(a, exponent):
    expected = close_to(a, precise(a.data) ** exponent, roundings=64)
    return Job("", [a], call={"name": "power", "exponent": exponent}, expected=expected)


def random_calls(rng):
    def shape():
        return rng.integers(9, 70, 2)

    def matrix(extents, kind, whole=True):
        return random_matrix(rng, *extents, rng.choice([0, 0.03, 0.3, 0.3, 0.9]), kind, whole)

    for kind, semiring in ALGEBRAS:
        extents = shape()
        factors = [None] if kind == "bool" else [None, 2, 3, 0]
        factors += [2 - 1j] * (kind in ("c64", "c128")) + [-0.5] * (kind in FLOATING)
        alpha, beta = (factors[i] for i in rng.integers(len(factors), size=2))
        a, b = matrix(extents, kind), matrix(extents, kind)
        yield from merge_jobs(a, a if rng.random() < 0.1 else b, kind, semiring, alpha, beta)
    for kind, _ in itertools.product(DTYPES, range(6)):
        yield select_job(matrix(shape(), kind), random_selection(rng, kind))
    for kind in NUMERIC:
        yield from reduce_jobs(matrix(shape(), kind, False), kind)
        for extents in (shape(), shape()):
            yield scale_job(matrix(extents, kind), *random_vectors(rng, extents, kind))
        for exponent in (0, 2, 3, 7, *((0.5, -1, 1.7) if kind in FLOATING else ())):
            yield power_job(matrix(shape(), kind, False), exponent)


def random_products(rng):
    for (kind, semiring), _ in itertools.product(ALGEBRAS, range(2)):
        m, k, n = rng.integers(9, 70, 3)
        operands = [
            random_matrix(rng, *s, rng.uniform(0.05, 0.4), kind, True) for s in ((m, k), (k, n))
        ]
        options = {"type": kind, "semiring": semiring, **random_selection(rng, kind)}
        mask = random_matrix(rng, m, n, 0.6, "bool") if rng.random() < 0.2 else None
        yield Job("", operands, {**options, "verify": True}, mask)
        if kind == "bool":
            continue
        options["power"] = int(rng.choice([1, 2, 3]))
        if kind in FLOATING:
            options["normalize"] = rng.choice(
                ["sum", "1-norm", "2-norm", "max"][: 3 + (kind in ORDERED)]
            )
        rows, cols = random_vectors(rng, (m, n), kind)
        c = reference.product(operands, mask, {"type": kind, "semiring": semiring})[0]
        expected = finished(selected(scaled(c, rows, cols), options), options)
        job = scaling_job("product_set_scaling", operands, rows, cols, options)
        yield replace(job, mask=mask, expected=expected)


def scattered(rng, setting, jobs):
    """Names the jobs, and varies their operands' row blocks, place and width."""
    for number, job in enumerate(jobs):
        job.name = f"{number} {job.call or ''}"
        job.limits = WIDE if rng.random() < 0.3 else {}
        if setting.backend != "cpu" and not job.limits and rng.random() < 0.6:
            job.via = "device"
        if job.expected:
            shares = rng.integers(3, size=(len(job.operands), setting.ranks))
            shares[:, rng.integers(setting.ranks)] += 1
            blocks = {id(m): split(m, s) for m, s in zip(job.operands, shares)}
            job.operands = [blocks[id(m)] for m in job.operands]
        yield job


@on(*SETTINGS)
def test_random_calls_and_finished_products(setting):
    rng = np.random.default_rng([12, setting.ranks])
    with np.errstate(all="ignore"):
        jobs = [*random_calls(rng), *random_products(rng)]
    check(setting, list(scattered(rng, setting, jobs)))


@on(*SOME)
def test_rows_from_empty_to_giant(setting):
    rng = np.random.default_rng(13)
    lengths = [0, 1, 256, 257, 0, 2048, 2049, 150_000, *[0] * 3000, 5, 20_000, 0]

    def matrix(kind):
        rows = [np.sort(rng.choice(200_000, n, replace=False)) if n else [] for n in lengths]
        return from_rows(rng, rows, 200_000, kind, True)

    a, b = matrix("f64"), matrix("f64")
    jobs = [*merge_jobs(a, b, "f64", "plus-times", 2, -1), *reduce_jobs(a, "f64")]
    jobs += [scale_job(a, *(random_values(rng, n, "f64", True) for n in a.shape)), power_job(a, 2)]
    spread = with_values(a, random_values(rng, a.nnz))
    jobs += [
        select_job(spread, {"top-k": 20, "keep": "smallest", "no-diagonal": True}),
        select_job(a, {"top-k": 1500, "keep": "largest", "part": "upper", "drop": 0}),
        select_job(spread, {"at-least": 0.25}),
    ]
    check(setting, list(scattered(rng, setting, jobs)))


@on(*SOME)
def test_extreme_values(setting):
    values = np.array([-np.inf, -2, 0.0, -0.0, np.nan, 5e-324, 2, np.inf])
    row = from_entries([0] * 8, range(8), values, (1, 8))
    whole = from_entries(
        [0] * 4, range(4), np.array([2**63 - 1, 2**53 + 1, -(2**63), 2**53]), (1, 4)
    )
    jobs = [
        select_job(a, {"keep": keep, "top-k": k})
        for a, keep, k in itertools.product((row, whole), ("largest", "smallest"), (1, 3, 4, 5))
    ]
    bounds = (-1e300, -(2.0**63), -0.0, 2.0**53, 2.0**63, 1e300)
    for a in (row, whole, with_values(whole, whole.data.astype(np.uint64))):
        jobs += [select_job(a, {"at-least": bound}) for bound in bounds]
    sizes = [3e300, 4e300, 3e-300, 4e-300, 1e-200, 1, 1e200, 2.0**400, 2.0**401, np.nan, 1]
    places = [0, 0, 1, 1, 2, 2, 2, 3, 3, 4, 4]
    jobs += reduce_jobs(from_entries(places, range(11), np.array(sizes), (6, 11)), "f64")
    with np.errstate(all="ignore"):
        jobs += merge_jobs(row, with_values(row, values[::-1].copy()), "f64", "min-plus")
    check(setting, list(scattered(np.random.default_rng(14), setting, jobs)))


@on(Setting("cpu"), Setting("cpu", ranks=2))
def test_the_cpu_prunes_rows_as_it_makes_them(setting):
    rng = np.random.default_rng(19)
    jobs, spreads = [], {"best-screen": 1, "best-window": 37, "best-hash": 3_000_000}
    for (path, spread), (kind, semiring) in itertools.product(spreads.items(), ALGEBRAS):
        if path == "best-screen" and kind not in ("f32", "f64"):
            continue
        for number in range(4 if path == "best-screen" else 1):
            a = random_matrix(rng, 30, 40, 0.3, kind, True)
            rows = [np.flatnonzero(rng.random(700) < 0.08) * spread for _ in range(40)]
            b = from_rows(rng, rows, 700 * spread, kind, True)
            if kind in ("f32", "f64") and semiring != "plus-times":
                b.data[rng.integers(b.nnz, size=3)] = np.nan, np.inf, -np.inf
            options = {"top-k": 5, **random_selection(rng, kind), "part": "all"}
            options |= {"type": kind, "semiring": semiring, "verify": True}
            jobs.append(Job(f"{path} {kind} {semiring} {number}", [a, b], options))
    results = check(setting, jobs)
    for path in spreads:
        assert all(
            results[j.name].kernels[path] > 0
            for j in jobs
            if j.name.startswith(path) and "f64" in j.name
        )


@on(*SOME, Setting("cusparse", ranks=2))
def test_finishing_in_batches_and_plans(setting):
    rng = np.random.default_rng(15)
    a, b = (random_matrix(rng, 400, 400, 0.05, whole=True) for _ in range(2))
    c = reference.product([a, b])[0]
    rows, cols = (random_values(rng, 400, whole=True) for _ in range(2))
    memory = (256 << 10) + 700_000 // setting.ranks
    options = {
        "memory": memory,
        "no-diagonal": True,
        "part": "lower",
        "top-k": 9,
        "keep": "largest",
    }
    options |= {"power": 2, "normalize": "sum"}
    small = scaling_job("product_set_scaling", [a, b], rows, cols, options)
    small.name, small.expected = (
        "scaled",
        finished(selected(scaled(c, rows, cols), options), options),
    )
    options = {"memory": memory, "normalize": "2-norm"}
    streamed = Job("streamed", [a, b], options, via="file", expected=finished(c, options))
    # Normalizing undoes the new values' factor, but not a power that is missed or taken twice.
    options, replays = {"power": 2, "normalize": "max"}, [[a * 2.0, b], [a, b * 4.0]]
    planned = Job("planned", [a, b], options, replays=replays, expected=finished(c, options))
    results = check(setting, [small, streamed, planned])
    for name in ("scaled", "streamed"):
        assert max(results[name].each("batches")) > 1
        assert max(results[name].each("peak_bytes")) <= memory
    assert all(results["planned"].each("reused")) == (setting.backend != "cusparse")


@on(*SOME)
def test_what_makes_no_sense_is_refused_by_name(setting):
    rng = np.random.default_rng(16)
    m = {kind: random_matrix(rng, 6, 6, 0.5, kind) for kind in DTYPES}
    real, ones = m["f64"], vector(np.ones(6))
    add, select, scale = {"name": "add"}, {"name": "select"}, {"name": "scale", "cols": 1}
    cases = [
        (
            [m["c64"]] * 2,
            {"top-k": 1, "keep": "largest"},
            None,
            "keep largest needs values that have an order",
        ),
        ([m["c128"]], {"at-least": 0}, select, "those of c128 have none"),
        ([real], {"part": "diagonal", "no-diagonal": True}, select, "would leave nothing"),
        ([m["i64"]] * 2, {"normalize": "sum"}, None, "which i64 cannot hold"),
        ([m["c64"]] * 2, {"normalize": "max"}, None, "normalize max needs"),
        ([real] * 2, {"verify": True, "power": 2}, None, "cannot check a product with power"),
        ([real] * 2, {"verify": True, "normalize": "sum"}, None, "product with normalize"),
        (
            [real, real, ones],
            {"verify": True},
            {"name": "product_set_scaling", "rows": 2},
            "with scaling",
        ),
        ([m["i64"]], {}, {"name": "power", "exponent": 0.5}, "needs a whole exponent"),
        ([m["bool"]], {}, {"name": "power", "exponent": 2}, "bool has none"),
        ([m["bool"], ones], {}, scale, "scaling needs values"),
        ([m["i64"], ones * 0.5], {}, scale, "would lose its fraction"),
        ([real, vector(np.ones(5))], {}, scale, "columns must be 6 x 1, not 5 x 1"),
        ([real, from_entries([2], [0], [1.0], (6, 1))], {}, scale, "no entry in 5 of its rows"),
        ([real, ones], {}, add, "a is 6 x 6 and b is 6 x 1"),
        ([m["i64"]] * 2, {}, {**add, "beta": [0.5, 0]}, "beta is not a whole number"),
        ([real] * 2, {}, {**add, "alpha": [0, 1]}, "alpha has an imaginary part"),
        ([m["c64"]] * 2, {"semiring": "min-plus"}, add, "min-plus"),
        ([m["c64"]], {}, {"name": "reduce_rows", "reduction": "max"}, "max needs values"),
        ([real], {}, {"name": "reduce_rows", "reduction": "mean"}, 'not "mean"'),
    ]
    jobs = [
        Job(part, *case[:2], call=case[2], fails=(Status.BAD_INPUT, part)) for *case, part in cases
    ]
    large = random_matrix(rng, 300, 300, 0.5)
    over_budget = (Status.NO_MEMORY, "a budget of at least")
    check(
        setting,
        [
            *jobs,
            Job("budget", [large, large.T.tocsr()], {"memory": "64K"}, call=add, fails=over_budget),
        ],
    )


@on(Setting("cpu", ranks=2))
def test_top_k_under_min_plus_warns_unless_told_what_to_keep(setting):
    a = random_matrix(np.random.default_rng(17), 9, 9, 0.5)
    options = {"semiring": "min-plus", "top-k": 2}
    jobs = [Job("default", [a, a], options), Job("told", [a, a], {**options, "keep": "magnitude"})]
    results = check(setting, jobs)
    assert ["longest paths" in text for text in results["default"].warnings] == [True]
    assert results["told"].warnings == []


@on(Setting("cpu", ranks=3))
def test_a_failed_allocation_on_one_rank_fails_every_rank(setting):
    rng = np.random.default_rng(18)
    a, b = (random_matrix(rng, 12, 12, 0.4, whole=True) for _ in range(2))
    factors = random_values(rng, 12, whole=True)
    calls = [next(merge_jobs(a, b, "f64", "plus-times")), scale_job(a, factors, -factors)]
    calls += [select_job(a, {"no-diagonal": True}), next(reduce_jobs(a, "f64"))]
    jobs = [
        replace(job, name=f"{i} {n}", limits={**WIDE, "fail_allocation": n, "fail_rank": n % 3})
        for (i, job), n in itertools.product(enumerate(calls), range(1, 90))
    ]
    results = run(setting, jobs)
    assert {result.status for result in results.values()} == {Status.OK, Status.NO_MEMORY}
    for job in jobs:
        result = results[job.name]
        assert result.status != Status.OK or not reference.difference(result.matrix, *job.expected)
    assert all(results[f"{i} 89"].status == Status.OK for i in range(len(calls)))
