"""The graph behind an array, and its encoding as a chain."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from ._protocol import MAX_INLINE, MAX_STEPS
from ._tensor import Tensor

FIRST_RELEASE = ("addmm", "add", "subtract", "exp", "index_reduce")  # what every replica can do


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    capability: str  # as Info names it
    message: dict[str, Any]  # the protocol's Step, with a Ref for each operand, in the order of the fields' numbers


@dataclasses.dataclass(frozen=True)
class Ref:
    source: Tensor | Step
    values: bool = False  # those that an index_reduce chose, not its indices
    transposed: bool = False


@dataclasses.dataclass(frozen=True)
class Loop:
    rounds: int
    carries: list[tuple[Ref, Ref]]  # each an input, and its next value
    until: Ref | None


def _refs(part: Any) -> Iterator[Ref]:
    if isinstance(part, Ref):
        yield part
    elif isinstance(part, dict | list):
        for item in part.values() if isinstance(part, dict) else part:
            yield from _refs(item)


def inputs(ref: Ref) -> list[Tensor]:
    """Returns the tensors that a value depends on."""
    seen, due = set(), [ref.source]
    while due:
        source = due.pop()
        if isinstance(source, Step) and source not in seen:
            due += [operand.source for operand in _refs(source.message)]
        seen.add(source)
    return [source for source in seen if isinstance(source, Tensor)]


class Chain:
    """The steps that some results need. Each step runs once, and each input travels once."""

    def __init__(self, results: Sequence[Ref], loop: Loop | None = None) -> None:
        self.streamed: list[Tensor] = []
        self.residents: dict[bytes, Tensor] = {}
        self.inline_bytes = 0
        self._carried = {variable.source for variable, _ in loop.carries} if loop else set()
        self._inputs: dict[object, int] = {}
        self._steps: dict[Step, int] = {}

        self.message: dict[str, Any] = {"steps": []}
        self.message["results"] = [self._result(ref) for ref in results]
        if loop:
            self.message["loop"] = self._loop(loop)
        used = [step.capability for step in self._steps] + ["loop"] * bool(loop)
        self.needs = [name for name in dict.fromkeys(used) if name not in FIRST_RELEASE]

    def _loop(self, loop: Loop) -> dict[str, Any]:
        until = loop.until and self._result(loop.until)
        carries: list[dict[str, Any]] = [{"next": self._result(value)} for _, value in loop.carries]
        for i, (variable, _) in enumerate(loop.carries):
            if variable.source not in self._inputs:
                raise ValueError(f"carry {i + 1}: no step reads its variable")
            carries[i]["input"] = self._inputs[variable.source]
        return {"rounds": loop.rounds, "carries": carries, "until": until}

    def _result(self, ref: Ref) -> dict[str, Any]:
        """Adds the steps that ref needs, operands first. A long graph must not reach Python's limit on recursion."""
        path = [ref.source]
        while path:
            step = path[-1]
            if len(self._steps) + len(path) > MAX_STEPS + (step in self._steps):
                raise ValueError(f"the expression has more than {MAX_STEPS} steps: compute a part of it first, or use a loop")
            if not isinstance(step, Step) or step in self._steps:
                path.pop()
            elif due := next(
                (r for r in _refs(step.message) if isinstance(r.source, Step) and r.source not in self._steps), None
            ):
                path.append(due.source)
            else:
                self.message["steps"].append(self._encode(step.message))
                self._steps[step] = len(self._steps)
                path.pop()
        return self._operand(ref)

    def _encode(self, part: Any) -> Any:
        if isinstance(part, Ref):
            return self._operand(part)
        if isinstance(part, dict):
            return {key: self._encode(value) for key, value in part.items() if value is not None}
        return [self._encode(item) for item in part] if isinstance(part, list) else part

    def _operand(self, ref: Ref) -> dict[str, Any]:
        source = ref.source
        if isinstance(source, Step):
            return {"step_values" if ref.values else "step": self._steps[source], "transpose": ref.transposed}
        # A carried input changes, so it is distinct from any other that starts with the same elements.
        key: object = source
        if source not in self._carried:
            key = source.digest or source.name or (source.spec, *map(id, source.arrays))
        if key in self._inputs:
            return {"input": self._inputs[key], "transpose": ref.transposed}
        self._inputs[key] = len(self._inputs)
        return {"tensor": self._describe(source), "transpose": ref.transposed}

    def _describe(self, tensor: Tensor) -> dict[str, Any]:
        """Decides how an input travels."""
        described = tensor.spec.encode()
        if tensor.name:
            described["name"] = tensor.name
        elif tensor.digest:
            described.update(digest=tensor.digest, resumable=True)
            self.residents[tensor.digest] = tensor
        elif self.inline_bytes + tensor.spec.nbytes <= MAX_INLINE:
            described["data"] = b"".join([block.tobytes() for block in tensor.read()])
            self.inline_bytes += tensor.spec.nbytes
        else:
            self.streamed.append(tensor)
        return described
