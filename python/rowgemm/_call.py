"""What every public function does: checks its arguments on all ranks, finds the context, lends the
operands to the library, and gives the result the operands' kind."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from . import _options
from ._context import Context, agreed, context_for
from ._handles import Handle
from ._kinds import Arrays, Lent, SciPy, kind_of
from ._library import COLUMNS, DEVICE, HOST, ROWS, UNSUPPORTED, Csr, c, check, raw, text

T = TypeVar("T")
DTYPES = {short: name for name, short in _options.TYPES.items()}


def made_by(function: Any, *arguments: object) -> Handle:
    return Handle(c.rowgemm_matrix_destroy).made_by(function, *arguments)


class Operand:
    """A caller's matrix, or the name of a file."""

    def __init__(self, given: Any, may_transpose: bool, may_be_dense: bool) -> None:
        self.arrays: Arrays | None = None
        self.key: object
        if isinstance(given, (str, os.PathLike)):
            self.kind, self.key = SciPy(), raw(os.fsdecode(given))
            return
        self.kind = kind_of(given, may_be_dense)
        with self.kind.current():
            self.arrays = parts = self.kind.take_apart(given, may_transpose)
            self.wait = self.kind.stream_wait()
        self.check_lengths(parts)
        arrays = (parts.offsets, parts.columns, parts.values)
        addresses = [None if array is None else self.kind.address(array) for array in arrays]
        widths = (parts.offsets.itemsize, parts.columns.itemsize)
        place = HOST if self.kind.device is None else DEVICE
        self.key = (*parts.shape, *addresses, parts.type.encode(), *widths, place)

    def check_lengths(self, parts: Arrays) -> None:
        """The library checks the rest. Reading an offset from a GPU would cost a wait."""
        entries = len(parts.columns)
        agree = len(parts.offsets) == parts.shape[0] + 1
        agree = agree and (parts.values is None or len(parts.values) == entries)
        if not agree or (self.kind.device is None and parts.offsets[-1] > entries):
            raise ValueError("the lengths of a matrix's arrays disagree with its shape or offsets")

    @property
    def transposed(self) -> bool:
        return self.arrays is not None and self.arrays.transposed

    def lend(self, context: Context, options: _options.Options) -> Handle:
        if not isinstance(self.key, tuple):
            return _in_original_order(
                made_by(c.rowgemm_matrix_read_with, context, self.key, options)
            )
        if self.wait:
            self.wait()
        csr = ctypes.byref(Csr(*self.key))
        matrix = Handle(c.rowgemm_matrix_destroy, self.arrays)
        status = c.rowgemm_matrix_borrow_csr(context, csr, ctypes.byref(matrix._as_parameter_))
        if status == UNSUPPORTED:  # such as unsorted rows, which the library sorts in a copy
            return made_by(c.rowgemm_matrix_from_csr, context, csr)
        check(status)
        return matrix


def _in_original_order(matrix: Handle) -> Handle:
    """A Python matrix could not remember another."""
    if any(c.rowgemm_matrix_is_reordered(matrix, axis) for axis in (ROWS, COLUMNS)):
        return made_by(c.rowgemm_original_order, matrix, None)
    return matrix


class Call:
    """Making one is collective. An operand may be None. `check` is for further local steps that
    may fail, and may still replace operands. Without `needs_backend`, no GPU is started for
    operands on the host. `context` overrides the options' choice."""

    def __init__(
        self,
        operands: Sequence[Any],
        comm: Any,
        options: Mapping[str, Any],
        known: Collection[str],
        *,
        may_be_dense: bool = False,
        needs_backend: bool = True,
        check: Callable[[], None] | None = None,
        context: Context | None = None,
    ) -> None:
        def prepare() -> tuple[dict[str, Any], object]:
            if check:
                check()
            self.options = _options.Options(options, known)
            # With a communicator, the rows of a CSC matrix are still the rank's rows.
            taken: dict[int, Operand] = {}
            for each in operands:
                if each is not None and id(each) not in taken:
                    taken[id(each)] = Operand(each, comm is None, may_be_dense)
            self.operands = [taken.get(id(each)) for each in operands]
            settings = self.choose_settings(options, needs_backend)
            return settings, tuple(map(str, settings.values()))

        self.budget = {"memory": options.get("memory")}
        self.shares = comm is None  # whether two operands with the same arrays are lent once
        settings, key = agreed(comm, prepare, options.get("timeout"))
        with self.kind.current():  # a new context makes its device the current one
            self.context = context or context_for(comm, key, settings)

    def choose_settings(self, options: Mapping[str, Any], needs_backend: bool) -> dict[str, Any]:
        kinds = [operand.kind for operand in self.operands if operand]
        on_gpu = [kind for kind in kinds if kind.device is not None]
        self.kind = (on_gpu or kinds)[0]
        settings = {name: options.get(name) for name in _options.CONTEXT}
        if on_gpu:
            devices = {kind.device for kind in on_gpu}
            if len(devices | {settings["device"]} - {None}) > 1:
                raise ValueError("the operands, and the option device, must name one GPU")
            settings["device"] = self.kind.device
            if settings["backend"] in (None, "auto"):
                settings["backend"] = "gpu"
        elif not needs_backend:
            settings["backend"] = "cpu"
        return settings

    def run(self, work: Callable[[], T]) -> T:
        with self.kind.current():
            return self.context.run(work)

    def lend(self, turned: Collection[int] = ()) -> list[Handle | None]:
        """The operands as they were given, except that those at the places `turned` are left
        transposed if that is how they are stored."""
        lent: dict[object, Handle] = {}
        matrices: list[Handle | None] = []
        for place, operand in enumerate(self.operands):
            matrix = None
            if operand:
                key = operand.key if self.shares else place
                if key not in lent:
                    lent[key] = operand.lend(self.context, self.options)
                matrix = lent[key]
                if operand.transposed and place not in turned:
                    matrix = made_by(
                        c.rowgemm_transpose, matrix, _options.Options(self.budget, self.budget)
                    )
            matrices.append(matrix)
        return matrices

    def arrays_of(self, matrix: Handle, copy: bool = False) -> Arrays:
        """This rank's rows, where the operands are."""
        on_gpu = self.kind.device is not None
        block = c.rowgemm_matrix_block(matrix)
        if copy or block.location != on_gpu:
            matrix = made_by(c.rowgemm_matrix_copy, matrix, DEVICE if on_gpu else HOST)
            block = c.rowgemm_matrix_block(matrix)
        matrix.wait = self.kind.stream_wait()

        def array(address: int, count: int, dtype: str) -> Any:
            return self.kind.array(Lent(matrix, address, count, dtype))

        columns = array(block.columns, block.nnz, "int32")
        if block.labels:
            labels = Lent(matrix, block.labels, block.label_count, "int64")
            columns = self.kind.look_up(SciPy().array(labels), columns)
        dtype = DTYPES[text(c.rowgemm_matrix_type(matrix))]
        return Arrays(
            (block.rows, c.rowgemm_matrix_cols(matrix)),
            array(block.offsets, block.rows + 1, "int64"),
            columns,
            None if dtype == "bool" else array(block.values, block.nnz, dtype),
        )

    def result(self, matrix: Handle, copy: bool = False) -> Any:
        return self.kind.put_together(self.arrays_of(matrix, copy))


def pointers(matrices: Sequence[Handle | None]) -> ctypes.Array[ctypes.c_void_p]:
    listed = [matrix._as_parameter_ for matrix in matrices if matrix]
    return (ctypes.c_void_p * len(listed))(*listed)
