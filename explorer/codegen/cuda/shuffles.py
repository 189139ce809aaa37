"""Passing a value between the threads of a warp. The hardware passes 32 bits at a time."""

from explorer.codegen.arithmetic import reinterpret
from explorer.codegen.integers import instruction, resize
from explorer.codegen.values import Value, constant
from explorer.codegen.writer import Writer
from explorer.ir import dtypes
from explorer.ir.threads import WARP

_MODES = {"shuffle_xor": "bfly", "shuffle_down": "down"}


def shuffle(code: Writer, name: str, value: Value, distance: Value) -> Value:
    def passed(bits: Value) -> Value:
        word = resize(code, bits, "uint32")
        callee = f"llvm.nvvm.shfl.sync.{_MODES[name]}.i32"
        call = code.call("i32", callee, "i32 -1", word, distance, f"i32 {WARP - 1}")
        return resize(code, Value(code.define("i32", call, "shuffled"), "uint32"), bits.dtype)

    if value.dtype == "bool":
        return passed(value)
    bits = reinterpret(code, value, f"uint{dtypes.bits(value.dtype)}")
    result, half = passed(bits), constant(32, "uint64")
    if bits.dtype == "uint64":
        upper = instruction(code, "shl", passed(instruction(code, "lshr", bits, half)), half)
        result = instruction(code, "or", result, upper)
    return reinterpret(code, result, value.dtype)
