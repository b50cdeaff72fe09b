"""The Dask layer, on threads and on a cluster of processes."""

import itertools
import socket
from collections.abc import Callable, Iterator

import dask
import dask.array as da
import distributed
import numpy as np
import psutil
import pytest
import scipy.sparse as sp
from harness import Daemon, Proxy, eventually
from numpy.random import Generator
from numpy.testing import assert_allclose, assert_array_equal

import linalgd.dask
from linalgd import Client

Start = Callable[..., Daemon]


def best(vectors: np.ndarray, queries: np.ndarray, k: int, metric: str) -> tuple[np.ndarray, np.ndarray]:
    x, q = vectors.astype(float), queries.astype(float)
    if metric == "cosine":
        x, q = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (x, q))
    scores = ((q[:, None] - x) ** 2).sum(2) if metric == "l2" else q @ x.T
    ids = np.argsort(scores if metric == "l2" else -scores, axis=1, kind="stable")[:, :k]
    return ids, np.take_along_axis(scores, ids, 1)


@pytest.mark.parametrize(("left", "right"), [((7, 9), (9, 5)), ((9,), (9, 5)), ((7, 9), (9,)), ((9,), (9,)), ((7, 0), (0, 5))])
def test_products(client: Client, rng: Generator, left: tuple[int, ...], right: tuple[int, ...]) -> None:
    for types in [("f4", "f4"), ("i8", "f4"), ("f4", "c8"), ("f2", "f2")]:
        a, b = rng.integers(-40, 40, left).astype(types[0]), rng.integers(-40, 40, right).astype(types[1])
        product = linalgd.dask.matmul(client, da.from_array(a, 3), da.from_array(b, 4))
        assert (product.dtype, product.shape) == ((a @ b).dtype, (a @ b).shape)
        assert_array_equal(product.compute(), a @ b, strict=True)


def test_short_axes_with_empty_chunks(client: Client) -> None:
    for a in (da.ones((0, 2), chunks=((0, 0), 1)), da.ones((2, 0), chunks=(1, (0, 0)))):
        assert_array_equal(linalgd.dask.matmul(client, a, a.T).compute(), np.zeros((len(a), len(a))), strict=True)
    for left, right in itertools.product([1, (1, 0), (0, 1)], repeat=2):
        a, b = da.from_array(np.array([[2.0]]), (right, left)), da.from_array(np.array([[3.0]]), (right, left))
        assert linalgd.dask.matmul(client, a, b).compute().tolist() == [[6]]


def test_sparse_blocks(client: Client, rng: Generator) -> None:
    a, b = rng.integers(0, 2, (7, 9)), rng.integers(0, 9, (9, 5)).astype(float)
    assert_array_equal(linalgd.dask.matmul(client, da.from_array(a, 3).map_blocks(sp.csr_array), b).compute(), a @ b)


@pytest.mark.parametrize("dtype", ["float64", "float16"])
@pytest.mark.parametrize("metric", ["dot", "cosine", "l2"])
def test_searches(client: Client, rng: Generator, metric: str, dtype: str) -> None:
    vectors = (rng.integers(-50, 50, (200, 6)) + 1000 * (metric == "l2")).astype(dtype)
    vectors[150] = vectors[4]  # a tie, across shards
    queries, shards = vectors[:5], da.from_array(vectors, ((2, 0, 60, *[6] * 23), (4, 2)))
    ids, scores = dask.compute(*linalgd.dask.search(client, shards, da.from_array(queries, 3), 4, metric=metric))
    want_ids, want_scores = best(vectors, queries, 4, metric)
    assert_array_equal(ids, want_ids, strict=True)
    assert_allclose(scores, want_scores, rtol=1e-6)

    ids, scores = dask.compute(*linalgd.dask.search(client, shards[:3], queries[0], 5, metric=metric))
    assert_array_equal(ids, [*best(vectors[:3], queries, 3, metric)[0][0], -1, -1])
    assert np.isnan(scores).tolist() == [False] * 3 + [True] * 2


def test_shards_are_merged_before_their_scores_are_rounded(client: Client) -> None:
    vectors = da.from_array(np.float32([[4096, 0.5], [4096, 0.25]]), (1, 2))
    ids, scores = dask.compute(*linalgd.dask.search(client, vectors, np.zeros(2), 2, metric="l2"))
    assert ids.tolist() == [1, 0]
    assert_array_equal(scores, np.float32([2**24, 2**24]), strict=True)


def test_each_block_goes_to_one_daemon_and_stays(start: Start, rng: Generator) -> None:
    daemons, x = [start(), start()], da.from_array(rng.random((240, 8), np.float32), (8, 8))
    with Client(",".join(daemon.address for daemon in daemons)) as client:
        for _ in range(2):
            dask.compute(linalgd.dask.matmul(client, x[:16], x.T), linalgd.dask.search(client, x, x[:16]))
    uploads = [daemon.metric("linalgd_resident_misses_total") for daemon in daemons]
    assert sum(uploads) == 2 * 30 and all(uploads)


def test_mistakes(client: Client) -> None:
    x = da.ones((6, 4), chunks=2)
    for text, call in {
        "one known inner size": lambda: linalgd.dask.matmul(client, x, x),
        "rows of one width": lambda: linalgd.dask.search(client, x, x.T),
        "not one of dot": lambda: linalgd.dask.search(client, x, x, metric="l1"),
        "from 1 to 16384": lambda: linalgd.dask.search(client, x, x, 0),
        "unknown sizes": lambda: linalgd.dask.search(client, x[x[:, 0] > 0], x),
        "query 5 is not finite": lambda: dask.compute(linalgd.dask.search(client, x, da.vstack([x[1:], x[:1] * np.nan]))),
        "vector 5 is not finite": lambda: dask.compute(linalgd.dask.search(client, da.vstack([x[1:], x[:1] * np.inf]), x)),
    }.items():
        with pytest.raises(ValueError, match=text):
            call()
    with pytest.raises(TypeError, match="no product of int64"):
        linalgd.dask.matmul(client, x.astype(int), x.T.astype(int))
    for vectors in (x.map_blocks(sp.csr_array), da.ma.masked_equal(x.astype(np.float16), 0)):
        with pytest.raises(TypeError, match="a plain array is needed"):
            dask.compute(linalgd.dask.search(client, vectors.rechunk({1: -1}), x))


@pytest.fixture(scope="module")
def cluster() -> Iterator[distributed.Client]:
    # A scheduler always opens a port for HTTP, so it is given a free one although it serves no dashboard.
    ports = {
        "host": "127.0.0.1",
        "scheduler_port": 0,
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **ports) as workers:
        with distributed.Client(workers, set_as_default=False) as cluster:
            yield cluster


LIMIT = 16 << 20


@pytest.mark.parametrize("job", ["matmul", "search"])
def test_a_job_outlives_a_worker_and_then_a_daemon(cluster: distributed.Client, start: Start, rng: Generator, job: str) -> None:
    doomed, survivor = (start("--memory-limit", LIMIT) for _ in range(2))
    # Small whole numbers, so that every sum is exact. Blocks of 1 MiB are made by the workers.
    data = da.random.default_rng(1).integers(-8, 9, (96 << 10, 128), np.int8, chunks=(2 << 10, 128)).astype(np.float32)
    queries = rng.integers(-8, 9, (6, 128)).astype(np.float32)
    assert data.nbytes > 2 * LIMIT

    cluster.wait_for_workers(2)
    workers = [psutil.Process(pid) for pid in cluster.run(lambda: psutil.Process().pid).values()]
    killed = []

    # Each is called while the proxy holds up a block that is on its way to the daemon.
    def kill_its_sender(connection: socket.socket) -> None:
        [sender] = [w for w in workers if any(c.laddr.port == connection.getpeername()[1] for c in w.net_connections("tcp"))]
        sender.kill()
        killed.append(sender)
        proxy.actions[proxy.sent + (2 << 20)] = kill_the_daemon

    def kill_the_daemon(_: socket.socket) -> None:
        proxy.close()
        doomed.kill()
        killed.append(doomed)

    proxy = Proxy(doomed, {3 << 20: kill_its_sender})
    with Client(f"{proxy.address},{survivor.address}") as client:
        x = data.compute(scheduler="sync")
        if job == "matmul":
            lazy, want = [linalgd.dask.matmul(client, queries, data.T.rechunk((64, 4 << 10)))], [queries @ x.T]
        else:
            lazy, want = linalgd.dask.search(client, data, queries, 10, metric="dot"), best(x, queries, 10, "dot")
        got = [future.result(timeout=300) for future in cluster.compute(list(lazy))]

    for a, b in zip(got, want, strict=True):
        assert_array_equal(a, b)
    assert len(killed) == 2 and killed[1] is doomed
    eventually("death", lambda: not killed[0].is_running())
    assert survivor.metric("linalgd_received_bytes_total") > 2 * LIMIT
    assert survivor.metric("linalgd_resident_evictions_total") > 0
