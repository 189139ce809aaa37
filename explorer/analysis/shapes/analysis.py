"""The shape analysis of one function, as users see it: values are inferred when asked for."""

import warnings
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from explorer.analysis.shapes.cache import Cache
from explorer.analysis.shapes.inference import Inference
from explorer.analysis.shapes.layout import Layout
from explorer.analysis.shapes.naming import Translation
from explorer.analysis.shapes.program import ModuleShapes
from explorer.analysis.shapes.queries import Queries
from explorer.analysis.shapes.records import (
    Dims,
    ListRecord,
    Record,
    TensorArrayRecord,
    TensorRecord,
    as_record,
    map_dims,
)
from explorer.analysis.shapes.rules import RULES, DimSpec, listed_specs
from explorer.diagnostics import ShapeError, did_you_mean
from explorer.diagnostics.surrogates import escaped, escaping
from explorer.ir.graph import Binding, Body, Call, Function, Tuple, Var
from explorer.ir.module import Program, as_module
from explorer.ir.types import VOID, AnyType, TensorType
from explorer.ops import Operator
from explorer.symbolic import Cause, Dim, Relation, Symbol

_LAYOUTS = {("NCHW", "NHWC"): (0, 2, 3, 1), ("NHWC", "NCHW"): (0, 3, 1, 2)}


class Analysis(Queries):
    """Shapes and facts. A value is given as its variable, its binding or its name.

    With no program it stands alone, and holds records under any names that you give them.
    """

    def __init__(self, program: Program | None = None, entry: str | None = None) -> None:
        self._layout, self._module = Layout((), Body((), Tuple())), ModuleShapes({})
        if program is not None:
            module = as_module(program)
            function = module[name := module.entry(entry)]
            if not isinstance(function, Function):
                raise ShapeError(f"`{name}` is not a graph function, so it has no values to infer.")
            members = {key: f for key, f in module.functions.items() if f is not function}
            self._module = ModuleShapes(members)
            self._layout = Layout(function.params, function.body, self._module.written_by)
        self._is_alone = program is None
        self._loose: dict[str, Var] = {}
        self._specs: list[DimSpec] = []
        self._given: dict[Var, Record] = {}  # records set on parameters, in the user's terms
        self._warned: set[str] = set()
        self.cache = Cache(self._enter, self._leave)
        self.reset()

    # Starting over

    def reset(self) -> None:
        """Forget derived records, facts and numbering. Records set on parameters stay."""
        layout = self._layout
        found = Inference(layout, self._module.contract, tolerant=False, override=self._override)
        found.cache = self.cache
        presets = self.cache.take_presets()
        self._found, self._ranged = found, []
        self._names = Translation(layout.symbols, found.minted, found.taken)
        self._inputs: dict[Var, dict[int, Dim]] = {}
        given = {var: self._enter(record) for var, record in self._given.items()}
        for preset in presets:
            self.cache.set(*preset)

        for spec in self._specs:
            for input, axis in spec.bindings:
                axes = self._inputs.setdefault(var := layout.variable(input), {})
                assert isinstance(var.type, TensorType)
                size = self._names.inward(spec.symbol)
                self.add_equal(axes.setdefault(axis % var.type.ndim, size), size)
            self.add_range(spec.symbol, spec.min, spec.max)
        for var, axes in self._inputs.items():
            given[var] = self._with_named_axes(var, given.get(var), axes)
        found.start(layout.params, given)
        found.in_scope.update(
            dict.fromkeys(x for x in self._names.symbols() if x not in layout.defined_inside)
        )

    def _with_named_axes(self, var: Var, given: Record | None, axes: dict[int, Dim]) -> Record:
        assert isinstance(var.type, TensorType)
        shape = given.shape if isinstance(given, TensorRecord) else var.type.shape
        if shape is None:
            return TensorRecord(
                tuple(axes[d] if d in axes else self._found.fresh() for d in range(var.type.ndim))
            )
        for axis, size in axes.items():
            cause = Cause(f"`{size}` names axis {axis} of `{var}`")
            self._found.require(Relation(size, "==", shape[axis]), cause)
        return TensorRecord(shape)

    def infer_all(self) -> None:
        """Reset, and then infer every value."""
        self.reset()
        self._infer_rest()

    def set_dim_specs(self, specs: Iterable[DimSpec]) -> None:
        """Name input sizes, from the next `reset` or `infer_all` on."""
        listed = listed_specs(specs)
        params = {param.name: param.type for param in self._layout.params}
        for spec in listed:
            if [other.name for other in listed].count(spec.name) > 1:
                raise ShapeError(f"The size `{spec.name}` is specified twice.")
            for input, axis in spec.bindings:
                if (type := params.get(input)) is None:
                    hint = did_you_mean(str(input), params)
                    raise ShapeError(f"The function has no input `{input}`.", hint=hint)
                rank = type.ndim if isinstance(type, TensorType) else 0
                if not isinstance(axis, int) or not -rank <= axis < rank:
                    raise ShapeError(f"The input `{input}` has no axis {axis}: it is {type}.")
        self._specs = listed

    def append_dim_specs(self, specs: Iterable[DimSpec]) -> None:
        self.set_dim_specs([*self._specs, *listed_specs(specs)])

    def input_dims(self, input: object) -> list[tuple[int, Dim]]:
        """The axes of this input that have been named, each with its symbol."""
        if (axes := self._inputs.get(self._variable(input))) is None:
            hint = "Specs take effect at the next reset() or infer_all()."
            raise ShapeError(f"No size of the input `{input}` has been named.", hint=hint)
        return [(axis, self._names.outward(axes[axis])) for axis in sorted(axes)]

    # Records

    def __getitem__(self, value: object) -> Record:
        """Infers the value, and those of its ancestors that are missing."""
        return self._leave(self._stored(value))

    def __setitem__(self, value: object, given: object) -> None:
        var, record = self._variable(value), as_record(given)
        self._found.records[var] = self._enter(record)
        self._found.origins.pop(var, None)
        if var in self._layout.params:
            self._given[var] = record

    def has(self, value: object) -> bool:
        """Whether a record is stored. This infers nothing."""
        return self._variable(value) in self._found.records

    def shape(self, value: object) -> Dims | None:
        """None if the rank is unknown."""
        return self._tensor(value).shape

    def data(self, value: object) -> list[Dim] | None:
        """The contents of a small integer tensor or the sizes in a shape, if they are known."""
        record = self._tensor(value)
        return (
            None if isinstance(record, TensorArrayRecord) or record.data is None else [*record.data]
        )

    def is_static(self, value: object) -> bool:
        """Whether every size is an integer."""
        return _is_static(self[value])

    def share(self, source: object, target: object) -> None:
        """Copy the stored record of `source`, if it has one."""
        if self.has(source):
            self[target] = self[source]

    def update_layout(self, value: object, old: str, new: str) -> None:
        """Reorder a stored shape from NCHW to NHWC, or back."""
        if (order := _LAYOUTS.get((old, new))) is None:
            raise ShapeError(f"Layouts change between NCHW and NHWC, not from {old} to {new}.")
        if self.has(value):
            if (shape := self.shape(value)) is None or len(shape) != len(order):
                raise ShapeError(f"{old} has four axes, but `{value}` has {self[value]}.")
            self[value] = tuple(shape[axis] for axis in order)

    def import_constraints(self, other: "Analysis") -> None:
        """Start from the facts and cache of `other`, without its records."""
        found = self._found
        if not isinstance(other, Analysis):
            hint = "For a program, pass explorer.shapes.of(program)."
            raise ShapeError(f"Expected an analysis, but got {type(other).__name__}.", hint=hint)
        if found.facts.in_force or any(var not in self._layout.params for var in found.records):
            raise ShapeError("Constraints can be imported only into an analysis that is unused.")
        found.forget_minted()
        self._names = Translation(self._layout.symbols, found.minted, found.taken)
        self._names.adopt(other._names.symbols())

        def imported(dim: Dim) -> Dim:
            return self._names.inward(other._names.outward(dim))

        for fact in other._found.facts.in_force:
            old = fact.statement
            found.require(
                Relation(imported(old.left), old.relation, imported(old.right)), fact.cause
            )
        self._ranged = [x for x in map(imported, other._ranged) if isinstance(x, Symbol)]
        self.cache.copy_from(other.cache, imported)
        found.start(self._layout.params, {var: self._enter(x) for var, x in self._given.items()})

    def print_hook(self, binding: Binding) -> str:
        """For `program.script(annotate=analysis.print_hook)`. It infers nothing."""
        return str(self[binding]) if self.has(binding) else "()"

    @escaping
    def dump(self) -> str:
        """All stored records, and then all facts."""
        records = [f"  {var}: {self[var]}" for var in self._found.records]
        facts = [f"  {fact}" for fact in self._found.facts.in_force]
        return "\n".join(["records:", *records, "facts:", *facts])

    __repr__ = dump

    # Behind the scenes

    def _enter(self, record: Record) -> Record:
        return self._found.simplified(map_dims(record, self._names.inward))

    def _leave(self, record: Record) -> Record:
        return map_dims(self._found.simplified(record), self._names.outward)

    def _variable(self, value: object) -> Var:
        if self._is_alone and isinstance(value, str):
            return self._loose.setdefault(value, Var(value, AnyType()))
        return self._layout.variable(value)

    def _stored(self, value: object) -> Record:
        var, records = self._variable(value), self._found.records
        if var not in records:
            self._infer(self._layout.ancestors(var, records))
        if var not in records:
            raise ShapeError(f"`{var}` has no record, and is not a value of this function.")
        return records[var]

    def _tensor(self, value: object) -> TensorRecord | TensorArrayRecord:
        if not isinstance(record := self[value], TensorRecord | TensorArrayRecord):
            raise ShapeError(f"`{value}` is not a tensor: its record is {record}.")
        return record

    def _infer_rest(self) -> None:
        self._infer(b for b in self._layout.top_level if b.var not in self._found.records)

    def _infer(self, bindings: Iterable[Binding]) -> None:
        for binding in bindings:
            with self._found.all_or_nothing():
                self._found.visit(binding)

    def _override(
        self, name: str, call: Call, operands: tuple[Record, ...], has_rule: bool
    ) -> Record | None:
        if has_rule and name not in RULES:
            return None
        binding = self._found.binding
        assert binding is not None
        is_own = isinstance(call.callee, Operator) and call.callee.name == name
        attributes = (
            call.callee.attributes() if isinstance(call.callee, Operator) and is_own else {}
        )
        if name in RULES:
            self._cause = Cause("its rule requires this", name, binding.span)
            try:
                result = RULES[name](self, *map(self._leave, operands), **attributes)
            finally:
                self._cause = None
            if result is None or (isinstance(result, list) and any(x is None for x in result)):
                raise ShapeError(f"The shape rule of `{name}` left a result unset.", binding.span)
            return self._enter(as_record(result))
        if preset := self.cache.find(name, attributes, operands):
            return preset.result
        if name not in self._warned and binding.var.type != VOID:
            self._warned.add(name)
            message = f"`{name}` has no shape rule, so its result is taken as declared."
            hint = f'Give it one with @explorer.shapes.rule("{name}").'
            warnings.warn(escaped(f"{message} {hint}"), stacklevel=1)
        return None


def _is_static(record: Record) -> bool:
    match record:
        case TensorRecord(tuple(shape)) | TensorArrayRecord(shape):
            return all(isinstance(size, int) for size in shape)
        case ListRecord(items):
            return all(map(_is_static, items))
    return False


_ANALYSES: WeakKeyDictionary[Program, dict[str, Analysis]] = WeakKeyDictionary()


def of(program: Program, entry: str | None = None) -> Analysis:
    """The one analysis of this function, or of this module's entry function."""
    name = (module := as_module(program)).entry(entry)
    program = program if isinstance(program, Program) else module  # TVM's can change in place
    analyses = _ANALYSES.setdefault(program, {})
    if name not in analyses:
        analyses[name] = Analysis(program, name)
    return analyses[name]
