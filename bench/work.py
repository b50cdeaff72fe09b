"""Each kind of work: its inputs, linalgctl's words for it, its peers and its check."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import torch
from scipy import sparse

from . import checks
from .peers import Peer, grpc_echo, library, raw_tcp


@dataclass(frozen=True)
class Work:
    command: str  # linalgctl's words, where {0} and {1} are the operands' files
    operands: list[Any]
    peers: dict[str, Peer]
    check: Callable[[Any], None]
    gonum: str = ""  # the routine of bench/peers that does the same, if any
    callers: int = 1

    def save(self, folder: Path) -> list[str]:
        """Writes the operands, and returns linalgctl's words."""
        paths = [folder / f"{i}{'.npz' if sparse.issparse(x) else '.npy'}" for i, x in enumerate(self.operands)]
        for operand, path in zip(self.operands, paths, strict=True):
            if sparse.issparse(operand):
                sparse.save_npz(path, operand, compressed=False)
            else:
                np.save(path, operand)
        return [word.format(*paths) for word in self.command.split()]

    def extension(self) -> str:
        """Returns that of the result's file."""
        return ".npz" if all(map(sparse.issparse, self.operands)) else ".npy"

    def load(self, path: Path) -> np.ndarray | sparse.csr_array:
        return sparse.load_npz(path) if self.extension() == ".npz" else np.load(path)


def normal(dtype: str, *shapes: tuple[int, ...]) -> list[np.ndarray]:
    """Returns the same standard normal tensors in every run."""
    rng, part = np.random.default_rng(0), np.finfo(np.dtype(dtype)).dtype
    parts = np.dtype(dtype).itemsize // part.itemsize
    return [rng.standard_normal((*shape[:-1], shape[-1] * parts), part).view(dtype) for shape in shapes]


def numpy_and_torch(function: str, operands: list[np.ndarray], out: np.ndarray, *arguments: int) -> dict[str, Peer]:
    """Both libraries' function of one name, on the same memory, into a result that is already allocated."""
    in_numpy, in_torch = getattr(np, function), getattr(torch, function)
    tensors, out_tensor = [torch.from_numpy(operand) for operand in operands], torch.from_numpy(out)
    return {
        "NumPy": library(lambda: in_numpy(*operands, *arguments, out=out)),
        "PyTorch": library(lambda: in_torch(*tensors, *arguments, out=out_tensor)),
    }


def product(dtype: str, m: int, k: int, n: int | None, *, resident: bool = False) -> Work:
    """With no n, B is a vector. A resident A stays on the server, as it stays in the peers' memory."""
    columns = () if n is None else (n,)
    a, b = normal(dtype, (m, k), (k, *columns))
    peers = numpy_and_torch("matmul", [a, b], np.empty((m, *columns), dtype))
    command = "addmm {0} {1}" + (" --resident {0}" if resident else "")
    return Work(command, [a, b], peers, lambda got: checks.product(got, a, b), gonum="product")


def exp(dtype: str, count: int) -> Work:
    (x,) = normal(dtype, (count,))
    peers = numpy_and_torch("exp", [x], np.empty_like(x))
    return Work("exp {0}", [x], peers, lambda got: checks.exp(got, x), gonum="exp" if dtype == "float64" else "")


def add(count: int) -> Work:
    a, b = normal("float32", (count,), (count,))
    peers = numpy_and_torch("add", [a, b], np.empty_like(a))
    return Work("add {0} {1}", [a, b], peers, lambda got: checks.equal(got, a + b), gonum="add")


def subtract(count: int) -> Work:
    a, b = normal("float32", (count,), (count,))
    return Work("subtract {0} {1}", [a, b], {}, lambda got: checks.equal(got, a - b))


def sparse_add(side: int, per_row: int) -> Work:
    rng = np.random.default_rng(0)
    a, b = (sparse.random_array((side, side), density=per_row / side, format="csr", rng=rng) for _ in range(2))
    return Work("add {0} {1}", [a, b], {"SciPy": library(lambda: a + b)}, lambda got: checks.equal_sparse(got, a + b))


def argmax(rows: int, columns: int, axis: int) -> Work:
    (x,) = normal("float32", (rows, columns))
    peers = numpy_and_torch("argmax", [x], np.empty(x.shape[1 - axis], np.int64), axis)
    return Work(f"index-reduce {{0}} --op max --axis {axis}", [x], peers, lambda got: checks.equal(got, x.argmax(axis)))


def large_call(size: int) -> Work:
    """An Add of two operands of that many bytes."""
    whole = add(size // 4)
    return Work(whole.command, whole.operands, {"raw TCP": raw_tcp(2 * size, size)}, whole.check)


def small_calls(size: int, callers: int) -> Work:
    """Concurrent Adds of two operands of that many bytes."""
    one = add(size // 4)
    return Work(one.command, one.operands, {"grpc-go echo": grpc_echo(2 * size, size, callers)}, one.check, callers=callers)


def search(rows: int, width: int, callers: int, per_call: int) -> Work:
    """The top 10 by inner product. The peers are handed every caller's queries at once."""
    k = 10
    base, queries = normal("float32", (rows, width), (per_call, width))
    together = np.tile(queries, (callers, 1))
    index = faiss.IndexFlatIP(width)
    index.add(base)

    def with_numpy() -> np.ndarray:
        scores = together @ base.T
        best = np.argpartition(scores, -k)[:, -k:]
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, axis=1)), axis=1)

    peers = {"FAISS": library(lambda: index.search(together, k))}
    if len(together) * rows <= 1 << 25:  # NumPy holds every score, and an index for each
        peers["NumPy"] = library(with_numpy)
    command = f"addmm {{0}} {{1}} --resident {{1}} --trans-b then index-reduce _ --op max --axis 1 --top {k}"
    return Work(command, [queries, base], peers, lambda got: checks.top(got, queries, base, k), callers=callers)
