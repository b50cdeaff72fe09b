"""NumPy's rules for the type in which a step's operands meet."""

import functools
import math
from typing import Any

import numpy as np

from ._protocol import DType, numpy_type, type_number
from ._tables import FUNCTIONS, Row

# An operand's type. That of a Python number is its class, since it gives way to an array's.
Kind = DType | type

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def comparable(function: str, value: Any, dtype: DType) -> Any:
    """Returns an operand, but ±Inf for a Python int that is compared with an integer type which cannot hold it."""
    if function in _COMPARISONS and type(value) is int and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return math.inf if value > limits.max else -math.inf if value < limits.min else value
    return value


def common_type(*kinds: Kind) -> DType:
    """Is np.result_type. A Python float leaves bfloat16 as it is, like NumPy's own floating types."""
    arrays = [kind for kind in kinds if isinstance(kind, np.dtype)]
    numbers = [kind() for kind in kinds if isinstance(kind, type)]
    if _stays_bfloat16(kinds):
        return arrays[0]
    return np.result_type(*arrays, *numbers)


def _stays_bfloat16(kinds: tuple[Kind, ...]) -> bool:
    return {str(kind) for kind in kinds if kind is not int and kind is not float} == {"bfloat16"}


def result_type(name: str, row: Row, dtype: DType) -> DType:
    if not (result := row.results[type_number(dtype)]):
        raise TypeError(f"linalgd has no {name} for {dtype}: convert with astype")
    return numpy_type(result)


@functools.lru_cache(maxsize=1024, typed=True)  # typed, since np.dtype("float64") == float
def function_type(name: str, *kinds: Kind) -> DType:
    """Returns the type in which NumPy would compute an elementwise function."""
    accepted = [number for number, result in enumerate(FUNCTIONS[name].results) if result]
    if len(accepted) == 1:  # logic, which takes anything for its truth
        return numpy_type(accepted[0])
    ufunc = getattr(np, name, None)
    if isinstance(ufunc, np.ufunc) and not _stays_bfloat16(kinds):
        first, *others = ufunc.resolve_dtypes((*kinds, None))[:-1]
        if any(other != first for other in others):
            raise TypeError(f"{name}: no type holds both {first} and {others[0]}: convert one with astype")
        return first
    dtype = common_type(*kinds)
    return np.dtype(np.float64) if dtype.kind in "biu" and type_number(dtype) not in accepted else dtype
