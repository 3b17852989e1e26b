"""Keyword arguments as the library's options."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Mapping
from typing import Any, Optional

import numpy as np

from ._library import c, check, raw

TYPES = {
    "float32": "f32",
    "float64": "f64",
    "complex64": "c64",
    "complex128": "c128",
    "int64": "i64",
    "uint64": "u64",
    "bool": "bool",
}

# What each call reads. The library would ignore the others, and a caller should hear of that.
CONTEXT = ("backend", "transport", "device", "threads", "timeout")
_WORK = (*CONTEXT, "memory", "type", "align", "reproducible")
_RESULT = ("top_k", "at_least", "partition", "local_rows", "verify")
PRODUCT = (
    *(*_WORK, *_RESULT, "semiring", "transpose_a", "transpose_b", "complement", "algorithm"),
    *("part", "no_diagonal", "drop", "keep", "power", "normalize"),
)
NEIGHBORS = (*_WORK, *_RESULT, "metric")
CLUSTER = (
    *(*_WORK, "inflation", "cutoff", "select", "recover", "recover_percent", "negligible"),
    "repeated_edges",
)
READ = ("threads", "timeout", "skip_zeros", "repeated_edges")
WRITE = ("threads", "timeout", "format", "binsparse_version", "align", "verify")


Known = tuple[str, ...]
Texts = tuple[tuple[str, Optional[str]], ...]


def _text(name: str, value: Any) -> str:
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if name == "type" and not isinstance(value, str):
        value = np.dtype(value).name
    return TYPES.get(str(value), str(value))


class Options:
    """A rowgemm_options. Calls with the same keywords share one, so it is never changed."""

    def __init__(self, texts: Texts, known: Known) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        self.texts, self.known = dict(texts), known
        check(c.rowgemm_options_create(ctypes.byref(self._as_parameter_)))
        for name, text in texts:
            if name not in known:
                raise TypeError(f"unknown option {name!r}; there are {', '.join(sorted(known))}")
            if text is not None:
                check(c.rowgemm_options_set(self, raw(name.replace("_", "-")), raw(text)))

    def changed(self, **changes: Any) -> Options:
        return options_of({**self.texts, **changes}, (*self.known, *changes))

    def __del__(self, destroy: Any = c.rowgemm_options_destroy) -> None:
        if hasattr(self, "_as_parameter_"):  # Ctrl-C can come during __init__
            destroy(self._as_parameter_)


_shared = functools.lru_cache(Options)


def options_of(given: Mapping[str, Any], known: Known) -> Options:
    """A value of None leaves the default."""
    texts = [(name, None if value is None else _text(name, value)) for name, value in given.items()]
    return _shared(tuple(texts), known)
