"""--checkpoint: jobs that are killed, warned or out of space go on, and give the same bits."""

import json
import os
import random
import re
import signal
import struct
import subprocess
import threading
import time
import zlib

import numpy as np
import pytest
import scipy.sparse as sp
from harness import Job, Status, check, run
from launch import Setting, on, only_error, preload, rowgemm, started
from matrices import random_matrix, read_binsparse, write_binsparse

ROWS = 6000
A = f"gen:uniform,n={ROWS},degree=10"
RESULT_BYTES = ROWS * 100 * 12
SEGMENTS = "rowgemm-rows."
SAVED = 75


@pytest.fixture(scope="module")
def stop(tmp_path_factory):
    """Gives the environment in which a rank stops after writing some bytes."""
    preloaded = preload("stop_writing", tmp_path_factory.mktemp("preload"))

    def environment(after, sent=None, inside=SEGMENTS, delay=0):
        how = {"STOP_SIGNAL": str(int(sent)), "STOP_DELAY": str(delay)} if sent else {}
        return {**preloaded, "STOP_IN": inside, "STOP_BYTES": str(after), **how}

    return environment


def bits(path):
    matrix = read_binsparse(path)
    return [array.tobytes() for array in (matrix.indptr, matrix.indices, matrix.data)]


class Task:
    """One command, to be run again and again in a folder."""

    def __init__(self, folder, *words, setting=None):
        self.folder, self.setting = folder, setting or Setting()
        self.words = ["multiply", *(words or (A, A)), "--reproducible", *self.setting.flags]
        self.checkpoint, self.output = folder / "kept" / "rows", folder / "C.h5"
        self.line = [*self.words, "--checkpoint", self.checkpoint, "-o", self.output]

    def run(self, *flags, **how):
        report = ["--report", self.folder / "report.json"]
        return rowgemm(*self.line, *report, *flags, transport=self.setting.transport, **how)

    def kill(self, stop, after, *flags, **how):
        done = self.run(*flags, env=stop(after, signal.SIGKILL), status=None, **how)
        assert done.returncode not in (0, None), done.stderr

    def finish(self, *flags, **how):
        """Returns the report, once the result is seen to be that of a job without a checkpoint."""
        self.run(*flags, **how)
        return self.check()

    def check(self):
        rowgemm(*self.words, "-o", self.folder / "unbroken.h5")
        assert bits(self.output) == bits(self.folder / "unbroken.h5")
        assert not self.checkpoint.exists()
        report = json.loads((self.folder / "report.json").read_text())
        assert report["nnz"] == read_binsparse(self.output).nnz
        return report

    def segments(self):
        return sorted(self.checkpoint.glob(SEGMENTS + "*"))

    def files(self):
        return {path.name: path.read_bytes() for path in self.checkpoint.iterdir()}


def records(path):
    """The position, first row and rows of each whole record, by the format in docs/resume.md."""
    data, at = path.read_bytes(), 0
    while at + 64 <= len(data):
        _, first, rows, nnz, column, value, body, head = struct.unpack_from("<8q", data, at)
        end = at + 64 + 8 * (rows + 1) + nnz * (column + value)
        if end > len(data):
            return
        assert (head, body) == (zlib.crc32(data[at : at + 56]), zlib.crc32(data[at + 64 : end]))
        yield at, first, rows
        at = end


def rows_saved(task):
    return sum(rows for path in task.segments() for _, _, rows in records(path))


@on(Setting("cpu", "mpi", 3), Setting("gpu", "mpi", 3), Setting("gpu", "nccl", 2))
def test_a_job_killed_at_random_moments_ends_with_the_same_bits(setting, stop, tmp_path):
    """Half the kills tear a write, and half come from a timer. Each job has other ranks."""
    rng, task, saved = random.Random(16), Task(tmp_path, setting=setting), []
    tight = "8M" if setting.backend == "cpu" else "64M"
    for attempt in range(13):
        ranks = rng.choice([1, 1, 1, *range(2, setting.ranks + 1)])
        after = rng.randrange(RESULT_BYTES // ranks * (attempt + 4) // 32)
        env = stop(after, signal.SIGKILL, str(tmp_path), rng.choice([0, rng.randrange(1, 3000)]))
        flags = ["--checkpoint-every", rng.choice([0, 300]), "--memory", rng.choice([tight, "1G"])]
        if attempt == 12:
            env = {}
        before = rows_saved(task)
        saved.append(before)
        done = task.run(*flags, "--verify", ranks=ranks, env=env, status=None)
        if done.returncode == 0:
            break
        assert done.returncode is not None
        # The launcher signals the ranks that are left, and MPI may miss the dead one first.
        assert not re.search("damaged|error: (?!interrupted|MPI|NCCL)", done.stderr), done.stderr
        assert rows_saved(task) >= before or task.output.exists()
    assert len(saved) > 5
    assert task.check()["rows_resumed"] == before
    assert max(saved) > 0
    assert not list(tmp_path.glob(".C.h5*[0-9a-f].part"))


@pytest.mark.parametrize(("name", "ranks"), [("USR1", 1), ("TERM", 1), ("USR1", 2)])
def test_a_signal_saves_and_has_a_status_of_its_own(name, ranks, stop, tmp_path):
    task, log = Task(tmp_path), tmp_path / "syncs"
    task.output.write_text("precious")
    env = {**stop(20000, signal.Signals[f"SIG{name}"]), "SYNC_LOG": str(log)}
    done = task.run("--memory", "3M", ranks=ranks, env=env, status=SAVED)
    assert only_error(done).endswith(f"go on from checkpoint {task.checkpoint}")
    assert task.output.read_text() == "precious"
    synced = dict(line.split() for line in log.read_text().splitlines())
    assert synced == {path.name: str(path.stat().st_size) for path in task.segments()}
    saved = rows_saved(task)
    assert 0 < saved < ROWS
    assert task.finish(ranks=3 - ranks)["rows_resumed"] == saved


@on(Setting("cpu"), Setting("gpu"))
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, SAVED), (None, 1)])
@pytest.mark.parametrize("every", [0, 300])
def test_a_failing_output_loses_the_last_round_at_most(
    setting, sent, status, every, stop, tmp_path
):
    task, flags = Task(tmp_path, setting=setting), ["--checkpoint-every", every]
    task.run(*flags, env=stop(RESULT_BYTES // 2, sent, inside=".C.h5"), status=status)
    saved = rows_saved(task)
    assert saved == ROWS if every == 0 else 0 < saved < ROWS
    assert task.finish(*flags)["rows_resumed"] == saved


@on(Setting("cpu", "mpi", 1), Setting("cpu", "mpi", 2))
def test_the_last_round_is_written_once_however_many_its_batches(setting, stop, tmp_path):
    """The checkpoint's disk has room for a quarter of the result."""
    env = stop(RESULT_BYTES // 4 // setting.ranks)
    assert Task(tmp_path).finish("--memory", "4M", ranks=setting.ranks, env=env)["batches"] > 3


def test_rows_are_synced_while_the_job_runs(stop, tmp_path):
    task, log = Task(tmp_path, *[f"gen:uniform,n={5 * ROWS},degree=20"] * 2), tmp_path / "syncs"
    env = {**stop(1 << 60), "SYNC_LOG": str(log)}
    task.run(env=env)
    assert not log.exists()
    task.run("--checkpoint-every", 0, env=env)
    assert log.read_text().startswith(SEGMENTS)


@pytest.mark.parametrize("inside", [SEGMENTS, "rowgemm-lock", "rowgemm-checkpoint"])
def test_a_full_disk_is_named_and_loses_nothing(inside, stop, tmp_path):
    task = Task(tmp_path)
    task.output.write_text("precious")
    ranks, room = (2, RESULT_BYTES // 4) if inside == SEGMENTS else (1, 10)
    done = task.run("--checkpoint-every", 0, ranks=ranks, env=stop(room, inside=inside), status=1)
    assert only_error(done).startswith(f"checkpoint {task.checkpoint}: cannot write: No space")
    assert task.output.read_text() == "precious"
    saved = rows_saved(task)
    assert task.finish()["rows_resumed"] == saved
    assert (saved > 0) == (inside == SEGMENTS)


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 4
    path.write_bytes(data)


def test_damaged_rows_are_computed_again_and_no_others(stop, tmp_path):
    task = Task(tmp_path)
    task.run("--checkpoint-every", 0, ranks=3, env=stop(100, inside=".C.h5"), status=1)
    assert rows_saved(task) == ROWS
    body, head, cut = task.segments()
    at, _, lost = list(records(body))[-2]
    flip(body, at + 64 + 8 * lost + 100)
    at, _, rows = list(records(head))[-1]
    flip(head, at + 17)
    lost += rows + list(records(cut))[-1][2]
    os.truncate(cut, cut.stat().st_size - 1)
    (task.checkpoint / f"{SEGMENTS}0.{ROWS}.1").write_bytes(bytes(4096))
    report = task.finish("--verify", ranks=2)
    assert report["rows_resumed"] == ROWS - lost
    assert ["damaged rows" in warning for warning in report["warnings"]] == [True]


def test_another_product_is_refused_and_the_same_one_is_known_by_its_contents(stop, tmp_path):
    rng = np.random.default_rng(1)
    a = random_matrix(rng, 300, 300, 0.05)
    changed, moved = a.copy(), a.copy()
    changed.data[-1] = np.nextafter(changed.data[-1], 9)
    moved.data[:2] = a.data[1::-1]
    for name, matrix in {"a": a, "copy": a, "changed": changed, "moved": moved}.items():
        write_binsparse(tmp_path / f"{name}.h5", matrix)
    task = Task(tmp_path, tmp_path / "a.h5", tmp_path / "a.h5", "--drop", "1e-3")
    task.kill(stop, 100000, "--checkpoint-every", 0)
    files, drop = task.files(), ["--drop", "0.001"]
    common = ["--checkpoint", task.checkpoint, "-o", "C.mtx", "--backend", "cpu", "--reproducible"]
    for words, named in [
        (["a.h5", "changed.h5", *drop], "operand 2 was"),
        (["moved.h5", "a.h5", *drop], "operand 1 was"),
        (["a.h5", "a.h5", "a.h5", *drop], "operand 3 was not given"),
        (["a.h5", "a.h5", *drop, "--mask", "a.h5"], "mask was not given"),
        (["a.h5", "a.h5"], "drop was 0.001, and is now not given"),
        (["a.h5", "a.h5", *drop, "--type", "f32"], 'type was "f64", and is now "f32"'),
    ]:
        done = rowgemm("multiply", *words, *common, cwd=tmp_path, status=2)
        assert f"another product: {named}" in only_error(done)
        assert task.files() == files
    words = ["copy.h5", "a.h5", *drop, "--semiring", "plus-times", "--partition", "nnz"]
    done = rowgemm("multiply", *words, *common, cwd=tmp_path, ranks=2)
    assert "rows from the checkpoint" in done.stdout


def mix(hash, word):
    x = (hash * 0x9E3779B97F4A7C15 + word) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def write_version_1(folder, a, row, version=1, **options):
    """A checkpoint of a * a, from docs/resume.md alone, in which row 1 is `row`."""
    entries, total = a.tocoo(), 0
    for i, j, value in zip(entries.row.tolist(), entries.col.tolist(), entries.data):
        low, high = struct.unpack("<2I", struct.pack("<d", value))
        total += mix(mix(mix(mix(1, i), j), low), high)
    digest = f"{a.shape[0]} x {a.shape[1]} f64, {a.nnz} entries, hash {total % 2**64:016x}"
    product = {"operand 1": digest, "operand 2": digest, "type": "f64", **options}
    folder.mkdir(parents=True)
    manifest = {"format_version": version, "id": 7, "product": product}
    (folder / "rowgemm-checkpoint.json").write_text(json.dumps(manifest))
    body = struct.pack(f"<2q{len(row)}i{len(row)}d", 0, len(row), *row, *row.values())
    head = struct.pack("<7q", 7, 1, 1, len(row), 4, 8, zlib.crc32(body))
    (folder / f"{SEGMENTS}1.3.5").write_bytes(head + struct.pack("<q", zlib.crc32(head)) + body)


SMALL = sp.csr_matrix([[1.0, 2, 0], [0, 3, 0], [4, 0, 5]])


@on(Setting("cpu", "mpi", 1), Setting("cpu", "mpi", 2))
def test_version_1_is_read_and_each_option_that_changes_the_result_counts(setting, tmp_path):
    changes = {"semiring": "min-plus", "top-k": 2, "at-least": 1, "part": "lower", "power": 2}
    changes |= {"normalize": "max", "no-diagonal": True, "reproducible": True, "drop": 0}
    changes |= {"transpose-a": True, "transpose-b": True}
    jobs = {name: {name: value} for name, value in changes.items()}
    jobs |= {"same": {}, "wrong": {"verify": True}, "later": {}, "garbled": {}, "foreign": {}}
    for name in jobs:
        write_version_1(tmp_path / name, SMALL, {2: 42.0}, version=1 + (name == "later"))
    write_version_1(tmp_path / "keep", SMALL, {}, **{"top-k": 1})
    jobs |= {"keep": {"top-k": 1, "keep": "smallest"}, "outer": {"algorithm": "outer"}}
    jobs["outer"]["transpose-a"] = True
    (tmp_path / "garbled/rowgemm-checkpoint.json").write_text('{"format_ver')
    (tmp_path / "foreign/rowgemm-checkpoint.json").unlink()
    (tmp_path / "same/notes.txt").write_text("mine")
    (tmp_path / "file").touch()
    jobs["file"] = {}
    results = run(
        setting,
        [
            Job(name, [SMALL, SMALL], {**how, "checkpoint": str(tmp_path / name)}, via="file")
            for name, how in jobs.items()
        ],
    )
    for name in [*changes, "keep"]:
        assert f"another product: {name} was not given" in results[name].message
    assert results["same"].matrix.toarray().tolist() == [[1, 8, 0], [0, 0, 42], [24, 8, 25]]
    assert [path.name for path in (tmp_path / "same").iterdir()] == ["notes.txt"]
    assert (results["foreign"].matrix != SMALL @ SMALL).nnz == 0
    assert results["wrong"].status == Status.WRONG_RESULT
    assert re.search("row 1.*remove checkpoint", results["wrong"].message)
    assert "format version 2" in results["later"].message
    assert "is damaged; remove the folder" in results["garbled"].message
    assert "needs the algorithm fetch" in results["outer"].message
    assert "Not a directory" in results["file"].message


@on(
    *(Setting("cpu", "mpi", ranks) for ranks in (1, 3)),
    Setting("gpu", "mpi", 2),
    Setting("cusparse", "mpi", 2),
)
def test_every_kind_of_product_goes_through_a_checkpoint(setting, tmp_path):
    rng = np.random.default_rng(2)
    a, mask = random_matrix(rng, 400, 400, 0.03), random_matrix(rng, 400, 400, 0.3)
    empty = sp.csr_matrix((2, 400))
    jobs = []
    for every in (0, 300):
        kinds = [
            Job("plain", [a, a]),
            Job("chain", [a, a, a], {"transpose-a": True, "memory": "600K"}),
            Job("empty", [empty, a]),
            Job("wide", [a, a], limits={"narrow_columns": 100}),
            Job("top", [a, a], {"top-k": 3, "no-diagonal": True}),
            Job("c128", [random_matrix(rng, 90, 400, 0.02, "c128"), a]),
            Job("f32", [a, a], {"type": "f32"}),
        ]
        if setting.backend != "cusparse":
            kinds.append(Job("mask", [a, a], {"complement": True}, mask=mask))
            kinds.append(Job("bool", [a, a], {"semiring": "or-and"}))
        for job in kinds:
            job.name, job.via = f"{job.name} {every}", "file"
            job.options |= {"checkpoint": str(tmp_path / "c"), "checkpoint-every": every}
            job.options |= {"verify": True}
            if setting.backend != "cpu":
                job.options.pop("memory", None)
        jobs += kinds
    check(setting, jobs)
    assert not list(tmp_path.iterdir())


def test_scaling_vectors_are_part_of_the_product(tmp_path):
    ones, jobs = sp.csr_matrix(np.ones((3, 1))), []
    for side in ("rows", "cols"):
        write_version_1(tmp_path / side, SMALL, {})
        options, call = {"checkpoint": str(tmp_path / side)}, {"name": "product_set_scaling"}
        jobs.append(Job(side, [SMALL, SMALL, ones], options, via="file", call={**call, side: 2}))
    results = run(Setting(), jobs)
    assert 'row scaling was not given, and is now "3 x 1 f64' in results["rows"].message
    assert "column scaling was not given" in results["cols"].message


def wait_until(ready):
    deadline = time.monotonic() + 60
    while not ready():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_two_jobs_never_share_a_checkpoint(tmp_path):
    """The first waits for a reader of its output."""
    task, pipe = Task(tmp_path), tmp_path / "pipe"
    os.mkfifo(pipe)
    line = [*task.words, "--checkpoint", task.checkpoint, "-o", pipe]
    with started("rowgemm", *line, env={"TMPDIR": str(tmp_path)}) as first:
        wait_until(task.segments)
        done = task.run(status=2)
        assert f"another job is using it, as process {first.pid} on" in only_error(done)
        assert pipe.read_bytes().startswith(b"\x89HDF")
        assert first.wait(60) == 0
    assert not task.checkpoint.exists()


def test_the_lock_of_another_host_holds_only_while_it_is_touched(stop, tmp_path):
    task = Task(tmp_path)
    task.kill(stop, 50000)
    lock, finished = task.checkpoint / "rowgemm-lock.1", threading.Event()
    holder = json.loads(lock.read_text()) | {"host": "far", "machine": "another"}
    lock.write_text(json.dumps(holder))

    def beat():
        while not finished.wait(0.05):
            os.utime(lock)

    threading.Thread(target=beat).start()
    try:
        assert " on far;" in only_error(task.run(status=2))
    finally:
        finished.set()
    lock.write_text(json.dumps(holder | {"patience": 0.3}))
    assert task.finish()["rows_resumed"] > 0


def test_a_job_that_stood_still_leaves_the_checkpoint_to_its_successor(tmp_path):
    task, pipe = Task(tmp_path), tmp_path / "pipe"
    os.mkfifo(pipe)
    line = [*task.words, "--checkpoint", task.checkpoint, "-o", pipe]
    with started("rowgemm", *line, env={"TMPDIR": str(tmp_path)}) as first:
        wait_until(task.segments)
        lock = task.checkpoint / "rowgemm-lock.1"
        (task.checkpoint / "rowgemm-lock.2").write_text("{}")
        for _ in range(2):
            touched = lock.stat().st_mtime_ns
            wait_until(lambda: lock.stat().st_mtime_ns != touched or first.poll())  # noqa: B023
        with subprocess.Popen(["cat", pipe], stdout=subprocess.DEVNULL) as reader:
            first.wait(60)
            reader.kill()
    assert task.segments()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--checkpoint", "c"], "--checkpoint needs --output"),
        (["--checkpoint-every", "5"], "--checkpoint-every needs --checkpoint"),
        (["--checkpoint", "c", "-o", "C.h5", "--repeat", "2"], "takes no --checkpoint"),
        (["--checkpoint", "c", "--checkpoint-every", "-1"], "0 or more"),
    ],
)
def test_usage(flags, message, tmp_path):
    assert message in only_error(rowgemm("multiply", A, A, *flags, cwd=tmp_path, status=2))
    assert not list(tmp_path.iterdir())
