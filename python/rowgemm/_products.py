"""matmul and Plan."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from . import _options
from ._call import Call, pointers
from ._handles import Handle
from ._library import c

OFF = (None, False, "false")


def _check_count(operands: Sequence[Any]) -> None:
    if len(operands) < 2 or any(operand is None for operand in operands):
        raise TypeError("a product needs at least two matrices, and none may be None")


def _ends(call: Call) -> tuple[int, int]:
    """The places of the first and last operands, which the mask follows."""
    return 0, len(call.operands) - 2


def _turned(call: Call) -> tuple[bool, bool]:
    """Whether those two are stored transposed."""
    first, last = call.operands[0], call.operands[-2]
    return first is not None and first.transposed, last is not None and last.transposed


def _check_shapes(operands: Sequence[Any], options: Mapping[str, Any]) -> None:
    """The library's message would be about how CSC operands are stored."""
    shapes = [tuple(getattr(operand, "shape", ())) for operand in operands]  # a file has none yet
    for name, place in (("transpose_a", 0), ("transpose_b", -1)):
        if options.get(name) not in OFF:
            shapes[place] = shapes[place][::-1]
    for number, (left, right) in enumerate(zip(shapes, shapes[1:]), 1):
        if left and right and left[1] != right[0]:
            raise ValueError(f"operands {number} and {number + 1} do not fit: {left} times {right}")


def _begin(operands: Sequence[Any], mask: Any, comm: Any, options: Mapping[str, Any]) -> Call:
    """The library transposes an operand at either end itself, in backend memory."""
    call = Call(
        [*operands, mask], comm, options, _options.PRODUCT, check=lambda: _check_count(operands)
    )
    if any(turned := _turned(call)):
        names = itertools.compress(("transpose_a", "transpose_b"), turned)
        call.options = call.options.changed(**{name: options.get(name) in OFF for name in names})
        _check_shapes(operands, options)
    return call


def matmul(*operands: Any, mask: Any = None, comm: Any = None, **options: Any) -> Any:
    """Multiplies two or more sparse matrices, from left to right.

    They may be SciPy's, CuPy's or PyTorch's, or files' names. The result is CSR with sorted rows,
    of the first operand's kind, or on the GPU if any operand is. With `mask`, only the entries that
    it stores are computed. With `comm`, from mpi4py, each rank passes and gets its own rows.

    The options are the command's flags, with underscores: `semiring="min-plus"`, `top_k=20`.
    """
    call = _begin(operands, mask, comm, options)

    def begin(product: Handle) -> None:
        *matrices, masking = call.lend(_ends(call))
        count, listed = len(matrices), pointers(matrices)
        product.made_by(c.rowgemm_multiply_begin, count, listed, masking, call.options)

    return call.run(lambda: call.finish(begin))


class Plan:
    """The work of a product that depends on its patterns alone, kept for new values.

    It takes the arguments of `matmul`. Call it with operands that have the same patterns.
    """

    def __init__(self, *operands: Any, mask: Any = None, comm: Any = None, **options: Any) -> None:
        call = _begin(operands, mask, comm, options)
        self._context, self._count, self._turned = call.context, len(operands), _turned(call)
        self._settings = {name: options.get(name) for name in _options.CONTEXT}

        def work() -> Handle:
            *matrices, masking = call.lend(_ends(call))
            arguments = (len(matrices), pointers(matrices), masking, call.options)
            return Handle(c.rowgemm_plan_destroy).made_by(c.rowgemm_plan_create, *arguments)

        self._plan = call.run(work)

    def __call__(self, *operands: Any) -> Any:
        def check() -> None:
            _check_count(operands)
            if len(operands) != self._count:
                raise TypeError(f"this plan takes {self._count} operands, not {len(operands)}")

        context, known = self._context, _options.CONTEXT
        call = Call(
            [*operands, None], context.comm, self._settings, known, check=check, context=context
        )
        if _turned(call) != self._turned:
            raise ValueError("an operand is CSC where the planned one was not, or the reverse")

        def work() -> Any:
            matrices = call.lend(_ends(call))
            # The plan owns its result, and its next multiply overwrites it.
            result = Handle(lambda _: None)
            result.made_by(c.rowgemm_plan_multiply, self._plan, pointers(matrices))
            return call.result(result, copy=True)

        return call.run(work)
