"""The sparse matrices of SciPy, CuPy and PyTorch as CSR arrays, and back, without a copy where the
format and types allow. CuPy and PyTorch are never imported unless an operand is theirs."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ._handles import Wait
from ._options import TYPES

INT32, INT64 = np.dtype("int32"), np.dtype("int64")


class Arrays(NamedTuple):
    """CSR, of the operand's transpose if `transposed`. `values` is None for a pattern."""

    shape: tuple[int, int]
    offsets: Any
    columns: Any
    values: Any
    transposed: bool = False
    type: bytes = b"bool"


class _Interface:
    def __init__(self, owner: object, address: int, length: int, dtype: Any, on_gpu: bool) -> None:
        self.owner = owner
        name, version = ("__cuda_array_interface__", 2) if on_gpu else ("__array_interface__", 3)
        layout = {"shape": (length,), "typestr": dtype.str, "strides": None}
        setattr(self, name, {**layout, "data": (address, False), "version": version})


NO_CHANGE = contextlib.nullcontext()


def _held_as(name: str) -> str:
    """The nearest type that the library has."""
    if name in TYPES:
        return name
    if name in ("float16", "bfloat16"):
        return "float32"
    if name.startswith(("int", "uint")):
        return "int64"
    raise TypeError(f"values of type {name} are not supported; there are {', '.join(TYPES)}")


def _checked_shape(operand: Any) -> Any:
    shape = tuple(operand.shape)
    if len(shape) != 2:
        raise ValueError(f"a matrix has 2 dimensions, and this has the shape {shape}")
    return shape


class SciPy:
    device: int | None = None
    numpy: Any = np

    def __init__(self, operand: Any = None) -> None:
        old = isinstance(operand, scipy.sparse.spmatrix)
        self.csr = scipy.sparse.csr_matrix if old else scipy.sparse.csr_array

    def current(self) -> contextlib.AbstractContextManager[Any]:
        """Makes the operand's device the current one."""
        return NO_CHANGE

    def stream_wait(self) -> Wait:
        """What waits for the caller's stream."""
        return None

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    @staticmethod
    def storable(dtype: str) -> str:
        """The nearest type that this kind's sparse matrices have."""
        return dtype

    @classmethod
    @functools.cache
    def held(cls, dtype: Any) -> tuple[Any, bytes]:
        """The nearest type that both this kind and the library have, and the library's name."""
        name = cls.storable(_held_as(dtype.name))
        return np.dtype(name), TYPES[name].encode()

    def plain(self, array: Any, dtype: Any = None) -> Any:
        """Contiguous, and of that type."""
        if dtype is not None and array.dtype != dtype:
            return array.astype(dtype, order="C")
        return array if array.flags.c_contiguous else self.numpy.ascontiguousarray(array)

    def take_apart(self, operand: Any, may_transpose: bool) -> Arrays:
        shape = _checked_shape(operand)
        held, name = self.held(operand.dtype)
        layout = getattr(operand, "format", None)
        transposed = may_transpose and layout == "csc"
        if not layout:
            operand = self.csr(operand.astype(held, copy=False))
        elif layout == "coo":  # whose duplicates are about to be summed
            operand = operand.astype(held, copy=False).tocsr()
        elif layout != "csr" and not transposed:
            operand = operand.tocsr()
        if name == b"bool" and not operand.data.all():
            operand = operand.astype("f4")  # a copy, in a type that CuPy can compress
            operand.eliminate_zeros()
        return Arrays(
            shape[::-1] if transposed else shape,
            self.plain(operand.indptr),
            self.plain(operand.indices),
            None if name == b"bool" else self.plain(operand.data, held),
            transposed,
            name,
        )

    def array(self, owner: object, address: int, length: int, dtype: Any) -> Any:
        """Of the library's memory. Whatever is made from it keeps its owner alive."""
        if not length:
            return self.numpy.empty(0, dtype)
        return np.asarray(_Interface(owner, address, length, dtype, False))

    def look_up(self, table: Any, places: Any) -> Any:
        """`table` is on the host."""
        return self.numpy.asarray(table)[places]

    def put_together(self, parts: Arrays) -> Any:
        shape, offsets, columns, values = parts[:4]
        index = INT32 if max(len(columns), *shape) < 2**31 else INT64
        if values is None:
            values = self.numpy.ones(len(columns), bool)
        values, columns = self.plain(values, self.held(values.dtype)[0]), self.plain(columns, index)
        return self.sorted_matrix(values, columns, self.plain(offsets, index), shape)

    def can_wrap(self, parts: Arrays) -> bool:
        """Whether sorted_matrix takes these, with 32-bit offsets, and reads none of them."""
        return False

    def sorted_matrix(self, values: Any, columns: Any, offsets: Any, shape: object) -> Any:
        matrix = self.csr((values, columns, offsets), shape=shape)
        if matrix.indptr.itemsize < offsets.itemsize:
            raise OverflowError("the result needs 64-bit indices, which this CuPy lacks")
        matrix.has_canonical_format = True
        return matrix


@functools.cache
def _csr_of_cupy(operand: type) -> Any:
    import cupyx.scipy.sparse as sparse

    new = issubclass(operand, getattr(sparse, "sparray", ()))  # older CuPy has only matrices
    return sparse.csr_array if new else sparse.csr_matrix


class CuPy(SciPy):
    def __init__(self, operand: Any) -> None:
        self.numpy, self.csr = sys.modules["cupy"], _csr_of_cupy(operand.__class__)
        self.cuda = self.numpy.cuda
        self.device = (operand.data if hasattr(operand, "tocsr") else operand).data.device_id

    def current(self) -> Any:
        there = self.cuda.runtime.getDevice() == self.device
        return NO_CHANGE if there else self.cuda.Device(self.device)

    def stream_wait(self) -> Any:
        return self.cuda.get_current_stream().synchronize

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    @staticmethod
    def storable(dtype: str) -> str:
        return "float64" if "int" in dtype else dtype

    def array(self, owner: object, address: int, length: int, dtype: Any) -> Any:
        if not length:
            return self.numpy.empty(0, dtype)
        memory = self.cuda.UnownedMemory(address, length * dtype.itemsize, owner, self.device)
        return self.numpy.ndarray(length, dtype, self.cuda.MemoryPointer(memory, 0))

    def can_wrap(self, parts: Arrays) -> bool:
        storable = parts.values is not None and parts.values.dtype.kind in "fc"
        narrow = max(parts.columns.size, *parts.shape) < 2**31
        return storable and narrow and hasattr(self.csr, "_from_parts")

    def sorted_matrix(self, values: Any, columns: Any, offsets: Any, shape: object) -> Any:
        """A CuPy that has _from_parts also has a constructor that waits to read the offsets."""
        if hasattr(self.csr, "_from_parts"):
            return self.csr._from_parts(values, columns, offsets, shape, has_canonical_format=True)
        return super().sorted_matrix(values, columns, offsets, shape)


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
        _checked_shape(operand)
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
            TYPES[held].encode(),
        )

    def array(self, owner: object, address: int, length: int, dtype: Any) -> Any:
        where = owner, address, length, dtype
        on_gpu = self.device is not None and length > 0
        source = _Interface(*where, True) if on_gpu else super().array(*where)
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


@functools.cache
def _kind_of_class(operand: type, may_be_dense: bool) -> type[SciPy] | None:
    """A package that has made an operand has been imported."""

    def is_one_of(module: str, *names: str) -> bool:
        return any(issubclass(operand, getattr(sys.modules.get(module), n, ())) for n in names)

    for kind, sparse, dense in ((SciPy, "scipy", "numpy"), (CuPy, "cupyx.scipy", "cupy")):
        if is_one_of(f"{sparse}.sparse", "sparray", "spmatrix"):
            return kind
        if may_be_dense and is_one_of(dense, "ndarray"):
            return kind
    return PyTorch if is_one_of("torch", "Tensor") else None


def kind_of(operand: Any, may_be_dense: bool) -> SciPy | None:
    """None for a file's name."""
    kind = _kind_of_class(operand.__class__, may_be_dense)
    dense_tensor = kind is PyTorch and operand.layout == sys.modules["torch"].strided
    if kind and (may_be_dense or not dense_tensor):
        return kind(operand)
    if isinstance(operand, (str, os.PathLike)):
        return None
    dense = "a dense " if hasattr(operand, "ndim") and not may_be_dense else ""
    raise TypeError(
        f"expected a sparse matrix {'or an array ' * may_be_dense}of SciPy, CuPy or PyTorch, or a "
        f"file's name, and got {dense}{type(operand).__name__}"
    )
