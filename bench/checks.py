"""Answers against references of a wider type, within the bounds of docs/operations.md."""

import numpy as np
from scipy import sparse


class WrongAnswer(Exception):
    pass


def same_form(got: np.ndarray, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if (got.shape, got.dtype) != (shape, dtype):
        raise WrongAnswer(f"the result is {got.dtype} {got.shape}, not {dtype} {shape}")


def everywhere(right: np.ndarray, got: np.ndarray, want: np.ndarray) -> None:
    if not right.all():
        at = tuple(map(int, np.unravel_index(right.argmin(), right.shape)))
        raise WrongAnswer(f"element {at} is {got[at]}, not {want[at]}; {np.count_nonzero(~right)} of {right.size} are wrong")


def equal(got: np.ndarray, want: np.ndarray) -> None:
    same_form(got, want.shape, want.dtype)
    everywhere(got == want, got, want)


def equal_sparse(got: sparse.csr_array, want: sparse.csr_array) -> None:
    want.sort_indices()
    equal(got.indptr.astype(np.int64), want.indptr.astype(np.int64))
    equal(got.indices.astype(np.int64), want.indices.astype(np.int64))
    equal(got.data, want.data)


def product(got: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """A float64 product has no wider reference, but the reference's own error is far inside the bound."""
    want = a.astype(np.float64) @ b.astype(np.float64)
    same_form(got, want.shape, a.dtype)
    everywhere(abs(got - want) <= (len(b) + 2) * np.finfo(a.dtype).eps * (abs(a) @ abs(b)), got, want)


def exp(got: np.ndarray, x: np.ndarray) -> None:
    same_form(got, x.shape, x.dtype)
    want = np.exp(x.astype({"float32": "d", "float64": "g", "complex64": "D", "complex128": "G"}[x.dtype.name]))
    if np.iscomplexobj(x):
        bound = 6 * np.finfo(x.dtype).eps * abs(want)
    else:  # the correctly rounded value is itself up to half a unit away
        bound = {"float32": 2.5, "float64": 1.5}[x.dtype.name] * np.spacing(want.astype(x.dtype))
    everywhere(abs(got - want) <= bound, got, want)


def top(got: np.ndarray, queries: np.ndarray, base: np.ndarray, k: int) -> None:
    """Rows may change places only if their scores are within the product's bound of each other."""
    same_form(got, (len(queries), k), np.dtype(np.int64))
    if got.min() < 0 or got.max() >= len(base) or (np.diff(np.sort(got)) == 0).any():
        raise WrongAnswer("an index is repeated or out of range")
    wide = base.astype(np.float64)
    found, best = np.empty(got.shape), np.empty(got.shape)
    block = 64  # queries whose scores are held at once
    for start in range(0, len(queries), block):
        part = slice(start, start + block)
        scores = queries[part].astype(np.float64) @ wide.T
        found[part] = np.take_along_axis(scores, got[part], axis=1)
        best[part] = np.sort(np.partition(scores, -k)[:, -k:])[:, ::-1]
    magnitudes = np.einsum("qd,qkd->qk", abs(queries), abs(base[got]))
    everywhere(abs(found - best) <= 2 * (base.shape[1] + 2) * np.finfo(base.dtype).eps * magnitudes, found, best)


def close(got: np.ndarray, want: np.ndarray) -> None:
    """For a whole algorithm, whose roundings no single bound covers: half the type's digits of the greatest element."""
    same_form(got, want.shape, want.dtype)
    everywhere(abs(got - want) <= np.sqrt(np.finfo(want.dtype).eps) * abs(want).max(), got, want)


def gonum(got: np.ndarray, want: np.ndarray) -> None:
    """Shows that gonum did the same work. It does not promise linalgd's accuracy."""
    if not abs(got - want).max() <= np.sqrt(np.finfo(want.dtype).eps) * abs(want).max():
        raise WrongAnswer("gonum's result is far from linalgd's, which is right")
