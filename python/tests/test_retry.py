"""The rules for retries, against servers that follow a script."""

import concurrent.futures
import contextlib
from collections.abc import Callable, Iterator

import grpc
import numpy as np
import pytest
from google.protobuf.any_pb2 import Any
from google.protobuf.duration_pb2 import Duration
from harness import ROOT

from linalgd import Client, Collection, Error, Stats, _retry
from linalgd._protocol import message

Code = grpc.StatusCode
Reply = Callable[[grpc.ServicerContext], list[bytes]]


def field(number: int, value: bytes) -> bytes:
    return bytes([number << 3 | 2, len(value)]) + value


def failure(reason: str, code: Code = Code.ABORTED, *, retry_after: int = 0, first_release: bool = False) -> Reply:
    strict = b"" if first_release else field(3, field(1, b"refuses_unknown") + field(2, b"true"))
    details = {"ErrorInfo": field(1, reason.encode()) + field(2, b"linalg.v1") + strict} if reason else {}
    if retry_after:
        details["RetryInfo"] = field(1, Duration(seconds=retry_after).SerializeToString())
    packed = [Any(type_url=f"type.googleapis.com/google.rpc.{kind}", value=value) for kind, value in details.items()]

    def reply(context: grpc.ServicerContext) -> list[bytes]:
        context.set_trailing_metadata(
            [("grpc-status-details-bin", b"".join(field(3, any.SerializeToString()) for any in packed))]
        )
        context.abort(code, "as scripted")

    return reply


def answer(*responses: dict[str, object]) -> Reply:
    return lambda _: [message("Response")(**response).SerializeToString() for response in responses]


def header(**changes: object) -> dict[str, object]:
    return {"header": {"results": [{"dtype": "DTYPE_FLOAT64", "data": np.float64(2).tobytes(), **changes}]}}


class Server:
    """Gives each call the next reply, and then the last for ever."""

    def __init__(self, *replies: Reply) -> None:
        self.replies, self.calls = replies, 0
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(2))
        handlers = {"Run": grpc.stream_stream_rpc_method_handler(self._run)}
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("linalg.v1.Linalg", handlers)])
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def _run(self, _: object, context: grpc.ServicerContext) -> Iterator[bytes]:
        self.calls, self.metadata = self.calls + 1, dict(context.invocation_metadata())
        yield from self.replies[min(self.calls, len(self.replies)) - 1](context)


Connect = Callable[..., Client]


@pytest.fixture
def connect(monkeypatch: pytest.MonkeyPatch) -> Iterator[Connect]:
    monkeypatch.setattr(_retry, "FIRST_PAUSE", 1e-4)
    with contextlib.ExitStack() as stack:

        def connect(*servers: Server, **options: object) -> Client:
            for server in servers:
                stack.callback(server.server.stop, None)
            return stack.enter_context(Client(",".join(server.address for server in servers), **options))

        yield connect


@pytest.mark.parametrize(
    ("reply", "reason", "attempts"),
    [
        *[(failure(reason), reason, 8) for reason in ["BUSY", "STALLED", "UNAVAILABLE"]],
        *[(failure(reason), reason, 2) for reason in ["DEVICE_FAULT", "OLD_REPLICA"]],
        *[(failure(reason), reason, 1) for reason in ["INVALID", "TOO_LARGE", "DEVICE_MEMORY", "INTERNAL", "UNAUTHENTICATED"]],
        *[(failure("", code), "UNAVAILABLE", 8) for code in [Code.UNAVAILABLE, Code.INTERNAL, Code.CANCELLED, Code.UNKNOWN]],
        (failure("", Code.PERMISSION_DENIED), "UNAUTHENTICATED", 1),
        (failure("", Code.RESOURCE_EXHAUSTED), "INTERNAL", 1),
        (failure("", Code.UNIMPLEMENTED), "OLD_REPLICA", 2),
        (failure("INVALID", first_release=True), "OLD_REPLICA", 2),
        (failure("BUSY", retry_after=100), "BUSY", 1),  # the pause would pass the deadline
        (answer(), "INTERNAL", 1),
        (answer(header(data=b"short")), "INTERNAL", 1),
        (answer(header(shape=[1 << 40])), "INTERNAL", 1),
        (answer(header(), {"chunk": b"more"}), "INTERNAL", 1),
    ],
)
def test_how_often_a_failure_is_tried(connect: Connect, reply: Reply, reason: str, attempts: int) -> None:
    server, stats = Server(reply), Stats()
    with pytest.raises(Error) as raised:
        connect(server).array(4.0).sqrt().compute(stats=stats, timeout=60)
    assert (raised.value.reason, stats.attempts, server.calls) == (reason, attempts, attempts)


def test_a_mistake_in_what_the_first_release_knows_is_not_blamed_on_its_age(connect: Connect) -> None:
    with pytest.raises(Error, match="^as scripted$"):
        (connect(Server(failure("INVALID", first_release=True))).array(1.0) + 1).exp().compute()


def test_old_replicas_are_each_tried_once(connect: Connect) -> None:
    old = [Server(failure("INVALID", first_release=True)) for _ in range(3)]
    with pytest.raises(Error, match="needs sqrt"):
        connect(*old).array(4.0).sqrt().compute()
    assert [server.calls for server in old] == [1, 1, 1]
    assert connect(*old, Server(answer(header()))).array(4.0).sqrt().compute() == 2


@pytest.mark.parametrize("affinity", ["key", ""])
def test_only_a_call_with_a_key_waits_for_a_busy_replica(connect: Connect, affinity: str) -> None:
    servers = [Server(failure("BUSY")), Server(failure("BUSY"))]
    with pytest.raises(Error):
        connect(*servers, attempts=4, token="t").array(4.0).compute(affinity=affinity, background=True)
    fewer, more = sorted(servers, key=lambda server: server.calls)
    assert fewer.calls == 0 if affinity else fewer.calls > 0
    assert (more.metadata["authorization"], more.metadata["linalg-priority"]) == ("Bearer t", "background")


@pytest.mark.parametrize("background", [False, True])
def test_a_search_can_give_way(connect: Connect, background: bool) -> None:
    server = Server(failure("INVALID"))
    folder = min((ROOT / "client/collection/testdata/format1").iterdir())
    with pytest.raises(Error, match="as scripted"):
        Collection(connect(server), folder).search(np.ones(7), background=background)
    assert server.metadata.get("linalg-priority") == ("background" if background else None)


def test_urgent_calls_share_a_budget(connect: Connect, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_retry, "LONGEST_PAUSE", 1e-4)
    server = Server(failure("BUSY"))
    x = connect(server, attempts=30).array(4.0)
    for timeout, calls in [(1, 21), (0.5, 1), (60, 30)]:
        server.calls = 0
        with pytest.raises(Error):
            x.compute(timeout=timeout)
        assert server.calls == calls


def test_a_lost_tensor_is_no_mistake_even_if_the_refusal_overtakes_ready(connect: Connect) -> None:
    hit = answer({"ready": {}}, header())
    server = Server(hit, failure("INVALID", Code.INVALID_ARGUMENT), hit)
    x = connect(server, attempts=1).resident(2.0)
    assert (x.compute(), x.compute(), server.calls) == (2, 2, 3)


@pytest.mark.parametrize("ready", [header(), {"ready": {"missing": [b"unknown"]}}])
def test_a_wrong_ready_is_an_error(connect: Connect, ready: dict[str, object]) -> None:
    with pytest.raises(Error, match="malformed"):
        connect(Server(answer(ready))).resident(4.0).compute()
