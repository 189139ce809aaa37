"""The frames of graph functions. Types and operators are here too, as in `explorer.script.relax`.

with R.function():
    R.func_name("main")
    x = R.arg("x", R.Tensor(("n",), "float32"))
    R.func_ret_value(R.emit(R.add(x, x)))
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from explorer.diagnostics import ParseError, Span, located
from explorer.ir import graph
from explorer.ir.draft import BodyDraft, FunctionDraft, Locals
from explorer.ir.graph import Body, Function, MatchCast, Operand, Value, Var
from explorer.ir.inference import type_of
from explorer.ir.limits import NESTING
from explorer.ir.types import AnyType, PrimType, TensorType, Type
from explorer.ops.operands import to_operand
from explorer.script.attributes import add_attributes
from explorer.script.ir_builder.base import Frame, IRBuilder
from explorer.script.ir_builder.ir import finish_function
from explorer.script.relax_types import to_type
from explorer.script.relax_values import to_value

__all__ = [
    "Else",
    "If",
    "Then",
    "arg",
    "dataflow",
    "emit",
    "emit_match_cast",
    "func_attr",
    "func_name",
    "func_ret_ty",
    "func_ret_value",
    "function",
    "output",
]


class BodyFrame(Frame):
    """A frame that bindings go to."""

    draft: BodyDraft

    def __enter__(self) -> Any:
        if sum(isinstance(frame, BodyFrame) for frame in IRBuilder.current().frames) >= NESTING:
            raise ParseError(f"Statements are nested more than {NESTING} deep.")
        return super().__enter__()


class FunctionFrame(BodyFrame):
    """Inside another graph function it makes a local function, and binds it to `var`."""

    draft: FunctionDraft

    def __init__(self, pure: bool, private: bool) -> None:
        self.pure, self.private = pure, private
        self.name: str | None = None
        self.attrs: dict[str, Any] = {}
        self.annotation: Type | None = None
        self.result: Value | None = None
        self.result_span: Span | None = None
        self.var: Var | None = None  # set beforehand if the function calls itself

    def __enter__(self) -> Any:
        around = IRBuilder.current().find(BodyFrame)
        self.draft = FunctionDraft(around.draft.locals if around else Locals())
        self.outer = _open_body("R.function") if around else None
        return super().__enter__()

    def finish(self) -> None:
        if self.result is None:
            hint = "End it with `return`, or R.func_ret_value in a builder."
            raise ParseError("The function returns nothing.", hint=hint)
        if self.name and not self.private and self.outer is None:
            self.attrs.setdefault("global_symbol", self.name)
        with located(self.result_span):
            self.function: Function = self.draft.function(
                self.draft.operand(self.result, self.result_span),
                self.annotation,
                name=self.name,
                pure=self.pure,
                attrs=self.attrs,
                span=self.span,
            )
        if self.outer is None:
            self.draft.locals.settle_names()
            finish_function(self.function)
        elif self.var is None:
            self.var = self.outer.emit(self.function, name=self.name, span=self.span)
        else:  # its own calls were typed by the stated result, which therefore stands
            self.function = replace(self.function, return_type=self.annotation or AnyType())
            self.outer.bind(self.var, self.function, self.span)


class DataflowFrame(Frame):
    outputs: tuple[Var, ...] | None = None

    def start(self) -> None:
        if isinstance(self.parent, DataflowFrame):
            raise ParseError("A dataflow block cannot be inside another.")
        if not isinstance(self.parent, BodyFrame):
            raise ParseError("R.dataflow must be inside a graph function.")
        self.draft = self.parent.draft
        self.draft.begin_dataflow()

    def finish(self) -> None:
        self.draft.end_dataflow(self.outputs or ())


class IfFrame(Frame):
    """After it has ended, `var` holds the result of the branch that was taken."""

    var: Var

    def __init__(self, condition: Value) -> None:
        self.outer = _open_body("An `if`")
        self.condition = self.outer.operand(condition, IRBuilder.current().span)
        if not _may_be_one_number(type := type_of(self.condition)):
            raise ParseError(f"The condition must be one boolean or number, but is {type}.")
        self.branches: list[tuple[str, Body]] = []

    def finish(self) -> None:
        if len(self.branches) < 2:
            raise ParseError("An `if` needs an `else`, so that its result always has a value.")
        (name, then), (other_name, otherwise) = self.branches
        if name != other_name:
            raise ParseError(
                f"One branch ends by assigning `{name}`, and the other `{other_name}`.",
                hint="End both with the same name. It is the only one that outlives the `if`.",
            )
        value = graph.If(self.condition, then, otherwise)
        self.var = self.outer.emit(value, name=name, span=self.span)


class BranchFrame(BodyFrame):
    def __init__(self, position: int) -> None:
        self._position = position
        self._word = ("then", "else")[position]

    def start(self) -> None:
        if not isinstance(self.parent, IfFrame) or len(self.parent.branches) != self._position:
            raise ParseError("R.If takes one R.Then, and after it one R.Else.")
        self._branches = self.parent.branches
        self.draft = BodyDraft(self.parent.outer.locals)

    def finish(self) -> None:
        bindings = self.draft.bindings
        if (last := bindings[-1].var if bindings else self.draft.last_output()) is None:
            hint = "Both branches assign the same name, which is the result of the `if`."
            raise ParseError("A branch must end with an assignment.", hint=hint)
        name = last.name
        result: Value = last
        if bindings and isinstance(bindings[-1].value, Operand):
            result = bindings.pop().value  # this is only how the result of a branch is written
            self.draft.locals.discard(last)
        else:
            self.draft.locals.rename(last, f"{name}_{self._word}", chosen=False)
        self._branches.append((name, self.draft.finish(result)))


def function(is_pure: bool = True, is_private: bool = False) -> FunctionFrame:
    """Opens a graph function."""
    return FunctionFrame(is_pure, is_private)


def func_name(name: str) -> None:
    frame = _function("func_name")
    if frame.name is not None:
        raise ParseError(f"The function is already named `{frame.name}`.")
    frame.name = name


def arg(name: str, type: Any) -> Var:
    """Adds a parameter, and returns it."""
    if not isinstance(name, str):
        raise ParseError("R.arg takes the parameter's name, and then its type.")
    draft = _function("arg").draft
    return draft.add_param(draft.locals.variable(name, to_type(type)))


def func_attr(attrs: Mapping[str, Any]) -> None:
    """Attaches attributes to the function."""
    frame = _function("func_attr")
    add_attributes(frame.attrs, attrs)
    if frame.private and "global_symbol" in frame.attrs:
        raise ParseError("A private function cannot have a `global_symbol`.")


def func_ret_ty(type: Any) -> None:
    frame = _function("func_ret_ty")
    if frame.annotation is not None:
        raise ParseError("The function already has a return type.")
    frame.annotation = to_type(type)


def func_ret_value(value: Any) -> None:
    builder = IRBuilder.current()
    frame = _function("func_ret_value")
    if builder.top is not frame:
        hint = "Assign the value here, and return it at the end of the function."
        raise ParseError("A function cannot return from a branch or a dataflow block.", hint=hint)
    if frame.result is not None:
        raise ParseError("A graph function has only one `return`.")
    frame.result, frame.result_span = to_value(value), builder.span


def dataflow() -> DataflowFrame:
    """Opens a block with no effects and no branches: `with R.dataflow():`."""
    return DataflowFrame()


def output(*variables: Var) -> None:
    """Ends a dataflow block. Only these of its variables outlive it."""
    frame = IRBuilder.current().top
    if not isinstance(frame, DataflowFrame):
        raise ParseError("R.output must be directly inside `with R.dataflow():`.")
    if frame.outputs is not None:
        raise ParseError("A dataflow block has only one R.output.", hint="List all outputs in it.")
    own = {binding.var for binding in frame.draft.bindings}
    for var in variables:
        if not isinstance(var, Var):
            raise ParseError("R.output takes variables.", hint="Assign the value to a name first.")
        if var not in own:
            raise ParseError(f"R.output names `{var.name}`, which this block does not define.")
    frame.outputs = variables


def emit(value: Any, annotation: Any = None, name: str | None = None) -> Var:
    """Binds `value` to a new variable, and returns that."""
    stated = None if annotation is None else to_type(annotation)
    return _open_body("A binding").emit(to_value(value), stated, name, IRBuilder.current().span)


def emit_match_cast(value: Any, type: Any, name: str | None = None) -> Var:
    """Binds `value` to a variable of this type, which is checked when the program runs."""
    return emit(MatchCast(to_value(value), to_type(type)), name=name)


def If(condition: Any) -> IfFrame:
    """Opens an `if`, which holds `with R.Then():` and `with R.Else():`."""
    return IfFrame(to_operand(condition))


def Then() -> BranchFrame:
    return BranchFrame(0)


def Else() -> BranchFrame:
    return BranchFrame(1)


def _function(caller: str) -> FunctionFrame:
    if (frame := IRBuilder.current().find(FunctionFrame)) is None:
        raise ParseError(f"R.{caller} must be inside a graph function.")
    return frame


def _open_body(what: str) -> BodyDraft:
    """The draft that the next binding goes to."""
    match frame := IRBuilder.current().top:
        case DataflowFrame() if frame.outputs is not None:
            raise ParseError("R.output must be the last statement of its dataflow block.")
        case FunctionFrame() if frame.result is not None:
            raise ParseError("`return` must be the last statement of its function.")
        case DataflowFrame() | BodyFrame():
            return frame.draft
    raise ParseError(f"{what} must be inside a graph function or one of its branches.")


def _may_be_one_number(type: Type) -> bool:
    if isinstance(type, TensorType):
        return all(size == 1 for size in type.shape or () if isinstance(size, int))
    return isinstance(type, PrimType | AnyType)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    from explorer.script import relax

    return getattr(relax, name)
