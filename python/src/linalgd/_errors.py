"""Failed calls, and the reasons that gRPC's statuses carry."""

import time
from typing import Any, NamedTuple

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


class Error(Exception):
    """A call failed, after any retries.

    `reason` is the protocol's, such as "INVALID", "TOO_LARGE", "BUSY" or "UNAVAILABLE", or "DAMAGED" for a
    collection's file.
    """

    __module__ = "linalgd"  # for tracebacks

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])


class Failure(NamedTuple):
    """Why one attempt failed."""

    reason: str
    message: str
    retry_after: float = 0


# For a status from gRPC or a proxy. Proxies report a replica that died mid-stream with any of the last four.
_REASONS = {
    grpc.StatusCode.UNAUTHENTICATED: "UNAUTHENTICATED",
    grpc.StatusCode.PERMISSION_DENIED: "UNAUTHENTICATED",
    grpc.StatusCode.UNAVAILABLE: "UNAVAILABLE",
    grpc.StatusCode.INTERNAL: "UNAVAILABLE",
    grpc.StatusCode.CANCELLED: "UNAVAILABLE",
    grpc.StatusCode.UNKNOWN: "UNAVAILABLE",
}


def _fields(data: bytes, number: int) -> list[Any]:
    """Returns the values of one field of a message, which spares a dependency on google.rpc's classes."""
    return [field.data for field in UnknownFieldSet(Empty.FromString(data)) if field.field_number == number]


def _details(error: Any, kind: bytes) -> list[bytes]:
    status = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    return [b"".join(_fields(detail, 2)) for detail in _fields(status, 3) if b"".join(_fields(detail, 1)).endswith(kind)]


def timed_out(error: Any, deadline: float) -> bool:
    """At a call's deadline the server cancels the stream, which grpcio may report before its own timer fires."""
    if error.code() == grpc.StatusCode.CANCELLED:
        return time.monotonic() >= deadline
    return bool(error.code() == grpc.StatusCode.DEADLINE_EXCEEDED)


def diagnose(error: Any, address: str, needs: list[str]) -> Failure:
    """Gives a reason to a grpc.RpcError. `needs` is what the call uses that the first release lacks."""
    reason, first_release, retry_after = "", False, 0.0
    for info in _details(error, b"/google.rpc.ErrorInfo"):
        if _fields(info, 2) == [b"linalg.v1"]:
            reason = b"".join(_fields(info, 1)).decode()
            first_release = not any(_fields(entry, 1) == [b"refuses_unknown"] for entry in _fields(info, 3))
    for info in _details(error, b"/google.rpc.RetryInfo"):
        delay = b"".join(_fields(info, 1))
        retry_after = sum(_fields(delay, 1)) + sum(_fields(delay, 2)) / 1e9

    # gRPC refuses an unknown method, and the first release takes an unknown step for a mistake.
    if needs and (not reason and error.code() == grpc.StatusCode.UNIMPLEMENTED or reason == "INVALID" and first_release):
        return Failure("OLD_REPLICA", f"{address}: this replica is older than the caller, whose call needs {', '.join(needs)}")
    if reason in ("", "OLD_REPLICA"):
        return Failure(reason or _REASONS.get(error.code(), "INTERNAL"), f"{address}: {error.details()}")
    return Failure(reason, error.details(), retry_after)


def malformed(why: str) -> Error:
    return Error("INTERNAL", f"the server's reply is malformed: {why}")
