"""What a search needs of the rows that it searches, wherever they are kept."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from .._protocol import DType, NDArray
from .._tensor import Tensor
from .metric import Space


@dataclasses.dataclass(frozen=True, eq=False)
class Segment:
    rows: int
    deleted: int
    tensors: Mapping[str, Tensor]  # what replicas hold: "matrix", any "bias", and each "attribute.NAME"
    mask: Callable[[], Tensor] | None = None  # true for the rows that are left


# A row that a replica chose: its score, the segment's number and the row's number there.
Nominee = tuple[float, int, int]


@dataclasses.dataclass(frozen=True)
class State:
    space: Space
    attributes: Mapping[str, DType]
    segments: Sequence[Segment]
    read: Callable[[Sequence[Nominee], bool], tuple[NDArray, NDArray]]  # gives ids and, if asked, vectors
