"""NumPy's x[key], as slices, a reshape and at most one take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ._array import Array


def _is_integer(item: object) -> bool:
    return isinstance(item, int | np.integer) and not isinstance(item, bool)


def _slice(x: Array, axis: int, positions: range) -> Array:
    if positions == range(x.shape[axis]):
        return x
    if len(positions) < 2:  # whose step may be too large for the protocol
        positions = range(positions[0], positions[0] + 1) if positions else range(0)
    stop = positions.stop if positions.stop >= 0 else None
    fields = {"x": x._ref, "axis": axis, "start": positions.start, "stop": stop, "step": positions.step}
    return x._step("slice", fields, (*x.shape[:axis], len(positions), *x.shape[axis + 1 :]))


def _expand(key: Any, ndim: int) -> list[Any]:
    """Returns an item for each axis, with any None among them."""
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [i for i, item in enumerate(items) if item is Ellipsis]
    missing = ndim - sum(item is not None and item is not Ellipsis for item in items)
    if missing < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for an array of {ndim} axes")
    at = ellipses[0] if ellipses else len(items)
    return items[:at] + [slice(None)] * missing + items[at + 1 :]


def index(x: Array, key: Any) -> Array:
    items = _expand(key, x.ndim)
    picks = [item for item in items if item is not None and not isinstance(item, slice)]
    if len(picks) > 1 and not all(map(_is_integer, picks)):
        raise IndexError("an array of indices can stand only beside slices: index in two steps")
    shape: list[int] = []
    axis, taken = 0, None
    for item in items:
        if item is None:
            shape.append(1)
            continue
        length = x.shape[axis]
        if _is_integer(item):
            if not -length <= item < length:
                raise IndexError(f"index {item} is outside axis {axis}, of length {length}")
            x = _slice(x, axis, range(int(item) % length, int(item) % length + 1))
        else:
            if isinstance(item, slice):
                x = _slice(x, axis, range(length)[item])
            else:
                taken = item, len(shape)
            shape.append(x.shape[axis])
        axis += 1
    if tuple(shape) != x.shape:
        x = x.reshape(shape)
    return x if taken is None else x.take(*taken)
