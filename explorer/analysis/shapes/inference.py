"""The walk that gives each value of a function its record, and collects what sizes must satisfy.

Each binding is visited once, after those that it reads. Stored records are never revisited when a
later fact arrives; they are simplified when read. So the whole walk takes linear time.
"""

from collections.abc import Callable, Mapping

from explorer.analysis.shapes import contracts
from explorer.analysis.shapes.branches import common
from explorer.analysis.shapes.cache import Cache
from explorer.analysis.shapes.conditions import asserted
from explorer.analysis.shapes.contracts import Contract, target_of
from explorer.analysis.shapes.data_flow import MAX_ENTRIES
from explorer.analysis.shapes.layout import Layout
from explorer.analysis.shapes.ledger import Ledger, Origin
from explorer.analysis.shapes.operators import derive, dtypes_of
from explorer.analysis.shapes.records import (
    NULL,
    ListRecord,
    Record,
    TensorRecord,
    map_dims,
    paired_dims,
    symbols_of,
)
from explorer.analysis.shapes.typed import has_same_rank, record_of_type, without_data
from explorer.diagnostics import ShapeError
from explorer.ir.arithmetic import as_dim
from explorer.ir.dtypes import is_integer
from explorer.ir.graph import (
    Binding,
    Body,
    Call,
    Constant,
    Function,
    GetItem,
    GlobalVar,
    If,
    MatchCast,
    Operand,
    PrimValue,
    ShapeValue,
    Tuple,
    Var,
)
from explorer.ir.inference import type_of
from explorer.ir.types import Type
from explorer.ir.walk import definable_symbols, leaves
from explorer.ops import Operator, TensorOperator
from explorer.symbolic import (
    Cause,
    Compound,
    Dim,
    Relation,
    Symbol,
    TooComplexError,
    bounds,
    complexity,
)
from explorer.symbolic.knowledge import bcast_operands

# A size that is longer than this gets a fresh name, which keeps every later step quick.
MAX_COMPLEXITY = 32
_MAX_BROADCAST = 4

# The result of a call by a user's rule or cache entry; None leaves it to the built-in rule.
Override = Callable[[str, Call, tuple[Record, ...], bool], Record | None]


class Inference(Ledger):
    def __init__(
        self,
        layout: Layout,
        callees: Callable[[str], Contract | None],
        *,
        tolerant: bool,
        override: Override = lambda name, call, operands, has_rule: None,
    ) -> None:
        names = {var.name for var in layout.variables} | {x.name for x in layout.symbols}
        super().__init__(names, tolerant)
        self.layout = layout
        self.cache = Cache(self.simplified, self.simplified)
        self._callees, self._override = callees, override
        self._closures: dict[Var, Contract] = {}

    def start(self, params: tuple[Var, ...], given: Mapping[Var, Record] | None = None) -> None:
        self.in_scope.update(dict.fromkeys(definable_symbols(param.type for param in params)))
        for param in params:
            record = given.get(param) if given else None
            self.records[param] = record or self._named(param, self.declared(param.type))

    def run(self) -> "Inference":
        self.start(self.layout.params)
        for binding in self.layout.top_level:
            self.visit(binding)
        return self

    def visit(self, binding: Binding) -> None:
        self.binding, first_new = binding, len(self.minted)
        try:
            raw = self._value(binding)
        except TooComplexError:
            raw = self.declared(binding.var.type)
        except ShapeError as error:
            self.fail(self._with_reasons(error, binding), is_certain=True)
            raw = self.declared(binding.var.type)
        raw = self._named(binding.var, raw)
        if binding.var in self.layout.exposed:
            raw = without_data(raw, binding.var.type)
        self.records[binding.var] = map_dims(raw, self._shortened)
        minted = tuple(x for x in self.minted[first_new:] if x in self.in_scope)
        self.origins[binding.var] = Origin(binding, raw, self.facts.now, minted, len(self.origins))

    def declared(self, type: Type, known: Record = NULL) -> Record:
        return record_of_type(type, self.fresh, self.records, known)

    def record(self, operand: Operand) -> Record:
        match operand:
            case Var():
                return self.records.get(operand, NULL)
            case Tuple(fields):
                return ListRecord(tuple(map(self.record, fields)))
            case Constant(array=array):
                is_small = array.ndim <= 1 and array.size <= MAX_ENTRIES
                has_data = is_small and is_integer(array.dtype.name)
                return TensorRecord(array.shape, array.ravel().tolist() if has_data else None)
            case ShapeValue(dims):
                return TensorRecord((len(dims),), dims)
            case PrimValue(expr):
                dim = as_dim(expr) if expr.dtype == "int64" else None
                return TensorRecord((), None if dim is None else (dim,))
        return NULL

    def contract(self, params: tuple[Var, ...], body: Body, first: int = 0) -> Contract:
        """Of the function just visited, whose constraints start at position `first`."""
        direct = {binding.id for binding in body.bindings}
        own = (c for c in self.constraints[first:] if c.binding in direct)
        terms = self.in_first_terms
        needs = [
            (Relation(terms(c.left), c.statement.relation, terms(c.right)), c.cause) for c in own
        ]
        records = tuple(self.records[param] for param in params)
        return Contract(
            records, tuple(needs[: contracts.MAX_NEEDS]), map_dims(self.record(body.result), terms)
        )

    def _value(self, binding: Binding) -> Record:
        match value := binding.value:
            case Call():
                return self._call(binding, value)
            case GetItem(source, index):
                fields = self.record(source)
                known = fields.items[index] if isinstance(fields, ListRecord) else NULL
                return self.declared(binding.var.type) if known is NULL else known
            case MatchCast(source, type):
                return self._cast(binding, self.record(source), type)
            case If():
                return self._branches(binding, value)
            case Function():
                self._closures[binding.var] = self._local_function(value)
                return NULL
        if isinstance(value, Var) and value in self._closures:
            self._closures[binding.var] = self._closures[value]
        return self.record(value)

    def _call(self, binding: Binding, call: Call) -> Record:
        op, type = call.callee, binding.var.type
        name, args, is_foreign = target_of(call)
        operands = tuple(map(self.record, args))
        if (given := self._override(name, call, operands, not is_foreign)) is not None:
            return self._as_annotated(binding, given)
        if isinstance(op, TensorOperator):
            return self._as_annotated(binding, self._operator(binding, op, args, operands))
        for relation, cause in asserted(call, binding.span):
            self.require(relation, cause, checked=True)

        match op.name if isinstance(op, Operator) else None, operands:
            case "shape_of", [TensorRecord(tuple(shape))]:
                return TensorRecord((len(shape),), shape)
            case "shape_to_tensor" | "tensor_to_shape", [TensorRecord(_, tuple()) as known]:
                return known
            case "tensor_to_shape", [TensorRecord((int(count),))] if count <= MAX_ENTRIES:
                signed = binding.var in self.layout.may_hold_minus_one
                return TensorRecord((count,), tuple(self.fresh(signed) for _ in range(count)))
            case "builtin.alloc_tensor", [TensorRecord(_, tuple(sizes)), *_]:
                return TensorRecord(sizes)
            case "call_tir" | "call_tir_inplace", _ if isinstance(op, Operator):
                result = self.declared(call.type_args[0])
                outputs = result.items if isinstance(result, ListRecord) else (result,)
                reused = op.attributes().get("inplace_indices", [-1] * len(outputs))
                new = (output for output, index in zip(outputs, reused, strict=True) if index < 0)
                if contract := self._callees(name):
                    contracts.apply(contract, name, (*operands, *new), self, binding.span)
                return result
        contract = self._closures.get(op) if isinstance(op, Var) else None
        if contract := self._callees(name) if isinstance(op, GlobalVar) else contract:
            return self.declared(
                type, contracts.apply(contract, name, operands, self, binding.span)
            )
        return self.declared(type)

    def _operator(
        self,
        binding: Binding,
        op: TensorOperator,
        args: tuple[Operand, ...],
        operands: tuple[Record, ...],
    ) -> Record:
        entries = self.cache.entries_for(op.name, op.attributes())
        derivation = entries.get(operands)
        if derivation is None or derivation.dtypes != dtypes_of(args):
            minted = len(self.minted)
            derivation = derive(op, args, operands, self.fresh)
            if len(self.minted) == minted:  # two results that depend on data may differ
                entries[operands] = derivation
        for size, limit in derivation.limits:
            cause = Cause("the size depends on the data, up to this limit", op.name, binding.span)
            self.grant(Relation(limit, ">=", size), cause)
        for need in derivation.requirements:
            for first in need.presupposed():  # the operands' own broadcasts are known already
                if first.relation == ">=" and not self.proves(first):
                    self.require(first, Cause("a divisor must not be 0", op.name, binding.span))
            self.require(need, Cause(need.why, op.name, binding.span))
        return derivation.result

    def _as_annotated(self, binding: Binding, result: Record) -> Record:
        """An annotation may state more than inference finds. That is a claim, to be checked."""
        type = binding.var.type
        if not has_same_rank(type, result):
            message = f"`{binding.var}` is {type}, but its shape rule gives it {result}."
            self.fail(ShapeError(message, binding.span), is_certain=False)
            return self.declared(type)
        stated = self.declared(type, result)
        differences = [(a, b) for a, b in paired_dims(stated, result) if a != b]
        if differences and type != type_of(binding.value):
            cause = Cause(
                f"`{binding.var}` must have the shape it is declared with", None, binding.span
            )
            for a, b in differences:
                self.require(Relation(a, "==", b), cause)
        return result if any(True for _ in paired_dims(stated, result)) else stated

    def _cast(self, binding: Binding, source: Record, type: Type) -> Record:
        result = self.declared(type, source)
        pairs = list(paired_dims(result, source))
        for stated, actual in pairs:
            if isinstance(stated, Symbol) and stated not in self.in_scope:
                self.define(
                    stated, actual, Cause("the cast names this size", "match_cast", binding.span)
                )
        self.in_scope.update(dict.fromkeys(definable_symbols([type])))
        cause = Cause("the value must have the stated shape", "match_cast", binding.span)
        for stated, actual in pairs:
            self.require(Relation(actual, "==", stated), cause, checked=True)
        return result

    def _body(self, body: Body) -> Record:
        for binding in body.bindings:
            self.visit(binding)
        return self.record(body.result)

    def _branches(self, binding: Binding, choice: If) -> Record:
        with self.nested():
            first = self._body(choice.then)
        with self.nested():
            second = self._body(choice.otherwise)
        return self.declared(binding.var.type, common(first, second, self))

    def _local_function(self, function: Function) -> Contract:
        first = len(self.constraints)
        with self.nested():
            self.start(function.params)
            self._body(function.body)
            contract = self.contract(function.params, function.body, first)
        mentioned = [*symbols_of(ListRecord((*contract.params, contract.result)))]
        mentioned += (symbol for need, _ in contract.needs for symbol in need.symbols())
        captured = frozenset(symbol for symbol in mentioned if symbol in self.in_scope)
        return Contract(contract.params, contract.needs, contract.result, captured)

    def _named(self, var: Var, record: Record) -> Record:
        """An integer scalar is a symbol too, which shapes may mention."""
        if not isinstance(var, Symbol) or not is_integer(var.dtype):
            return record
        self.in_scope[var] = None
        if isinstance(record, TensorRecord) and record.data:
            span = self.binding.span if self.binding else None
            self.define(var, record.data[0], Cause("it is bound to this value", None, span))
        return TensorRecord((), (var,))

    def _shortened(self, dim: Dim) -> Dim:
        # A lone symbol stays, so that later facts are stated of the size that the user wrote.
        if not isinstance(dim, Compound):
            return dim
        dim = self.simplify(dim)
        if complexity(dim) <= MAX_COMPLEXITY and len(bcast_operands(dim)) <= _MAX_BROADCAST:
            return dim
        name = self.fresh(
            signed=bounds(dim).low < 0 and not self.facts.proves(Relation(dim, ">=", 0))
        )
        self.definitions[name] = dim
        return name

    def _with_reasons(self, error: ShapeError, binding: Binding) -> ShapeError:
        """Add the facts by which the operands have other sizes than their types state."""
        error.span = error.span or binding.span
        for operand in leaves(binding.value):
            stated = record_of_type(type_of(operand), lambda: 0, {}, self.record(operand))
            for a, b in paired_dims(stated, self.record(operand)):
                for fact in self.facts.reasons(Relation(a, "==", b)) if a != b else ():
                    note = (f"It conflicts with `{fact.statement}`: {fact.cause}.", fact.cause.span)
                    error.notes += (note,) * (note not in error.notes)
        return error
