"""neighbors and cluster."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _anndata, _options
from ._call import Call, made_by
from ._files import Name
from ._library import StepCallback, c, check, raw


def neighbors(
    x: Any,
    y: Any = None,
    *,
    k: int | None = None,
    metric: str = "cosine",
    use_rep: str | None = None,
    comm: Any = None,
    **options: Any,
) -> Any:
    """The similarities of each row of `x` to the `k` rows of `y` that are most like it.

    Without `y` they are the other rows of `x`. `metric` is "cosine", "dot" or "jaccard", and
    `at_least` sets a threshold. Rows that share no column are never listed. The operands are as for
    `matmul`, or dense. The result is CSR of their kind.

    An AnnData stands for its X, or its `obsm[use_rep]`. Given alone, it is also filled in as by
    scanpy's `pp.neighbors`.
    """
    options = {"top_k": k, **options, "metric": metric}
    anndata = sys.modules.get("anndata")
    annotated = anndata.AnnData if anndata else ()
    cells = x if isinstance(x, annotated) and y is None else None
    operands = [x, y]

    def check_arguments() -> None:
        if x is None or options["top_k"] is None or k not in (None, options["top_k"]):
            raise TypeError("neighbors needs a matrix, and one k=, the number of neighbours")
        if cells is not None and comm is not None:
            raise TypeError("an AnnData cannot be filled in across ranks; pass its X")
        operands[:] = _anndata.rows_of(operands, annotated, use_rep)

    known = _options.NEIGHBORS
    call = Call(operands, comm, options, known, may_be_dense=True, check=check_arguments)
    found = call.run(lambda: call.result(made_by(c.rowgemm_neighbors, *call.lend(), call.options)))
    if cells is not None:
        _anndata.fill_in(cells, found, int(options["top_k"]), metric, use_rep)
    return found


class ClusterStep(NamedTuple):
    number: int  # from 1
    nnz: int  # that pruning kept
    rows_recovered: int
    rows_moving: int  # that have yet to converge


def cluster(
    graph: Any,
    *,
    output: Name | None = None,
    progress: Callable[[ClusterStep], object] | None = None,
    comm: Any = None,
    **options: Any,
) -> Any:
    """Markov clustering. Returns an array of each vertex's cluster, where 0 is the largest.

    `graph` is as an operand of `matmul`, and is taken as undirected. `output` also gets a line of
    names for each cluster. `progress` is called after each step. The options are the command's
    flags, such as `inflation=1.4`.
    """

    def check_arguments() -> None:
        if graph is None:
            raise TypeError("cluster needs a graph")
        path = raw(os.fsdecode(output or ""))
        named = isinstance(graph, (str, os.PathLike))
        if named and c.rowgemm_name_is_file(raw(os.fsdecode(graph)), path):
            raise ValueError(f"{output}: the output is also an input")

    options = {"repeated_edges": "max", **options}
    call = Call([graph], comm, options, _options.CLUSTER, check=check_arguments)
    raised: list[BaseException] = []

    def watch(_: object, step: Any) -> None:
        try:
            if progress:
                progress(ClusterStep(*(getattr(step[0], name) for name in ClusterStep._fields)))
        except BaseException as error:  # it cannot pass through C
            raised.append(error)
            c.rowgemm_interrupt(call.context)

    def work() -> Any:
        (matrix,) = call.lend()
        writing = call.options.changed(format="clusters")
        if output:
            check(c.rowgemm_check_output(call.context, raw(os.fsdecode(output)), writing))
        clusters = made_by(c.rowgemm_cluster, matrix, call.options, StepCallback(watch), None)
        if output:
            check(c.rowgemm_matrix_write(clusters, raw(os.fsdecode(output)), writing))
        rows = c.rowgemm_matrix_block(matrix).rows
        own_rows = _options.options_of({"local_rows": rows}, ("local_rows",))
        return call.arrays_of(made_by(c.rowgemm_transpose, clusters, own_rows)).columns

    try:
        return call.run(work)
    except KeyboardInterrupt:
        if raised:
            raise raised[0] from None
        raise
