"""Reaches the GPU paths that the shape of a whole product selects, and checks that they ran."""

import functools
from dataclasses import dataclass, field

import numpy as np
import pytest
import scipy.sparse as sp
from harness import Job, check, run
from launch import Setting, on
from matrices import from_entries, from_pattern, from_rows, random_values, with_values
from test_gpu_kernels import ALGEBRAS, ONE_GPU, WIDE, Row, device_attribute, one_of_each

# The thresholds of size follow the number of multiprocessors.
SMALL_GPU = {"multiprocessors": 1}


@dataclass
class Shape:
    name: str
    a: sp.csr_matrix
    b: sp.csr_matrix
    kernels: tuple
    mask: sp.csr_matrix = field(default=None)

    def operands(self, kind="f64", whole=False):
        rng = np.random.default_rng(1)
        return [from_pattern(rng, m.sorted_indices(), kind, whole) for m in (self.a, self.b)]

    def job(self, label="", options=None, kind="f64", whole=False, **more):
        operands = self.operands(kind, whole)
        return Job(
            f"{self.name} {label}".strip(), operands, options or {}, limits=SMALL_GPU, **more
        )


def chain(n):
    return sp.diags([np.ones(n - 1), np.ones(n), np.ones(n - 1)], [-1, 0, 1], format="csr")


def kron(*factors):
    return functools.reduce(lambda x, y: sp.kron(x, y, format="csr"), factors)


def scattered(rng, rows, cols, length):
    entries = rows * length
    columns = rng.integers(cols, size=entries)
    pattern = sp.csr_matrix(
        (np.ones(entries), (np.arange(entries) // length, columns)), (rows, cols)
    )
    pattern.sum_duplicates()
    return pattern


def full_to(rng, rows, cols, density):
    return sp.csr_matrix((rng.random((rows, cols)) < density).astype(float))


def pooled(rng, sizes, rows_each=30):
    """Each row's terms cover one pool of columns. The pools have these sizes."""
    pools = [rng.choice(1 << 22, size, replace=False) for size in sizes]
    b_rows = [
        np.unique(pool[(np.arange(10) + 7 * n) % len(pool)]) for pool in pools for n in range(99)
    ]
    a_rows = [
        99 * pool + np.union1d(np.arange(80, 99), rng.choice(99, 70))
        for pool in range(len(sizes))
        for _ in range(rows_each)
    ]
    return from_rows(rng, a_rows, len(b_rows)), from_rows(rng, b_rows, 1 << 22)


def grids():
    rng = np.random.default_rng(2)
    flat = sp.kronsum(chain(75), chain(75), format="csr")
    star = sp.kronsum(sp.kronsum(chain(16), chain(15)), chain(14), format="csr")
    box = kron(chain(45), chain(45))
    nodes = kron(chain(30), chain(4), chain(2), np.ones((2, 2)))
    coarse = box @ kron(
        *[from_entries(np.arange(45), np.arange(45) // 3, np.ones(45), (45, 15))] * 2
    )
    # Some rows are emptied, and some get entries that no other row has.
    holed = sp.diags((np.arange(box.shape[0]) % 500 != 7).astype(float)) @ box
    flawed = holed + full_to(rng, *box.shape, 0.2 * (np.arange(box.shape[0]) % 700 == 0)[:, None])
    band = sp.diags([1.0] * 75, range(75), shape=(700, 800), format="csr")
    return [
        Shape("flat", flat, flat, ("fill.merge",), flat),
        Shape("star", star, star, ("fill.stencil",), star),
        Shape("box", box, box, ("fill.stencil",), box),
        Shape("nodes", nodes, nodes, ("fill.stencil",), nodes),
        Shape("coarse", kron(chain(2), box), kron(chain(2), coarse), ("fill.stencil",)),
        Shape("flawed", flawed, holed, ("fill.stencil", "count.bitmap")),
        Shape("long rows", chain(700), band, ("fill.stencil",)),
    ]


def others():
    rng = np.random.default_rng(3)
    some_empty = sp.diags((np.arange(70) % 9 > 0).astype(float))
    banded = sp.csr_matrix(sp.triu(sp.tril(full_to(rng, 90, 300, 0.7), 140)))
    slots = np.sort(rng.choice(1 << 22, 900, replace=False))
    words = scattered(rng, 600, 900, 30)
    hashed = sp.csr_matrix((words.data, slots[words.indices], words.indptr), (600, 1 << 22))
    hubs = sp.vstack([full_to(rng, 3, 40000, 0.7), scattered(rng, 1100, 40000, 3)], format="csr")
    return [
        Shape("narrow", scattered(rng, 300, 200, 9), full_to(rng, 200, 64, 0.5), ("fill.dense",)),
        Shape("tiles", some_empty @ full_to(rng, 70, 90, 0.5), banded, ("fill.dense",)),
        Shape(
            "sparse tiles",
            scattered(rng, 300, 400, 9),
            full_to(rng, 400, 300, 0.3),
            ("fill.dense",),
        ),
        Shape("hashed", scattered(rng, 220, 600, 480), hashed, ("renumber",)),
        Shape("pools", *pooled(rng, [60] * 12 + [127, 128, 129, 400]), ("count.one-pass",)),
        Shape("hubs", hubs, scattered(rng, 40000, 500, 2), ("measure.shared",)),
        Shape("classes", scattered(rng, 60, 3000, 200), scattered(rng, 3000, 70000, 1), ()),
        Shape(
            "few classes",
            scattered(rng, 60, 3000, 200),
            scattered(rng, 3000, 40, 1),
            ("fill.hash",),
        ),
    ]


@functools.cache
def shapes():
    return grids() + others()


def named(*names):
    return [shape for shape in shapes() if shape.name in names]


def took(result, kernel):
    return any(f"{used}.".startswith(f"{kernel}.") for used in result.kernels)


def expect_kernels(results, jobs, shapes_of_jobs):
    missed = [
        (job.name, kernel, dict(results[job.name].kernels))
        for job, shape in zip(jobs, shapes_of_jobs)
        for kernel in shape.kernels
        if not took(results[job.name], kernel)
    ]
    assert not missed


@on(ONE_GPU)
def test_each_shape_takes_its_path(setting):
    jobs = [shape.job() for shape in shapes()]
    expect_kernels(check(setting, jobs), jobs, shapes())


@on(Setting("gpu", "mpi", 2))
def test_each_shape_on_two_ranks(setting):
    doubled = [
        Shape(s.name, sp.vstack([s.a, s.a], "csr"), s.b, s.kernels)
        for s in named("box", "narrow", "hashed", "hubs", "pools")
    ]
    star = sp.kronsum(sp.kronsum(chain(12), chain(12)), chain(64), format="csr")
    chosen = [*doubled, Shape("star", star, star, ("fill.stencil",))]
    jobs = [shape.job(options={"reproducible": shape.name == "star"}) for shape in chosen]
    results = check(setting, jobs)
    assert took(results["star"], "fill.stencil")


@on(ONE_GPU)
@pytest.mark.parametrize("semiring", sorted({name for name, _ in ALGEBRAS}))
def test_each_shape_in_each_type(setting, semiring):
    cases = [
        (shape, kind)
        for shape in named("box", "nodes", "tiles", "pools")
        for name, kind in ALGEBRAS
        if name == semiring
    ]
    jobs = [s.job(kind, {"semiring": semiring, "type": kind}, kind, True) for s, kind in cases]
    expect_kernels(check(setting, jobs), jobs, [shape for shape, _ in cases])


@on(ONE_GPU)
def test_each_shape_under_a_mask(setting):
    rng = np.random.default_rng(4)
    jobs = []
    for shape in shapes():
        product = sp.csr_matrix(shape.a @ shape.b)
        product.data = rng.integers(2, size=product.nnz).astype(float)
        product.eliminate_zeros()
        mask = from_pattern(rng, product if shape.mask is None else shape.mask)
        jobs += [shape.job(str(flip), {"complement": flip}, mask=mask) for flip in (False, True)]
    results = check(setting, jobs)
    for name, kernel in (
        ("flat", "fill.stencil"),
        ("nodes", "fill.stencil"),
        ("tiles", "fill.dense"),
    ):
        assert all(took(results[f"{name} {flip}"], kernel) for flip in (False, True))


@on(ONE_GPU)
def test_each_shape_refills_known_columns(setting):
    rng = np.random.default_rng(5)
    jobs = [shape.job() for shape in shapes()]
    for job in jobs:
        renewed = [with_values(m, random_values(rng, m.nnz)) for m in job.operands]
        job.replays = [job.operands, renewed]
    check(setting, jobs)


@on(ONE_GPU)
def test_stencils_and_tiles_add_in_the_order_of_a(setting):
    chosen = named("star", "nodes", "long rows", "tiles", "few classes", "pools")
    jobs = [shape.job(options={"reproducible": True}) for shape in chosen]
    results = check(setting, jobs)
    expect_kernels(results, jobs, chosen)
    for job in jobs:
        a, b = job.operands
        assert (results[job.name].matrix != a @ b).nnz == 0, job.name


@on(ONE_GPU)
@pytest.mark.parametrize("kind", ["f32", "f64", "c128"])
def test_giant_rows_of_a_narrow_product_add_in_the_order_of_a(setting, kind):
    rng = np.random.default_rng(9)
    shifted = sp.hstack([sp.csr_matrix((70001, 35)), full_to(rng, 70001, 13, 0.2)], "csr")
    narrow = Shape("narrow", full_to(rng, 3, 70001, 0.9), shifted, ())
    mask = from_rows(rng, [range(row, 48, 3) for row in range(3)], 48)
    options = {"reproducible": True}
    jobs = [narrow.job("", options, kind)]
    jobs += [narrow.job("masked", {**options, "complement": True}, kind, mask=mask)]
    results = check(setting, jobs)
    assert all(result.kernels["fill.narrow"] == 3 for result in results.values())
    if kind != "c128":  # SciPy may fuse a complex product's operations
        a, b = jobs[0].operands
        assert (results["narrow"].matrix != a @ b).nnz == 0


@on(ONE_GPU)
def test_one_pass_leaves_to_the_count_what_overflows_its_table_or_its_room(setting):
    shape = named("pools")[0]
    many = Shape("many", sp.vstack([shape.a] * 9, "csr"), shape.b, ())
    results = check(setting, [shape.job(), many.job("", {"memory": "12M"}, via="file")])
    assert results["pools"].kernels["count.one-pass"] == 14 * 30
    assert 0 < results["many"].kernels["count.one-pass"] < 9 * 14 * 30


@on(ONE_GPU)
def test_absent_entries_of_a_dense_b_are_not_zeros(setting):
    job = named("tiles")[0].job()
    job.operands[0].data[::97] = np.inf
    result = check(setting, [job])[job.name]
    assert took(result, "fill.dense")
    assert np.isfinite(result.matrix.data).any()


def require_tensor_cores():
    if (device_attribute(75), device_attribute(76)) not in ((8, 0), (9, 0), (10, 0)):
        pytest.skip("this GPU has no f64 tensor cores worth using")


@on(ONE_GPU, Setting("gpu", ranks=2))
@pytest.mark.parametrize("kind", ["f32", "f64"])
def test_the_tensor_cores_take_fairly_full_operands(setting, kind):
    require_tensor_cores()
    rng = np.random.default_rng(7)
    parts = Shape("parts", full_to(rng, 101, 1003, 0.6), full_to(rng, 1003, 330, 0.4), ())
    holes = sp.block_diag([full_to(rng, 70, 100, 0.9), full_to(rng, 60, 90, 0.9)], "csr")
    holes = Shape("holes", holes, sp.csr_matrix(holes.T), ())
    jobs = [shape.job("", {}, kind) for shape in (parts, holes)]
    jobs += [
        parts.job("best", {"top-k": 9}, kind, True),
        Job("split", parts.operands(kind), limits={"multiprocessors": 16}),
    ]
    jobs += [holes.job("masked", {}, kind, mask=from_pattern(rng, full_to(rng, 130, 130, 0.3)))]
    for name, result in check(setting, jobs).items():
        assert took(result, "fill.dense.tensor") or setting.ranks > 1, name


@on(ONE_GPU)
def test_the_tensor_cores_take_a_tall_product_in_bands(setting):
    require_tensor_cores()
    rng = np.random.default_rng(8)
    tall = Shape("tall", full_to(rng, 80000, 32, 0.8), full_to(rng, 32, 128, 0.25), ())
    a, b = tall.operands(whole=True)
    result = run(setting, [Job("tall", [a, b], limits=SMALL_GPU)])["tall"]
    assert took(result, "fill.dense.tensor"), result.message
    assert np.array_equal(result.matrix.toarray(), a @ b.toarray())


SELECTIONS = [
    {"top-k": 1},
    {"top-k": 7, "keep": "largest", "drop": 2},
    {"top-k": 20, "keep": "smallest", "at-least": -1},
    {"top-k": 63, "at-least": 0, "no-diagonal": True},
]


@on(ONE_GPU)
@pytest.mark.parametrize("options", SELECTIONS, ids=lambda options: str(options["top-k"]))
def test_each_kernel_selects_by_the_pruning_rules(setting, options):
    bunched = Row("bunched", [np.arange(n, 60000, 2) for n in range(2)] + [[WIDE - 1]], WIDE)
    rows = [*one_of_each(), bunched]
    jobs = [shape.job("", options, whole=True) for shape in shapes()]
    jobs += [Job(row.name, row.operands(whole=True), options) for row in rows]
    results = check(setting, jobs)
    for name in ("ranges", "bunched"):
        assert results[name].kernels["fill.ranges"] == 1, name
    for name in ("sort 128", "table 512", "rank", "padded", "windows", "tree"):
        assert results[name].kernels["fill.largest"] == 1, name
    for name in ("nodes", "narrow"):
        assert results[name].each("batches") == [1], name


@on(ONE_GPU)
def test_batches_keep_the_cuts_that_another_path_counted(setting):
    rng = np.random.default_rng(6)
    a, b = full_to(rng, 900, 30, 0.3), full_to(rng, 30, 700, 0.3)
    wide = from_rows(rng, [np.arange(n, 1 << 17, 3) for n in range(2)], 1 << 17)
    chosen = [
        *named("box", "pools"),
        Shape("hashed", named("hashed")[0].a[:48], named("hashed")[0].b, ()),
        Shape("dense", a, b, ()),
        Shape("wide", a[:40, :2], wide, ()),
    ]
    jobs = [
        shape.job(memory, {"top-k": 24, "memory": memory}, whole=True, via="file")
        for shape in chosen
        for memory in ("1600K", "3M", "1G")
    ]
    results = check(setting, jobs)
    assert results["box 1600K"].each("batches")[0] > 1
