"""What only the library has: the caller's arrays, new values, and plans."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import Job, Status, check, run
from launch import ROOT, Setting, launch, on, program
from matrices import from_entries, from_rows, random_matrix, random_values, with_values

SOME = [Setting("cpu"), Setting("cpu", ranks=3), Setting("gpu"), Setting("gpu", ranks=2)]


def revalued(rng, operands, kind="f64"):
    new = {id(m): with_values(m, random_values(rng, m.nnz, kind, True)) for m in operands}
    return [new[id(m)] for m in operands]


def messy_matrix(rng, kind):
    rows, cols = rng.integers(0, 15, (2, 200))
    return from_entries(rows, cols, random_values(rng, 200, kind, True), (15, 15))


def plan_jobs(rng, setting):
    a, b = (random_matrix(rng, 50, 50, 0.15, whole=True) for _ in range(2))
    p = random_matrix(rng, 50, 12, 0.1, whole=True)

    def planned(name, operands, options=None, kind="f64", **more):
        replays = [revalued(rng, operands, kind) for _ in range(2)]
        return Job(name, operands, options or {}, replays=replays, **more)

    yield planned("plain", [a, b])
    yield planned("square", [a, a], set_values=True)
    yield planned("galerkin", [p, a, p], {"transpose-a": True, "verify": True}, set_values=True)
    yield planned("both transposed", [a, b], {"transpose-a": True, "transpose-b": True})
    yield planned("repartitioned", [a, b], {"partition": "flops"}, set_values=True)
    yield planned("converted", [a, b], {"type": "c64"})
    yield planned("pruned", [a, b], {"top-k": 3, "drop": 0.5})
    yield planned("empty", [random_matrix(rng, 50, 50, 0), b])
    for kind in ("f32", "c128"):
        messy = [messy_matrix(rng, kind)] * 2
        yield planned(f"unsorted {kind}", messy, kind=kind, set_values=True)
    if setting.backend != "cusparse":
        yield planned("unsorted i64", [messy_matrix(rng, "i64")] * 2, kind="i64", set_values=True)
        yield planned("masked", [a, b], mask=a)
        yield planned("complement", [a, b], {"complement": True, "semiring": "min-plus"}, mask=b)
    if setting.backend != "cpu":
        yield planned("on the device", [a, b], via="device")
        options = {"transpose-a": True}
        yield planned("device values", [p, a, p], options, via="device", set_values=True)


@on(*SOME, Setting("gpu", "nccl", 4), Setting("cusparse", ranks=2))
def test_plans_multiply_new_values(setting):
    results = check(setting, list(plan_jobs(np.random.default_rng(11), setting)))
    if setting.backend != "cusparse":
        for name in ("plain", "galerkin", "masked", "repartitioned"):
            assert all(all(step.each("reused")) for step in results[name].replays), name


@on(Setting("cpu", ranks=3), Setting("gpu", ranks=2))
def test_plans_move_only_values_and_refuse_other_patterns(setting):
    rng = np.random.default_rng(12)
    rows = [[i, (i + 9) % 30] if i + 9 < 30 else [i] for i in range(30)]
    a = from_rows(rng, rows, 30)
    moved = from_rows(rng, [*rows[:-1], [28]], 30)
    shifted = from_rows(rng, [rows[0][:1], [rows[1][0], rows[0][1], rows[1][1]], *rows[2:]], 30)
    larger = random_matrix(rng, 31, 31, 0.1)
    replays = [[a, moved], [moved, a], [shifted, a], [larger, larger], [a, a]]
    results = run(setting, [Job("plan", [a, a], replays=replays), Job("once", [a, a])])
    *refused, accepted = results["plan"].replays
    assert [step.status for step in refused] == [Status.BAD_INPUT] * 4
    assert all("pattern" in step.message for step in refused)
    assert (accepted.matrix != results["once"].matrix).nnz == 0
    assert 0 < sum(accepted.each("bytes_fetched")) < sum(results["once"].each("bytes_fetched"))


@on(Setting("cpu", ranks=2), Setting("gpu", ranks=2))
def test_calls_out_of_the_ordinary(setting):
    done = launch("tests/calls", setting.backend, ranks=setting.ranks)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


def test_calls_in_a_locale_with_a_decimal_comma(tmp_path):
    make = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(make, check=False).returncode != 0:
        pytest.skip("localedef cannot make de_DE: install the locales package")
    # glibc leaks its copy of LOCPATH when p11-kit, which HDF5 may load, asks for a locale.
    env = {"LOCPATH": str(tmp_path), "LSAN_OPTIONS": "detect_leaks=0"}
    done = launch("tests/calls", "cpu", "de_DE", ranks=2, env=env)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


@on(Setting("cpu", ranks=2), Setting("gpu", ranks=2), Setting("gpu", "nccl", 2))
def test_handles_in_any_order_and_wrong_arguments(setting, tmp_path):
    how = {"ranks": setting.ranks, "transport": setting.transport, "cwd": tmp_path}
    done = launch("tests/handles", setting.backend, **how)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr
    assert os.listdir(tmp_path) == ["c.h5"]


def diagonal(last, dtype):
    """The last rank alone has the value."""
    return from_entries(np.arange(3), np.arange(3), np.array([1, 1, last], dtype), (3, 3))


@on(*SOME)
def test_values_that_the_type_cannot_hold(setting):
    large, small = diagonal(2**63, np.uint64), diagonal(2**63 - 1, np.uint64)
    ones, signed, pattern = (diagonal(1, dtype) for dtype in (np.uint64, np.int64, bool))
    huge, real = diagonal(1e300, float), diagonal(1, float)
    wraps, overflows = "wrap to negative", "overflow to infinity"
    cases = {
        "unsigned": ([ones, large], {"semiring": "max-times", "verify": True}, "u64", None),
        "pattern": ([large, pattern], {}, "u64", None),
        "small": ([small, ones], {}, "i64", None),
        "mixed": ([large, signed, large], {}, "i64", wraps),
        "real": ([large, real], {}, "f64", None),
        "f32": ([huge, huge], {"type": "f32"}, "f32", overflows),
        "c64": ([real, diagonal(1e300j, complex)], {"type": "c64"}, "c64", overflows),
        "infinite": ([diagonal(np.inf, float), real], {"type": "f32"}, "f32", None),
    }
    via = "memory" if setting.backend == "cpu" else "device"
    jobs = [Job(name, case[0], case[1], via=via) for name, case in cases.items()]
    jobs.append(Job("plan", [ones, ones], via=via, replays=[[large, ones], [ones, ones]]))
    results = run(setting, jobs)
    for name, (_, _, kind, warning) in cases.items():
        assert set(results[name].each("type")) == {kind}, (name, results[name].message)
        assert [warning in text for text in results[name].warnings] == [True] * bool(warning), name
    assert results["unsigned"].matrix.data.tolist() == [1, 1, 2**63]
    assert [len(step.warnings) for step in results["plan"].replays] == [1, 0]


@on(Setting("gpu"))
def test_callers_stream_and_device_arrays_from_cuda(setting):
    done = launch("tests/stream", ranks=setting.ranks)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


def test_the_library_exports_the_header_and_nothing_else():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", program("librowgemm.so")])
    exported = {
        line.split()[-1].split("@")[0]
        for line in listing.decode().splitlines()
        if " A " not in line
    }
    header = (ROOT / "include/rowgemm.h").read_text()
    callbacks = set(re.findall(r"typedef \w+ (rowgemm_\w+)\(", header))
    assert exported == set(re.findall(r"\b(rowgemm_\w+)\(", header)) - callbacks


def test_the_header_compiles_as_cxx():
    flags = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror", "-DOMPI_SKIP_MPICXX"]
    header = ROOT / "include/rowgemm.h"
    subprocess.run(["mpicxx", *flags, "-fsyntax-only", "-x", "c++", header], check=True)
