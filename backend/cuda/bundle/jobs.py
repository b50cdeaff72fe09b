"""The work that compare.py times: each job as linalgctl's words, and as PyTorch does it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor

TYPES = {torch.float32: "float32", torch.float64: "float64", torch.bfloat16: "bfloat16"}
ARGMAX = " then index-reduce _ --op max"
TOP = 10


@dataclass
class Job:
    name: str
    words: str  # in which {0}, {1}... are the operands
    operands: list[Tensor]
    peer: Callable[..., Tensor]  # the result, or the rows that the last step chooses from
    top: int = 0  # the indices that the last step takes from each row
    label: str = ""  # in the daemon's metrics, of the step whose kernel is timed; all steps if empty
    kernel_target: float = 0
    call_target: float = 0
    passes: int = 0  # over memory of the first operand's size, if memory bounds the kernel
    callers: int = 1  # PyTorch gets as many copies of the first operand at once
    sent: list[int] = field(default_factory=list)  # the operands that travel with each call


@dataclass
class Maker:
    """Makes random operands, whose long sides are cut by shrink."""

    device: str
    shrink: int
    streamed_bytes: int  # of an operand that is far past any card's cache, and long beside a launch

    def normal(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.randn(shape, device=self.device, dtype=dtype)

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(shape, device=self.device, dtype=dtype)

    def long(self, side: int) -> int:
        return max(side // self.shrink, 2 * TOP)


def flat(f: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: f(*operands).view(1, -1)


def steps(make: Maker) -> Iterator[Job]:
    side = make.long(8192)
    for dtype, name in TYPES.items():
        abc = [make.normal(side, side, dtype=dtype) for _ in range(3)]
        x, y = (make.normal(make.streamed_bytes // dtype.itemsize // side, side, dtype=dtype) for _ in range(2))
        product = flat(lambda a, b, c: torch.addmm(c, a, b))
        yield Job(f"addmm {name}", "addmm {0} {1} {2}" + ARGMAX, abc, product, 1, "addmm", 0.98)
        yield Job(f"add {name}", "add {0} {1}" + ARGMAX, [x, y], flat(torch.add), 1, "add", 0.95, passes=3)
        yield Job(f"exp {name}", "exp {0}" + ARGMAX, [x], flat(torch.exp), 1, "exp", 0.95, passes=2)
        if dtype == torch.float32:
            yield from reductions(x)
            yield from chains(make, x)
    heads = [make.normal(make.long(256), 512 // min(make.shrink, 16), 512 // min(make.shrink, 16)) for _ in range(2)]
    yield Job("batched addmm float32", "addmm {0} {1}" + ARGMAX, heads, flat(torch.matmul), 1, kernel_target=0.98)


def reductions(x: Tensor) -> Iterator[Job]:
    for axis, name in enumerate(("columns", "rows")):
        along, rows = f" --axis {axis}", (torch.t, torch.detach)[axis]
        yield Job(f"argmax of {name}", "index-reduce {0} --op max" + along, [x], rows, 1, "", 0.95, passes=1)
        total = (lambda x: x.sum(0), lambda x: x.sum(1))[axis]
        yield Job(f"sum of {name}", "reduce {0} --op sum" + along, [x], total, 0, "", 0.95, passes=1)


def chains(make: Maker, x: Tensor) -> Iterator[Job]:
    def density(x: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        return (x - mean).div_(spread).square_().mul_(-0.5).exp_().sum(1)

    words = "subtract {0} {1} then divide _ {2} then multiply _ _ then multiply _ -0.5 then exp _"
    operands = [x, make.normal(x.shape[1]), 1 + make.normal(x.shape[1]).abs()]
    yield Job("five steps and a sum", words + " then reduce _ --op sum --axis 1", operands, density, 0, "", 2, 2, 1)
    words = "multiply {0} 1.702 then sigmoid _ then multiply _ {0}" + ARGMAX
    yield Job("three steps", words, [x], flat(lambda x: (1.702 * x).sigmoid_().mul_(x)), 1, "map", 2, passes=2)


def searches(make: Maker) -> Iterator[Job]:
    for callers in (1, 64):  # what a call costs before it does any work
        name, words = f"argmax of 16 elements, {callers} × 1", "index-reduce {0} --op max --axis 1"
        yield Job(name, words, [make.normal(1, 16)], torch.detach, 1, callers=callers)
    search = "addmm {0} {1} --trans-b" + ARGMAX + f" --axis 1 --top {TOP}"

    def scores(queries: Tensor, base: Tensor) -> Tensor:
        return queries @ base.T

    def filtered(queries: Tensor, base: Tensor, tags: Tensor) -> Tensor:
        return scores(queries, base).masked_fill_(tags != 3, -torch.inf)

    for rows in (200_000, 2_000_000):
        base = make.normal(make.long(rows), 256 // min(make.shrink, 16))
        for callers, queries in ((1, 1), (64, 1), (1, make.long(1024))):
            name, operands = f"search of {rows:,}, {callers} × {queries}", [make.normal(queries, base.shape[1]), base]
            yield Job(name, search, operands, scores, TOP, call_target=1, callers=callers, sent=[0])
    tags = torch.randint(10, (len(base),), device=make.device, dtype=torch.int32)
    for callers in (1, 64):
        name, operands = f"filtered search of {rows:,}, {callers} × 1", [make.normal(1, base.shape[1]), base, tags]
        words = "equal {2} 3 then " + search + " --among _1"
        yield Job(name, words, operands, filtered, TOP, call_target=1, callers=callers, sent=[0])


def classifier(make: Maker) -> Job:
    widths = [make.long(n) for n in (1024, 4096, 4096)] + [100]
    operands = [make.normal(1, widths[0])]
    layers: list[str] = []
    for m, n in pairwise(widths):
        layers.append(f"addmm {'_' if layers else '{0}'} {{{len(operands)}}} {{{len(operands) + 1}}}")
        operands += [make.normal(m, n) / m**0.5, make.normal(n)]

    def peer(h: Tensor, *weights: Tensor) -> Tensor:
        for i in range(0, len(weights), 2):
            h = torch.addmm(weights[i + 1], h.relu_() if i else h, weights[i])
        return h.softmax(1)

    words = " then maximum _ 0 then ".join(layers) + " then softmax _"
    return Job("classifier, 64 × 1", words, operands, peer, callers=64, sent=[0])


def attention(make: Maker) -> Job:
    def peer(*qkv: Tensor) -> Tensor:
        return torch.nn.functional.scaled_dot_product_attention(*qkv).amax(2)

    words = "addmm {0} {1} --trans-b --alpha 0.125 then softmax _ then addmm _ {2} then reduce _ --op max --axis 2"
    return Job("attention, 8 heads of 4,096 × 64", words, [make.normal(1, 8, make.long(4096), 64) for _ in "qkv"], peer)


def kmeans(make: Maker) -> Job:
    n, k, width, rounds = make.long(1 << 20), make.long(256), 64, 10
    points = (3 * make.normal(k, width)).repeat(n // k, 1)
    points += make.normal(*points.shape)

    def peer(x: Tensor, centres: Tensor, sums: Tensor, counts: Tensor) -> Tensor:
        ones = torch.ones_like(x[:, :1])
        for _ in range(rounds):
            nearest = torch.addmm(centres.square().sum(1), x, centres.T, alpha=-2).argmin(1)
            centres = sums.index_add(0, nearest, x) / counts.index_add(0, nearest, ones)
        return centres

    words = (
        f"--repeat {rounds} --carry {{1}}=_7 multiply {{1}} {{1}} then reduce _ --op sum --axis 1"
        " then addmm {0} {1} _ --alpha -2 --trans-b then index-reduce _ --op min --axis 1"
        " then index-add {2} _4 {0} then index-add {3} _4 1 then divide _5 _6"
    )
    operands = [points, points[:k].clone(), make.zeros(k, width), make.zeros(k, 1)]
    return Job(f"k-means, {rounds} rounds", words, operands, peer, sent=[1])


def pagerank(make: Maker) -> Job:
    n, links, rounds = make.long(1 << 20), 16, 50
    sources = torch.arange(n * links, device=make.device) // links
    targets = (n * torch.rand(n * links, device=make.device, dtype=torch.float64) ** 3).long()  # a few pages get most
    shares = torch.full((n * links,), 1 / links, device=make.device, dtype=torch.float64)
    matrix = torch.sparse_coo_tensor(torch.stack([targets, sources]), shares, (n, n)).to_sparse_csr()

    def peer(m: Tensor, ranks: Tensor) -> Tensor:
        for _ in range(rounds):
            ranks = (m @ ranks).mul_(0.85).add_(0.15)
        return ranks

    words = f"--repeat {rounds} --carry {{1}}=_1 addmm {{0}} {{1}} 0.15 --alpha 0.85"
    return Job(f"PageRank, {rounds} rounds", words, [matrix, 1 + make.zeros(n, dtype=torch.float64)], peer, sent=[1])


def regression(make: Maker) -> Job:
    n, width, rounds = make.long(1 << 19), 128, 50
    points = make.normal(n, width)

    def peer(x: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        for _ in range(rounds):
            weights = torch.addmv(weights, x.T, (x @ weights).sigmoid_().sub_(labels), alpha=-1 / n)
        return weights

    words = (
        f"--repeat {rounds} --carry {{2}}=_4 addmm {{0}} {{2}} then sigmoid _ then subtract _ {{1}}"
        f" then addmm {{0}} _ {{2}} --trans-a --alpha {-1 / n}"
    )
    operands = [points, (points @ make.normal(width) > 0).float(), make.zeros(width)]
    return Job(f"logistic regression, {rounds} rounds", words, operands, peer, sent=[2])


def every_job(make: Maker) -> list[Job]:
    return [*steps(make), *searches(make), *(job(make) for job in (classifier, attention, kmeans, pagerank, regression))]
