"""Elements of a graph's tensors that nothing writes, and that then show.

A gap alone is no fault: it may be padding, or another kernel's share. So we experiment. The
program runs again with other junk in the memory that has a gap, and must do exactly the same.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.interpreter.fuel import TooCostlyError
from explorer.interpreter.machine import Closure, Run
from explorer.ir.graph import Binding, ExternFunc
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Kernel, Store
from explorer.ir.scalar import Buffer
from explorer.ops.values import Array
from explorer.pipeline.verify.hazards.hazard import HazardError, element_name
from explorer.pipeline.verify.observe import Observer, labelled
from explorer.pipeline.verify.reference import Reference

# Bytes to fill new memory with. As floats: huge; then zero, hugely negative and NaN.
_USUAL_JUNK, _OTHER_JUNK = 0x7B, (0x00, 0xFB, 0xFF)
_FUEL = 30_000  # junk may be the extent of a loop


def gap_that_shows(reference: Reference) -> HazardError | None:
    """A gap on which the results, the effects or the success of this case depend."""
    if not reference.allocates:
        return None
    with suppress(TooCostlyError):
        usual = _Experiment(reference)
        suspects = sorted({*usual.gaps, *(x.allocation for x in usual.untouched.values())})
        for junk in _OTHER_JUNK if suspects else ():
            if _Experiment(reference, suspects, junk).outcome == usual.outcome:
                continue
            if _Experiment(reference).outcome != usual.outcome:
                return None  # it varies anyway, as when a registered function is random
            for count, suspect in enumerate(suspects, 1):
                other = _Experiment(reference, suspects[:count], junk)
                if other.outcome != usual.outcome:
                    return _blamed(suspect, usual, other)
    return None


@dataclass(frozen=True)
class _Tensor:
    """`allocation` counts from the start of the run. Tensors in one storage have the same."""

    array: Array
    allocation: int
    binding: Binding | None


@dataclass(frozen=True)
class _Gap:
    """After a call of `kernel`, the elements of `buffer` under `mask` still looked like junk."""

    kernel: str
    buffer: Buffer
    mask: Array


class _Experiment(Observer):
    """One run, in which the allocations that are `varied` start out full of `junk`."""

    def __init__(
        self, reference: Reference, varied: Collection[int] = (), junk: int = _USUAL_JUNK
    ) -> None:
        super().__init__(
            reference.module, reference.effectful, reference.script, reference.native, _FUEL
        )
        self.gaps: dict[int, list[_Gap]] = defaultdict(list)  # by allocation
        self.untouched: dict[int, _Tensor] = {}  # by id: given to nothing that would write them
        self._tensors: dict[int, _Tensor] = {}
        self._junk: Mapping[int, int] = defaultdict(
            lambda: _USUAL_JUNK, dict.fromkeys(varied, junk)
        )
        self.observe(reference.case)
        self.outcome = self._outcome(reference)

    def allocate(self, shape: Sequence[int], dtype: str) -> Array:
        array, number = super().allocate(shape, dtype), self.allocations
        array[...] = _junk_like(array, self._junk[number])
        self._note(array, number)
        return array

    def view(self, storage: Any, offset: int, shape: Sequence[int], dtype: str) -> Array:
        array = super().view(storage, offset, shape, dtype)
        if owner := self._tensors.get(id(storage)):
            self.untouched.pop(id(storage), None)
            self._note(array, owner.allocation)
        return array

    def apply(self, callee: Any, args: Sequence[Any], *rest: Any, **options: Any) -> Run:
        function = callee.function if isinstance(callee, Closure) else None
        is_registered = isinstance(function, ExternFunc) and function.name not in self.kernels
        if is_registered or function is None:
            for _, arg in labelled("", tuple(args)):  # it may be Python's output, or its scratch
                self.untouched.pop(id(arg), None)
        return super().apply(callee, args, *rest, **options)

    def run_kernel(self, name: str, args: Sequence[Any]) -> Any:
        result = super().run_kernel(name, args)
        for at, (param, arg) in enumerate(zip(self.kernels[name].params, args, strict=True)):
            tensor = self._tensors.get(id(arg))
            if tensor is None or not isinstance(param, Buffer):
                continue
            is_made_for_it = tensor.binding is self.binding and id(arg) in self.untouched
            if is_made_for_it or at in self._outputs[name]:
                self.untouched.pop(id(arg), None)
                junk, bits = _junk_like(arg, self._junk[tensor.allocation]), f"u{arg.itemsize}"
                if (mask := np.asarray(arg.view(bits) == junk.view(bits))).any():
                    self.gaps[tensor.allocation].append(_Gap(name, param, mask))
        return result

    def _note(self, array: Array, allocation: int) -> None:
        tensor = self._tensors[id(array)] = _Tensor(array, allocation, self.binding)
        if array.size:
            self.untouched[id(array)] = tensor

    def _outcome(self, reference: Reference) -> tuple[Any, ...]:
        """All that shows of the run, but for operands that a registered function overwrites."""
        values = {label: _bits(value) for label, value in self.seen.values.items()}
        for number, effect in enumerate(reference.script, 1):
            operands = f"the operands of effect {number}"
            after = dict(labelled(operands, effect.args_after))
            for label, before in labelled(operands, effect.args):
                if _bits(before) != _bits(after.get(label, before)):
                    values.pop(label, None)
        return values, self.seen.error is None, [effect.name for effect in self.seen.effects]


def _junk_like(array: Array, byte: int) -> Array:
    if array.dtype == bool:
        return np.array(byte != 0)
    return np.full(array.itemsize, byte, "uint8").view(array.dtype).reshape(())


def _bits(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.shape, value.tobytes()
    return value if isinstance(value, tuple | int) else None


def _blamed(allocation: int, usual: _Experiment, other: _Experiment) -> HazardError:
    # A kernel may write the very bits of the junk, but hardly in both runs.
    pairs = zip(usual.gaps[allocation], other.gaps[allocation], strict=False)
    gaps = [
        _Gap(a.kernel, a.buffer, both)
        for a, b in pairs
        if a.mask.shape == b.mask.shape and (both := a.mask & b.mask).any()
    ]
    untouched = [x for x in usual.untouched.values() if x.allocation == allocation]
    if gaps or not untouched:
        # Of several kernels that fill one tensor, the last to write any of it has the last word.
        gap = min(gaps or usual.gaps[allocation], key=lambda gap: int(gap.mask.sum()))
        return _kernel_at_fault(gap, usual.kernels[gap.kernel])
    binding = untouched[0].binding
    assert binding
    words = (
        f"Nothing writes `{binding.var.name}`, and the program goes on to use the junk in it. "
        "New memory is not zeroed, so fill it first."
    )
    return HazardError(words, binding.var.name, binding.span)


def _kernel_at_fault(gap: _Gap, kernel: Kernel) -> HazardError:
    first = element_name(gap.buffer, np.unravel_index(gap.mask.argmax(), gap.mask.shape))
    count = int(gap.mask.sum())
    others = f" ({count:,} of the {gap.mask.size:,} elements are left out)" if count > 1 else ""
    words = (
        f"`{gap.kernel}` never writes `{first}`{others}, and the program goes on to use the junk "
        "there. An output is not zeroed, so make the loops and conditions cover every element."
    )
    stores = (s for s in all_statements(kernel.body) if isinstance(s, Store))
    span = next((store.span for store in stores if store.buffer is gap.buffer), None)
    return HazardError(words, gap.buffer.name, span or kernel.span)
