"""The caller's arrays: checking, sorting and summing them, new values, and lending them."""

import numpy as np
from harness import Job, Status, check, run, split
from launch import Setting, on
from matrices import DTYPES, from_entries, random_matrix, random_values, with_values
from reference import canonical

ALL = [Setting(backend, ranks=ranks) for backend in ("cpu", "gpu") for ranks in (1, 2, 3, 5)]


def ways(setting):
    return ["memory"] if setting.backend == "cpu" else ["memory", "device"]


def with_widths(matrix, offset_type, column_type):
    matrix.indptr = matrix.indptr.astype(offset_type)
    matrix.indices = matrix.indices.astype(column_type)
    return matrix


def messy_matrix(rng, shape, count, kind="f64", whole=True):
    """Unsorted, with duplicates, and with most entries in a few rows."""
    rows = (rng.random(count) ** 4 * shape[0]).astype(int)
    values = random_values(rng, count, kind, whole)
    matrix = from_entries(rows, rng.integers(0, shape[1], count), values, shape)
    return with_widths(matrix, *rng.choice([np.int32, np.int64], 2))


def bad_blocks(rng, ranks, via):
    good = random_matrix(rng, 12, 12, 1)
    last = split(good, [1] * ranks)[-1]
    offsets, columns = last["offsets"], last["columns"]
    faults = [
        ("offsets[0] is 1", {"offsets": offsets + 1}),
        ("decrease at row 1", {"offsets": np.concatenate([[0, 9, 8], offsets[3:]])}),
        ("has column 12", {"columns": columns + 1}),
        ("row 2 has column 99", {"columns": np.where(np.arange(len(columns)) < 24, columns, 99)}),
        ("has column -1", {"columns": columns - 1}),
        ("has column 4294967296", {"columns": columns.astype(np.int64) + 2**32}),
        ("must be 4 or 8", {"column_bytes": 2}),
        ('unknown type "double"', {"type": "double"}),
        ("-1 x 12", {"rows": -1}),
    ]
    if ranks > 1:
        faults += [("differ in cols", {"cols": 13}), ("in cols, type", {"type": "i64"})]
    for part, fault in faults:
        blocks = [*split(good, [1] * ranks)[:-1], {**last, **fault}]
        yield Job(f"{part}, {via}", [blocks], via=via, fails=(Status.BAD_INPUT, part))


@on(Setting("cpu"), Setting("cpu", ranks=3), Setting("gpu"), Setting("gpu", ranks=2))
def test_callers_arrays(setting):
    rng = np.random.default_rng(13)
    jobs = [job for via in ways(setting) for job in bad_blocks(rng, setting.ranks, via)]
    a = random_matrix(rng, 40, 40, 0.2)
    long = a.copy()
    long.indptr, long.indices = a.indptr.astype(np.int64), a.indices.astype(np.int64)
    jobs.append(Job("64-bit indices", [long, a]))
    jobs.append(Job("uneven", [a, a], shares=[5, 0, 1][: setting.ranks]))
    if setting.backend == "cpu":
        jobs.append(Job("no device", [a], via="device", fails=(Status.UNSUPPORTED, "GPU")))
    else:
        jobs.append(Job("device", [a, a], {"verify": True}, mask=a, via="device"))
        jobs.append(Job("device, by flops", [a, a], {"partition": "flops"}, via="device"))
        options = {"transpose-b": True, "type": "c64"}
        jobs.append(Job("device, converted", [a, a], options, via="device"))
    results = check(setting, jobs)
    assert results["uneven"].each("partition") == ["given"] * setting.ranks


def random_jobs(rng, setting):
    for number in range(42):
        kind = list(DTYPES)[number % len(DTYPES)]
        shape = rng.choice([1, 2, 7, 40, 3000], 2)
        matrix = messy_matrix(rng, shape, rng.choice([0, 1, 2, 30, 900, 30000]), kind)
        lend = number % 3 == 0
        if lend:
            matrix = with_widths(canonical(matrix), matrix.indptr.dtype, matrix.indices.dtype)
        yield Job(
            f"{number}: {kind} {shape}, {matrix.nnz} entries",
            [matrix],
            via=ways(setting)[-1],
            lend=lend,
            shares=list(rng.permutation([1, *rng.integers(0, 3, setting.ranks - 1)])),
            limits={"narrow_columns": 20} if number % 4 == 0 else {},
        )


@on(*ALL)
def test_random_arrays(setting):
    check(setting, list(random_jobs(np.random.default_rng(setting.ranks), setting)))


@on(Setting("cpu", ranks=2), Setting("gpu", ranks=2))
def test_lent_arrays(setting):
    rng = np.random.default_rng(14)
    a, messy = random_matrix(rng, 30, 30, 0.2), messy_matrix(rng, (30, 30), 400)
    new = with_values(a, random_values(rng, a.nnz))
    jobs = []
    for via in ways(setting):
        how = {"via": via, "lend": True}
        jobs.append(Job(f"product, {via}", [a, a], {"transpose-a": True}, mask=a, **how))
        jobs.append(Job(f"plan, {via}", [a, a], mask=a, replays=[[new, a], [a, new]], **how))
        jobs.append(Job(f"unsorted, {via}", [messy], fails=(Status.UNSUPPORTED, "sorted"), **how))
    check(setting, jobs)


@on(Setting("gpu"), Setting("gpu", ranks=2))
def test_the_device_sums_duplicates_to_the_hosts_bits(setting):
    rng = np.random.default_rng(15)
    jobs = {}
    for kind in ("f32", "f64", "c64", "c128"):
        for side in (3, 100):
            matrix = messy_matrix(rng, (side, 10 * side), 20000, kind, whole=False)
            jobs[kind, side] = [
                Job(f"{kind} {side} {via} {memory}", [matrix], {"memory": memory}, via=via)
                # The last budget holds the matrix, and is too small to sort it.
                for via, memory in [("memory", "1G"), ("device", "1G"), ("device", "450K")]
            ]
    results = run(setting, [job for alike in jobs.values() for job in alike])
    for alike in jobs.values():
        assert [results[job.name].message for job in alike] == [""] * 3
        assert len({results[job.name].matrix.data.tobytes() for job in alike}) == 1, alike[0].name


@on(Setting("cpu", ranks=2), Setting("gpu", ranks=2))
def test_new_values_in_the_callers_order(setting):
    rng = np.random.default_rng(16)
    shuffled = random_matrix(rng, 40, 40, 0.3, whole=True)[:, rng.permutation(40)]
    jobs = []
    for name, matrix in [("shuffled", shuffled), ("messy", messy_matrix(rng, (40, 40), 20000))]:
        new = with_values(matrix, random_values(rng, matrix.nnz, whole=True))
        how = {"via": ways(setting)[-1], "replays": [[new, new]], "set_values": True}
        for memory in ("1G", "450K"):
            jobs.append(Job(f"{name} {memory}", [matrix, matrix], {"memory": memory}, **how))
    check(setting, jobs)
