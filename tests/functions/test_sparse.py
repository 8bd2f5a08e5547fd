"""Sparse matrices and their solvers, against SciPy."""

import operator
import pickle

import numpy as np
import pytest

import cltensor as ct
from cltensor.scipy import sparse
from cltensor.scipy.sparse import _product, linalg
from support import (
    DEFAULT_FLOAT,
    FAITHFUL_LAYOUTS,
    HAS_DOUBLE,
    assert_close,
    assert_equal,
    counting,
    pair,
    sample,
)

theirs = pytest.importorskip("scipy.sparse")
their_linalg = pytest.importorskip("scipy.sparse.linalg")

CLASSES = [f"{format}_{kind}" for format in ("csr", "csc", "coo") for kind in ("array", "matrix")]
RTOL = 1e-9 if HAS_DOUBLE else 1e-4


def entries(shape=(7, 5), count=20, dtype=DEFAULT_FLOAT, seed=0):
    """In no order, and some share a place."""
    rng = np.random.default_rng(seed)
    return sample(count, dtype, seed), tuple(rng.integers(0, n, count) for n in shape)


def both(name="csr_array", shape=(7, 5), **options):
    given = entries(shape, **options)
    return (getattr(module, name)(given, shape) for module in (sparse, theirs))


def assert_same(ours, expected, message=""):
    if not theirs.issparse(expected):
        assert_close(ours, np.asarray(expected), message, ulps=256)
        return
    assert (type(ours).__name__, ours.nnz) == (type(expected).__name__, expected.nnz), message
    assert_close(ours.toarray(), expected.toarray(), message, ulps=64)


@pytest.mark.parametrize("name", CLASSES)
def test_every_form_of_argument(name):
    a, expected = both(name)
    dense, kind, their_kind = expected.toarray(), getattr(sparse, name), getattr(theirs, name)
    forms = [dense, dense.tolist(), dense[:0], (3, 4), (0, 0), entries()]
    forms += [expected.asformat(format) for format in ("csr", "csc", "coo", "lil")]
    if a.format != "coo":
        forms += [(expected.data, expected.indices, expected.indptr)]
        assert_equal(a.indices, expected.indices.astype("int32"))
        assert_equal(a.indptr, expected.indptr.astype("int32"))
    for form in forms:
        assert_same(kind(form), their_kind(form), form)
    assert_same(kind(ct.asarray(dense), dtype="float32"), their_kind(dense, dtype="float32"))
    assert_same(a, a.get())
    assert_same(pickle.loads(pickle.dumps(a)), expected)
    assert (sparse.issparse(a), sparse.isspmatrix(a)) == (True, name.endswith("matrix"))


EXPRESSIONS = """
    a.T; a.tocsr(); a.tocsc(); a.tocoo(); a.T.tocsr(); -a; abs(a); a.power(2); a.conj(); a.real
    a * 2; 2.5 * a; a + b; a - b; a - a; a + 0; a + d; d - a; a.multiply(b); a.multiply(d)
    a.multiply(d[0]); a.multiply(d[:, :1]); a @ b.T; a @ d.T; a @ d[0]; d.T @ a; d[:, 0] @ a
    a.dot(d[0]); a.sum(); a.sum(0); a.sum(-1); a.mean(); a.mean(1); a.diagonal(); a.diagonal(-3)
    a.diagonal(9); a.trace(1); a.astype('float32'); m.kron(a, b, 'csr'); a @ m.csr_array((5, 2))
    m.csr_array((2, 7)) @ d; a.multiply(m.csr_array(a.shape)); (a @ b.T) ** 3
"""


@pytest.mark.parametrize("name", ["csr_array", "csc_matrix", "coo_array"])
def test_arithmetic(name):
    (a, their_a), (b, their_b) = both(name), both(name, seed=1)
    their_d, d = pair(sample((7, 5), DEFAULT_FLOAT))
    star = "a * b.T; a * d[0]; d.T * a" if name.endswith("matrix") else "a * b; a * d; d * a"
    # SciPy widens float32 to divide it, and on the way merges the entries that share a place.
    quotient = "a / 4" if HAS_DOUBLE else "a.tocsr() / 4"
    for code in f"{EXPRESSIONS.strip()}\n{star}\n{quotient}".replace("\n", ";").split(";"):
        expected = eval(code.strip(), dict(a=their_a.copy(), b=their_b, d=their_d, m=theirs))
        assert_same(eval(code.strip(), dict(a=a, b=b, d=d, m=sparse)), expected, code)
    assert_same(their_d.T @ a, their_d.T @ their_a)
    assert_same(a + their_b, their_a + their_b)


def test_an_elementwise_product_keeps_nan_where_only_one_entry_is_stored():
    first, second = np.float32([[np.inf, np.nan, 0, 2, np.inf]]), np.float32([[0, 0, np.inf, 3, 2]])
    ours, expected = (m.csr_array(first).multiply(m.csr_array(second)) for m in (sparse, theirs))
    assert_same(ours, expected)


@pytest.mark.parametrize("code", ["a - b", "a - c", "c - a", "a + b", "a.multiply(b)"])
def test_booleans_that_share_places(code):
    operands = both("coo_array", dtype=bool), both(dtype=bool, seed=1), both(dtype="int8", seed=2)
    ours, expected = (dict(zip("abc", each, strict=True)) for each in zip(*operands, strict=True))
    assert_same(eval(code, ours), eval(code, expected))


def uneven(dtype):
    """Rows from empty to hundreds of entries, unsorted and with duplicates."""
    rng = np.random.default_rng(0)
    lengths = rng.permutation([*rng.integers(0, 4, 90), 9, 10, 11, 17, 40, 333])
    indptr = np.concatenate([[0], lengths.cumsum()])
    return sample(indptr[-1], dtype), rng.integers(0, 50, indptr[-1]), indptr


@pytest.mark.parametrize(
    "dtype",
    [pytest.param("float32", marks=pytest.mark.quick), "bool", "int8", "complex64", DEFAULT_FLOAT],
)
def test_products_with_uneven_rows(dtype):
    a, expected = (module.csr_array(uneven(dtype), (96, 50)) for module in (sparse, theirs))
    for layout in FAITHFUL_LAYOUTS:
        for shape in (50,), (50, 3):
            array, tensor = pair(sample(shape, dtype), layout)
            assert_same(a @ tensor, expected @ array, layout)
    assert_same(sample(96, dtype) @ a, sample(96, dtype) @ expected)


def test_only_stored_entries_meet_an_infinity():
    a, expected = (module.csr_array(uneven("float32"), (96, 50)) for module in (sparse, theirs))
    x = sample(50)
    x[0] = np.inf
    assert_equal(ct.isfinite(a @ x), np.isfinite(expected @ x))


@pytest.fixture
def tables(monkeypatch):
    """Even rows go to a table on every device, as they do on a GPU."""
    monkeypatch.setattr(_product, "favours_tables", lambda device: True)


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize("dtype", ["float32", "bool", "int8"])
def test_products_from_a_table(dtype):
    rows, columns = np.nonzero(np.triu(np.tri(9, 8, 1), -1))
    given = sample(rows.size, dtype), (rows[::-1], columns[::-1])
    for name in "csr_array", "coo_array":
        a, expected = (getattr(module, name)(given) for module in (sparse, theirs))
        for x in sample(8, dtype), sample((8, 3), dtype):
            assert_same(a @ x, expected @ x)
        assert_same(sample(9, dtype) @ a, sample(9, dtype) @ expected)
        assert isinstance(a._pattern.layout, _product.Table)


@pytest.mark.usefixtures("tables")
def test_the_padding_of_a_table_meets_no_infinity():
    band = sparse.diags([1.0, 1.0], [0, 1], (4, 4), dtype="float32")
    assert (band @ np.float32([np.inf, 1, 2, 3])).tolist() == [np.inf, 3, 5, 3]


@pytest.mark.usefixtures("tables")
def test_a_banded_product_is_one_run_that_fuses():
    a, x = sparse.diags([1.0, -2, 1], [-1, 0, 1], (99, 99)), ct.asarray(sample(99, DEFAULT_FLOAT))
    ct.realize(a @ x)
    with counting() as change:
        ct.realize(x + 0.1 * (a @ x))
    assert change.runs == 1


def test_products_see_each_write_to_data():
    (a, expected), x = both(), sample(5, DEFAULT_FLOAT)
    scopes = [dict(m=a), dict(m=expected)]
    steps = "m.data[0] = 9; m.data *= 2; m *= 3; held = m.data; held[1] = 7; held[2] = 5"
    for step in steps.split("; "):
        assert_same(a @ x, expected @ x, step)
        for scope in scopes:
            exec(step, scope)
    assert_same(a @ x, expected @ x)


def test_indices_cannot_be_changed_after_they_are_checked():
    data, indices, indptr = map(ct.asarray, ([1.0, 2.0], np.int32([0, 1]), np.int32([0, 1, 2])))
    a = sparse.csr_array((data, indices, indptr))
    indices[0] = indptr[1] = 10**9
    assert (a @ [1, 10]).tolist() == [1, 20]
    for index in a.indices, a.indptr, a.tocoo().row:
        with pytest.raises(ValueError, match="read-only"):
            index[0] = 5


def test_methods_that_act_in_place():
    for method in "sort_indices", "sum_duplicates", "eliminate_zeros":
        a, expected = (module.csr_array(uneven("int8"), (96, 50)) for module in (sparse, theirs))
        for each in a, expected:
            getattr(each, method)()
        assert_same(a, expected, method)
        assert a.indices.tolist() == expected.indices.tolist()
    assert [each.tolist() for each in a.nonzero()] == [each.tolist() for each in expected.nonzero()]


def test_indices_past_32_bits():
    a = sparse.coo_array(([1.0, 2.0, 3.0], ([1, 0, 1], [2**62, 2**40, 2**62])), (3, 2**62 + 1))
    assert (a.tocsr().indices.tolist(), a.tocsr().data.tolist()) == ([2**40, 2**62], [2, 4])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("given", "message"),
    [
        (([1, 2], [0, 3], [0, 1, 2]), "indices holds 3"),
        (([1, 2], [0, -1], [0, 1, 2]), "indices holds -1"),
        (([1, 2], [0, 2**32], [0, 1, 2]), "indices holds 4294967296"),
        (([1, 2], np.uint64([0, 2**63]), [0, 1, 2]), "indices holds"),
        (([1, 2], [0, 0.5], [0, 1, 2]), "integers"),
        (([1, 2], [0, 1], [0, 2]), "3 elements"),
        (([1, 2], [0, 1], [1, 1, 2]), "start with 0"),
        (([1, 2], [0, 1], [0, 9, 2]), "decrease"),
        (([1, 2], [0, 1], [0, 1, 3]), "ends at 3"),
        (([1], [0, 1], [0, 1, 2]), "one length"),
        (([1, 2], [[0, 1]], [0, 1, 2]), "vector"),
        (([1, 2], ([0, 2], [0, 0])), "row holds 2"),
        (([1, 2], ([0, 1], [-1, 0])), "col holds -1"),
        (([1, 2], ([0, 1], [0])), "one length"),
        (([1, 2], ([0, 1],)), "pair"),
        ((2, -3), "non-negative"),
        ([1, 2, 3], "two axes"),
        ([[1, 2, 3]], "the shape is"),
    ],
)
def test_malformed_arguments_raise(given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sparse.csr_array(given, (2, 3))


def test_bad_operands_raise():
    a, expected = both()
    for function in operator.matmul, operator.add, operator.mul:
        with pytest.raises(ValueError, match="shapes"):
            function(a, sparse.eye_array(4))
    with pytest.raises(ValueError, match="do not align"):
        a @ ct.ones(4)
    expected.indices[0] = 99
    with pytest.raises(ValueError, match="holds 99"):
        sparse.csr_array(expected)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "code",
    [
        "diags([1, -2, 1], [-1, 0, 1], (4, 6))",
        "diags([[1.0, 0, 3], [4, 5]], [0, -1])",
        "diags([1.0, 2], 2)",
        "diags_array([[1, 2, 3, 4], [5]], offsets=[1, -2], shape=(4, 3), dtype='int32')",
        "eye(3, 5, 1)",
        "eye_array(4, k=-2, dtype='int8')",
        "identity(3)",
    ],
)
def test_diagonal_matrices(code):
    assert_same(eval(f"sparse.{code}"), eval(f"theirs.{code}").tocsr())


@pytest.mark.parametrize(("dtype", "columns"), [("float32", ()), ("complex64", (2,))])
def test_a_product_has_the_dense_ones_gradients(dtype, columns):
    data, indices, indptr = uneven(dtype)
    weights, gradients = sample((96, *columns), dtype, seed=1), []
    for convert in (lambda a: a), (lambda a: a.toarray()):
        values = ct.asarray(data, requires_grad=True)
        x = ct.asarray(sample((50, *columns), dtype), requires_grad=True)
        y = convert(sparse.csr_array((values, indices, indptr))) @ x
        loss = (y * weights).real.sum()
        with ct.no_grad():
            x[...] = 0
        loss.backward()
        gradients.append((values.grad, x.grad))
    for ours, expected in zip(*gradients, strict=True):
        assert_same(ours, expected.numpy())


# ---- Solvers


def system(dtype=DEFAULT_FLOAT, skew=0.0, n=120):
    above = -1 + skew + (0.1j if np.dtype(dtype).kind == "c" else 0)
    bands = [np.conj(above) - 2 * skew, np.linspace(2.05, 3, n), above]
    return theirs.diags_array(bands, offsets=[-1, 0, 1], shape=(n, n)).astype(dtype), sample(
        n, dtype
    )


@pytest.mark.parametrize(("solver", "skew"), [("cg", 0), ("gmres", 0.3)])
@pytest.mark.parametrize("case", ["plain", "complex", "M", "x0", "maxiter", "dense", "zero"])
def test_solvers_stop_where_scipys_do(solver, skew, case):
    a, b = system("complex64" if case == "complex" else DEFAULT_FLOAT, skew)
    options = dict(rtol=1e-4) | {
        "M": dict(M=theirs.diags_array(1 / a.diagonal())),
        "x0": dict(x0=b[::-1]),
        "maxiter": dict(maxiter=1),
    }.get(case, {})
    b = b * (case != "zero")
    expected, their_info = getattr(their_linalg, solver)(a, b, **options)
    x, info = getattr(linalg, solver)(a.toarray() if case == "dense" else a, b, **options)
    assert info == their_info
    assert_close(x, expected, atol=1e-3 if case == "complex" else RTOL * 10)


def test_cg_gives_the_same_bits_whether_or_not_it_waits_in_each_step():
    a, b = system()
    seen = []
    x, _ = linalg.cg(a, b, callback=seen.append)
    for maxiter in None, len(seen), len(seen) + 1:
        result, info = linalg.cg(a, b, maxiter=maxiter)
        assert_equal(result, x)
        assert info == their_linalg.cg(a, b, maxiter=maxiter)[1]


@pytest.mark.parametrize("kind", ["x", "pr_norm", "legacy"])
def test_gmres_calls_back_as_scipy_does(kind):
    a, b = system(skew=0.3)
    seen, expected = [], []
    options = dict(restart=3, maxiter=4, callback_type=kind)
    linalg.gmres(a, b, callback=seen.append, **options)
    their_linalg.gmres(a, b, callback=lambda x: expected.append(np.copy(x)), **options)
    np.testing.assert_allclose(np.array(seen), expected, atol=RTOL)


@pytest.mark.parametrize("solver", [linalg.cg, linalg.gmres])
def test_solvers_take_operators_and_reject_misfits(solver):
    x, info = solver(linalg.LinearOperator((3, 3), lambda v: 2.0 * v), [2, 4, 6])
    assert (x.tolist(), info) == (pytest.approx([1, 2, 3]), 0)
    for a, b in (ct.ones((2, 3)), ct.ones(2)), (ct.eye(2), ct.ones(3)):
        with pytest.raises(ValueError, match="shape"):
            solver(a, b)


def test_the_algebra_of_operators():
    dense, x = sample((4, 4), "complex64"), sample((4, 2), "complex64")

    class Subclass(linalg.LinearOperator):
        def _matvec(self, v):
            return ct.asarray(dense) @ v

    a, b = linalg.aslinearoperator(sparse.csr_array(dense)), Subclass("complex64", (4, 4))
    assert_same((2 * a.H @ b - a.T) @ x, (2 * dense.conj().T @ dense - dense.T) @ x)
    assert_same((a**2).H @ x + a**0 @ x, (dense @ dense).conj().T @ x + x)
    assert_same(x.T @ a, x.T @ dense)
    with pytest.raises(NotImplementedError, match="rmatvec"):
        b.rmatvec(x[:, 0])


def test_other_functions_run_on_the_host_with_our_matrices():
    a, b = system()
    ours = sparse.csr_array(a)
    with pytest.warns(ct.HostFallbackWarning, match="spsolve") as caught:
        assert_same(linalg.spsolve(ours, ct.asarray(b)), their_linalg.spsolve(a.tocsr(), b))
    assert len(caught) == 1
    with pytest.warns(ct.HostFallbackWarning, match="connected_components"):
        assert sparse.csgraph.connected_components(ours)[0] == 1
    with pytest.warns(ct.HostFallbackWarning, match="eigsh"):
        (largest,), _ = linalg.eigsh(linalg.aslinearoperator(ours), 1, tol=1e-5)
    assert float(largest) == pytest.approx(np.linalg.eigvalsh(a.toarray())[-1], 1e-4)
    with pytest.warns(ct.HostFallbackWarning, match="vstack"):
        assert_same(sparse.vstack([ours, ours]), theirs.vstack([a.tocsr(), a.tocsr()]))


@pytest.mark.parametrize(
    "code",
    ["a[1:, [0, 2]]", "a[0, 1] * a", "a > 1", "a != a.T", "a.reshape(1, 9)", "next(iter(a))"],
)
def test_other_members_run_on_the_host(code):
    dense = np.arange(9, dtype="float32").reshape(3, 3) % 4
    with pytest.warns(ct.HostFallbackWarning):
        result = eval(code, {"a": sparse.csr_matrix(dense)})
    assert isinstance(result, sparse.spmatrix)
    assert_equal(result.toarray(), eval(code, {"a": theirs.csr_matrix(dense)}).toarray())


@pytest.mark.filterwarnings("ignore::cltensor.HostFallbackWarning", "ignore:Changing the sparsity")
def test_writes_on_the_host_come_back():
    a = sparse.eye_array(2, dtype="float32")
    assert (a @ ct.ones(2, "float32")).tolist() == [1, 1]
    a[0, 1] = ct.asarray(5, "float32")
    a.setdiag(2)
    assert (a @ ct.ones(2, "float32")).tolist() == [7, 2]
    assert isinstance(sparse.diags_array([1.0, 2.0], format="lil"), theirs.lil_array)
    assert a.todia().format == "dia" and not hasattr(a, "no_such_member")
    assert operator.ne(a, None)
    tracked = sparse.csr_array(ct.asarray([[1.0]], requires_grad=True))
    for function in operator.methodcaller("max"), linalg.norm:
        with pytest.raises(RuntimeError, match="no gradient"):
            function(tracked)


@pytest.mark.filterwarnings("ignore::cltensor.HostFallbackWarning")
def test_a_factorisation_on_the_host_solves_for_tensors():
    a, b = sparse.csc_array(np.diag([2, 4]).astype("float32")), ct.ones(2, "float32")
    for solve in linalg.splu(a).solve, linalg.spilu(a).solve, linalg.factorized(a):
        assert solve(b).tolist() == [0.5, 0.25]
    assert linalg.splu(a).shape == (2, 2)
