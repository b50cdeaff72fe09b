"""The rows of the table, and the ratio to the fastest peer that each should reach."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from . import jobs, work

# Some targets are higher on a processor that has these instructions.
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
AVX512 = "avx512f" in CPU_FLAGS
VNNI = bool(CPU_FLAGS & {"avx512_vnni", "avx_vnni"})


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
    search("one query", 1, 1, 5 if VNNI else 4),
    search("64 callers with one query each", 64, 1, 4 if VNNI else 2),
    search("one call of 1,024 queries", 1, 1024, 4 if VNNI else 2),
    Row("Five elementwise steps and a sum, 200000 × 256", 2.5, partial(jobs.density, 200_000, 256), "caller", headline=True),
    Row("k-means, 5 rounds, 100000 × 128 into 512", 1.3, partial(jobs.kmeans, 100_000, 128, 512, 5), "caller", headline=True),
    Row("PageRank, 10 rounds, 10 million links", 1.2, partial(jobs.pagerank, 1_000_000, 10, 10), "caller", headline=True),
    Row("Logistic regression, 10 rounds, 200000 × 256", 1, partial(jobs.regression, 200_000, 256, 10), "caller"),
    Row("Classifier 1024-4096-4096-10, 64 callers", 0.9, partial(jobs.classifier, (1024, 4096, 4096, 10), 64), "caller"),
    Row("Attention, 8 heads of 2048 × 64", 0.8, partial(jobs.attention, 8, 2048, 64), "caller"),
    product("float32", 2048, 2048, 2048, 0.95),
    product("float64", 2048, 2048, 2048, 0.95),
    product("float32", 2039, 2053, 2063, 0.95, "odd "),
    product("float64", 2039, 2053, 2063, 0.95, "odd "),
    product("float32", 512, 512, 512, 0.9),
    product("float32", 100_000, 128, 64, 0.9, "tall "),
    by_vector(4096, 0.9, resident=False),
    by_vector(4096, 0.9, resident=True),
    product("float32", 16, 4096, 4096, 1),
    exp("float32", 1.2 if AVX512 else 1),
    exp("float64", 1.2 if AVX512 else 1),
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
