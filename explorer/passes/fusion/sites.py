"""The kernel calls of a function, with all that the choice of groups needs to know of each."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from explorer.analysis.effects import Effects
from explorer.analysis.kernel_pattern import Pattern, row_rank
from explorer.ir.graph import Binding, Body, Call, Function, Var
from explorer.ir.identity import NodeId
from explorer.ir.module import Module
from explorer.ir.types import TensorType
from explorer.ir.walk import bodies_of, variables_in
from explorer.ops.calls import CallTIR
from explorer.passes.fusion.calls import called_kernel, is_costly, kernel_sizes
from explorer.rewrite import Reason, Why
from explorer.symbolic import Dim

OPAQUE = Reason("opaque", "The kernel of `{call}` is opaque, or has no `op_pattern` yet.")
INEXACT = Reason(
    "inexact call",
    "`{call}` has several results, a scalar argument, or sizes that only the run can check.",
)
IN_PLACE = Reason("in place", "`{call}` touches a tensor that is overwritten in place.")


@dataclass(eq=False)
class Site:
    """A kernel call that could be fused."""

    binding: Binding
    pattern: Pattern
    shape: tuple[Dim, ...]
    rows: tuple[Dim, ...] | None  # for a row-wise reduction, the sizes of the axes that it keeps
    stretch: int  # calls of one stretch have no block boundary or effect between them
    inputs: list["Site"]
    is_costly: bool  # it calls a function such as exp


class Sites:
    """`fit` has the calls that could be fused, in order, and `unfit` says why others could not."""

    def __init__(self, module: Module, function: Function, effects: Effects) -> None:
        self.fit: dict[Var, Site] = {}
        self.unfit: dict[Var, tuple[NodeId, Why]] = {}
        self.users: dict[Var, list[Var | None]] = defaultdict(list)  # None is a body's result
        self._module, self._effects = module, effects
        self._stretch = 0
        self._collect(function.body)

    def first_user(self, var: Var) -> Var | None:
        """The first kernel call that reads `var`."""
        return next((x for x in self.users[var] if x in self.fit or x in self.unfit), None)

    def _collect(self, body: Body) -> None:
        for block in body.blocks:
            self._stretch += 1
            for binding in block.bindings:
                for var in variables_in(binding.value):
                    self.users[var].append(binding.var)
                for inner in bodies_of(binding.value):
                    self._collect(inner)
                self._stretch += self._effects.of(binding) is not None
                self._consider(binding)
        self._stretch += 1
        for var in variables_in(body.result):
            self.users[var].append(None)

    def _consider(self, binding: Binding) -> None:
        call, var = binding.value, binding.var
        if not isinstance(call, Call) or not isinstance(call.callee, CallTIR):
            return
        kernel = called_kernel(call, self._module)
        stated = kernel.attrs.get("op_pattern") if kernel else None
        label: Any = getattr(stated, "value", stated)  # scripts may write it as T.int32(4)
        if kernel is None or label not in range(Pattern.CONTRACTION + 1):
            self.unfit[var] = binding.id, OPAQUE(call=var)
        elif kernel_sizes(kernel, call) is None:
            self.unfit[var] = binding.id, INEXACT(call=var)
        elif self._effects.touches_changing_storage(binding):
            self.unfit[var] = binding.id, IN_PLACE(call=var)
        else:
            result = call.type_args[0]
            assert isinstance(result, TensorType)
            rank = row_rank(kernel) if label == Pattern.REDUCTION else None
            rows = None if rank is None else result.dims[:rank]
            inputs = [self.fit[x] for x in variables_in(call) if x in self.fit]
            self.fit[var] = Site(
                binding, Pattern(label), result.dims, rows, self._stretch, inputs, is_costly(kernel)
            )
