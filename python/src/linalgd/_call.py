"""One attempt of a call: the header, the uploads and the results."""

import dataclasses
import queue
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import grpc
import numpy as np

from ._errors import malformed
from ._protocol import CSR, SERVICE, NDArray, message
from ._replicas import Replica, Route
from ._tensor import Spec, Tensor

_MAX_HELD = 1 << 16


@dataclasses.dataclass(kw_only=True)
class Stats:
    """What a call fills in, if it is given one. After a failure it has the attempts, the replica and the bytes sent."""

    replica: str = ""  # the address of the last attempt
    device: str = ""  # such as "cpu" or "cuda:0"
    attempts: int = 0
    batch_size: int = 0  # the calls that ran together, this one included
    rounds: int = 0  # that a loop ran
    # Seconds on the server: until the operands had arrived, then waiting for a device, then in kernels.
    receive: float = 0
    queue: float = 0
    compute: float = 0
    # Tensor bytes moved by the last attempt.
    bytes_sent: int = 0
    bytes_received: int = 0


def _chunk_message(chunk: NDArray) -> bytes:
    """Encodes a request whose only field is `chunk`, with one copy where protobuf would make three."""
    size = len(chunk)  # under 2^21
    return b"".join((bytes((0x12, size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14)), chunk.data))


def _decode(data: bytes) -> Any:
    return message("Response").FromString(data)


@dataclasses.dataclass
class Call:
    """A request that is ready to be sent any number of times."""

    method: str
    header: bytes
    route: Route
    metadata: list[tuple[str, str]]
    residents: Mapping[bytes, Tensor]
    streamed: Sequence[Tensor] = ()
    inline_bytes: int = 0
    expected: Sequence[Spec] = ()
    stats: Stats = dataclasses.field(default_factory=Stats)

    def attempt(self, replica: Replica, timeout: float | None) -> list[Any]:
        fresh = Stats(replica=replica.address, attempts=len(self.route.tried), bytes_sent=self.inline_bytes)
        vars(self.stats).update(vars(fresh))
        deadline = None if timeout is None else time.monotonic() + timeout
        if not self.streamed and replica.held.issuperset(self.residents):
            # With nothing to upload, the header can be the only message, which is much faster in grpcio.
            start = replica.channel.unary_stream(SERVICE + self.method, response_deserializer=_decode)
            responses = self.route.track(start(self.header, timeout, self.metadata))
            if not self.residents or self._lacks_nothing(replica, responses):
                return self._download(replica, responses)
            responses.cancel()
        return self._stream(replica, None if deadline is None else deadline - time.monotonic())

    def _lacks_nothing(self, replica: Replica, responses: Iterator[Any]) -> bool:
        """A replica that has lost a tensor says so, and refuses the call for want of its bytes. Either may arrive first."""
        try:
            return not self._uploads(replica, next(responses, None))
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise
            return False

    def _stream(self, replica: Replica, timeout: float | None) -> list[Any]:
        # gRPC reads the requests on a thread of its own.
        due: queue.SimpleQueue[list[tuple[Tensor, int]]] = queue.SimpleQueue()
        unreadable: list[Exception] = []

        def requests() -> Iterator[bytes]:
            yield self.header
            try:
                for tensor, held in due.get():
                    for chunk in tensor.chunks(held):
                        yield _chunk_message(chunk)
                        self.stats.bytes_sent += len(chunk)
                        replica.heard = True
            except Exception as error:
                unreadable.append(error)
                responses.cancel()

        start = replica.channel.stream_stream(SERVICE + self.method, response_deserializer=_decode)
        responses = start(requests(), timeout, self.metadata)
        try:
            due.put(self._uploads(replica, next(self.route.track(responses), None)))
            return self._download(replica, responses)
        finally:
            responses.cancel()
            due.put([])
            if unreadable:  # which no replica can cure
                raise unreadable[0] from None

    def _uploads(self, replica: Replica, response: Any) -> list[tuple[Tensor, int]]:
        """Returns each tensor that is due, and the bytes at its start that the replica has."""
        if response is None or not response.HasField("ready"):
            raise malformed("it does not start with ready")
        uploads = [(tensor, 0) for tensor in self.streamed]
        for i, digest in enumerate(response.ready.missing):
            held = response.ready.offsets[i] if i < len(response.ready.offsets) else 0
            if digest not in self.residents or not 0 <= held <= self.residents[digest].spec.nbytes:
                raise malformed("it asks for bytes that the call does not have")
            uploads.append((self.residents[digest], held))
        if len(replica.held) > _MAX_HELD:
            replica.held.clear()
        replica.held.update(self.residents)
        replica.held.difference_update(response.ready.missing)
        return uploads

    def _download(self, replica: Replica, responses: Iterator[Any]) -> list[Any]:
        first = next(responses, None)
        if first is None or not first.HasField("header") or len(first.header.results) != len(self.expected):
            raise malformed("it does not describe the results asked for")
        header, stats = first.header, self.stats
        stats.device, stats.batch_size, stats.rounds = header.device, header.batch_size, header.rounds
        nanos = header.receive_nanos, header.queue_nanos, header.compute_nanos
        stats.receive, stats.queue, stats.compute = (n / 1e9 for n in nanos)

        results, chunk = [], memoryview(b"")
        for described, expected in zip(header.results, self.expected, strict=True):
            spec = dataclasses.replace(expected, entries=described.entries) if expected.layout == CSR else expected
            if Spec.decode(described) != spec:
                raise malformed(f"a result is {Spec.decode(described)}, not {expected}")
            data, filled = np.empty(spec.nbytes, np.uint8), 0
            if described.HasField("data"):
                chunk = memoryview(described.data)
            while filled < len(data):
                if not chunk:
                    if (response := next(responses, None)) is None:
                        raise malformed("it lacks a result's bytes")
                    chunk, replica.heard = memoryview(response.chunk), True
                size = min(len(chunk), len(data) - filled)
                data.data[filled : filled + size] = chunk[:size]
                chunk, filled = chunk[size:], filled + size
            stats.bytes_received += filled
            results.append(spec.wrap(data))
        if chunk or next(responses, None) is not None:
            raise malformed("it has more bytes than its results")
        return results
