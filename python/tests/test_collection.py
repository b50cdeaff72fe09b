"""Searches of folders, against `linalgctl search`."""

import json
import operator
import pickle
import shutil
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, Daemon, Proxy, run
from numpy.random import Generator
from numpy.testing import assert_array_equal

from linalgd import Array, Client, Collection, Error
from linalgd._collection import search
from linalgd._collection.crc import crc32c

FIXTURES = ROOT / "client/collection/testdata/format1"
SIGNS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
Filters = Sequence[tuple[str, str, float]]


class Ctl:
    """Runs linalgctl, with a file for each array among its arguments."""

    def __init__(self, binaries: Path, folder: Path, target: str) -> None:
        self.binary, self.folder, self.target = binaries / "linalgctl", folder, target

    def file(self, name: object, values: np.ndarray) -> Path:
        np.save(path := self.folder / f"{name}.npy", values)
        return path

    def __call__(self, *arguments: object) -> None:
        words = [self.file(i, word) if isinstance(word, np.ndarray) else word for i, word in enumerate(arguments)]
        run(self.binary, "--server", self.target, *words)

    def add(self, path: Path, vectors: np.ndarray, *flags: object, **attributes: np.ndarray) -> None:
        self("collection", "add", path, vectors, *flags, *(f"--attribute={n}={self.file(n, v)}" for n, v in attributes.items()))

    def search(self, path: Path, queries: np.ndarray, k: int, where: Filters = (), *flags: str) -> tuple[np.ndarray, np.ndarray]:
        ids, scores = self.folder / "ids.npy", self.folder / "scores.npy"
        filters = [f"--where={name}{sign}{value}" for name, sign, value in where]
        self("search", path, queries, "--top", k, *filters, *flags, "-o", ids, "--values", scores)
        return np.load(ids), np.load(scores)


@pytest.fixture
def ctl(binaries: Path, daemon: Daemon, tmp_path: Path) -> Ctl:
    return Ctl(binaries, tmp_path, daemon.address)


def same(got: tuple[np.ndarray, ...], want: tuple[np.ndarray, ...]) -> None:
    for a, b in zip(got, want, strict=True):
        assert_array_equal(a, b, strict=True)


def test_checksums() -> None:
    assert crc32c(np.frombuffer(b"123456789", np.uint8)[None]) == 0xE3069283


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_the_fixtures_of_format_1(client: Client, ctl: Ctl, rng: Generator, name: str) -> None:
    docs, queries = Collection(client, FIXTURES / name), rng.standard_normal((4, 7))
    queries[3] = 0
    assert len(docs) == 13
    for k, where in [(3, []), (20, []), (5, [("tag", ">=", 1), ("weight", "<", 1)])]:
        same(docs.search(queries, k, where=where), ctl.search(FIXTURES / name, queries, k, where))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("metric", ["dot", "cosine", "l2"])
def test_every_metric_and_type(client: Client, ctl: Ctl, rng: Generator, tmp_path: Path, metric: str, dtype: str) -> None:
    path, flags = tmp_path / "docs", ["--metric", metric, "--segment-size", "64KiB"]
    vectors = rng.standard_normal((1500, 65), np.float32) + 30 * (metric == "l2")
    vectors[200:400] = vectors[200] + 1e-3 * vectors[200:400]  # so close that the first nominees do not settle it
    vectors[7] = 0
    ctl.add(path, vectors, "--ids", rng.permutation(1500) * 3, *flags, "--dtype", dtype)
    ctl("collection", "delete", path, np.arange(0, 4500, 21))
    docs, queries = Collection(client, path), np.concatenate([vectors[[200, 900, 7]], vectors[1000:1005] + 0.5])
    for k in (1, 12):
        same(docs.search(queries, k), ctl.search(path, queries, k))
    assert docs.search(queries[0], 4)[0].shape == (4,)
    assert docs.search(queries[:0], 4)[0].shape == (0, 4)


def test_filters(client: Client, ctl: Ctl, rng: Generator, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    path, n = tmp_path / "docs", 1300
    columns = {
        "small": rng.integers(-3, 4, n, np.int32),
        "large": 2**53 + rng.integers(0, 4, n),
        "single": rng.choice(np.float32([0.1, 0.2, -0.0, np.inf, np.nan]), n),
        "double": rng.choice([0.1, 0.2, -np.inf], n),
    }
    vectors, queries = rng.integers(-99, 99, (n, 4)).astype(np.float32), rng.standard_normal((2, 4))
    for folder, size in [(path, "1KiB"), (tmp_path / "whole", "1MiB")]:
        ctl.add(folder, vectors, "--metric=dot", "--segment-size", size, **columns)
        ctl("collection", "delete", folder, np.arange(0, 100, 9))
    docs, whole = Collection(client, path), Collection(client, tmp_path / "whole")
    assert len(docs._state.segments) > 251 // 4  # more than one chain holds
    values = {"small": [0, 1.5, -(2**40), np.inf], "large": [2**53 + 1], "single": [0.1, 0, np.inf], "double": [0.1, -np.inf]}
    cases = [[(name, sign, value)] for name in values for value in values[name] for sign in SIGNS]
    for where in cases:
        [(name, sign, value)] = where
        column = columns[name].astype(object) if name in ("small", "large") else columns[name]
        passing = set(np.flatnonzero(SIGNS[sign](column, value))) - set(range(0, 100, 9))
        assert set(whole.search(queries[0], n, where=where)[0]) - {-1} == passing, where
    monkeypatch.setattr(search, "RUN_ROWS", 100)
    for where in [*cases[::13], [("small", ">", -2), ("small", "!=", 0), ("single", "!=", 0.2), ("small", "<=", 2.5)]]:
        same(docs.search(queries, 9, where=where), ctl.search(path, queries, 9, where))


def test_shards_have_gos_owners_and_outlive_one(
    binaries: Path, start: Callable[..., Daemon], rng: Generator, tmp_path: Path
) -> None:
    daemons, path = [start() for _ in range(3)], tmp_path / "docs"
    proxy = Proxy(daemons[0], {})
    ctl = Ctl(binaries, tmp_path, ",".join([proxy.address, daemons[1].address, daemons[2].address]))
    ctl.add(path, rng.standard_normal((4000, 32), np.float32), "--metric=l2", "--segment-size=40KiB", tag=np.arange(4000) % 3)
    queries, where = rng.standard_normal((400, 32)), [("tag", "!=", 1)]

    def uploads() -> list[float]:
        return [daemon.metric("linalgd_resident_misses_total") for daemon in daemons if daemon.process.poll() is None]

    def die(_: socket.socket) -> None:
        proxy.close()
        daemons[0].kill()

    with Client(ctl.target) as client:
        docs = pickle.loads(pickle.dumps(Collection(client, path, sharded=True)))
        want = ctl.search(path, queries, 5, where, "--sharded")
        before = uploads()
        same(docs.search(queries, 5, where=where), want)
        assert uploads() == before and all(before)

        proxy.actions[0] = die  # in the middle of a search
        same(docs.search(queries, 5, where=where), want)
        after = uploads()
        assert len(after) == 2 and sum(after) > sum(before[1:])
        same(Collection(client, path, sharded=True).search(queries, 5, where=where), want)
        assert uploads() == after


def test_a_collection_that_is_too_large_suggests_shards(start: Callable[..., Daemon], ctl: Ctl, tmp_path: Path) -> None:
    ctl.add(tmp_path / "docs", np.ones((3000, 100), np.float32))
    with Client(start("--memory-limit", "1MiB").address) as client, pytest.raises(Error, match="sharded"):
        Collection(client, tmp_path / "docs").search(np.ones(100))


def test_rows_that_tie_on_the_replicas_are_ranked_or_refused(
    client: Client, ctl: Ctl, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # The first write sets the centre, and so far from it the replicas' scores cannot tell the others apart.
    for vectors in ([0], [2**20] * 70_000 + [2**20 + 1]):
        ctl.add(tmp_path / "docs", np.float32(vectors)[:, None], "--metric=l2")
    docs, queries = Collection(client, tmp_path / "docs"), [[0], [2**20 + 1]]
    same(docs.search(queries, 1), (np.array([[0], [70_001]]), np.float32([[0], [0]])))

    monkeypatch.setattr(search, "MAX_NOMINEES", 100)
    monkeypatch.setattr(search, "ROUND_NOMINEES", 50)
    with pytest.raises(Error, match="query 1, more than 100 rows score too nearly alike to be ranked exactly$") as raised:
        docs.search(queries, 1)
    assert raised.value.reason == "TOO_LARGE"


def test_a_reader_keeps_its_state_until_it_refreshes(client: Client, ctl: Ctl, rng: Generator, tmp_path: Path) -> None:
    path, vectors = tmp_path / "docs", rng.standard_normal((20, 4), np.float32)
    ctl.add(path, vectors)
    docs = Collection(client, path)
    ctl("collection", "delete", path, np.arange(20))
    assert not list(path.glob("segment-*"))
    assert_array_equal(docs.search(vectors, 1)[0][:, 0], range(20))
    docs.refresh()
    assert len(docs) == 0
    same(docs.search(vectors, 2), ctl.search(path, vectors, 2))


def test_any_changed_byte_is_found(start: Callable[..., Daemon], tmp_path: Path) -> None:
    path = Path(shutil.copytree(FIXTURES / "l2-float16", tmp_path / "docs"))
    with Client(start().address) as client:

        def read_everything() -> tuple[np.ndarray, ...]:
            docs = Collection(client, path)
            held = [tensor for segment in docs._state.segments for tensor in segment.tensors.values()]
            client.drop(*(Array._of(client, tensor) for tensor in held))
            return docs.search(np.ones(7), 20, where=[("tag", ">=", 0), ("weight", ">=", -9)])

        want, harmless = read_everything(), 0
        for file in path.iterdir():
            whole = file.read_bytes()
            flipped = [whole[:i] + bytes([whole[i] ^ 0x41]) + whole[i + 1 :] for i in range(0, len(whole), 13)]
            for changed in [*flipped, whole[:-2], whole + b"."]:
                file.write_bytes(changed)
                try:
                    same(read_everything(), want)
                    harmless += 1
                except Error as error:
                    assert error.reason == "DAMAGED" and file.name in str(error)
            file.write_bytes(whole)
        assert harmless <= 6  # in the keys of the three deleted rows
        next(path.glob("segment-*")).unlink()
        with pytest.raises(Error, match="missing"):
            Collection(client, path)


def test_mistakes(client: Client, tmp_path: Path) -> None:
    docs, query = Collection(client, FIXTURES / "cosine-float32"), np.ones(7)
    for text, call in {
        "rows of 7": lambda: docs.search(np.ones(14)),
        "query 1 is not finite": lambda: docs.search([query, query * np.nan]),
        "query 0 is longer": lambda: docs.search(query * 1e30),
        "from 1 to 16384": lambda: docs.search(query, 0),
        "limit of 67108864 hits": lambda: docs.search(np.ones((5000, 7)), 16384),
        "no attribute 'year'": lambda: docs.search(query, where=[("year", "==", 1)]),
        "a filter is like": lambda: docs.search(query, where=("tag", "==", 1)),
        "not a number": lambda: docs.search(query, where=[("tag", "<", np.nan)]),
        "limit is 32": lambda: docs.search(query, where=[("tag", "!=", 1)] * 33),
    }.items():
        with pytest.raises(ValueError, match=text):
            call()
    with pytest.raises(TypeError, match="real numbers"):
        docs.search(query * 1j)
    with pytest.raises(FileNotFoundError):
        Collection(client, tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(Error, match="format 2"):
        Collection(client, tmp_path)
