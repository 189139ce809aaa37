"""Running kernels as native code, beside the interpreter."""

import textwrap

import numpy as np

import explorer as ex
from explorer.interpreter.kernels import run_kernel
from explorer.runtime.library import KernelLibrary

MARGIN = 64


def kernels_in(text):
    return ex.parse(textwrap.dedent(text)).kernels


def kernel_text(params, body, sizes="n m k", size_dtype="int64", result=""):
    """A kernel `f`, from parameters like "A:float32[n,m] s:int32" and the text of its body."""
    declared, matched = [], []
    for param in params.split():
        name, _, type = param.partition(":")
        dtype, bracket, shape = type.rstrip("]").partition("[")
        if bracket:
            declared.append(f"{name}_: T.handle")
            dims = f"({shape},)" if shape else "()"
            matched.append(f'{name} = T.match_buffer({name}_, {dims}, "{dtype}")')
        else:
            declared.append(f"{name}: T.{dtype}")
    shapes = "".join(param.partition("[")[2] for param in params.split())
    scalars = [param.partition(":")[0] for param in params.split()]
    defined = [f"{s} = T.{size_dtype}()" for s in sizes.split() if s in shapes and s not in scalars]
    lines = "\n".join([*defined, *matched, textwrap.dedent(body).strip("\n")])
    header = f"def f({', '.join(declared)}){f' -> T.{result}' if result else ''}:"
    return f"@T.prim_func\n{header}\n{textwrap.indent(lines, '    ')}\n"


def library_of(params, body, threads=2, **options):
    return KernelLibrary(kernels_in(kernel_text(params, body, **options)), threads)


def native(params, body, **options):
    return library_of(params, body, **options)["f"]


def _fenced(array):
    """A copy with known bytes on both sides, which a stray store would change."""
    whole = np.full(array.nbytes + 2 * MARGIN, 0xA5, "uint8")
    inside = whole[MARGIN : MARGIN + array.nbytes].view(array.dtype).reshape(array.shape)
    inside[...] = array
    return inside, whole


def _outcome(run, args):
    pairs = [_fenced(arg) if isinstance(arg, np.ndarray) else (arg, None) for arg in args]
    try:
        result = [run(*(arg for arg, _ in pairs)), *(arg for arg, _ in pairs)]
    except ex.RunError as error:
        result = error
    for _, whole in pairs:
        if whole is not None:
            assert (whole[:MARGIN] == 0xA5).all() and (whole[-MARGIN:] == 0xA5).all()
    return result


def agree(text, *calls, name="f", rtol=0):
    """Each call gives the interpreter's results, or both fail. Returns how many did not fail."""
    kernels = kernels_in(text)
    function, finished = KernelLibrary(kernels, threads=2)[name], 0
    for args in calls:
        wanted = _outcome(lambda *given: run_kernel(kernels, name, given), args)
        actual = _outcome(function, args)
        context = f"{text}\nshapes: {[np.shape(arg) or arg for arg in args]}"
        if isinstance(wanted, Exception) or isinstance(actual, Exception):
            assert type(actual) is type(wanted), f"{context}\nwanted {wanted}\ngot {actual}"
            continue
        finished += 1
        assert (actual[0] is None) == (wanted[0] is None)
        for got, want in zip(actual, wanted, strict=True):
            if rtol and np.asarray(want).dtype.kind == "f":
                tiny = np.finfo(np.asarray(want).dtype).tiny
                np.testing.assert_allclose(got, want, rtol=rtol, atol=tiny, err_msg=context)
            else:
                np.testing.assert_array_equal(got, want, err_msg=context)
                if np.asarray(want).dtype.kind == "f":
                    signs = [np.signbit(x) & ~np.isnan(x) for x in (got, want)]
                    np.testing.assert_array_equal(*signs, err_msg=context)
    return finished
