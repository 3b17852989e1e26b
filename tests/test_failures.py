"""Bad files, full disks, signals and failed allocations: one message, no hang, nothing lost."""

import contextlib
import os
import pty
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import reference
from harness import Job, Status, run
from launch import Setting, on, only_error, program, rowgemm, started
from matrices import random_matrix, write_binsparse

EARLIER = b"an earlier result"
MESH = "gen:poisson2d,n=10"
# Many short batches: it writes for far longer than any test waits. Each must end well within the
# grace after a signal, even under the sanitizers.
SLOW = ["gen:dense,n=80000,cols=50", "gen:dense,n=50,cols=6000", "--memory=96M"]
ENDLESS = ["gen:poisson2d,n=100"] * 2 + ["--repeat=1000000", "--backend=cpu", "--threads=1"]


@pytest.fixture
def output(tmp_path):
    """An existing output, alone in its folder."""
    path = tmp_path / "out" / "C.h5"
    path.parent.mkdir()
    path.write_bytes(EARLIER)
    return path


def assert_untouched(output):
    assert os.listdir(output.parent) == [output.name]
    assert output.read_bytes() == EARLIER


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("fault", ["shapes", "missing", "truncated", "index"])
def test_bad_input(tmp_path, output, fault, ranks):
    a = random_matrix(np.random.default_rng(1), 100, 77 if fault == "shapes" else 100, 0.2)
    path = write_binsparse(tmp_path / "A.h5", a)
    if fault == "missing":
        path.unlink()
    if fault == "truncated":
        os.truncate(path, path.stat().st_size // 2)
    if fault == "index":
        with h5py.File(path, "r+") as file:
            file["indices_1"][-1] = 12345
    flags = ["-o", output, "--report", output.parent / "report.json"]
    message = only_error(rowgemm("multiply", path, MESH, *flags, ranks=ranks, status=2))
    assert {"shapes": "77", "index": "12345"}.get(fault, "") in message
    assert fault == "shapes" or str(path) in message
    assert_untouched(output)


@pytest.mark.parametrize(
    ("flag", "ranks"), [("-o", 3), ("-o", 1), ("--report", 3), ("--report", 1)]
)
def test_unwritable_paths_are_found_before_any_reading(output, flag, ranks):
    path = output.parent / "absent" / "x" if ranks > 1 else output.parent
    done = rowgemm("multiply", "unread.h5", "unread.h5", flag, path, ranks=ranks, status=2)
    assert str(path) in only_error(done)
    assert_untouched(output)


@pytest.mark.parametrize("other", [[MESH, "-o"], []], ids=["output", "operand"])
def test_the_report_replaces_no_other_file_of_the_job(output, other):
    report = output.parent / ".." / "out" / output.name
    done = rowgemm("multiply", MESH, *other, output, "--report", report, status=2)
    assert "would replace" in only_error(done)
    assert_untouched(output)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("form", ["binsparse", "mtx"])
def test_running_out_of_disk(output, form, ranks):
    """A limit on file sizes stands in for a full disk. MPI's own files need the first 16 MiB."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16 << 20, 16 << 20))

    operands = ["gen:dense,n=1500,cols=1", "gen:dense,n=1,cols=1500"]
    flags = ["-o", output, "--format", form, "--memory=8M", "--backend=cpu"]
    done = rowgemm("multiply", *operands, *flags, ranks=ranks, status=1, preexec_fn=limit)
    assert f"{output}" in only_error(done)
    assert "too large" in only_error(done)
    assert_untouched(output)


@pytest.mark.parametrize("flag", ["-o", "--report"])
def test_a_full_device(flag):
    done = rowgemm("multiply", MESH, MESH, flag, "/dev/full", ranks=2, status=1)
    assert "No space left" in only_error(done)


def wait_until(condition, process):
    deadline = time.monotonic() + 30
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def ranks_of(process):
    """The processes of this launch that run the command."""
    found, waiting = [], [process.pid]
    parents = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parents[int(entry.name)] = int(
                (entry / "stat").read_text().rpartition(")")[2].split()[1]
            )
    for pid in waiting:
        waiting += [child for child, parent in parents.items() if parent == pid]
        if Path(f"/proc/{pid}/exe").resolve() == program("rowgemm"):
            found.append(pid)
    return sorted(found)


@contextlib.contextmanager
def writing(output, ranks, env=None):
    """A job that has begun to write."""
    arguments = [*SLOW, "-o", output, "--backend=cpu", "--threads=1"]

    def heed_signals():
        """A script's background jobs inherit these two as ignored."""
        for ignored in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(ignored, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    how = {"ranks": ranks, "env": env, "preexec_fn": heed_signals}
    with started("rowgemm", "multiply", *arguments, **how) as process:
        # The path's check makes a file too, but for a moment.
        for _ in range(3):
            wait_until(lambda: len(os.listdir(output.parent)) > 1, process)
            time.sleep(0.1)
        yield process


def outcome(process):
    out, err = process.communicate(timeout=60)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


@pytest.mark.parametrize(("ranks", "sent"), [(1, signal.SIGINT), (3, signal.SIGTERM)])
def test_a_signal_to_one_rank_ends_the_job(output, ranks, sent):
    with writing(output, ranks) as process:
        os.kill(ranks_of(process)[-1], sent)
        done = outcome(process)
    assert done.returncode == 1
    assert "interrupted" in only_error(done)
    assert_untouched(output)


@pytest.mark.parametrize("name", ["USR1", "USR2", "XCPU", "QUIT", "RTMIN", "ABRT", "SEGV"])
def test_no_signal_that_can_be_caught_leaves_a_temporary_file(output, name):
    if name == "USR1" and "MPICH" in rowgemm("--version").stdout:
        pytest.skip("MPICH handles SIGUSR1, which then ends no rank")
    with writing(output, 1) as process:
        process.send_signal(getattr(signal, f"SIG{name}"))
        assert outcome(process).returncode != 0
    assert_untouched(output)


def test_the_commands_own_steps_time_out(tmp_path):
    """Rank 0 waits for a reader of the report, and the other rank for it."""
    os.mkfifo(tmp_path / "pipe")
    flags = ["--report", tmp_path / "pipe", "--timeout=5", "--backend=cpu"]
    done = rowgemm("multiply", MESH, MESH, *flags, ranks=2, status=1)
    assert "rank 1 timed out after 5 seconds" in done.stderr


@pytest.mark.parametrize("flag", ["--drop=1", "--repeat=2", "--output=C.h5", MESH])
def test_ranks_with_different_command_lines(tmp_path, flag):
    words = ["multiply", MESH, MESH]
    second = [":", "-n", "1", program("rowgemm"), *words, flag]
    done = rowgemm(*words, *second, ranks=2, status=2, cwd=tmp_path)
    assert "different" in only_error(done)
    assert os.listdir(tmp_path) == []


def test_a_signal_to_the_launcher_leaves_no_temporary_file(output):
    with writing(output, 2, env={"OMPI_MCA_odls_base_sigkill_timeout": "1"}) as process:
        process.send_signal(signal.SIGTERM)
        outcome(process)
    assert_untouched(output)


def test_the_earlier_output_survives_sigkill(output):
    with writing(output, 2) as process:
        for pid in ranks_of(process):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        assert outcome(process).returncode != 0
    assert output.read_bytes() == EARLIER


def test_a_long_job_logs_progress_and_a_stuck_rank_is_a_time_out(output):
    arguments = [*ENDLESS, "--timeout=2", "-o", output]
    with started("rowgemm", "multiply", *arguments, ranks=2) as process:
        progress = r"rowgemm: multiply \d+% after \d+ s \(run \d+ of 1000000\)\n"
        assert re.fullmatch(progress, process.stderr.readline())
        os.kill(ranks_of(process)[-1], signal.SIGSTOP)
        done = outcome(process)
    assert done.returncode != 0
    assert "timed out after 2 seconds" in only_error(done)
    assert_untouched(output)


def test_progress_bar_on_a_terminal():
    screen, terminal = pty.openpty()
    with started("rowgemm", "multiply", *ENDLESS, stderr=terminal):
        os.close(terminal)
        shown = b""
        while shown.count(b"\r") < 3:
            shown += os.read(screen, 1000)
    os.close(screen)
    assert b"\rmultiply   [" in shown
    assert b"\n" not in shown


@on(Setting("cpu", ranks=2))
@pytest.mark.parametrize(("kind", "rank"), [("file", 0), ("plan", 1)])
def test_each_allocation_fails_in_turn(setting, kind, rank):
    rng = np.random.default_rng(2)
    a = random_matrix(rng, 12, 12, 0.3, whole=True)
    options = {"transpose-a": True, "verify": kind == "file", "threads": 1}
    how = {"via": "file"} if kind == "file" else {"replays": [[a, a]], "set_values": True}
    expected, _ = reference.product([a, a], a, options)
    failures = 0
    for first in range(1, 2000, 150):
        jobs = [
            Job(
                f"{number:04}",
                [a, a],
                options,
                mask=a,
                limits={"fail_allocation": number, "fail_rank": rank},
                **how,
            )
            for number in range(first, first + 150)
        ]
        results = run(setting, jobs)
        for name, result in results.items():
            if result.status == Status.OK:
                assert reference.difference(result.matrix, expected) is None, name
            else:
                assert result.status == Status.NO_MEMORY, (name, result.message)
                assert "memory" in result.message, name
                failures += 1
        if all(results[job.name].status == Status.OK for job in jobs[-10:]):
            break
    assert 30 < failures < 1800
