"""Searches a collection's folder, as Go's client/collection does. docs/search.md defines the format."""

from collections.abc import Iterable
from pathlib import Path

from numpy.typing import ArrayLike

from .._client import Client, File
from .._protocol import NDArray
from . import folder
from .filters import Filter, compile_filters
from .metric import FLOAT32
from .search import Search, check_queries


class Collection:
    """A folder that `linalgctl collection add` or Go wrote, open for reading. It is safe for concurrent use.

    Replicas are sent its segments when they ask. If it is `sharded`, each segment has one owner among them, and a
    search calls them all. A file that is not what was written gives an Error with the reason "DAMAGED".
    """

    def __init__(self, client: Client, path: File, *, sharded: bool = False) -> None:
        self._client, self._path, self._sharded = client, Path(path).absolute(), sharded
        self._state = folder.load(self._path)

    def __len__(self) -> int:
        return sum(segment.rows - segment.deleted for segment in self._state.segments)

    def __reduce__(self) -> tuple[object, ...]:
        return Collection, (self._client, self._path), {"_sharded": self._sharded}

    def refresh(self) -> None:
        """Takes up the writes made since it was opened. Searches under way keep the state that they began with."""
        self._state = folder.load(self._path)

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        where: Iterable[Filter] = (),
        device: str = "auto",
        background: bool = False,
        timeout: float | None = None,
    ) -> tuple[NDArray, NDArray]:
        """Returns the ids and the scores of each query's k best rows, best first, padded with −1 and NaN.

        Queries are a vector or the rows of a matrix, and are rounded to float32. Every filter must hold; each is
        like ("tenant", "==", 7), with one of ==, !=, <, <=, > and >=.

        With l2 or 16-bit vectors, a query fails as TOO_LARGE if the replicas' rounding leaves over 2^20 rows in doubt.
        """
        state, deadline = self._state, self._client._deadline(timeout)
        matrix, shape = check_queries(queries, state.space.width, k)
        tests = compile_filters(state.attributes, list(where))
        search = Search(self._client, state, tests, deadline, device, sharded=self._sharded, background=background)
        ids, scores = search.run(matrix, k)
        return ids.reshape(shape), scores.astype(FLOAT32).reshape(shape)
