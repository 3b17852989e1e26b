"""--verify finds planted errors, and raises no false alarms."""

import json

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from formats import preloading
from harness import Job, Status, check, run
from launch import Setting, launch, on, only_error, rowgemm
from matrices import (
    DTYPES,
    from_entries,
    from_rows,
    random_matrix,
    row_of_each_entry,
    with_values,
    write_binsparse,
)

ALGEBRAS = [
    *((kind, "plus-times") for kind in DTYPES if kind != "bool"),
    *((kind, "min-plus") for kind in ("f32", "f64", "i64", "u64")),
    *((kind, "max-times") for kind in ("f32", "i64")),
    *((kind, "plus-pair") for kind in ("c64", "u64")),
    ("bool", "or-and"),
]


def verify(folder, ranks, cases):
    """Each case is a name with (operands, mask, options, claimed product)."""
    paths = {}

    def path(matrix):
        if id(matrix) not in paths:
            paths[id(matrix)] = str(write_binsparse(folder / f"{len(paths)}.h5", matrix))
        return paths[id(matrix)]

    specs = [
        {
            "operands": [path(m) for m in operands],
            "mask": None if mask is None else path(mask),
            "claim": path(claim),
            **options,
        }
        for operands, mask, options, claim in cases.values()
    ]
    (folder / "cases.json").write_text(json.dumps(specs))
    done = launch("tests/internal/verify_files", folder / "cases.json", ranks=ranks)
    assert done.returncode == 0, done.stderr
    outcomes = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(outcomes) == len(cases)
    return dict(zip(cases, outcomes))


def planted(c, rng):
    """Copies of c with one fault each, in a row that has an entry and a gap."""
    rows, cols, values = row_of_each_entry(c), c.indices, c.data
    at = rng.choice(np.flatnonzero(np.diff(c.indptr)[rows] < c.shape[1]))
    gap = next(j for j in range(c.shape[1]) if j not in cols[rows == rows[at]])
    here = np.arange(c.nnz) == at

    def made(rows, cols, values):
        return reference.canonical(from_entries(rows, cols, values.astype(c.dtype), c.shape))

    yield "missing", made(rows[~here], cols[~here], values[~here])
    yield "shifted", made(rows, np.where(here, gap, cols), values)
    zero = np.zeros(1, c.dtype)
    yield "extra", made(np.append(rows, rows[at]), np.append(cols, gap), np.append(values, zero))
    if c.dtype != bool:
        yield "value", made(rows, cols, values + here.astype(c.dtype))


def products(rng):
    """A name with (operands, mask, options) for each kind of product."""
    for kind, semiring in ALGEBRAS:
        pair = [random_matrix(rng, *shape, 0.2, kind) for shape in ((23, 17), (17, 29))]
        yield f"{kind} {semiring}", (pair, None, {"semiring": semiring})
    a, b, p, mask = (random_matrix(rng, 20, n, 0.15) for n in (20, 20, 9, 20))
    yield "galerkin", ([p, a, p], None, {"transpose-a": True})
    yield "gram", ([p, p], None, {"transpose-b": True})
    yield "pair chain", ([a, b, a, p], None, {"semiring": "plus-pair"})
    yield "max chain", ([a, b, p], None, {"semiring": "max-times"})
    yield "mask", ([a, b], mask, {})
    yield "complement", ([a, b], mask, {"complement": True})
    yield "drop", ([a, b], None, {"drop": 0.1})
    yield "top-k", ([a, b], None, {"top-k": 3})
    yield "all", ([a, b], mask, {"complement": True, "drop": 0.05, "top-k": 2})
    wide = from_rows(rng, [[k, 2**32 + k % 3, 4_999_999_999] for k in range(20)], 5 * 10**9)
    yield "wide", ([a, wide], None, {})


@pytest.mark.parametrize("ranks", [1, 3])
def test_planted_errors_are_found(tmp_path, ranks):
    rng = np.random.default_rng(1)
    cases = {}
    for name, product in products(rng):
        c = reference.product(*product)[0]
        cases[name, "right"] = (*product, c)
        cases.update({(name, fault): (*product, wrong) for fault, wrong in planted(c, rng)})
    for (name, fault), outcome in verify(tmp_path, ranks, cases).items():
        expected = Status.OK if fault == "right" else Status.WRONG_RESULT
        assert outcome["status"] == expected, (name, fault, outcome)
        if fault == "right":
            rows = cases[name, fault][3].shape[0]
            linear = name.endswith(("plus-times", "plus-pair", "galerkin", "gram", "wide"))
            assert (outcome["projected"], outcome["recomputed"]) == (rows * linear, rows), name


def test_malformed_rows_are_named(tmp_path):
    a = sp.csr_matrix(np.ones((6, 6)))
    said = {
        "disorder": "row 3, column 0 is out of order",
        "repeat": "row 3, column 0 is repeated",
        "range": "row 3, column 6 is out of range",
        "offsets": "row 3 has impossible offsets",
        "short": "row 5 never came",
    }
    c = reference.product([a, a])[0]
    outcomes = verify(tmp_path, 2, {how: ([a, a], None, {"damage": how}, c) for how in said})
    for how, outcome in outcomes.items():
        assert outcome["status"] == Status.WRONG_RESULT
        assert said[how] in outcome["message"]


def test_fine_distinctions(tmp_path):
    def row(values, columns=None, dtype=float):
        columns = range(len(values)) if columns is None else columns
        return from_entries([0] * len(values), columns, np.array(values, dtype), (1, 3))

    one, whole = sp.csr_matrix([[1.0]]), sp.csr_matrix([[1]])
    big = [2**60, 2**60 + 1, -(2**60) - 1]
    top, ranked = {"top-k": 1}, [whole, row(big, dtype=np.int64)]
    special = [one, row([np.inf, np.nan, 2])]
    cases = {
        "ok tie": (ranked, None, top, row(big[1:2], [1], np.int64)),
        "later tie": (ranked, None, top, row(big[2:], [2], np.int64)),
        "smaller by one": (ranked, None, top, row(big[:1], [0], np.int64)),
        "not dropped": ([one, row([1, 2, 3])], None, {"drop": 1}, row([1, 2, 3])),
        "ok special": (special, None, {}, row([np.inf, np.nan, 2])),
        "sign of inf": (special, None, {}, row([-np.inf, np.nan, 2])),
        "nan lost": (special, None, {}, row([np.inf, 0, 2])),
        "beside nan": (special, None, {}, row([np.inf, np.nan, 3])),
        "nan made": ([one, row([1, 2, 3])], None, {}, row([1, np.nan, 3])),
        "last digits": ([one, row([1, 2, 3])], None, {}, row([1, 2 + 1e-13, 3])),
    }
    for name, outcome in verify(tmp_path, 1, cases).items():
        assert (outcome["status"] == Status.OK) == name.startswith("ok"), (name, outcome)


def test_every_row_of_a_large_product_is_covered(tmp_path):
    """Few rows are recomputed here, so C.x must find these; a heavy row is always recomputed."""
    rng = np.random.default_rng(2)
    n = 1500
    band = [np.arange(i, min(i + 100, n)) for i in range(n)]
    b = from_rows(rng, band, n)
    a = from_rows(rng, [*band[:-1], np.arange(0, n - 200, 2)], n)
    c = reference.product([a, b])[0]
    cases = {"right": ([a, b], None, {}, c)}
    for at in rng.integers(0, c.nnz, 3):
        cases[at] = ([a, b], None, {}, with_values(c, c.data + 1e-6 * (np.arange(c.nnz) == at)))
    arrays = (np.append(c.data, 0), np.append(c.indices, n - 1), c.indptr + (np.arange(n + 1) == n))
    cases["zero in the heavy row"] = ([a, b], None, {}, sp.csr_matrix(arrays, shape=c.shape))
    outcomes = verify(tmp_path, 2, cases)
    right = outcomes.pop("right")
    assert right["projected"] == n
    assert 0 < right["recomputed"] < n / 3
    assert {outcome["status"] for outcome in outcomes.values()} == {Status.WRONG_RESULT}


def positive(rng, n, degree, kind, largest=1):
    """As `gen:uniform`, whose values are in (0, 1]."""
    matrix = from_rows(rng, [np.sort(rng.choice(n, degree, replace=False)) for _ in range(n)], n)
    values = 1 - rng.random(matrix.nnz)
    if kind[0] == "c":
        values = values * np.exp(1j * rng.random(matrix.nnz))
    return with_values(matrix, (largest * values).astype(DTYPES[kind]))


def long_products(rng):
    """Paths through these are far more than the scalar products that it takes to multiply them."""
    yield "dense f32", ([positive(rng, 200, 200, "f32")] * 4, None, {})
    yield "six f32", ([positive(rng, 300, 30, "f32")] * 6, None, {})
    yield "twelve f64", ([positive(rng, 300, 30, "f64")] * 12, None, {})
    for kind, semiring in ALGEBRAS:
        if semiring != "or-and":
            a = positive(rng, 30, 20, kind, 1000 if kind[0] in "iu" else 0.25)
            yield f"24 {kind} {semiring}", ([a] * 24, None, {"semiring": semiring})
    a, mask = positive(rng, 40, 30, "f32"), random_matrix(rng, 40, 40, 0.2)
    yield "mask", ([a] * 12, mask, {"transpose-a": True, "transpose-b": True})
    yield "pruned", ([a] * 12, mask, {"complement": True, "drop": 1, "top-k": 3})
    row = sp.csr_matrix(1 - rng.random((1, 10**6), np.float32))
    yield "long sum", ([row, row], None, {"transpose-b": True})


@pytest.mark.parametrize("ranks", [1, 3])
def test_errors_are_found_in_long_chains_and_sums(tmp_path, ranks):
    rng = np.random.default_rng(5)
    cases = {}
    for name, (operands, mask, options) in long_products(rng):
        if ranks > 1 and name not in ("24 c64 plus-times", "mask", "pruned", "long sum"):
            continue  # each step has many collectives, which are slow where ranks share cores
        c = reference.product(operands, mask, options)[0]
        at = rng.choice(np.flatnonzero(abs(c.data) >= np.median(abs(c.data))))
        changed = np.where(np.arange(c.nnz) == at, 2 * c.data, c.data)
        cases[name, "right"] = (operands, mask, options, c)
        cases[name, "one entry"] = (operands, mask, options, with_values(c, changed))
        if options.get("semiring") != "plus-pair":
            doubled = with_values(operands[1], 2 * operands[1].data)
            cases[name, "operand"] = ([operands[0], doubled, *operands[2:]], mask, options, c)
    for (name, fault), outcome in verify(tmp_path, ranks, cases).items():
        expected = Status.OK if fault == "right" else Status.WRONG_RESULT
        assert outcome["status"] == expected, (name, fault, outcome)
        if fault == "right":
            assert outcome["recomputed"] > 0, name
            assert not outcome["unchecked"], name


@on(Setting("cpu", "mpi", 1), Setting("gpu", "mpi", 1))
def test_the_sample_of_a_chain_follows_its_real_work(setting):
    uniform, grid = "gen:uniform,n=300,degree=30", "gen:stencil27,n=16"
    jobs = [
        Job("min-plus", [uniform] * 6, {"semiring": "min-plus", "verify": True}),
        Job("f32", [uniform] * 6, {"type": "f32", "verify": True}),
        Job("thinned", [grid] * 5, {"verify": True}, via="count"),
    ]
    results = run(setting, jobs)
    assert {n: r.message for n, r in results.items() if r.status != Status.OK} == {}
    assert results["min-plus"].each("rows_recomputed")[0] == 300
    assert results["f32"].each("rows_projected")[0] == 300
    assert 100 < results["thinned"].each("rows_recomputed")[0] < 16**3 / 2


@pytest.mark.parametrize("ranks", [1, 3])
def test_it_says_when_no_value_could_be_judged(tmp_path, ranks):
    rng = np.random.default_rng(6)
    huge, tiny = (positive(rng, 6, 3, "f32", largest) for largest in (1e30, 1e-30))
    signed = sp.csr_matrix(rng.choice(np.float32([-0.1, 0.1]), (60, 60)))
    one, nothing = sp.csr_matrix(np.float32([[1]])), sp.csr_matrix((1, 1), dtype=np.float32)
    cancelling = [sp.csr_matrix([[1.0, -1.0]]), sp.csr_matrix([[0.1], [0.1]])]
    # Operands, options, and then whether values are unchecked, rows projected and recomputed.
    table = {
        "overflow": ([huge] * 2, {}, (True, 0, 0)),
        "underflow": ([tiny] * 2, {}, (True, 0, 0)),
        "loose bound": ([signed] * 16, {}, (True, 0, 0)),
        "beside an empty row": ([sp.block_diag([huge, nothing], "csr")] * 2, {}, (True, 1, 1)),
        "beside a value": ([sp.block_diag([huge, one], "csr")] * 2, {}, (False, 1, 1)),
        "cancels to zero": (cancelling, {}, (False, 1, 1)),
        "empty": ([nothing] * 2, {}, (False, 1, 1)),
        "bool": ([huge] * 2, {"semiring": "or-and"}, (False, 0, 6)),
    }
    cases = {
        name: (operands, None, options, reference.product(operands, None, options)[0])
        for name, (operands, options, _) in table.items()
    }
    for name, outcome in verify(tmp_path, ranks, cases).items():
        assert outcome["status"] == Status.OK, (name, outcome)
        found = outcome["unchecked"], outcome["projected"], outcome["recomputed"]
        assert found == table[name][2], name


def hard_values(rng, matrix, style):
    limits = np.finfo(matrix.dtype)
    scales = {
        "underflow": [np.sqrt(limits.tiny) / 8, limits.tiny, 1],
        "overflow": [np.sqrt(limits.max), limits.max / 2, 1, 1 / limits.max],
        "spread": [1e-9, 1, 1e9],
        "special": [np.inf, np.nan, 0, *[1] * 15],
    }[style]
    with np.errstate(all="ignore"):
        return with_values(
            matrix, (matrix.data * rng.choice(scales, matrix.nnz)).astype(matrix.dtype)
        )


@on(Setting("cpu", "mpi", 1), Setting("cpu", "mpi", 3), Setting("gpu", "mpi", 1))
def test_no_false_alarms(setting):
    rng = np.random.default_rng(3)
    jobs = [Job(name, m, {**options}, mask) for name, (m, mask, options) in products(rng)]
    variants = [{}, {"top-k": 3}, {"drop": 0}, {"drop": 1e-3, "top-k": 5}]
    for kind in ("f32", "f64", "c64", "c128"):
        ordered = [{"semiring": "min-plus", "top-k": 4}, {"semiring": "max-times"}]
        for style in ("underflow", "overflow", "spread", "special"):
            m = [hard_values(rng, random_matrix(rng, 25, 25, 0.2, kind), style) for _ in range(6)]
            for options in variants + ordered * (kind[0] == "f"):
                jobs += [
                    Job(f"{kind} {style} {n} {options}", m[:n], {**options}) for n in (2, 3, 6)
                ]
    a = random_matrix(rng, 30, 30, 0.3)
    wrapping = with_values(a, rng.integers(-(2**63), 2**63, a.nnz))
    wide = from_rows(rng, [[1, 2**33], [2**33], []], 2**34)
    jobs += [
        Job("wrapping", [wrapping] * 3, {"top-k": 4}),
        Job("wrapping unsigned", [wrapping] * 2, {"type": "u64", "semiring": "plus-pair"}),
        Job("narrowed", [a, a], {"type": "f32", "semiring": "min-plus"}),
        Job("mixed", [a, wrapping, a.astype(bool)]),
        Job("wide gram", [wide, wide], {"transpose-b": True}),
        Job("labelled", [a, a, a], {"transpose-a": True}, a, limits={"narrow_columns": 4}),
        Job("empty", [sp.csr_matrix((0, 30)), a]),
        Job("batched", ["gen:stencil27,n=12"] * 2, {"memory": "1500K"}, via="count"),
    ]
    for job in jobs:
        job.options["verify"] = True
    results = run(setting, jobs)
    assert {n: r.message for n, r in results.items() if r.status != Status.OK} == {}
    judged = [r for n, r in results.items() if n != "empty" and "flow" not in n]
    assert all(r.each("rows_recomputed")[0] > 0 for r in judged)


@on(Setting("cpu", "mpi", 2))
def test_a_failed_allocation_while_verifying_ends_every_rank(setting):
    a = random_matrix(np.random.default_rng(4), 12, 12, 0.3)
    options = {"verify": True, "transpose-b": True}
    jobs = [
        Job(str(n), [a, a], options, a, limits={"fail_allocation": n, "fail_rank": 1})
        for n in range(1, 260)
    ]
    results = run(setting, jobs).values()
    assert {result.status for result in results} == {Status.NO_MEMORY, Status.OK}
    assert any("verifier" in result.message for result in results)
    assert check(setting, [Job("last", [a, a], options, a, limits=jobs[-1].limits)])


def test_the_command_exits_with_3_and_writes_nothing(tmp_path):
    a = write_binsparse(tmp_path / "a.h5", sp.csr_matrix(np.ones((8, 8))))
    b = write_binsparse(tmp_path / "b.h5", sp.csr_matrix(np.full((8, 8), 3.25)))
    out, report = tmp_path / "c.h5", tmp_path / "report.json"
    arguments = ["multiply", a, b, "--backend", "cpu", "--verify", "-o", out]
    done = rowgemm(*arguments, ranks=2, env=preloading("corrupt_message", tmp_path), status=3)
    assert only_error(done).startswith("the product is wrong: row 0 ")
    assert not out.exists()
    rowgemm(*arguments, "--report", report, ranks=2)
    checked = {"rows_projected": 8, "rows_recomputed": 8, "values_checked": True}
    assert json.loads(report.read_text())["verify"] == checked


def test_the_command_does_not_call_an_overflowed_product_verified(tmp_path):
    a = write_binsparse(tmp_path / "a.h5", sp.csr_matrix(np.full((4, 4), 1e200)))
    report = tmp_path / "report.json"
    done = rowgemm("multiply", a, a, "--backend", "cpu", "--verify", "--report", report)
    assert "\nunverified " in done.stdout
    assert "\nverified " not in done.stdout
    unchecked = {"rows_projected": 0, "rows_recomputed": 0, "values_checked": False}
    assert json.loads(report.read_text())["verify"] == unchecked
