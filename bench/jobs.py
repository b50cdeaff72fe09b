"""Whole algorithms, each as one call, beside the libraries that would otherwise run them."""

import warnings
from typing import Any

import faiss
import numpy as np
import torch
from scipy import sparse, special

from . import checks
from .peers import library
from .work import Work, normal

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def job(command: str, operands: list[Any], peers: dict[str, Any], callers: int = 1) -> Work:
    """The first peer's answer is the reference."""
    reference = next(iter(peers.values()))
    timed = {name: library(peer) for name, peer in peers.items()}
    return Work(command, operands, timed, lambda got: checks.close(got, np.asarray(reference())), callers=callers)


def density(rows: int, width: int) -> Work:
    """The sum along each row of a Gaussian of each element: five elementwise steps and a reduction."""
    x, mean, spread = normal("float32", (rows, width), (width,), (width,))
    spread = 1 + abs(spread)
    tx, tmean, tspread = map(torch.from_numpy, (x, mean, spread))
    scratch = torch.empty_like(tx)
    command = (
        "--resident {0} subtract {0} {1} then divide _ {2} then multiply _ _ then multiply _ -0.5 then exp _"
        " then reduce _ --op sum --axis 1"
    )

    def peer() -> torch.Tensor:
        return torch.sub(tx, tmean, out=scratch).div_(tspread).square_().mul_(-0.5).exp_().sum(1)

    return job(command, [x, mean, spread], {"PyTorch": peer})


def kmeans(points: int, width: int, k: int, rounds: int) -> Work:
    noise, middles = normal("float32", (points, width), (k, width))
    x = noise + 3 * np.resize(middles, noise.shape)
    command = (
        f"--resident {{0}} --repeat {rounds} --carry {{1}}=_7 multiply {{1}} {{1}} then reduce _ --op sum --axis 1"
        " then addmm {0} {1} _ --alpha -2 --trans-b then index-reduce _ --op min --axis 1"
        " then index-add {2} _4 {0} then index-add {3} _4 1 then divide _5 _6"
    )

    def peer() -> np.ndarray:
        model = faiss.Kmeans(width, k, niter=rounds, max_points_per_centroid=points)
        model.train(x, init_centroids=x[:k])
        return model.centroids

    return job(command, [x, x[:k], np.zeros((k, width), "float32"), np.zeros((k, 1), "float32")], {"FAISS": peer})


def pagerank(pages: int, links: int, rounds: int) -> Work:
    """Links favour the first pages, so that the matrix's rows differ greatly in length."""
    targets = (pages * np.random.default_rng(0).power(1 / 3, pages * links)).astype("int32")
    sources = np.arange(pages, dtype="int32").repeat(links)
    matrix = sparse.csr_array((np.full(len(sources), 1 / links), (targets, sources)), (pages, pages))
    parts = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    in_torch, start = torch.sparse_csr_tensor(*parts, matrix.shape, check_invariants=True), np.ones(pages)

    def iterate(m: sparse.csr_array | torch.Tensor, rank: np.ndarray | torch.Tensor) -> np.ndarray | torch.Tensor:
        for _ in range(rounds):
            rank = m @ rank
            rank *= 0.85
            rank += 0.15
        return rank

    command = f"--resident {{0}} --repeat {rounds} --carry {{1}}=_1 addmm {{0}} {{1}} 0.15 --alpha 0.85"
    peers = {"SciPy": lambda: iterate(matrix, start), "PyTorch": lambda: iterate(in_torch, torch.from_numpy(start))}
    return job(command, [matrix, start], peers)


def regression(points: int, width: int, rounds: int) -> Work:
    """Logistic regression by gradient descent."""
    x, truth = normal("float32", (points, width), (width,))
    labels, start = (x @ truth > 0).astype("float32"), np.zeros_like(truth)
    command = (
        f"--resident {{0}} --resident {{1}} --repeat {rounds} --carry {{2}}=_4 addmm {{0}} {{2}} then sigmoid _"
        f" then subtract _ {{1}} then addmm _ {{0}} {{2}} --alpha {-1 / points}"
    )

    def peer() -> np.ndarray:
        weights = start
        for _ in range(rounds):
            weights = weights - (special.expit(x @ weights) - labels) @ x / points
        return weights

    return job(command, [x, labels, start], {"NumPy": peer})


def classifier(widths: tuple[int, ...], callers: int) -> Work:
    """A perceptron with ReLU and softmax. Each caller has one row, and the peer gets them all at once."""
    shapes = [shape for m, n in zip(widths, widths[1:], strict=False) for shape in ((m, n), (n,))]
    row, *parameters = normal("float32", (1, widths[0]), *shapes)
    parameters = [p / np.float32(len(p) ** 0.5) for p in parameters]
    layers = [f"addmm {'_' if i > 1 else '{0}'} {{{i}}} {{{i + 1}}}" for i in range(1, len(parameters), 2)]
    resident = "".join(f"--resident {{{i + 1}}} " for i in range(len(parameters)))
    rows, tensors = torch.from_numpy(row.repeat(callers, 0)), list(map(torch.from_numpy, parameters))

    def peer() -> torch.Tensor:
        x = rows
        for weight, bias in zip(tensors[::2], tensors[1::2], strict=True):
            x = torch.addmm(bias, x if x is rows else x.relu_(), weight)
        return x.softmax(-1)[:1]

    command = resident + " then maximum _ 0 then ".join(layers) + " then softmax _"
    return job(command, [row, *parameters], {"PyTorch": peer}, callers)


def attention(heads: int, length: int, width: int) -> Work:
    operands = normal("float32", *[(1, heads, length, width)] * 3)
    tensors = list(map(torch.from_numpy, operands))
    command = f"addmm {{0}} {{1}} --trans-b --alpha {width**-0.5} then softmax _ then addmm _ {{2}}"
    return job(command, operands, {"PyTorch": lambda: torch.nn.functional.scaled_dot_product_attention(*tensors)})
