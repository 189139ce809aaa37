"""The functions of `ir.scalar.INTRINSIC_ARITY`: LLVM's, our own, or the C library's."""

import math

from explorer.codegen import elementary
from explorer.codegen.arithmetic import convert
from explorer.codegen.cuda import maths
from explorer.codegen.cuda.shuffles import shuffle
from explorer.codegen.integers import instruction, resize
from explorer.codegen.values import Value, constant
from explorer.codegen.writer import Writer
from explorer.ir.scalar import FLOAT_TESTS, INTEGER_FUNCTIONS, SHUFFLES

_INSTRUCTIONS = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "fabs", "copysign")},
    **{"round": "roundeven", "fma": "fmuladd"},
}


def intrinsic(code: Writer, name: str, *operands: Value) -> Value:
    x = operands[0]
    if name in SHUFFLES:
        return shuffle(code, name, *operands)
    if name in INTEGER_FUNCTIONS:
        return _on_bits(code, name, x)
    if name in FLOAT_TESTS:
        relation = {"isnan": "uno", "isinf": "oeq", "isfinite": "olt"}[name]
        size = code.intrinsic("fabs", x)
        return instruction(code, f"fcmp {relation}", size, constant(math.inf, x.dtype))
    if x.dtype == "float16":
        singles = (convert(code, operand, "float32") for operand in operands)
        return convert(code, intrinsic(code, name, *singles), "float16")
    if name == "pow" and (power := _small_power(code, *operands)):
        return power
    if name in _INSTRUCTIONS:
        return code.intrinsic(_INSTRUCTIONS[name], *operands)
    if x.dtype == "float32" and name in elementary.FUNCTIONS:
        return elementary.FUNCTIONS[name](elementary.Number(code, x)).value

    one = constant(1, x.dtype)
    if name == "rsqrt":
        return instruction(code, "fdiv", one, code.intrinsic("sqrt", x))
    if name == "sigmoid":
        falling = intrinsic(code, "exp", code.compute(x.dtype, x.lanes, f"fneg {x}"))
        return instruction(code, "fdiv", one, instruction(code, "fadd", one, falling))
    return _from_c_library(code, name, *operands)


def _small_power(code: Writer, x: Value, exponent: Value) -> Value | None:
    """Squares, cubes and fourth powers are multiplied out, where `pow` would take a call a lane."""
    count = {constant(n, x.dtype).ref: n for n in (2, 3, 4)}.get(exponent.ref)
    if count is None:
        return None
    square = instruction(code, "fmul", x, x)
    return square if count == 2 else instruction(code, "fmul", square, x if count == 3 else square)


def _on_bits(code: Writer, name: str, x: Value) -> Value:
    if name == "bitwise_not":
        return instruction(code, "xor", x, constant(-1, x.dtype))
    if x.dtype == "bool":
        count = _on_bits(code, name, resize(code, x, "uint8"))
        return instruction(code, "icmp ne", count, constant(0, "uint8"))
    return (
        code.intrinsic("ctlz", x, extra="i1 false") if name == "clz" else code.intrinsic("ctpop", x)
    )


def _from_c_library(code: Writer, name: str, *operands: Value) -> Value:
    dtype, results = operands[0].dtype, []
    for lane in range(max(operand.lanes for operand in operands)):
        args = [code.lane(operand, lane) for operand in operands]
        if code.is_gpu:  # which has no C library
            results.append(maths.call(name, *(elementary.Number(code, arg) for arg in args)))
            continue
        call = code.call(args[0].type, name + "f" * (dtype == "float32"), *args)
        results.append(code.compute(dtype, 1, call, name))
    return code.pack(results)
