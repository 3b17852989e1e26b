"""Times the Python package's matmul, from the caller's matrices to a result of their kind.

On the CPU it is beside SciPy's @ with sorted indices. With --backend gpu it is beside CuPy's @ and
beside the C calls that do the same with the same arrays: lend them, multiply, and destroy the
handles. `beside_multiply_ms` is all that the Python call takes beyond multiply_seconds, so it has
the library's check of the arrays too.
"""

from __future__ import annotations

import ctypes
import functools
import statistics
import sys
from collections.abc import Callable
from typing import Any

import cases
import harness
from harness import Case, Record

LEAST_RATIO = {"cpu": 2, "gpu": 5}  # in geometric mean
MOST_EXTRA_MS = 0.15


def sorted_product(a: Any, b: Any) -> Any:
    c = a @ b
    c.sort_indices()
    return c


def on_gpu(matrix: Any) -> Any:
    import cupyx.scipy.sparse

    return cupyx.scipy.sparse.csr_matrix(matrix)


def waiting(work: Any) -> Any:
    """CuPy only queues its work. Dropping a result of ours waits for the stream already."""
    c = work()
    sys.modules["cupy"].cuda.get_current_stream().synchronize()
    return c


def c_call(rowgemm: Any, a: Any, b: Any, threads: int | None) -> Callable[[], None]:
    """Its arguments are made beforehand, so Python adds a few microseconds."""
    options = {"backend": "gpu", "threads": threads}
    call = rowgemm._products._begin([a, b], None, None, options)
    c, context = rowgemm._library.c, call.context._as_parameter_
    arrays = list(dict.fromkeys(operand.key for operand in call.operands[:2]))
    handles = [ctypes.c_void_p() for _ in range(len(arrays) + 1)]
    places = [ctypes.byref(handle) for handle in handles]

    def work() -> None:
        status = 0
        for csr, place in zip(arrays, places):
            status |= c.rowgemm_matrix_borrow_csr(context, csr, place)
        status |= c.rowgemm_multiply(handles[0], handles[-2], None, places[-1])
        for handle in handles:
            c.rowgemm_matrix_destroy(handle)
        if status:
            sys.exit(c.rowgemm_message().decode())

    return work


def time_case(rowgemm: Any, case: Case, backend: str, threads: int | None, repeat: int) -> Record:
    a = rowgemm.read(case.a)
    b = a if case.b == case.a else rowgemm.read(case.b)
    if backend == "gpu":
        a, b = (on_gpu(a),) * 2 if b is a else (on_gpu(a), on_gpu(b))
    ours = functools.partial(rowgemm.matmul, a, b, backend=backend, threads=threads)
    theirs = functools.partial(sorted_product, a, b)
    if backend == "gpu":
        theirs = functools.partial(waiting, theirs)
    row: Record = {"case": case.name, "set": case.set}
    row["ms"], row["nnz"] = harness.time_calls(lambda: ours().nnz, repeat)
    if backend == "gpu":
        in_c = c_call(rowgemm, a, b, threads)
        # Many, as a product's own time varies by more than the difference.
        pairs = [
            harness.time_calls(lambda: ours().nnz, 1)[0] - harness.time_calls(in_c, 1)[0]
            for _ in range(8 * repeat + 1)
        ]
        row["extra_ms"] = statistics.median(pairs)
    try:
        row["peer_ms"], row["peer_nnz"] = harness.time_calls(lambda: theirs().nnz, repeat)
    except (MemoryError, RuntimeError) as error:
        print(f"{case.name}: the peer failed: {error}", file=sys.stderr)
    row["ratio"] = harness.ratio(row.get("peer_ms"), row["ms"])
    return row


def main() -> int:
    flags = harness.parser(__doc__)
    cases.add_flags(flags)
    flags.add_argument("--backend", choices=list(LEAST_RATIO), default="cpu")
    flags.add_argument("--threads", type=int, help="default: rowgemm's choice")
    args = flags.parse_args()
    gpu = args.backend == "gpu"
    chosen = cases.find(args, args.backend)
    steps = [step for case in chosen for step in (case.step(), {"variant": "multiply"})]
    c_calls = harness.measure(args, [{"context": {"backend": "gpu"}}, *steps]) if gpu else None

    rowgemm = harness.import_package(args)
    rows = [time_case(rowgemm, case, args.backend, args.threads, args.repeat) for case in chosen]
    errors = list(c_calls.errors) if c_calls else []
    for case, row in zip(chosen, rows):
        if row.pop("peer_nnz", row["nnz"]) != row["nnz"]:
            errors.append(f"{case.name}: the entry counts differ")
        if c_calls and c_calls.of(case, "multiply"):
            row["beside_multiply_ms"] = row["ms"] - c_calls.of(case, "multiply")["ms"]
        if row.get("extra_ms", 0) > MOST_EXTRA_MS:
            errors.append(f"{case.name}: over {MOST_EXTRA_MS} ms more than the C call")
    ratios = [row["ratio"] for row in rows if row["ratio"]]
    if not ratios or statistics.geometric_mean(ratios) < LEAST_RATIO[args.backend]:
        errors.append(f"under {LEAST_RATIO[args.backend]} times the peer")
    means = harness.geometric_means(
        [row for row in rows if row["ratio"]], ["ms", "peer_ms", "ratio"]
    )
    return harness.report(args, rows, means, errors)


if __name__ == "__main__":
    sys.exit(main())
