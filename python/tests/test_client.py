"""Connections, resident tensors and failures, against real daemons."""

import concurrent.futures
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from harness import ROOT, Daemon, Proxy, eventually, run
from numpy.random import Generator
from numpy.testing import assert_array_equal

from linalgd import Client, Error, Stats

Start = Callable[..., Daemon]
KEYS = [f"clé {i}" for i in range(40)]


def replica(client: Client, **options: object) -> str:
    stats = Stats()
    assert (client.array(1) + 1).compute(stats=stats, **options) == 2
    return stats.replica


def key_of(client: Client, daemon: Daemon) -> str:
    return next(key for key in KEYS if replica(client, affinity=key) == daemon.address)


def endless(client: Client, **options: object) -> None:
    x = client.array(0.0)
    (x + 1).compute(repeat=10**15, carry={x: x + 1}, **options)


def in_flight(daemon: Daemon) -> float:
    return daemon.calls() - daemon.metric("grpc_server_handled_total", "linalg.v1.Linalg")


def test_a_resident_array_is_uploaded_when_it_is_lacking(start: Start) -> None:
    daemon, values, stats = start(), np.arange(100_000.0), Stats()
    with Client(daemon.address) as client:
        x, want = client.resident(values), values.sum()
        values[:] = 0  # which the resident array must never show

        def sent() -> int:
            assert x.sum().compute(stats=stats) == want
            return stats.bytes_sent

        assert [sent(), sent(), sent()] == [values.nbytes, 0, 0]
        assert client.drop(x) == 1
        assert [sent(), sent()] == [values.nbytes, 0]
        assert daemon.metric("linalgd_rejected_total") == 0
        with Client(daemon.address) as other:  # which this client cannot know of, like an eviction
            other.drop(x)
        assert [sent(), stats.attempts, sent()] == [values.nbytes, 1, 0]
        daemon.kill()
        start(listen=daemon.address)
        assert [sent(), sent()] == [values.nbytes, 0]

        shared = client.resident(values, copy=False)
        values[0] = 1
        with pytest.raises(Error) as raised:
            shared.sum().compute()
        assert raised.value.reason == "DIGEST_MISMATCH"


def test_threads_evict_each_others_arrays(start: Start, rng: Generator) -> None:
    daemon = start("--memory-limit", "16MiB")
    with Client(daemon.address) as client, concurrent.futures.ThreadPoolExecutor(4) as threads:
        arrays, order = [client.resident(np.full(100_000, i)) for i in range(24)], rng.integers(0, 24, 300)
        assert_array_equal(list(threads.map(lambda i: arrays[i].max().compute(), order)), order)
    assert daemon.metric("linalgd_resident_evictions_total") > 0


def test_a_broken_upload_is_resumed(daemon: Daemon, rng: Generator) -> None:
    proxy, stats = Proxy(daemon, {12_000_000: lambda connection: connection.shutdown(socket.SHUT_RDWR)}), Stats()
    values = rng.integers(0, 9, (2000, 2000))[:, ::2]
    with Client(proxy.address) as client:
        assert client.resident(values, copy=False).sum().compute(stats=stats) == values.sum()
    proxy.close()
    assert stats.attempts > 1
    assert 0 < stats.bytes_sent < values.nbytes - 4_000_000


def test_digests_are_gos(binaries: Path, client: Client, daemon: Daemon, rng: Generator, tmp_path: Path) -> None:
    dense = rng.random((3, 4))
    files = {"rows.npy": dense, "columns.npy": np.asfortranarray(dense), "sparse.mtx": sp.csr_array(np.triu(dense))}
    for name, value in files.items():
        (scipy.io.mmwrite if sp.issparse(value) else np.save)(tmp_path / name, value)
        run(binaries / "linalgctl", "--server", daemon.address, "--resident", name, "add", name, "rows.npy", cwd=tmp_path)
        misses = daemon.metric("linalgd_resident_misses_total")
        (client.resident(value) + dense).compute()
        assert daemon.metric("linalgd_resident_misses_total") == misses, name


def test_affinity_is_gos_and_only_a_dead_replicas_keys_move(binaries: Path, start: Start) -> None:
    daemons = [start() for _ in range(3)]
    target = ", ".join(daemon.address for daemon in daemons)
    with Client(target) as client:
        owners = [replica(client, affinity=key) for key in KEYS]
        assert owners == run(binaries / "affinity", target, *KEYS).split()
        assert len(set(owners)) == 3
        assert len({replica(client) for _ in range(60)}) == 3

        x = client.resident(np.ones(5))
        daemons[0].kill()
        after = [replica(client, affinity=key) for key in KEYS]
        assert after == run(binaries / "affinity", target, *KEYS).split()
        assert all(new == old for new, old in zip(after, owners, strict=True) if old != daemons[0].address)
        assert client.warm(x) == 2
        assert [daemon.metric("linalgd_resident_tensors") for daemon in daemons[1:]] == [1, 1]

        with Client(target, attempts=1) as impatient:
            assert [replica(impatient, affinity=key) for key in KEYS] == after
        start(listen=daemons[0].address)
        eventually("return", lambda: [replica(client, affinity=key) for key in KEYS] == owners)


def test_a_name_stands_for_all_its_addresses(start: Start, monkeypatch: pytest.MonkeyPatch) -> None:
    first = start()
    port = first.address.split(":")[1]
    second, hosts = start(listen=f"127.0.0.2:{port}"), []

    def look_up(name: str, port: int, **_: object) -> list[tuple[object, ...]]:
        if not hosts:
            raise socket.gaierror("no such name")
        return [(0, 0, 0, "", (host, port)) for host in hosts]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with Client(f"dns:///replicas.test:{port}", attempts=2) as named, Client(f"{first.address},{second.address}") as listed:
        with pytest.raises(Error, match="no such name"):
            replica(named)
        hosts += ["127.0.0.2", "127.0.0.1"]
        assert [replica(named, affinity=key) for key in KEYS] == [replica(listed, affinity=key) for key in KEYS]


def test_calls_leave_a_frozen_or_draining_replica(start: Start) -> None:
    owner, other = start("--drain-delay", "20s"), start()
    with Client(f"{owner.address},{other.address}", timeout=20) as client:
        key = key_of(client, owner)
        owner.process.send_signal(signal.SIGSTOP)
        os.waitpid(owner.process.pid, os.WUNTRACED)
        with Client(f"{owner.address},{other.address}") as hurried, pytest.raises(TimeoutError):
            replica(hurried, affinity=key, timeout=0.05)
        assert replica(client, affinity=key) == other.address
        owner.process.send_signal(signal.SIGCONT)
        eventually("return", lambda: replica(client, affinity=key) == owner.address)

        owner.process.terminate()
        eventually("departure", lambda: replica(client, affinity=key) == other.address)
        other.kill()
        assert replica(client) == owner.address  # which still answers
        owner.kill()
        with pytest.raises(Error, match=f"{owner.address}.*refused") as raised:
            replica(client, timeout=0.5)
        assert raised.value.reason == "UNAVAILABLE"


def test_errors_carry_the_servers_reason(start: Start) -> None:
    with Client(start("--memory-limit", "4MiB", "--max-call-time", "200ms").address) as client:
        for reason, call in {
            "TOO_LARGE": lambda: client.array(np.ones(10**6)).sum().compute(),
            "NO_DEVICE": lambda: replica(client, device="abacus"),
            "UNKNOWN_NAME": lambda: client.preloaded("w"),
            "TOO_LONG": lambda: endless(client),
        }.items():
            with pytest.raises(Error) as raised:
                call()
            copy = pickle.loads(pickle.dumps(raised.value))
            assert (copy.reason, str(copy)) == (reason, str(raised.value))


def test_a_timeout_ctrl_c_and_close_end_a_call_on_the_server_too(start: Start) -> None:
    daemon = start()
    client = Client(daemon.address)

    def once_running(act: Callable[[], object]) -> None:
        threading.Thread(target=lambda: (eventually("call", lambda: in_flight(daemon)), act())).start()

    with pytest.raises(TimeoutError):
        endless(client, timeout=0.05)
    eventually("end", lambda: not in_flight(daemon))
    with pytest.raises(KeyboardInterrupt):
        once_running(lambda: os.kill(os.getpid(), signal.SIGINT))
        endless(client)
    eventually("end", lambda: not in_flight(daemon))
    replica(client, background=True)
    with pytest.raises(Error, match="closed"):
        once_running(client.close)
        endless(client)
    eventually("end", lambda: not in_flight(daemon))
    with pytest.raises(Error, match="closed"):
        client.info()


def test_a_timeout_is_one_whether_the_client_or_the_server_notices_it_first(start: Start) -> None:
    daemon = start()
    with Client(daemon.address) as client:
        for microseconds in range(5000, 10000, 100):
            with pytest.raises(TimeoutError):
                endless(client, timeout=microseconds / 1e6)
            eventually("end", lambda: not in_flight(daemon))


@pytest.mark.parametrize("call", ["compute", "warm"])
def test_ctrl_c_ends_an_upload(start: Start, call: str) -> None:
    daemon, interrupted = start(), threading.Event()
    # The signal goes to the proxy's thread, so it does not wake the main one.
    proxy = Proxy(daemon, {1 << 20: lambda _: (signal.raise_signal(signal.SIGINT), interrupted.wait(60))})
    with Client(proxy.address) as client:
        x = client.resident(np.ones(2_000_000))
        with pytest.raises(KeyboardInterrupt):
            client.warm(x) if call == "warm" else x.sum().compute()
        interrupted.set()
        eventually("end", lambda: not in_flight(daemon))
        assert daemon.metric("linalgd_resident_hits_total") == 0 and daemon.metric("linalgd_received_bytes_total") < 8 * x.size
        assert x.sum().compute() == x.size
    proxy.close()


def test_threads_share_a_client(client: Client, rng: Generator) -> None:
    w, rows = rng.integers(0, 9, (300, 300)).astype(float), rng.integers(0, 9, (200, 300))
    resident = client.resident(w)
    with concurrent.futures.ThreadPoolExecutor(16) as threads:
        assert_array_equal(list(threads.map(lambda row: (row @ resident).compute(), rows)), rows @ w)


def test_unpickled_clients_share_a_connection_that_none_can_close(client: Client) -> None:
    first, second = (pickle.loads(pickle.dumps(client)) for _ in range(2))
    assert first._replicas is second._replicas
    first.close()
    assert replica(second) == replica(client)
    with pytest.raises(Error, match="closed"):
        replica(first)


def test_a_call_after_a_fork_is_refused(daemon: Daemon) -> None:
    program = """
import multiprocessing, sys, linalgd
with multiprocessing.get_context("fork").Pool(1) as before:
    client = linalgd.Client(sys.argv[1])
    print(float(client.array(1)), before.apply(float, [client.array(2)]))
with multiprocessing.get_context("fork").Pool(1) as after:
    try:
        after.apply_async(float, [client.array(3)]).get(60)
    except RuntimeError as error:
        print(error)
"""
    assert run(sys.executable, "-c", program, daemon.address, cwd=ROOT / "python/src").startswith("1.0 2.0\ngRPC hangs")


def test_preloads_and_info_over_a_unix_socket(start: Start, tmp_path_factory: pytest.TempPathFactory) -> None:
    folder, address = tmp_path_factory.mktemp("preload"), f"unix:{tmp_path_factory.mktemp('s')}/s"
    np.save(folder / "w.npy", w := np.arange(6.0).reshape(2, 3).T)
    start("--preload", folder, "--memory-limit", "64MiB", listen=address)
    with Client(address) as client:
        info = client.info()
        assert (info.preloaded, info.memory_limit, info.devices[0].kind) == (["w"], 64 << 20, "cpu")
        assert_array_equal(client.preloaded("w").T @ client.preloaded("w"), w.T @ w)


def test_tokens_and_tls(start: Start, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    cert, key, tokens = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "tokens"
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=DNS:linalgd.test"
    )
    run("openssl", *request.split(), "-out", cert, "-keyout", key)
    tokens.write_text(f"test:{(token := 'a' * 32)}\n")
    daemon = start("--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert, "--token-file", tokens)
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, port, **__: [(0, 0, 0, "", ("127.0.0.1", port))])
    name = daemon.address.replace("127.0.0.1", "linalgd.test")
    good = {"token": token, "tls_ca": cert, "tls_cert": cert, "tls_key": key, "attempts": 1}

    with Client(name, **good) as client:
        assert replica(client) == replica(pickle.loads(pickle.dumps(client))) == daemon.address
        assert client.warm(client.resident([1])) == client.drop(client.resident([1])) == 1
        assert token not in repr(client)
    for target, changes, reason in [
        (name, {"token": "b" * 32}, "UNAUTHENTICATED"),
        (name, {"tls_cert": None, "tls_key": None}, "UNAVAILABLE"),
        (name, {"tls_ca": None}, "UNAVAILABLE"),
        (daemon.address, {}, "UNAVAILABLE"),  # which the certificate does not name
    ]:
        with Client(target, **good | changes) as client, pytest.raises(Error) as raised:
            replica(client)
        assert raised.value.reason == reason


@pytest.mark.parametrize(
    ("target", "options", "text"),
    [
        ("linalgd.test:1", {"token": "t"}, "clear text"),
        ("127.0.0.1:1,linalgd.test:1", {"token": "t"}, "clear text"),
        ("127.0.0.1:1", {"token": "t\n"}, "printable"),
        ("https://linalgd.test", {}, "URL"),
        ("linalgd.test", {}, "host:port"),
        ("127.0.0.1:1,", {}, "host:port"),
        ("127.0.0.1:1", {"attempts": 0}, "at least 1"),
        ("127.0.0.1:1", {"tls_cert": __file__}, "together"),
        ("127.0.0.1:1", {"tls_ca": os.devnull}, "PEM"),
    ],
)
def test_bad_settings_are_refused_before_any_connection(target: str, options: dict[str, object], text: str) -> None:
    with pytest.raises(ValueError, match=text):
        Client(target, **options)
