"""A matrix in memory, as a collection of one segment."""

from collections.abc import Sequence

import numpy as np

from .._protocol import NDArray
from .._tensor import CHUNK, pack
from .metric import FLOAT32, Space, checked_lengths, dots
from .search import real_matrix
from .state import Nominee, Segment, State

# How many vectors a centre is chosen from.
_CENTRE_SAMPLE = 255


def from_block(block: NDArray, first: int, metric: str) -> State:
    """Returns the state whose ids count from `first`. Vectors that are not of a 16-bit type are rounded to float32."""
    vectors = real_matrix(block, "vectors", kept=("float16", "bfloat16"))
    rows, width = vectors.shape
    parts = np.array_split(vectors, min(rows * width // CHUNK + 1, rows))  # which bounds the float64 temporaries
    starts = np.cumsum([first, *map(len, parts)])
    longest = max(
        checked_lengths(part.astype(FLOAT32, copy=False), "vector", at).max() for part, at in zip(parts, starts, strict=False)
    )
    # Unlike a mean, a median is not moved by a few wild vectors.
    centre = np.median(vectors[:: rows // _CENTRE_SAMPLE + 1].astype(FLOAT32), axis=0)
    space = Space(metric, width, vectors.dtype, centre, float(longest))

    held = {"matrix": vectors}
    if metric != "dot":
        parts = [space.matrix(part) for part in parts]
        held["matrix"] = np.concatenate(parts)
    if metric == "l2":
        held["bias"] = np.concatenate([-dots(part, part) / 2 for part in parts]).astype(FLOAT32)

    def read(nominees: Sequence[Nominee], _: bool) -> tuple[NDArray, NDArray]:
        chosen = np.array([row for _, _, row in nominees], np.int64)
        return chosen + first, vectors[chosen]

    return State(space, {}, [Segment(rows, 0, {name: pack(value).resident() for name, value in held.items()})], read)
