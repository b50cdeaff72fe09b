"""An Array's methods for Python's binary operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from . import _dispatch

if TYPE_CHECKING:
    from ._array import Array

Operator = Callable[["Array", ArrayLike], "Array"]


def plain(ufunc: np.ufunc, reflected: bool = False) -> Operator:
    def method(self: Array, other: ArrayLike) -> Array:
        if ufunc is np.multiply and isinstance(other, np.matrix):
            raise TypeError("* means a matrix product to np.matrix: use @ or multiply")
        result: Array = _dispatch.call(self, ufunc, *((other, self) if reflected else (self, other)))
        return result

    return method


def forms(ufunc: np.ufunc) -> tuple[Operator, Operator, Operator]:
    """Returns the plain method, the reflected one and the augmented one, which keeps the type and shape as in NumPy."""
    method = plain(ufunc)

    def augmented(self: Array, other: ArrayLike) -> Array:
        result = method(self, other)
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"{ufunc.__name__} gives {result.dtype}, which cannot take the place of {self.dtype}")
        if result.shape != self.shape:
            raise ValueError(f"{ufunc.__name__} gives the shape {result.shape}, which cannot take the place of {self.shape}")
        return result.astype(self.dtype)

    return method, plain(ufunc, reflected=True), augmented
