"""Tensors as they travel: a description, and bytes that are read a block at a time."""

import dataclasses
import functools
import hashlib
import math
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ._protocol import COLUMN_MAJOR, CSR, MAX_AXES, ROW_MAJOR, DType, NDArray, Shape, numpy_type, type_number

# With its tag and length, a chunk fits one of the server's 1 MiB buffers.
CHUNK = (1 << 20) - 64

_INT64 = np.dtype(np.int64)


@dataclasses.dataclass(frozen=True)
class Spec:
    """A tensor without its data."""

    dtype: DType
    shape: Shape
    layout: int = ROW_MAJOR
    entries: int = 0

    @classmethod
    def decode(cls, tensor: Any) -> "Spec":
        return cls(numpy_type(tensor.dtype), tuple(tensor.shape), tensor.layout, tensor.entries)

    def encode(self) -> dict[str, Any]:
        return {"dtype": type_number(self.dtype), "shape": self.shape, "layout": self.layout, "entries": self.entries}

    @property
    def nbytes(self) -> int:
        if self.layout == CSR:
            return 8 * (self.shape[0] + 1) + (8 + self.dtype.itemsize) * self.entries
        return math.prod(self.shape) * self.dtype.itemsize

    def new_digest(self) -> "hashlib._Hash":
        """Returns a hash that gives the tensor's digest once its bytes have been added."""
        numbers = (type_number(self.dtype), self.layout, len(self.shape), *self.shape, self.entries)
        return hashlib.sha256(struct.pack(f"<{len(numbers)}q", *numbers))

    def wrap(self, data: NDArray) -> Any:
        """Returns the ndarray or the sparse array that shares a result's bytes."""
        if self.layout != CSR:
            return data.view(self.dtype).reshape(self.shape)
        from scipy.sparse import csr_array

        offsets, columns, elements = np.split(data, np.cumsum([8 * (self.shape[0] + 1), 8 * self.entries]))
        return csr_array((elements.view(self.dtype), columns.view(_INT64), offsets.view(_INT64)), shape=self.shape)


@dataclasses.dataclass(eq=False)
class Tensor:
    """An input. It is resident if it has a digest, preloaded if it has a name, and otherwise sent with each call."""

    spec: Spec
    read: Callable[[], Iterable[NDArray]] = tuple  # gives blocks of uint8, each valid until the next
    digest: bytes = b""
    name: str = ""
    arrays: tuple[NDArray, ...] = ()  # that it reads from, if it is in memory
    computed_from: bool = False  # a value has been taken from it without compute, so no loop may carry it

    def resident(self) -> "Tensor":
        digest = self.spec.new_digest()
        for block in self.read():
            digest.update(block.data)
        return dataclasses.replace(self, digest=digest.digest())

    def chunks(self, skip: int = 0) -> Iterator[NDArray]:
        for block in self.read():
            for start in range(skip, len(block), CHUNK):
                yield block[start : start + CHUNK]
            skip = max(skip - len(block), 0)


def is_sparse(value: object) -> bool:
    scipy = sys.modules.get("scipy.sparse")  # without it there is no sparse value
    return scipy is not None and bool(scipy.issparse(value))


def as_bytes(block: NDArray) -> NDArray:
    return block.reshape(-1).view(np.uint8)


def _blocks(spec: Spec, *arrays: NDArray) -> Iterator[NDArray]:
    """Yields a tensor's bytes. Only an array with gaps or of another type is copied, a block at a time."""
    if spec.layout == CSR:
        offsets, columns, elements = arrays
        parts = [(offsets, _INT64), (columns[: spec.entries], _INT64), (elements[: spec.entries], spec.dtype)]
    else:
        parts = [(arrays[0].T if spec.layout == COLUMN_MAJOR else arrays[0], spec.dtype)]
    for part, dtype in parts:
        if part.flags.c_contiguous and part.dtype == dtype:
            yield as_bytes(part)
            continue
        flags: Any = ["external_loop", "buffered", "zerosize_ok"]
        pieces: Any = np.nditer(part, flags, op_dtypes=dtype, order="C", casting="unsafe", buffersize=CHUNK // dtype.itemsize)
        yield from (as_bytes(np.ascontiguousarray(piece)) for piece in pieces)


def in_memory(spec: Spec, *arrays: NDArray) -> Tensor:
    """Returns the tensor of a dense array, or of a CSR matrix's three. Elements take the spec's type as they are sent."""
    return Tensor(spec, functools.partial(_blocks, spec, *arrays), arrays=arrays)


def pack(value: Any, *, copy: bool = False) -> Tensor:
    """Returns an array or a sparse matrix as a tensor, which shares its memory unless `copy` is set."""
    if is_sparse(value):
        return _pack_sparse(value, copy)
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask: pass its filled()")
    array = np.asarray(value)
    dtype = numpy_type(type_number(array.dtype))
    if array.ndim > MAX_AXES:
        raise ValueError(f"the array has {array.ndim} axes, and the limit is {MAX_AXES}")
    by_columns = array.flags.f_contiguous and not array.flags.c_contiguous
    if copy:
        array = array.astype(dtype, order="F" if by_columns else "C")
    return in_memory(Spec(dtype, array.shape, COLUMN_MAJOR if by_columns else ROW_MAJOR), array)


def _pack_sparse(value: Any, copy: bool) -> Tensor:
    if value.ndim != 2:
        raise ValueError(f"a sparse operand has 2 axes, not {value.ndim}")
    matrix = value.tocsr(copy=copy)  # the server sorts rows and adds repeated entries
    spec = Spec(numpy_type(type_number(matrix.dtype)), tuple(map(int, matrix.shape)), CSR, int(matrix.indptr[-1]))
    return in_memory(spec, matrix.indptr, matrix.indices, matrix.data)
