"""The rules of a graph function that can be checked without the rest of its module."""

from collections.abc import Iterable
from typing import cast

from explorer.analysis.purity import FORCE_PURE, forbids_effects, is_impure_call
from explorer.analysis.scopes import Visible
from explorer.analysis.well_formed.problems import Problem
from explorer.diagnostics import ExplorerError, Span
from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Body,
    Call,
    Function,
    GlobalVar,
    If,
    MatchCast,
    Operand,
    Value,
    Var,
)
from explorer.ir.inference import type_of
from explorer.ir.relations import Fit, fit
from explorer.ir.walk import Name, definable_symbols, leaves, names_in, names_in_type, types_in
from explorer.ops.base import TensorOperator


class GraphRules:
    """One walk over a function. `globals` are what it expects of the module."""

    def __init__(self, function: Function) -> None:
        self.problems: list[Problem] = []
        self.globals: dict[tuple[str, int], tuple[GlobalVar, Span | None]] = {}
        self._visible = Visible[Name]()
        self._homes: dict[Name, BindingBlock] = {}  # of the variables that are not exported
        self._defined: set[Var] = set()
        self._open: list[BindingBlock] = []
        self._span = function.span
        self._function(function, function.name or "main")

    def _report(self, message: str, hint: str | None = None) -> None:
        self.problems.append(Problem(message, self._span, hint))

    def _function(self, function: Function, name: str) -> None:
        depth, self._span = len(self._visible), function.span or self._span
        for param in function.params:
            self._define(param)
        self._visible.define(definable_symbols(p.type for p in function.params))
        self._use(name for type in types_in(function) for name in names_in_type(type))

        if function.attrs.get(FORCE_PURE) and not function.pure:
            self._report(f"`{name}` is impure, but has the attribute `{FORCE_PURE}`.")
        self._body(function.body, name if forbids_effects(function) else None)
        self._visible.leave(depth)

    def _body(self, body: Body, pure_function: str | None) -> None:
        depth, span = len(self._visible), self._span
        for block in body.blocks:
            self._block(block, pure_function)
        self._span = span
        if isinstance(body.result, Operand):
            self._open.append(BindingBlock(()))  # a result is outside every block
            self._operands(body.result)
            self._open.pop()
        else:
            self._report("A result must be a variable or a constant, not a call.")
        self._visible.leave(depth)

    def _block(self, block: BindingBlock, pure_function: str | None) -> None:
        outputs = set(block.outputs)
        self._open.append(block)
        for binding in block.bindings:
            self._span = binding.span or self._span
            if operands := _tensor_operands(binding.value):  # then only its names need a look
                self._use((*operands, *names_in_type(binding.var.type)))
                self._define(binding.var)
            else:
                self._purity(binding, block.is_dataflow, pure_function)
                self._binding(binding, pure_function)
            if block.is_dataflow and binding.var not in outputs:
                self._homes[binding.var] = block
        self._open.pop()
        for var in outputs.difference(binding.var for binding in block.bindings):
            self._report(f"`{var}` is an output of a dataflow block that does not define it.")

    def _purity(self, binding: Binding, in_dataflow: bool, pure_function: str | None) -> None:
        value = binding.value
        if in_dataflow and isinstance(value, If):
            self._report("An `if` cannot be inside a dataflow block.", "End the block before it.")
        if isinstance(value, Call) and is_impure_call(value):
            call = f"The call of `{value.callee.name}` is impure, but"
            if in_dataflow:
                self._report(f"{call} is inside a dataflow block.", "Move it out of the block.")
            elif pure_function:
                hint = "Write @R.function(pure=False)."
                self._report(f"{call} `{pure_function}` is a pure function.", hint)

    def _binding(self, binding: Binding, pure_function: str | None) -> None:
        var, value = binding.var, binding.value
        if isinstance(value, Function):  # it may call itself, so its name comes first
            self._define(var)
            self._function(value, var.name)
            return
        is_flat = self._operands(value)
        if isinstance(value, If):
            self._body(value.then, pure_function)
            self._body(value.otherwise, pure_function)
        elif isinstance(value, MatchCast):
            self._visible.define(definable_symbols([value.type]))
        for type in (*types_in(value), var.type):
            self._use(names_in_type(type))
        if is_flat:
            self._types(var, value)
        self._define(var)

    def _operands(self, value: Value) -> bool:
        for leaf in leaves(value):
            if isinstance(leaf, GlobalVar):
                self.globals.setdefault((leaf.name, id(leaf.type)), (leaf, self._span))
            elif not isinstance(leaf, Operand):
                self._report("An operand is itself a call.", "Give it a binding of its own.")
                return False
        self._use(names_in(value))
        return True

    def _types(self, var: Var, value: Value) -> None:
        # A tensor operator is checked when its call is made. Doing so again would double each pass.
        if isinstance(value, Call) and isinstance(value.callee, TensorOperator):
            return
        try:
            actual = type_of(value, self._visible)
        except ExplorerError as error:
            self._report(error.message, error.hint)
            return
        if fit(actual, var.type) is Fit.NEVER:
            self._report(f"`{var}` is declared as {var.type}, but its value is {actual}.")

    def _define(self, var: Var) -> None:
        if var in self._defined:
            self._report(f"`{var}` is defined more than once.")
        self._defined.add(var)
        self._visible[var] = None

    def _use(self, names: Iterable[Name]) -> None:
        for name in names:
            home = self._homes.get(name)
            if home and not (self._open and home is self._open[-1]):
                how = "captured by a local function" if home in self._open else "used outside it"
                message = f"`{name}` is local to its dataflow block, but is {how}."
                self._report(message, f"Add it to the block's outputs: R.output({name}).")
            elif name in self._visible:
                continue
            elif isinstance(name, Var):
                self._report(f"`{name}` is used where it is not defined.")
            else:
                hint = "A size is defined where it stands alone in a parameter or an R.match_cast."
                self._report(f"The size `{name}` is used where it is not defined.", hint)


def _tensor_operands(value: Value) -> tuple[Var, ...]:
    """The operands of the commonest value: a pure tensor operator's call on variables alone."""
    if type(value) is not Call or not isinstance(value.callee, TensorOperator):
        return ()
    is_plain = value.callee.is_pure and not value.type_args and {*map(type, value.args)} == {Var}
    return cast("tuple[Var, ...]", value.args) if is_plain else ()
