"""Arguments are checked before a kernel runs, and code lives as long as its function."""

import gc
import sys
import weakref

import numpy as np
import pytest

import explorer as ex
from explorer.runtime import loader
from tests.support.native import library_of, native


@pytest.fixture(scope="module")
def scale():
    body = "for i, j in T.grid(n, m): Y[i, j] = X[i, 2 * j] * by"
    return native("X:float32[n,2*m] by:float32 Y:float32[n,m]", body)


def ones(*shape):
    return np.ones(shape, "float32")


def read_only(array):
    array.flags.writeable = False
    return array


SHARED = ones(3, 4)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((ones(3, 4), 1.0), "`f` takes 3 arguments (X, by, Y), but is given 2."),
        (([[1.0]], 1.0, ones(3, 2)), "`X` must be a NumPy array, but is list"),
        ((np.ones((3, 4)), 1.0, ones(3, 2)), "`X` must have dtype float32, but has float64"),
        ((ones(12), 1.0, ones(3, 2)), "`X` must have shape (n, 2 * m), but has (12,)"),
        ((ones(3, 4), "1", ones(3, 2)), "`by` must be a scalar of float32, but is str"),
        ((ones(3, 4), 10**400, ones(3, 2)), "`by` must be a value of float32"),
        ((ones(3, 4), 1.0, ones(5, 2)), "axis 0 of `Y` has size 5, but must be n = 3, as axis 0"),
        ((ones(3, 5), 1.0, ones(3, 2)), "`X` has size 5, but must be 2 * m = 4, since m = 2"),
        ((ones(3, 4), 1.0, read_only(ones(3, 2))), "`Y` is an output, but the array is read-only"),
        ((SHARED, 1.0, SHARED.ravel()[6:].reshape(3, 2)), "the output `Y` overlaps `X`"),
        ((SHARED, 1.0, SHARED[:, ::2]), "the output `Y` overlaps `X`"),
        ((ones(2**50, 0), 1.0, ones(2**50, 0)), "but the limit is"),
        ((np.broadcast_to(ones(1), (2**44, 4)), 1.0, ones(3, 2)), "too large to copy"),
    ],
)
def test_wrong_arguments(scale, args, words):
    with pytest.raises(ex.RunError) as caught:
        scale(*args)
    assert words in caught.value.message


def misaligned(array):
    moved = np.empty(array.nbytes + 1, "uint8")[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        misaligned,
        np.ma.array,
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: a.astype(np.dtype("float32", metadata={"unit": "m"})),
        lambda a: a[::-1].copy()[::-1],
    ],
)
def test_other_layouts_are_copied_in_and_out(scale, layout):
    x = np.arange(12, dtype="float32").reshape(3, 4)
    scale(read_only(layout(x)), np.float32(2), y := layout(ones(3, 2)))
    np.testing.assert_array_equal(y, 2 * x[:, ::2])


def test_interleaved_arrays_do_not_overlap(scale):
    whole = ones(3, 6)
    scale(whole[:, :4], 3, whole[:, 4:])
    assert whole[1].tolist() == [1, 1, 1, 1, 3, 3]


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [
        ("int8", [-128, np.int64(127), np.array(3)], [128, 1.0]),
        ("int64", [-(2**63), 2**63 - 1], [2**63, None]),
        ("uint64", [0, 2**64 - 1], [-1, 2**64]),
        ("bool", [True, np.False_], [2]),
        ("float16", [0.5, 3, np.float64(-np.inf)], [1j]),
        ("float64", [0.1, -0.0], [np.zeros(2)]),
    ],
)
def test_scalars_go_in_and_come_back(dtype, good, bad):
    same = native(f"x:{dtype}", "return x", result=dtype)
    for value in good:
        assert same(value) == value and same(value).dtype == dtype
    for value in bad:
        with pytest.raises(ex.RunError, match="`x` must be"):
            same(value)


def test_sizes_must_fit_their_symbols():
    function = native("A:int8[n,0]", "T.evaluate(0)", size_dtype="int32")
    with pytest.raises(ex.RunError, match="the limit is 2147483647"):
        function(np.empty((2**31, 0), "int8"))


def test_calls_keep_no_references(scale):
    x, y = ones(3, 4), ones(3, 2)
    before = sys.getrefcount(x), sys.getrefcount(y)
    scale(x, 1.0, y)
    scale(x, 1, y)
    assert (sys.getrefcount(x), sys.getrefcount(y)) == before


def test_identical_kernels_share_code_but_not_messages():
    first = native("A:int32[n]", "A[1234] = 1")
    compiled = loader.load.cache_info().misses
    second = native("B:int32[m]", "B[1234] = 1")
    assert loader.load.cache_info().misses == compiled
    for function, name in ((first, "`A`"), (second, "`B`")):
        with pytest.raises(ex.RunError, match=name):
            function(np.zeros(2, "int32"))


def test_code_lives_exactly_as_long_as_its_function():
    function = native("x:int32", "return x + 4321", result="int32")
    code = weakref.ref(function.__self__[1].__self__._code)
    loader.load.cache_clear()
    gc.collect()
    assert function(1) == 4322
    del function
    assert code() is None


def test_unknown_kernel():
    with pytest.raises(ex.RunError, match="no kernel `g`"):
        library_of("x:int32", "T.evaluate(x)")["g"]
