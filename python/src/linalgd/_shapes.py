"""The shapes of results."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._protocol import Shape


def integers(arguments: Sequence[Any]) -> Shape:
    """Returns lengths or axes that were given either one by one or as one sequence."""
    return tuple(map(operator.index, arguments[0] if len(arguments) == 1 and np.ndim(arguments[0]) else arguments))


def broadcast(*shapes: Shape) -> Shape:
    distinct = set(shapes) - {()}
    return np.broadcast_shapes(*shapes) if len(distinct) > 1 else next(iter(distinct), ())


def product(a: Shape, b: Shape, c: Shape = ()) -> Shape:
    if not a or not b:
        raise ValueError(f"A is {a} and B is {b}: each factor is a vector or a matrix")
    inner = max(len(b) - 2, 0)
    if a[-1] != b[inner]:
        raise ValueError(f"A is {a} but B is {b}: inner sizes differ")
    shape = broadcast(a[:-2], b[:-2]) + a[-2:-1] + b[inner + 1 :]
    if broadcast(shape, c) != shape:
        raise ValueError(f"C is {c}, which does not broadcast to the product, {shape}")
    return shape


def reshaped(old: Shape, new: Shape) -> Shape:
    size, rest = math.prod(old), -math.prod(new)
    shape = tuple(size // rest if n == -1 else n for n in new) if new.count(-1) == 1 and rest > 0 else new
    if min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ValueError(f"the {size} elements of {old} do not fill the shape {new}")
    return shape


def joined(shapes: Sequence[Shape], axis: int) -> Shape:
    first = shapes[0]
    for shape in shapes:
        if len(shape) != len(first) or shape[:axis] + shape[axis + 1 :] != first[:axis] + first[axis + 1 :]:
            raise ValueError(f"{first} and {shape} may differ only along axis {axis}")
    return (*first[:axis], sum(shape[axis] for shape in shapes), *first[axis + 1 :])
