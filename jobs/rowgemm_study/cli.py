"""The command line of rowgemm-study."""

from __future__ import annotations

import argparse
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from . import launchers, predict, study, sweep, table

# A picture grows by a panel or a legend's entry for each pair, and is drawn whole in memory.
MAX_PLOTTED = 200

EXAMPLES = """examples:
  rowgemm-study run configs/studies/strong.json --launcher sbatch --dry-run
  rowgemm-study run configs/studies/laptop.json --launcher-args='--bind-to none'
  rowgemm-study report results/laptop
  rowgemm-study report results/weak --machine configs/machines/h100.json

exit status: 0 done; 1 a point failed; 2 bad usage or input"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rowgemm-study",
        description="Runs a scaling study of rowgemm, and plots it.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser("run", help="run the points not yet finished", allow_abbrev=False)
    run.add_argument("study", type=Path, metavar="STUDY.json")
    run.add_argument(
        "--launcher", choices=launchers.NAMES, default="mpirun", help="default: mpirun"
    )
    run.add_argument(
        "--launcher-args",
        type=shlex.split,
        default=[],
        metavar="WORDS",
        help="further options for the launcher, as in --launcher-args='--time=10 --exclusive'",
    )
    run.add_argument("--results", type=Path, metavar="DIR", help="default: results/STUDY")
    run.add_argument("--rowgemm", metavar="PATH", help="default: the one beside this tool")
    run.add_argument("--dry-run", action="store_true", help="print the commands; change nothing")
    run.add_argument("--wait", action="store_true", help="wait for submitted jobs to end")

    report = commands.add_parser("report", help="write a CSV file and plots", allow_abbrev=False)
    report.add_argument(
        "results", type=Path, metavar="DIR", help="or STUDY.json, to mean results/STUDY"
    )
    report.add_argument(
        "--machine", type=Path, metavar="FILE", help="also draw what rowgemm estimate predicts"
    )
    report.add_argument("--rowgemm", metavar="PATH", help="default: the one beside this tool")
    return parser


def _default_results(study_file: Path) -> Path:
    return Path("results") / study_file.stem


def _run(arguments: argparse.Namespace) -> int:
    loaded = study.load(arguments.study)
    results = arguments.results or _default_results(arguments.study)
    command = launchers.find_command(arguments.rowgemm)
    launcher = launchers.Launcher(arguments.launcher, arguments.launcher_args, command)
    if arguments.dry_run:
        sweep.dry_run(loaded, results, launcher)
        return 0
    return 0 if sweep.run(loaded, results, launcher, arguments.wait) else 1


def _report(arguments: argparse.Namespace) -> int:
    results, study_file = arguments.results, arguments.results / "study.json"
    if results.is_file():
        results = _default_results(results)
        ran = (results / "study.json").is_file()
        study_file = arguments.results if arguments.machine and not ran else results / "study.json"
    if not study_file.is_file():
        raise study.StudyError(f"{results} holds no study: `rowgemm-study run` comes first")
    loaded = study.load(study_file)
    rows = table.collect(loaded, results)
    if not rows and not arguments.machine:
        raise study.StudyError(f"no point in {results} has finished")
    if rows:
        table.write_csv([table.record_of(row) for row in rows], results / "results.csv")
        print(table.summary(rows, len(loaded.points)))
        print(f"Wrote {results / 'results.csv'}")
    predictions = []
    if arguments.machine:
        command = launchers.find_command(arguments.rowgemm)
        predictions = predict.collect(loaded, command, arguments.machine)
        results.mkdir(parents=True, exist_ok=True)
        table.write_csv([asdict(item) for item in predictions], results / "predicted.csv")
        print(f"Wrote {results / 'predicted.csv'}")
    pairs = {(r.case, r.variant) for r in rows} | {(p.case, p.variant) for p in predictions}
    if len(pairs) > MAX_PLOTTED:
        print(f"No plots: they hold at most {MAX_PLOTTED} pairs of a case and a variant")
        return 0
    try:
        # Here, so that running a study needs nothing but Python.
        from . import plots
    except ImportError as error:
        raise study.StudyError(
            f"the plots need Matplotlib: pip install matplotlib ({error})"
        ) from None
    names = plots.write_all(rows, predictions, loaded.kind, results)
    if names:
        print(f"Wrote {results}/{{{','.join(names)}}}.{{pdf,png}}")
    return 0


def main() -> int:
    arguments = _parser().parse_args()
    try:
        return _run(arguments) if arguments.command == "run" else _report(arguments)
    except study.StudyError as error:
        print(f"rowgemm-study: {error}", file=sys.stderr)
    except OSError as error:
        print(f"rowgemm-study: {error.filename}: {error.strerror}", file=sys.stderr)
    except KeyboardInterrupt:
        print("\nrowgemm-study: interrupted; the same command resumes", file=sys.stderr)
        return 130
    return 2
