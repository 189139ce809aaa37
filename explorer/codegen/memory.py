"""Loads and stores: each index proved or checked, and each vector fetched as its layout allows."""

import math
from collections.abc import Sequence
from functools import partial, reduce

from explorer.codegen.addresses import address, offset_of
from explorer.codegen.arithmetic import at_both_ends, cast
from explorer.codegen.bounds import checked_index
from explorer.codegen.control import Arm, choose
from explorer.codegen.emitter import Emitter
from explorer.codegen.integers import instruction, pick, replaced
from explorer.codegen.prefetching import prefetch_beyond
from explorer.codegen.prover import atoms_in
from explorer.codegen.values import Value, constant, llvm_type, overload, size_of, stored_as
from explorer.diagnostics import RunError
from explorer.ir.scalar import Buffer
from explorer.symbolic import Apply, Dim, substitute, terms_of
from explorer.symbolic.dim import from_atom

_SHORT_STEPS = (2, 3, 4)


def load(e: Emitter, buffer: Buffer, indices: Sequence[Value]) -> Value:
    access = _Access(e, buffer, indices, writes=False)
    return cast(e, access.load(access.offset), buffer.dtype)


def store(e: Emitter, buffer: Buffer, indices: Sequence[Value], value: Value) -> None:
    value = cast(e, cast(e, value, buffer.dtype), stored_as(buffer.dtype))
    access = _Access(e, buffer, indices, writes=True)
    access.store(e.code.spread(value, e.lanes.count) if e.lanes else value)


class _Access:
    def __init__(self, e: Emitter, buffer: Buffer, indices: Sequence[Value], writes: bool) -> None:
        self.e, self.code, self.buffer, self.memory = e, e.code, buffer, e.memory_of(buffer)
        self.dtype = stored_as(buffer.dtype)
        self.align = f"align {size_of(self.dtype)}"
        if len(indices) != len(buffer.shape):
            counts = f"{len(buffer.shape)} dimensions, but is given {len(indices)} indices"
            raise RunError(f"`{buffer.name}` has {counts}.", e.span)

        dims = tuple([checked_index(e, buffer, axis, index) for axis, index in enumerate(indices)])
        self.offset = offset_of(self.memory, dims)
        if e.lanes and not self.memory.is_constant:
            own: set[tuple[object, Dim]] = {((self.memory, d), dim) for d, dim in enumerate(dims)}
            own.add(("offset", self.offset))
            pointer = self.memory.pointer
            e.lanes.indices[pointer] = e.lanes.indices.get(pointer, own) & own
            if writes:
                e.lanes.written.add(pointer)

    def _at(self, offset: Dim) -> str:
        return address(self.e, self.buffer, self.memory, offset)

    def _needs_mask(self, offset: Dim) -> bool:
        """Small scratch is read and written whole: a masked access would keep it in memory."""
        if not self.e.mask or self.memory.private_to is not self.code.function:
            return bool(self.e.mask)
        # Ranges hold in every lane, unlike the facts that the mask's own test gave.
        low, high = self.e.prover.bounds(offset)
        count = self.memory.shape[0] * self.memory.strides[0]
        return not (isinstance(count, int) and low >= 0 and high < count)

    def _read(self, offset: Dim, lanes: int = 1) -> Value:
        type, name = llvm_type(self.dtype, lanes), f"{self.buffer.name}.value"
        text = f"load {type}, ptr {self._at(offset)}, {self._alignment(offset, lanes)}"
        if self.memory.is_constant:
            return Value(self.code.pure(type, text, name, movable=False), self.dtype, lanes)
        return Value(self.code.define(type, text, name), self.dtype, lanes)

    def _write(self, value: Value, offset: Dim) -> None:
        alignment = self._alignment(offset, value.lanes)
        self.code.write(f"store {value}, ptr {self._at(offset)}, {alignment}")

    def _alignment(self, offset: Dim, lanes: int) -> str:
        """A GPU moves a vector at once only if it is aligned. There, buffers start at 16 bytes."""
        if not self.code.is_gpu:
            return self.align
        elements = math.gcd(16, lanes, *terms_of(offset).values())
        return f"align {min(elements * size_of(self.dtype), 16)}"

    def load(self, offset: Dim) -> Value:
        e, ramp = self.e, self.e.as_ramp(offset)
        if not e.lanes or (ramp and ramp[1] == 0):
            return self._read(offset)
        lanes = e.lanes.count
        if ramp:
            first, step = ramp
            if step == 1 and not self._needs_mask(offset):
                prefetch_beyond(e, self.buffer, first)
                return self._read(first, lanes)
            if step == 1:
                return self._masked("load", self._at(first), None)
            if isinstance(step, int) and step in _SHORT_STEPS and self.memory.private_to is None:
                return self._load_spaced(first, step)
            if not self._needs_mask(offset):
                return self.code.pack([self._read(first + step * lane) for lane in range(lanes)])
        elif value := self._load_clamped(offset) or self._load_shuffled(offset):
            return value
        return self._masked("gather", self._pointers(offset), None)

    def _load_spaced(self, first: Dim, step: int) -> Value:
        """Load the elements between as well, and drop them."""
        assert self.e.lanes
        code, lanes = self.code, self.e.lanes.count
        if self.e.mask:
            wanted = [lanes if at % step else at // step for at in range(lanes * step)]
            mask = code.shuffle(self.e.mask, wanted, "zeroinitializer")
            return code.shuffle(
                self._masked("load", self._at(first), None, mask), range(0, lanes * step, step)
            )
        # The second half steps back, so as to end at the last element that is wanted.
        length, half = (lanes - 1) * step + 1, lanes * step // 2
        low, high = self._read(first, half), self._read(first + length - half, half)
        shift = 2 * half - length
        return code.shuffle(
            low, [at if at < half else at + shift for at in range(0, length, step)], high.ref
        )

    def _load_shuffled(self, offset: Dim) -> Value | None:
        """Under `j % 4` or `j // 4`, the lanes repeat or swap a few neighbours."""
        e, code = self.e, self.code
        assert e.lanes
        first, order = substitute(offset, {e.lanes.symbol: 0}), []
        for lane in range(e.lanes.count):
            step = substitute(offset, {e.lanes.symbol: lane}) - first
            if not isinstance(step, int) or not 0 <= step < e.lanes.count:
                return None
            order.append(step)
        readers = [
            [x for x, step in enumerate(order) if step == at] for at in range(max(order) + 1)
        ]
        is_even = len(readers) > 1 and len({*map(len, readers)}) == 1
        if code.is_gpu or not is_even or not e.as_ramp(first):
            return None
        if not (e.mask and self._needs_mask(offset)):
            return code.shuffle(self._read(first, len(readers)), order)
        masks = (code.shuffle(e.mask, lanes) for lanes in zip(*readers, strict=True))
        is_wanted = reduce(partial(instruction, code, "or"), masks)
        return code.shuffle(self._masked("load", self._at(first), None, is_wanted), order)

    def _load_clamped(self, offset: Dim) -> Value | None:
        """Under `min(j, n - 1)`, usually no lane is clamped, or with broadcasting all are."""
        e = self.e
        match [atom for atom in atoms_in(offset) if not e.as_ramp(from_atom(atom))]:
            case [Apply("min" | "max" as op, (a, b)) as clamp] if e.as_ramp(a) and e.as_ramp(b):
                pass
            case _:
                return None
        assert e.lanes
        lanes, wins = e.lanes.count, "icmp sle" if op == "min" else "icmp sge"

        def unless_always(winner: Dim, loser: Dim, otherwise: Arm) -> Value | None:
            def unclamped() -> Value:
                return self.code.spread(self.load(replaced(offset, clamp, winner)), lanes)

            always = at_both_ends(e, wins, winner, loser)
            return choose(e, always, unclamped, otherwise) if always else otherwise()

        def partly_clamped() -> Value:
            assert e.lanes
            free, last = (replaced(offset, clamp, side) for side in (moving, bound))
            steps = [(e.as_ramp(x) or (0, None))[1] for x in (free, moving, last, bound)]
            is_plain = self.memory.private_to is None and not self.code.is_gpu and lanes <= 64
            if is_plain and op == "min" and steps == [1, 1, 0, 0]:
                first, start = (x - e.lanes.symbol for x in (free, moving))
                before = self._lanes_before(start, bound)
                loaded = self._masked("load", self._at(first), None, before)
                # Some lane is clamped here, so the last element is one that may be read.
                return pick(self.code, before, loaded, self._read(last))
            return self.code.pack(
                [self._read(substitute(offset, {e.lanes.symbol: at})) for at in range(lanes)]
            )

        if e.mask:
            return None
        moving, bound = (b, a) if (e.as_ramp(a) or (0, 0))[1] == 0 else (a, b)
        return unless_always(moving, bound, lambda: unless_always(bound, moving, partly_clamped))

    def _lanes_before(self, start: Dim, limit: Dim) -> Value:
        """The mask of `start + lane < limit`, which fails in the last lane.

        It is made from bits. Lane numbers would be kept in registers that a tile needs.
        """
        assert self.e.lanes
        code, lanes = self.code, self.e.lanes.count
        first, end = map(self.e.integers.emit, (start, limit))
        count = instruction(code, "sub", code.intrinsic("smax", first, end), first)
        bits = instruction(code, "xor", instruction(code, "shl", constant(-1), count), constant(-1))
        mask = code.compute("bool", 64, f"bitcast {bits} to <64 x i1>", "mask")
        return code.shuffle(mask, range(lanes))

    def store(self, value: Value) -> None:
        e = self.e
        if not e.lanes:
            return self._write(value, self.offset)
        first, step = e.as_ramp(self.offset) or (0, None)
        if step == 1 and not self._needs_mask(self.offset):
            if e.mask:
                value = pick(self.code, e.mask, value, self._read(first, value.lanes))
            self._write(value, first)
        elif step == 1:
            self._masked("store", self._at(first), value)
        elif step is not None and not e.mask:
            for lane in range(value.lanes):
                self._write(self.code.lane(value, lane), first + step * lane)
        else:
            self._masked("scatter", self._pointers(self.offset), value)

    def _pointers(self, offset: Dim) -> str:
        assert self.e.lanes
        offsets = self.code.spread(self.e.integers.emit(offset), self.e.lanes.count)
        step = f"getelementptr {llvm_type(self.dtype)}, ptr {self.memory.pointer}, {offsets}"
        return self.code.pure(f"<{offsets.lanes} x ptr>", step, f"{self.buffer.name}.at")

    def _masked(
        self, kind: str, pointer: str, stored: Value | None, mask: Value | None = None
    ) -> Value:
        """`llvm.masked.load`, `.store`, `.gather` or `.scatter`."""
        assert self.e.lanes
        mask = mask or self.e.mask or self.code.spread(constant(True, "bool"), self.e.lanes.count)
        code, lanes = self.code, mask.lanes
        zero = Value("zeroinitializer", self.dtype, lanes)
        is_one = kind in ("load", "store")
        callee = (
            f"llvm.masked.{kind}.{overload(self.dtype, lanes)}.{'' if is_one else f'v{lanes}'}p0"
        )
        where = f"{'ptr' if is_one else f'<{lanes} x ptr>'} {self.align} {pointer}"
        if stored:
            code.write(code.call("void", callee, stored, where, mask))
            return stored
        call = code.call(zero.type, callee, where, mask, zero)
        return Value(code.define(zero.type, call, f"{self.buffer.name}.value"), self.dtype, lanes)
