"""read and write."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable
from typing import Any, Literal, Optional, Union, overload

from . import _options
from ._call import Call
from ._handles import Handle
from ._library import COLUMNS, ROWS, c, check, raw, text

Name = Union[str, os.PathLike[str]]
Names = Optional[list[str]]


def _get_names(matrix: Handle, axis: int, first: int, count: int) -> Names:
    names = ctypes.POINTER(ctypes.c_char_p)()
    check(c.rowgemm_matrix_get_names(matrix, axis, first, count, ctypes.byref(names)))
    try:
        return [text(name) for name in names[:count]] if names else None
    finally:
        c.free(names)


@overload
def read(name: Name, *, names: Literal[False] = False, comm: Any = None, **options: Any) -> Any: ...
@overload
def read(
    name: Name, *, names: Literal[True], comm: Any = None, **options: Any
) -> tuple[Any, Names, Names]: ...
def read(name: Name, *, names: bool = False, comm: Any = None, **options: Any) -> Any:
    """Reads FILE, FILE:/path/inside or gen:NAME,key=value,... as a SciPy csr_array.

    With `names`, it returns that, the rows' names and the columns', each None if there are none.
    With `comm`, each rank gets an even share of the rows, their names, and all the columns' names.
    """

    def check_name() -> None:
        os.fspath(name)

    call = Call([name], comm, options, _options.READ, check=check_name, needs_backend=False)

    def work() -> Any:
        (matrix,) = call.lend()
        assert matrix
        result = call.result(matrix)
        if not names:
            return result
        rows, cols = result.shape
        first = c.rowgemm_matrix_block(matrix).first_row
        return result, _get_names(matrix, ROWS, first, rows), _get_names(matrix, COLUMNS, 0, cols)

    return call.run(work)


def write(
    path: Name,
    matrix: Any,
    *,
    row_names: Iterable[str] | None = None,
    column_names: Iterable[str] | None = None,
    comm: Any = None,
    **options: Any,
) -> None:
    """Writes a matrix in the format of the path's ending, whole or not at all.

    With `comm`, each rank gives its own rows and their names, and all the columns' names.
    """
    texts: list[list[bytes] | None] = []

    def encode() -> None:
        raw(os.fsdecode(path))
        if matrix is None:
            raise TypeError("write needs a matrix")
        for names in (row_names, column_names):
            texts.append(None if names is None else [raw(str(name)) for name in names])

    call = Call([matrix], comm, options, _options.WRITE, check=encode, needs_backend=False)

    def work() -> None:
        (lent,) = call.lend()
        for axis, names in zip((ROWS, COLUMNS), texts):
            if names is not None:
                own = names if axis == ROWS or call.context.rank == 0 else []
                listed = (ctypes.c_char_p * len(own))(*own)
                check(c.rowgemm_matrix_set_names(lent, axis, len(own), listed))
        check(c.rowgemm_matrix_write(lent, raw(os.fsdecode(path)), call.options))

    call.run(work)
