"""Every metric as a search for the greatest product. A manifest has the digests of these bits, so they must stay Go's."""

import dataclasses
import math

import numpy as np

from .._protocol import DType, NDArray

METRICS = ("dot", "cosine", "l2")
MAX_WIDTH = 1 << 16
MAX_LENGTH = 1e18  # of a vector or a query, so that every score fits float32

FLOAT32 = np.dtype(np.float32)


def dots(a: NDArray, b: NDArray) -> NDArray:
    """Returns the product of each pair of rows in float64, summed from left to right."""
    terms = np.multiply(a, b, dtype=np.float64)
    sums: NDArray = np.cumsum(terms, axis=-1, out=terms)[..., -1] + 0.0
    return sums


def normalise(x: NDArray) -> tuple[NDArray, NDArray]:
    """Returns float32 rows scaled to length 1, unless they are zero, and the lengths that they had."""
    lengths = np.sqrt(dots(x, x))
    return (x * (1 / np.where(lengths > 0, lengths, 1))[:, None]).astype(FLOAT32), lengths


def checked_lengths(x: NDArray, what: str, first: int = 0) -> NDArray:
    """Returns the length of each row, of which the first has the given number."""
    lengths: NDArray = np.sqrt(np.einsum("ij,ij->i", x, x, dtype=np.float64))
    for row in np.flatnonzero(~(lengths <= MAX_LENGTH)):
        raise ValueError(
            f"{what} {first + row} is {'longer than 1e18' if np.isfinite(lengths[row]) else 'not finite in float32'}"
        )
    return lengths


@dataclasses.dataclass(frozen=True)
class Probe:
    """A query, and what is known of the form in which replicas get it."""

    query: NDArray
    length: float  # from the centre for l2, and from the origin otherwise
    moved: float  # the distance by which rounding to 16 bits moved it, at length 1


@dataclasses.dataclass(frozen=True)
class Space:
    """Replicas hold a matrix whose row for a vector x is x for dot, x / ‖x‖ for cosine, and x − centre for l2.

    Beside that of l2 is a bias of −‖x − centre‖² / 2.
    """

    metric: str
    width: int
    dtype: DType  # of the stored vectors
    centre: NDArray
    max_length: float  # of a vector, for dot

    @property
    def matrix_type(self) -> DType:
        return FLOAT32 if self.metric == "l2" else self.dtype

    @property
    def rescores(self) -> bool:
        """Whether replicas only nominate rows. A 16-bit product is too coarse to rank by, and so is a small distance."""
        return self.metric == "l2" or self.dtype != FLOAT32

    @property
    def alpha(self) -> float:
        """Scales a 16-bit product to under 1, so that it cannot overflow."""
        return math.ldexp(1, -math.frexp(self._longest)[1]) if self.metric == "dot" and self.rescores else 1

    @property
    def _longest(self) -> float:
        return max(self.max_length, 2.0**-60) if self.metric == "dot" else 1

    def matrix(self, vectors: NDArray) -> NDArray:
        if self.metric == "dot":
            return vectors
        x = vectors.astype(FLOAT32, copy=False)
        return x - self.centre if self.metric == "l2" else normalise(x)[0].astype(self.dtype, copy=False)

    def probes(self, queries: NDArray) -> tuple[list[Probe], NDArray]:
        """Returns the queries' probes, and the matrix that replicas get."""
        moved = np.zeros(len(queries))
        if self.metric == "l2" or self.metric == "dot" and not self.rescores:
            sent = self.matrix(queries)
            lengths = np.sqrt(dots(sent, sent))
        else:
            unit, lengths = normalise(queries)
            sent = unit.astype(self.dtype)
            moved = np.linalg.norm(unit - sent.astype(np.float64), axis=1)
        return list(map(Probe, queries, lengths.tolist(), moved.tolist())), sent

    def gains(self, probe: Probe, vectors: NDArray) -> NDArray:
        """Returns the vectors' scores in float64, negated for l2 so that greater is better."""
        x = vectors.astype(np.float64)
        if self.metric == "l2":
            x -= probe.query
            return -dots(x, x)
        products = dots(x, probe.query)
        if self.metric == "cosine":
            np.divide(products, probe.length * np.sqrt(dots(x, x)), out=products, where=products != 0)
        return products

    def rules_out(self, probe: Probe, score: float, kth: float) -> bool:
        """Reports whether no row to which a replica gave at most this score can gain more than kth.

        It allows for the most that a product may be wrong by, and for each rounding of its operands and its result.
        """
        relative, length = (self.width + 8) * 2.0**-23, probe.length
        if score == -math.inf:
            return True
        if self.metric == "l2":
            # The score is q·x − ‖x‖²/2 about the centre, and a nearer row lies within reach of it.
            reach = length + math.sqrt(-kth)
            slack = relative * (length * reach + reach * reach / 2) + 2.0**-22 * length * length + self.width * 2.0**-126
            return kth == 0 or 2 * (score + slack) - length * length <= kth
        if length == 0:  # every score is exactly 0
            return True
        unit = 2.0**-11 if self.dtype == np.float16 else 2.0**-8
        # 2^−24 is the step between float16's subnormal numbers, and 1.01 covers products of errors.
        product = (score + 1.01 * unit * abs(score) + 2.0**-24) / self.alpha + 1.01 * self._longest * (probe.moved + relative)
        if self.metric == "cosine":
            return product + unit + math.sqrt(self.width) * 2.0**-24 <= kth
        return product * length <= kth
