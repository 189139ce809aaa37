"""Runs a PTX function. Each register is an array with an element for every thread of the grid.

The threads at the earliest instruction run together, until they branch or must wait. Threads
that have exited count as having reached every barrier, and give nothing to a shuffle.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from tests.support.cuda.arithmetic import TYPES, meaning
from tests.support.cuda.memory import SPACING, Violation

_EXITED = 2**31
_UNDEFINED = 0x7FF5_7FF5_7FF5_7FF5  # NaN in every float type, and no address
_MOST_STEPS = 1_000_000
_U32, _U64 = TYPES["u32"], TYPES["u64"]
_VARIABLE = (
    r"\.(shared|local|global) \.align \d+ \.[bu](\d+)\s+([\w$]+)(?:\[(\d+)\])?(?: = (.*?))?;"
)


@dataclass
class Instruction:
    guard: str | None
    opcode: str
    operands: list  # a list for those in braces
    meaning: tuple | None = None


class Function:
    def __init__(self, ptx, name):
        ptx = re.sub(r"//.*", "", ptx)
        if ".extern" in ptx or ".func" in ptx:
            raise Violation("the module calls a function")
        header, body = re.search(rf"\.entry {name}\((.*?)\{{(.*?)\n\}}", ptx, re.S).groups()
        self.ptx, self.params = ptx, re.findall(r"\.param \.[ubf]64 .*?(\w+)[,\n]", header)
        assert len(self.params) == header.count(".param"), "each takes eight bytes"
        limit = re.search(r"\.maxntid ([\d, ]+)", header)
        self.most_threads = math.prod(map(int, limit[1].split(","))) if limit else 1024
        self.variables = re.findall(_VARIABLE, ptx)
        self.code, self.labels = [], {}
        for statement in re.findall(r"[\w$]+:|[@.\w][^;]*;", body):
            if statement.endswith(":"):
                self.labels[statement[:-1]] = len(self.code)
            elif not statement.startswith("."):
                guard, opcode, rest = re.match(r"(?:@(\S+)\s+)?([\w.]+)(.*);", statement).groups()
                operands = [
                    re.findall(r"[^{},\s]+", text) if text[0] == "{" else text
                    for text in re.findall(r"\{.*?\}|[^,\s]+", rest)
                ]
                self.code.append(Instruction(guard, opcode, operands))


class Grid:
    """One launch. `executed` counts the threads that ran each opcode."""

    def __init__(self, function, memory, grid, block, args):
        self.function, self.memory, self.executed = function, memory, Counter()
        self.per_block, blocks = math.prod(block), math.prod(grid)
        self.threads = np.arange(blocks * self.per_block)
        self.blocks, self.ranks = np.divmod(self.threads, self.per_block)
        self.warps = self.blocks * 32 + self.ranks // 32
        self.registers, self.names = {}, dict(zip(function.params, args, strict=True))
        for name, number, sizes in (("tid", self.ranks, block), ("ctaid", self.blocks, grid)):
            for axis, index in zip("zyx", np.unravel_index(number, sizes[::-1]), strict=True):
                self.registers[f"%{name}.{axis}"] = index.astype(_U64)
        for space, bits, name, count, initial in function.variables:
            size = int(bits) // 8 * int(count or 1)
            copies = {"global": 1, "shared": blocks, "local": len(self.threads)}[space]
            self.names[name] = memory.allocate(size, space, copies)
            if space == "global":
                values = [int(x) % 2 ** int(bits) for x in re.findall(r"-?\d+", initial)]
                values += [0] * (int(count or 1) - len(values))
                memory.bytes_at(self.names[name], size).view(f"uint{bits}")[:] = values

    def run(self):
        at, waits = np.zeros_like(self.threads), np.zeros(len(self.threads), bool)
        with np.errstate(all="ignore"):
            for _ in range(_MOST_STEPS):
                first = int(np.where(waits, _EXITED, at).min())
                if first < _EXITED:
                    self.select((at == first) & ~waits)
                    self.run_from(first, at, waits)
                elif waits.any():
                    self.release(at, waits)
                else:
                    break
            else:
                raise Violation("the kernel does not end")
        for _, _, name, _, _ in self.function.variables:
            self.memory.free(self.names[name])

    def select(self, chosen):
        self.count = int(chosen.sum())
        self.active = slice(None) if self.count == len(chosen) else np.flatnonzero(chosen)

    def run_from(self, first, at, waits):
        code, labels = self.function.code, self.function.labels
        for position in range(first, len(code)):
            instruction = code[position]
            name, guard = instruction.opcode.split(".")[0], instruction.guard
            if name in ("bra", "ret"):
                target = labels[instruction.operands[0]] if name == "bra" else _EXITED
                taken = self.read(guard, TYPES["pred"]) if guard else True
                at[self.active] = np.where(taken, target, position + 1)
                return
            if guard:
                raise Violation(f"a guard on {instruction.opcode} is unknown")
            if name in ("bar", "shfl"):
                at[self.active], waits[self.active] = position, True
                return
            self.executed[instruction.opcode] += self.count
            try:
                self.execute(name, instruction)
            except Violation as error:
                raise Violation(
                    f"{error}, in {instruction.opcode} {instruction.operands}"
                ) from None
        raise Violation("the threads run off the end of the function")

    def release(self, at, waits):
        """Every thread that is left is waiting. Those go on whose whole warp or block is there."""
        released = np.zeros_like(waits)
        for position in np.unique(at[waits]):
            instruction, here = self.function.code[position], at == position
            groups = self.blocks if instruction.opcode == "bar.sync" else self.warps
            ready = here & ~np.isin(groups, groups[waits & ~here])
            if ready.any() and instruction.opcode != "bar.sync":
                self.shuffle(instruction, ready)
            released |= ready
        if not released.any():
            raise Violation("the threads of one block wait at different barriers or shuffles")
        at[released] += 1
        waits[released] = False

    def shuffle(self, instruction, ready):
        self.select(ready)
        target, value, *rest = instruction.operands
        distance, last, members = (self.read(x, _U32).astype("int64") for x in rest)
        if (last != 31).any() or (members != 2**32 - 1).any():
            raise Violation("a shuffle within part of a warp is unknown")
        lane, own = self.ranks[ready] % 32, self.threads[ready]
        others = {"bfly": lane ^ distance % 32, "down": lane + distance % 32}
        other = others[instruction.opcode.split(".")[2]]
        source = np.minimum(own - lane + np.where(other > 31, lane, other), len(ready) - 1)
        offered = np.full(len(ready), _UNDEFINED, _U64)
        offered[ready] = self.read(value, _U32)
        exists = (self.warps[source] == self.warps[own]) & (
            (source - own + lane == other) | (other > 31)
        )
        self.write(target, np.where(exists, offered[source], _UNDEFINED).astype(_U32))

    def read(self, operand, dtype):
        if operand in self.registers:
            bits = self.registers[operand][self.active]
        elif operand[0] in "%!":
            if operand[0] == "!":
                return ~self.read(operand[1:], dtype)
            if not re.fullmatch(r"%[a-z]+\d+|%SPL?", operand):
                raise Violation(f"the register {operand} is unknown")
            bits = np.full(self.count, _UNDEFINED, _U64)
        elif operand in self.names:
            bits = np.full(self.count, self.names[operand], _U64)
        else:
            number = int(re.sub(r"^0[fd]", "0x", operand).removesuffix("U"), 0)
            bits = np.full(self.count, number % 2**64, _U64)
        return bits != 0 if dtype.kind == "b" else bits.astype(f"u{dtype.itemsize}").view(dtype)

    def write(self, register, value):
        bits = value.view(f"u{value.itemsize}") if value.dtype.kind == "f" else value
        if register not in self.registers:
            self.registers[register] = np.full(len(self.threads), _UNDEFINED, _U64)
        self.registers[register][self.active] = bits

    def execute(self, name, instruction):
        opcode, (target, *sources) = instruction.opcode, instruction.operands
        if name in ("ld", "st", "atom"):
            return self.access(name, opcode.split(".")[1:], instruction.operands)
        if name == "cvta":  # the spaces do not overlap, so an address is the same in all
            return self.write(target, self.read(sources[0], _U64))
        if name == "mov" and list in (type(target), type(sources[0])):
            return self.regroup(TYPES[opcode[4:]], target, sources[0])
        if opcode.endswith("f16x2") or opcode == "cvt.rn.f16x2.f32":
            return self.in_pairs(opcode, target, sources)
        instruction.meaning = instruction.meaning or meaning(opcode, len(sources))
        function, result, types = instruction.meaning
        self.write(target, function(*map(self.read, sources, types)).astype(result, copy=False))

    def regroup(self, whole, target, source):
        part = np.dtype(f"u{whole.itemsize // len(target if type(target) is list else source)}")
        if type(source) is list:
            return self.write(
                target, np.stack([self.read(x, part) for x in source], 1).view(whole)[:, 0]
            )
        parts = self.read(source, whole).view(part).reshape(self.count, -1)
        for register, values in zip(target, parts.T, strict=True):
            self.write(register, values)

    def in_pairs(self, opcode, target, sources):
        """Two float16s in each register."""
        if opcode.startswith("cvt"):
            pairs = np.stack([self.read(x, TYPES["f32"]) for x in sources[::-1]], 1)
            return self.write(target, pairs.astype("float16").view(_U32)[:, 0])
        function, result, _ = meaning(opcode.removesuffix("x2"), len(sources))
        values = function(*(self.read(x, _U32).view("float16") for x in sources)).astype(result)
        if result.kind == "f":
            return self.write(target, values.view(_U32))
        for register, tests in zip(target.split("|"), values.reshape(-1, 2).T, strict=True):
            self.write(register, tests)

    def access(self, name, words, operands):
        dtype = TYPES[words[-1]]
        (where,) = (x for x in operands if x[0] == "[")
        base, _, offset = where[1:-1].partition("+")
        if words[0] == "param":
            value = self.read(base, _U64) >> 8 * int(offset or 0)
            return self.write(operands[0], value.astype(f"u{dtype.itemsize}").view(dtype))
        space = next((word for word in words if word in ("global", "shared", "local")), None)
        if set(words[:-1]) - {space, "nc", "v2", "v4", "cas", "relaxed", "sys", "gpu"}:
            raise Violation("the access is unknown")
        registers = operands[name == "st"]
        registers = registers if type(registers) is list else [registers]
        addresses = self.read(base, _U64) + np.uint64(int(offset or 0) % 2**64)
        if (apart := addresses >> SPACING != addresses[0] >> SPACING).any():
            threads = self.threads[self.active]  # which reach more than one allocation
            for chosen in (threads[apart], threads[~apart]):
                self.select(np.isin(self.threads, chosen))
                self.access(name, words, operands)
            return self.select(np.isin(self.threads, threads))
        owners = {"shared": self.blocks[self.active], "local": self.threads[self.active]}
        data, index = self.memory.locate(
            space, addresses, dtype, len(registers), lambda space: owners.get(space, 0)
        )
        if name == "st":
            data[index] = np.stack([self.read(x, dtype) for x in registers], 1)
        elif name == "ld":
            for register, values in zip(registers, data[index].T, strict=True):
                self.write(register, values)
        else:
            expected, new = (self.read(x, dtype) for x in operands[2:])
            found = np.empty_like(new)
            for turn, column in enumerate(index[1]):
                found[turn] = data[0, column, 0]
                if found[turn] == expected[turn]:
                    data[0, column, 0] = new[turn]
            self.write(registers[0], found)
