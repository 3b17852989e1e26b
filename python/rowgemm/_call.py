"""What every public function does: checks its arguments on all ranks, finds the context, lends the
operands to the library, and gives the result the operands' kind."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _options
from ._context import Context, agreed, context_for
from ._handles import Handle, turn
from ._kinds import INT32, INT64, Arrays, SciPy, kind_of
from ._library import COLUMNS, CSR, DEVICE, HOST, ROWS, UNSUPPORTED, c, check, raw

T = TypeVar("T")
DTYPES = {short.encode(): np.dtype(name) for name, short in _options.TYPES.items()}
# The addresses of those names.
TYPE_TEXTS = {name: ctypes.cast(ctypes.c_char_p(name), ctypes.c_void_p).value for name in DTYPES}


def made_by(function: Any, *arguments: object) -> Handle:
    return Handle(c.rowgemm_matrix_destroy).made_by(function, *arguments)


class Operand:
    """A caller's matrix, or the name of a file. Its key is its rowgemm_csr, or that name."""

    arrays: Arrays | None = None
    transposed = False

    def __init__(self, given: Any, may_transpose: bool, may_be_dense: bool) -> None:
        kind = kind_of(given, may_be_dense)
        if not kind:
            self.kind, self.key = SciPy(), raw(os.fsdecode(given))
            return
        with kind.current():
            parts = kind.take_apart(given, may_transpose)
            self.wait = kind.stream_wait()
        shape, offsets, columns, values, self.transposed, value_type = parts
        # The library checks the rest. Reading an offset from a GPU would cost a wait.
        if (
            len(offsets) != shape[0] + 1
            or (values is not None and len(values) != len(columns))
            or (kind.device is None and offsets[-1] > len(columns))
        ):
            raise ValueError("the lengths of a matrix's arrays disagree with its shape or offsets")
        self.kind, self.arrays, address = kind, parts, kind.address
        self.key = CSR.pack(
            shape[0],
            shape[1],
            address(offsets),
            address(columns),
            0 if values is None else address(values),
            TYPE_TEXTS[value_type],
            offsets.itemsize,
            columns.itemsize,
            HOST if kind.device is None else DEVICE,
        )

    def lend(self, context: Context, options: _options.Options, awaited: set[type]) -> Handle:
        """`awaited` has the kinds whose streams this call has waited for."""
        if self.arrays is None:
            return _in_original_order(
                made_by(c.rowgemm_matrix_read_with, context, self.key, options)
            )
        if self.wait and type(self.kind) not in awaited:
            awaited.add(type(self.kind))
            self.wait()
        matrix = Handle(c.rowgemm_matrix_destroy, self.arrays)
        status = c.rowgemm_matrix_borrow_csr(context, self.key, ctypes.byref(matrix))
        if status == UNSUPPORTED:  # such as unsorted rows, which the library sorts in a copy
            return made_by(c.rowgemm_matrix_from_csr, context, self.key)
        check(status)
        return matrix


def _in_original_order(matrix: Handle) -> Handle:
    """A Python matrix could not remember another."""
    if any(c.rowgemm_matrix_is_reordered(matrix, axis) for axis in (ROWS, COLUMNS)):
        return made_by(c.rowgemm_original_order, matrix, None)
    return matrix


@functools.lru_cache
def _settings(
    options: _options.Options, devices: frozenset[int | None], needs_backend: bool
) -> tuple[dict[str, Any], object]:
    """Those of the context for operands on these devices, and a key that stands for them."""
    settings = {name: options.texts.get(name) for name in _options.CONTEXT}
    if gpus := {str(device) for device in devices - {None}}:
        if len(gpus | {settings["device"]} - {None}) > 1:
            raise ValueError("the operands, and the option device, must name one GPU")
        settings["device"] = gpus.pop()
        if settings["backend"] in (None, "auto"):
            settings["backend"] = "gpu"
    elif not needs_backend:
        settings["backend"] = "cpu"
    return settings, tuple(settings.values())


class Call:
    """Making one is collective. An operand may be None. `check` is for further local steps that
    may fail, and may still replace operands. Without `needs_backend`, no GPU is started for
    operands on the host. `context` overrides the options' choice."""

    def __init__(
        self,
        operands: Sequence[Any],
        comm: Any,
        options: Mapping[str, Any],
        known: _options.Known,
        *,
        may_be_dense: bool = False,
        needs_backend: bool = True,
        check: Callable[[], None] | None = None,
        context: Context | None = None,
    ) -> None:
        def prepare() -> tuple[dict[str, Any], object]:
            if check:
                check()
            self.options = _options.options_of(options, known)
            taken: dict[int, Operand] = {}
            kinds: dict[int | None, SciPy] = {}  # the first on each device
            self.operands: list[Operand | None] = []
            for each in operands:
                if each is not None and id(each) not in taken:
                    # With a communicator, the rows of a CSC matrix are still the rank's rows.
                    operand = taken[id(each)] = Operand(each, comm is None, may_be_dense)
                    kinds.setdefault(operand.kind.device, operand.kind)
                self.operands.append(taken.get(id(each)))
            devices, on_host = frozenset(kinds), kinds.pop(None, None)
            self.kind = kinds.popitem()[1] if kinds or not on_host else on_host
            return _settings(self.options, devices, needs_backend)

        self.shares = comm is None  # whether two operands with the same arrays are lent once
        settings, key = agreed(comm, prepare, options.get("timeout"))
        self.place = self.kind.current()
        with self.place:  # a new context makes its device the current one
            self.context = context or context_for(comm, key, settings)

    def run(self, work: Callable[[], T]) -> T:
        with self.place:
            return self.context.run(work)

    def lend(self, turned: Collection[int] = ()) -> list[Handle | None]:
        """The operands as they were given, except that those at the places `turned` are left
        transposed if that is how they are stored."""
        lent: dict[object, Handle] = {}
        awaited: set[type] = set()
        matrices: list[Handle | None] = []
        for place, operand in enumerate(self.operands):
            matrix = None
            if operand:
                key = operand.key if self.shares else place
                if key not in lent:
                    lent[key] = operand.lend(self.context, self.options, awaited)
                matrix = lent[key]
                if operand.transposed and place not in turned:
                    budget = {"memory": self.options.texts.get("memory")}
                    matrix = made_by(
                        c.rowgemm_transpose, matrix, _options.options_of(budget, ("memory",))
                    )
            matrices.append(matrix)
        return matrices

    def arrays_of(self, matrix: Handle, copy: bool = False) -> Arrays:
        """This rank's rows, where the operands are."""
        kind, on_gpu = self.kind, self.kind.device is not None
        block = c.rowgemm_matrix_block(matrix)
        if copy or block.location != on_gpu:
            matrix = made_by(c.rowgemm_matrix_copy, matrix, DEVICE if on_gpu else HOST)
            block = c.rowgemm_matrix_block(matrix)
        matrix.wait = kind.stream_wait()
        columns = kind.array(matrix, block.columns, block.nnz, INT32)
        if block.labels:
            check(c.rowgemm_multiply_finish(matrix, None))
            labels = SciPy().array(matrix, block.labels, block.label_count, INT64)
            columns = kind.look_up(labels, columns)
        dtype = DTYPES[c.rowgemm_matrix_type(matrix)]
        return Arrays(
            (block.rows, c.rowgemm_matrix_cols(matrix)),
            kind.array(matrix, block.offsets, block.rows + 1, INT64),
            columns,
            None if dtype.kind == "b" else kind.array(matrix, block.values, block.nnz, dtype),
        )

    def result(self, matrix: Handle, copy: bool = False) -> Any:
        return self.kind.put_together(self.arrays_of(matrix, copy))

    def finish(self, begin: Callable[[Handle], None]) -> Any:
        """`begin` fills a handle by rowgemm_multiply_begin. Its result is wrapped while the GPU
        still works. Whatever is raised, the lent arrays must outlast that work."""
        kind, narrowed, product = self.kind, None, Handle(c.rowgemm_matrix_destroy)
        try:
            begin(product)
            turn.destroy_dropped()
            parts = self.arrays_of(product)
            if kind.can_wrap(parts) and product.wait:
                offsets = kind.numpy.empty(len(parts.offsets), INT32)
                result = kind.sorted_matrix(parts.values, parts.columns, offsets, parts.shape)
                product.wait()  # another thread's work may still use the memory of `offsets`
                narrowed = kind.address(offsets)
        finally:
            if product.value:
                check(c.rowgemm_multiply_finish(product, narrowed))
        return result if narrowed else kind.put_together(parts)


def pointers(matrices: Sequence[Handle | None]) -> ctypes.Array[ctypes.c_void_p]:
    listed = [matrix for matrix in matrices if matrix]
    return (ctypes.c_void_p * len(listed))(*listed)
