"""The command line that starts a point under each launcher."""

from __future__ import annotations

import math
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .study import Point, StudyError

JOBS = Path(__file__).resolve().parents[1]
NAMES = ("mpirun", "srun", "sbatch")
SHARING = ("--exclusive", "--oversubscribe", "-s")
PLACING = ("--nodes", "-N", "--ntasks-per-node", "--nodelist", "-w")
TRIAL = "gen:dense,n=1 gen:dense,n=1 --backend=cpu --threads=1 --quiet --report=/dev/stdout"


def find_command(given: str | None) -> str:
    """The command built or installed with this tool, unless the user names another."""
    named = given or os.environ.get("ROWGEMM")
    beside = [f"{JOBS}/../build/rowgemm", f"{JOBS}/../../../bin/rowgemm", "rowgemm"]
    for candidate in [named] if named else beside:
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise StudyError(f"cannot find the command {named or 'rowgemm'}: run make, or give --rowgemm")


def _has_option(words: list[str], names: tuple[str, ...]) -> bool:
    """A short option may have its value attached."""
    return any((w.split("=")[0] if w.startswith("--") else w[:2]) in names for w in words)


def _fewest_nodes(ranks: int, options: list[str]) -> list[str]:
    """Inside an allocation, srun would spread a point's ranks over all of its nodes."""
    nodes = os.environ.get("SLURM_JOB_NUM_NODES", "")
    if not nodes.isdigit() or _has_option(options, PLACING):
        return []
    # Both are like "4(x2),3". An allocation that named no tasks has one for each core.
    tasks = os.environ.get("SLURM_TASKS_PER_NODE") or os.environ.get("SLURM_JOB_CPUS_PER_NODE", "")
    per_node = min((int(n) for n in re.findall(r"(?:^|,)([1-9]\d*)", tasks)), default=1)
    if gpus := re.search(r"(?:^|:)([1-9]\d*)$", os.environ.get("SLURM_GPUS_PER_NODE", "")):
        per_node = int(gpus[1]) if "SLURM_NTASKS" not in os.environ else per_node
    return [f"--nodes={min(math.ceil(ranks / per_node), int(nodes))}"]


@dataclass(frozen=True)
class Launcher:
    name: str
    options: list[str]
    command: str

    def line(self, point: Point, results: Path) -> list[str]:
        """The study's own text travels in the point's JSON file, which no shell reads."""
        arguments = [
            f"--config={point.file(results, '.config.json')}",
            f"--report={point.file(results, '.json')}",
        ]
        if self.name == "sbatch":
            return self._submit(point, results) + arguments
        return [*self._multiply(point.ranks), *arguments]

    def refuse_separate_copies(self, points: list[Point]) -> None:
        """Another MPI's mpirun starts copies of one rank, which would all write the same files.

        jobs/launch does this for Slurm. Any other failure shows in the points' own logs.
        """
        ranks = min((point.ranks for point in points if point.ranks > 1), default=0)
        if self.name != "mpirun" or not ranks:
            return
        line = [*self._multiply(ranks), *TRIAL.split()]
        trial = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True)
        if re.search(rb'"ranks": 1\b', trial.stdout):
            raise StudyError(
                f"{shutil.which('mpirun')} starts separate copies of one rank each, not one job of "
                f"{ranks}: put the mpirun of the MPI that {self.command} was built with on PATH"
            )

    def _multiply(self, ranks: int) -> list[str]:
        if self.name == "srun":
            shape = [f"--ntasks={ranks}", *_fewest_nodes(ranks, self.options)]
            return [f"{JOBS}/launch", *shape, *self.options, "--", "multiply"]
        return ["mpirun", "-n", str(ranks), *self.options, self.command, "multiply"]

    def _submit(self, point: Point, results: Path) -> list[str]:
        backend = point.config.get("backend")
        log = str(point.file(results, ".log"))
        # sbatch expands %j and the like, unless the name has a backslash.
        pattern = log.replace("\\", "\\\\") if "\\" in log else log.replace("%", "%%")
        return [
            f"{JOBS}/submit",
            f"--ranks={point.ranks}",
            "--parsable",
            f"--job-name={point.file(results, '').name}",
            f"--output={pattern}",
            *([] if _has_option(self.options, SHARING) else ["--exclusive"]),
            *self.options,
            "cpu.sbatch" if backend == "cpu" else "many-nodes.sbatch",
            *([f"--backend={backend}"] if backend else []),
        ]
