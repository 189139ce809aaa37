"""Building a module one binding at a time, in the style of TVM's `BlockBuilder`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.analysis.well_formed import well_formed
from explorer.diagnostics import ExplorerError
from explorer.ir.draft import FunctionDraft, Locals
from explorer.ir.fingerprint import fingerprint
from explorer.ir.graph import Call, GlobalVar, MatchCast, Value, Var
from explorer.ir.identity import Names
from explorer.ir.inference import signature_of
from explorer.ir.module import Member, Module, Program, check_function_name, named
from explorer.ir.types import Type
from explorer.ops import OPERATORS
from explorer.ops.operands import to_operand
from explorer.rewrite.te_call import te_call


@dataclass
class _Open:
    """The function that is being built."""

    draft: FunctionDraft
    outputs: list[Var] = field(default_factory=list)
    result: Value | None = None


class BlockBuilder:
    """Collects functions. `emit` adds a binding to the one that is open, and infers its type."""

    def __init__(self, mod: Module | None = None) -> None:
        self._start = Module({}) if mod is None else mod
        self._functions = dict(self._start.functions)
        self._names = Names(self._functions)
        self._added: dict[Hashable, str] = {}
        self._open: _Open | None = None

    @contextmanager
    def function(
        self,
        name: str,
        params: Var | Sequence[Var] | None = None,
        attrs: Mapping[str, Any] | None = None,
        pure: bool = True,
        private: bool = False,
    ) -> Iterator[None]:
        """Opens a graph function. Its parameters may instead be given to `emit_func_output`."""
        if self._open:
            raise ExplorerError("A function is already open.", hint="Finish it first.")
        check_function_name(name)
        if name in self._functions:
            raise ExplorerError(f"The module already has a function `{name}`.")
        self._names.fresh(name)  # so that no kernel takes it
        self._open = building = _Open(FunctionDraft(Locals()))
        try:
            self._add_params(params)
            yield
        finally:
            self._open = None
        if building.result is None:
            raise ExplorerError(f"`{name}` has no result.", hint="Call emit_func_output in it.")
        attrs = {**(attrs or {}), **({} if private else {"global_symbol": name})}
        function = building.draft.function(building.result, None, name=name, pure=pure, attrs=attrs)
        building.draft.locals.settle_names()
        _check(function)
        self._functions[name] = function

    @contextmanager
    def dataflow(self) -> Iterator[None]:
        """Opens a dataflow block. Only what `emit_output` binds outlives it."""
        building = self._current("dataflow")
        if building.draft.in_dataflow:
            raise ExplorerError("A dataflow block cannot be inside another.")
        building.draft.begin_dataflow()
        building.outputs = []
        yield
        building.draft.end_dataflow(building.outputs)

    def emit(self, expr: Any, name_hint: str = "") -> Var:
        """Binds `expr` to a new variable, after any calls that are nested in it."""
        return self._current("emit").draft.emit(to_operand(expr), name=name_hint or None)

    def emit_output(self, output: Any, name_hint: str = "") -> Var:
        """Like `emit`, for a variable that outlives the dataflow block."""
        building = self._current("emit_output")
        if not building.draft.in_dataflow:
            raise ExplorerError("emit_output must be inside `with builder.dataflow():`.")
        building.outputs.append(self.emit(output, name_hint or "gv"))
        return building.outputs[-1]

    def match_cast(self, value: Any, ty: Type, name_hint: str = "") -> Var:
        """Binds `value` at this type, which is checked when the program runs."""
        return self.emit(MatchCast(to_operand(value), _type(ty)), name_hint)

    def emit_func_output(self, output: Any, params: Var | Sequence[Var] | None = None) -> None:
        """Gives the open function its result."""
        building = self._current("emit_func_output")
        if building.draft.in_dataflow:
            raise ExplorerError("emit_func_output must come after the dataflow block has ended.")
        if params is not None and building.draft.params:
            raise ExplorerError("The function already has its parameters.")
        self._add_params(params)
        building.result = building.draft.operand(to_operand(output))

    def call_te(self, func: Callable[..., Any], *args: Any, **keywords: Any) -> Call:
        """Makes a kernel from a function on `te` tensors, and returns the `call_tir` of it."""
        name = keywords.pop("primfunc_name_hint", None) or getattr(func, "__name__", "")
        draft = self._current("call_te").draft
        kernel, operands, outputs = te_call(func, args, keywords, draft.operand)
        callee = self.add_func(kernel, name if name.isidentifier() else "te_func")
        return OPERATORS["call_tir"].call(callee, operands, outputs)

    def emit_te(self, func: Callable[..., Any], *args: Any, **keywords: Any) -> Var:
        """`emit` of `call_te`."""
        name_hint = keywords.pop("name_hint", "")
        return self.emit(self.call_te(func, *args, **keywords), name_hint)

    def add_func(self, func: Member, func_name: str) -> GlobalVar:
        """Adds a function, with a suffix if its name is taken. The same one is added only once."""
        if not isinstance(func, Member):
            raise ExplorerError(f"add_func takes a function, but got {type(func).__name__}.")
        check_function_name(func_name)
        key = fingerprint(named(func, func_name))
        if (name := self._added.get(key)) is None:
            name = self._added[key] = self._names.fresh(func_name)
            self._functions[name] = named(func, name)
        return GlobalVar(name, signature_of(func))

    def update_func(self, gv: GlobalVar, updated_func: Member) -> None:
        """Replaces a function of the module."""
        if gv.name not in self._functions:
            raise ExplorerError(f"The module has no function `{gv.name}`.")
        self._added.clear()
        self._functions[gv.name] = named(updated_func, gv.name)

    def get(self) -> Module:
        """The module, with the functions that are finished. It must be well formed."""
        module = replace(self._start, functions=self._functions)
        if well_formed(self._start):
            _check(module)
        return module

    finalize = get

    def _current(self, caller: str) -> _Open:
        if self._open is None:
            raise ExplorerError(f"{caller} must be inside `with builder.function(...):`.")
        if self._open.result is not None:
            raise ExplorerError(f"{caller} cannot come after emit_func_output.")
        return self._open

    def _add_params(self, params: Var | Sequence[Var] | None) -> None:
        draft = self._current("function").draft
        listed = () if params is None else params if isinstance(params, Sequence) else (params,)
        for param in listed:
            if not isinstance(param, Var):
                hint = 'Make one with explorer.Var("x", R.Tensor(...)).'
                raise ExplorerError(f"A parameter must be a variable, not {param!r}.", hint=hint)
            _type(param.type)
            draft.locals.adopt(draft.add_param(param))


def _check(program: Program) -> None:
    for problem in well_formed(program).problems:
        raise ExplorerError(problem.message, problem.span, hint=problem.hint)


def _type(type: Any) -> Type:
    if not isinstance(type, Type):
        raise ExplorerError(f"Expected a type such as R.Tensor(...), but got {type!r}.")
    return type
