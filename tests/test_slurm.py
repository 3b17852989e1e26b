"""The job scripts and the study tool's Slurm launchers, on a real one-node cluster."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
import slurm_cluster
from launch import preload
from tooling import MATRIX, MATRIX_SQUARED_NNZ, ROOT, ROWGEMM, run, study_tool, write_script

pytestmark = pytest.mark.tooling

SITE = """
GPU_PARTITION=gpus CPU_PARTITION=cpus
GPUS_PER_NODE=3 CORES_PER_GPU=2 CPU_RANKS_PER_NODE=2 CORES_PER_CPU_RANK=3
load_modules() { export MODULES=loaded; }
"""
AWKWARD = "it's $(touch hacked) 100%j"


@pytest.fixture(scope="module")
def cluster():
    if reason := slurm_cluster.why_unavailable():
        (pytest.fail if os.environ.get("CI") and os.geteuid() == 0 else pytest.skip)(reason)
    if not shutil.which("mpirun").startswith(("/usr/bin/", "/bin/")):
        pytest.skip("the distribution's Slurm can start only the distribution's MPI")
    with slurm_cluster.running() as variables:
        yield variables


@pytest.fixture
def site(cluster, tmp_path):
    """Each rank notes what Slurm gave it, and then runs the real command."""
    (tmp_path / "site.sh").write_text((ROOT / "jobs/site.sh").read_text() + SITE)
    noting = write_script(
        tmp_path / "noting",
        'echo "$SLURM_JOB_PARTITION $MODULES cores=$SLURM_CPUS_PER_TASK gpus=$CUDA_VISIBLE_DEVICES"'
        f' > "{tmp_path}/rank$SLURM_PROCID"; exec "{ROWGEMM}" "$@"',
    )
    return cluster | {"ROWGEMM_SITE": tmp_path / "site.sh", "ROWGEMM": noting}


def notes(folder):
    return [path.read_text().strip() for path in sorted(folder.glob("rank*"))]


def logs(folder):
    return "".join(path.read_text() for path in folder.glob("rowgemm-*.log"))


def submit(*words, folder, site, status=0, program=ROOT / "jobs/submit"):
    """Polls, because `sbatch --wait` sleeps for eight seconds at its second look."""
    job = run(program, "--parsable", *words, cwd=folder, env=site).strip()
    await_end(job, folder, site, status)


def wait_until(ready, folder):
    deadline = time.monotonic() + 120
    while not ready():
        assert time.monotonic() < deadline, logs(folder)
        time.sleep(0.2)


def state(job, folder, site):
    return run("squeue", "--noheader", "--format=%T", f"--jobs={job}", cwd=folder, env=site).strip()


def await_end(job, folder, site, status):
    wait_until(lambda: not state(job, folder, site), folder)
    record = run("scontrol", "show", "job", job, cwd=folder, env=site)
    assert f" ExitCode={status}:0" in record, logs(folder)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["cpu.sbatch"], ["cpus loaded cores=3 gpus="] * 2),
        (["one-node.sbatch", "--backend=cpu"], ["gpus loaded cores=2 gpus=0,1,2"] * 3),
        (["--ranks=2", "many-nodes.sbatch", "--backend=cpu"], ["gpus loaded cores=2 gpus=0,1"] * 2),
    ],
    ids=["cpu", "one-node", "many-nodes"],
)
def test_job_script(words, expected, site, tmp_path):
    site["CUDA_VISIBLE_DEVICES"] = ""
    job = [MATRIX, MATRIX, "--verify", "-o", f"{AWKWARD}.h5", "--report", "report.json"]
    submit(*words, *job, folder=tmp_path, site=site)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["ranks"], report["nnz"]) == (len(expected), MATRIX_SQUARED_NNZ)
    assert notes(tmp_path) == expected
    assert (tmp_path / f"{AWKWARD}.h5").exists()


def test_a_gpu_job_fails_rather_than_use_the_cpus(site, tmp_path):
    write_script(site["ROWGEMM"], f'CUDA_VISIBLE_DEVICES= exec "{ROWGEMM}" "$@"')
    submit("one-node.sbatch", MATRIX, MATRIX, "-o", "C.h5", folder=tmp_path, site=site, status=2)
    assert "gpu" in logs(tmp_path)
    assert not (tmp_path / "C.h5").exists()


def test_plain_sbatch_runs_a_job_script_from_the_checkout(site, tmp_path):
    (tmp_path / "jobs").symlink_to(ROOT / "jobs")
    job = ["jobs/cpu.sbatch", MATRIX, MATRIX, "--report", "report.json"]
    submit(*job, folder=tmp_path, site=site, program="sbatch")
    assert json.loads((tmp_path / "report.json").read_text())["ranks"] == 2


def warn_in_mid_write(*words, folder, site):
    """Submits a job whose rank 0 halts as it first writes. Sends it Slurm's warning meanwhile."""
    halting = preload("stop_writing", folder) | {"STOP_IN": folder, "STOP_BYTES": 5000}
    halting["STOP_SIGNAL"] = int(signal.SIGSTOP)
    exports = " ".join(f"{name}='{value}'" for name, value in halting.items())
    first = '[ "$SLURM_PROCID$SLURM_RESTART_COUNT" = 0 ] && [ "$2" != gen:dense,n=1 ]'
    write_script(
        site["ROWGEMM"],
        f"if {first}; then echo $$ > pid.new; mv pid.new pid; export {exports}; fi\n"
        f'exec "{ROWGEMM}" "$@"',
    )
    operands = ["gen:uniform,n=3000,degree=8"] * 2
    line = ["cpu.sbatch", *operands, "--verify", "-o", "C.h5", "--report", "report.json", *words]
    job = run(ROOT / "jobs/submit", "--parsable", *line, cwd=folder, env=site).strip()
    wait_until((folder / "pid").exists, folder)
    process = int((folder / "pid").read_text())
    status = Path(f"/proc/{process}/status")
    wait_until(lambda: "T (stopped)" in status.read_text(), folder)
    run("scancel", "--batch", "--signal=USR1", job, cwd=folder, env=site)
    if words:
        pending = f"ShdPnd:\t{1 << signal.SIGUSR1 - 1:016x}"
        wait_until(lambda: pending in status.read_text(), folder)
    else:
        time.sleep(0.5)
    os.kill(process, signal.SIGCONT)
    return job


def test_a_warned_job_with_a_checkpoint_requeues_itself_and_goes_on(site, tmp_path):
    (tmp_path / "run.json").write_text('{"checkpoint": "kept"}', encoding="utf-16")
    job = warn_in_mid_write("--config", "run.json", folder=tmp_path, site=site)
    wait_until(lambda: state(job, tmp_path, site) in ("PENDING", ""), tmp_path)
    assert not (tmp_path / "C.h5").exists()
    # Slurm would wait two minutes, for all traces of the first run to go. Each step has a socket.
    spool = site["SLURM_CONF"].parent / "spool"
    wait_until(lambda: not any(path.is_socket() for path in spool.iterdir()), tmp_path)
    time.sleep(2)
    run("scontrol", "update", f"JobId={job}", "StartTime=now", cwd=tmp_path, env=site)
    await_end(job, tmp_path, site, 0)
    assert "go on from checkpoint kept" in logs(tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["rows_resumed"] > 0
    assert (tmp_path / "C.h5").exists()
    assert not (tmp_path / "kept").exists()


def test_a_warned_job_without_a_checkpoint_runs_on(site, tmp_path):
    await_end(warn_in_mid_write(folder=tmp_path, site=site), tmp_path, site, 0)
    assert (tmp_path / "C.h5").exists()
    assert "requeue" not in logs(tmp_path)


def start_copies(site, unless="false"):
    """Acts as an MPI that finds no PMI and runs alone, as MPICH does. Open MPI 4 aborts instead."""
    forget = "unset $(env | grep -Eo '^(SLURM|PMI)[A-Za-z0-9_]*')"
    write_script(site["ROWGEMM"], f'{unless} || {forget}; exec "{ROWGEMM}" "$@"')


def launch(*options, folder, site, status=0):
    job = ["multiply", MATRIX, MATRIX, "--backend=cpu", "-o", "C.mtx", "--report", "report.json"]
    line = [ROOT / "jobs/launch", "--ntasks=2", *options, "--", *job]
    return run(*line, cwd=folder, env=site, status=status)


@pytest.mark.parametrize("options", [[], ["--label", "--output=step.log"]], ids=["plain", "log"])
def test_launch_finds_the_mpi_type_under_which_tasks_form_one_job(options, site, tmp_path):
    start_copies(site, unless='[ -n "$PMIX_RANK" ]')
    assert "using --mpi=pmix" in launch(*options, folder=tmp_path, site=site)
    assert json.loads((tmp_path / "report.json").read_text())["ranks"] == 2


@pytest.mark.parametrize("where", ["option", "two words", "site", "variable"])
@pytest.mark.parametrize("mpi", ["pmix", "none"])
def test_a_chosen_mpi_type_is_checked_and_never_replaced(mpi, where, site, tmp_path):
    start_copies(site, unless='[ -n "$PMIX_RANK" ]')
    options = {"option": [f"--mpi={mpi}"], "two words": ["--mpi", mpi]}.get(where, [])
    if where == "site":
        with site["ROWGEMM_SITE"].open("a") as file:
            file.write(f"SRUN_OPTIONS=(--mpi={mpi})\n")
    if where == "variable":
        site["SLURM_MPI_TYPE"] = mpi
    works = mpi == "pmix"
    output = launch(*options, folder=tmp_path, site=site, status=0 if works else 2)
    assert "using --mpi" not in output
    assert output.count("it started 2 separate copies") == (not works)
    assert (tmp_path / "C.mtx").exists() == works


def test_a_job_that_can_only_start_copies_fails_before_any_output(site, tmp_path):
    start_copies(site)
    (tmp_path / "C.mtx").write_text("earlier")
    submit("cpu.sbatch", MATRIX, MATRIX, "-o", "C.mtx", folder=tmp_path, site=site, status=2)
    assert "srun --mpi=pmi2: it started 2 separate copies" in logs(tmp_path)
    assert f"SRUN_OPTIONS=(--mpi=TYPE) in {site['ROWGEMM_SITE']}" in logs(tmp_path)
    assert (tmp_path / "C.mtx").read_text() == "earlier"


def test_launch_passes_on_what_srun_refuses(site, tmp_path):
    output = launch("--partition=absent", folder=tmp_path, site=site, status=2)
    assert "invalid partition" in output.lower()


def write_study(folder):
    cases = {AWKWARD: {"operands": [MATRIX, MATRIX]}}
    study = {"kind": "strong", "ranks": [1, 2], "options": {"backend": "cpu"}, "cases": cases}
    (folder / "study.json").write_text(json.dumps(study))


def finished_ranks(results):
    reports = [json.loads(path.read_text()) for path in (results / "points").glob("*.json")]
    return sorted(report["ranks"] for report in reports if "ranks" in report)


def test_sbatch_launcher_resubmits_only_what_is_neither_queued_nor_finished(site, tmp_path):
    write_study(tmp_path)
    results = tmp_path / AWKWARD

    def sweep(*words):
        line = ["run", "study.json", "--launcher", "sbatch", "--results", results, *words]
        return study_tool(*line, cwd=tmp_path, env=site)

    assert "0 finished, 2 queued, 0 failed" in sweep("--launcher-args=--hold")
    assert "submitted" not in sweep()
    first, second = (path.read_text().strip() for path in sorted(results.glob("points/*.job")))
    run("scancel", first, cwd=tmp_path, env=site)
    run("scontrol", "release", second, cwd=tmp_path, env=site)
    output = sweep("--wait")
    assert output.count("submitted") == 1
    assert "2 finished, 0 queued, 0 failed" in output
    assert finished_ranks(results) == [1, 2]
    assert len(list(results.glob("points/*.log"))) == 2
    assert not (tmp_path / "hacked").exists()


def test_srun_launcher(site, tmp_path):
    write_study(tmp_path)
    study_tool("run", "study.json", "--launcher", "srun", cwd=tmp_path, env=site)
    assert finished_ranks(tmp_path / "results/study") == [1, 2]


def test_a_point_that_starts_copies_fails_with_the_remedy(site, tmp_path):
    start_copies(site)
    write_study(tmp_path)
    output = study_tool("run", "study.json", "--launcher", "srun", cwd=tmp_path, env=site, status=1)
    assert "1 finished, 0 queued, 1 failed" in output
    assert "SRUN_OPTIONS=(--mpi=TYPE)" in output
    assert finished_ranks(tmp_path / "results/study") == [1]
