"""Chooses the cases of a benchmark. As a command, it writes them and prints their folder."""

from __future__ import annotations

import argparse
import math
import os
import sys
from collections.abc import Collection
from pathlib import Path

import harness
from harness import Case

GPU_SIZE, CPU_SIZE, LEAST_SIZE = 1.0, 0.05, 0.001


def add_flags(flags: argparse.ArgumentParser) -> None:
    """For a benchmark, which takes a folder of ready cases or else has them written."""
    ready = "holds NAME.A.h5 and NAME.B.h5 for each case; without it, the cases are generated"
    flags.add_argument("folder", type=Path, nargs="?", help=ready)
    _add_recipe_flags(flags, f"{GPU_SIZE:g} on a GPU and {CPU_SIZE:g} on a CPU")


def _add_recipe_flags(flags: argparse.ArgumentParser, default_size: str) -> None:
    cores = len(os.sched_getaffinity(0))
    flags.add_argument(
        "--only", help="cases, or the sets generated, applications, real; with commas"
    )
    flags.add_argument("--real", type=Path, help="also take each .mtx and .mtx.gz in this folder")
    flags.add_argument("--size", type=float, help=f"scales the rows; default {default_size}")
    flags.add_argument("--seed", type=int, help="default 1")
    flags.add_argument("--jobs", type=int, default=cores, help="cases written at once")


def _chosen(names: Collection[str], only: str | None) -> list[str]:
    words = set(only.split(",")) if only else {*harness.SETS, "real"}
    if unknown := words - {*names, *harness.SETS, "real"}:
        sys.exit(f"--only: there is no case {min(unknown)!r}; there are {', '.join(sorted(names))}")
    return [name for name in names if {name, harness.set_of(name)} & words]


def _real_files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted([*folder.glob("*.mtx"), *folder.glob("*.mtx.gz")]):
        name = path.name.removesuffix(".gz").removesuffix(".mtx")
        if name in files or harness.set_of(name) != "real":
            sys.exit(f"{path}: another case is already named {name}; rename the file")
        files[name] = path
    if not files:
        sys.exit(f"{folder} holds no NAME.mtx or NAME.mtx.gz")
    return files


def _write(args: argparse.Namespace, size: float, folder: Path | None) -> tuple[Path, list[str]]:
    """Returns the folder, by default one in the build folder, and the chosen cases' names."""
    seed = 1 if args.seed is None else args.seed
    if not LEAST_SIZE <= size < math.inf or seed < 0 or args.jobs < 1:
        sys.exit(f"--size must be at least {LEAST_SIZE}, --seed at least 0 and --jobs at least 1")
    if not args.real and "real" in (args.only or "").split(","):
        sys.exit("the set real needs a folder of matrices: REAL=folder, or --real folder")
    files: dict[str, Path | None] = {
        name: None for names in harness.SETS.values() for name in names
    }
    files.update(_real_files(args.real) if args.real else {})
    names = _chosen(files, args.only)
    folder = folder or args.build / "bench" / "cases" / f"size-{size:g}-seed-{seed}"
    try:
        # Here, so that timing ready cases needs nothing but Python.
        import generate
    except ImportError as error:
        sys.exit(f"generating cases needs: pip install numpy scipy h5py ({error})")
    try:
        generate.write_missing(folder, {name: files[name] for name in names}, size, seed, args.jobs)
    except OSError as error:
        sys.exit(f"cannot write the cases to {folder}: {error}")
    return folder, names


def _runs_on_gpu(args: argparse.Namespace, backend: str) -> bool:
    if backend != "auto":
        return backend != "cpu"
    trial = Case("trial", "gen:dense,n=1", "gen:dense,n=1")
    results = harness.measure(
        args, [{"context": {}}, trial.step(), {"variant": "auto"}], quiet=True
    )
    if results.errors:
        sys.exit(f"error: {results.errors[0]}")
    return bool(results.of(trial, "auto")["backend"] != "cpu")


def find(args: argparse.Namespace, backend: str) -> list[Case]:
    """A B that is a link to its A gets the same name, and so is held once."""
    if args.folder:
        if (args.real, args.size, args.seed) != (None, None, None):
            sys.exit(f"--real, --size and --seed do not apply to the ready cases in {args.folder}")
        folder = args.folder
        present = [path.name.removesuffix(".A.h5") for path in folder.glob("*.A.h5")]
        if not (names := present and _chosen(present, args.only)):
            sys.exit(f"{folder} holds no such NAME.A.h5; Matrix Market files go in REAL or --real")
    else:
        size = args.size
        if size is None:
            size = GPU_SIZE if _runs_on_gpu(args, backend) else CPU_SIZE
        folder, names = _write(args, size, None)
        print(f"cases in {folder}")
    cases = [
        Case(name, *(str(file.resolve()) for file in harness.operand_files(folder, name)))
        for name in names
    ]
    return sorted(cases, key=lambda case: (case.set, case.name.lower()))


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("folder", type=Path, nargs="?", help="default: where the benchmarks look")
    flags.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    _add_recipe_flags(flags, f"{GPU_SIZE:g}")
    flags.set_defaults(size=GPU_SIZE)
    args = flags.parse_args()
    print(_write(args, args.size, args.folder)[0])


if __name__ == "__main__":
    main()
