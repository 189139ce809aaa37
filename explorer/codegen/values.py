"""What an expression becomes: an LLVM operand, and what is known about it."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from explorer.diagnostics import RunError
from explorer.ir import dtypes
from explorer.symbolic import Dim

_ELEMENT_TYPES = {
    "bool": "i1",
    **{dtype: f"i{dtypes.bits(dtype)}" for dtype in dtypes.SIGNED + dtypes.UNSIGNED},
    **{"float16": "half", "float32": "float", "float64": "double"},
}


@dataclass(slots=True)  # never changed; but a frozen class takes three times as long to make
class Value:
    """A scalar, or inside a vectorized loop a vector with one lane for each iteration."""

    ref: str
    dtype: str
    lanes: int = 1
    # For an integer: a polynomial that it equals, unless it has wrapped around.
    dim: Dim | None = None
    # For a condition: polynomials that are not negative where it is true, and where it is false.
    if_true: tuple[Dim, ...] = ()
    if_false: tuple[Dim, ...] = ()
    # For a vector of conditions: a cheap scalar test that every lane is true, if there is one.
    every: Value | None = None

    @property
    def type(self) -> str:
        return llvm_type(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{llvm_type(self.dtype, self.lanes)} {self.ref}"

    def known_as(self, dim: Dim | None) -> Value:
        """This integer, with the polynomial that it equals."""
        return Value(self.ref, self.dtype, self.lanes, dim)


_TRUE, _FALSE = Value("true", "bool"), Value("false", "bool")


@cache
def llvm_type(dtype: str, lanes: int = 1) -> str:
    if dtype not in _ELEMENT_TYPES:
        raise RunError(f"Programs on {dtype} can be explored, but not run.", hint="Use float32.")
    return _ELEMENT_TYPES[dtype] if lanes == 1 else f"<{lanes} x {_ELEMENT_TYPES[dtype]}>"


@cache
def overload(dtype: str, lanes: int) -> str:
    """How a type is spelled in the name of an intrinsic: the `v8f32` of `llvm.sqrt.v8f32`."""
    element = f"f{dtypes.bits(dtype)}" if dtypes.is_float(dtype) else llvm_type(dtype)
    return element if lanes == 1 else f"v{lanes}{element}"


def stored_as(dtype: str) -> str:
    """A boolean takes a byte of memory."""
    return "uint8" if dtype == "bool" else dtype


def size_of(dtype: str) -> int:
    return dtypes.bits(dtype) // 8


def constant(number: float, dtype: str = "int64") -> Value:
    """`number`, rounded or wrapped to `dtype`."""
    if dtype == "bool":
        return _TRUE if number else _FALSE
    if dtype in dtypes.FLOATS:
        return _float(struct.pack(">d", number), dtype)
    return _integer(int(number), dtype)


def is_number(value: Value) -> bool:
    """Whether `value` is a float constant, and not NaN."""
    if value.ref.startswith("0x"):
        return not np.isnan(struct.unpack(">d", bytes.fromhex(value.ref[2:]))[0])
    return value.ref.lstrip("-")[0].isdigit()


@lru_cache(maxsize=1024)
def _float(bits: bytes, dtype: str) -> Value:
    """The key is the bits, since `0.0 == -0.0`."""
    llvm_type(dtype)
    with np.errstate(over="ignore"):
        rounded = float(np.dtype(dtype).type(*struct.unpack(">d", bits)))
    # LLVM reads a decimal only if it is exact.
    short = f"{rounded:e}"
    is_exact = np.isfinite(rounded) and float(short) == rounded
    return Value(short if is_exact else "0x" + struct.pack(">d", rounded).hex().upper(), dtype)


@lru_cache(maxsize=1024)
def _integer(number: int, dtype: str) -> Value:
    low, high = dtypes.integer_range(dtype)
    wrapped = (number - low) % (high - low + 1) + low
    return Value(str(wrapped), dtype, dim=wrapped)
