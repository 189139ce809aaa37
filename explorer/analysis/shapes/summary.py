"""Everything about the sizes of one function, ready to show or to choose inputs by."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from weakref import WeakKeyDictionary

from explorer.analysis.shapes.constraints import Constraint
from explorer.analysis.shapes.contracts import kernel_contract
from explorer.analysis.shapes.explanation import Explanation, explain_origin
from explorer.analysis.shapes.inference import Inference
from explorer.analysis.shapes.program import ModuleShapes
from explorer.analysis.shapes.records import (
    NULL,
    Dims,
    ListRecord,
    Record,
    TensorRecord,
    symbols_of,
)
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Function, Var
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.types import ShapeType, TensorType, TupleType, Type, shape_text
from explorer.symbolic import Dim, Relation, Symbol, evaluate, substitute, symbols_in
from explorer.symbolic.search import find_values

_USUAL_SIZE = 4
_MODULES: WeakKeyDictionary[Module, tuple[ModuleShapes, dict[str, "Summary"]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Size:
    """A size in the signature. It is free, or else `follows` from others."""

    symbol: Symbol
    follows: Dim | None = None
    find_reasons: Callable[[], tuple[Constraint, ...]] = field(default=tuple, repr=False)

    @cached_property
    def because(self) -> tuple[Constraint, ...]:
        return self.find_reasons()

    @property
    def name(self) -> str:
        return self.symbol.name


class Summary:
    """Concrete sizes are given by name. A variable is given as itself or by its name."""

    def __init__(self, inference: Inference) -> None:
        self._found = inference
        self.constraints = tuple(inference.constraints)
        self.error = inference.errors[0][0] if inference.errors else None
        self._completed: tuple[dict[str, int], dict[str, int]] | None = None

    def record(self, var: Var | str) -> Record:
        stored = self._found.records.get(self._found.layout.variable(var), NULL)
        return self._found.simplified(stored)

    def shape(self, var: Var | str) -> Dims | None:
        """None unless it is a tensor of known rank."""
        record = self.record(var)
        is_tensor = isinstance(self._found.layout.variable(var).type, TensorType)
        return record.shape if is_tensor and isinstance(record, TensorRecord) else None

    def text(self, var: Var | str) -> str:
        return _text(self._found.layout.variable(var).type, self.record(var))

    def concrete(self, var: Var | str, sizes: Mapping[str, int]) -> tuple[int | None, ...] | None:
        """An entry is None if it depends on data, or if these sizes leave it undefined."""
        shape, known = self.shape(var), self.complete(sizes)
        values = (_value(dim, known) for dim in shape or ())
        return None if shape is None else tuple(None if x is None or x < 0 else x for x in values)

    @cached_property
    def sizes(self) -> tuple[Size, ...]:
        found = self._found
        signature = ListRecord(tuple(found.records[param] for param in found.layout.params))
        symbols = dict.fromkeys(symbols_of(signature))
        leaders: dict[Symbol, Dim] = {}  # a representative may be a name given inside the body
        for symbol in symbols:
            if isinstance(name := found.simplify(symbol), Symbol):
                leaders.setdefault(name, name if name in symbols else symbol)
        by_statement = {c.statement: c for c in self.constraints if not c.conditional}

        def size(symbol: Symbol) -> Size:
            value = substitute(found.facts.solution(symbol), leaders)
            if value is symbol or not all(x in symbols for x in symbols_in(value)):
                return Size(symbol)
            return Size(symbol, value, partial(reasons, Relation(symbol, "==", value)))

        def reasons(claim: Relation) -> tuple[Constraint, ...]:
            used = (fact.statement for fact in found.facts.reasons(claim))
            return tuple(by_statement[statement] for statement in used if statement in by_statement)

        return tuple(map(size, symbols))

    def complete(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """The free sizes as given, or else 1, and all that follows from them."""
        if self._completed and sizes in self._completed:
            return self._completed[1]
        known = {x.name: sizes.get(x.name, 1) for x in self.sizes if x.follows is None}
        derived = [(x.symbol, x.follows) for x in self.sizes if x.follows is not None]
        for symbol, dim in (*derived, *self._found.definitions.items()):
            if (value := _value(dim, known)) is not None:
                known.setdefault(symbol.name, value if symbol.signed else max(value, 0))
        self._completed = dict(sizes), known
        return known

    def broken(self, sizes: Mapping[str, int]) -> list[Constraint]:
        """The constraints that stop every run with these free sizes."""
        known = self.complete(sizes)
        return [c for c in self.constraints if not c.conditional and c.holds(known) is False]

    def explain(self, var: Var | str, axis: int | None = None) -> Explanation:
        return explain_origin(self._found, self._found.layout.variable(var), axis)

    def satisfying(self, preferred: Mapping[str, int]) -> dict[str, int]:
        """If possible, sizes with which every branch can run too."""
        ordered = sorted(self.sizes, key=lambda size: size.follows is not None)
        wishes = {x.symbol: preferred.get(x.name, _USUAL_SIZE) for x in ordered}
        certain = [fact.statement for fact in self._found.facts.in_force]
        conditional = [c.statement for c in self.constraints if c.conditional]
        values = find_values(certain + conditional, wishes) if conditional else None
        values = values or find_values(certain, wishes) or wishes
        return {x.name: values[x.symbol] for x in self.sizes}


def _value(dim: Dim, known: Mapping[str, int]) -> int | None:
    with suppress(ShapeError):
        return evaluate(dim, {x: known[x.name] for x in symbols_in(dim) if x.name in known})
    return None


def _text(type: Type, record: Record) -> str:
    match type, record:
        case TensorType(), TensorRecord(shape):
            return shape_text(shape)
        case ShapeType(), TensorRecord(_, values):
            return f"Shape{shape_text(values)}"
        case TupleType(fields), ListRecord(items) if any(parts := [*map(_text, fields, items)]):
            return f"({', '.join(part or '_' for part in parts)})"
    return ""


def summarize(module: Module, name: str) -> Summary:
    """The sizes of a graph function, at any step. A contradiction is reported as `.error`."""
    if not isinstance(module[name], Function):
        raise ShapeError(f"`{name}` is not a graph function.")
    if module not in _MODULES:
        _MODULES[module] = ModuleShapes(module.functions), {}
    shapes, summaries = _MODULES[module]
    if name not in summaries:
        summaries[name] = Summary(shapes.inference(name))
    return summaries[name]


def satisfying_sizes(module: Module, name: str, preferred: Mapping[str, int]) -> dict[str, int]:
    """Sizes near `preferred` that the function accepts; `preferred` itself if none are found."""
    if not isinstance(kernel := module[name], Kernel):
        return {**preferred, **summarize(module, name).satisfying(preferred)}
    contract = kernel_contract(kernel)
    wishes = {
        x: preferred.get(x.name, _USUAL_SIZE) for x in symbols_of(ListRecord(contract.params))
    }
    values = find_values([need for need, _ in contract.needs], wishes) or wishes
    return {**preferred, **{symbol.name: values[symbol] for symbol in wishes}}
