"""When a failed call is repeated. These are the Go SDK's rules."""

import math
import random
import time
from collections.abc import Callable
from typing import TypeVar

import grpc

from ._errors import Error, Failure, diagnose, timed_out
from ._replicas import Replica, Replicas, Route, State

T = TypeVar("T")

# The pause between attempts doubles from the first of these to the second, in seconds.
FIRST_PAUSE, LONGEST_PAUSE = 0.025, 1.0
# With less time left than this, a refused call draws on the budget. With more, the pauses slow the retries enough.
URGENT = 2.0
# After a first few, each such retry costs ten calls that succeeded.
RETRY_COST, MAX_DEBT = 10, 200


def deadline_after(timeout: float | None) -> float:
    if timeout is not None and not timeout > 0:
        raise ValueError(f"the timeout is {timeout}, and must be above 0")
    return time.monotonic() + (math.inf if timeout is None else timeout)


class Retrier:
    def __init__(self, replicas: Replicas, attempts: int) -> None:
        self.replicas, self.attempts = replicas, attempts
        self._debt = 0  # a race loses a count at worst

    def run(self, route: Route, deadline: float, needs: list[str], attempt: Callable[[Replica, float | None], T]) -> T:
        """Calls `attempt`, with a replica and the time left, until it succeeds or is not worth repeating."""
        n, pause, faulted = 1, FIRST_PAUSE, False
        outages: dict[str, None] = {}
        while True:
            route.may_move = n < self.attempts and not route.moved
            outcome = self._attempt(route, deadline, needs, attempt)
            if not isinstance(outcome, Failure):
                self._debt = max(self._debt - 1, 0)
                return outcome

            wait = max(pause, outcome.retry_after) * random.uniform(1, 1.5)
            pause = min(2 * pause, LONGEST_PAUSE)
            route.stay = outcome.reason == "BUSY"
            match outcome.reason:
                case "BUSY":
                    again = self._may_add_to_overload(route, deadline)
                case "UNAVAILABLE" | "STALLED":
                    again = not self._is_lost(route, deadline)
                    outages[outcome.message] = None
                    outcome = outcome._replace(message="; ".join(outages))
                case "DEVICE_FAULT":  # once only: the call may be what kills devices
                    again, faulted = not faulted, True
                case "OLD_REPLICA":  # a lone address may be a proxy, with newer replicas behind it
                    untried = any(r.state != State.DOWN and r not in route.tried for r in self.replicas.current())
                    again, wait, route.insist = not route.only and (untried or n == 1), 0, True
                case _:
                    again = False
            if not again or n == self.attempts or deadline - time.monotonic() < wait or route.cancelled.wait(wait):
                raise Error(outcome.reason, outcome.message)
            n += 1

    def _attempt(
        self, route: Route, deadline: float, needs: list[str], attempt: Callable[[Replica, float | None], T]
    ) -> T | Failure:
        try:
            replica = self.replicas.pick(route, deadline)
        except Error as error:  # the name may yet resolve
            self.replicas.check_open()
            return Failure(error.reason, str(error))
        route.tried.append(replica)
        replica.calls.add(route)
        try:
            left = deadline - time.monotonic()
            result = attempt(replica, left if left < 1e9 else None)
            replica.heard = True
            return result
        except (grpc.RpcError, grpc.FutureCancelledError, ValueError) as error:
            self.replicas.check_open()  # gRPC has a ValueError for a closed channel
            if isinstance(error, ValueError):
                raise
            if route.moved and route.may_move or isinstance(error, grpc.FutureCancelledError):
                return Failure("UNAVAILABLE", f"{replica.address}: the replica has stopped answering")
            if timed_out(error, deadline) and deadline < math.inf:
                raise TimeoutError("the call did not end within its timeout") from None
            failure = diagnose(error, replica.address, needs)
            if failure.reason == "UNAVAILABLE":
                self.replicas.doubt(replica)
            return failure
        finally:
            replica.calls.discard(route)
            route.end_attempt()
            route.track(None)

    def _may_add_to_overload(self, route: Route, deadline: float) -> bool:
        """Once the budget is spent, a call fails only near its deadline, or a caller in a loop would do the repeating."""
        left = deadline - time.monotonic()
        if left > URGENT or self.attempts == 1:
            return True
        if self._debt + RETRY_COST <= MAX_DEBT:
            self._debt += RETRY_COST
            return True
        route.cancelled.wait(0.9 * left)
        return False

    @staticmethod
    def _is_lost(route: Route, deadline: float) -> bool:
        """Reports whether the one replica that a call may go to is down or frozen."""
        if route.only is None:
            return False
        if not route.moved:
            route.only.probe(deadline)
        return route.only.state >= State.FROZEN
