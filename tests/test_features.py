"""Types, semirings, masks, pruning, transposes, chains and budgets, against reference.py."""

import itertools

import numpy as np
from harness import Job, Status, check, fail_with, run
from launch import Setting, on
from matrices import DTYPES, from_entries, from_rows, random_matrix, with_values

ORDERED = ("f32", "f64", "i64", "u64")
ALGEBRAS = [
    *itertools.product((*ORDERED, "c64", "c128"), ("plus-times", "plus-pair")),
    *itertools.product(ORDERED, ("min-plus", "max-times")),
    ("bool", "or-and"),
]
OWN_KERNELS = [
    *(Setting(backend, ranks=ranks) for backend in ("cpu", "gpu") for ranks in (1, 2, 3)),
    Setting("cpu", ranks=5, hosts="12112"),
    Setting("gpu", "nccl", 4, hosts="1211"),
]
SOME = [Setting("cpu"), Setting("cpu", ranks=3), Setting("gpu"), Setting("gpu", ranks=2)]


def random_job(rng, name, kind, semiring, masking):
    """The values are small whole numbers, so pruning never turns on rounding."""
    extents = rng.integers(1, 60, rng.choice([3, 3, 3, 4, 5]))
    options = {"type": kind, "semiring": semiring}
    options["partition"] = rng.choice(["auto", "rows", "nnz", "flops"])
    for switch in ("transpose-a", "transpose-b", "reproducible", "verify"):
        options[switch] = bool(rng.random() < 0.3)
    if rng.random() < 0.3:
        options["drop"] = rng.choice([0, 1, 2.5])
    if rng.random() < 0.3:
        options["top-k"] = rng.choice([1, 2, 7, 40])
    shapes = list(zip(extents, extents[1:]))
    for switch, place in (("transpose-a", 0), ("transpose-b", -1)):
        shapes[place] = shapes[place][:: -1 if options[switch] else 1]
    densest = 0.5 if len(shapes) == 2 else 0.15
    operands = [random_matrix(rng, *s, rng.uniform(0.02, densest), kind, True) for s in shapes]
    mask = None
    if masking != "none":
        mask_kind = rng.choice(list(DTYPES))
        mask = random_matrix(rng, extents[0], extents[-1], rng.random(), mask_kind, True)
        options["complement"] = masking == "complement"
    return Job(name, operands, options, mask)


@on(*OWN_KERNELS)
def test_random_combinations(setting):
    rng = np.random.default_rng([6, setting.ranks])
    rounds = range(3 if setting.ranks == 1 else 2 if setting.backend == "cpu" else 1)
    combinations = itertools.product(ALGEBRAS, ("none", "mask", "complement"), rounds)
    check(setting, [random_job(rng, str(n), *a, m) for n, (a, m, _) in enumerate(combinations)])


def budget(kind, setting):
    """Room for the workspace, a rank's operands, and about a third of its part of the result."""
    return (256 << 10) + 55_000 * (4 + DTYPES[kind].itemsize) // setting.ranks


@on(*SOME, Setting("cpu", ranks=4, hosts="1211"), Setting("gpu", "nccl", 4, hosts="1211"))
def test_random_combinations_in_batches(setting):
    rng = np.random.default_rng([7, setting.ranks])
    jobs = []
    for number, (kind, semiring) in enumerate(ALGEBRAS):
        n = 400
        a, b = (random_matrix(rng, n, n, 0.05, kind, True) for _ in range(2))
        operands = [a, b] if number % 5 else [random_matrix(rng, n, n, 0.002, kind, True), a, b]
        options = {"semiring": semiring, "type": kind, "verify": number % 2 == 0}
        options["memory"] = budget(kind, setting)
        options.update([[], [("top-k", 30)], [("drop", 1)], [("transpose-b", True)]][number % 4])
        mask = random_matrix(rng, n, n, 0.02, "bool") if number % 3 == 2 else None
        options["complement"] = number % 6 == 2
        jobs.append(Job(f"{kind} {semiring}", operands, options, mask, via="file"))
    results = check(setting, jobs)
    assert all(max(results[job.name].each("peak_bytes")) <= job.options["memory"] for job in jobs)
    assert sum(max(result.each("batches")) > 1 for result in results.values()) > len(jobs) // 3


def single(value, kind):
    return from_entries([0], [0], np.array([value], DTYPES[kind]), (1, 1))


def stated_semantics():
    """Jobs, each with the type and the values that the manual promises."""

    def product(x, x_kind, y, y_kind, **options):
        return Job(
            f"{x} {x_kind} {y} {y_kind} {options}", [single(x, x_kind), single(y, y_kind)], options
        )

    yield product(2, "f32", 3, "f32"), "f32", [6]
    yield product(2, "f32", 3j, "c64"), "c64", [6j]
    yield product(2, "f64", 3j, "c64"), "c128", [6j]
    yield product(2, "f32", 3, "f64"), "f64", [6]
    yield product(2, "i64", 0.25, "f64"), "f64", [0.5]
    yield product(True, "bool", 3, "i64"), "i64", [3]
    yield product(True, "bool", True, "bool"), "f64", [1]
    yield product(0, "f64", 2.5, "f64", semiring="or-and"), "bool", [True]
    yield product(2, "f64", 3, "f64", type="i64"), "i64", [6]
    yield product(2**53 + 1, "u64", 2**10 + 1, "u64", type="u64"), "u64", [(2**53 + 1) * 1025]
    yield product(2**62, "i64", 6, "i64"), "i64", [-(2**63)]

    row = from_entries([0] * 5, range(5), [2.0, -3, 3, -2, 0.5], (1, 5))
    operands, mask = [single(1, "f64"), row], from_entries([0] * 3, [0, 3, 4], [0.0] * 3, (1, 5))
    yield Job("a tie goes to the lower column", operands, {"top-k": 3}), "f64", [2, -3, 3]
    yield Job("drop takes the tolerance itself", operands, {"drop": 2}), "f64", [-3, 3]
    yield Job("a mask's zeros count", operands, mask=mask), "f64", [2, -2, 0.5]
    yield Job("the mask comes before top-k", operands, {"top-k": 2}, mask), "f64", [2, -2]


def refusals(rng):
    a, tall = random_matrix(rng, 6, 6, 0.5), random_matrix(rng, 7, 6, 0.5)
    imaginary = random_matrix(rng, 6, 6, 0.5, "c128")
    last_fraction = from_entries(range(6), range(6), [1, 1, 1, 1, 1, 1.5], (6, 6))

    def refused(name, operands, part, options=None, mask=None):
        return Job(name, operands, options or {}, mask, fails=(Status.BAD_INPUT, part))

    yield refused("shapes", [a, tall], "7")
    yield refused("shapes in a chain", [a, a, tall], "7")
    yield refused("mask's shape", [a, a], "mask", mask=tall)
    yield refused("complement alone", [a, a], "mask", {"complement": True})
    yield refused("imaginary part", [imaginary, a], "imaginary", {"type": "f64"})
    yield refused("fraction on one rank", [last_fraction] * 2, "i64", {"type": "i64"})
    yield refused("complex minimum", [imaginary, a], "min-plus", {"semiring": "min-plus"})
    yield refused("or-and of numbers", [a, a], "or-and", {"semiring": "or-and", "type": "f64"})
    yield Job("tiny budget", [a, a], {"memory": "100"}, fails=(Status.NO_MEMORY, "need"))


@on(*SOME)
def test_stated_semantics_and_refusals(setting):
    cases = list(stated_semantics())
    results = check(setting, [*refusals(np.random.default_rng(8)), *(case[0] for case in cases)])
    for job, kind, values in cases:
        matrix = results[job.name].matrix
        assert (matrix.dtype, matrix.data.tolist()) == (DTYPES[kind], values), job.name


@on(Setting("cusparse"), Setting("cusparse", ranks=2))
def test_cusparse_does_what_it_can_and_names_the_rest(setting):
    rng = np.random.default_rng(9)
    jobs = []
    for number, kind in enumerate(["f32", "f64", "c64", "c128"] * 4):
        jobs.append(random_job(rng, str(number), kind, "plus-times", "none"))
        jobs[-1].options["reproducible"] = False
    a = random_matrix(rng, 9, 9, 0.5, whole=True)
    for part, options, mask in [
        ("min-plus", {"semiring": "min-plus"}, None),
        ("i64", {"type": "i64"}, None),
        ("reproducible", {"reproducible": True}, None),
        ("mask", {}, a),
    ]:
        jobs.append(Job(part, [a, a], options, mask, fails=(Status.UNSUPPORTED, part)))
    check(setting, jobs)


def uneven_operands(rng, kind):
    """Rows of every length, so that several kernels run and sums have many terms."""
    lengths = np.minimum(rng.pareto(0.8, 700).astype(int) * 3 + 1, 600)
    rows = [np.sort(rng.choice(700, length, replace=False)) for length in lengths]
    return [from_rows(rng, rows, 700, kind)] * 2


@on(Setting("cpu"), Setting("gpu"))
def test_reproducible_gives_the_same_bits_everywhere(setting):
    rng = np.random.default_rng(10)
    inputs = {kind: uneven_operands(rng, kind) for kind in ("f32", "f64", "c128")}
    thin = random_matrix(rng, 700, 40, 0.05)
    inputs["chain"] = [thin, inputs["f64"][0], thin]
    variants = [{}, {"partition": "flops", "threads": 3}, {"partition": "nnz", "memory": "3M"}]
    first, problems = {}, []
    for ranks in (1, 3):
        jobs = [
            Job(
                f"{name} {variant}",
                operands,
                {"reproducible": True, "transpose-a": name == "chain", **variant},
                via="file" if "memory" in variant else "memory",
            )
            for name, operands in inputs.items()
            for variant in variants
        ]
        results = (check if ranks == 1 else run)(Setting(setting.backend, ranks=ranks), jobs)
        assert ranks > 1 or any(result.each("batches") > [1] for result in results.values())
        for name, result in results.items():
            assert result.status == Status.OK, (name, result.message)
            bits = result.matrix.data.tobytes()
            if first.setdefault(name.split()[0], bits) != bits:
                problems.append(f"{name} on {ranks} ranks has other bits")
    fail_with(problems, 2 * len(jobs))


@on(Setting("cpu"), Setting("gpu"), Setting("gpu", ranks=2))
def test_reproducible_has_one_nan(setting):
    """NaNs of either sign, with a payload, and from infinities all end as the same bits."""
    rng = np.random.default_rng(11)
    pattern = uneven_operands(rng, "f64")[0]
    special = [np.nan, -np.nan, np.uint64(0x7FFC << 48).view(np.float64), np.inf, -np.inf, 0]
    jobs = []
    for kind, semiring in ALGEBRAS:
        if kind[0] not in "fc" or semiring == "plus-pair":
            continue
        values = np.ones(pattern.nnz, DTYPES[kind])
        parts = values.view(values.real.dtype)
        parts[::29] = rng.choice(special, len(parts[::29]))
        options = {"type": kind, "semiring": semiring, "reproducible": True}
        operands = [with_values(pattern, values)] * 2
        jobs.append(Job(f"{kind} {semiring}", operands, options))
        jobs.append(Job(f"{kind} {semiring} 3M", operands, {**options, "memory": "3M"}, via="file"))
    results = run(setting, jobs)
    for name, result in results.items():
        assert result.status == Status.OK, (name, result.message)
        values = result.matrix.data
        parts = values.view(values.real.dtype)
        nans = np.unique(parts[np.isnan(parts)].view(f"u{parts.itemsize}"))
        assert list(nans) == [0x7FC << 20 if parts.itemsize == 4 else 0x7FF8 << 48], name
        assert values.tobytes() == results[name.removesuffix(" 3M")].matrix.data.tobytes(), name
