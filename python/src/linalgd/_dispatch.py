"""What NumPy's functions do with an Array: add a step if linalgd has one, and otherwise compute the array first.

In each function here, `x` is an Array among the arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._tables import FUNCTIONS, REDUCERS

if TYPE_CHECKING:
    from ._array import Array

# By the ufunc's own name, so that np.abs is "absolute".
_UFUNCS = {ufunc.__name__: name for name in FUNCTIONS if isinstance(ufunc := getattr(np, name, None), np.ufunc)}
_BITWISE = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "bitwise_xor": "not_equal", "invert": "logical_not"}

# The functions that are an Array's method, given no more than these parameters.
_METHODS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys([*REDUCERS, "argmax", "argmin"], ("axis",)),
    "take": ("indices", "axis"),
    "reshape": ("shape",),
    "transpose": ("axes",),
}

# These need only their first argument's type and shape.
_IGNORE_ELEMENTS = ("shape", "ndim", "size", "result_type", "empty_like", "zeros_like", "ones_like", "full_like")


def _numpy_name(called: Callable[..., Any]) -> str:
    """Returns "" for another library's function, which may mean something else by the same name."""
    return called.__name__ if getattr(np, called.__name__, None) is called else ""


def call(x: Array, ufunc: np.ufunc, *operands: Any) -> Any:
    name = _numpy_name(ufunc)
    if name == "matmul":
        return x._array(operands[0]).addmm(operands[1])
    # NumPy has these two short cuts, which are exact.
    if name == "square" or name == "power" and type(operands[1]) is int and operands[1] == 2:
        return x * x
    if name == "power" and type(operands[1]) is float and operands[1] == 0.5 and x.dtype.kind == "f":
        return x.sqrt()
    if name in _BITWISE:
        return bitwise(x, _BITWISE[name], *operands)
    if name in _UFUNCS:
        return x._apply(_UFUNCS[name], *operands)
    return in_numpy(x, ufunc, operands, {})


def bitwise(x: Array, function: str, *operands: Any) -> Array:
    arrays = [x._array(operand) for operand in operands]
    if any(array.dtype != bool for array in arrays):
        raise TypeError(f"linalgd has &, |, ^ and ~ for bool only, not for {' and '.join(str(a.dtype) for a in arrays)}")
    return x._apply(function, *arrays)


def function(x: Array, called: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    name = _numpy_name(called)
    match name, arguments:
        case _, [first, *rest] if name in _IGNORE_ELEMENTS and first is x:
            return called(np.broadcast_to(np.zeros((), x.dtype), x.shape), *rest, **options)
        case "where", [condition, a, b]:
            return x._apply("where", condition, a, b)
        case "dot", [a, b] if not options and {np.ndim(a), np.ndim(b)} <= {1, 2}:
            return x._array(a).addmm(b)
        case "concatenate", [parts, *rest] if len(rest) <= 1 and options.keys() <= {"axis"}:
            if (axis := rest[0] if rest else options.get("axis", 0)) is not None:
                return x._concat(parts, axis)
        case _, [first, *rest] if name in _METHODS and len(rest) <= len(_METHODS[name]):
            given = dict(zip(_METHODS[name], rest, strict=False)) | options
            keywords = {"keepdims": given.pop("keepdims")} if "keepdims" in given else {}
            if given.keys() <= set(_METHODS[name]):
                return getattr(x._array(first), name)(*map(given.get, _METHODS[name]), **keywords)
    return in_numpy(x, called, arguments, options)


def in_numpy(x: Array, called: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    """Calls a function on computed arrays. They are read-only, since a change to one would be lost."""

    def computed(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(computed, value))
        if isinstance(value, type(x)):
            value = np.asarray(value)
            value.flags.writeable = False
        return value

    return called(*map(computed, arguments), **{key: computed(value) for key, value in options.items()})
