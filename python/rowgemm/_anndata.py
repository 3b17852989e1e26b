"""Reads and fills in an AnnData where scanpy does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse


def rows_of(operands: Sequence[Any], annotated: Any, use_rep: str | None) -> list[Any]:
    """Replaces each operand of the class `annotated` by its matrix."""
    cells: list[Any] = [each for each in operands if isinstance(each, annotated)]
    whole = use_rep in (None, "X")
    if not whole and not cells:
        raise TypeError("use_rep needs an AnnData")
    if whole and len(cells) == 2 and not cells[0].var_names.equals(cells[1].var_names):
        raise ValueError("the two AnnData have different var_names, or have them in another order")

    def rows(each: Any) -> Any:
        matrix = each.X if whole else each.obsm[use_rep]
        if matrix is None:
            raise ValueError("an AnnData has no X; name an entry of its obsm with use_rep")
        if hasattr(matrix, "to_memory"):  # sparse, and backed by a file
            return matrix.to_memory()
        in_memory = hasattr(matrix, "tocsr") or hasattr(matrix, "device")
        return matrix if in_memory else np.asarray(matrix)

    return [rows(each) if isinstance(each, annotated) else each for each in operands]


def fill_in(cells: Any, similarities: Any, k: int, metric: str, use_rep: str | None) -> None:
    """Two cells are connected by 1 if each lists the other, and by 0.5 if one does."""
    on_host = similarities.get() if hasattr(similarities, "get") else similarities
    distances = scipy.sparse.csr_matrix(
        on_host, dtype=np.result_type(on_host.dtype, "f4"), copy=True
    )
    halves = distances.astype(np.float32)
    halves.data[:] = 0.5
    nearest = distances.data.max(initial=0) if metric == "dot" else 1
    distances.data = np.maximum(nearest - distances.data, 0)
    cells.obsp["distances"] = distances
    cells.obsp["connectivities"] = (halves + halves.T).tocsr()
    # scanpy counts a cell among its own neighbours, and its UMAP warns of any other method.
    params = {"n_neighbors": k + 1, "method": "umap", "metric": metric, "use_rep": use_rep or "X"}
    keys = {"distances_key": "distances", "connectivities_key": "connectivities"}
    cells.uns["neighbors"] = {**keys, "params": params}
