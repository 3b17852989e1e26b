"""Adding a result to an existing AnnData file."""

import contextlib
import os
import re
import signal
import stat
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from launch import Setting, on, only_error, rowgemm, started
from named import CELLS, GENES, anndata, counts, load, names_in, same, save, warnings_of

X = counts(7, 5)
CPU = ["--backend", "cpu"]


@pytest.fixture
def cells(tmp_path):
    return save(tmp_path / "cells.h5ad", X, CELLS, GENES)


def test_real_anndata_reads_all_that_it_had_and_the_results(tmp_path):
    path = tmp_path / "cells.h5ad"
    data = anndata().AnnData(X, obs={"kind": list("aabbccd")}, uns={"note": "kept"})
    data.obs_names, data.var_names = CELLS, GENES
    data.obsp["near"] = np.full((7, 7), -1.0)
    data.write_h5ad(path, compression="gzip")
    path.chmod(0o640)
    both = ["multiply", path, path, "--verify", *CPU, "-o"]
    assert not warnings_of(rowgemm(*both, f"{path}:/obsp/near", "--transpose-b", ranks=3))
    rowgemm(*both, f"{path}:/varp/gram", "--transpose-a", "--top-k", 5, ranks=2)
    rowgemm("multiply", f"{path}:/obsp/near", path, "-o", f"{path}:/layers/smooth", *CPU)
    rowgemm("convert", path, f"{path}:/obsm/copy")
    after = anndata().read_h5ad(path)
    assert same(after.X, X)
    assert same(after.obsm["copy"], X)
    assert same(after.obsp["near"], X @ X.T)
    assert same(after.varp["gram"], X.T @ X)
    assert same(after.layers["smooth"], X @ X.T @ X)
    assert (list(after.obs["kind"]), after.uns["note"]) == (list("aabbccd"), "kept")
    assert path.stat().st_mode & 0o777 == 0o640
    assert os.listdir(tmp_path) == [path.name]


@on(Setting("cpu", "mpi", 3), Setting("gpu", "mpi", 2))
@pytest.mark.parametrize("resumable", [False, True], ids=["plain", "checkpoint"])
def test_the_result_takes_the_order_of_the_file(setting, resumable, cells, tmp_path):
    other = save(tmp_path / "other.h5ad", X[::-1], CELLS[::-1], GENES)
    words = [other, other, "--transpose-b", "--verify", *setting.flags]
    words += ["--checkpoint", tmp_path / "rows"] * resumable
    done = rowgemm("multiply", *words, "-o", f"{cells}:/obsp/near", ranks=setting.ranks)
    assert ["aligned by name" in warning for warning in warnings_of(done)] == [True, True]
    assert same(load(cells, "obsp/near"), X @ X.T)
    assert names_in(cells) == [CELLS, GENES]


@pytest.mark.parametrize(
    ("at", "flags", "cause"),
    [
        ("/varp/near", [], "the result is 7 x 7, and a matrix in /varp needs 5 rows"),
        ("/uns/near", [], "as /obsp/NAME"),
        ("/obsp/", [], "as /obsp/NAME"),
        ("/layers/x", [], "also an input"),
        ("/obsm/near", [], "/obsm is a link"),
        ("/inner/obsp/near", [], "no table /inner/obs"),
        ("/obsp/near", ["--format", "mtx"], "the format anndata alone"),
        ("/obsp/near", ["--report", "cells.h5ad"], "the report would replace"),
    ],
)
def test_a_refusal_leaves_the_file_alone(at, flags, cause, cells, tmp_path):
    with h5py.File(cells, "a") as file:
        file.copy("X", "layers/x")
        file["obsm"] = h5py.ExternalLink("elsewhere.h5", "/")
    before = cells.read_bytes()
    a = f"{cells}:/layers/x" if "input" in cause else save(tmp_path / "a.h5ad", X)
    words = [a, a, "--transpose-b", "-o", f"{cells}:{at}", *flags, *CPU]
    done = rowgemm("multiply", *words, status=2, ranks=1 if flags else 2, cwd=tmp_path)
    assert cause in only_error(done)
    assert cells.read_bytes() == before
    assert not list(tmp_path.glob(".*"))


def test_a_file_that_is_open_for_writing_is_refused(cells, tmp_path):
    a = save(tmp_path / "a.h5ad", X)
    with h5py.File(cells, "a", locking=True):
        done = rowgemm("convert", a, f"{cells}:/layers/x", status=2)
    # These versions of HDF5 cannot do without their lock, so they refuse first.
    always_locks = re.search(r"^hdf5 1\.(10\.[0-6]|12\.0)$", rowgemm("--version").stdout, re.M)
    cause = "unable to lock file" if always_locks else "has the file open for writing"
    assert cause in only_error(done)


N = 20000
LARGE = f"gen:uniform,n={N},degree=16"


def wait_for_draft(process, path):
    """Stops the process once its draft has outgrown the file. False if it ended first."""
    size = path.stat().st_size
    while process.poll() is None:
        for draft in path.parent.glob(".*[0-9a-f].part"):
            process.send_signal(signal.SIGSTOP)
            if draft.exists() and draft.stat().st_size > size:
                return True
            process.send_signal(signal.SIGCONT)
        time.sleep(0.001)
    return False


@pytest.mark.parametrize("event", ["kill", "change"])
def test_what_happens_in_the_middle_loses_nothing(event, tmp_path):
    path = save(tmp_path / "cells.h5ad", counts(N, 3))
    words = ["multiply", LARGE, LARGE, "-o", f"{path}:/obsp/near", *CPU]
    with started("rowgemm", *words) as process:
        assert wait_for_draft(process, path)
        if event == "change":
            with h5py.File(path, "a") as file:
                file["uns/theirs"] = 1
        before = path.read_bytes()
        process.send_signal(signal.SIGKILL if event == "kill" else signal.SIGCONT)
        _, errors = process.communicate()
    assert path.read_bytes() == before
    assert event == "kill" or "another program changed the file" in errors
    rowgemm(*words)
    assert load(path, "obsp/near").nnz > N
    assert same(load(path), counts(N, 3))


def holds_for_writing(process, path):
    """A descriptor's link has the permissions of the mode that it was opened in."""
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link) == str(path) and link.lstat().st_mode & stat.S_IWUSR:
                return True
    return False


def test_a_file_that_is_replaced_during_the_multiply_is_left_alone(tmp_path):
    path = save(tmp_path / "cells.h5ad", counts(N, 3))
    other = save(tmp_path / "other.h5ad", counts(N, 3), [f"cell-{i}" for i in range(N)])
    before = other.read_bytes()
    # With pruning the result's size is known late, and so the file is copied late.
    operand = f"gen:uniform,n={N},degree=40"
    words = ["multiply", operand, operand, "--top-k", 3, "-o", f"{path}:/obsp/near", *CPU]
    with started("rowgemm", *words) as process:
        while not holds_for_writing(process, path):
            assert process.poll() is None
        process.send_signal(signal.SIGSTOP)
        other.replace(path)
        process.send_signal(signal.SIGCONT)
        _, errors = process.communicate()
    assert "another program changed the file" in errors
    assert path.read_bytes() == before
