"""Shape inference: write into the program what the shape analysis knows.

                                     R.assert_op(n == m or n == 1 or m == 1)
    y = R.add(a, b)          =>      y: R.Tensor((T.Select(n == 1, m, n),)) = R.add(a, b)

Types forget a shape wherever a run decides it, and an operator without shapes cannot become a
kernel. The analysis does not forget, so we copy its shapes into the types. A size that nothing
determines gets a name from a `match_cast`. What operators assume of their sizes becomes an
assertion, unless earlier assertions prove it; LegalizeOps then leaves it out of the kernels.
Linear time, as the analysis bounds the length of each size.
"""

from dataclasses import dataclass, replace

from explorer.analysis.shapes.inference import Inference
from explorer.analysis.shapes.program import ModuleShapes
from explorer.analysis.shapes.records import TensorRecord, symbols_of
from explorer.analysis.shapes.typed import sharpened
from explorer.diagnostics.wording import counted
from explorer.ir.graph import Binding, Call, MatchCast, Operand, ShapeValue, Var
from explorer.ir.types import ShapeType, Type, shape_text
from explorer.ir.walk import Name, definable_symbols, leaves, names_in, names_in_type
from explorer.ops import TensorOperator
from explorer.ops.calls import CallTIR
from explorer.ops.lower import is_exact, lower_data_dependent
from explorer.ops.shape_values import TensorToShape
from explorer.ops.whole import replaced
from explorer.passes.lowering.shape_checks import Checks, assumptions
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.symbolic import Symbol, bounds

KNOWN_SHAPE = Reason("known shape", "Its type had lost the shape, which is {type}.")
NAMED_SIZES = Reason(
    "named sizes", "A cast now states its shape, {type}, for the kernels after it."
)
LONG_SIZE = Reason("long size", "From here on, `{name}` stands for `{size}`.")
COMPUTED_SHAPE = Reason("computed shape", "The shape `{operand}` always works out as {shape}.")
COUNTED = Reason(
    "depends on data",
    "The data decide its size, so one kernel finds `{size}` and another then fills the result.",
)
CANNOT_RUN = Reason("cannot run", "Some of it can never run, so it is left as it is. {error}")


@builtin_pass("Shape inference", label="InferShapes")
def InferShapes(rw: Rewriter) -> None:
    """Finds every shape, and what the sizes must satisfy."""
    shapes, count = ModuleShapes(rw.module.functions), 0
    for name, function in rw.module.graphs.items():
        found = shapes.inference(name)
        for error, is_certain in found.errors:
            if is_certain and function.is_public:
                raise error
        if found.errors:
            rw.remark("kept", name, CANNOT_RUN(error=found.errors[0][0].message))
            continue

        wanted = wanted_shapes(found)
        checks = Checks(rw, name, function, found, wanted)
        for binding in rw.bindings(name, substitution=checks.open()):
            original = rw.original(binding)
            checks.visit(original)
            Writer(rw, found, original, wanted).write(binding)
        count += checks.close()
    if count:
        rw.summary = counted(count, "constraint")


def is_operator(binding: Binding) -> bool:
    return isinstance(binding.value, Call) and isinstance(binding.value.callee, TensorOperator)


def wanted_shapes(found: Inference) -> set[Name]:
    """The variables whose shapes a kernel or a check needs, and the symbols in those shapes."""
    wanted: set[Name] = {x for need in assumptions(found) for x in need.statement.symbols()}
    for binding in reversed(found.layout.bindings):
        var, minted = binding.var, found.origins[binding.var].minted
        if is_operator(binding):
            operands = [x for x in leaves(binding.value) if isinstance(x, Var)]
            wanted.update(x for x in operands if not isinstance(x.type, ShapeType))
            wanted.update(s for x in operands for s in symbols_of(found.record(x)))
            wanted.update(s for s in symbols_of(found.records[var]) if s not in minted)
        if var in wanted or not wanted.isdisjoint(minted) or is_exact(var.type):
            wanted.add(var)
            if not is_exact(var.type):
                wanted.update(symbols_of(found.records[var]))
    return wanted


@dataclass
class Writer:
    """Brings the type of one binding up to what is known of it."""

    rw: Rewriter
    found: Inference
    original: Binding
    wanted: set[Name]

    def write(self, binding: Binding) -> None:
        call, rw = binding.value, self.rw
        if isinstance(call, Call) and isinstance(op := call.callee, TensorOperator):
            if op.data_dependent and self.count_first(binding, op, call.args):
                return
            binding = self.spell_out_shapes(binding, call)
            self.name_long_sizes(binding)

        type = self.best_type(binding.var)
        new = {name for name in names_in_type(type) if name not in rw.scope}
        if type == binding.var.type:
            return
        if is_operator(binding) and not new:
            rw.annotate(binding, type, KNOWN_SHAPE(type=type))
        elif self.original.var in self.wanted and new <= self.definable(type):
            source = binding.value
            if isinstance(source, MatchCast):
                source = source.source
            elif not isinstance(source, Operand):
                source = rw.emit(source, binding.var.name)
            rw.replace(binding, MatchCast(source, type), NAMED_SIZES(type=type))

    def best_type(self, var: Var) -> Type:
        return self.rw.known_type(sharpened(var.type, self.found.records[self.original.var]))

    def definable(self, type: Type) -> set[Symbol]:
        """The new symbols that a cast to `type` may define."""
        own = set(self.found.origins[self.original.var].minted)
        if isinstance(self.original.value, MatchCast):
            own.update(definable_symbols([self.original.value.type]))
        return {size for size in definable_symbols([type]) if size in own and not size.signed}

    def spell_out_shapes(self, binding: Binding, call: Call) -> Binding:
        """Put the sizes themselves in place of a shape operand that the program computes."""
        source = self.original.value
        assert isinstance(source, Call)
        for position, (operand, old) in enumerate(zip(call.args, source.args, strict=True)):
            if not isinstance(operand, Var) or not isinstance(operand.type, ShapeType):
                continue
            record, result = self.found.record(old), self.found.records[self.original.var]
            sizes = record.data if isinstance(record, TensorRecord) else None
            if sizes is None or (operand.type.values and is_exact(binding.var.type)):
                continue
            if -1 in sizes and isinstance(result, TensorRecord) and call.callee.name == "reshape":
                sizes = result.shape or sizes
            elif any(bounds(size).low < 0 for size in sizes):
                continue
            shape = self.rw.known(ShapeValue(sizes))
            if all(name in self.rw.scope for name in names_in(shape)):
                call = replace(call, args=replaced(call.args, position, shape))
                why = COMPUTED_SHAPE(operand=operand, shape=shape_text(sizes))
                binding = replace(binding, value=call, var=self.rw.replace(binding, call, why))
        return binding

    def name_long_sizes(self, binding: Binding) -> None:
        """Define the short names that the analysis gave to sizes which had grown too long."""
        rw, definitions = self.rw, self.found.definitions
        for symbol in self.found.origins[self.original.var].minted:
            is_needed = symbol in self.wanted or not is_exact(binding.var.type)
            if symbol in definitions and is_needed and not symbol.signed:
                size = rw.known(ShapeValue((definitions[symbol],)))
                if all(name in rw.scope for name in names_in(size)):
                    rw.emit(MatchCast(size, ShapeType((symbol,))), "size")
                    rw.remark("named", binding, LONG_SIZE(name=symbol, size=definitions[symbol]))

    def count_first(self, binding: Binding, op: TensorOperator, args: tuple[Operand, ...]) -> bool:
        """Lower it here, as only a cast between its two kernels can give the size a name."""
        rw, name = self.rw, op.name.split(".")[-1]
        size = next(iter(self.found.origins[self.original.var].minted), None)
        kernels = None if size is None else lower_data_dependent(op, args, binding.span, size)
        if size is None or kernels is None:
            return False
        count, fill = kernels
        counter = rw.add_function(count.kernel, f"{name}_size")
        total = rw.emit(CallTIR.build(counter, count.args, count.result), "size")
        shape = rw.emit(TensorToShape.build(total), "size")
        rw.emit(MatchCast(shape, ShapeType((size,))), "size")
        filler = CallTIR.build(rw.add_function(fill.kernel, name), fill.args, fill.result)
        rw.replace(binding, filler, COUNTED(size=size), kind="lowered")
        return True
