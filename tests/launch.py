"""Finds the built programs, and starts them under Open MPI or MPICH.

ROWGEMM_BUILD    the build folder (default: build)
ROWGEMM_MPIRUN   the launcher, which takes -n (default: mpirun)
ROWGEMM_WRAPPER  a command put before each rank's program, like
                 compute-sanitizer --error-exitcode 1
ROWGEMM_SHARED   a folder with data/real and data/formats (default: ../shared)
ROWGEMM_TIMEOUT  seconds that a launch may take (default: 180)
ROWGEMM_REQUIRE_GPU  if 1, a GPU test fails rather than skips, unless it lacks a CUDA-aware MPI
"""

import contextlib
import ctypes
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("ROWGEMM_BUILD", ROOT / "build")).resolve()
SHARED = Path(os.environ.get("ROWGEMM_SHARED", ROOT.parent / "shared")).resolve()
TIMEOUT = float(os.environ.get("ROWGEMM_TIMEOUT", "180"))
REQUIRE_GPU = os.environ.get("ROWGEMM_REQUIRE_GPU") == "1"
NOT_CUDA_AWARE = "this MPI is not CUDA-aware"

# One host, more ranks than cores, perhaps as root. Each MPI ignores the others' variables.
ONE_HOST = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "OMP_WAIT_POLICY": "passive",
}

# NCCL refuses two ranks on one GPU, unless they pass for different hosts.
OWN_HOST = 'NCCL_HOSTID=rank-$$ NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 exec "$@"'


@dataclass(frozen=True)
class Setting:
    """Where jobs run."""

    backend: str = "cpu"
    transport: str = "mpi"
    ranks: int = 1
    hosts: str = ""  # a digit from 1 up for each rank; those with the same pass for one host

    def __str__(self):
        return f"{self.backend}-{self.transport}-{self.ranks}" + (
            self.hosts and f"-hosts-{self.hosts}"
        )

    @property
    def flags(self):
        return ["--backend", self.backend, "--transport", self.transport]

    def require(self):
        """Skips the test, with the reason, unless this machine and build can run the setting."""
        if self.backend == "cpu":
            return
        if not has_component("cuda"):
            pytest.skip("this build has no CUDA")
        if gpu_count() == 0:
            pytest.skip("no GPU is visible")
        if self.transport == "nccl" and not has_component("nccl"):
            pytest.skip("this build has no NCCL")
        if self.transport == "mpi-cuda" and not mpi_is_cuda_aware():
            pytest.skip(NOT_CUDA_AWARE)


def on(*settings):
    """Runs a test once for each setting, as `setting`. Those on a GPU get the mark `gpu`."""
    cases = [
        pytest.param(each, id=str(each), marks=[] if each.backend == "cpu" else [pytest.mark.gpu])
        for each in settings
    ]
    return pytest.mark.parametrize("setting", cases, indirect=True)


EVERY_SETTING = [
    *(Setting(b, "mpi", ranks) for b in ("cpu", "gpu", "cusparse") for ranks in (1, 2, 3)),
    *(Setting(b, "mpi", 5, hosts="12112") for b in ("cpu", "gpu", "cusparse")),
    Setting("gpu", "nccl", 4, hosts="1211"),
    Setting("cusparse", "nccl", 4),
    *(Setting(b, "mpi-cuda", 3, hosts="121") for b in ("gpu", "cusparse")),
]


def program(name):
    path = BUILD / name
    if not path.exists():
        pytest.fail(f"{path} is not built: run `make programs`", pytrace=False)
    return path


def preload(name, folder):
    """Builds preload/NAME.c in `folder`, and gives the environment that loads it."""
    if not shutil.which("cc"):
        pytest.skip(f"there is no cc to build preload/{name}.c with")
    library, source = folder / f"{name}.so", ROOT / f"tests/preload/{name}.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}


def shared_file(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"{path} is absent (ROWGEMM_SHARED names the folder)")
    return path


@functools.cache
def has_component(name):
    version = subprocess.check_output([program("rowgemm"), "--version"], text=True)
    return f"\n{name} not in this build" not in version


@functools.cache
def gpu_count():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


@functools.cache
def mpi_is_cuda_aware():
    if not shutil.which("ompi_info"):
        return False
    info = subprocess.run(["ompi_info", "--parsable", "--all"], capture_output=True, check=False)
    return b"mpi_built_with_cuda_support:value:true" in info.stdout


def command_line(name, arguments, ranks, transport):
    words = [*shlex.split(os.environ.get("ROWGEMM_WRAPPER", "")), program(name), *arguments]
    if transport == "nccl" and gpu_count() < ranks:
        words = ["sh", "-c", OWN_HOST, "sh", *words]
    if ranks > 1:
        words = [*shlex.split(os.environ.get("ROWGEMM_MPIRUN", "mpirun")), "-n", ranks, *words]
    return [str(word) for word in words]


@contextlib.contextmanager
def started(name, *arguments, ranks=1, transport="mpi", env=None, **popen):
    """A running program of the build folder, ended on leaving. One rank runs without mpirun."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # Launchers that start at the same time race to make a shared session folder.
    with tempfile.TemporaryDirectory(prefix="mpi") as session:
        own = {"OMPI_MCA_orte_tmpdir_base": session, "PRTE_MCA_prte_tmpdir_base": session}
        with subprocess.Popen(
            command_line(name, arguments, ranks, transport),
            env={**ONE_HOST, **os.environ, **own, **(env or {})},
            text=True,
            errors="backslashreplace",
            start_new_session=True,
            **{**pipes, **popen},
        ) as process:
            try:
                yield process
            finally:
                end(process)


def end(process):
    """SIGTERM first, so that a launcher takes its ranks with it."""
    for sent in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, sent)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)


def launch(name, *arguments, timeout=TIMEOUT, **how):
    """Runs a program to its end. One that hangs gets the return code None."""
    with started(name, *arguments, **how) as process:
        try:
            out, err = process.communicate(timeout=timeout)
            if process.returncode == 0:
                out = re.sub(r"(?m)^=========.*\n", "", out or "")  # compute-sanitizer's banner
            return subprocess.CompletedProcess(process.args, process.returncode, out, err)
        except subprocess.TimeoutExpired:
            end(process)
            out, err = process.communicate(timeout=10)
            err = f"{err}\nno end after {timeout} s"
            return subprocess.CompletedProcess(process.args, None, out, err)


def rowgemm(*arguments, status=0, **how):
    """Runs the command, and checks its exit status unless `status` is None."""
    done = launch("rowgemm", *arguments, **how)
    assert status is None or done.returncode == status, (done.args, done.stdout, done.stderr)
    return done


def only_error(done):
    """The command's error message, of which there must be exactly one."""
    errors = [line for line in done.stderr.splitlines() if line.startswith("rowgemm: error: ")]
    assert len(errors) == 1, done.stderr
    return errors[0].removeprefix("rowgemm: error: ")
