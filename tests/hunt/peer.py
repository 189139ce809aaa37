"""TVM's answer, from a process of its own, since TVM can crash."""

import functools
import re

import numpy as np

from explorer.ops.values import Shape
from explorer.pipeline.verify.observe import Observation, labelled
from tests.hunt.worker import Died, Worker

PURE_FUNCTIONS = {
    "hunt.same": lambda x: x,
    "hunt.double": np.errstate(over="ignore")(lambda x: np.add(x, x, out=x)),
    "hunt.negated": lambda x: np.negative(x),
    "hunt.flip_into": lambda x, out: np.copyto(out, x[::-1]),
}
FLAVOURS = ("whole", "ordinary", "positive")  # TVM's code does not follow IEEE 754 on the others

# What docs/differences.md lists, what TVM leaves undefined, and what only we have registered.
_DIFFERS = re.compile(
    r"""call_tir_inplace | hunt\. | float16 | nan | inf\b | _shift | << | >> | (center|scale)=False
    | R\.median\( [^\n]* axis=(\[ [^\]]* , | None,\ keepdims=True)  # over several axes
    | layer_norm\( [^\n]* axes=\[ [^\]]* ,  # they may be out of order
    | (\[ [^\]\n]* | if\ [^\n]*) T\.Cast\( .u?int(8|16)  # in an index or a test, it may wrap""",
    re.VERBOSE,
)


def applies(text):
    has_integers = re.search(r"(int\d+|bool)['\"]", text)
    differs_on_integers = re.search(r"avg_pool|R\.mean|R\.variance|R\.logical_xor", text)
    may_negate_unsigned = "uint" in text and re.search(r"[ (]-|R\.(negative|subtract|astype)", text)
    is_rounded_early = "rms_norm" in text and "float64" in text
    differs = (has_integers and differs_on_integers) or may_negate_unsigned or is_rounded_early
    return not (differs or _DIFFERS.search(text))


@functools.cache
def _worker():
    return Worker(daemon=True)


def run(text, inputs):
    """The labelled values of TVM's run; or else, in words, why there are none."""
    text = text.replace("T.vectorized(", "T.serial(")  # TVM takes their independence on trust
    try:
        return _worker().call(_run_here, text, inputs)
    except Died:
        return "crashes"


def aligned(values, expected):
    """TVM is asked only for values. It may differ on the sign of a zero, and on sharing."""
    values = {**expected.values, **values}
    for label, value in values.items():
        due = expected.values.get(label)
        if isinstance(value, np.ndarray) and np.shape(due) == value.shape:
            same = value.dtype == due.dtype and (value == due) | (due != due)
            values[label] = np.where(same, due, value).astype(value.dtype)
    return Observation(values, expected.effects)


def _run_here(text, inputs):
    import contextlib
    import io

    import tvm
    from tvm import relax

    from tests.support.oracle import _to_numpy, tvm_parse

    def given(value):
        if isinstance(value, Shape):
            return tvm.runtime.ShapeTuple(value)
        return tvm.runtime.tensor(value) if isinstance(value, np.ndarray) else value.item()

    args = {name: given(value) for name, value in inputs.items()}
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            module = tvm_parse(text)
            if not isinstance(module["main"], relax.Function):
                tvm.compile(module, "llvm")["main"](*args.values())
                arrays = {name: x for name, x in args.items() if hasattr(x, "numpy")}
                return {f"`{name}` after the call": x.numpy() for name, x in arrays.items()}
            with tvm.target.Target("llvm"):
                module = relax.backend.DispatchSortScan()(relax.transform.LambdaLift()(module))
            machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
            return dict(labelled("result", _to_numpy(machine["main"](*args.values()))))
    except Exception:
        return "refuses"
