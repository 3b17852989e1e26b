"""The C API of rowgemm.h and bridge.c, as ctypes sees it. ctypes releases the GIL in each call."""

from __future__ import annotations

import ctypes
import struct
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_void_p
from pathlib import Path

HOST, DEVICE = 0, 1
ROWS, COLUMNS = 0, 1
UNSUPPORTED = 2
_ERRORS = {1: ValueError, 3: MemoryError, 4: OSError, 7: KeyboardInterrupt}


class Component(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("version", c_char_p))


class Setup(ctypes.Structure):
    """Its first fields."""

    _fields_ = (("rank", c_int), ("ranks", c_int), ("backend", c_char_p), ("fallback", c_char_p))


# A rowgemm_csr. Packing it is several times quicker than filling a Structure.
CSR = struct.Struct("2q4P3i0q")


class Block(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("first_row", "rows", "nnz")),
        *((name, c_void_p) for name in ("offsets", "columns", "values", "labels")),
        ("label_count", c_int64),
        ("location", c_int),
    )


class ClusterStep(ctypes.Structure):
    _fields_ = (
        ("number", c_int),
        *((name, c_int64) for name in ("nnz", "rows_recovered", "rows_moving")),
    )


WarningCallback = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
StepCallback = ctypes.CFUNCTYPE(None, c_void_p, POINTER(ClusterStep))

# Its own symbols, and through it those of the library and of libc.
try:
    c = ctypes.CDLL(str(Path(__file__).with_name("librowgemm-bridge.so")))
except OSError as error:
    raise ImportError(
        f"rowgemm cannot load the libraries that it was built with: {error}. This Python may have "
        "loaded older ones first. Use the Python of the conda environment or the modules that "
        "built rowgemm, or name the newer libraries in LD_PRELOAD."
    ) from None

_P = c_void_p
for _name, _result, *_arguments in [
    ("message", c_char_p),
    ("component_at", POINTER(Component), c_int),
    ("options_create", c_int, _P),
    ("options_set", c_int, _P, c_char_p, c_char_p),
    ("options_destroy", None, _P),
    ("context_destroy", None, _P),
    ("context_setup", POINTER(Setup), _P),
    ("context_set_warning", None, _P, WarningCallback, _P),
    ("interrupt", None, _P),
    ("clear_interrupt", None, _P),
    ("matrix_from_csr", c_int, _P, _P, _P),
    ("matrix_borrow_csr", c_int, _P, _P, _P),
    ("matrix_read_with", c_int, _P, c_char_p, _P, _P),
    ("matrix_copy", c_int, _P, c_int, _P),
    ("name_is_file", c_bool, c_char_p, c_char_p),
    ("check_output", c_int, _P, c_char_p, _P),
    ("matrix_write", c_int, _P, c_char_p, _P),
    ("matrix_destroy", None, _P),
    ("matrix_rows", c_int64, _P),
    ("matrix_cols", c_int64, _P),
    ("matrix_type", c_char_p, _P),
    ("matrix_block", Block, _P),
    ("matrix_set_names", c_int, _P, c_int, c_int64, _P),
    ("matrix_get_names", c_int, _P, c_int, c_int64, c_int64, _P),
    ("matrix_is_reordered", c_bool, _P, c_int),
    ("original_order", c_int, _P, _P, _P),
    ("transpose", c_int, _P, _P, _P),
    ("multiply_begin", c_int, c_int, _P, _P, _P, _P),
    ("multiply_finish", c_int, _P, _P),
    ("plan_create", c_int, c_int, _P, _P, _P, _P),
    ("plan_multiply", c_int, _P, _P, _P),
    ("plan_destroy", None, _P),
    ("neighbors", c_int, _P, _P, _P, _P),
    ("cluster", c_int, _P, _P, StepCallback, _P, _P),
    ("bridge_start", c_int, _P),
    ("bridge_stop", None),
    ("bridge_open", c_int, _P, _P, _P),
    ("bridge_watch", None, _P),
    ("bridge_unwatch", c_bool),
]:
    _function = getattr(c, f"rowgemm_{_name}")
    _function.restype, _function.argtypes = _result, _arguments
c.free.restype, c.free.argtypes = None, [_P]


def text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def raw(string: str) -> bytes:
    if "\0" in string:
        raise ValueError(f"{string!r} has a NUL character")
    return string.encode(errors="surrogateescape")


def check(status: int) -> None:
    if status:
        raise _ERRORS.get(status, RuntimeError)(c.rowgemm_message().decode(errors="replace"))


def versions() -> dict[str, str | None]:
    """The versions of rowgemm and of what it was built with; None for what this build lacks."""
    found: dict[str, str | None] = {}
    while component := c.rowgemm_component_at(len(found)):
        version = component.contents.version
        found[text(component.contents.name)] = version and text(version)
    return found
