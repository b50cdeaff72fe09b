"""The protocol's messages, enumerations and element types."""

import functools
import importlib
from importlib import resources
from typing import Any

import numpy as np
from google.protobuf import descriptor_pool, message_factory

# A pool of its own lets a program also have code generated from linalg.proto.
_FILE = descriptor_pool.DescriptorPool().AddSerializedFile(resources.files(__package__).joinpath("linalg.binpb").read_bytes())

SERVICE = "/linalg.v1.Linalg/"
MAX_AXES = 16
MAX_STEPS = 256
MAX_INLINE = 256 << 10
ROW_MAJOR, COLUMN_MAJOR, CSR = range(3)

DType = np.dtype[Any]
NDArray = np.ndarray[Any, DType]
Shape = tuple[int, ...]


@functools.cache
def message(name: str) -> Any:
    """Returns the class of a message."""
    return message_factory.GetMessageClass(_FILE.message_types_by_name[name])


@functools.cache
def _numbers(enum: str) -> dict[str, int]:
    return {value.name.lower().split("_", 1)[1]: value.number for value in _FILE.enum_types_by_name[enum].values[1:]}


def enum_number(enum: str, name: str) -> int:
    """Returns the number of an enumeration's value, such as "abs_max". As in linalgctl, "absmax" and "abs-max" do too."""
    for known, number in _numbers(enum).items():
        if known.replace("_", "") == name.replace("-", "").replace("_", ""):
            return number
    raise ValueError(f"the {enum.lower()} {name!r} is not one of {', '.join(_numbers(enum))}")


@functools.lru_cache(maxsize=64)
def type_number(dtype: DType) -> int:
    """Returns the protocol's number for a type of either byte order."""
    if dtype.name not in _numbers("Dtype"):
        raise TypeError(f"linalgd has no type {dtype}: it has {', '.join(_numbers('Dtype'))}")
    return _numbers("Dtype")[dtype.name]


@functools.cache
def numpy_type(number: int) -> DType:
    """Returns NumPy's type for one of the protocol's."""
    return named_type(next(name for name, known in _numbers("Dtype").items() if known == number))


def named_type(name: Any) -> DType:
    """Is np.dtype, but knows "bfloat16" even if nothing has imported it yet."""
    if isinstance(name, str) and name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")
        except ImportError as error:
            raise ImportError("NumPy has bfloat16 only through the package ml_dtypes, which is not installed") from error
    dtype: DType = np.dtype(name)
    return dtype
