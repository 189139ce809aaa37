"""A kernel, with those that it calls, as one LLVM module.

Start reading at `statements`, which walks a kernel and leads to everything else.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from explorer.analysis.kernel_access import written_params
from explorer.codegen import buffers
from explorer.codegen.calls import emit_arrival, revealed_sizes
from explorer.codegen.control import require
from explorer.codegen.counting import returns
from explorer.codegen.emitter import Emitter, Fault, Program
from explorer.codegen.host import Machine
from explorer.codegen.integers import LARGEST_SIZE
from explorer.codegen.outlining import nests_apart
from explorer.codegen.statements import emit_statements
from explorer.codegen.text import render
from explorer.codegen.values import Value, constant, llvm_type, stored_as
from explorer.codegen.writer import Function, flatten, identifier
from explorer.diagnostics import RunError, did_you_mean, located
from explorer.ir import dtypes
from explorer.ir.allocation import with_room_to_recurse
from explorer.ir.empty_reductions import with_empty_reductions
from explorer.ir.identity import Names
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc, CallKernel, For, Kernel, Statement, View
from explorer.ir.module import Module
from explorer.ir.scalar import Buffer, Literal
from explorer.symbolic import Symbol, symbols_in
from explorer.symbolic.dim import TooComplexError

ENTRY = "kernel0.call"

_WORTH_SHARING = 500  # lines
_UNOPTIMISED = " noinline optnone"  # for a function with no loop, which is then compiled sooner


@dataclass(frozen=True)
class Unit:
    functions: list[Function]  # the first kernel's come first, then the callees'
    arrivals: list[Function]  # the code that unpacks and checks arguments
    declarations: list[str]
    faults: list[Fault]
    written: frozenset[int]  # the positions of the parameters that the kernel stores into

    def readable(self) -> str:
        """For people: no argument handling, and the ids of statements as debug lines."""
        text = render(self.functions, self.declarations, debug=True)
        called = [arrival for arrival in self.arrivals if f"@{arrival.name}(" in text]
        declared = [arrival.declaration for arrival in called]
        return render(self.functions, self.declarations + declared, debug=True)

    def runnable(self, most_modules: int = 1) -> tuple[str, ...]:
        """For the compiler: modules of about one size, if there is enough for several threads."""
        functions = self.arrivals + self.functions
        sizes = {function: len(flatten(function.body)) for function in functions}
        count = min(most_modules, sum(sizes.values()) // _WORTH_SHARING + 1)
        groups, totals = [list[Function]() for _ in range(count)], [0] * count
        for function in sorted(functions, key=sizes.__getitem__, reverse=True):
            groups[smallest := totals.index(min(totals))].append(function)
            totals[smallest] += sizes[function]

        def module(own: list[Function]) -> str:
            others = [x.declaration for x in set(functions).difference(own)]
            return render(own, self.declarations + sorted(others), debug=False)

        return tuple(module(group) for group in groups if group)


def generate(
    kernels: Mapping[str, Kernel], name: str, machine: Machine, is_named: bool = True
) -> Unit:
    """Unless `is_named`, all is numbered, and kernels that differ only in names give one text."""
    attempt = partial(_generate, kernels, name, machine, is_named)
    try:
        with suppress(TooComplexError):
            return with_room_to_recurse(lambda: attempt(reasons=True))
        return with_room_to_recurse(lambda: attempt(reasons=False))
    except RecursionError:
        message = f"`{name}` nests its loops and expressions too deeply to compile."
        raise RunError(message, kernels[name].span, hint="Name some of the parts.") from None


def _generate(
    kernels: Mapping[str, Kernel], name: str, machine: Machine, is_named: bool, reasons: bool
) -> Unit:
    reached = {n: with_empty_reductions(kernel) for n, kernel in reachable(kernels, name).items()}
    written = written_params(Module(reached))
    # The prefix keeps a kernel called `exp` apart from the C library's.
    names = Names()
    functions = {n: "kernel." + names.fresh(identifier(n).replace(".", "_")) for n in reached}
    if not is_named:
        functions = {n: f"kernel{number}" for number, n in enumerate(reached)}
    may_alias = any(map(_passes_twice, reached.values()))
    program = Program(reached, functions, machine, may_alias, reasons, is_named)

    bodies, arrivals = [], []
    for own_name, kernel in reached.items():
        with located(kernel.span):
            body = Emitter(program, functions[own_name], emit_statements)
            assumptions = _emit_kernel(body, kernel, written[own_name])
            arrival = Emitter(program, f"{functions[own_name]}.call", emit_statements)
            arrival.span = kernel.span
            emit_arrival(arrival, own_name, kernel, assumptions)
        arrival.code.function.attributes += _UNOPTIMISED
        if _only_forks(kernel):
            body.code.function.attributes += _UNOPTIMISED
        bodies += body.code.functions
        arrivals += arrival.code.functions
        if not machine.has_float16 and any("half" in t for t in body.code.types.values()):
            raise RunError(
                "This processor cannot convert float16.", kernel.span, hint="Use float32."
            )
    declarations = list(program.declarations)
    return Unit(bodies, arrivals, declarations, program.faults, written[name])


def _emit_kernel(
    e: Emitter, kernel: Kernel, written: frozenset[int]
) -> list[tuple[int, list[Symbol]]]:
    """Returns what the kernel assumes of its sizes."""
    e.code.statement, e.span = kernel.id, kernel.span
    statements = list(all_statements(kernel.body))
    e.pinned = {s.region.buffer for s in statements if isinstance(s, View)}
    e.apart = nests_apart(kernel)
    arrays = [param for param in kernel.params if isinstance(param, Buffer)]
    scratch = [s.buffer for s in statements if isinstance(s, Alloc)]
    lone = {dim for buffer in arrays for dim in buffer.shape if isinstance(dim, Symbol)}
    sizes = {x for buffer in arrays + scratch for dim in buffer.shape for x in symbols_in(dim)}

    pointers: dict[Buffer, str] = {}
    for param in (*kernel.params, *revealed_sizes(kernel)):
        if isinstance(param, Buffer):
            llvm_type(stored_as(param.dtype))
            pointers[param] = e.code.param("ptr", param.name)
            continue
        value = Value(e.code.param(llvm_type(param.dtype), param.name), param.dtype)
        if dtypes.is_integer(param.dtype):
            low, high = dtypes.integer_range(param.dtype)
            if param in lone:
                low, high = 0, min(high, LARGEST_SIZE)
            value = (e.integers.size if param in sizes else e.integers.named)(value, low, high)
        e.symbols[param] = value
    if kernel.return_dtype:
        e.result = e.code.param("ptr", "result"), kernel.return_dtype

    for position, param in enumerate(kernel.params):
        if isinstance(param, Buffer):
            is_constant = position not in written and not e.program.may_alias
            shape = buffers.sizes_of(e, param)
            e.buffers[param] = buffers.dense(e, pointers[param], shape, is_constant)
            e.outputs += [param] if position in written else []
    e.run(kernel.body)
    if kernel.return_dtype:
        message = f"The kernel ended without returning its {kernel.return_dtype}."
        require(e, constant(False, "bool"), lambda: message)
    symbols = {value.ref: symbol for symbol, value in e.symbols.items()}
    return [(weight, [symbols[ref] for ref in refs]) for weight, refs in e.integers.assumptions()]


def _only_forks(kernel: Kernel) -> bool:
    """Whether all its work is in functions of their own."""

    def forks(s: Statement) -> bool:
        match s:
            case For(kind="parallel", extent=Literal(trips)):
                return trips > 1 and not returns(s)
        return False

    return all(map(forks, kernel.body))


def _calls(kernel: Kernel) -> Iterator[CallKernel]:
    return (s for s in all_statements(kernel.body) if isinstance(s, CallKernel))


def reachable(kernels: Mapping[str, Kernel], name: str) -> dict[str, Kernel]:
    reached, pending = {name: kernels[name]}, [name]
    while pending:
        for call in _calls(reached[pending.pop()]):
            if call.callee not in kernels:
                hint = did_you_mean(call.callee, kernels)
                raise RunError(f"There is no kernel `{call.callee}`.", call.span, hint=hint)
            if call.callee not in reached:
                reached[call.callee] = kernels[call.callee]
                pending.append(call.callee)
    return reached


def _passes_twice(kernel: Kernel) -> bool:
    owners: dict[Buffer, Buffer] = {}
    for statement in all_statements(kernel.body):
        if isinstance(statement, View):
            source = statement.region.buffer
            owners[statement.buffer] = owners.get(source, source)
        elif isinstance(statement, CallKernel):
            passed = [owners.get(arg, arg) for arg in statement.args if isinstance(arg, Buffer)]
            if len(set(passed)) < len(passed):
                return True
    return False
