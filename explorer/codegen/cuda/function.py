"""One piece of a kernel as the function that each of a GPU's threads runs.

Its parameters are the status record, a number for the piece, its buffers, its spilled scratch,
and its scalars in eight bytes each. Every buffer starts on a 16-byte boundary.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

from explorer.codegen import abi, buffers
from explorer.codegen.arithmetic import binary, cast, convert
from explorer.codegen.cuda.pieces import Piece, pieces_of
from explorer.codegen.cuda.statements import ThreadStatements
from explorer.codegen.cuda.support import SUPPORT
from explorer.codegen.emitter import Emitter, Fault, Memory, Program
from explorer.codegen.expressions import evaluate_as
from explorer.codegen.host import CUDA
from explorer.codegen.integers import LARGEST_SIZE, instruction
from explorer.codegen.text import render
from explorer.codegen.values import Value, constant, llvm_type, size_of, stored_as
from explorer.codegen.writer import Function, identifier
from explorer.diagnostics import RunError, located
from explorer.ir import dtypes
from explorer.ir.empty_reductions import with_empty_reductions
from explorer.ir.loops import Kernel, View
from explorer.ir.scalar import Buffer
from explorer.ir.threads import BLOCK_TAGS, THREAD_TAGS
from explorer.symbolic import Dim, Symbol, symbols_in
from explorer.symbolic.dim import TooComplexError

MOST_THREADS = 1024  # in a block
LIMITS = dict(
    zip((*THREAD_TAGS, *BLOCK_TAGS), (1024, 1024, 64, 2**31 - 1, 65535, 65535), strict=True)
)
ROW_MULTIPLE = 4


@dataclass(frozen=True)
class DeviceFunction:
    """The sum of `assumptions`, each a weight times some sizes, must stay below 2**62."""

    function: Function
    declarations: list[str]
    faults: list[Fault]
    assumptions: list[tuple[int, list[Symbol]]]


def module_text(functions: list[DeviceFunction], debug: bool) -> str:
    declarations = dict.fromkeys(line for one in functions for line in one.declarations)
    own = [line for line in declarations if "@explorer." not in line or " = " in line]
    text = render([one.function for one in functions], own, debug)
    text = text.replace("define void @", "define ptx_kernel void @")
    return text + "".join(code for name, code in SUPPORT.items() if f"@{name}(" in text)


def readable(kernels: Mapping[str, Kernel], name: str) -> str:
    """All of a kernel's pieces, in the variant that runs when rows are multiples of four."""
    return module_text(functions_of(with_empty_reductions(kernels[name]), name), debug=True)


def functions_of(kernel: Kernel, name: str) -> list[DeviceFunction]:
    prefix, pieces = identifier(name).replace(".", "_"), pieces_of(kernel).values()
    return [generate(piece, f"{prefix}_piece{n}", True) for n, piece in enumerate(pieces)]


def generate(piece: Piece, name: str, has_even_rows: bool) -> DeviceFunction:
    with located(piece.launch.nest.span):
        try:
            with suppress(TooComplexError):
                return _generate(piece, name, has_even_rows, reasons=True)
            return _generate(piece, name, has_even_rows, reasons=False)
        except RecursionError:
            raise RunError("These loops are nested too deeply to compile.") from None


def _generate(piece: Piece, name: str, has_even_rows: bool, reasons: bool) -> DeviceFunction:
    program = Program({}, {}, CUDA, may_alias=False, reasons=reasons)
    statements = ThreadStatements(piece.launch, {})
    e = Emitter(program, name, statements)
    code, nest = e.code, piece.launch.nest
    code.statement, e.span = nest.id, nest.span
    e.pinned = {s.region.buffer for s in piece.statements if isinstance(s, View)}

    # The checks that we share with the CPU leave their values in `%thread`.
    code.function.params = ["ptr %.status", "i64 %.piece"]
    slots = abi.THREAD_VALUES + abi.MOST_VALUES
    for line in (
        f"%thread = alloca [{slots} x i64]",
        "store ptr %.status, ptr %thread",
        "%.number = getelementptr i64, ptr %thread, i64 1",
        "store i64 %.piece, ptr %.number",
    ):
        code.write(line, code.function.prologue)

    pointers = {}
    for buffer in (*piece.buffers, *piece.spilled):
        llvm_type(buffer.dtype)
        pointers[buffer] = code.fresh(buffer.name, "ptr")
        is_input = buffer not in piece.written  # which lets loads use the read-only cache
        promises = f"noalias {'readonly ' * is_input}align 16"
        code.function.params.append(f"ptr {promises} {pointers[buffer]}")
    sizes = _take_scalars(e, piece, has_even_rows)
    counts = _read_indices(e, piece, statements.indices)
    for buffer in piece.buffers:
        shape = buffers.sizes_of(e, buffer)
        e.buffers[buffer] = buffers.dense(e, pointers[buffer], shape, buffer not in piece.written)
    for buffer, owner in piece.launch.owners.items():
        if buffer in pointers:
            copy: Dim = 0
            for tag in (tag for tag in counts if owner == "thread" or tag in BLOCK_TAGS):
                copy = copy * counts[tag] + e.integers.exact(statements.indices[tag])
            e.buffers[buffer] = _spilled(e, buffer, pointers[buffer], copy)
        else:
            e.buffers[buffer] = _shared(e, buffer) if owner == "block" else _local(e, buffer)

    e.run((nest,))
    code.function.attributes += _budget(piece, [counts.get(tag, 1) for tag in THREAD_TAGS])
    assumed = [(w, [sizes[ref] for ref in refs]) for w, refs in e.integers.assumptions()]
    return DeviceFunction(code.function, [*program.declarations], program.faults, assumed)


def _budget(piece: Piece, threads: list[Dim]) -> str:
    """Left alone, `ptxas` may spill to fit more blocks, or take so many registers that one fits."""
    fixed = [max(count, 1) for count in threads if isinstance(count, int)]
    if len(fixed) < len(threads):
        return ""
    has_tile = "thread" in piece.launch.owners.values() and math.prod(fixed) <= 256
    return f' "nvvm.maxntid"="{",".join(map(str, fixed))}"' + ' "nvvm.minctasm"="2"' * has_tile


def _take_scalars(e: Emitter, piece: Piece, has_even_rows: bool) -> dict[str, Symbol]:
    """Returns the symbol behind each value that the prover may make assumptions on."""
    dims = [dim for buffer in (*piece.buffers, *piece.spilled) for dim in buffer.shape]
    in_shapes, sizes = {symbol for dim in dims for symbol in symbols_in(dim)}, {}
    for symbol in piece.scalars:
        if dtypes.is_float(symbol.dtype):
            given = Value(e.code.param("double", symbol.name), "float64")
            e.symbols[symbol] = convert(e.code, given, symbol.dtype)
            continue
        given = cast(e, Value(e.code.param("i64", symbol.name), "int64"), symbol.dtype)
        value = Value(given.ref, symbol.dtype)
        if dtypes.is_integer(symbol.dtype):
            low, high = dtypes.integer_range(symbol.dtype)
            low, high = (0, min(high, LARGEST_SIZE)) if symbol in dims else (low, high)
            if has_even_rows and symbol in piece.row_sizes:
                fourth = instruction(e.code, "udiv", value, constant(ROW_MULTIPLE, value.dtype))
                part = e.integers.size(fourth, 0, high // ROW_MULTIPLE)
                sizes[part.ref] = symbol
                value = binary(e, "*", part, constant(ROW_MULTIPLE, value.dtype))
            else:
                sizes[value.ref] = symbol
                value = (e.integers.size if symbol in in_shapes else e.integers.named)(
                    value, low, high
                )
        e.symbols[symbol] = value
    return sizes


def _read_indices(e: Emitter, piece: Piece, indices: dict[str, Value]) -> dict[str, Dim]:
    """Fills in this thread's index along each tag, and returns how many there are along it."""
    counts = {}
    for tag in (tag for tag in (*BLOCK_TAGS, *THREAD_TAGS) if tag in piece.launch.extents):
        extents = [evaluate_as(e, extent, "int64") for extent in piece.launch.extents[tag]]
        count = e.integers.exact(reduce(lambda a, b: binary(e, "max", a, b), extents))
        if not e.prover.proves(count - 1) and len(piece.launch.extents) > 1:
            is_outermost = tag == getattr(piece.launch.nest, "thread", None) and len(extents) == 1
            if not is_outermost:  # other statements may have work, so one thread still runs
                count = e.integers.exact(binary(e, "max", e.integers.emit(count), constant(1)))
        register = f"llvm.nvvm.read.ptx.sreg.{'tid' if tag in THREAD_TAGS else 'ctaid'}.{tag[-1]}"
        narrow = e.code.define("i32", e.code.call("i32", register), tag)
        index = e.code.compute("int64", 1, f"zext nneg i32 {narrow} to i64", tag)
        counts[tag], indices[tag] = count, e.integers.counter(index, count, most=LIMITS[tag])
    fixed: list[int] = [n for tag in THREAD_TAGS if isinstance(n := counts.get(tag), int)]
    threads = math.prod(fixed)
    if threads > MOST_THREADS:
        hint = "Split the loop, and bind its outer part to blockIdx."
        raise RunError(f"A block has {threads:,} threads, but the limit is 1,024.", hint=hint)
    return counts


def _spilled(e: Emitter, buffer: Buffer, pointer: str, copy: Dim) -> Memory:
    memory = buffers.dense(e, pointer, buffers.sizes_of(e, buffer))
    return Memory(pointer, memory.shape, memory.strides, copy * math.prod(memory.shape))


def _shared(e: Emitter, buffer: Buffer) -> Memory:
    name = f"@{e.code.function.name}_{e.code.fresh(buffer.name)[1:].replace('.', '_')}"
    size = max(math.prod(buffer.shape) * size_of(stored_as(buffer.dtype)), 1)  # type: ignore[type-var]
    definition = f"{name} = internal addrspace(3) global [{size} x i8] undef, align 16"
    e.program.declarations[definition] = None
    pointer = e.code.define("ptr", f"addrspacecast ptr addrspace(3) {name} to ptr", buffer.name)
    return Memory(pointer, buffer.shape, buffers.dense_strides(buffer.shape))


def _local(e: Emitter, buffer: Buffer) -> Memory:
    memory = buffers.on_stack(e, buffer, buffer.shape)
    assert memory  # or it would have been spilled
    return memory
