"""Who may use the library when. One thread at a time may, but any thread may drop a handle."""

from __future__ import annotations

import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Optional

from ._library import check

Wait = Optional[Callable[[], None]]


class Turn:
    """A lock on the library. Handles that are dropped while it is held wait until it is free."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.caller: int | None = None  # the thread whose call may run callbacks
        self.dropped: deque[tuple[Any, ...]] = deque()
        self.used = self.forked = False

    def checked_lock(self) -> threading.Lock:
        """For a `with`. Ctrl-C could come between the steps of one that was written in Python, and
        leave the lock held."""
        if self.forked:
            raise RuntimeError(
                "rowgemm was in use before this process was forked, and its threads, MPI and CUDA "
                "do not survive that; start processes by multiprocessing's method 'spawn'"
            )
        # Ctrl-C can come just before a call clears `caller`.
        if self.caller == threading.get_ident() and self.lock.locked():
            raise RuntimeError("a callback of rowgemm cannot call rowgemm")
        self.used = True
        return self.lock

    def destroy_dropped(self) -> None:
        """The lock is held."""
        while self.dropped:
            pointer, destroy, wait, _lent = self.dropped.popleft()
            if wait:
                wait()
            destroy(pointer)

    def tidy(self) -> None:
        while self.dropped and not self.forked and not self.lock.locked():
            with self.lock:
                self.destroy_dropped()

    def note_fork(self) -> None:
        self.forked = self.used


turn = Turn()
os.register_at_fork(after_in_child=turn.note_fork)


class Handle(ctypes.c_void_p):
    """Owns a matrix or a plan."""

    wait: Wait = None  # for the stream whose work may still read its device arrays

    def __init__(self, destroy: Callable[[Any], None], lent: object = None) -> None:
        self.destroy = destroy
        self.lent = lent  # arrays that must outlast it

    def made_by(self, function: Any, *arguments: object) -> Handle:
        """Has a function whose last argument is the place for a handle fill this one."""
        check(function(*arguments, ctypes.byref(self)))
        return self

    def __del__(self, turn: Turn = turn) -> None:
        if self.value:
            turn.dropped.append((self.value, self.destroy, self.wait, self.lent))
            turn.tidy()
