"""Reductions in vectors: a loop with the annotation `partial_totals` keeps a total in each lane.

    for j in range(n):              totals = [0] * 32
        S[i] = S[i] + X[i, j]  =>   for j in range(0, n, 32): totals += X[i, j : j + 32]
                                    S[i] = S[i] + sum(totals)

The totals fill several registers, so that no addition waits for the one before. They are folded in
halves: to one register for the elements that are left over, and then to one number.
"""

import math
from collections.abc import Callable

from explorer.codegen import memory
from explorer.codegen.arithmetic import binary
from explorer.codegen.control import any_lane
from explorer.codegen.counting import if_any, repeat
from explorer.codegen.emitter import Emitter, NotVectorizable, stated_count
from explorer.codegen.expressions import evaluate, evaluate_update
from explorer.codegen.integers import instruction, pick
from explorer.codegen.values import Value, constant, llvm_type
from explorer.codegen.vectors import Iteration, attempt, in_lanes, register_lanes
from explorer.ir import dtypes
from explorer.ir.loop_walk import acting_statements
from explorer.ir.loops import For, Store
from explorer.ir.scalar import Binary, Load
from explorer.symbolic import Symbol


def try_totals(e: Emitter, loop: For, trips: Value, iteration: Iteration) -> bool:
    """Write `loop` with partial totals; or, if it is no such reduction, write nothing."""
    count = stated_count(loop.attrs, "partial_totals")
    match acting_statements(loop.body):
        case [Store(buffer, indices, Binary(op, left, right)) as store] if (
            count > 1
            and count.bit_count() == 1
            and op in ("+", "*", "min", "max")
            and buffer.dtype != "bool"
            and Load(buffer, indices) in (left, right)
        ):
            is_extreme = op in ("min", "max") and buffer.dtype in ("float32", "float64")
            totals = (_Extremes if is_extreme else _Totals)(e, store, iteration)
            return attempt(e, lambda: totals.run(loop, trips, count))
    return False


class _Totals:
    def __init__(self, e: Emitter, store: Store, iteration: Iteration) -> None:
        assert isinstance(store.value, Binary)
        self.e, self.store, self.iteration = e, store, iteration
        self.op, self.dtype = store.value.op, store.buffer.dtype
        is_left = store.value.left == Load(store.buffer, store.indices)
        self.element = store.value.right if is_left else store.value.left

    def run(self, loop: For, trips: Value, count: int) -> None:
        e, lanes = self.e, min(count, register_lanes(self.e, loop))
        self.last = e.integers.exact(trips) - 1
        self._hold(e.code.spread(self._neutral(), count))
        whole = binary(e, "//", trips, constant(count))
        self._each(loop, whole, lambda i: self._add(binary(e, "*", i, constant(count))))

        self._hold(self._folded(lanes))
        done = binary(e, "*", whole, constant(count))
        left = binary(e, "%", trips, constant(count))
        if isinstance(left.dim, int):
            for start in range(0, left.dim, lanes):
                self._add(binary(e, "+", done, constant(start)), trips)
        elif not e.prover.proves(-e.integers.exact(left)):  # unless nothing can be left over
            if_any(e, left, lambda: self._add_any_number(loop, done, left, trips))

        total = self._folded(1)
        with e.scope(in_place_of_store=lambda: self._finish(total)):
            self.iteration(constant(0))

    def _add_any_number(self, loop: For, first: Value, count: Value, end: Value) -> None:
        """`first` starts a register. Only the last has a mask, the same for rows of one length."""
        e, width = self.e, constant(self.count)
        whole, odd = binary(e, "//", count, width), binary(e, "%", end, width)
        self._each(
            loop, whole, lambda i: self._add(binary(e, "+", first, binary(e, "*", i, width)))
        )
        last = binary(e, "*", binary(e, "//", end, width), width)
        if_any(e, odd, lambda: self._add(last, end))

    def _each(self, loop: For, trips: Value, body: Callable[[Value], None]) -> None:
        if_any(self.e, trips, lambda: repeat(self.e, loop, trips, body))

    def _add(self, first: Value, end: Value | None = None) -> None:
        """Run one iteration in each lane. With an `end`, the lanes from there on sit out."""
        e = self.e

        def iteration(counter: Value) -> None:
            e.prover.learn(self.last - e.integers.exact(counter))  # it bounds a fused loop's parts
            self.iteration(counter)

        with e.scope(in_place_of_store=self._update):
            lanes = in_lanes(e, first, self.count, iteration, end, is_tail=end is not None)
        if e.memory_of(self.store.buffer).pointer in lanes.indices:
            raise NotVectorizable  # an element reads the total

    def _update(self) -> None:
        if any(evaluate(self.e, index).lanes > 1 for index in self.store.indices):
            raise NotVectorizable
        self.e.code.write(f"store {self._updated(self._held())}, {self.at}")

    def _updated(self, before: Value) -> Value:
        e, total = self.e, Symbol("total", self.dtype, signed=True)
        if self.op == "+":  # as one expression, so that a product in it can be contracted
            e.symbols[total] = before
            after = evaluate_update(e, Binary("+", total, self.element), total)
        else:
            after = self._combined(before, evaluate(e, self.element))
        return pick(e.code, e.mask, after, before) if e.mask else after

    def _finish(self, total: Value) -> None:
        e, buffer = self.e, self.store.buffer
        indices = [evaluate(e, index) for index in self.store.indices]
        memory.store(e, buffer, indices, self._result(memory.load(e, buffer, indices), total))

    def _result(self, start: Value, total: Value) -> Value:
        return self._combined(start, total)

    def _combined(self, a: Value, b: Value) -> Value:
        return binary(self.e, self.op, a, b)

    def _hold(self, totals: Value) -> None:
        self.count, self.at = (
            totals.lanes,
            f"ptr {self.e.code.stack(totals.type, 'totals')}, align 1",
        )
        self.e.code.write(f"store {totals}, {self.at}")

    def _held(self) -> Value:
        type = llvm_type(self.dtype, self.count)
        name = self.e.code.define(type, f"load {type}, {self.at}", "totals")
        return Value(name, self.dtype, self.count)

    def _folded(self, lanes: int) -> Value:
        totals = self._held()
        while totals.lanes > lanes:
            totals = self._combined(*self._halves(totals))
        return totals

    def _halves(self, vector: Value) -> list[Value]:
        half = vector.lanes // 2
        return [self.e.code.shuffle(vector, range(at, at + half)) for at in (0, half)]

    def _neutral(self) -> Value:
        is_float = dtypes.is_float(self.dtype)
        low, high = (-math.inf, math.inf) if is_float else dtypes.integer_range(self.dtype)
        return constant({"+": -0.0, "*": 1, "max": low, "min": high}[self.op], self.dtype)


class _Extremes(_Totals):
    """The largest or smallest float. A step that kept NaN would take three instructions.

    So the totals ignore NaN, and a flag says whether there was one. Which of two zeros wins depends
    on the order, and that is ours to choose.
    """

    def run(self, loop: For, trips: Value, count: int) -> None:
        self.flag = f"ptr {self.e.code.stack('i1', 'has_nan')}"
        self.e.code.write(f"store i1 false, {self.flag}")
        super().run(loop, trips, count)

    def _updated(self, before: Value) -> Value:
        e = self.e
        element = e.code.spread(evaluate(e, self.element), before.lanes)
        if e.mask:
            element = pick(e.code, e.mask, element, self._neutral())
        # One comparison tests both its operands for NaN.
        is_nan = any_lane(e, instruction(e.code, "fcmp uno", *self._halves(element)))
        e.code.write(f"store {instruction(e.code, 'or', self._has_nan(), is_nan)}, {self.flag}")
        return self._combined(element, before)  # drops an element that is NaN

    def _result(self, start: Value, total: Value) -> Value:
        nan = constant(math.nan, self.dtype)
        extreme = self._combined(total, start)  # keeps a start that is NaN
        return pick(self.e.code, self._has_nan(), nan, extreme)

    def _combined(self, a: Value, b: Value) -> Value:
        """If either is NaN, this is `b`."""
        wins = instruction(self.e.code, "fcmp ogt" if self.op == "max" else "fcmp olt", a, b)
        return pick(self.e.code, wins, a, b)

    def _has_nan(self) -> Value:
        return Value(self.e.code.define("i1", f"load i1, {self.flag}", "has_nan"), "bool")
