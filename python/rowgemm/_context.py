"""The contexts, which are made on first use and kept, and what surrounds each call on one."""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from . import _options
from ._handles import turn
from ._library import WarningCallback, c, check, text

T = TypeVar("T")
DEFAULT_TIMEOUT = 3600  # the library's


class RowgemmWarning(UserWarning):
    """One of the library's warnings, or a fall back to the CPU."""


class Context:
    def __init__(self, comm: Any, settings: Mapping[str, Any]) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        self.comm = comm
        self.warnings: list[str] = []
        handle = None if comm is None else ctypes.byref(ctypes.c_int(comm.py2f()))
        options = _options.options_of(settings, _options.CONTEXT)
        check(c.rowgemm_bridge_open(handle, options, ctypes.byref(self._as_parameter_)))
        setup = c.rowgemm_context_setup(self).contents
        self.rank: int = setup.rank
        if setup.fallback:
            self.warnings.append(
                f"using the CPU: {text(setup.fallback)}; backend='cpu' asks for it"
            )
        self.callback = WarningCallback(lambda _, message: self.warnings.append(text(message)))
        c.rowgemm_context_set_warning(self, self.callback, None)

    def close(self) -> None:
        c.rowgemm_context_destroy(self)
        self._as_parameter_ = ctypes.c_void_p()

    def run(self, work: Callable[[], T]) -> T:
        """Ctrl-C stops the work at its next collective step, and Python then gets the signal."""
        thread = threading.get_ident()
        watches = thread == threading.main_thread().ident
        interrupted, said = False, []
        try:
            with turn.checked_lock():
                if not self._as_parameter_:
                    raise ValueError("this plan's context has been released")
                try:
                    turn.caller = thread
                    if watches:
                        c.rowgemm_bridge_watch(self)
                    return work()
                finally:
                    turn.caller = None
                    turn.destroy_dropped()
                    interrupted = watches and c.rowgemm_bridge_unwatch()
                    c.rowgemm_clear_interrupt(self)
                    said, self.warnings = self.warnings, []
        finally:
            if interrupted:
                signal.raise_signal(signal.SIGINT)
            turn.tidy()
            for message in dict.fromkeys(said) if self.rank == 0 else ():
                warnings.warn(message, RowgemmWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    depth = 1
    while sys._getframe(depth).f_globals.get("__package__") == __package__:
        depth += 1
    return depth


Contexts = dict[object, Context]
_lone_contexts: Contexts = {}


def _close_all(contexts: Contexts) -> None:
    with turn.checked_lock():
        while contexts:
            contexts.popitem()[1].close()
    turn.tidy()


@functools.cache
def _attribute() -> int:
    """A communicator holds its contexts, so that they end with it."""
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda _, __, contexts: _close_all(contexts))


def _contexts_of(comm: Any) -> Contexts:
    if comm is None:
        return _lone_contexts
    if comm.Get_attr(_attribute()) is None:
        comm.Set_attr(_attribute(), {})
    contexts: Contexts = comm.Get_attr(_attribute())
    return contexts


def _stop_mpi() -> None:
    if not turn.forked:
        c.rowgemm_bridge_stop()


def _start_mpi() -> None:
    started = ctypes.c_bool()
    check(c.rowgemm_bridge_start(ctypes.byref(started)))
    if started:
        atexit.register(_stop_mpi)


def _allgather(comm: Any, mine: object, timeout: float) -> Any:
    """mpi4py's own has no time-out, and Ctrl-C does not end it."""
    arrived, began = comm.Ibarrier(), time.monotonic()
    while not arrived.Test():
        if 0 < timeout < time.monotonic() - began:
            raise RuntimeError(
                f"rank {comm.rank} timed out after {timeout:g} seconds of waiting for other ranks"
            )
        os.sched_yield()
    return comm.allgather(mine)


def agreed(comm: Any, prepare: Callable[[], tuple[T, object]], timeout: Any) -> tuple[T, object]:
    """Runs a step that gives a result and a note, and gives the result with every rank's note. If
    it fails on one rank, it fails on all, so none is left waiting."""
    if comm is None:
        return prepare()
    if not hasattr(comm, "py2f"):
        raise TypeError(f"comm must be a communicator of mpi4py, not {type(comm).__name__}")
    try:
        result, note = prepare()
    except Exception as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        _allgather(comm, (kind, str(error)), DEFAULT_TIMEOUT)  # `timeout` may be the fault
        raise
    outcomes = _allgather(
        comm, (None, note), DEFAULT_TIMEOUT if timeout is None else float(timeout)
    )
    for rank, (failure, message) in enumerate(outcomes):
        if failure:
            raise (ValueError if issubclass(failure, ValueError) else failure)(
                f"rank {rank}: {message}"
            )
    return result, tuple(note for _, note in outcomes)


def context_for(comm: Any, key: object, settings: Mapping[str, Any]) -> Context:
    """`key` stands for the settings of all the ranks, so that they all make a context or none."""
    contexts = _contexts_of(comm)
    if key not in contexts:
        with turn.checked_lock():
            if comm is None:
                _start_mpi()
            if key not in contexts:
                contexts[key] = Context(comm, settings)
    return contexts[key]


def release(comm: Any = None) -> None:
    """Ends the contexts that calls with this `comm` have made, and with them their plans. The
    memory that they keep for reuse is freed once their results are gone too."""
    _close_all(_contexts_of(comm))
