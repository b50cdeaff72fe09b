"""A connection to each of a target's addresses, their health, and each call's way among them."""

import concurrent.futures
import enum
import functools
import math
import os
import random
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import grpc

from ._errors import Error, timed_out
from ._owners import hash64, weight
from ._target import Target

T = TypeVar("T")

# While a client is in use, each replica that it has called gets health checks. One that is computing answers at
# once, and one that does not answer is frozen. All times are in seconds.
PROBE_PAUSE = 0.3
PROBE_TIMEOUT = 1.0
# With one address there is nowhere else to go, and probes only keep the connection from being so quiet that gRPC
# pings it. A proxy may hang up on those pings.
LONE_PAUSE = 8.0
IDLE = 10.0
RESOLVE_EVERY = 30.0
# With this many calls in flight on a connection a probe cannot be sent, and its timeout proves nothing.
MAX_STREAMS = 256

_IS_SERVING = b"\x08\x01"  # a HealthCheckResponse

_first_process = functools.cache(os.getpid)  # the one that made the first call


class State(enum.IntEnum):
    """How usable a replica is, best first."""

    SERVING = 0
    DRAINING = 1  # it still answers calls
    FROZEN = 2
    DOWN = 3


class Replica:
    def __init__(self, address: str, channel: grpc.Channel) -> None:
        self.address, self.channel, self.hash = address, channel, hash64(address.encode())
        self.state = State.SERVING
        self.checked = False  # whether the state is known, and not just assumed
        self.watched = False
        self.heard = False  # it has answered a call since the last probe began
        self.calls: set[Route] = set()
        self.held: set[bytes] = set()  # digests that it had when a call last named them

    def probe(self, deadline: float = math.inf) -> None:
        """Learns the state, unless a call's deadline comes first."""
        began = time.monotonic()
        self.heard, timeout = False, min(PROBE_TIMEOUT, deadline - began)
        try:
            reply = self.channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=timeout)
            self.state = State.SERVING if reply == _IS_SERVING else State.DRAINING
        except grpc.RpcError as error:
            silent = timed_out(error, began + timeout)
            if silent and timeout < PROBE_TIMEOUT:
                raise TimeoutError(f"{self.address} did not answer within the call's timeout") from None
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                self.state = State.DOWN
            else:
                self.state = State.FROZEN if silent and not self.heard else State.SERVING
        except ValueError:  # the channel has been closed
            self.state = State.DOWN
        self.checked = True


class Route:
    """One call's way among the replicas, over all of its attempts."""

    def __init__(self, affinity: str = "", only: Replica | None = None) -> None:
        self.key = hash64(affinity.encode()) if affinity else None
        self.only = only
        self.tried: list[Replica] = []
        self.stay = False  # keeps a call that has a key on the replica of its last attempt
        self.insist = False  # prefers any untried replica that answers
        self.may_move = False  # whether the present attempt should end if its replica freezes
        self.moved = False
        self.cancelled = threading.Event()
        self._rpc: Any = None

    def rank(self, replica: Replica) -> tuple[float, ...]:
        """Orders the replicas for the next attempt; the lowest is the best."""
        tried = replica in self.tried and not (self.key is not None and self.stay and replica is self.tried[-1])
        cost = len(replica.calls) + random.random() if self.key is None else -weight(self.key, replica.hash)
        if self.insist:
            return replica.state >= State.FROZEN, tried, replica.state, cost
        return replica.state, tried, cost

    def track(self, rpc: T) -> T:
        """Notes the present attempt's call, so that another thread can end it."""
        self._rpc = rpc
        if self.cancelled.is_set():
            self.end_attempt()
        return rpc

    def end_attempt(self) -> None:
        if rpc := self._rpc:
            rpc.cancel()


class Replicas:
    """It is safe for concurrent use, and connects on first use."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self._known: list[Replica] = []
        self._used = self._stale = 0.0  # when it was last used, and when its addresses expire

    def current(self) -> list[Replica]:
        """Returns the replicas, looking the target's name up again if that is due."""
        if _first_process() != os.getpid():
            raise RuntimeError("gRPC hangs in a process that was forked after a call: start processes with spawn or forkserver")
        with self._lock:
            self.check_open()
            self._used = time.monotonic()
            if self._known and self._used < self._stale:
                return self._known
            self._stale = self._used + RESOLVE_EVERY
        try:
            addresses = self.target.resolve()  # with no lock, so that other calls go on meanwhile
        except OSError as error:
            if self._known:
                return self._known
            raise Error("UNAVAILABLE", f"{self.target.text}: cannot look the name up: {error}") from None
        with self._lock:
            self.check_open()
            old = {replica.address: replica for replica in self._known}
            self._known = [old.get(address) or Replica(address, self.target.dial(address)) for address in addresses]
            return self._known

    def check_open(self) -> None:
        if self.closed.is_set():
            raise Error("UNAVAILABLE", "the client is closed") from None

    def doubt(self, replica: Replica) -> None:
        """Has a replica's health checked, and the target's name looked up within a second, before the next use."""
        replica.checked = False
        replica.held.clear()
        self._stale = min(self._stale, time.monotonic() + 1)

    def pick(self, route: Route, deadline: float) -> Replica:
        """Returns the best replica for a call's next attempt. A lone address gets no health check first."""
        known = self.current()
        while True:
            best = route.only or min(known, key=route.rank)
            self._watch(best)
            if len(known) == 1 or best.checked:
                return best
            best.probe(deadline)

    def checked(self, deadline: float) -> list[Replica]:
        """Returns the replicas, each with a known state."""
        known = self.current()
        for replica in known:
            self._watch(replica)
            if not replica.checked:
                replica.probe(deadline)
        return known

    def _watch(self, replica: Replica) -> None:
        with self._lock:
            if not replica.watched:
                replica.watched = True
                threading.Thread(target=self._keep_probing, args=(replica,), name="linalgd health", daemon=True).start()

    def _keep_probing(self, replica: Replica) -> None:
        while not self.closed.wait(PROBE_PAUSE if len(self._known) > 1 else LONE_PAUSE):
            with self._lock:
                if not replica.calls and (time.monotonic() - self._used > IDLE or replica not in self._known):
                    replica.state, replica.checked, replica.watched = State.SERVING, False, False
                    return
            replica.probe()
            elsewhere = any(other.state == State.SERVING for other in self._known)
            if replica.state == State.FROZEN and elsewhere and len(replica.calls) < MAX_STREAMS:
                for route in replica.calls.copy():
                    if route.may_move:
                        route.moved = True
                        route.end_attempt()

    def close(self) -> None:
        with self._lock:
            self.closed.set()
        for replica in self._known:
            replica.channel.close()


def healthiest(replicas: Sequence[Replica]) -> list[Replica]:
    """Returns the replicas that are serving, or if none is, those that are draining."""
    return [r for r in replicas if r.state == State.SERVING] or [r for r in replicas if r.state == State.DRAINING]


def on_each(replicas: Sequence[Replica], call: Callable[[Route], T]) -> list[T | Error]:
    """Runs `call` for all the replicas at once, each with a route that leads only there."""

    def outcome(route: Route) -> T | Error:
        try:
            return call(route)
        except Error as error:
            return error

    routes = [Route(only=replica) for replica in replicas]
    with concurrent.futures.ThreadPoolExecutor(len(routes), "linalgd") as threads:
        try:
            futures = [threads.submit(outcome, route) for route in routes]
            # A wait with no timeout misses a signal that arrives just as it begins.
            while concurrent.futures.wait(futures, 0.1).not_done:
                pass
            return [future.result() for future in futures]
        finally:  # after Ctrl-C, say
            for route in routes:
                route.cancelled.set()
                route.end_attempt()
