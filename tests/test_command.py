"""The command's results: output, summary, report, help, convert and info."""

import gzip
import json
import os
import re
import statistics

import h5py
import numpy as np
import pytest
import reference
import scipy.io
from launch import ROOT, Setting, gpu_count, on, only_error, rowgemm
from matrices import (
    from_entries,
    from_rows,
    random_matrix,
    read_binsparse,
    with_values,
    write_binsparse,
)

MESH = "gen:poisson2d,n=20"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
COMMANDS = ("multiply", "convert", "info", "estimate", "doctor")


def report_of(tmp_path, *arguments, **how):
    done = rowgemm("multiply", *arguments, "--report", tmp_path / "report.json", **how)
    return json.loads((tmp_path / "report.json").read_text()), done


@on(
    Setting("cpu"),
    Setting("cpu", ranks=4),
    Setting("gpu", "auto", 2),
    Setting("gpu", "nccl", 4),
    Setting("cusparse"),
)
def test_the_main_job(setting, tmp_path):
    rng = np.random.default_rng(1)
    a, b = random_matrix(rng, 90, 70, 0.1), random_matrix(rng, 70, 80, 0.1)
    names = write_binsparse(tmp_path / "A.h5", a), write_binsparse(tmp_path / "B.h5", b)
    flags = ["-o", tmp_path / "C.h5", "--repeat", "4", "--verify", *setting.flags]
    report, done = report_of(
        tmp_path, *names, *flags, ranks=setting.ranks, transport=setting.transport
    )

    expected, bound = reference.product([a, b])
    assert reference.difference(read_binsparse(tmp_path / "C.h5"), expected, bound) is None
    assert sorted(os.listdir(tmp_path)) == ["A.h5", "B.h5", "C.h5", "report.json"]
    assert done.stdout.count(f"90 x 80, {expected.nnz:,} entries") == 1
    assert "verified" in done.stdout

    facts = [
        report[key] for key in ("schema", "ranks", "backend", "rows", "cols", "nnz", "batches")
    ]
    assert facts == [1, setting.ranks, setting.backend, 90, 80, expected.nnz, 1]
    shared = setting.backend != "cpu" and gpu_count() < setting.ranks
    assert report["shared_gpu"] == shared
    if setting.ranks == 1:
        assert (report["transport"], report["bytes_fetched"]) == ("none", 0)
    elif setting.transport != "auto":
        assert report["transport"] == setting.transport
    elif shared:
        assert (report["transport"], "share a GPU" in report["transport_reason"]) == ("mpi", True)

    ranks = report["per_rank"]
    assert [rank["rank"] for rank in ranks] == list(range(setting.ranks))
    assert sum(rank["products"] for rank in ranks) == report["products"]
    assert report["products"] == np.diff(b.indptr)[a.indices].sum()
    assert all(0 < rank["peak_bytes"] <= rank["budget_bytes"] for rank in ranks)
    assert all(rank["max_resident_bytes"] > 0 and rank["cores"] > 0 for rank in ranks)
    if setting.backend != "cpu":
        assert all(re.fullmatch(r"GPU-[-0-9a-f]{36}", rank["gpu_uuid"]) for rank in ranks)
        assert all(rank["pool_peak_bytes"] > 0 for rank in ranks)
    assert len(report["repeat_seconds"]) == 4
    assert report["multiply_seconds"] == pytest.approx(statistics.median(report["repeat_seconds"]))
    assert all(p["min"] <= p["mean"] <= p["max"] for p in report["phases"].values())
    assert report["phases"]["numeric"]["max"] > 0
    assert report["kernels"]
    assert report["verify"]["rows_recomputed"] > 0
    assert report["verify"]["values_checked"] is True
    assert all(report["versions"][name] for name in ("rowgemm", "mpi", "hdf5", "zlib", "jansson"))

    manual = (ROOT / "docs/command.md").read_text()
    assert [
        key for key in [*report, *ranks[0], *report["phases"]] if f"`{key}`" not in manual
    ] == []


def test_every_product_flag_reaches_the_library(tmp_path):
    rng = np.random.default_rng(2)
    p, a = random_matrix(rng, 30, 20, 0.2, whole=True), random_matrix(rng, 30, 30, 0.2, whole=True)
    q, mask = random_matrix(rng, 25, 30, 0.2, whole=True), random_matrix(rng, 20, 25, 0.4)
    paths = [write_binsparse(tmp_path / f"{i}.h5", m) for i, m in enumerate([p, a, q, mask])]
    options = {"type": "i64", "semiring": "max-times", "drop": 2, "top-k": 4, "partition": "nnz"}
    switches = dict.fromkeys(["transpose-a", "transpose-b", "complement", "reproducible"], True)
    flags = [f"--{name}={value}" for name, value in options.items()] + [f"--{s}" for s in switches]
    flags += ["--mask", paths[3], "--memory", "64M", "--threads", "3", "--timeout", "60"]
    flags += ["--output", tmp_path / "C.txt", "--format", "mtx", "--backend", "cpu", "--quiet"]
    report, done = report_of(tmp_path, *paths[:3], *flags, ranks=2)
    expected, _ = reference.product([p, a, q], mask, {**options, **switches})
    with (tmp_path / "C.txt").open("rb") as file:
        assert reference.difference(scipy.io.mmread(file).tocsr(), expected) is None
    assert (done.stdout, "rowgemm" in done.stderr) == ("", False)
    assert report["partition"] == "nnz"
    assert [(r["budget_bytes"], r["threads"]) for r in report["per_rank"]] == [(64 << 20, 3)] * 2


def test_falling_back_to_the_cpu_is_announced_even_when_quiet(tmp_path):
    report, done = report_of(tmp_path, MESH, MESH, "--quiet", ranks=2, env=NO_GPU)
    assert report["backend"] == "cpu"
    assert done.stderr.count(f"rowgemm: using the CPU: {report['fallback_reason']}\n") == 1


@pytest.mark.parametrize("flag", ["--backend=gpu", "--backend=cusparse", "--transport=nccl"])
def test_asking_for_a_gpu_never_falls_back(flag):
    done = rowgemm("multiply", MESH, MESH, flag, status=2, env=NO_GPU)
    assert flag.split("=")[1] in only_error(done)
    assert re.search("CUDA|NVIDIA|visible", only_error(done))


def test_ranks_divide_the_cores_and_the_memory(tmp_path):
    def on_one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    how = {"preexec_fn": on_one_core, "env": {"OMP_NUM_THREADS": ""}}
    alone, _ = report_of(tmp_path, MESH, MESH, "--backend=cpu", **how)
    crowd, _ = report_of(tmp_path, MESH, MESH, "--backend=cpu", ranks=4, **how)
    assert (alone["shared_cores"], crowd["shared_cores"]) == (False, True)
    assert [(rank["cores"], rank["threads"]) for rank in crowd["per_rank"]] == [(1, 1)] * 4
    assert crowd["per_rank"][0]["budget_bytes"] < alone["per_rank"][0]["budget_bytes"] / 2


def test_odd_file_names_stay_text_in_the_report(tmp_path):
    name = os.fsdecode(bytes(tmp_path) + b'/caf\xe9 \xc3\xa9 "it\'s"\\\n.h5')
    rowgemm("convert", MESH, name)
    report, _ = report_of(tmp_path, name, name, "-o", f"{name}.out")
    shown = f'{tmp_path}/caf\\xe9 \u00e9 "it\'s"\\\n.h5'
    assert report["operands"] == [shown, shown]
    assert report["options"]["output"] == f"{shown}.out"


def warnings_of(done):
    return re.findall(r"(?m)^rowgemm: warning: (.*)$", done.stderr)


def diagonal_file(path, last, dtype):
    values = np.array([1, 1, last], dtype)
    return write_binsparse(path, from_entries(np.arange(3), np.arange(3), values, (3, 3)))


def test_a_warning_is_one_line_even_when_quiet_and_is_in_the_report(tmp_path):
    a = diagonal_file(tmp_path / "a.h5", 1e300, float)
    report, done = report_of(tmp_path, a, a, "--type=f32", "--repeat=2", "--quiet", ranks=3)
    assert ["overflow" in text for text in report["warnings"]] == [True]
    assert warnings_of(done) == report["warnings"]
    report, done = report_of(tmp_path, a, a)
    assert warnings_of(done) == report["warnings"] == []


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_result_with_no_value_checked_is_unverified(tmp_path, ranks):
    """Every value of the product overflows."""
    huge = with_values(random_matrix(np.random.default_rng(7), 4, 4, 1), np.full(16, 1e30, "f4"))
    a = write_binsparse(tmp_path / "a.h5", huge)
    report, done = report_of(tmp_path, a, a, "--verify", ranks=ranks)
    assert report["verify"]["values_checked"] is False
    assert re.findall(r"(?m)^(?:un)?verified", done.stdout) == ["unverified"]
    assert "no value could be checked" in done.stdout
    assert ["unverified" in text for text in warnings_of(done)] == [True]
    assert report["warnings"] == warnings_of(done)


def test_estimate_chooses_the_type_as_multiply_does(tmp_path):
    large = diagonal_file(tmp_path / "large.h5", 2**63, np.uint64)
    signed = diagonal_file(tmp_path / "signed.h5", 1, np.int64)
    for other, kind, warnings in ((large, "u64", 0), (signed, "i64", 1)):
        done = rowgemm("estimate", large, other, "--json", ranks=2)
        assert (json.loads(done.stdout)["type"], len(warnings_of(done))) == (kind, warnings)


@pytest.mark.parametrize("command", COMMANDS)
def test_copies_that_srun_did_not_join_warn(command, tmp_path):
    operands = {"convert": [MESH, "a.h5"], "info": [MESH], "doctor": []}.get(command, [MESH, MESH])
    env = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_LOCALID": "5"}
    done = rowgemm(command, *operands, env=env, cwd=tmp_path, status=int(command == "doctor"))
    (warning,) = warnings_of(done)
    assert all(part in warning for part in ("8 tasks", "--mpi=pmix", "--mpi=list", "mpirun"))


@pytest.mark.parametrize(("ranks", "env"), [(2, {}), (1, {"PMI_SIZE": "1"})])
def test_mpirun_inside_an_allocation_does_not_warn(ranks, env):
    done = rowgemm("info", MESH, ranks=ranks, env={"SLURM_STEP_NUM_TASKS": "8", **env})
    assert warnings_of(done) == []


@on(Setting("gpu"))
def test_copies_take_different_gpus(setting, tmp_path):
    env = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_LOCALID": "5"}
    report, _ = report_of(tmp_path, MESH, MESH, *setting.flags, env=env)
    assert report["per_rank"][0]["device"] == 5 % gpu_count()


def test_what_was_read_is_named(tmp_path):
    one = diagonal_file(tmp_path / "one.h5", 2, float)
    nested, text = tmp_path / "nested.h5", tmp_path / "a.mtx"
    with h5py.File(one) as source, h5py.File(nested, "w") as file:
        source.copy(source, file, "inner")
    line = f"{nested} as Binsparse CSR, path /inner\n"
    assert f"read {line}" in rowgemm("convert", nested, text).stdout
    report, done = report_of(tmp_path, nested, nested, "gen:dense,n=3", "--mask", text, ranks=2)
    assert [list(each.values()) for each in report["inputs"]] == [
        *[[str(nested), "operand", "Binsparse CSR", "/inner"]] * 2,
        ["gen:dense,n=3", "operand", "generator", None],
        [str(text), "mask", "Matrix Market", None],
    ]
    assert done.stdout.count(f"operand    {line}") == 1
    assert f"mask       {text} as Matrix Market\n" in done.stdout


def test_the_budget_limits_the_rows_of_untransposed_inputs(tmp_path):
    tall = tmp_path / "tall.mtx"
    tall.write_text("%%MatrixMarket matrix coordinate real general\n1000000 2 1\n7 1 3\n")
    flags = ["--memory=4M", "--backend=cpu"]
    assert str(tall) in only_error(rowgemm("multiply", tall, "gen:dense,n=2", *flags, status=1))
    assert (
        "2 x 1,000,000"
        in rowgemm("multiply", "gen:dense,n=2", tall, "--transpose-b", *flags).stdout
    )


def test_the_report_can_go_to_standard_output():
    done = rowgemm("multiply", MESH, MESH, "--quiet", "--report", "/dev/stdout")
    assert json.loads(done.stdout)["rows"] == 400


def test_help_and_version_need_no_mpi():
    broken_mpi = {"env": {"OMPI_MCA_pml": "absent"}}
    assert re.match(r"rowgemm \d+\.\d+\.\d+\nmpi \S", rowgemm("--version", **broken_mpi).stdout)
    overview = rowgemm("--help", **broken_mpi).stdout
    manual = (ROOT / "docs/command.md").read_text()
    for command in COMMANDS:
        assert f"\n  {command} " in overview
        text = rowgemm(command, "--help", **broken_mpi).stdout
        assert f"rowgemm {command}" in text.split("Examples:")[1]
        if command in COMMANDS[:3]:
            assert [
                flag for flag in re.findall(r"--[a-z-]+", text) if f"`{flag}" not in manual
            ] == []


def test_convert_round_trip(tmp_path):
    a = random_matrix(np.random.default_rng(3), 20, 30, 0.2, "c128")
    rowgemm("convert", write_binsparse(tmp_path / "a.h5", a), tmp_path / "a.mtx.gz", ranks=2)
    assert gzip.decompress((tmp_path / "a.mtx.gz").read_bytes()).startswith(b"%%MatrixMarket")
    done = rowgemm("convert", tmp_path / "a.mtx.gz", tmp_path / "b.h5")
    assert f"20 x 30, {a.nnz} entries, c128" in done.stdout
    assert reference.difference(read_binsparse(tmp_path / "b.h5"), a) is None


def test_info_figures_and_spy_plot(tmp_path):
    rows = [[0, 5], [], [2], [0, 1, 2, 3], [3, 4, 5]]
    path = write_binsparse(tmp_path / "a.h5", from_rows(np.random.default_rng(4), rows, 6, "f32"))
    info = json.loads(rowgemm("info", path, "--json", ranks=3).stdout)
    assert [info[key] for key in ("rows", "cols", "nnz", "type")] == [5, 6, 10, "f32"]
    assert info["bandwidth"] == {"lower": 3, "upper": 5}
    classes = [(0, 0, 1), (1, 1, 1), (2, 3, 2), (4, 7, 1)]
    distribution = [dict(zip(("min", "max", "rows"), each)) for each in classes]
    assert info["row_length"] == {"min": 0, "mean": 2, "max": 4, "distribution": distribution}
    plot = "+------+\n|#    #|\n|      |\n|  #   |\n|####  |\n|   ###|\n+------+\n"
    assert rowgemm("info", path).stdout.endswith(plot)


@pytest.mark.parametrize(("rows", "cols"), [([], 4), ([[]], 0), ([[0, 2**40]], 2**40 + 1)])
def test_info_of_extreme_shapes(tmp_path, rows, cols):
    matrix = from_rows(np.random.default_rng(5), rows, cols)
    text = rowgemm("info", write_binsparse(tmp_path / "a.h5", matrix)).stdout
    assert f"{len(rows)} x {cols:,}\n" in text
    assert f"0 below the diagonal, {cols - 1 if matrix.nnz else 0:,} above" in text


def test_info_lists_the_matrices_of_a_file(tmp_path):
    one = write_binsparse(tmp_path / "one.h5", random_matrix(np.random.default_rng(6), 3, 4, 1))
    with h5py.File(one) as source, h5py.File(tmp_path / "two.h5", "w") as file:
        source.copy(source, file, "left")
        source.copy(source, file, "right")
    info = json.loads(rowgemm("info", tmp_path / "two.h5", "--json").stdout)
    assert (info["matrices"], info["path"]) == (["/left", "/right"], None)
    assert "3 x 4" in rowgemm("info", f"{tmp_path}/two.h5:/right").stdout
