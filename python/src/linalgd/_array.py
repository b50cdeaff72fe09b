"""Lazy arrays. Each method checks its operands and adds a step to a graph, which one call computes."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from . import _dispatch, _indexing, _operators, _shapes
from ._chain import Ref, Step, inputs
from ._promotion import Kind, common_type, comparable, function_type, result_type
from ._protocol import CSR, ROW_MAJOR, DType, NDArray, Shape, enum_number, named_type, numpy_type, type_number
from ._tables import FUNCTIONS, REDUCERS, Axes, Methods
from ._tensor import Spec, Tensor, in_memory, pack

if TYPE_CHECKING:
    from ._client import Client, Options

# The first release knows these functions only by messages of their own, which have these fields.
_OWN_MESSAGES = {"add": ("a", "b"), "subtract": ("a", "b"), "exp": ("x",)}


class Array(Methods):
    """An expression that a daemon will compute, from Client.array, Client.resident or Client.preloaded.

    It has NumPy's operators and rules for types. Nothing is read or sent before `compute`, `np.asarray` or
    Client.run, which make one call. An array keeps no result, and never changes: `x += 1` gives the name x a new one.
    """

    def __init__(self, client: Client, ref: Ref, spec: Spec) -> None:
        self._client, self._ref, self._spec = client, ref, spec

    @staticmethod
    def _of(client: Client, tensor: Tensor) -> Array:
        return Array(client, Ref(tensor), tensor.spec)

    @property
    def shape(self) -> Shape:
        return self._spec.shape

    @property
    def dtype(self) -> DType:
        return self._spec.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Array:
        """The array with its axes reversed, which costs nothing."""
        if self.ndim < 2:
            return self
        ref = dataclasses.replace(self._ref, transposed=not self._ref.transposed)
        return Array(self._client, ref, dataclasses.replace(self._spec, shape=self.shape[::-1]))

    @property
    def mT(self) -> Array:
        """The array with its last two axes swapped."""
        return self.T if self.ndim == 2 else self.transpose(*range(self.ndim - 2), -1, -2)

    def compute(self, **options: Unpack[Options]) -> Any:
        """Returns the ndarray, or the csr_array of a sum of sparse matrices. The options are those of Client.run."""
        return self._client.run(self, **options)[0]

    def astype(self, dtype: DTypeLike) -> Array:
        """Converts the elements. From floating to integer it truncates and saturates, and NaN gives 0."""
        to, source = numpy_type(type_number(named_type(dtype))), self._ref.source
        if to == self.dtype:
            return self
        if self.dtype.kind == "c" and to.kind == "b":
            return self != 0
        if self.dtype.kind == "c" and to.kind != "c":
            raise TypeError(f"converting {self.dtype} to {to} would drop the imaginary part")
        if self._sparse:  # which the daemon cannot convert
            if not isinstance(source, Tensor) or source.digest or source.name or not np.can_cast(self.dtype, to):
                raise TypeError(f"this sparse matrix of {self.dtype} cannot become {to}: convert it with SciPy's astype")
            converted = Array._of(self._client, in_memory(dataclasses.replace(source.spec, dtype=to), *source.arrays))
            return converted.T if self._ref.transposed else converted
        fields = {"function": "FUNCTION_CAST", "operands": [self._ref], "to": type_number(to)}
        return self._step("map", fields, self.shape, to, capability="cast")

    def addmm(
        self, b: ArrayLike, /, *, plus: ArrayLike | None = None, alpha: float = 1, beta: float = 1, tf32: bool = False
    ) -> Array:
        """Returns alpha · self @ b + beta · plus. `tf32` lets a GPU round float32 inputs to TF32."""
        a, b, *added = operands = self._promoted([self, b] if plus is None else [self, b, plus])
        if a.dtype.kind in "biu":
            raise TypeError(f"linalgd has no product of {a.dtype}: convert with astype")
        if a._sparse and b._sparse:
            raise TypeError("both factors are sparse, and one must be dense")
        shape = _shapes.product(a.shape, b.shape, *(x.shape for x in added))
        newer = {
            "addmm_batched": max(a.ndim, b.ndim) > 2,
            "addmm_complex": a.dtype.kind == "c",
            "addmm_sparse": a._sparse or b._sparse,
        }
        refs = dict(zip("abc", (x._ref for x in operands), strict=False))
        fields = {**refs, "alpha": _real("alpha", alpha), "beta": _real("beta", beta), "tf32": tf32}
        return a._step("addmm", fields, shape, capability=next((name for name, used in newer.items() if used), ""))

    def softmax(self, axis: int = -1) -> Array:
        """Returns exp(x) over its sum, in each slice along an axis. Large scores do not overflow."""
        x = self.astype(function_type("exp", self.dtype))
        return x._step("softmax", {"x": x._ref, "axis": normalize_axis_index(axis, x.ndim)}, x.shape)

    def index_reduce(
        self,
        kind: str,
        axis: Axes = None,
        *,
        top: int | None = None,
        keepdims: bool = False,
        among: ArrayLike | None = None,
        skip_nan: bool = False,
        int32_indices: bool = False,
        where: str | None = None,
        against: float = 0,
        eps: float | None = None,
    ) -> tuple[Array, Array]:
        """Chooses an element in each slice, and returns the indices and the values.

        `kind` is "max", "min", "absmax" or "absmin", for which `top` adds a last axis of so many, best first. Or it
        is "first" or "last" to meet the condition `where`, such as "gt", `against` a value. `among` is a mask of what
        may be chosen. Where nothing is, the index is −1.
        """
        x, axes, shape = self._slices(axis, keepdims)
        if top is not None and operator.index(top) < 1:
            raise ValueError(f"top is {top}, and must be at least 1")
        against = _real("against", against)
        if where is None and (against != 0 or eps is not None):
            raise ValueError("against and eps need where")
        name = "index_reduce"
        fields: dict[str, Any] = {
            "x": x._ref,
            "kind": enum_number("Kind", kind),
            "axes": axes,
            "keep_dims": bool(keepdims) and x is self,
            "top": top,
            "skip_nan": skip_nan,
            "int32_indices": int32_indices,
            "where": None if where is None else {"condition": enum_number("Condition", where), "eps": eps, **_value(against)},
        }
        if among is not None:
            mask = self._array(among)
            name, fields = "index_reduce_among", {"reduce": fields, "mask": (mask if x is self else mask[..., None])._ref}
        shape += (operator.index(top),) if top else ()
        indices = self._step(name, fields, shape, np.dtype(np.int32 if int32_indices else np.int64))
        return indices, Array(self._client, Ref(indices._ref.source, values=True), Spec(self.dtype, shape))

    def argmax(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        """Returns the index of each slice's greatest element."""
        return self.index_reduce("max", axis, keepdims=keepdims)[0]

    def argmin(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        """Returns the index of each slice's least element."""
        return self.index_reduce("min", axis, keepdims=keepdims)[0]

    def reshape(self, *shape: int | Sequence[int]) -> Array:
        """Returns the elements, in row-major order, under another shape. One length may be −1."""
        lengths = _shapes.reshaped(self.shape, _shapes.integers(shape))
        return self._step("reshape", {"x": self._ref, "shape": lengths}, lengths)

    def transpose(self, *axes: int | Sequence[int] | None) -> Array:
        """Returns the array with its axes in another order, by default reversed."""
        if not axes or axes[0] is None:
            return self.T
        order = normalize_axis_tuple(_shapes.integers(axes), self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"the array has {self.ndim} axes, and {len(order)} are named")
        return self._step("permute", {"x": self._ref, "axes": order}, tuple(self.shape[axis] for axis in order))

    def take(self, indices: ArrayLike, axis: int | None = None, *, fill: ArrayLike | None = None) -> Array:
        """Returns the slices at some indices. One that is negative or too large fails the call, unless `fill` is given."""
        x, axis = (self.reshape(-1), 0) if axis is None else (self, normalize_axis_index(axis, self.ndim))
        at, filler = self._indices(indices), None
        if fill is not None:
            x, filler = self._promoted([x, fill])
        fields = {"x": x._ref, "indices": at._ref, "fill": None if filler is None else filler._ref, "axis": axis}
        return x._step("take", fields, x.shape[:axis] + at.shape + x.shape[axis + 1 :])

    def index_add(self, indices: ArrayLike, values: ArrayLike, axis: int = 0) -> Array:
        """Returns a copy with each slice of `values` added at its index. Repeated indices accumulate."""
        x, added = self._promoted([self, values])
        fields = {"x": x._ref, "indices": self._indices(indices)._ref, "values": added._ref}
        return x._step("index_add", {**fields, "axis": normalize_axis_index(axis, x.ndim)}, x.shape)

    __add__, __radd__, __iadd__ = _operators.forms(np.add)
    __sub__, __rsub__, __isub__ = _operators.forms(np.subtract)
    __mul__, __rmul__, __imul__ = _operators.forms(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators.forms(np.divide)
    __pow__, __rpow__, __ipow__ = _operators.forms(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operators.forms(np.matmul)
    __and__, __rand__, __iand__ = _operators.forms(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators.forms(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators.forms(np.bitwise_xor)
    __lt__, __le__ = _operators.plain(np.less), _operators.plain(np.less_equal)
    __gt__, __ge__ = _operators.plain(np.greater), _operators.plain(np.greater_equal)
    __eq__, __ne__ = _operators.plain(np.equal), _operators.plain(np.not_equal)  # type: ignore[assignment]
    __hash__ = object.__hash__  # for the keys of `carry`

    def __neg__(self) -> Array:
        return self.negative()

    def __pos__(self) -> Array:
        return self

    def __abs__(self) -> Array:
        return self.abs()

    def __invert__(self) -> Array:
        return _dispatch.bitwise(self, "logical_not", self)

    def __getitem__(self, key: Any) -> Array:
        return _indexing.index(self, key)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth of an array of {self.size} elements is ambiguous")
        return bool(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self).item())

    def __float__(self) -> float:
        return float(np.asarray(self).item())

    def __complex__(self) -> complex:
        return complex(np.asarray(self).item())

    def __repr__(self) -> str:
        return f"<linalgd.Array of {'sparse ' * self._sparse}{self.dtype} {self.shape}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("the array has to be computed, so it cannot be had without a copy")
        if self._sparse:
            raise TypeError("the array is sparse: use compute")
        for tensor in inputs(self._ref):  # every implicit computation comes this way
            tensor.computed_from = True
        return np.asarray(self.compute(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            return _dispatch.call(self, ufunc, *operands)
        return _dispatch.in_numpy(self, getattr(ufunc, method), operands, options)

    def __array_function__(self, function: Any, _: object, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        return _dispatch.function(self, function, arguments, options)

    @property
    def _sparse(self) -> bool:
        return self._spec.layout == CSR

    def _step(
        self,
        name: str,
        fields: dict[str, Any],
        shape: Shape,
        dtype: DType | None = None,
        capability: str = "",
        sparse: bool = False,
    ) -> Array:
        spec = Spec(self.dtype if dtype is None else dtype, shape, CSR if sparse else ROW_MAJOR)
        return Array(self._client, Ref(Step(capability or name, {name: fields})), spec)

    def _stored(self) -> Array:
        """Returns the array as a step's own result, which alone a call can return or carry."""
        if isinstance(self._ref.source, Step) and not self._ref.transposed:
            return self
        if self._sparse:
            raise TypeError("a sparse matrix can be a result only as a sum or a difference")
        return self.transpose(range(self.ndim))

    def _array(self, value: Any) -> Array:
        return value if isinstance(value, Array) else Array._of(self._client, pack(value))

    def _promoted(self, values: Iterable[Any], function: str = "") -> list[Array]:
        """Returns operands in the one type that NumPy would give them, for a function of the table or for any other step."""
        operands = [value if type(value) in (int, float, complex) else self._array(value) for value in values]
        kinds: list[Kind] = [x.dtype if isinstance(x, Array) else type(x) for x in operands]
        dtype = function_type(function, *kinds) if function else common_type(*kinds)
        return [x.astype(dtype) if isinstance(x, Array) else self._array(np.asarray(x, dtype)) for x in operands]

    def _indices(self, value: Any) -> Array:
        indices = self._array(value)
        if indices.dtype.kind not in "iu" and indices.size:
            raise TypeError(f"indices are integers, not {indices.dtype}")
        return indices if indices.dtype == np.int32 else indices.astype(np.int64)

    def _slices(self, axis: Axes, keepdims: bool) -> tuple[Array, Shape, Shape]:
        """Returns a reduction's operand, its axes and the result's shape. To the protocol, no axes would mean all."""
        axes = normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
        if not axes:
            return self.reshape(*self.shape, 1), (-1,), self.shape
        return self, axes, tuple(1 if i in axes else n for i, n in enumerate(self.shape) if keepdims or i not in axes)

    def _apply(self, name: str, *values: Any) -> Array:
        """Adds a step for a function of the table. This array need not be among its operands."""
        row = FUNCTIONS[name]
        conditions = [self._array(value).astype(bool) for value in values[: row.conditions]]
        operands = conditions + self._promoted((comparable(name, v, self.dtype) for v in values[row.conditions :]), name)
        dtype, refs = result_type(name, row, operands[-1].dtype), [x._ref for x in operands]
        shape = _shapes.broadcast(*(x.shape for x in operands))
        if name in _OWN_MESSAGES:
            fields = dict(zip(_OWN_MESSAGES[name], refs, strict=True))
            return self._step(name, fields, shape, dtype, sparse=all(x._sparse for x in operands))
        return self._step("map", {"function": row.number, "operands": refs}, shape, dtype, name)

    def _map(self, name: str, *others: ArrayLike) -> Array:
        return self._apply(name, self, *others)

    def _reduce(self, name: str, axis: Axes, keepdims: bool) -> Array:
        row, (x, axes, shape) = REDUCERS[name], self._slices(axis, keepdims)
        fields = {"x": x._ref, "reducer": row.number, "axes": axes, "keep_dims": bool(keepdims) and x is self}
        return self._step("reduce", fields, shape, result_type(name, row, self.dtype), f"reduce_{name}")

    def _concat(self, values: Iterable[Any], axis: int) -> Array:
        parts = self._promoted(map(self._array, values))
        axis = normalize_axis_index(axis, parts[0].ndim)
        shape = _shapes.joined([part.shape for part in parts], axis)
        return parts[0]._step("concat", {"operands": [part._ref for part in parts], "axis": axis}, shape)


def _real(name: str, value: Any) -> int | float:
    """Returns the number in a scalar or an array of one element, with no rounding."""
    if not isinstance(number := np.asarray(value).item(), int | float):
        raise TypeError(f"{name} is {value!r}, and must be a real number")
    return number


def _value(number: int | float) -> dict[str, float]:
    """Returns the field of Where that holds a number exactly."""
    if isinstance(number, int) and -(2**63) <= number < 2**64:
        return {"int_value" if number < 2**63 else "uint_value": int(number)}
    return {"double_value": number}
