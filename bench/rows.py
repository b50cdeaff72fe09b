"""The rows of the table, and the ratio to the fastest peer that each should reach."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from . import work


@dataclass(frozen=True)
class Row:
    name: str
    target: float
    build: Callable[[], work.Work]
    clock: Literal["kernel", "caller"] = "kernel"
    headline: bool = False


def product(dtype: str, m: int, k: int, n: int, target: float, note: str = "") -> Row:
    return Row(f"AddMM {dtype}, {note}{m} × {k} × {n}", target, partial(work.product, dtype, m, k, n))


def by_vector(n: int, target: float, *, resident: bool) -> Row:
    name = f"AddMM float32, {'resident ' if resident else ''}{n}² by a vector"
    return Row(name, target, partial(work.product, "float32", n, n, None, resident=resident))


def exp(dtype: str, target: float) -> Row:
    return Row(f"Exp {dtype}, 4 Mi elements", target, partial(work.exp, dtype, 4 << 20))


def argmax(along: str, rows: int, columns: int, axis: int, target: float) -> Row:
    return Row(f"argmax float32, {along} of {rows} × {columns}", target, partial(work.argmax, rows, columns, axis))


def search(name: str, callers: int, per_call: int, target: float) -> Row:
    return Row(f"Search, {name}", target, partial(work.search, 200_000, 256, callers, per_call), "caller", headline=True)


ROWS = [
    search("one query", 1, 1, 1.2),
    search("64 callers with one query each", 64, 1, 1),
    search("one call of 1,024 queries", 1, 1024, 1.2),
    product("float32", 2048, 2048, 2048, 0.95),
    product("float64", 2048, 2048, 2048, 0.95),
    product("float32", 2039, 2053, 2063, 0.95, "odd "),
    product("float64", 2039, 2053, 2063, 0.95, "odd "),
    product("float32", 512, 512, 512, 0.9),
    product("float32", 100_000, 128, 64, 0.9, "tall "),
    by_vector(4096, 0.9, resident=False),
    by_vector(4096, 0.9, resident=True),
    product("float32", 16, 4096, 4096, 1),
    exp("float32", 1),
    exp("float64", 1),
    exp("complex64", 4),
    exp("complex128", 2),
    Row("Add float32, dense, 16 Mi elements", 0.95, partial(work.add, 16 << 20)),
    Row("Add float64, sparse, 5 million entries each", 1.5, partial(work.sparse_add, 500_000, 10)),
    argmax("rows", 4096, 4096, 1, 1.2),
    argmax("short rows", 1_000_000, 16, 1, 1),
    argmax("columns", 4096, 4096, 0, 8),
    Row("Whole Add call, 128 MiB operands", 0.75, partial(work.large_call, 128 << 20), "caller"),
    Row("Whole Add calls, 1 KiB operands, 64 callers", 0.7, partial(work.small_calls, 1 << 10, 64), "caller"),
]
