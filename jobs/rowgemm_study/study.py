"""Reads a study file and lists its points."""

from __future__ import annotations

import difflib
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KINDS = ("strong", "weak", "comparison")
SIZE = "{size}"
RANKS = "{ranks}"
MAX_STUDY_BYTES = 1 << 20
MAX_EXPANDED_BYTES = 32 << 20
MAX_POINTS = 10_000
MAX_RANKS = 2**31 - 1
MAX_DIGITS = 100
MAX_NAME_LENGTH = 200


class StudyError(Exception):
    """A mistake that the user can correct."""


@dataclass(frozen=True)
class Point:
    """One run of the command."""

    case: str
    variant: str
    ranks: int
    config: dict[str, Any]

    @property
    def title(self) -> str:
        ranks = f"{self.ranks} rank{'s' if self.ranks > 1 else ''}"
        return ", ".join(filter(None, [self.case, self.variant, ranks]))

    def file(self, results: Path, suffix: str) -> Path:
        """Named by all that defines the point, so an edited study reruns only what changed."""
        identity = json.dumps([self.case, self.variant, self.ranks, self.config], sort_keys=True)
        digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
        words = "-".join(re.findall("[A-Za-z0-9]+", f"{self.case} {self.variant}"))[:60]
        return results / "points" / f"{words or 'case'}-n{self.ranks}-{digest}{suffix}"

    def report(self, results: Path) -> dict[str, Any] | None:
        """None unless the point has finished."""
        try:
            report = json.loads(self.file(results, ".json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return report if isinstance(report, dict) and "multiply_seconds" in report else None


@dataclass(frozen=True)
class Study:
    kind: str
    points: list[Point]
    predicted: list[Point]  # on the rank counts that are never run
    source: bytes


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise StudyError(f'the key "{key}" appears twice')
        result[key] = value
    return result


def _whole_number(digits: str) -> int:
    """Converting takes time that grows as the square of the length."""
    if len(digits) > MAX_DIGITS:
        raise StudyError(f"the number {digits[:20]}... has over {MAX_DIGITS} digits")
    return int(digits)


def _object(value: object, place: str, keys: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise StudyError(f"{place} must be a JSON object")
    for key in value:
        if len(key) > MAX_NAME_LENGTH:
            raise StudyError(
                f'the name "{key[:20]}..." in {place} has over {MAX_NAME_LENGTH} characters'
            )
        if keys and key not in keys:
            nearest = difflib.get_close_matches(key.lower(), keys, n=1, cutoff=0)[0]
            raise StudyError(f'unknown key "{key}" in {place}; the nearest is "{nearest}"')
    return value


def _options(value: object, place: str) -> dict[str, Any]:
    """The command checks their names and values, as it does in any --config file."""
    options = _object(value, place)
    for key in ("operands", "report", "config"):
        if key in options:
            raise StudyError(f'{place} cannot set "{key}": the study does')
    for key, item in options.items():
        if isinstance(item, (list, dict)):
            raise StudyError(f'"{key}" in {place} must be one value, not a list or an object')
    return options


def _rank_counts(value: object, key: str) -> list[int]:
    if not (isinstance(value, list) and value and all(type(n) is int and n > 0 for n in value)):
        raise StudyError(f'"{key}" must be a list of whole numbers from 1, like [1, 2, 4]')
    if value != sorted(set(value)):
        raise StudyError(f'"{key}" must increase')
    if value[-1] > MAX_RANKS:
        raise StudyError(f'"{key}" can be at most {MAX_RANKS}')
    return value


def _all_rank_counts(study: dict[str, Any]) -> list[int]:
    ranks = _rank_counts(study.get("ranks"), "ranks")
    further = _rank_counts(study["predict"], "predict") if "predict" in study else []
    if further and further[0] <= ranks[-1]:
        raise StudyError('"predict" must go on from the last of "ranks"')
    return ranks + further


def _sizes(case: dict[str, Any], place: str, kind: str, count: int) -> list[str]:
    """What {size} stands for at each rank count."""
    grows = any(SIZE in operand for operand in case["operands"])
    if kind != "weak":
        if grows or "sizes" in case:
            raise StudyError(f'{place} has sizes, which only a study of kind "weak" takes')
        return [SIZE] * count
    sizes = case.get("sizes")
    if not (grows and isinstance(sizes, list) and len(sizes) == count):
        raise StudyError(
            f'{place} needs {SIZE} in an operand, and "sizes" with one value for each of the '
            f"{count} rank counts"
        )
    if any(isinstance(size, (list, dict)) for size in sizes):
        raise StudyError(f'the "sizes" of {place} must be numbers or strings')
    return [str(size) for size in sizes]


def _case(name: str, value: object, kind: str, count: int) -> tuple[dict[str, Any], list[str]]:
    """The case's part of the configuration, with {size} still in it, and its sizes."""
    place = f'case "{name}"'
    case = _object(value, place, ("operands", "sizes", "options"))
    operands = case.get("operands")
    if not (isinstance(operands, list) and all(isinstance(item, str) for item in operands)):
        raise StudyError(f'{place} needs "operands", a list of strings')
    if len(operands) < 2:
        raise StudyError(f"{place} needs at least two operands")
    options = _options(case.get("options", {}), f"the options of {place}")
    return options | {"operands": operands}, _sizes(case, place, kind, count)


def _sized(item: object, size: str, ranks: int) -> object:
    if isinstance(item, list):
        return [_sized(operand, size, ranks) for operand in item]
    return item.replace(RANKS, str(ranks)).replace(SIZE, size) if isinstance(item, str) else item


def _points(study: dict[str, Any], kind: str) -> list[Point]:
    """Measures what each point will take before building it."""
    ranks = _all_rank_counts(study)
    common = _options(study.get("options", {}), '"options"')
    variants = _object(study.get("variants", {}), '"variants"') or {"": {}}
    cases = _object(study.get("cases", {}), '"cases"')
    if not cases:
        raise StudyError('"cases" must name at least one case')
    if (count := len(cases) * len(variants) * len(ranks)) > MAX_POINTS:
        raise StudyError(
            f"{len(cases)} case(s), {len(variants)} variant(s) and {len(ranks)} rank count(s) make "
            f"{count} points; a study has at most {MAX_POINTS}"
        )
    points = []
    expanded = 0
    for case, value in cases.items():
        template, sizes = _case(case, value, kind, len(ranks))
        for variant, options in variants.items():
            own = _options(options, f'variant "{variant}"')
            text = json.dumps([case, variant, common, template, own])
            uses = json.dumps(template).count(SIZE)
            for n, size in zip(ranks, sizes):
                expanded += len(text) + uses * len(json.dumps(size))
                if expanded > MAX_EXPANDED_BYTES:
                    raise StudyError(
                        f'at case "{case}" the points\' configurations pass '
                        f"{MAX_EXPANDED_BYTES >> 20} MiB, the most that a study may expand to"
                    )
                sized = {key: _sized(item, size, n) for key, item in template.items()}
                points.append(Point(case, variant, n, common | sized | own))
    return points


def _parse(source: bytes) -> Study:
    if len(source) > MAX_STUDY_BYTES:
        raise StudyError("a study file is at most 1 MiB")
    keys = ("description", "kind", "ranks", "predict", "cases", "variants", "options")
    parsed = json.loads(source, object_pairs_hook=_without_duplicates, parse_int=_whole_number)
    study = _object(parsed, "a study", keys)
    kind = study.get("kind")
    if kind not in KINDS:
        raise StudyError(f'"kind" must be one of {", ".join(KINDS)}')
    points = _points(study, kind)
    last = study["ranks"][-1]
    run = [point for point in points if point.ranks <= last]
    return Study(kind, run, [point for point in points if point.ranks > last], source)


def load(path: Path) -> Study:
    with path.open("rb") as file:
        source = file.read(MAX_STUDY_BYTES + 1)
    try:
        return _parse(source)
    except json.JSONDecodeError as error:
        raise StudyError(
            f"{path}: line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except UnicodeDecodeError as error:
        raise StudyError(f"{path}: byte {error.start} is not valid {error.encoding}") from None
    except RecursionError:
        raise StudyError(f"{path}: the JSON is nested too deeply") from None
    except StudyError as error:
        raise StudyError(f"{path}: {error}") from None
