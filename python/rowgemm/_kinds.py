"""The sparse matrices of SciPy, CuPy and PyTorch as CSR arrays, and back, without a copy where the
format and types allow. CuPy and PyTorch are never imported unless an operand is theirs."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from ._handles import Wait
from ._options import TYPES


@dataclass
class Arrays:
    """CSR, of the operand's transpose if `transposed`. `values` is None for a pattern."""

    shape: tuple[int, int]
    offsets: Any
    columns: Any
    values: Any
    transposed: bool = False
    type: str = "bool"


class Lent:
    """An array in the library's memory, which keeps its owner alive."""

    def __init__(self, owner: object, address: int, count: int, dtype: Any, on_gpu: bool) -> None:
        self.owner = owner
        self.count, self.dtype = count, np.dtype(dtype)
        described = {"shape": (count,), "typestr": self.dtype.str, "data": (address, False)}
        name = "__cuda_array_interface__" if on_gpu else "__array_interface__"
        setattr(self, name, {**described, "strides": None, "version": 2 if on_gpu else 3})


def _held_as(name: str) -> str:
    """The nearest type that the library has."""
    if name in TYPES:
        return name
    if name in ("float16", "bfloat16"):
        return "float32"
    if name.startswith(("int", "uint")):
        return "int64"
    raise TypeError(f"values of type {name} are not supported; there are {', '.join(TYPES)}")


def _check_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"a matrix has 2 dimensions, and this has the shape {tuple(shape)}")


class SciPy:
    device: int | None = None
    numpy: Any = np

    def __init__(self, operand: Any = None) -> None:
        old = isinstance(operand, scipy.sparse.spmatrix)
        self.csr = scipy.sparse.csr_matrix if old else scipy.sparse.csr_array

    def current(self) -> contextlib.AbstractContextManager[Any]:
        """Makes the operand's device the current one."""
        return contextlib.nullcontext()

    def stream_wait(self) -> Wait:
        """What waits for the caller's stream."""
        return None

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def storable(self, dtype: str) -> str:
        """The nearest type that this kind's sparse matrices have."""
        return dtype

    def take_apart(self, operand: Any, may_transpose: bool) -> Arrays:
        _check_dimensions(operand.shape)
        held = self.storable(_held_as(operand.dtype.name))
        if not hasattr(operand, "tocsr"):
            operand = self.csr(operand.astype(held, copy=False))
        elif operand.format == "coo":  # whose duplicates are about to be summed
            operand = operand.astype(held, copy=False)
        transposed = may_transpose and operand.format == "csc"
        operand = operand if transposed else operand.tocsr()
        if held == "bool" and not operand.data.all():
            operand = operand.astype("f4")  # a copy, in a type that CuPy can compress
            operand.eliminate_zeros()
        plain = self.numpy.ascontiguousarray
        return Arrays(
            operand.shape[::-1] if transposed else operand.shape,
            plain(operand.indptr),
            plain(operand.indices),
            None if held == "bool" else plain(operand.data, dtype=held),
            transposed,
            TYPES[held],
        )

    def array(self, lent: Lent) -> Any:
        return self.numpy.asarray(lent) if lent.count else self.numpy.empty(0, lent.dtype)

    def look_up(self, table: Any, places: Any) -> Any:
        """`table` is on the host."""
        return self.numpy.asarray(table)[places]

    def put_together(self, parts: Arrays) -> Any:
        nnz = len(parts.columns)
        index = np.int32 if max(nnz, *parts.shape) < 2**31 else np.int64
        values = self.numpy.ones(nnz, bool) if parts.values is None else parts.values
        values = values.astype(self.storable(values.dtype.name), copy=False)
        indices = [part.astype(index, copy=False) for part in (parts.columns, parts.offsets)]
        matrix = self.csr((values, *indices), shape=parts.shape)
        if matrix.indptr.itemsize < indices[1].itemsize:
            raise OverflowError("the result needs 64-bit indices, which this CuPy lacks")
        matrix.has_canonical_format = True
        return matrix


class CuPy(SciPy):
    def __init__(self, operand: Any) -> None:
        import cupyx.scipy.sparse as sparse

        new = isinstance(operand, getattr(sparse, "sparray", ()))  # older CuPy has only matrices
        self.numpy, self.csr = sys.modules["cupy"], sparse.csr_array if new else sparse.csr_matrix
        self.gpu = (operand.data if hasattr(operand, "tocsr") else operand).device
        self.device = self.gpu.id

    def current(self) -> Any:
        return self.numpy.cuda.Device(self.device)

    def stream_wait(self) -> Any:
        return self.numpy.cuda.get_current_stream().synchronize

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def storable(self, dtype: str) -> str:
        return "float64" if "int" in dtype else dtype


class PyTorch(SciPy):
    def __init__(self, operand: Any) -> None:
        self.torch = sys.modules["torch"]
        self.place = operand.device
        if self.place.type not in ("cpu", "cuda"):
            raise TypeError(f"a tensor must be on the CPU or a CUDA GPU, not on {self.place}")
        self.device = self.place.index if operand.is_cuda else None
        narrow = {self.torch.sparse_csr: "crow_indices", self.torch.sparse_csc: "ccol_indices"}
        method = narrow.get(operand.layout)
        self.index = getattr(operand, method)().dtype if method else self.torch.int64

    def current(self) -> Any:
        return super().current() if self.device is None else self.torch.cuda.device(self.device)

    def stream_wait(self) -> Any:
        return None if self.device is None else self.torch.cuda.current_stream().synchronize

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def take_apart(self, operand: Any, may_transpose: bool) -> Arrays:
        _check_dimensions(operand.shape)
        if operand.requires_grad and self.torch.is_grad_enabled():
            raise ValueError("rowgemm computes no gradients: pass the tensor's detach()")
        held = _held_as(str(operand.dtype).removeprefix("torch."))
        if held == "bool":  # a stored False is no entry
            entries = operand.to_sparse_coo().coalesce()
            kept = entries.values()
            indices = entries.indices()[:, kept]
            operand = self.torch.sparse_coo_tensor(indices, kept[kept], operand.shape)
        transposed = may_transpose and operand.layout == self.torch.sparse_csc
        operand = operand.t() if transposed else operand.to_sparse_csr()
        values = operand.values().to(getattr(self.torch, held)).resolve_conj().resolve_neg()
        return Arrays(
            tuple(operand.shape),
            operand.crow_indices().contiguous(),
            operand.col_indices().contiguous(),
            None if held == "bool" else values.contiguous(),
            transposed,
            TYPES[held],
        )

    def array(self, lent: Lent) -> Any:
        on_gpu = self.device is not None and lent.count > 0
        source = lent if on_gpu else super().array(lent)
        return self.torch.as_tensor(source, device=self.place)

    def look_up(self, table: Any, places: Any) -> Any:
        return self.torch.as_tensor(table, device=self.place)[places]

    def put_together(self, parts: Arrays) -> Any:
        nnz = len(parts.columns)
        index = self.index if max(nnz, *parts.shape) < 2**31 else self.torch.int64
        values = parts.values
        if values is None:
            values = self.torch.ones(nnz, dtype=self.torch.bool, device=self.place)
        indices = [part.to(index) for part in (parts.offsets, parts.columns)]
        return self.torch.sparse_csr_tensor(*indices, values, parts.shape, check_invariants=False)


def kind_of(operand: Any, may_be_dense: bool) -> SciPy:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if scipy.sparse.issparse(operand) or (may_be_dense and isinstance(operand, np.ndarray)):
        return SciPy(operand)
    if torch and torch.is_tensor(operand) and (may_be_dense or operand.layout != torch.strided):
        return PyTorch(operand)
    on_gpu = sys.modules.get("cupyx.scipy.sparse")
    if on_gpu and on_gpu.issparse(operand):
        return CuPy(operand)
    if cupy and may_be_dense and isinstance(operand, cupy.ndarray):
        return CuPy(operand)
    dense = "a dense " if hasattr(operand, "ndim") and not may_be_dense else ""
    raise TypeError(
        f"expected a sparse matrix {'or an array ' * may_be_dense}of SciPy, CuPy or PyTorch, or a "
        f"file's name, and got {dense}{type(operand).__name__}"
    )
