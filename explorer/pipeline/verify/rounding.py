"""The reference again, with every rounding nudged as far as a legal compiler might.

No fixed tolerance can tell a reordered sum from a fault: after cancellation the sum has no digits
left, and an argmax after it may be anything. So we measure. Each nudged run is a result that some
correct compiler could give, and an element may stray as far as those runs do, and little further.
What is exact, such as a transpose, an integer or the sign of a product, is never nudged.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from explorer.analysis.kernel_access import written_params
from explorer.interpreter.extents import count_stores, typical_extents
from explorer.interpreter.fuel import Fuel, MeteredFrame
from explorer.interpreter.kernels import bound_arguments
from explorer.ir import loops
from explorer.ir.loop_walk import all_statements, rebuild, subexpressions
from explorer.ir.scalar import Binary, Expr, Intrinsic, Load
from explorer.ops import TensorOperator
from explorer.pipeline.verify.observe import Observer
from explorer.pipeline.verify.terms import family_of, terms_of
from explorer.symbolic import Symbol

_EXACT_FAMILIES = {"create", "gather", "join", "layout", "reshape", "slicing"}
_EXACT = {"negative", "abs", "floor", "ceil", "round", "trunc", "astype", "where", "nn.dropout"}
_EXACT |= {"mod", "floor_mod", "floor_divide"}
_ROUNDED_ONCE = {"add", "subtract", "multiply", "square", "divide", "sqrt"}
# These choose among their operands, and 0.0 and -0.0 tie.
_CHOOSING = {"maximum", "minimum", "max", "min", "clip", "sign", "nn.relu", "nn.relu6"}
_CHOOSING |= {"sort", "topk", "unique", "nn.max_pool1d", "nn.max_pool2d", "nn.max_pool3d"}
# Sums of products of their operands: the same operator on magnitudes bounds the error.
_SUMMING_FAMILIES = {"linear_algebra", "convolution", "einsum", "pooling", "scatter"}
_SUMMING = {"sum", "mean", "cumsum", "collapse_sum_to", "collapse_sum_like"}
# Their usual formulas subtract from 1 or from the operand, so small results have few digits.
_CANCELLING = {"nn.gelu", "nn.gelu_tanh", "nn.selu", "nn.softplus", "log_add_exp"}
_CANCELLING |= {"nn.log_softmax", "nn.batch_norm"}
_FUNCTION_ULPS = 4


class Nudger:
    """The first two samples push every magnitude up and down. The others are random.

    In the second, nothing overflows that need not. By chance alone, a chain of sums of huge terms
    would hardly ever escape NaN.
    """

    def __init__(self, sample: int) -> None:
        self._rng, self._sample = np.random.default_rng(sample), sample
        self._is_tame = sample == 1

    def nudge(self, x: Any, ulps: float = 1, slack: Any = 0.0) -> Any:
        """`x`, moved by about `ulps` units in the last place, and by `slack` besides."""
        info = np.finfo(x.dtype)
        reach = ulps * np.maximum(np.abs(x, dtype="float64") * info.eps, info.smallest_subnormal)
        if self._sample < 2:
            direction = np.copysign(1.0, x) * (1, -1)[self._sample]
        else:
            draw = self._rng.uniform(-0.5, 0.5, x.shape)
            direction = draw + np.copysign(0.5, draw)
        moved = x + direction * (np.where(x == 0, 0.0, reach) + slack)
        stays = ~np.isfinite(x) | (moved == x) | np.isnan(moved)
        return np.where(stays, x, moved.astype(x.dtype))

    def either(self, x: Any, where: Any, other: Any) -> Any:
        return np.where(where & (self._rng.random(x.shape) < 0.5), other, x)

    def either_zero(self, x: Any) -> Any:
        return self.either(x, x == 0, -x)

    def unrounded(self, product: Any, overflowed: Any, slack: Any = 0.0) -> Any:
        """A contracted multiply-add never rounds its product, so that cannot overflow."""
        largest = np.copysign(np.finfo(product.dtype).max, product)
        nudged = self.nudge(product, 1, slack)
        if self._is_tame:
            return np.where(overflowed, largest, nudged)
        return self.either(nudged, overflowed, largest)

    def overflowing(self, x: Any) -> Any:
        """Among terms this large, whether a sum overflows depends on its order."""
        largest = float(np.finfo(x.dtype).max)
        limit = largest / 16 if x.dtype == "float16" else math.sqrt(largest) / 64
        return self.anything(x, np.isfinite(x) & (np.abs(x) > limit))

    def anything(self, x: Any, where: Any) -> Any:
        if not where.any():
            return x
        if self._is_tame:
            return np.where(where, np.zeros_like(x), x)
        wild = self._rng.choice(np.array([np.nan, np.inf, -np.inf, 0], x.dtype), x.shape)
        return np.where(where, wild, x)


class NudgedObserver(Observer):
    nudger: Nudger

    def run_operator(self, op: TensorOperator, args: Sequence[Any]) -> Any:
        run, nudger, family = super().run_operator, self.nudger, family_of(op)
        result = run(op, args)
        if op.name in _EXACT or (family in _EXACT_FAMILIES and op.name != "arange"):
            return result
        if op.name in _CHOOSING:
            return _on_floats(nudger.either_zero, result)
        with np.errstate(all="ignore"):
            if op.name in _ROUNDED_ONCE:
                return _on_floats(lambda y: self._rounded(op, args[0], args[-1], y), result)
            first = result[0] if type(result) is tuple else result
            if not _is_float(first):
                return result
            terms = terms_of(op, args, first.size)
            # 16-bit floats are summed as float32, and rounded once.
            unit = float(np.finfo(np.promote_types(first.dtype, "float32")).eps)
            share = unit / np.finfo(first.dtype).eps.item()
            drift = 1 + share * terms / 16  # equal terms all round the same way
            if op.name in _SUMMING or family in _SUMMING_FAMILIES:
                bound = run(op, _magnitudes(tuple(args))).astype("float64")
                if share == 1:  # or else the sum is kept in a wider dtype
                    wild = _on_floats(nudger.overflowing, tuple(args))
                    if any(a is not b for a, b in zip(args, wild, strict=True)):
                        result = run(op, wild)
                slack = np.minimum(bound, np.finfo(first.dtype).max) * unit * (1 + terms**0.5) / 2
                return _on_floats(
                    lambda y: nudger.either_zero(nudger.nudge(y, drift, slack)), result
                )
            if op.name == "prod":  # in some order, a partial product may overflow or vanish
                sizes = np.where(np.isfinite(args[0]) & (args[0] != 0), np.abs(args[0]), 1)
                most, least = (run(op, [np.asarray(f(sizes, 1))]) for f in (np.maximum, np.minimum))
                risky = np.isinf(most) | (least < np.finfo(first.dtype).tiny)
                return np.asarray(nudger.anything(nudger.nudge(first, 1 + terms), risky))
            if family not in ("unary", "binary", "activations", "create"):
                # These subtract a mean, whose error then counts as an error in every element.
                ulps = share * terms**0.5 + {"moments": 4 * drift, "normalization": drift}.get(
                    family, 1
                )
                shaken = _on_floats(lambda x: nudger.nudge(x, ulps), tuple(args))
                if family not in ("softmax", "attention"):  # where masks are huge, and harmless
                    shaken = _on_floats(nudger.overflowing, shaken)
                result = run(op, shaken)
            return _on_floats(lambda y: self._approximated(op, args[0], y, drift), result)

    def _rounded(self, op: TensorOperator, a: Any, b: Any, y: Any) -> Any:
        if op.name not in ("divide", "sqrt") and _is_short(a) and _is_short(b):
            return y  # nothing was rounded, so a tie that follows is a true one
        slack = 0.0
        if op.name in ("add", "subtract"):  # a chain of them is a sum, and may be regrouped
            slack = np.minimum(np.abs(a), np.abs(b)).astype("float64") * float(
                np.finfo(y.dtype).eps
            )
        overflowed = np.isinf(y) & np.isfinite(a) & np.isfinite(b) & (b != 0)
        return self.nudger.unrounded(y, overflowed, slack)

    def _approximated(self, op: TensorOperator, x: Any, y: Any, drift: float) -> Any:
        info = np.finfo(y.dtype)
        slack: Any = float(info.tiny)  # vector code may flush what underflows
        if op.name in _CANCELLING:
            slack = 2 * float(info.eps) * drift
            if "gelu" in op.name:
                slack = slack * np.abs(x, dtype="float64").clip(max=16) + float(info.tiny)
        return self.nudger.nudge(y, _FUNCTION_ULPS + drift, slack)

    def frame(self) -> MeteredFrame:
        return _NudgedFrame(self.kernels, self.fuel, self.nudger)

    def run_kernel(self, name: str, args: Sequence[Any]) -> Any:
        if self.native is None:
            return super().run_kernel(name, args)
        # Native code cannot be nudged inside, so nudge what goes in and what comes out.
        kernel, written = self.kernels[name], written_params(self.module)[name]
        sizes = {x.name: n for x, n in bound_arguments(name, kernel, args)[0].items()}
        stores = count_stores(kernel.body, typical_extents(kernel, sizes))
        terms = stores / max(sum(args[i].size for i in written), 1)

        def shaken(x: Any) -> Any:
            return self.nudger.nudge(self.nudger.overflowing(x), 2 + 2 * terms**0.5)

        with np.errstate(all="ignore"):
            given = [a if i in written else _on_floats(shaken, a) for i, a in enumerate(args)]
            result = super().run_kernel(name, given)
            for output in (args[i] for i in written if _is_float(args[i])):
                output[...] = self.nudger.either_zero(self.nudger.nudge(output, 4 + terms / 16))
        return result


class _Marker:
    """In a nudged kernel, `x * marker` applies a function to `x`."""

    __array_ufunc__ = None  # so that NumPy leaves the multiplication to us

    def __init__(self, function: Any) -> None:
        self._function = function

    def __rmul__(self, x: Any) -> Any:
        return self._function(x)[()]


_KINDS = ("rounded", "product", "function", "tie", "term")
_FLOATS = ("float16", "float32", "float64")
_MARKS = {(kind, dtype): Symbol(kind, dtype) for kind in _KINDS for dtype in _FLOATS}
_MARKED: WeakKeyDictionary[loops.Kernel, loops.Statements] = WeakKeyDictionary()
_EXACT_INTRINSICS = {"abs", "fabs", "floor", "ceil", "round", "trunc", "copysign", "sqrt"}


class _NudgedFrame(MeteredFrame):
    def __init__(self, kernels: Mapping[str, loops.Kernel], fuel: Fuel, nudger: Nudger) -> None:
        super().__init__(kernels, fuel)
        functions = {
            "rounded": nudger.nudge,
            "product": lambda x: nudger.unrounded(x, np.isinf(x)),
            "function": lambda x: nudger.nudge(x, _FUNCTION_ULPS, np.finfo(x.dtype).tiny),
            "tie": nudger.either_zero,
            "term": nudger.overflowing,
        }
        self._markers = {mark: _Marker(functions[kind]) for (kind, _), mark in _MARKS.items()}

    def body_of(self, kernel: loops.Kernel) -> loops.Statements:
        self.values.update(self._markers)
        if kernel not in _MARKED:
            _MARKED[kernel] = _marked(super().body_of(kernel))
        return _MARKED[kernel]


def _marked(body: loops.Statements) -> loops.Statements:
    updates = [s for s in all_statements(body) if isinstance(s, loops.Store) and _accumulates(s)]
    totals = {store.buffer for store in updates}
    terms = {part for store in updates for part in subexpressions(store.value)}

    def mark(expr: Expr) -> Expr:
        match expr:
            case _ if expr.dtype not in _FLOATS:
                return expr
            case Binary("+" | "-" | "/"):
                kind = "rounded"
            case Binary("*"):
                kind = "product"
            case Binary("min" | "max"):
                kind = "tie"
            case Intrinsic(name) if name not in _EXACT_INTRINSICS:
                kind = "function"
            case Load(buffer) if expr in terms and buffer not in totals:
                kind = "term"
            case _:
                return expr
        return Binary("*", expr, _MARKS[kind, expr.dtype])

    return rebuild(body, change=mark)


def _accumulates(store: loops.Store) -> bool:
    value = store.value
    is_sum = isinstance(value, Binary) and value.op in ("+", "-", "*")
    return is_sum and Load(store.buffer, store.indices) in subexpressions(value)


def _magnitudes(args: tuple[Any, ...]) -> Any:
    """Beside floats, integers are indices. Alone they are terms, and may be summed as floats."""
    if not all(isinstance(x, np.ndarray) and x.dtype.kind in "iu" for x in args):
        return _on_floats(np.abs, args)
    return tuple(np.maximum(np.abs(x), ~x * (x < 0)) for x in args)  # the lowest has no negative


def _is_short(x: Any) -> bool:
    """Whether all are small multiples of a quarter, whose sums and products are exact."""
    return bool(np.all((np.abs(x) <= 8) & (np.round(x * 4) == x * 4)))


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"


def _on_floats(function: Any, value: Any) -> Any:
    if type(value) is tuple:
        return tuple(_on_floats(function, part) for part in value)
    if not _is_float(value):
        return value
    changed = function(value)
    return np.asarray(changed) if isinstance(value, np.ndarray) else changed[()]
