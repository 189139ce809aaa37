"""A graph function while it is being written. The parser and both builders write through this.

A draft names nested calls, infers types and groups bindings into blocks.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from explorer.diagnostics import ExplorerError, ShapeError, Span, located
from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Body,
    Call,
    Function,
    GetItem,
    If,
    MatchCast,
    Operand,
    Tuple,
    Value,
    Var,
    is_operator,
)
from explorer.ir.identity import Names
from explorer.ir.inference import result_type, type_of
from explorer.ir.limits import check_rank, check_size, check_tuple
from explorer.ir.normal_form import make_body, map_operands
from explorer.ir.relations import Fit, fit
from explorer.ir.types import VOID, ShapeType, TensorType, TupleType, Type
from explorer.ir.walk import Name, definable_symbols, dims_in

_OPERANDS = Operand.__args__


class AnnotationError(ShapeError):
    """The type written on a variable contradicts its value."""


class Locals:
    """What a global function shares with the branches and functions inside it."""

    def __init__(self) -> None:
        self.in_scope: set[Name] = set()
        self.places: dict[int, tuple[Value, Callable[[], Span]]] = {}  # where values were written
        self.checked_types: set[Type] = set()
        self._is_chosen: dict[Var, bool] = {}

    def variable(self, name: str, type: Type, *, chosen: bool = True) -> Var:
        """A new variable. A name that the user has `chosen` has the better claim."""
        self._is_chosen[var := Var(name, type)] = chosen
        return var

    def adopt(self, var: Var) -> None:
        self._is_chosen[var] = True

    def discard(self, var: Var) -> None:
        del self._is_chosen[var]

    def rename(self, var: Var, name: str, *, chosen: bool) -> None:
        var.name, self._is_chosen[var] = name, chosen

    def settle_names(self) -> None:
        """Make the names unique. Only at the end is it known which ones the user left free."""
        owners: dict[str, Var] = {}
        for var, chosen in self._is_chosen.items():
            if chosen:
                owners.setdefault(var.name, var)
        names = Names(owners)
        for var in self._is_chosen:
            if owners.get(var.name) is not var:
                var.name = names.fresh(var.name)


class BodyDraft:
    """The inside of a function or of a branch."""

    def __init__(self, locals: Locals) -> None:
        self.locals = locals
        self.in_dataflow = False
        self.bindings: list[Binding] = []  # of the block that is open
        self._blocks: list[BindingBlock] = []
        self._defined: list[Name] = []
        self._named: dict[int, tuple[Value, Operand]] = {}

    def emit(
        self,
        value: Value,
        annotation: Type | None = None,
        name: str | None = None,
        span: Span | None = None,
    ) -> Var:
        """Bind `value` to a new variable, after the calls that are nested in it."""
        flat = self._flatten(value, span)
        try:
            type = self._infer(flat)
        except ExplorerError as error:
            error.span = error.span or self._place(value, span)
            raise
        if annotation is not None and annotation != type:
            if fit(type, annotation) is Fit.NEVER:
                raise AnnotationError(f"The annotation says {annotation}, but the value is {type}.")
            was_flat = flat is value or flat == value
            if isinstance(flat, Call) and was_flat:  # as in TVM: not if operands were nested
                type = annotation
        return self.bind(self._variable(name, type), flat, span)

    def bind(self, var: Var, value: Value, span: Span | None = None) -> Var:
        """Add a binding as it is."""
        if isinstance(value, MatchCast):
            self.define(definable_symbols([value.type]))
        self.bindings.append(Binding(var, value, span=span))
        return var

    def operand(self, value: Value, span: Span | None = None) -> Operand:
        """`value` in a form that a call can take, which may mean binding it first."""
        if isinstance(value, Var):
            return Tuple() if type(value.type) is TupleType and value.type == VOID else value
        # Innermost first, and without recursion: a Python loop can nest calls to any depth.
        pending: list[tuple[Value, Span | None, bool]] = [(value, span, False)]
        while pending:
            part, place, is_ready = pending.pop()
            if is_ready:
                # Holding `part` keeps its id from being reused.
                self._named[id(part)] = part, self._name(self._flatten(part, place), place)
            elif id(part) not in self._named:
                pending.append((part, place := self._place(part, place), True))
                pending += [(inner, place, False) for inner in reversed(_nested_in(part))]
        return self._named[id(value)][1]

    def define(self, symbols: Iterable[Name]) -> None:
        new = [symbol for symbol in symbols if symbol not in self.locals.in_scope]
        self._defined += new
        self.locals.in_scope.update(new)

    def begin_dataflow(self) -> None:
        self._end_block(BindingBlock(tuple(self.bindings)))
        self.in_dataflow = True

    def end_dataflow(self, outputs: Iterable[Var]) -> None:
        exported = set(outputs)
        ordered = tuple(binding.var for binding in self.bindings if binding.var in exported)
        self._end_block(BindingBlock(tuple(self.bindings), True, ordered))
        self.in_dataflow = False

    def last_output(self) -> Var | None:
        """The variable that was bound last, if it is the output of a dataflow block."""
        block = self._blocks[-1] if self._blocks and not self.bindings else None
        if block and block.outputs and block.outputs[-1] is block.bindings[-1].var:
            return block.outputs[-1]
        return None

    def finish(self, result: Value, span: Span | None = None) -> Body:
        operand = self.operand(result, span)
        self._end_block(BindingBlock(tuple(self.bindings)))
        self.locals.in_scope.difference_update(self._defined)
        return make_body(self._blocks, operand)

    def _name(self, flat: Value, span: Span | None) -> Operand:
        if isinstance(flat, _OPERANDS):
            return cast(Operand, flat)
        with located(span):
            var = self._variable(None, self._infer(flat))
        return self.operand(self.bind(var, flat, span))

    def _end_block(self, block: BindingBlock) -> None:
        self._blocks.append(block)
        self.bindings = []
        self._named.clear()

    def _variable(self, name: str | None, type: Type) -> Var:
        default = "lv" if self.in_dataflow else "gv"
        return self.locals.variable(name or default, type, chosen=name is not None)

    def _flatten(self, value: Value, span: Span | None) -> Value:
        if isinstance(value, Var):
            return self.operand(value)
        if type(value) is Call and is_operator(value.callee) and _are_tensors(value.args):
            return value
        if isinstance(value, Call | Tuple | GetItem | MatchCast | If):
            return map_operands(value, lambda part: self.operand(part, span))
        return value

    def _place(self, value: Value, default: Span | None) -> Span | None:
        place = self.locals.places.get(id(value))
        return place[1]() if place else default

    def _infer(self, value: Value) -> Type:
        if isinstance(value, MatchCast):
            _check_cast(value)
        if not isinstance(type := type_of(value, self.locals.in_scope), TensorType):
            check_tuple(type)
        if type not in self.locals.checked_types:
            _check_sizes(type)
            self.locals.checked_types.add(type)
        return type


class FunctionDraft(BodyDraft):
    def __init__(self, locals: Locals) -> None:
        super().__init__(locals)
        self.params: list[Var] = []

    def add_param(self, var: Var) -> Var:
        _check_sizes(var.type)
        self.params.append(var)
        self.define(definable_symbols([var.type]))
        return var

    def function(
        self,
        result: Value,
        annotation: Type | None,
        *,
        name: str | None,
        pure: bool,
        attrs: Mapping[str, Any],
        span: Span | None = None,
    ) -> Function:
        """The finished function. Its result type is the body's, unless `annotation` says more."""
        body = self.finish(result, span)
        if annotation is not None and fit(found := type_of(body.result), annotation) is Fit.NEVER:
            raise ShapeError(f"The function is said to return {annotation}, but returns {found}.")
        params = tuple(self.params)
        type = result_type(params, body, annotation)
        return Function(params, body, type, pure, attrs, name, span=span)


def _are_tensors(operands: Iterable[Value]) -> bool:
    return all(type(x) is Var and type(x.type) is TensorType for x in operands)


def _nested_in(value: Value) -> list[Value]:
    parts: list[Value] = []

    def note(part: Any) -> Any:
        if not isinstance(part, Var):
            parts.append(part)
        return part

    map_operands(value, note)
    return parts


def _check_sizes(type: Type) -> None:
    if isinstance(type, TensorType | ShapeType):
        check_rank(type.ndim)
    for size in dims_in(type):
        check_size(size)


def _check_cast(value: MatchCast) -> None:
    actual = type_of(value.source)
    if fit(actual, value.type) is Fit.NEVER:
        raise ShapeError(f"R.match_cast can never succeed: {actual} is not {value.type}.")
