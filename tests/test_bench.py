"""The benchmark scripts count what they should. Nothing here depends on a time."""

import csv
import gzip
import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from launch import BUILD, ONE_HOST, ROOT, TIMEOUT, program
from matrices import random_matrix, read_binsparse, write_binsparse
from tooling import write_script

pytestmark = pytest.mark.tooling


def run(script, *arguments, status=0):
    command = [sys.executable, ROOT / "bench" / script, *map(str, arguments)]
    done = subprocess.run(
        command, env={**ONE_HOST, **os.environ}, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert done.returncode == status, done.stderr
    return done


def table(script, folder, *arguments, status=0):
    program("bench/measure")
    tsv = folder / "out.tsv"
    flags = ["--build", BUILD, "--backend", "cpu", "--repeat", 2, "--tsv", tsv]
    done = run(script, folder, *flags, *arguments, status=status)
    with tsv.open() as file:
        return {row["case"]: row for row in csv.DictReader(file, delimiter="\t")}, done.stderr


@pytest.fixture
def square(tmp_path):
    """A case whose B is a link to A. Returns its products and entries."""
    a = random_matrix(np.random.default_rng(1), 300, 300, 0.05)
    write_binsparse(tmp_path / "square.A.h5", a)
    (tmp_path / "square.B.h5").symlink_to("square.A.h5")
    a.data[:] = 1
    return int((a @ a).sum()), (a @ a).nnz


def test_the_table_has_each_case_and_its_peer(tmp_path, square):
    run("wide_graph.py", tmp_path, "--rows", 200)
    a, b = (read_binsparse(tmp_path / f"wide_graph.{name}.h5") for name in "AB")
    peers = tmp_path / "peers.tsv"
    peers.write_text(
        "case\tproducts\tnnz_c\tbest_ms\nsquare\t{}\t{}\t7\nwide_graph\t1\t1\t7\n".format(*square)
    )
    rows, _ = table("against_cusparse.py", tmp_path, "--peers", peers)
    assert (int(rows["square"]["products"]), int(rows["square"]["nnz_c"])) == square
    assert rows["square"]["best_ms"] == "7"
    assert b.shape[1] == 50_000_000
    assert int(rows["wide_graph"]["products"]) == np.diff(b.indptr)[a.indices].sum()
    assert rows["wide_graph"]["best_ms"] == "", "a time for another product is not compared"


def test_a_wrong_count_or_a_bad_file_fails_the_run(tmp_path, square):
    (tmp_path / "broken.A.h5").write_text("not a matrix")
    peers = tmp_path / "peers.tsv"
    peers.write_text(f"case\tproducts\tnnz_c\tbest_ms\nsquare\t{square[0]}\t5\t7\n")
    rows, errors = table("against_cusparse.py", tmp_path, "--peers", peers, status=1)
    assert f"error: square: {square[1]} entries, not 5" in errors
    assert "error: broken: " in errors
    assert rows["square"]["ms"]
    assert not rows["broken"]["ms"]


@pytest.mark.usefixtures("square")
def test_every_feature_is_measured(tmp_path):
    rows, _ = table("features.py", tmp_path)
    for column in ("plan_gain", "mask_gain", "f32_gain", "reproducible_cost", "top_k_cost"):
        assert float(rows["square"][column]) > 0


def test_the_sweep_varies_one_thing(tmp_path):
    program("bench/measure")
    tsv = tmp_path / "sweep.tsv"
    flags = ["--build", BUILD, "--backend", "cpu", "--repeat", 1, "--products", 100000]
    run("sweep.py", *flags, "--only", "compression", "--tsv", tsv)
    with tsv.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert all(90000 < int(row["products"]) < 100000 for row in rows)
    entries = [int(row["nnz_c"]) for row in rows]
    assert entries == sorted(entries, reverse=True)
    assert entries[-1] == 16 * 24


def test_the_sweep_lists_cliffs_and_losses():
    points = [("a", 3, 10), ("b", 0.5, 19), ("c", 2, 57), ("d", None, None)]
    rows = [dict(zip(("case", "ratio", "rowgemm_ps"), point)) for point in points]
    command = [sys.executable, "-c", f"import sweep; print(*sweep.findings({rows}), sep='; ')"]
    found = subprocess.check_output(command, cwd=ROOT / "bench", text=True, timeout=TIMEOUT)
    assert found == "behind cuSPARSE: b, by 2.00 times; cliff: c costs 3.00 times b\n"


def test_name_matching_never_holds_the_product(tmp_path):
    tsv = tmp_path / "out.tsv"
    flags = ["--build", BUILD, "--names", 3000, "--alone", "--repeat", 1, "--tsv", tsv]
    run("name_matching.py", *flags)
    with tsv.open() as file:
        (row,) = csv.DictReader(file, delimiter="\t")
    assert int(row["nnz"]) >= 3000, "each name matches its mistyped copy"
    assert 1e6 * float(row["workspace_mb"]) < int(row["products"])


SMALL = ["--size", 0.002]
TALL = "%%MatrixMarket matrix coordinate real general\n3 2 3\n1 1 0\n2 1 5\n3 2 7\n"


def generated_table(build, *arguments, status=0):
    """With a build folder of its own for the cases, and the real build's program."""
    flags = ["--build", build, "--measure", program("bench/measure"), "--tsv", build / "out.tsv"]
    done = run("against_cusparse.py", *flags, "--repeat", 1, "--alone", *arguments, status=status)
    if status:
        return done.stderr
    with (build / "out.tsv").open() as file:
        return {row["case"]: row for row in csv.DictReader(file, delimiter="\t")}, done


def test_the_cases_are_those_that_the_peers_were_timed_on(tmp_path):
    run("cases.py", tmp_path, *SMALL)
    with (ROOT / "bench/peers-h100.tsv").open() as file:
        names = [
            row["case"] for row in csv.DictReader(file, delimiter="\t") if row["set"] != "real"
        ]
    assert {path.name for path in tmp_path.glob("*.A.h5")} == {f"{name}.A.h5" for name in names}
    digest = hashlib.sha256()
    # These round floating-point functions, whose last bits depend on the processor.
    for name in sorted(set(names) - {"cells", "cooccur", "hashed", "tetmesh", "web"}):
        for operand in "AB":
            matrix = read_binsparse(tmp_path / f"{name}.{operand}.h5")
            for array in (matrix.shape, matrix.indptr, matrix.indices, matrix.data):
                digest.update(np.asarray(array, "<f8").tobytes())
    assert digest.hexdigest()[:16] == "ae096959664e65bb"


def test_cases_are_sized_for_the_backend_and_chosen_by_name(tmp_path):
    rows, done = generated_table(tmp_path, "--only", "stencil9,poisson2d")
    assert [(name, row["set"]) for name, row in rows.items()] == [
        ("stencil9", "applications"),
        ("poisson2d", "generated"),
    ]
    n = 447 if "cpu backend" in done.stdout else 2000
    assert int(rows["poisson2d"]["nnz_c"]) == 13 * n**2 - 20 * n + 4


@pytest.mark.parametrize(("gpu", "best_ms"), [("NVIDIA H100 80GB HBM3", "0.511"), ("A100", None)])
def test_the_recorded_peers_are_shown_on_their_own_gpu_alone(gpu, best_ms, tmp_path):
    line = {"case": "cari", "variant": "rowgemm", "backend": "gpu", "gpu": gpu, "seconds": [1]}
    line |= {"products": 57760800, "nnz": 160000}
    line |= dict.fromkeys(["rows", "inner", "nnz_a", "nnz_b", "batches", "peak_bytes"], 1)
    measure = write_script(tmp_path / "measure", f"echo '{json.dumps(line)}'")
    (tmp_path / "cari.A.h5").touch()
    rows, _ = generated_table(tmp_path, tmp_path, "--measure", measure)
    assert rows["cari"].get("best_ms") == best_ms


def test_a_case_is_written_again_only_if_it_is_stale_or_unfinished(tmp_path):
    (tmp_path / "tall.mtx").write_text(TALL)
    arguments = [*SMALL, "--real", tmp_path, "--only", "real,uniform"]
    rows, done = generated_table(tmp_path, *arguments)
    assert "Writing 2 of 2" in done.stderr
    assert (rows["tall"]["set"], rows["tall"]["nnz_c"]) == ("real", "5")
    assert "Writing" not in generated_table(tmp_path, *arguments)[1].stderr

    (tmp_path / "tall.mtx").write_text(TALL.replace("3 2 7", "3 1 7"))
    rows, done = generated_table(tmp_path, *arguments)
    assert "Writing 1 of 2" in done.stderr
    assert rows["tall"]["nnz_c"] == "9"

    folder = tmp_path / "bench/cases/size-0.002-seed-1"
    (folder / "uniform.stamp").unlink()
    (folder / "uniform.A.h5").write_text("cut short")
    assert "Writing 1 of 2" in generated_table(tmp_path, *arguments)[1].stderr
    assert "Writing" in run("cases.py", folder, *SMALL, "--only=uniform", "--seed=2").stderr


@pytest.mark.parametrize(
    ("file", "arguments", "message"),
    [
        ("", ["--only", "web,wbe"], "there is no case 'wbe'"),
        ("", ["--only", "real"], "REAL=folder"),
        ("", ["--size", "nan"], "--size must be at least"),
        ("", ["--measure", "absent"], "absent is not a program"),
        ("", ["folder", *SMALL], "do not apply to the ready cases"),
        ("notes.txt", SMALL, "holds no NAME.mtx"),
        ("web.mtx", SMALL, "web.mtx: another case is already named web"),
        ("cut.mtx.gz", [*SMALL, "--only", "real"], "cut.mtx.gz: "),
    ],
)
def test_a_bad_choice_of_cases_is_explained(file, arguments, message, tmp_path):
    if file:
        (tmp_path / file).write_bytes(gzip.compress(TALL.encode())[:30])
        arguments = [*arguments, "--real", tmp_path]
    errors = generated_table(tmp_path, *arguments, status=1)
    assert message in errors
    assert "Traceback" not in errors


def test_the_plot_names_the_cases_and_their_mean(tmp_path):
    pytest.importorskip("matplotlib")
    (tmp_path / "in.tsv").write_text("case\tset\tratio\nmesh\treal\t2\ngraph\treal\t8\n")
    run("plot.py", tmp_path / "in.tsv", tmp_path / "out.svg")
    picture = (tmp_path / "out.svg").read_text()
    assert "mesh" in picture
    assert "real: geometric mean 4.0" in picture


@pytest.mark.usefixtures("square")
def test_the_whole_job_is_timed_beside_pwrite(tmp_path):
    (tmp_path / "scratch").mkdir()
    rows, _ = table("whole_job.py", tmp_path, "--scratch", tmp_path / "scratch")
    row = {key: float(value) for key, value in list(rows["square"].items())[2:]}
    assert row["wall_s"] > row["total_s"] > row["total_less_write_s"] > row["multiply_s"] > 0
    assert min(row["of_pwrite"], row["result_MB"]) > 0
    assert not os.listdir(tmp_path / "scratch")
