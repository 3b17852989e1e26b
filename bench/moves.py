"""Times the transpose of each case's operands, and P^T A P by one call, on one rank.

On a GPU, "operand_ms" is all of rowgemm_prepare for M^T M, and "of_target" divides it by twice
cuSPARSE's csr2cscEx2 plus 0.1 ms. On the CPU, "of_target" is the time over SciPy's tocsc.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import timeit

import cases
import harness
from harness import Record

GALERKIN = "amg_ap"  # its operands are A and P


def scipy_ms(path: str, repeat: int) -> float:
    # Here, so that a GPU's timings of ready cases need nothing but Python.
    import h5py
    import scipy.sparse as sp

    with h5py.File(path) as file:
        shape = json.loads(file.attrs["binsparse"])["binsparse"]["shape"]
        arrays = tuple(file[name][:] for name in ("values", "indices_1", "pointers_to_1"))
    matrix = sp.csr_matrix(arrays, shape=tuple(shape))
    return 1e3 * statistics.median(timeit.repeat(matrix.tocsc, number=1, repeat=repeat + 1)[1:])


def compared(line: Record, path: str, repeat: int) -> Record:
    if "cusparse_ms" in line:
        return {**line, "of_target": line["operand_ms"] / (2 * line["cusparse_ms"] + 0.1)}
    peer = scipy_ms(path, repeat)
    return {**line, "scipy_ms": peer, "of_target": line["ms"] / peer}


def main() -> int:
    flags = harness.parser(__doc__)
    cases.add_flags(flags)
    flags.add_argument("--backend", default="auto", choices=["auto", "gpu", "cpu"])
    flags.add_argument("--threads", type=int, default=2, help="of the CPU backend")
    args = flags.parse_args()
    chosen = cases.find(args, args.backend)

    matrices = [
        (f"{case.name}.{side}", case.set, path)
        for case in chosen
        for side, path in zip("AB", dict.fromkeys([case.a, case.b]))
    ]
    tasks = [word for _, _, path in matrices for word in ("transpose", path)]
    tasks += [word for c in chosen if c.name == GALERKIN for word in ("galerkin", c.a, c.b)]
    program = (args.build / "bench" / "moves").absolute()
    command = [str(program), args.backend, str(args.threads), str(args.repeat), *tasks]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"{program} ended with status {done.returncode}")
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]

    rows = [
        {"case": name, "set": group, **compared(line, path, args.repeat)}
        for (name, group, path), line in zip(matrices, lines)
    ]
    status = harness.report(args, rows, harness.geometric_means(rows, ["of_target"]), [])
    for line in lines[len(matrices) :]:
        call, left, right = line["call_ms"], line["left_ms"], line["right_ms"]
        print(
            f"P^T A P by one call: {call:.3f} ms, which is {call / left:.2f} times the two "
            f"multiplies of (P^T A) P and {call / right:.2f} times those of P^T (A P)"
        )
    return status


if __name__ == "__main__":
    sys.exit(main())
