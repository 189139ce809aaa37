"""Apache TVM as the oracle: parse, run and compare there."""

import numpy as np
import tvm
import tvm_ffi
from tvm import relax


def tvm_parse(text):
    """TVM's own reading of `text`, always as a module."""
    parsed = tvm.script.from_source(text)
    if isinstance(parsed, tvm.IRModule):
        return parsed
    return tvm.IRModule({str((parsed.attrs or {}).get("global_symbol", "main")): parsed})


def assert_same_as_tvm(ours, theirs):
    """TVM reads what we print, and finds it structurally equal to its own module."""
    text = ours.script()
    assert tvm_ffi.structural_equal(tvm_parse(text), theirs), (
        f"ours:\n{text}\n\nTVM's:\n{theirs.script()}"
    )


def tvm_run(module, *args, entry="main"):
    """Compile and run a graph function of a TVM module, on NumPy arrays."""
    machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    given = [tvm.runtime.tensor(a) if isinstance(a, np.ndarray) else a for a in args]
    return _to_numpy(machine[entry](*given))


def _to_numpy(value):
    if hasattr(value, "numpy"):
        return value.numpy()
    if isinstance(value, tuple | list | tvm_ffi.Array):
        return tuple(map(_to_numpy, value))
    return value
