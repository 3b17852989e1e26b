"""The command line that starts a point under each launcher."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .study import Point, StudyError

JOBS = Path(__file__).resolve().parents[1]
NAMES = ("mpirun", "srun", "sbatch")
TRIAL = "gen:dense,n=1 gen:dense,n=1 --backend=cpu --threads=1 --quiet --report=/dev/stdout"


def find_command(given: str | None) -> str:
    """The command built or installed with this tool, unless the user names another."""
    named = given or os.environ.get("ROWGEMM")
    beside = [f"{JOBS}/../build/rowgemm", f"{JOBS}/../../../bin/rowgemm", "rowgemm"]
    for candidate in [named] if named else beside:
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise StudyError(f"cannot find the command {named or 'rowgemm'}: run make, or give --rowgemm")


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
            return [f"{JOBS}/launch", f"--ntasks={ranks}", *self.options, "--", "multiply"]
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
            *self.options,
            "cpu.sbatch" if backend == "cpu" else "many-nodes.sbatch",
            *([f"--backend={backend}"] if backend else []),
        ]
