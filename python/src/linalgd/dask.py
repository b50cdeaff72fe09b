"""Products and searches of Dask arrays, for data that is larger than any daemon's memory.

Each task makes one block resident, and uses its digest as the affinity key. A block therefore goes to one daemon,
whichever worker runs the task, and stays there for as long as it fits. Dask reruns the tasks of a worker that dies,
and the client moves those of a daemon that dies.
"""

import functools
from typing import Any

import dask.array as da
import numpy as np

from ._array import Array
from ._client import Client
from ._collection.block import from_block
from ._collection.metric import MAX_WIDTH, METRICS
from ._collection.search import Search, check_queries, check_top
from ._protocol import DType, NDArray
from ._tensor import pack

__all__ = ["matmul", "search"]

_HIT = np.dtype([("id", np.int64), ("score", np.float64)])


def matmul(client: Client, a: Any, b: Any, *, device: str = "auto") -> da.Array:
    """Returns a @ b for matrices or vectors of a floating or complex type.

    Daemons multiply pairs of blocks, and keep those of b, so b should be the operand that is used again. Workers add
    the partial products. A pair of blocks and its product must fit one daemon.
    """
    a, b = da.asarray(a), da.asarray(b)
    if a.ndim not in (1, 2) or b.ndim not in (1, 2) or a.shape[-1] != b.shape[0]:
        raise ValueError(f"a is {a.shape} and b is {b.shape}, and matrices or vectors with one known inner size are needed")
    dtype = (client.array(np.empty(0, a.dtype)) @ np.empty(0, b.dtype)).dtype
    if a.size == 0 or b.size == 0:  # whose chunks Dask cannot align
        return da.zeros(a.shape[:-1] + b.shape[1:], dtype=dtype)
    partial_type = np.promote_types(dtype, np.float32)  # so that 16 bits are rounded once
    # Dask would broadcast an axis of length 1, and go wrong if it also has empty chunks.
    left, right = (x.rechunk({axis: -1 for axis, length in enumerate(x.shape) if length == 1}) for x in (a, b))
    left, right = left if a.ndim == 2 else left[None], right if b.ndim == 2 else right[:, None]
    multiply = functools.partial(_multiply, client, partial_type, device)
    meta = np.empty((0, 0, 0), partial_type)
    partials = da.blockwise(multiply, "ikj", left, "ik", right, "kj", adjust_chunks={"k": 1}, meta=meta, token="linalgd-matmul")
    product: da.Array = partials.sum(axis=1)[slice(None) if a.ndim == 2 else 0, slice(None) if b.ndim == 2 else 0].astype(dtype)
    return product


def _multiply(client: Client, dtype: DType, device: str, a: Any, b: Any) -> NDArray:
    block = pack(b.astype(dtype, copy=False)).resident()
    product: NDArray = (client.array(a) @ Array._of(client, block)).compute(affinity=block.digest.hex(), device=device)
    return product[:, None]


def search(
    client: Client, vectors: Any, queries: Any, k: int = 10, *, metric: str = "cosine", device: str = "auto"
) -> tuple[da.Array, da.Array]:
    """Returns the numbers and the scores of the k best rows of `vectors` for each query, as Collection.search does.

    Each block of whole rows is a shard, which must fit one daemon. Equal scores go to the lower row. Compute both
    results together, with dask.compute, or the search runs twice.
    """
    vectors, queries = da.asarray(vectors), da.asarray(queries)
    check_top(k)
    if metric not in METRICS:
        raise ValueError(f"the metric {metric!r} is not one of {', '.join(METRICS)}")
    if vectors.ndim != 2 or queries.ndim not in (1, 2) or queries.shape[-1] != vectors.shape[1]:
        raise ValueError(f"the vectors are {vectors.shape} and the queries {queries.shape}, and rows of one width are needed")
    if not 1 <= vectors.shape[1] <= MAX_WIDTH:
        raise ValueError(f"the width is {vectors.shape[1]}, and must be from 1 to {MAX_WIDTH}")

    vectors, rows = vectors.rechunk({1: -1}), (queries if queries.ndim == 2 else queries[None]).rechunk({1: -1})
    meta = np.empty((0, 0), _HIT)
    shortlists = da.blockwise(
        functools.partial(_search, client, k, metric, device),
        *("qs", rows, "qw", _firsts(rows, "queries"), "q", vectors, "sw", _firsts(vectors, "vectors"), "s"),
        align_arrays=False,
        concatenate=True,
        adjust_chunks={"q": rows.chunks[0], "s": k},
        meta=meta,
        token="linalgd-search",
    )
    merge = functools.partial(_best, k, metric)
    hits = da.reduction(
        shortlists, merge, merge, axis=1, keepdims=True, output_size=k, dtype=_HIT, meta=meta, name="linalgd-merge"
    )
    hits = hits if queries.ndim == 2 else hits[0]
    return hits["id"], hits["score"].astype(np.float32)


def _firsts(x: da.Array, what: str) -> da.Array:
    """Returns the number of each block's first row, in a block of its own."""
    if np.isnan(x.shape[0]):
        raise ValueError(f"the chunks of the {what} have unknown sizes, so rows have no numbers: call compute_chunk_sizes()")
    return da.from_array(np.cumsum([0, *x.chunks[0][:-1]]), chunks=1)


def _search(
    client: Client, k: int, metric: str, device: str, queries: NDArray, first_query: NDArray, vectors: NDArray, first: NDArray
) -> NDArray:
    queries, shape = check_queries(queries, vectors.shape[1], k, first_query.item())
    hits = np.full(shape, np.array((-1, np.nan), _HIT))
    if vectors.shape[0]:
        state = from_block(vectors, first.item(), metric)
        key = state.segments[0].tensors["matrix"].digest.hex()
        shard = Search(client, state, [], client._deadline(None), device, key)
        hits["id"], hits["score"] = shard.run(queries, k, first_query.item())
    return hits


def _best(k: int, metric: str, hits: NDArray, axis: object, keepdims: bool) -> NDArray:
    order = np.lexsort((hits["id"], hits["score"] if metric == "l2" else -hits["score"]))  # NaN, the padding, sorts last
    return np.take_along_axis(hits, order[:, :k], 1)
