"""One search: replicas nominate rows, and the client names them or scores them exactly."""

import bisect
import dataclasses
import math
import operator
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._array import Array
from .._client import Client
from .._errors import Error, malformed
from .._owners import hash64, place
from .._protocol import MAX_STEPS, NDArray, Shape
from .._replicas import Replica, Route, on_each
from .._tensor import Tensor, is_sparse
from .filters import Test, passing
from .metric import FLOAT32, Probe, checked_lengths
from .state import Nominee, Segment, State

MAX_TOP = 1 << 14
MAX_HITS = 1 << 26
MAX_NOMINEES = 1 << 20  # that a call returns for one query
# These bound the results and the queries of one round of calls.
ROUND_NOMINEES, ROUND_ELEMENTS = 1 << 19, 1 << 20
# Up to so many rows, joining segments' attributes before they are compared costs less than the steps that it saves.
RUN_ROWS = 1 << 18
_READ_ROWS = 1 << 12  # the most that are read and checked at once
_FIXED_STEPS = 5  # three concatenations, the product and the choice


def check_top(k: int) -> None:
    if not 1 <= operator.index(k) <= MAX_TOP:
        raise ValueError(f"k is {k}, and must be from 1 to {MAX_TOP}")


def real_matrix(value: Any, what: str, kept: Sequence[str] = ()) -> NDArray:
    """Returns dense real numbers as float32, unless their type is one of those to be kept."""
    if is_sparse(value) or np.ma.isMaskedArray(value):
        raise TypeError(f"the {what} are a {type(value).__name__}, and a plain array is needed")
    array = np.asarray(value)
    if not np.can_cast(array.dtype, FLOAT32, "same_kind"):
        raise TypeError(f"the {what} are {array.dtype}, and real numbers are needed")
    with np.errstate(over="ignore"):
        return array if array.dtype.name in kept else array.astype(FLOAT32, copy=False)


def check_queries(queries: Any, width: int, k: int, first: int = 0) -> tuple[NDArray, Shape]:
    """Returns the queries as the rows of a matrix, and the shape of the answer. Errors number them from `first`."""
    check_top(k)
    given = real_matrix(queries, "queries")
    if given.ndim not in (1, 2) or given.shape[-1] != width:
        raise ValueError(f"the queries are {given.shape}, and rows of {width} are needed")
    matrix = given.reshape(-1, width)
    if len(matrix) * k > MAX_HITS:
        raise ValueError(f"{len(matrix)} queries with k = {k} pass the limit of {MAX_HITS} hits")
    checked_lengths(matrix, "query", first)
    return matrix, (*given.shape[:-1], k)


class _Shortlist(NamedTuple):
    """The answer to one call: each query's best rows, of some segments."""

    scores: NDArray
    segments: NDArray
    rows: NDArray  # negative where too few passed
    exhaustive: bool  # there was room for every row


@dataclasses.dataclass
class Search:
    client: Client
    state: State
    tests: Sequence[Test] | None  # None if no row can pass
    deadline: float
    device: str = "auto"
    affinity: str = ""
    sharded: bool = False
    background: bool = False

    def run(self, queries: NDArray, k: int, first: int = 0) -> tuple[NDArray, NDArray]:
        """Asks for the best rows, and again for more of them for each query whose answer could still change.

        Scores are float64, so that they can be merged in their true order. Errors number the queries from `first`.
        """
        space = self.state.space
        ids, scores = np.full((len(queries), k), -1, np.int64), np.full((len(queries), k), np.nan)
        pending = list(range(len(queries))) if self.tests is not None and self.state.segments else []
        top = (k + 4 + k // 8) * (2 if space.matrix_type.name == "bfloat16" else 1) if space.rescores else k
        while pending:
            unsure, step = [], min(max(ROUND_NOMINEES // top, 1), ROUND_ELEMENTS // space.width)
            for start in range(0, len(pending), step):
                numbers = pending[start : start + step]
                probes, sent = space.probes(queries[numbers])
                lists = self._scan_shards(sent, top) if self.sharded else self._scan_all(sent, top)
                for number, probe, (nominees, bar) in zip(numbers, probes, _merge(lists), strict=True):
                    best = self._rescore(probe, nominees, bar, k) if space.rescores else self._identify(nominees[:k])
                    if best is not None:
                        ids[number, : len(best)] = [row_id for _, row_id in best]
                        scores[number, : len(best)] = [loss if space.metric == "l2" else -loss for loss, _ in best]
                    elif top < MAX_NOMINEES:
                        unsure.append(number)
                    else:
                        why = f"more than {MAX_NOMINEES} rows score too nearly alike to be ranked exactly"
                        raise Error("TOO_LARGE", f"for query {first + number}, {why}")
            pending, top = unsure, min(8 * top, MAX_NOMINEES)
        return ids, scores

    def _read(self, nominees: list[Nominee], with_vectors: bool) -> tuple[NDArray, NDArray]:
        if time.monotonic() > self.deadline:
            raise TimeoutError("the search did not end within its timeout")
        return self.state.read(nominees, with_vectors)

    def _identify(self, nominees: list[Nominee]) -> list[tuple[float, int]]:
        """Returns the negated score and the id of each nominee, best first."""
        if not nominees:
            return []
        limit = 1 if self.state.space.metric == "cosine" else math.inf
        ids = self._read(nominees, False)[0].tolist()
        return sorted((-min(max(score, -limit), limit), row_id) for (score, _, _), row_id in zip(nominees, ids, strict=True))

    def _rescore(self, probe: Probe, nominees: list[Nominee], bar: float, k: int) -> list[tuple[float, int]] | None:
        """Is _identify with scores from the stored vectors, until the rest are ruled out.

        It returns None unless the rows that were not nominated, whose scores are at most `bar`, are ruled out too.
        """
        space = self.state.space

        def exact() -> Iterator[tuple[float, int]]:
            done = 0
            while True:
                step = min(k + 8 + done, _READ_ROWS, ROUND_ELEMENTS // space.width)
                ids, vectors = self._read(nominees[done : done + step], True)
                done += step
                yield from zip((-space.gains(probe, vectors)).tolist(), ids.tolist(), strict=True)

        best: list[tuple[float, int]] = []
        scored = exact()
        for score, _, _ in nominees:
            if len(best) == k and space.rules_out(probe, score, -best[-1][0]):
                break
            bisect.insort(best, next(scored))
            del best[k:]
        return best if len(best) < k or space.rules_out(probe, bar, -best[-1][0]) else None

    def _scan_all(self, queries: NDArray, top: int) -> list[_Shortlist]:
        try:
            return self._scan(range(len(self.state.segments)), queries, top, lambda: Route(self.affinity))
        except Error as error:
            if error.reason == "TOO_LARGE":
                error.add_note("One replica holds all of a Dask block, or of a collection that is not sharded.")
            raise

    def _scan_shards(self, queries: NDArray, top: int) -> list[_Shortlist]:
        """Calls each replica once, for all the segments that it owns. If one cannot answer, they go to the others."""
        segments = self.state.segments
        shards = [(hash64(s.tensors["matrix"].digest), sum(t.spec.nbytes for t in s.tensors.values())) for s in segments]
        due, lists = set(range(len(shards))), []
        failures: dict[Replica, Error] = {}
        while due:
            replicas, usable = self.client._members(self.deadline)
            if not (members := [i for i, replica in enumerate(replicas) if replica in usable and replica not in failures]):
                raise next(iter(failures.values()))
            owned: dict[Replica | None, list[int]] = {}
            for i, owner in enumerate(place(shards, [replica.hash for replica in replicas], members)):
                if i in due:
                    owned.setdefault(replicas[owner], []).append(i)

            def scan(route: Route, owned: dict[Replica | None, list[int]] = owned) -> list[_Shortlist]:
                return self._scan(owned[route.only], queries, top, lambda: route)

            called = [replica for replica in replicas if replica in owned]
            for replica, outcome in zip(called, on_each(called, scan), strict=True):
                if not isinstance(outcome, Error):
                    lists.append((owned[replica][0], outcome))
                    due -= set(owned[replica])
                elif outcome.reason in ("UNAVAILABLE", "STALLED", "OLD_REPLICA"):
                    failures[replica] = outcome
                else:
                    raise outcome
        return [shortlist for _, found in sorted(lists, key=operator.itemgetter(0)) for shortlist in found]

    def _scan(self, numbers: Sequence[int], queries: NDArray, top: int, route: Callable[[], Route]) -> list[_Shortlist]:
        """Makes one call, unless the segments are more than a chain can hold."""
        step = (MAX_STEPS - _FIXED_STEPS) // max(sum(test.steps for test in self.tests or ()), 1)
        return [self._call(numbers[start : start + step], queries, top, route()) for start in range(0, len(numbers), step)]

    def _call(self, numbers: Sequence[int], queries: NDArray, top: int, route: Route) -> _Shortlist:
        """Makes the chain that the server runs as one fused search, copying no segment."""
        space, segments = self.state.space, [self.state.segments[number] for number in numbers]
        starts = np.cumsum([0, *(segment.rows for segment in segments)])
        matrix = self._joined([segment.tensors["matrix"] for segment in segments])
        bias = self._joined([segment.tensors["bias"] for segment in segments]) if space.metric == "l2" else None
        product = self.client.array(queries).addmm(matrix.T, plus=bias, alpha=space.alpha)
        best = product.index_reduce("max", 1, top=min(top, int(starts[-1])), among=self._mask(segments))
        rows, scores = self.client._run(best, None, route, self.deadline, self.device, self.background)
        if rows.max() >= starts[-1]:
            raise malformed("it chooses a row that does not exist")
        within = np.searchsorted(starts, rows.clip(0), "right") - 1
        return _Shortlist(scores.astype(FLOAT32), np.take(numbers, within), rows - starts[within], top >= starts[-1])

    def _joined(self, tensors: Sequence[Tensor]) -> Array:
        return _concat([Array._of(self.client, tensor) for tensor in tensors])

    def _mask(self, segments: Sequence[Segment]) -> Array | None:
        """Returns which of the segments' rows are left and pass the tests, or None if all do."""
        tests, has_deleted = self.tests or (), any(segment.deleted for segment in segments)
        if not tests and not has_deleted:
            return None
        runs: list[list[Segment]] = [[]]
        for segment in segments:
            if tests and runs[-1] and sum(s.rows for s in runs[-1]) + segment.rows > RUN_ROWS:
                runs.append([])
            runs[-1].append(segment)

        def passed(run: list[Segment]) -> Array:
            left = self._joined([s.mask() for s in run if s.mask]) if has_deleted else None
            return passing(tests, left, lambda name: self._joined([s.tensors[f"attribute.{name}"] for s in run]))

        return _concat([passed(run) for run in runs])


def _concat(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else parts[0]._concat(parts, 0)


def _merge(lists: Sequence[_Shortlist]) -> Iterator[tuple[list[Nominee], float]]:
    """Yields each query's nominees, best first, and a score that no other row exceeds."""
    for query in range(len(lists[0].rows)):
        nominees: list[Nominee] = []
        bar = -math.inf
        for scores, segments, rows, exhaustive in lists:
            found = zip(scores[query].tolist(), segments[query].tolist(), rows[query].tolist(), strict=True)
            nominees += [nominee for nominee in found if nominee[2] >= 0]
            if not exhaustive and rows[query, -1] >= 0:
                bar = max(bar, nominees[-1][0])
        yield sorted(nominees, key=lambda nominee: -nominee[0]), bar
