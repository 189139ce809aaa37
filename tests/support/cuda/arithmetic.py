"""PTX's arithmetic, on an array with one element for each thread."""

import ctypes
import ctypes.util
import operator
import re

import numpy as np

from tests.support.cuda.memory import Violation

TYPES = {
    **{
        f"{kind}{bits}": np.dtype(f"{name}{bits}")
        for kind, name in (("b", "uint"), ("u", "uint"), ("s", "int"))
        for bits in (8, 16, 32, 64)
    },
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "pred": np.dtype("bool"),
}
_U32, _U64, _PRED = TYPES["u32"], TYPES["u64"], TYPES["pred"]

_c_fma = ctypes.CDLL(ctypes.util.find_library("m")).fma
_c_fma.restype, _c_fma.argtypes = ctypes.c_double, [ctypes.c_double] * 3


def _fma(a, b, c):
    if a.dtype == "float64":
        return np.frompyfunc(_c_fma, 3, 1)(a, b, c).astype("float64")
    return a.astype("float64") * b + c


def _remainder(a, b):
    if not b.all():
        raise Violation("an integer is divided by zero")
    return np.fmod(a, b)


def _divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - _remainder(a, b)) // b


def _high(a, b):
    return a.astype(object) * b.astype(object) >> 8 * a.itemsize


def _shift_right(a, count):
    last = 8 * a.itemsize - 1
    shifted = a >> np.minimum(count, last).astype(a.dtype)
    return shifted if a.dtype.kind == "i" else np.where(count > last, 0, shifted)


def _shift_left(a, count):
    return np.where(count < 8 * a.itemsize, a << count.astype(a.dtype), 0)


def _field(a, start, length):
    return _shift_right(_shift_left(a, 8 * a.itemsize - start - length), 8 * a.itemsize - length)


def _insert(field, base, start, length):
    mask = _shift_left(_shift_left(np.ones_like(base), length) - 1, start)
    return base & ~mask | _shift_left(field, start) & mask


def _joined(low, high):
    return high.astype(_U64) << 32 | low


def _permute(a, b, selector):
    result = 0
    for n in range(4):
        choice = selector >> 4 * n
        byte = _joined(a, b) >> (choice & 7) * 8 & 255
        result = result | np.where(choice & 8, (byte >> 7) * 255, byte) << 8 * n
    return result


def _comparison(name):
    if name in ("nan", "num"):
        return lambda a, b: ((a != a) | (b != b)) == (name == "nan")
    test = getattr(operator, {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(name, name[:2]))
    return lambda a, b: np.where((a != a) | (b != b), name.endswith("u"), test(a, b))


def _conversion(rounding, target):
    whole = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}.get(rounding)

    def convert(a):
        a = whole(a) if whole else a
        if a.dtype.kind != "f" or target.kind == "f":
            return a
        limits, wide = np.iinfo(target), a.astype("float64")
        # What the manual says of NaN, which is not the zero that one would expect.
        nan = 1 << (limits.bits - 1) if 8 in (a.itemsize, target.itemsize) else 0
        result = np.where(wide <= limits.min, limits.min, wide.astype(target))
        result = np.where(wide >= limits.max, limits.max, result)
        return np.where(a != a, np.array(nan, _U64).astype(target), result)

    return convert


_PLAIN = {
    **{"add": np.add, "sub": np.subtract, "neg": np.negative, "abs": np.abs, "sqrt": np.sqrt},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert},
    **{"mul": np.multiply, "mul.lo": np.multiply, "mul.hi": _high, "div": _divide},
    **{"min": np.fmin, "max": np.fmax, "min.NaN": np.minimum, "max.NaN": np.maximum},
    **{"rem": _remainder, "fma": _fma, "bfe": _field, "bfi": _insert, "prmt": _permute},
    **{"shl": _shift_left, "shr": _shift_right, "mov": lambda a: a, "rcp": lambda a: 1 / a},
    "mad.lo": lambda a, b, c: a * b + c,
    "copysign": lambda sign, size: np.copysign(size, sign),
    "selp": lambda a, b, test: np.where(test, a, b),
    "shf.l.wrap": lambda a, b, n: _joined(a, b) << n % 32 >> 32,
    "shf.r.wrap": lambda a, b, n: _joined(a, b) >> n % 32,
    "shf.l.clamp": lambda a, b, n: _joined(a, b) << np.minimum(n, 32) >> 32,
    "shf.r.clamp": lambda a, b, n: _joined(a, b) >> np.minimum(n, 32),
    "popc": np.bitwise_count,
    "clz": lambda a: np.array([8 * a.itemsize - int(x).bit_length() for x in a]),
    "ex2.approx": np.exp2,
}


def meaning(opcode, count):
    """The function of `count` operands, then the types of its result and of its operands."""
    if re.match(r"(add|sub|mul)\.f", opcode):
        raise Violation(f"ptxas is free to fuse {opcode}, which states no rounding")
    words = [word for word in opcode.split(".") if word != "rn"]
    types = [TYPES[word] for word in words if word in TYPES]
    name = ".".join(word for word in words if word not in TYPES)
    result, operands = types[0], [types[-1]] * count
    match name.split("."):
        case ["cvt"] | ["cvt", "rni" | "rzi" | "rmi" | "rpi"]:
            return _conversion(name[4:], result), result, operands
        case ["setp", relation]:
            return _comparison(relation), _PRED, operands
        case ["mul" | "mad", "wide"]:
            wide = np.dtype(f"{result.kind}{2 * result.itemsize}")
            return (lambda a, b, c=0: a.astype(wide) * b + c), wide, [*operands[:2], wide][:count]
        case ["shl" | "shr" | "bfe"]:
            operands[1:] = [_U32] * (count - 1)
        case ["bfi"]:
            operands[2:] = [_U32] * 2
        case ["selp"]:
            operands[2] = _PRED
        case ["popc" | "clz"]:
            result = _U32
    if name not in _PLAIN:
        raise Violation(f"the instruction {opcode} is unknown")
    return _PLAIN[name], result, operands
