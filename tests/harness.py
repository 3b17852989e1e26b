"""Runs many jobs in one launch of tests/driver.c, and compares them with reference.py.

@on(*EVERY_SETTING)
def test_example(setting):
    results = check(setting, [Job("square", [a, a], {"top-k": 3}), Job("tall", [b, a])])
    assert results["square"].kernels["hash"] > 0
"""

import json
import os
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Optional

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from launch import launch
from matrices import DTYPES, TYPE_NAMES, read_binsparse, write_binsparse

CONTEXT_OPTIONS = ("backend", "transport", "device", "threads", "timeout")
MAX_CRASHES = 3


class Status(IntEnum):
    OK = 0
    BAD_INPUT = 1
    UNSUPPORTED = 2
    NO_MEMORY = 3
    IO_FAILED = 4
    DEVICE_FAILED = 5
    COMM_FAILED = 6
    INTERRUPTED = 7
    WRONG_RESULT = 8
    CRASHED = -1


@dataclass
class Job:
    """A product or, with one operand, a conversion.

    An operand or mask is a SciPy CSR matrix, a matrix name, or a list with each rank's arguments
    of rowgemm_csr (see csr_block). `via` says how matrices travel:
      "memory"  through rowgemm_matrix_from_csr and rowgemm_matrix_block
      "device"  likewise, from arrays on the GPU
      "file"    through Binsparse files, so that the result need not fit the budget
      "count"   as "memory", but the result is dropped and only the statistics come back
    """

    name: str
    operands: list
    options: dict = field(default_factory=dict)
    mask: Any = None
    via: str = "memory"
    output: Any = None  # a path to write the result to, which is then not read back
    limits: dict = field(default_factory=dict)  # for hook_set_limits of hooks/hooks.h
    shares: Optional[list] = None  # the ranks' shares of each matrix's rows; default equal
    replays: Optional[list] = None  # makes a plan, and multiplies each of these operand lists
    set_values: bool = False  # replays update the planned operands instead of making new ones
    lend: bool = False  # the arrays go through rowgemm_matrix_borrow_csr
    fails: Optional[tuple] = None  # the Status, and a part of the message, that check expects
    call: Optional[dict] = None  # another call and its arguments: see make_call in driver.c
    expected: Optional[tuple] = None  # a matrix and its rounding bound, in place of the reference's


@dataclass
class Result:
    status: Status
    message: str
    matrix: Any = None
    per_rank: list = field(default_factory=list)  # of rowgemm_statistics, as dicts
    backend: str = ""
    transport: str = ""
    replays: list = field(default_factory=list)  # a plan's Results; this one is the last
    warnings: list = field(default_factory=list)
    block_rows: list = field(default_factory=list)  # of each rank

    @property
    def kernels(self):
        """The rows that each kernel took, over all ranks."""
        return sum((Counter(rank["kernels"]) for rank in self.per_rank), Counter())

    def each(self, figure):
        return [rank[figure] for rank in self.per_rank]


def csr_block(matrix, first, last):
    begin, end = matrix.indptr[first], matrix.indptr[last]
    return {
        "rows": int(last - first),
        "cols": int(matrix.shape[1]),
        "type": TYPE_NAMES[matrix.dtype],
        "offsets": matrix.indptr[first : last + 1] - begin,
        "columns": matrix.indices[begin:end],
        "values": matrix.data[begin:end],
    }


def split(matrix, shares):
    starts = np.cumsum([0, *shares]) * matrix.shape[0] // sum(shares)
    return [csr_block(matrix, first, last) for first, last in zip(starts, starts[1:])]


def as_text(options):
    """A list has a value, or None, for each rank."""

    def text(value):
        if isinstance(value, list):
            return [None if each is None else text(each) for each in value]
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {name: text(value) for name, value in options.items()}


class Inputs:
    """The driver's input files."""

    def __init__(self, folder, setting):
        self.folder, self.setting = folder, setting
        self.arrays, self.known = bytearray(), {}

    def block(self, block):
        sizes = {
            "offset_bytes": block["offsets"].itemsize,
            "column_bytes": block["columns"].itemsize,
        }
        described = {**sizes, **block}
        for name in ("offsets", "columns", "values"):
            self.arrays += bytes(16 - len(self.arrays) % 16)
            described[name] = len(self.arrays)
            self.arrays += block[name].tobytes()
        return described

    def matrix(self, matrix, job):
        if isinstance(matrix, (str, Path)):
            return str(matrix)
        key = (id(matrix), job.via == "file", str(job.shares))
        if key in self.known:
            return self.known[key]
        if job.via == "file":
            described = str(write_binsparse(self.folder / f"in{len(self.known)}.h5", matrix))
        else:
            shares = job.shares or [1] * self.setting.ranks
            blocks = matrix if isinstance(matrix, list) else split(matrix, shares)
            described = [self.block(block) for block in blocks]
        return self.known.setdefault(key, described)

    def job(self, job, number):
        options = {"backend": self.setting.backend, "transport": self.setting.transport}
        options = as_text({**options, **job.options})
        limits = {"hosts": self.setting.hosts or 0, **job.limits}
        # A sanitizer sees only the bounds of the pool's arrays.
        if os.environ.get("ROWGEMM_WRAPPER"):
            limits["slotted_bytes"] = 0
        spec = {
            "operands": [self.matrix(matrix, job) for matrix in job.operands],
            "options": options,
            "context": {name: options[name] for name in CONTEXT_OPTIONS if name in options},
            "limits": ",".join(f"{name}={value}" for name, value in limits.items()),
            "device": job.via == "device",
            "lend": job.lend,
            "keep": job.via != "count",
            "set_values": job.set_values,
        }
        if job.mask is not None:
            spec["mask"] = self.matrix(job.mask, job)
        if job.output or job.via == "file":
            spec["output"] = str(job.output or self.folder / f"out{number}.h5")
        if job.call:
            spec["call"] = job.call
        if job.replays:
            spec["replays"] = [[self.matrix(m, job) for m in each] for each in job.replays]
        return spec

    def save(self, jobs):
        """Returns the jobs with their specifications, in an order that needs few contexts."""

        def context(pair):
            return pair[1]["limits"], str(pair[1]["context"])

        pairs = sorted(((job, self.job(job, i)) for i, job in enumerate(jobs)), key=context)
        for before, pair in zip(pairs, pairs[1:]):
            used_up = "fail_allocation" in pair[0].limits
            pair[1]["new_context"] = used_up or context(before) != context(pair)
        (self.folder / "jobs.json").write_text(json.dumps([spec for _, spec in pairs]))
        (self.folder / "inputs.bin").write_bytes(self.arrays)
        return pairs


def read_block(block, data):
    position, arrays = block["position"], []
    stored = 0 if block["type"] == "bool" else block["nnz"]
    counts = (block["rows"] + 1, block["nnz"], block["labels"], stored)
    for dtype, count in zip((np.int64, np.int32, np.int64, DTYPES[block["type"]]), counts):
        arrays.append(np.frombuffer(data, dtype, count, position))
        position += arrays[-1].nbytes
    offsets, columns, labels, values = arrays
    if block["type"] == "bool":
        values = np.ones(block["nnz"], bool)
    return np.diff(offsets), labels[columns] if len(labels) else columns, values


def join_blocks(blocks, data):
    lengths, columns, values = map(np.concatenate, zip(*map(read_block, blocks, data)))
    offsets = np.cumsum(np.concatenate([[0], lengths]))
    matrix = sp.csr_matrix((len(lengths), blocks[0]["cols"]), dtype=values.dtype)
    # Set directly, so that even a malformed result reaches the comparison as it is.
    matrix.data, matrix.indices, matrix.indptr = values, columns.astype(np.int64), offsets
    return matrix


def join_records(records, data):
    """One Result from every rank's record."""
    outcomes = {(r["status"], r["message"], *r["warnings"]) for r in records}
    if len(outcomes) > 1:
        return Result(Status.CRASHED, f"the ranks disagree: {outcomes}")
    first = records[0]
    result = Result(Status(first["status"]), first["message"], warnings=first["warnings"])
    if result.status == Status.OK:
        result.per_rank = [record["statistics"] for record in records]
        result.backend, result.transport = first["backend"], first["transport"]
        if "block" in first:
            result.matrix = join_blocks([record["block"] for record in records], data)
            result.block_rows = [record["block"]["rows"] for record in records]
    return result


def finished_jobs(folder, ranks):
    """The Results of the jobs that every rank finished."""

    def take(name):
        path = folder / name
        content = path.read_bytes() if path.exists() else b""
        path.unlink(missing_ok=True)
        return content

    data = [take(f"{rank}.bin") for rank in range(ranks)]
    lines = [take(f"{rank}.jsonl").split(b"\n")[:-1] for rank in range(ranks)]
    for job in zip(*lines):
        steps = [join_records(step, data) for step in zip(*map(json.loads, job))]
        yield Result(**{**vars(steps[-1]), "replays": steps})


def run(setting, jobs, **how):
    """Each job's Result by its name. A crash costs its own job alone; the rest are run anew."""
    assert len({job.name for job in jobs}) == len(jobs) > 0, "jobs need distinct names"
    results, crashes = [], 0
    with tempfile.TemporaryDirectory(prefix="rowgemm") as name:
        folder = Path(name)
        pairs = Inputs(folder, setting).save(jobs)
        while len(results) < len(jobs) and crashes < MAX_CRASHES:
            how = {"ranks": setting.ranks, "transport": setting.transport, **how}
            done = launch("tests/driver", folder, len(results), **how)
            results += finished_jobs(folder, setting.ranks)
            log = f"exit status {done.returncode}\n{done.stdout[:3000]}\n{done.stderr[:3000]}"
            if len(results) < len(jobs):
                results.append(Result(Status.CRASHED, log))
                crashes += MAX_CRASHES if done.returncode is None else 1
            elif done.returncode != 0:
                # As a sanitizer does for what it found on the way.
                results[-1] = Result(Status.CRASHED, f"after the last job: {log}")
        for (job, spec), result in zip(pairs, results):
            if job.via == "file" and not job.output and result.status == Status.OK:
                result.matrix = read_binsparse(spec["output"])
    results += [Result(Status.CRASHED, "not run")] * (len(jobs) - len(results))
    return {job.name: result for (job, _), result in zip(pairs, results)}


def problem_with(setting, job, operands, result):
    status, part = job.fails or (Status.OK, "")
    if result.status != status or part not in result.message:
        wanted = f" (expected {status.name} with {part!r})" if job.fails else ""
        return f"{result.status.name}: {result.message}{wanted}"
    if job.fails:
        return None
    if result.backend != job.options.get("backend", setting.backend):
        return f"it ran on {result.backend}"
    if setting.ranks > 1 and result.transport != job.options.get("transport", setting.transport):
        return f"it ran over {result.transport}"
    if job.expected:
        return reference.difference(result.matrix, *job.expected)
    if len(operands) == 1:
        expected = reference.canonical(operands[0], job.call == {"name": "transpose"})
        if job.call and "type" in job.options:
            with np.errstate(all="ignore"):
                expected = reference.converted(expected, job.options["type"])
        return reference.difference(result.matrix, expected)
    expected, bound = reference.product(operands, job.mask, job.options)
    if set(result.each("nnz")) != {expected.nnz} and result.matrix is None:
        return f"it counted {result.each('nnz')} entries, not {expected.nnz}"
    return None if result.matrix is None else reference.difference(result.matrix, expected, bound)


def fail_with(problems, count):
    if problems:
        told = [line for line in problems if not line.endswith("not run")]
        pytest.fail("\n".join([f"{len(problems)} of {count} jobs failed:", *told]), pytrace=False)


def check(setting, jobs, **how):
    """As run, but fails the test, naming every job whose result is not the reference's."""
    results, problems = run(setting, jobs, **how), []
    for job in jobs:
        result = results[job.name]
        steps = (job.replays and result.replays) or [result]
        for operands, step in zip(job.replays or [job.operands], steps):
            problem = problem_with(setting, job, operands, step)
            if problem:
                problems.append(f"{job.name} {job.options or ''}: {problem}")
    fail_with(problems, len(jobs))
    return results
