"""Runs or submits the points of a study that have not finished."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from .launchers import Launcher
from .study import Point, Study, StudyError

LONGEST_POLL_SECONDS = 30.0


def _queued_jobs() -> set[str]:
    listing = subprocess.run(
        ["squeue", "--noheader", f"--user={os.getuid()}", "--format=%i"],
        capture_output=True,
        text=True,
    )
    if listing.returncode != 0:
        raise StudyError(
            f"squeue failed, so I cannot tell what is queued: {listing.stderr.strip()}"
        )
    return set(listing.stdout.split())


def _in_queue(points: list[Point], results: Path) -> list[Point]:
    submitted = [point for point in points if point.file(results, ".job").exists()]
    if not (submitted and shutil.which("squeue")):
        return []
    queued = _queued_jobs()
    return [p for p in submitted if p.file(results, ".job").read_text().strip() in queued]


def _finished(point: Point, results: Path) -> bool:
    """A run on another number of ranks is not this point."""
    return (point.report(results) or {}).get("ranks") == point.ranks


def _start(point: Point, results: Path, launcher: Launcher) -> str:
    """Runs the point, or submits it. Returns what came of that."""
    point.file(results, ".config.json").write_text(json.dumps(point.config, indent=2) + "\n")
    line = launcher.line(point, results)
    environment = os.environ | {"ROWGEMM": launcher.command}
    if launcher.name == "sbatch":
        done = subprocess.run(line, env=environment, stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            return "not submitted"
        job = done.stdout.strip().split(";")[0]
        point.file(results, ".job").write_text(job + "\n")
        return f"submitted as job {job}"
    with point.file(results, ".log").open("wb") as log:
        status = subprocess.call(
            line, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    if status != 0:
        point.file(results, ".json").unlink(missing_ok=True)
    report = point.report(results)
    if report and _finished(point, results):
        return f"{report['multiply_seconds']:.4g} s"
    return f"failed with status {status}" if status else "failed"


def _wait(points: list[Point], results: Path) -> None:
    pause = 0.5
    while _in_queue(points, results):
        time.sleep(pause)
        pause = min(1.2 * pause, LONGEST_POLL_SECONDS)


def _explain_failure(point: Point, results: Path) -> None:
    log = point.file(results, ".log")
    if not log.exists():
        print(f"{point.title} did not start", file=sys.stderr)
        return
    lines = [line for line in log.read_text(errors="replace").splitlines() if line.strip("- ")]
    causes = [line for line in lines if "rowgemm: error: " in line][:1] or lines[:3]
    if launch_errors := [n for n, line in enumerate(lines) if line.startswith("launch: error: ")]:
        causes = lines[launch_errors[0] :]
    elif report := point.report(results):
        causes = [f"it ran on {report.get('ranks')} rank(s): check the launcher and its options"]
    print(f"{point.title} failed; see {log}", *causes, sep="\n    ", file=sys.stderr)


def _to_start(study: Study, results: Path) -> list[Point]:
    # The queue comes first: a job that ends between the two looks must not be started again.
    queued = {id(point) for point in _in_queue(study.points, results)}
    return [p for p in study.points if id(p) not in queued and not _finished(p, results)]


def dry_run(study: Study, results: Path, launcher: Launcher) -> None:
    points = _to_start(study, results)
    for point in points:
        print(f"# {json.dumps(point.title)}: {json.dumps(point.config)}")
        print(shlex.join(launcher.line(point, results)))
    print(f"# {len(points)} of {len(study.points)} points to run")


def run(study: Study, results: Path, launcher: Launcher, wait: bool) -> bool:
    """Goes on past a failed point. Returns whether none failed."""
    if not shutil.which(launcher.name):
        raise StudyError(
            f"{launcher.name} is not on PATH; load its module or use another --launcher"
        )
    points = _to_start(study, results)
    launcher.refuse_separate_copies(points)
    (results / "points").mkdir(parents=True, exist_ok=True)
    (results / "study.json").write_bytes(study.source)
    for number, point in enumerate(points, 1):
        print(f"[{number}/{len(points)}] {point.title}: ", end="", flush=True)
        print(_start(point, results, launcher), flush=True)
    if wait:
        _wait(study.points, results)

    failed = _to_start(study, results)
    finished = sum(_finished(point, results) for point in study.points)
    for point in failed:
        _explain_failure(point, results)
    queued = len(study.points) - finished - len(failed)
    print(f"{finished} finished, {queued} queued, {len(failed)} failed, in {results}")
    return not failed
