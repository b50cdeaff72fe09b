"""Arrays against NumPy."""

import itertools
import operator
import pickle
import tracemalloc
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.special
from harness import Daemon
from numpy.random import Generator
from numpy.testing import assert_allclose, assert_array_equal

from linalgd import Array, Client, Error, Stats
from linalgd._protocol import _FILE, numpy_type
from linalgd._tables import FUNCTIONS, REDUCERS

TYPES = [numpy_type(number) for number in range(1, 16)]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def check(array: Array, want: Any, units: int = 0) -> None:
    """Compares the type, the shape and the elements, to within so many of the type's ε."""
    assert isinstance(array, Array)
    got, want = array.compute(), np.asarray(want)
    assert (array.dtype, array.shape) == (got.dtype, got.shape) == (want.dtype, want.shape)
    if units and want.dtype.kind not in "biu":
        assert_allclose(got.astype(complex), want.astype(complex), rtol=units * float(ml_dtypes.finfo(want.dtype).eps))
    else:
        assert_array_equal(got, want)


def test_an_expression_is_one_call(client: Client, daemon: Daemon, rng: Generator) -> None:
    x, w, b = (rng.standard_normal(shape, np.float32) for shape in [(5, 8), (8, 3), 3])
    resident, before = client.resident(w), daemon.calls()
    expression = (x @ resident + b).exp().sum(1)
    assert daemon.calls() == before
    check(expression, np.exp(x @ w + b).sum(1), 32)
    assert daemon.calls() == before + 1
    assert "addmm" in client.explain(expression)


def test_the_tables_and_the_methods_cover_the_protocol() -> None:
    names = {
        enum: {v.name.split("_", 1)[1].lower(): v.number for v in _FILE.enum_types_by_name[enum].values[1:]}
        for enum in ["Function", "Reducer"]
    }
    assert {name: row.number for name, row in FUNCTIONS.items()} | {"cast": 4} == names["Function"]
    assert {name: row.number for name, row in REDUCERS.items()} == names["Reducer"]
    steps = {field.name for field in _FILE.message_types_by_name["Step"].fields}
    assert {step for step in steps if not hasattr(Array, step)} == {
        "map",
        "reduce",
        "index_reduce_among",
        "permute",
        "slice",
        "concat",
    }


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_in_every_type(client: Client, name: str) -> None:
    reference = getattr(np, name, None) or getattr(scipy.special, {"sigmoid": "expit"}.get(name, name))
    count = getattr(reference, "nin", 3)
    for number, result in enumerate(FUNCTIONS[name].results):
        if result:
            operands = [np.array(values).astype(numpy_type(number)) for values in ([1, 2, 3], [[2], [1]], [4, 0, 1])][:count]
            if FUNCTIONS[name].conditions:
                operands[0] = np.array([True, False, True])
            want = reference(*operands).astype(numpy_type(result))
            if name != "where":
                check(getattr(client.array(operands[0]), name)(*operands[1:]), want, 8)
            if hasattr(np, name):
                check(reference(*operands[:-1], client.array(operands[-1])), want, 8)


@pytest.mark.parametrize("name", [*REDUCERS, "argmax", "argmin"])
def test_every_reduction(client: Client, rng: Generator, name: str) -> None:
    x = rng.integers(0, 5, (2, 3, 4))
    for dtype in TYPES:
        if dtype.kind != "c" or name in ("sum", "mean"):
            check(getattr(client.array(x.astype(dtype)), name)(1), getattr(np, name)(x.astype(dtype), 1), 2)
    for axis, keepdims in itertools.product([None, -1] + [(0, 2), ()] * (name in REDUCERS), [False, True]):
        check(getattr(np, name)(client.array(x), axis=axis, keepdims=keepdims), getattr(np, name)(x, axis, keepdims=keepdims), 2)
    check(getattr(client.array(2.5), name)(keepdims=True), getattr(np, name)(np.array(2.5), keepdims=True))


@pytest.mark.parametrize("apply", [operator.add, operator.truediv, operator.lt, np.maximum])
def test_mixed_types_give_numpys_result_or_an_error(client: Client, apply: Callable[..., Any]) -> None:
    arrays = [np.array([1, 100]).astype(dtype) for dtype in TYPES if dtype != BFLOAT16]
    others = [*arrays, True, 3, -1, 300, 0.1, 2j, np.float64(0.1), np.int8(3), np.float32(0.1), [1, 2]]
    cases, refused = [], set()
    for a, b in itertools.product(arrays, others):
        for order in (slice(None), slice(None, None, -1)):
            try:
                cases.append((apply(*(client.array(a), b)[order]), apply(*(a, b)[order])))
            except (TypeError, OverflowError):
                refused.add((a.dtype, b if type(b) in (int, complex) else np.asarray(b).dtype))
    for start in range(0, len(cases), 60):
        lazy, wanted = zip(*cases[start : start + 60], strict=True)
        for got, want in zip(client.run(*lazy), wanted, strict=True):
            assert got.dtype == want.dtype
            assert_allclose(got, want, rtol=1e-6 if want.dtype.kind == "c" else 0)
    for a, b in refused:
        kinds = a.kind + np.asarray(b if np.isscalar(b) else np.zeros(1, b)).dtype.kind
        assert "c" in kinds or kinds in ("bb", "ui", "iu") or apply is not operator.lt and b in (-1, 300), (a, b)


def test_numbers_that_no_type_holds_are_refused(client: Client) -> None:
    with pytest.raises(TypeError, match="no type holds both"):
        client.array([2**53 + 1]).equal(np.array([2**53], np.uint64))
    with pytest.raises(OverflowError):
        client.array(np.uint8([1])) + 300
    check(client.array([2**53 + 1]) == 2**53, [False])
    check(client.array(np.int8([4])).exp(), np.exp(np.int8([4])), 2)
    check(client.array([0, 1]).sigmoid(), scipy.special.expit([0, 1]), 8)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_integers_compare_with_numbers_of_any_size(client: Client, name: str) -> None:
    apply = getattr(operator, name)
    for dtype in (np.uint8, np.int64, np.uint64):
        least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
        x, numbers = np.array([least, greatest], dtype), [least - 1, least, greatest, greatest + 1, 10**400]
        assert_array_equal(client.run(*(apply(n, client.array(x)) for n in numbers)), [apply(n, x) for n in numbers])


@pytest.mark.parametrize("name", ["iadd", "isub", "imul", "itruediv", "ipow", "imatmul"])
def test_augmented_assignment_keeps_the_type(client: Client, name: str) -> None:
    apply, other = getattr(operator, name), np.array([[2, 1], [1, 3]])
    for dtype in ["f2", "f4"] + ["i1"] * (name in ("iadd", "isub", "imul")):
        a = np.array([[127, -128], [3, 4]], dtype)
        check(apply(client.array(a), other), apply(a.copy(), other), 4)


def test_bfloat16(client: Client) -> None:
    x = np.array([[1, 2], [3, 4]], BFLOAT16)
    check(client.array(x) @ x[::-1] * 0.5 + 1, np.array([[3.5, 5], [7.5, 11]], BFLOAT16))
    check(client.array(x) + np.float32(1), x + np.float32(1))
    check(client.array([1.5]).astype("bfloat16"), np.array([1.5], BFLOAT16))


def test_operators(client: Client) -> None:
    a, b = np.array([[1.0, -2], [3, 4]]), np.array([[2.0, 2], [1, 4]])
    for name in "add sub mul truediv pow matmul lt le gt ge eq ne".split():
        apply = getattr(operator, name)
        check(apply(client.array(a), b), apply(a, b), 4)
        check(apply(a, client.array(b)), apply(a, b), 4)
    for apply in (operator.and_, operator.or_, operator.xor):
        check(apply(client.array(a) > 1, b > 1), apply(a > 1, b > 1))
        check(apply(True, client.array(a) > 1), apply(True, a > 1))
    x = client.array(a)
    for lazy, want in [
        (-x, -a),
        (+x, a),
        (abs(x), abs(a)),
        (~(x > 1), a <= 1),
        (2**x, 2**a),
        (x.astype(int) ** 2, a.astype(int) ** 2),
    ]:
        check(lazy, want, 4)
    assert (float(x.sum()), int(x.max()), bool(x.min() < 0), complex(x[0, 0]), len(x)) == (6, 4, True, 1, 2)
    check(list(x)[1], a[1])
    check(client.array([-np.inf, 2]) ** 0.5, [np.nan, np.sqrt(2)])
    check(np.where(client.array([0, 1j, 1]), 1, 0), [0, 1, 1])


LAYOUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "packed": lambda x: x,
    "fortran": np.asfortranarray,
    "gaps": lambda x: x[::2, 1::3],
    "one column": lambda x: x[:, 1],
    "reversed": lambda x: x[::-1, ::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "big-endian fortran": lambda x: x.T.astype(">c8"),
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1),
    "no axes": lambda x: x[1, 1, ...],
    "empty": lambda x: x[:0],
    "empty with gaps": lambda x: x[::2, :0].astype(">f4"),
    "permuted": lambda x: x.reshape(2, -1, 3).transpose(1, 0, 2),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(client: Client, rng: Generator, layout: str) -> None:
    for shape in [(4, 6), (1000, 600)]:  # inline, and in several chunks
        x = LAYOUTS[layout](rng.standard_normal(shape, np.float32))
        for array in (client.array(x), client.resident(x), client.resident(x, copy=False)):
            check(-array, -x)
        check(array.T, x.T.astype(x.dtype.newbyteorder("=")))


def test_arrays_travel_without_a_whole_copy(client: Client) -> None:
    x = np.ones((2000, 4000), np.float32)
    for view in (x, x.T, x[:, ::2], x.view(">i4")):
        tracemalloc.start()
        result = (-client.array(view)).compute()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < result.nbytes + x.nbytes // 4
        assert result.flags.writeable and result.flags.aligned


def test_an_input_travels_once_and_is_read_by_each_call(client: Client) -> None:
    x, stats = np.ones((300, 300)), Stats()
    expression = client.array(x).T * x + x
    assert expression.compute(stats=stats)[0, 0] == 2
    assert (stats.bytes_sent, stats.bytes_received, stats.attempts, stats.device) == (x.nbytes, x.nbytes, 1, "cpu")
    x[0, 0] = 3
    assert expression.compute()[0, 0] == 12

    # What had to be converted is a copy, and so not the same input the second time.
    for value in ([[1.0]], sp.lil_array([[1.0]])):
        before = client.array(value)
        (value[0] if isinstance(value, list) else value.data[0])[0] = 5.0
        check(before @ [1.0] + client.array(value) @ [1.0], [6.0])


def test_results_may_be_inputs_transposes_and_repeats(client: Client) -> None:
    a = np.arange(30_000.0).reshape(100, 300)
    x = client.array(a)
    y = x + 1
    for got, want in zip(client.run(y, x, y.T, x[:0], y, y.sum()), [a + 1, a, a.T + 1, a[:0], a + 1, (a + 1).sum()], strict=True):
        assert_array_equal(got, want, strict=True)
    check(pickle.loads(pickle.dumps(y)), a + 1)
    for value in (a.T, sp.csr_array(a)):
        held = client.resident(value)
        assert len(pickle.dumps(held)) < 1.6 * a.nbytes
        check(pickle.loads(pickle.dumps(held)) + 0.0, a.T if value.shape != a.shape else a)


def test_products(client: Client, rng: Generator) -> None:
    shapes = [((3,), (3,)), ((2, 3), (3,)), ((3,), (5, 3, 2)), ((4, 1, 2, 3), (5, 3, 2)), ((2, 0), (0, 3)), ((0, 2), (2, 3))]
    for left, right in shapes:
        a, b = rng.integers(-4, 5, left), rng.integers(-4, 5, right).astype(np.float32)
        check(client.array(a) @ b, a @ b)
    a = rng.integers(-4, 5, (2, 3, 3)) + 1j
    check(np.dot(a[0], client.array(a[1])), a[0] @ a[1])
    check(client.array(a).addmm(client.array(a).mT, plus=2, alpha=3, beta=-1), 3 * a @ a.mT - 2)


def test_indexing(client: Client, rng: Generator) -> None:
    a = np.arange(60).reshape(3, 4, 5)
    x, ends = client.array(a), [None, -9, -2, 0, 1, 3, 9]
    for _ in range(150):
        items = [slice(*rng.choice(ends, 2), rng.choice([None, 2, -1, -3])) for _ in range(3)] + [-1, np.uint8(2), None]
        key = tuple(items[i] for i in rng.choice(6, rng.integers(4)))
        check(x[key], a[key])
    for key in [
        np.s_[..., 1],
        np.s_[None, ..., None],
        np.s_[:, [[0, 3], [1, 1]], ::2],
        np.s_[None, np.uint8([2])],
        [],
        np.s_[:: -(10**30)],
    ]:
        check(x[key], a[key])
    check(x[x[:, 0, 0].argmax(keepdims=True)], a[[2]])


def test_shapes_and_indices(client: Client) -> None:
    a = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    x = client.array(a)
    check(np.reshape(x.T, (-1, 6)), a.T.reshape(-1, 6))
    check(np.transpose(x, (1, -1, 0)), a.transpose(1, 2, 0))
    check(np.concatenate([x, a[:, :1].astype(int), x], axis=1), np.concatenate([a, a[:, :1].astype(int), a], 1))
    check(np.take(x, [5, 0]), a.take([5, 0]))
    check(x[0, 0].take([1, -1, 9], 0, fill=np.nan), np.float32([1, np.nan, np.nan]))
    check(client.array([1, 2, 3]).index_add([2, 2, 0], [10, 20, 30]), [31, 2, 33])
    check(np.where(x, 1.5, x), np.where(a, 1.5, a))
    check(np.where(x > 3, 1, 0), np.where(a > 3, 1, 0))
    check(x.softmax(1), scipy.special.softmax(a, 1), 96)


def test_index_reduce(client: Client) -> None:
    x = client.array([[1, -7, np.nan, 3], [2, 2, 0, -1]])
    indices, values = x.index_reduce("absmax", 1, top=2, skip_nan=True, int32_indices=True)
    check(indices, np.int32([[1, 3], [0, 1]]))
    check(values * 2, [[-14.0, 6], [4, 4]])
    check(x.index_reduce("min", 1, among=(x > 2))[0], [3, -1])
    check(x.index_reduce("max", (), among=(x > 2))[0], np.where(np.asarray(x) > 2, 0, -1))
    check(x.index_reduce("last", 1, where="abs-gt", against=1.5, keepdims=True)[0], [[3], [1]])
    check(x.index_reduce("first", where="near", against=2.9, eps=0.2)[0], 3)
    large = client.array(np.uint64([2**64 - 2, 2**64 - 1]))
    for against in (2**64 - 1, np.array(2**64 - 1), large.max()):
        check(large.index_reduce("first", where="eq", against=against)[0], 1)


def test_the_rest_of_numpy_computes_the_array(client: Client) -> None:
    a = np.array([3.0, 1, 2])
    x, total = client.array(a), np.ones(3)
    total += x
    pairs = [(total, a + 1), (np.sin(x), np.sin(a)), (np.sort(x), [1, 2, 3]), (np.stack([x, a]), [a, a]), (np.add.reduce(x), 6)]
    for got, want in [*pairs, (np.sum(x, where=a > 1), 5), (np.concatenate([x, x], None), [*a, *a])]:
        assert_array_equal(got, want)
    for change in (lambda: np.copyto(x, 0), lambda: np.exp(a, out=x)):
        with pytest.raises(ValueError, match="read-only"):
            change()


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, sp.coo_array, sp.dia_array, sp.lil_array, sp.bsr_array])
def test_sparse_operands(client: Client, rng: Generator, form: Callable[..., Any]) -> None:
    a, v = rng.integers(0, 9, (6, 4)) * (rng.random((6, 4)) < 0.4), rng.integers(0, 9, (4, 2)).astype(float)
    check(client.array(form(a)) @ v, a @ v)
    check(client.array(v.T) @ form(a.T), v.T @ a.T)
    check(v.T @ client.resident(form(a * 1.0)).T, v.T @ a.T)
    check(client.array(a) - form(2 * a), -a)
    total = (client.array(form(a)) + form(a[::-1])).compute()
    assert isinstance(total, sp.csr_array)
    assert_array_equal(total.toarray(), a + a[::-1], strict=True)
    assert_array_equal(form(a) @ client.array(v), a @ v)


def test_unsorted_and_repeated_entries_are_added_and_left_as_they_are(client: Client, rng: Generator) -> None:
    for n in (0, 5, 100_000):
        columns, values = rng.integers(0, 50, 2 * n, np.int32), rng.integers(1, 9, 2 * n).astype(float)
        m = sp.csr_array((values, columns.copy(), np.int32([0, n, n, 2 * n])), (3, 50))
        want = np.zeros((3, 50))
        np.add.at(want, (np.repeat([0, 2], n), columns), values)
        check(client.resident(m) @ np.eye(50), want)
        assert_array_equal((client.array(m) + m).compute().toarray(), 2 * want)
        check(client.array(m) @ np.eye(50, dtype=complex), want + 0j)
        assert_array_equal(m.indices, columns)


def test_loops(client: Client) -> None:
    a, start, stats = client.resident([[2.0, 1], [1, 3]]), np.ones(2), Stats()
    x = client.array(start)
    y = a @ x
    following = y / (y @ y).sqrt()
    vector = following.compute(repeat=1000, carry={x: following}, until=abs(following - x).max() < 1e-12, stats=stats)
    assert_allclose(vector, abs(np.linalg.eigh(np.asarray(a))[1][:, 1]))
    assert 5 < stats.rounds < 100

    # Variables with one start are distinct, from each other and from the start.
    for make in (client.array, client.resident):
        p, q = make(start), make(start)
        assert_array_equal(client.run(p + q + make(start), repeat=6, carry={p: q, q: p + q})[0], [22, 22])


ESCAPES: list[Callable[[Array], Any]] = [
    np.linalg.norm,
    np.sin,
    lambda y: float(y.sum()),
    lambda y: sp.eye_array(2) @ y,
    lambda y: np.stack([y, y])[0],
]


@pytest.mark.parametrize("escape", ESCAPES)
def test_a_loop_refuses_a_value_that_was_computed_from_its_variable(client: Client, escape: Callable[[Array], Any]) -> None:
    x, fixed = client.array(np.ones(2)), client.array(np.ones(2))
    following = x + escape(fixed * 2) + x.compute() + np.zeros_like(x)
    check(client.array(following.compute(repeat=3, carry={x: following})), 4 + 3 * escape(np.full(2, 2.0)) + np.zeros(2), 8)
    following = x + escape(x * 2)
    with pytest.raises(ValueError, match="would not change from round to round"):
        following.compute(repeat=3, carry={x: following})


def test_the_longest_chain(client: Client) -> None:
    x = client.array(0)
    for _ in range(256):
        x = x + 1
    assert client.run(x, x)[0] == 256
    for _ in range(5000):
        x = x + 1
    with pytest.raises(ValueError, match="more than 256 steps"):
        x.compute()


MISTAKES: list[tuple[Callable[[Client, Array], object], type[Exception], str]] = [
    (lambda c, x: x @ x, ValueError, "inner sizes differ"),
    (lambda c, x: x @ 2, ValueError, "vector or a matrix"),
    (lambda c, x: x + x.T, ValueError, "broadcast"),
    (lambda c, x: x.astype(int) @ x.astype(int).T, TypeError, "no product of int64"),
    (lambda c, x: x.astype(int) ** 3, TypeError, "no pow for int64"),
    (lambda c, x: x.astype(int) & 1, TypeError, "bool only"),
    (lambda c, x: x * np.ones((2, 3)).view(np.matrix), TypeError, "use @ or multiply"),
    (lambda c, x: np.ones((2, 3)).view(np.matrix) * x, TypeError, "means a matrix product"),
    (lambda c, x: operator.iadd(x.astype(int), 0.5), TypeError, "the place of int64"),
    (lambda c, x: operator.iadd(x[0], x), ValueError, "gives the shape"),
    (lambda c, x: x.addmm(x.T, alpha=np.complex64(1j)), TypeError, "must be a real number"),
    (lambda c, x: (x * 1j).astype(float), TypeError, "imaginary part"),
    (lambda c, x: x.sum(2), ValueError, "axis 2"),
    (lambda c, x: x.reshape(4, -1), ValueError, "do not fill"),
    (lambda c, x: x.transpose(0), ValueError, "2 axes"),
    (lambda c, x: np.concatenate([x, x.T]), ValueError, "only along axis 0"),
    (lambda c, x: x[2], IndexError, "index 2"),
    (lambda c, x: x[0, 0, 0], IndexError, "too many"),
    (lambda c, x: x[[0], [1]], IndexError, "two steps"),
    (lambda c, x: x[x > 0], TypeError, "not bool"),
    (lambda c, x: x[[-1]].compute(), Error, "INDICES holds -1"),
    (lambda c, x: x[:0].max().compute(), Error, "empty slice"),
    (lambda c, x: x.index_reduce("most"), ValueError, "not one of max"),
    (lambda c, x: x.index_reduce("max", top=0), ValueError, "at least 1"),
    (lambda c, x: bool(x), ValueError, "ambiguous"),
    (lambda c, x: x + "1", TypeError, "no type"),
    (lambda c, x: c.array(np.ones(1, np.longdouble)), TypeError, "no type"),
    (lambda c, x: c.array(np.ma.array([1], mask=[True])), TypeError, "mask"),
    (lambda c, x: c.array(np.ones((1,) * 17)), ValueError, "limit is 16"),
    (lambda c, x: c.array(sp.eye(2)) @ sp.eye(2), TypeError, "both factors are sparse"),
    (lambda c, x: c.resident(sp.eye(2, dtype="f")) @ x, TypeError, "cannot become float64"),
    (lambda c, x: c.array(sp.eye(2)).astype(int), TypeError, "SciPy's astype"),
    (lambda c, x: c.array(sp.eye(2)).compute(), TypeError, "only as a sum"),
    (lambda c, x: c.array(sp.eye(2)).exp().compute(), Error, "sparse"),
    (lambda c, x: c.run(), ValueError, "no result"),
    (lambda c, x: c.run(np.ones(1)), TypeError, "not ndarray"),
    (lambda c, x: c.run(x, carry={x: x}), ValueError, "need repeat"),
    (lambda c, x: c.run(x, repeat=2, carry={x + 1: x}), ValueError, "only an input"),
    (lambda c, x: c.run(x, repeat=2, carry={c.array(1): x}), ValueError, "no step reads"),
    (lambda c, x: c.run(x, repeat=0), Error, "round"),
    (lambda c, x: c.run(x, timeout=0), ValueError, "above 0"),
    (lambda c, x: c.warm(x), ValueError, "from resident"),
]


@pytest.mark.parametrize(("mistake", "kind", "text"), MISTAKES, ids=[text for *_, text in MISTAKES])
def test_mistakes(client: Client, mistake: Callable[[Client, Array], object], kind: type[Exception], text: str) -> None:
    with pytest.raises(kind, match=text):
        mistake(client, client.array(np.ones((2, 3))))
