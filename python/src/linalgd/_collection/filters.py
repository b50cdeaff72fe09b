"""Comparisons on attributes, as the mask of the rows that pass."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .._array import Array
from .._protocol import DType

Filter = tuple[str, str, float]

MAX_FILTERS = 32
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


@dataclasses.dataclass(frozen=True)
class Test:
    """All the comparisons on one attribute: a closed range, less some values.

    Every comparison but != takes this one form, so that callers stack whatever they compare.
    """

    attribute: str
    bounds: tuple[float, float] | None
    excluded: list[float]

    @property
    def steps(self) -> int:
        """The most that it adds to a chain for each segment."""
        return 4 + 2 * len(self.excluded)

    def masks(self, column: Array) -> list[Array]:
        ranged = [column >= self.bounds[0], column <= self.bounds[1]] if self.bounds else []
        return ranged + [column != value for value in self.excluded]


def _nearest(dtype: DType, value: float, direction: int, strict: bool) -> float:
    """Returns the first value at or beyond `value` in a direction that is whole, or of the floating type.

    If `strict`, it is beyond `value`, or NaN past an infinity.
    """
    end = direction * math.inf
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            rounded = dtype.type(value)
            return float(rounded) if not strict else math.nan if rounded == end else float(np.nextafter(rounded, dtype.type(end)))
    if abs(value) == math.inf:
        return value
    whole = math.ceil(value) if direction > 0 else math.floor(value)
    return whole + direction if strict and whole == value else whole


def _test(attribute: str, dtype: DType, comparisons: list[tuple[str, float]]) -> Test | None:
    least, greatest = (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    lows = [_nearest(dtype, v, 1, sign == ">") for sign, v in comparisons if sign in ("==", ">", ">=")]
    highs = [_nearest(dtype, v, -1, sign == "<") for sign, v in comparisons if sign in ("==", "<", "<=")]
    low, high = max([least, *lows]), min([greatest, *highs])
    if low > high or any(bound != bound for bound in lows + highs):
        return None
    unequal = [(_nearest(dtype, v, 1, False), _nearest(dtype, v, -1, False)) for sign, v in comparisons if sign == "!="]
    excluded = [above for above, below in unequal if above == below and least <= above <= greatest]
    return Test(attribute, (low, high) if lows or highs else None, excluded)


def compile_filters(attributes: Mapping[str, DType], filters: Sequence[Filter]) -> list[Test] | None:
    """Returns a test for each attribute, in the order of their names, or None if no row can pass."""
    if len(filters) > MAX_FILTERS:
        raise ValueError(f"there are {len(filters)} filters, and the limit is {MAX_FILTERS}")
    by_name: dict[str, list[tuple[str, float]]] = {}
    for given in filters:
        if not isinstance(given, tuple | list) or len(given) != 3 or given[1] not in _COMPARISONS:
            raise ValueError(f"a filter is like ('tenant', '==', 7), with one of {' '.join(_COMPARISONS)}, not {given!r}")
        name, sign, value = given
        if name not in attributes:
            raise ValueError(f"there is no attribute {name!r}: the collection has {sorted(attributes)}")
        if not isinstance(value, int | float | np.integer | np.floating) or value != value:
            raise ValueError(f"the filter on {name!r} compares with {value!r}, which is not a number")
        by_name.setdefault(name, []).append((sign, value.item() if isinstance(value, np.generic) else value))
    tests = [_test(name, attributes[name], by_name[name]) for name in sorted(by_name)]
    return None if None in tests else [test for test in tests if test and (test.bounds or test.excluded)]


def passing(tests: Sequence[Test], left: Array | None, column: Callable[[str], Array]) -> Array:
    """Returns the mask of the rows that are left, if some are not, and pass the tests."""
    masks = [mask for test in tests for mask in test.masks(column(test.attribute))]
    passed: Array = functools.reduce(operator.and_, masks if left is None else [left, *masks])
    return passed
