"""From file to file: starting the GPU, reading once and with threads, downloading, the times."""

import json
import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest
import reference
import scipy.io
import scipy.sparse as sp
from formats import Case, check_reads, save_anndata
from launch import Setting, launch, on, only_error, rowgemm
from matrices import random_matrix, read_binsparse, with_values, write_binsparse

A = random_matrix(np.random.default_rng(1), 60, 60, 0.2, whole=True)
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def multiply(*arguments, **how):
    flags = ["--quiet", "--report", "/dev/stdout"]
    return json.loads(rowgemm("multiply", *arguments, *flags, **how).stdout)


def expect_product(path, operands, **how):
    assert reference.difference(read_binsparse(path), *reference.product(operands, **how)) is None


@on(Setting("cpu", ranks=2), Setting("gpu"), Setting("gpu", ranks=2), Setting("cusparse"))
def test_a_context_in_halves_and_large_copies(setting, tmp_path):
    done = launch("tests/startup", setting.backend, ranks=setting.ranks, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


@on(Setting("cpu"), Setting("gpu"))
def test_downloading_stays_a_chunk_ahead(setting):
    done = launch("tests/internal/download", "mock" if setting.backend == "cpu" else "gpu")
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stdout + done.stderr


def test_a_fall_back_is_said_once_and_keeps_what_was_read():
    done = rowgemm("multiply", "gen:dense,n=5", "gen:dense,n=5", "--verify", ranks=2, env=NO_GPU)
    assert done.stderr.count("using the CPU") == 1


@on(Setting("gpu"), Setting("gpu", ranks=3))
def test_the_default_backend_finds_the_gpu_while_it_reads(setting):
    done = rowgemm("multiply", "gen:dense,n=5", "gen:dense,n=5", "--verify", ranks=setting.ranks)
    assert "\nbackend    gpu" in done.stdout


def test_a_missing_gpu_is_said_before_anything_is_read():
    done = rowgemm("multiply", "none.h5", "none.h5", "--backend=gpu", status=2, env=NO_GPU)
    assert "cannot use the gpu backend" in only_error(done)


@on(Setting("gpu"), Setting("gpu", ranks=2))
def test_a_bad_input_while_the_gpu_starts(setting, tmp_path):
    path = save_anndata(tmp_path / "a.h5", A, arrays={"indices": A.indices + 1})
    done = rowgemm("multiply", path, path, *setting.flags, status=2, ranks=setting.ranks)
    assert "is 60, out of range for 60 columns" in only_error(done)


@on(Setting("gpu"), Setting("gpu", ranks=2))
def test_large_files_go_through_the_gpu_whole(setting, tmp_path):
    """The input is uploaded by threads. The output has many chunks, and a row longer than one."""
    n, rng = 700_001, np.random.default_rng(2)
    rows = np.concatenate([np.arange(n), np.full(n - 1, n // 2)])
    cols = np.concatenate([rng.permutation(n), np.arange(n - 1)])
    pattern = sp.coo_matrix((np.ones(len(rows)), (rows, cols)), (n, n)).tocsr()
    a = with_values(pattern, rng.integers(1, 9, pattern.nnz).astype(float))
    path, expected = write_binsparse(tmp_path / "a.h5", a), a @ a
    words = [path, path, "--threads=4", *setting.flags]
    multiply(*words, "-o", tmp_path / "c.h5", ranks=setting.ranks)
    assert (read_binsparse(tmp_path / "c.h5") != expected).nnz == 0
    multiply(*words, "-o", tmp_path / "c.mtx", "--memory=100M", ranks=setting.ranks)
    assert (scipy.io.mmread(tmp_path / "c.mtx").tocsr() != expected).nnz == 0


@on(Setting(ranks=1), Setting(ranks=3))
def test_threads_read_indices_of_every_width(setting, tmp_path):
    how = {"limits": {"io_bytes": 64}, "options": {"threads": 3}}
    cases = []
    for kind in ("i4", "u4", "i8", "u8", ">i4", "u2"):
        arrays = {"indices": A.indices.astype(kind), "indptr": A.indptr.astype(kind)}
        for matrix, name in ((A, "rows"), (A.T, "columns")):
            path = save_anndata(tmp_path / f"{name}{kind}.h5", matrix, arrays=arrays)
            cases.append(Case(path, matrix.tocsr(), **how))
    strays = [("i8", 2**32 + 1), ("i8", 1 - 2**32), ("u4", 2**32 - 1), ("u8", 2**32), ("i4", -1)]
    for kind, stray in [*strays, ("u8", 2**64 - 1)]:
        indices = A.indices.astype(kind)
        indices[-2] = stray
        path = save_anndata(tmp_path / f"{kind}{stray}.h5", A, arrays={"indices": indices})
        cases.append(Case(path, [f"indices[{A.nnz - 2}] is {min(stray, 2**63 - 1)}"], **how))
    check_reads(setting, cases)


@on(Setting(ranks=1), Setting(ranks=2), Setting("gpu"))
def test_a_matrix_with_many_names_is_held_once(setting, tmp_path):
    save_anndata(tmp_path / "a.h5", A)
    (tmp_path / "folder").mkdir()
    (tmp_path / "soft.h5").symlink_to("a.h5")
    os.link(tmp_path / "a.h5", tmp_path / "folder/hard.h5")
    shutil.copy(tmp_path / "a.h5", tmp_path / "copy.h5")

    def run(*names):
        words = [*names[:-1], "--mask", names[-1], "-o", "c.h5", *setting.flags]
        report = multiply(*words, cwd=tmp_path, ranks=setting.ranks)
        assert [each["name"] for each in report["inputs"]] == list(names)
        expect_product(tmp_path / "c.h5", [A] * 4, mask=A)
        return report["peak_bytes"]

    linked = run("a.h5", "soft.h5:/X", "folder/hard.h5:X", "./folder/../a.h5", "soft.h5")
    assert linked == run(*["a.h5"] * 5) < run(*["a.h5"] * 3, "copy.h5", "a.h5")


def test_a_pipe_with_two_names_is_read_once(tmp_path):
    scipy.io.mmwrite(tmp_path / "a.mtx", A)
    with subprocess.Popen(["cat", tmp_path / "a.mtx"], stdout=subprocess.PIPE) as cat:
        multiply("/dev/stdin", "/dev/fd/0", "-o", tmp_path / "c.h5", stdin=cat.stdout)
    expect_product(tmp_path / "c.h5", [A, A])


def test_one_file_may_hold_different_matrices(tmp_path):
    path = save_anndata(save_anndata(tmp_path / "a.h5", A), 2 * A, at="/layers/double")
    multiply(path, f"{path}:/layers/double", "-o", tmp_path / "c.h5")
    expect_product(tmp_path / "c.h5", [A, 2 * A])

    for folder, factor in (("one", 1), ("three", 3)):
        (tmp_path / folder).mkdir()
        save_anndata(tmp_path / folder / "source.h5", factor * A)
    with h5py.File(tmp_path / "one/in.h5", "w") as file:
        file["X"] = h5py.ExternalLink("source.h5", "/X")
    os.link(tmp_path / "one/in.h5", tmp_path / "three/in.h5")
    multiply(tmp_path / "one/in.h5", tmp_path / "three/in.h5", "-o", tmp_path / "c.h5")
    expect_product(tmp_path / "c.h5", [A, 3 * A])


@on(Setting("cpu"), Setting("gpu"))
def test_the_whole_job_is_accounted_for(setting, tmp_path):
    mesh, saved = "gen:poisson2d,n=20", tmp_path / "report.json"
    flags = ["-o", tmp_path / "c.h5", "--report", saved, *setting.flags]
    summary = rowgemm("multiply", mesh, mesh, *flags).stdout
    report = json.loads(saved.read_text())
    parts = [report[f"{p}_seconds"] for p in ("start", "read", "prepare", "multiply", "write")]
    assert min(*parts, report["launch_seconds"]) > 0
    assert sum(parts) <= report["total_seconds"]
    (line,) = (line for line in summary.splitlines() if line.startswith("whole job"))
    share = report["multiply_seconds"] / (report["launch_seconds"] + report["total_seconds"])
    assert float(line.split("%")[0].split()[-1]) == pytest.approx(100 * share, abs=0.051)


def test_only_a_lone_rank_goes_without_a_network(monkeypatch):
    wrapper = os.environ.get("ROWGEMM_WRAPPER", "")
    monkeypatch.setenv("ROWGEMM_WRAPPER", f"env -u OMPI_MCA_btl -u OMPI_MCA_pml {wrapper}")
    for ranks in (1, 2):
        report = multiply(*["gen:poisson2d,n=9"] * 2, "--backend=cpu", ranks=ranks)
        assert (report["ranks"], report["bytes_fetched"] > 0) == (ranks, ranks > 1)
