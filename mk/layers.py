"""Fails on an include that goes against the layers of docs/architecture.md, or round a circle."""

import graphlib
import re
import sys
from pathlib import Path

CORE = ["core/"]
COMM = [*CORE, "dist/comm/"]
MATRIX = [*COMM, "dist/matrix/"]
LIBRARY = [*CORE, "cpu/", "gpu/gpu.h", "gpu/start.h", "dist/", "io/", "diagnostics/", "rowgemm.h"]

# What the files of each folder may include.
LAYERS = {
    "core/": CORE,
    "cpu/": [*CORE, "cpu/"],
    "gpu/": [*CORE, "gpu/"],
    "dist/comm/": COMM,
    "dist/matrix/": MATRIX,
    "dist/multiply/": [*MATRIX, "dist/multiply/"],
    "dist/order/": [*MATRIX, "dist/multiply/", "dist/order/"],
    "io/": [*MATRIX, "io/"],
    "diagnostics/": LIBRARY,
    "api/": [*LIBRARY, "api/"],
    "apps/": ["rowgemm.h", "apps/"],
    "cli/": ["rowgemm.h", "cli/"],
}


def faults(source: Path) -> list[str]:
    """A source file and the header of the same name count as one in a circle."""
    found: list[str] = []
    uses: dict[str, set[str]] = {}
    for path in sorted(source.rglob("*.*")):
        name = path.relative_to(source).as_posix()
        allowed = next((use for folder, use in LAYERS.items() if name.startswith(folder)), None)
        if allowed is None:
            found.append(f"{path}: its folder is in no layer")
            continue
        for quote, header in re.findall(r'(?m)^\s*#\s*include\s*(["<])(.*)[">]', path.read_text()):
            ours = quote == '"' or (source / header).exists()
            if not ours and header != "rowgemm.h":
                continue
            if ".." in header or not header.startswith(tuple(allowed)):
                found.append(f"{path}: may not include {header}")
            user, used = name.rpartition(".")[0], header.rpartition(".")[0]
            uses.setdefault(user, set()).update({used} - {user})
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as circle:
        found.append(f"these include each other: {' -> '.join(reversed(circle.args[1]))}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
