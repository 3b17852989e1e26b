"""The build folder's Python package, for the tests that import it or run scripts on it."""

import importlib
import os
import re
import shlex
import subprocess
import sys
import textwrap

import pytest
from launch import BUILD, ONE_HOST, TIMEOUT, Setting, program

PATH = BUILD / "python"


def require():
    library = program("python/rowgemm/librowgemm.so.0")
    if b"__asan_init" in library.read_bytes():
        pytest.skip("Python cannot load a library that was built with ASan")
    return library


@pytest.fixture(scope="session")
def rg():
    require()
    sys.path.insert(0, str(PATH))
    return importlib.import_module("rowgemm")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    Setting(request.param).require()
    return request.param


def script(text, *arguments, cwd, ranks=0, env=None):
    """Runs Python code, with no launcher if `ranks` is 0, and gives what it printed."""
    linked = subprocess.check_output(["ldd", require()], text=True)
    own = {"PYTHONPATH": str(PATH), "MPI4PY_LIBMPI": re.search(r"/\S*/libmpi\S*", linked)[0]}
    own |= {"OMPI_MCA_orte_tmpdir_base": str(cwd), "PRTE_MCA_prte_tmpdir_base": str(cwd)}
    launcher = [*shlex.split(os.environ.get("ROWGEMM_MPIRUN", "mpirun")), "-n", str(ranks)]
    command = [*launcher, sys.executable, "-m", "mpi4py"] if ranks else [sys.executable]
    done = subprocess.run(
        [*command, "-c", textwrap.dedent(text), *map(str, arguments)],
        cwd=cwd,
        env=(ONE_HOST if ranks else {}) | os.environ | own | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
