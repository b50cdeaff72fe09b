"""The public names and parameters, none of which may be removed or changed once it is released."""

import dataclasses
import importlib
import inspect
import pkgutil
import tomllib
from collections.abc import Callable, Iterator

import pytest
from harness import ROOT

import linalgd

BASELINE = ROOT / "test/release/baseline/python.txt"
PLUMBING = ("__init__", "__repr__", "__str__", "__reduce__", "__getstate__", "__setstate__")


def parameters(name: str, function: Callable[..., object]) -> Iterator[str]:
    """Yields a line for each parameter, so that a new one only adds a line."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, p in enumerate(given):
        spelling = {
            p.POSITIONAL_ONLY: f"{position}",
            p.POSITIONAL_OR_KEYWORD: f"{position} or {p.name}",
            p.VAR_POSITIONAL: f"{position}...",
            p.KEYWORD_ONLY: p.name,
            p.VAR_KEYWORD: "**",
        }[p.kind]
        yield f"{name}({spelling})" if p.default is p.empty else f"{name}({spelling} = {p.default!r})"


def members(name: str, cls: type) -> Iterator[str]:
    if dataclasses.is_dataclass(cls):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(cls))
        return
    if cls is not linalgd.Array:  # which only a client makes
        yield from parameters(name, cls)
    if issubclass(cls, Exception):
        yield from (f"{name}.{attribute}" for attribute in vars(cls("", "")))
    for member, value in inspect.getmembers(cls):
        function = value.fget if isinstance(value, property) else value
        if inspect.isfunction(function) and not member.startswith("_"):
            yield f"{name}.{member}"
            yield from parameters(f"{name}.{member}", function)
        elif inspect.isfunction(function) and member.endswith("__") and member not in PLUMBING:
            yield f"{name}.{member}"


def public_names() -> Iterator[str]:
    extras = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]["optional-dependencies"]
    yield from (f"linalgd[{extra}]" for extra in extras)
    inner = [f"linalgd.{found.name}" for found in pkgutil.iter_modules(linalgd.__path__) if not found.name.startswith("_")]
    for module in map(importlib.import_module, ["linalgd", *inner]):
        for exported in module.__all__:
            name, value = f"{module.__name__}.{exported}", getattr(module, exported)
            yield name
            yield from (members if inspect.isclass(value) else parameters)(name, value)


def test_the_public_names(pytestconfig: pytest.Config) -> None:
    recorded, names = set(BASELINE.read_text().splitlines()), set(public_names())
    assert not recorded - names, "released, and now gone or changed"
    if pytestconfig.getoption("record"):
        BASELINE.write_text("".join(f"{name}\n" for name in sorted(names)))
    else:
        assert not names - recorded, "new, and not yet promised by `make baseline`"
