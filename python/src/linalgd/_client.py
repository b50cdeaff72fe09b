"""The client: where arrays come from, and what computes them."""

import contextlib
import dataclasses
import functools
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict

from ._array import Array
from ._call import Call, Stats
from ._chain import FIRST_RELEASE, Chain, Loop
from ._errors import Error
from ._protocol import SERVICE, message
from ._replicas import Replica, Replicas, Route, State, healthiest, on_each
from ._retry import Retrier, deadline_after
from ._target import Target
from ._tensor import Spec, Tensor, pack

File = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords of Client.run."""

    repeat: int | None
    carry: Mapping[Array, Array] | None
    until: Array | None
    device: str
    affinity: str
    background: bool
    timeout: float | None
    stats: Stats | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Device:
    """A replica's CPU, or one of its GPUs."""

    name: str  # such as "cpu" or "cuda:0"
    kind: str  # what a call's `device` can ask for
    model: str
    memory: int  # bytes of its own; 0 for the CPU
    healthy: bool


@dataclasses.dataclass(frozen=True, kw_only=True)
class Info:
    """One replica."""

    version: str
    devices: list[Device]
    preloaded: list[str]  # names for Client.preloaded
    capabilities: list[str]  # such as "addmm" or "reduce_sum"
    memory_limit: int
    max_steps: int


class Client:
    """Calls one linalgd, or balances over several. Make one and share it between threads.

    The target is "host:port", "unix:PATH", or a comma-separated list of "host:port". Of the list, or of all that
    the name resolves to, each call takes the least busy healthy address. It connects on first use.

    A token is sent without TLS only to this host, unless `cleartext_token` is set. `tls_ca`, `tls_cert` and `tls_key`
    are PEM files, and each implies `tls`. A call is tried up to `attempts` times, within `timeout` seconds unless it
    has a timeout of its own.

    A client can be pickled, with its token and key. The copies in one process share their connections.
    """

    def __init__(
        self,
        target: str,
        *,
        token: str = "",
        cleartext_token: bool = False,
        tls: bool = False,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
        attempts: int = 8,
        timeout: float | None = None,
    ) -> None:
        if operator.index(attempts) < 1:
            raise ValueError(f"attempts is {attempts}, and must be at least 1")
        if (tls_cert is None) != (tls_key is None):
            raise ValueError("tls_cert and tls_key go together")
        deadline_after(timeout)
        pems = tuple(None if path is None else _read_pem(path) for path in (tls_ca, tls_key, tls_cert))
        self._retrier = Retrier(Replicas(Target(target, token, cleartext_token, pems if tls or any(pems) else None)), attempts)
        self._timeout, self._is_copy = timeout, False

    def __getstate__(self) -> tuple[Target, int, float | None]:
        return self._replicas.target, self._retrier.attempts, self._timeout

    def __setstate__(self, state: tuple[Target, int, float | None]) -> None:
        target, attempts, self._timeout = state
        self._retrier, self._is_copy = _shared_retrier(target, attempts), True

    def __repr__(self) -> str:
        return f"linalgd.Client({self._replicas.target.text!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the connections, and any calls in flight. An unpickled copy leaves the shared ones to the others."""
        if self._is_copy:
            self._retrier = Retrier(Replicas(self._replicas.target), self._retrier.attempts)
        self._replicas.close()

    def array(self, value: Any, /) -> Array:
        """Wraps an ndarray, a SciPy sparse matrix, a list or a number.

        An ndarray or a CSR matrix is not copied: each call reads its elements afresh.
        """
        return Array._of(self, pack(value))

    def resident(self, value: Any, /, *, copy: bool = True) -> Array:
        """Is `array` for a value that many calls share. It is uploaded only to a replica that lacks it.

        It is named by its digest, so keep the result. With `copy=False` the value must never change.
        """
        return Array._of(self, pack(value, copy=copy).resident())

    def preloaded(self, name: str) -> Array:
        """Looks up a tensor that the server's operator loaded. It costs one small call."""
        for tensor in self._info().preloaded:
            if tensor.name == name:
                return Array._of(self, Tensor(Spec.decode(tensor), name=name))
        raise Error("UNKNOWN_NAME", f"the server has not preloaded {name!r}")

    def run(
        self,
        *results: Array,
        repeat: int | None = None,
        carry: Mapping[Array, Array] | None = None,
        until: Array | None = None,
        device: str = "auto",
        affinity: str = "",
        background: bool = False,
        timeout: float | None = None,
        stats: Stats | None = None,
    ) -> list[Any]:
        """Computes arrays in one call, and returns an ndarray or a csr_array for each.

        `repeat` makes it a loop of up to so many rounds, whose results are the last round's. `carry` maps inputs,
        from `array` or `resident`, to their values in the next round. The round in which `until` is true is the last.

        `device` insists on "cpu" or "cuda". Calls with one `affinity` key go to one replica, the same as from Go.
        A `background` call gives way to others. Past `timeout` seconds it raises TimeoutError.
        """
        return self._run(
            results, _loop(repeat, carry, until), Route(affinity), self._deadline(timeout), device, background, stats
        )

    def explain(
        self, *results: Array, repeat: int | None = None, carry: Mapping[Array, Array] | None = None, until: Array | None = None
    ) -> str:
        """Says how `run` would compute the arrays: what fuses, the memory reserved, and whether the call stacks."""
        chain = Chain([array._ref for array in _distinct(results)[0]], _loop(repeat, carry, until))
        request = message("RunRequest")(header=chain.message)
        return str(self._unary("Explain", request, ["explain"], Route(), self._deadline(None)).text)

    def info(self) -> Info:
        """Describes whichever replica answers."""
        reply = self._info()
        return Info(
            version=reply.version,
            devices=[Device(name=d.name, kind=d.kind, model=d.model, memory=d.memory, healthy=d.healthy) for d in reply.devices],
            preloaded=[tensor.name for tensor in reply.preloaded],
            capabilities=list(reply.capabilities or FIRST_RELEASE),
            memory_limit=reply.memory_limit,
            max_steps=reply.max_steps,
        )

    def warm(self, *arrays: Array, timeout: float | None = None) -> int:
        """Uploads resident arrays to every replica that lacks them. It returns how many it reached."""
        tensors, deadline = _residents(arrays), self._deadline(timeout)

        def upload(route: Route) -> None:
            for digest, tensor in tensors.items():
                header = message("WarmRequest")(header={**tensor.spec.encode(), "digest": digest, "resumable": True})
                call = Call("Warm", header.SerializeToString(), route, self._metadata(), {digest: tensor})
                self._retrier.run(route, deadline, ["warm"], call.attempt)

        return self._on_every_replica(upload, deadline)

    def drop(self, *arrays: Array, timeout: float | None = None) -> int:
        """Frees resident arrays on every replica, and returns how many it reached. A later call uploads them again."""
        request, deadline = message("DropRequest")(digests=list(_residents(arrays))), self._deadline(timeout)
        for replica in self._members(deadline)[0]:
            replica.held.difference_update(request.digests)
        return self._on_every_replica(lambda route: self._unary("Drop", request, ["drop"], route, deadline), deadline)

    @property
    def _replicas(self) -> Replicas:
        return self._retrier.replicas

    def _deadline(self, timeout: float | None) -> float:
        return deadline_after(self._timeout if timeout is None else timeout)

    def _metadata(self, background: bool = False) -> list[tuple[str, str]]:
        token = self._replicas.target.token
        return [("authorization", f"Bearer {token}")] * bool(token) + [("linalg-priority", "background")] * bool(background)

    def _run(
        self,
        results: Sequence[Array],
        loop: Loop | None,
        route: Route,
        deadline: float,
        device: str,
        background: bool = False,
        stats: Stats | None = None,
    ) -> list[Any]:
        wanted, places = _distinct(results)
        chain = Chain([array._ref for array in wanted], loop)
        header = message("RunRequest")(header=chain.message, device="" if device == "auto" else device).SerializeToString()
        call = Call(
            "Repeat" if loop else "Run",
            header,
            route,
            self._metadata(background),
            chain.residents,
            chain.streamed,
            chain.inline_bytes,
            [array._spec for array in wanted],
            stats or Stats(),
        )
        values = self._retrier.run(route, deadline, chain.needs, call.attempt)
        return [values[place] for place in places]

    def _unary(self, method: str, request: Any, needs: list[str], route: Route, deadline: float) -> Any:
        def attempt(replica: Replica, timeout: float | None) -> bytes:
            start = replica.channel.unary_unary(SERVICE + method)
            return bytes(route.track(start.future(request.SerializeToString(), timeout, self._metadata())).result())

        return message(method + "Response").FromString(self._retrier.run(route, deadline, needs, attempt))

    def _info(self) -> Any:
        return self._unary("Info", message("InfoRequest")(), [], Route(), self._deadline(None))

    def _members(self, deadline: float) -> tuple[list[Replica], list[Replica]]:
        """Returns all the replicas, and those among them that are usable, of which there is at least one."""
        with contextlib.suppress(Error):  # a name that cannot be looked up
            if usable := healthiest(replicas := self._replicas.checked(deadline)):
                return replicas, usable
        route = Route()
        self._unary("Info", message("InfoRequest")(), [], route, deadline)  # which waits for some replica, as any call does
        replicas = self._replicas.current()
        return replicas, healthiest(replicas) or route.tried[-1:]

    def _on_every_replica(self, call: Callable[[Route], object], deadline: float) -> int:
        replicas, _ = self._members(deadline)
        failures = {r: o for r, o in zip(replicas, on_each(replicas, call), strict=True) if isinstance(o, Error)}
        for replica, error in failures.items():
            if error.reason != "UNAVAILABLE" or replica.state < State.FROZEN or len(failures) == len(replicas):
                raise error
        return len(replicas) - len(failures)


@functools.lru_cache(maxsize=64)
def _shared_retrier(target: Target, attempts: int) -> Retrier:
    return Retrier(Replicas(target), attempts)


def _read_pem(path: File) -> bytes:
    if b"-----BEGIN " not in (pem := Path(path).read_bytes()):
        raise ValueError(f"{path} is not a PEM file")
    return pem


def _arrays(values: Sequence[object]) -> list[Array]:
    arrays = [value for value in values if isinstance(value, Array)]
    if len(arrays) < len(values):
        raise TypeError(f"linalgd's arrays are needed, not {', '.join(type(value).__name__ for value in values)}")
    return arrays


def _distinct(results: Sequence[Array]) -> tuple[list[Array], list[int]]:
    """Returns what a chain can be asked for, each once, and the place of each result among them."""
    if not results:
        raise ValueError("no result is asked for")
    wanted = {array._ref: array for array in _arrays(results)}
    places = {ref: place for place, ref in enumerate(wanted)}
    return [array._stored() for array in wanted.values()], [places[array._ref] for array in results]


def _loop(repeat: int | None, carry: Mapping[Array, Array] | None, until: Array | None) -> Loop | None:
    if repeat is None:
        if carry or until is not None:
            raise ValueError("carry and until need repeat")
        return None
    carries = [_arrays(pair) for pair in (carry or {}).items()]
    for number, (variable, _) in enumerate(carries, 1):
        if not isinstance(tensor := variable._ref.source, Tensor) or variable._ref.transposed:
            raise ValueError(f"carry {number}: only an input can be carried, as it came from array or resident")
        if tensor.computed_from:
            raise ValueError(
                f"carry {number}: float(), SciPy or a NumPy function that linalgd lacks has computed a value from its variable, "
                "which would not change from round to round: use linalgd's own steps, or compute() if that is meant"
            )
    flag = None if until is None else _arrays([until])[0]._stored()._ref
    return Loop(operator.index(repeat), [(variable._ref, value._stored()._ref) for variable, value in carries], flag)


def _residents(arrays: Sequence[Array]) -> dict[bytes, Tensor]:
    tensors = [source for array in _arrays(arrays) if isinstance(source := array._ref.source, Tensor) and source.digest]
    if len(tensors) < len(arrays):
        raise ValueError("only an array from resident can be warmed or dropped")
    return {tensor.digest: tensor for tensor in tensors}
