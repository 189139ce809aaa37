"""Calling a kernel: the host runs what is around its pieces, and launches each on the GPU."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from explorer.codegen.apart import emit
from explorer.codegen.cuda.function import (
    LIMITS,
    MOST_THREADS,
    ROW_MULTIPLE,
    DeviceFunction,
    functions_of,
    generate,
    module_text,
    readable,
)
from explorer.codegen.cuda.pieces import Piece, pieces_of
from explorer.codegen.host import CUDA
from explorer.diagnostics import RunError
from explorer.interpreter.kernels import Frame
from explorer.ir import loops
from explorer.ir.empty_reductions import with_empty_reductions
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer
from explorer.ir.threads import BLOCK_TAGS, THREAD_TAGS
from explorer.runtime.cuda import driver
from explorer.runtime.cuda.arrays import ALIGNMENT, DeviceArray
from explorer.runtime.cuda.session import Queued, Session

ENTRY = "piece"


@dataclass(frozen=True)
class Compiled:
    code: DeviceFunction
    ptx: str


class DeviceLibrary:
    """The kernels of a module as PTX, which needs no GPU. Each is compiled on first use."""

    def __init__(self, kernels: Mapping[str, Kernel]) -> None:
        self.kernels = {name: with_empty_reductions(kernel) for name, kernel in kernels.items()}
        self.pieces = {s: p for k in self.kernels.values() for s, p in pieces_of(k).items()}
        self.private = {buffer for p in self.pieces.values() for buffer in p.launch.owners}
        self._compiled: dict[tuple[Piece, bool], Compiled] = {}

    def compiled(self, piece: Piece, has_even_rows: bool) -> Compiled:
        if (piece, has_even_rows) not in self._compiled:
            code = generate(piece, ENTRY, has_even_rows)
            ptx = emit(module_text([code], debug=False), CUDA)
            self._compiled[piece, has_even_rows] = Compiled(code, ptx)
        return self._compiled[piece, has_even_rows]

    @cached_property
    def llvm(self) -> str:
        return "\n".join(readable(self.kernels, name) for name in self.kernels)

    @cached_property
    def assembly(self) -> str:
        """One PTX module, with a function for each piece."""
        numbered = enumerate(self.kernels.items())
        functions = [f for n, (name, k) in numbered for f in functions_of(k, f"k{n}_{name}")]
        return emit(module_text(functions, debug=False), CUDA)


class _Readable:
    """Lets the host's own expressions read single elements of a buffer."""

    def __init__(self, array: DeviceArray, session: Session) -> None:
        self.array, self.shape, self.size = array, array.shape, math.prod(array.shape)
        self.dtype, self._session = array.dtype, session

    def __getitem__(self, index: tuple[Any, ...]) -> Any:
        offset = int(np.ravel_multi_index(index, self.shape)) * self.dtype.itemsize if index else 0
        return self._session.fetch(self.array.part(offset, (), self.array.element))[()]


class HostFrame(Frame):
    def __init__(self, library: DeviceLibrary, session: Session) -> None:
        super().__init__(library.kernels, {}, {}, 0)
        self.library, self.session = library, session

    def body_of(self, kernel: loops.Kernel) -> loops.Statements:
        return kernel.body

    def define(self, buffer: Buffer, array: Any) -> None:
        self.arrays[buffer] = _Readable(array, self.session)  # type: ignore[assignment]

    def array(self, buffer: Buffer) -> DeviceArray:
        return self.arrays[buffer].array  # type: ignore[attr-defined, no-any-return]

    def execute(self, statement: loops.Statement) -> None:
        match statement:
            case _ if piece := self.library.pieces.get(statement):
                self.launch(piece)
            case loops.Alloc(buffer):
                if buffer not in self.library.private:
                    self.define(buffer, self.session.allocate(self.shape(buffer), buffer.dtype))
            case loops.View(buffer, region):
                self.define(buffer, self.dense_view(buffer, region))
            case _:
                super().execute(statement)

    def run_in_lanes(self, loop: loops.For) -> bool:
        return False

    def threads(self, nest: loops.For, kind: Any) -> None:
        """A bound loop that is no piece cannot be launched, and runs in order."""

    def dense_view(self, buffer: Buffer, region: loops.Region) -> DeviceArray:
        source, box = self.array(region.buffer), self.box(buffer, region)
        sizes = [size for _, size in box]
        first = next((axis for axis, size in enumerate(sizes) if size != 1), len(sizes))
        if tuple(sizes[first + 1 :]) != source.shape[first + 1 :]:
            hint = "Make the view inside a loop, or index the whole buffer."
            raise RunError(
                f"On a GPU, `{buffer.name}` cannot have gaps between its rows.", hint=hint
            )
        start = sum(at * math.prod(source.shape[axis + 1 :]) for axis, (at, _) in enumerate(box))
        offset = start * source.dtype.itemsize if all(sizes) else 0
        return source.part(offset, tuple(sizes[len(sizes) - len(buffer.shape) :]), buffer.dtype)

    def launch(self, piece: Piece) -> None:
        launch, session = piece.launch, self.session
        counts = {tag: max(int(self.value(n)) for n in ns) for tag, ns in launch.extents.items()}
        if counts and int(self.value(launch.nest.extent)) <= 0:  # type: ignore[union-attr]
            return
        counts = {tag: max(count, 1) for tag, count in counts.items()}
        _check_limits(counts)

        given = {buffer: self.array(buffer) for buffer in piece.buffers}
        for buffer in piece.written & given.keys():
            for other in (b for b in given if b is not buffer and given[b].overlaps(given[buffer])):
                raise RunError(
                    f"The output `{buffer.name}` overlaps `{other.name}`.",
                    hint="Pass a copy of one.",
                )
        aligned = {b: session.copy(x) if x.address % ALIGNMENT else x for b, x in given.items()}
        scratch = []
        for buffer in piece.spilled:
            tags = counts if launch.owners[buffer] == "thread" else BLOCK_TAGS
            copies = math.prod(counts.get(tag, 1) for tag in tags)
            scratch.append(session.allocate((copies, *self.shape(buffer)), buffer.dtype))

        has_even_rows = not any(self.values[size] % ROW_MULTIPLE for size in piece.row_sizes)
        compiled = self.library.compiled(piece, has_even_rows)
        terms = (
            w * math.prod(abs(int(self.values[x])) for x in xs)
            for w, xs in compiled.code.assumptions
        )
        if sum(terms) >= 2**62:
            raise RunError("Arithmetic on these sizes would overflow.")
        function = session.device.function(compiled.ptx, ENTRY)
        sizes = tuple(counts.get(tag, 1) for tag in (*BLOCK_TAGS, *THREAD_TAGS))
        scalars = [driver.word(self.values[symbol].item()) for symbol in piece.scalars]
        queued = Queued(function, sizes, scalars, compiled.code.faults, session.binding)
        session.launch(queued, [*aligned.values(), *scratch])
        for buffer in piece.written & given.keys():
            if aligned[buffer] is not given[buffer]:
                session.copy(aligned[buffer], given[buffer])


def _check_limits(counts: Mapping[str, int]) -> None:
    for tag, count in counts.items():
        if count > LIMITS[tag]:
            hint = "Split the loop. blockIdx.x has by far the most room."
            raise RunError(
                f"{count:,} along {tag} are too many: the limit is {LIMITS[tag]:,}.", hint=hint
            )
    if (threads := math.prod(counts.get(tag, 1) for tag in THREAD_TAGS)) > MOST_THREADS:
        raise RunError(f"A block has {threads:,} threads, but the limit is {MOST_THREADS:,}.")
