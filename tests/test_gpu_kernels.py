"""Reaches every GPU kernel and overflow path, and checks that it was the one that ran."""

import ctypes
import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from harness import Job, check, run
from launch import Setting, has_component, launch, on
from matrices import from_entries, from_rows, random_values, with_values

ONE_GPU = Setting("gpu")
WIDE = 1 << 20
WIDEST = (1 << 31) - 1
ALGEBRAS = [
    *(("plus-times", kind) for kind in ("f32", "f64", "c64", "c128", "i64", "u64")),
    *(("plus-pair", kind) for kind in ("f32", "f64", "c64", "c128", "i64", "u64")),
    *((name, kind) for name in ("min-plus", "max-times") for kind in ("f32", "f64", "i64", "u64")),
    ("or-and", "bool"),
]


@dataclass
class Row:
    """A row of A that takes each of `b_rows`, and the kernels that should multiply it in f64."""

    name: str
    b_rows: list
    cols: int
    kernels: tuple = ()
    copies: int = 1  # two neighbours with the same columns are regular

    def operands(self, kind="f64", whole=False):
        rng = np.random.default_rng(len(self.name))
        entries = len(self.b_rows)
        a = from_rows(rng, [range(entries)] * self.copies, entries, kind, whole)
        return [a, from_rows(rng, self.b_rows, self.cols, kind, whole)]

    def mask(self):
        """Every third column of the result, and a few that may not be in it."""
        taken = np.unique(np.concatenate(self.b_rows))[::3]
        columns = np.union1d(taken, np.linspace(0, self.cols - 1, 7).astype(np.int64))
        return from_rows(np.random.default_rng(0), [columns] * self.copies, self.cols)


def spread(count, cols):
    """Distinct columns over the whole range, both ends included."""
    inner = np.random.default_rng(count).choice(cols - 2, count - 2, replace=False) + 1
    return np.sort(np.concatenate([[0, cols - 1], inner]))


def dealt(columns, entries):
    return [columns[first::entries] for first in range(entries)]


def around(name, bound, make, up_to, over):
    """Rows one under, at and one over a bound."""
    expected = {bound - 1: up_to, bound: up_to, bound + 1: over}
    return [Row(f"{name} {n}", **make(n), kernels=kernels) for n, kernels in expected.items()]


def distinct(entries, cols=WIDE, **more):
    return lambda n: {"b_rows": dealt(spread(n, cols), entries), "cols": cols, **more}


def group_boundaries():
    def one_product_each(n):
        return {"b_rows": [[i % 3] for i in range(n)], "cols": 3}

    def repeated(n):
        return {"b_rows": [spread(n, WIDE)] * (3 if n < 400 else 2), "cols": WIDE}

    merged = ("count.merge.0", "fill.merge.0")
    rows = [
        *around("ways", 4, one_product_each, merged, ("count.merge.1", "fill.merge.1")),
        *around("more ways", 6, one_product_each, ("fill.merge.1",), ("fill.merge.2",)),
        *around("most ways", 8, one_product_each, ("count.merge.2",), ("count.hash.0",)),
        *around("merge", 16, distinct(3), merged, ("fill.sort.0",)),
        *around("regular", 64, distinct(3, copies=2), merged, ("fill.sort.2",)),
        *around("short copy", 16, distinct(1), merged, ("fill.copy",)),
        *around("long copy", 16384, distinct(1, 1 << 15), ("fill.copy",), ("count.bitmap",)),
        *around("key", (1 << 27) - 1, lambda n: distinct(3, n)(20), ("fill.sort",), ("fill.hash",)),
    ]
    for size in range(5):
        last = size == 4
        sort, table = (
            "fill.rank" if last else f"fill.{family}.{size + 1}" for family in ("sort", "hash")
        )
        count = "count.rank" if last else f"count.hash.{size + 1}"
        rows += around("sort", 32 << size, distinct(3), (f"fill.sort.{size}",), (sort,))
        rows += around("table", 32 << size, repeated, (f"fill.hash.{size}",), (table,))
        rows += around("count", 64 << size, distinct(3), (f"count.hash.{size}",), (count,))
    return rows


def device_attribute(number):
    value = ctypes.c_int(0)
    assert ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute(ctypes.byref(value), number, 0) == 0
    return value.value


def room_in_block(size):
    """For f64, as geometry.cuh divides this device's shared memory."""
    per_multiprocessor, per_block = device_attribute(81), device_attribute(97)
    block_bytes = min((per_multiprocessor >> (5 - size)) - 1024, per_block) & ~127
    return block_bytes - 288 - 24 * (32 << size)


def block_boundaries():
    def full(n):
        return {"b_rows": dealt(np.arange(n), 2), "cols": n}

    def repeated(n):
        return {"b_rows": [spread(n, WIDE)] * 4 + [[0]], "cols": WIDE}

    rows = []
    for size in range(6):
        room, last = room_in_block(size), size == 5
        fits = max(n for n in range(room // 8) if 8 * n + 16 * -(-n // 64) <= room)
        over = "fill.bitmap.windows" if last else f"fill.bitmap.{size + 1}"
        if fits > 513:
            rows += around("bitmap", fits, full, (f"fill.bitmap.{size}",), (over,))
        fits = (room - WIDE // 128) // 20
        if fits > 513 and size == 2:
            rows += around(
                "tree", fits, repeated, (f"fill.tree.{size}",), (f"fill.tree.{size + 1}",)
            )
        if size >= 2:
            held = (f"count.rank.{size}" if size > 2 else "count.hash.4", f"fill.rank.{size}")
            over = "fill.tree" if last else f"fill.rank.{size + 1}"
            rows += around("rank", 256 << size, distinct(3), held, (over,))
    return [*rows, *around("whole tree", fits, distinct(3), ("fill.tree.5",), ("fill.split-tree",))]


def long_rows():
    rng = np.random.default_rng(5)

    def picks(entries, count, among):
        return [np.sort(rng.choice(among, count, replace=False)) for _ in range(entries)]

    crowded = np.append(np.arange(30000) * 40, WIDEST - 1)
    popular = [np.union1d(row, [7, 70 + n % 3]) for n, row in enumerate(picks(9000, 2, WIDE))]
    ragged = [row[: n % 9] for n, row in enumerate(picks(700, 8, 3000))]
    return [
        Row("padded", picks(40, 150, 2000), 2000, ("count.bitmap", "fill.bitmap.saved")),
        Row("packed", ragged, 3000, ("count.bitmap", "fill.bitmap")),
        Row("listed", picks(60, 70, spread(200, 99999)), 99999, ("fill.bitmap.saved-list",)),
        Row("windows", picks(2, 16000, 60000), 60000, ("fill.bitmap.windows",)),
        Row("rank", picks(20, 100, spread(1500, WIDE)), WIDE, ("count.rank", "fill.rank")),
        Row("levels", picks(400, 5, spread(1200, WIDEST)), WIDEST, ("count.rank", "fill.rank")),
        Row("chunks", picks(1100, 3, spread(1200, WIDE)), WIDE, ("count.rank", "fill.rank")),
        Row("tree", picks(20, 420, spread(1500, WIDE)), WIDE, ("count.tree", "fill.tree")),
        Row("deep", picks(1100, 5, spread(1200, WIDEST)), WIDEST, ("count.rank", "fill.tree")),
        Row("crowded", dealt(crowded, 5), WIDEST, ("count.tree.windows", "fill.split-tree")),
        Row("pieces", picks(30, 700, WIDEST), WIDEST, ("count.split-tree", "fill.split-tree")),
        Row("long pieces", picks(1300, 9, WIDEST), WIDEST, ("fill.split-tree",)),
        Row("repeated pieces", picks(9, 1500, spread(1600, WIDEST)), WIDEST, ("fill.split-tree",)),
        Row("ranges", picks(9, 2500, WIDE), WIDE, ("count.split-bitmap", "fill.split-bitmap")),
        Row("shared", picks(2500, 45, 200), 200, ("count.split-entries", "fill.split-entries")),
        Row("global", popular, WIDE, ("count.split-global", "fill.split-global")),
    ]


def one_of_each():
    names = {"ways 4", "more ways 6", "most ways 8", "short copy 17"}
    names |= {f"{family} {32 << size}" for family in ("sort", "table") for size in range(5)}
    return [row for row in group_boundaries() if row.name in names] + long_rows()


@on(ONE_GPU)
@pytest.mark.parametrize("make_rows", [group_boundaries, block_boundaries, long_rows])
def test_each_row_takes_its_kernel(setting, make_rows):
    rows = make_rows()
    results = check(setting, [Job(row.name, row.operands()) for row in rows])
    missed = [
        (row.name, wanted, list(results[row.name].kernels))
        for row in rows
        for wanted in row.kernels
        if not any(f"{used}.".startswith(f"{wanted}.") for used in results[row.name].kernels)
    ]
    assert not missed


@on(ONE_GPU)
@pytest.mark.parametrize("semiring", sorted({name for name, _ in ALGEBRAS}))
def test_each_kernel_in_each_type(setting, semiring):
    jobs = [
        Job(
            f"{row.name} {kind} {ordered}",
            row.operands(kind, whole=True),
            {"semiring": semiring, "type": kind, "reproducible": ordered},
        )
        for name, kind in ALGEBRAS
        if name == semiring
        for row in one_of_each()
        for ordered in ([False, True] if row.name in ("padded", "packed", "tree") else [False])
    ]
    check(setting, jobs)


@on(ONE_GPU)
def test_each_kernel_under_a_mask(setting):
    jobs = [
        Job(f"{row.name} {flip}", row.operands(), {"complement": flip}, mask=row.mask())
        for row in one_of_each()
        for flip in (False, True)
    ]
    check(setting, jobs)


def rows_within_masks():
    """Each with its mask, which has columns of the result and some others."""
    rng = np.random.default_rng(11)

    def masked(name, entries, length, pool, in_mask, kernel, cols=WIDE):
        columns = spread(pool, cols)
        b_rows = [np.sort(rng.choice(columns, length * (n != 2), False)) for n in range(entries)]
        wanted = np.union1d(rng.choice(columns, in_mask - 2, False), [1, WIDE - 2])
        return Row(name, b_rows, WIDE, (kernel,), 3), from_rows(rng, [wanted] * 3, WIDE)

    return [
        masked("hubs", 4, 3000, 9000, 7, "dot"),
        masked("tiny", 3, 4, 8, 5, "dot"),
        masked("small group", 30, 5, 60, 32, "mask-group.0"),
        masked("group", 40, 12, 200, 64, "mask-group.1"),
        masked("large group", 70, 12, 400, 128, "mask-group.2"),
        masked("packed block", 300, 9, 900, 129, "mask-block"),
        masked("padded block", 40, 200, 3000, 900, "mask-block"),
        masked("largest block", 20, 700, 9000, 3000, "mask-block.5"),
        masked("packed bitmap", 300, 9, 900, 129, "mask-block", 5000),
        masked("padded bitmap", 40, 700, 20000, 9000, "mask-block", 30000),
    ]


@on(ONE_GPU)
def test_rows_within_a_mask_are_walked_once(setting):
    rows = rows_within_masks()
    results = check(setting, [Job(row.name, row.operands(), mask=mask) for row, mask in rows])
    for row, _ in rows:
        (kernel,) = results[row.name].kernels
        assert kernel.startswith(f"count.{row.kernels[0]}"), row.name


@on(ONE_GPU)
def test_a_plan_counts_and_fills_within_a_mask(setting):
    rng, rows, jobs = np.random.default_rng(12), rows_within_masks(), []
    for row, mask in rows:
        operands = row.operands()
        renewed = [with_values(m, random_values(rng, m.nnz)) for m in operands]
        jobs.append(Job(row.name, operands, mask=mask, replays=[renewed, operands]))
    results = check(setting, jobs)
    for row, _ in rows:
        (kernel,) = (name for name in results[row.name].kernels if name.startswith("fill."))
        assert kernel.startswith(f"fill.{row.kernels[0]}"), row.name


@on(ONE_GPU, Setting("gpu", ranks=2))
def test_each_kernel_within_a_mask_in_each_type(setting):
    more = [{}, {"reproducible": True}, {"top-k": 3}]
    jobs = [
        Job(
            f"{row.name} {semiring} {kind}",
            row.operands(kind, whole=True),
            {"semiring": semiring, "type": kind, **more[(i + j) % (2 if kind == "bool" else 3)]},
            mask,
        )
        for i, (row, mask) in enumerate(rows_within_masks())
        for j, (semiring, kind) in enumerate(ALGEBRAS)
    ]
    check(setting, jobs)


@on(ONE_GPU)
@pytest.mark.parametrize("kilobytes", [64, 96, 100, 164], ids=["T4", "V100", "A10", "A100"])
def test_with_the_shared_memory_of_smaller_gpus(setting, kilobytes):
    widest = ((kilobytes - 1) << 10) // 24 * 32  # the most columns that one block's bitmap takes
    rows = [*one_of_each(), Row("widest", dealt(spread(6000, widest), 3), widest)]
    limits = {"shared_bytes": kilobytes << 10}
    variants = [({}, False), ({}, True), ({"complement": True}, True), ({"top-k": 20}, False)]
    jobs = [
        Job(
            f"{row.name} {kind} {options} {masked}",
            row.operands(kind, whole=True),
            {"type": kind, **options},
            mask=row.mask() if masked else None,
            limits=limits,
        )
        for row in rows
        for kind in ("f64", "c128")
        for options, masked in variants
    ]
    check(setting, jobs)


@on(ONE_GPU)
@pytest.mark.parametrize("kilobytes", [64, 100, 228], ids=["T4", "A10", "H100"])
def test_workspace_bytes_is_enough(setting, kilobytes):
    done = launch("tests/internal/workspace", "gpu", kilobytes << 10)
    assert (done.returncode, done.stdout) == (0, "190\n"), done.stderr


@on(ONE_GPU)
def test_no_launch_lowers_a_kernels_shared_memory_limit(setting):
    done = launch("tests/shared_memory", "limit")
    assert done.returncode == 0, done.stdout + done.stderr


def test_blocks_hold_their_rows_with_any_shared_memory():
    if not has_component("cuda"):
        pytest.skip("this build has no CUDA")
    done = launch("tests/shared_memory", "geometry")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("required", "status", "outcome"), [("", 0, "skipped"), ("1", 1, "error")])
def test_a_skipped_gpu_test_fails_if_a_gpu_is_required(required, status, outcome):
    test = f"{__file__}::test_each_kernel_under_a_mask"
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "ROWGEMM_REQUIRE_GPU": required}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", test]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout
    assert f"1 {outcome}" in done.stdout


@on(ONE_GPU)
def test_each_kernel_refills_known_columns(setting):
    rng = np.random.default_rng(6)
    jobs = []
    for row in one_of_each():
        operands = row.operands()
        renewed = [with_values(m, random_values(rng, m.nnz)) for m in operands]
        jobs.append(Job(row.name, operands, replays=[operands, renewed, operands]))
    check(setting, jobs)


@on(ONE_GPU)
@pytest.mark.parametrize("masked", [False, True])
def test_a_plan_keeps_the_places_of_short_rows(setting, masked):
    rng = np.random.default_rng(9)
    a, b, mask = (
        from_rows(rng, [spread(n, cols) for n in rng.integers(2, most, rows)], cols)
        for rows, cols, most in ((400, 90, 40), (90, 50000, 14), (400, 50000, 3000))
    )
    renewed = [with_values(m, random_values(rng, m.nnz)) for m in (a, b)]
    options, mask = {"complement": masked}, mask if masked else None
    job = Job("plan", [a, b], options, mask, replays=[renewed, [a, b], renewed])
    replays = check(setting, [job])["plan"].replays
    assert sum(replay.kernels["places"] for replay in replays) > 300


def giant_rows(kind="f64"):
    """Three rows of different lengths. One column has a term from every row of B."""
    rng, inner = np.random.default_rng(10), 150000
    columns = np.c_[np.zeros(inner, int), rng.integers([1, 5, 60], [5, 60, 70000], (inner, 3))]
    b = from_entries(
        np.arange(inner).repeat(4), columns.ravel(), np.ones(4 * inner), (inner, 70000)
    )
    a = from_rows(rng, [range(0, inner, step) for step in (1, 2, 7)], inner, kind)
    return [a, with_values(b, random_values(rng, b.nnz, kind))]


@on(ONE_GPU)
@pytest.mark.parametrize("kind", ["f32", "f64", "c128"])
def test_giant_rows_add_in_order_through_rounds(setting, kind, monkeypatch):
    operands = giant_rows(kind)
    mask = from_rows(np.random.default_rng(0), [range(1, 70000, 3)] * 3, 70000)
    jobs = [
        Job(f"{memory} {m is None}", operands, {**more, "reproducible": True, "memory": memory}, m)
        for memory in ("1G", "64M")
        for m, more in ((None, {}), (mask, {"complement": True}))
    ]
    results = check(setting, jobs)
    # compute-sanitizer fails a program that makes no CUDA call.
    monkeypatch.delenv("ROWGEMM_WRAPPER", raising=False)
    on_cpu = run(Setting("cpu"), jobs)
    for name, result in results.items():
        assert result.kernels["fill.split-global"] == 3, name
        assert result.matrix.data.tobytes() == on_cpu[name].matrix.data.tobytes(), name


def hard_runs(rng, count, kind):
    """Columns of terms whose sums tie, cancel, change their exponent and stop being finite."""
    real = np.finfo(np.float32 if kind == "f32" else np.float64)
    index, noise = np.arange(count), rng.standard_normal(count)
    return np.c_[
        rng.random(count),
        noise,
        noise * 10.0 ** rng.integers(-20, 20, count),
        np.where(index % 2, -1, 1) + noise / 1024,
        np.where(index == 0, 1, rng.integers(4, size=count) * real.eps / 2),
        noise * real.smallest_normal / 64,
        rng.random(count) * real.max / count * 3,
        np.where(index == count // 3, np.nan, noise),
        np.select([index == 700, index == count // 2], [np.inf, -np.inf], noise),
        np.full(count, -0.0),
    ].astype(real.dtype)


@on(ONE_GPU)
@pytest.mark.parametrize("kind", ["f32", "f64"])
def test_long_sums_have_the_bits_of_adding_in_turn(setting, kind):
    rng, inner, cols = np.random.default_rng(11), 60001, 4000
    terms = hard_runs(rng, inner, kind)
    # These make runs of every shorter length.
    others = 10 + (rng.random(inner) ** 8 * (cols - 10)).astype(int)
    columns = np.c_[np.tile(np.arange(10), (inner, 1)), others]
    values = np.c_[terms, terms[:, 1]]
    b = sp.csr_matrix((values.ravel(), columns.ravel(), np.arange(inner + 1) * 11), (inner, cols))
    a = sp.csr_matrix(np.ones((1, inner), terms.dtype))
    ways = {"plus-times": (np.add, -0.0), "max-times": (np.maximum, -np.inf)}
    jobs = [Job(way, [a, b], {"reproducible": True, "semiring": way}) for way in ways]
    for name, result in run(setting, jobs).items():
        add, zero = ways[name]
        sums = np.full(cols, zero, terms.dtype)
        with np.errstate(all="ignore"):
            add.at(sums, b.indices, b.data)
        sums[np.isnan(sums)] = np.nan
        assert result.kernels["fill.split-global"] == 1
        assert result.matrix.data.tobytes() == sums[np.unique(columns)].tobytes(), name


@on(ONE_GPU)
def test_global_atomics_keep_subnormal_floats(setting):
    a, b = giant_rows("f32")
    a.data[:], b.data[:] = 2.0**-70, 2.0**-75
    result = run(setting, [Job("tiny", [a, b])])["tiny"]
    assert result.kernels["fill.split-global"] > 0
    assert np.array_equal(result.matrix.toarray(), (a @ b).toarray())
    assert result.matrix.data.min() == 2.0**-145


@on(ONE_GPU)
def test_each_kernel_adds_in_the_order_of_a(setting):
    rows = [row for row in one_of_each() if row.cols <= WIDE]
    jobs = [Job(row.name, row.operands(), {"reproducible": True}) for row in rows]
    results = check(setting, jobs)
    for job in jobs:
        a, b = job.operands
        sums = np.zeros(b.shape[1])
        np.add.at(sums, b.indices, np.repeat(a.data, np.diff(b.indptr)) * b.data)
        c = results[job.name].matrix
        assert np.array_equal(c.data, sums[c.indices]), job.name


@on(ONE_GPU)
@pytest.mark.parametrize("kind", ["f32", "f64", "c64", "c128", "i64", "u64"])
def test_blocks_pick_the_largest_entries_themselves(setting, kind):
    rows = [row for row in long_rows() if row.name not in ("crowded", "global")]
    jobs = [
        Job(f"{row.name} {k}", row.operands(kind, whole=True), {"top-k": k, "type": kind})
        for row in rows
        for k in (1, 20, 64, 65)
    ]
    results = check(setting, jobs)
    whole = ["padded", "packed", "listed", "windows", "rank", "chunks", "deep"]
    for name in whole + ["tree"] * (kind != "c128"):  # too long for a block with those values
        kernels = results[f"{name} 64"].kernels
        assert kernels["fill.largest"] + kernels["fill.ranges"] == 1, name
        assert results[f"{name} 65"].kernels["fill.largest"] == 0, name
    assert results["ranges 20"].kernels["fill.ranges"] == 1


@on(ONE_GPU)
def test_top_k_counts_nothing_beside_a_long_enough_row_of_b(setting):
    longest = spread(20, WIDE)
    rows = [
        Row("sort", [longest, longest[:9] + 1, longest[5:8]], WIDE),
        Row("just enough", [longest, longest[:4]], WIDE),
        Row("rank", dealt(spread(3000, WIDE), 9), WIDE),
    ]
    jobs = [Job(row.name, row.operands(whole=True), {"top-k": 20}) for row in rows]
    for name, result in check(setting, jobs).items():
        assert not any(kernel.startswith("count.") for kernel in result.kernels), name


@on(ONE_GPU)
def test_batches_agree_on_which_rows_were_cut(setting):
    rng = np.random.default_rng(8)
    a, b = (
        from_rows(rng, [spread(n, cols) for n in rng.integers(2, 60, rows)], cols, whole=True)
        for rows, cols in ((1500, 200), (200, 3000))
    )
    result = check(setting, [Job("mixed", [a, b], {"top-k": 60, "memory": "1500K"}, via="file")])[
        "mixed"
    ]
    assert result.each("batches")[0] > 1
    assert result.kernels["fill.largest"] > 0


@on(ONE_GPU)
def test_a_tight_budget_saves_no_patterns(setting):
    row = Row("padded", long_rows()[0].b_rows, 2000, copies=400)
    roomy, tight = (
        Job(size, row.operands(), {"memory": size}, via="file") for size in ("1G", "2M")
    )
    results = check(setting, [roomy, tight])
    assert results["1G"].kernels["fill.bitmap.saved"] == 400
    assert results["2M"].each("batches")[0] > 1
    assert results["2M"].each("peak_bytes")[0] <= 2 << 20


@on(ONE_GPU)
def test_rows_are_reordered_when_b_overflows_the_cache(setting):
    rng = np.random.default_rng(7)
    rows, width = 16384, 33
    inner = device_attribute(38) // (12 * width) + 1

    def regular_rows(count, starts, cols):
        columns = (starts[:, None] + np.arange(width)).ravel()
        values = random_values(rng, len(columns), whole=True) + 4
        return from_entries(np.repeat(np.arange(count), width), columns, values, (count, cols))

    a = regular_rows(rows, rng.integers(inner - width, size=rows), inner)
    b = regular_rows(inner, rng.integers(8, size=inner), 8 * width)  # too sparse for fill.dense
    result = run(setting, [Job("ordered", [a, b])])["ordered"]
    assert result.kernels["order"] == rows, result.message
    assert np.array_equal(result.matrix.toarray(), (a @ b).toarray())


@on(ONE_GPU)
def test_rows_are_measured_in_order_when_the_offsets_of_b_overflow_the_cache(setting):
    rng = np.random.default_rng(13)
    rows, inner = 16384, device_attribute(38) // 8 + 1
    lengths = rng.choice([10, 70, 140], rows)
    lengths[[5, 9000]] = 2000, 200000
    of_a = np.repeat(np.arange(rows), lengths)
    a = sp.csr_matrix((np.ones(len(of_a)), (of_a, rng.integers(inner, size=len(of_a)))))
    a.resize(rows, inner)
    of_b = np.arange(0, inner, 3)
    b = from_entries(of_b, of_b % 997, np.ones(len(of_b)), (inner, 997))
    result = run(setting, [Job("ordered", [a, b])])["ordered"]
    assert result.kernels["order"] == rows, result.message
    assert result.kernels["measure.shared"] > 0
    assert (result.matrix != a @ b).nnz == 0
