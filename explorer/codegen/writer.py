"""Writing LLVM IR as text, one instruction at a time.

The writer does two classic optimisations as it goes, which spares us LLVM's slower passes.
An instruction that only computes a value is written once however often it is asked for (value
numbering), and outside every loop that its operands do not depend on (code motion).
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import TypeAlias

from explorer.codegen.values import Value, llvm_type, overload
from explorer.ir.identity import Names, NodeId

LOCAL_NAME = re.compile(r"%[\w.]+")
_DEFINED = re.compile(r"^%[\w.]+", re.MULTILINE)
_lanes = attrgetter("lanes")
_TYPE = re.compile(r"^<.*?>|^\w+")

# A line has the id of the statement that it came from. A nested list is a gap to fill in later.
Lines: TypeAlias = list["tuple[str, NodeId] | Lines"]


@lru_cache(maxsize=1024)
def identifier(name: str) -> str:
    """A user's name, with whatever LLVM would not read as a name taken out."""
    return re.sub(r"[^A-Za-z0-9_.]|^(?=\d|$)", "_", name[:60])


def flatten(lines: Lines) -> list[tuple[str, NodeId]]:
    flat = []
    for line in lines:
        if isinstance(line, list):
            flat += flatten(line)
        else:
            flat.append(line)
    return flat


@dataclass(eq=False)
class Function:
    name: str
    params: list[str]
    done: str  # the label that returns, whether the work has finished or failed
    label: str  # the block being written
    prologue: Lines = field(default_factory=list)
    body: Lines = field(default_factory=list)
    epilogue: Lines = field(default_factory=list)
    stack_bytes: int = 0
    stack_bytes_above: int = 0  # the most that one of the nests that it calls adds
    attributes: str = "nounwind"

    @property
    def declaration(self) -> str:
        types = (param.rpartition(" ")[0] for param in self.params)
        return f"declare void @{self.name}({', '.join(types)})"


class Writer:
    """Writes one function, and those that are split off from it."""

    def __init__(
        self, name: str, declarations: dict[str, None], is_gpu: bool, is_named: bool
    ) -> None:
        self.is_gpu = is_gpu
        self._names = Names(["thread", "entry"], separator=".") if is_named else None
        self._numbers = itertools.count()
        self._declarations = declarations
        self._depths: dict[str, int] = {}  # how many loops surround each value
        self._known: list[dict[str, str]] = [{}]  # for each open scope: instruction -> its name
        self._preheaders: list[tuple[Lines, dict[str, str]]] = []  # the gap before each open loop
        self._moves = True
        self.types: dict[str, str] = {}
        self.statement: NodeId = 0
        self.functions: list[Function] = []
        self.function = self.new_function(name)

    def new_function(self, name: str) -> Function:
        self.functions.append(Function(name, ["ptr %thread"], self.fresh("done"), "%entry"))
        return self.functions[-1]

    def fresh(self, hint: str, type: str | None = None) -> str:
        """A new name: for a value of this type, defined here, or else for a label."""
        names = self._names
        name = "%" + names.fresh(identifier(hint)) if names else f"%v{next(self._numbers)}"
        if type:
            self.types[name], self._depths[name] = type, len(self._preheaders)
        return name

    def param(self, type: str, hint: str) -> str:
        name = self.fresh(hint, type)
        self.function.params.append(f"{type} {name}")
        return name

    def write(self, text: str, into: Lines | None = None) -> None:
        (self.function.body if into is None else into).append((text, self.statement))

    def gap(self) -> Lines:
        lines: Lines = []
        self.function.body.append(lines)
        return lines

    def define(
        self, type: str, instruction: str, hint: str = "t", into: Lines | None = None
    ) -> str:
        """Write an instruction where we are, and name its result."""
        name = self.fresh(hint, type)
        lines = self.function.body if into is None else into
        lines.append((f"{name} = {instruction}", self.statement))
        return name

    def pure(self, type: str, instruction: str, hint: str = "t", *, movable: bool = True) -> str:
        """Like `define`, for a result that depends on the operands alone.

        It is `movable` if it cannot trap, and so may run where the program would not run it.
        """
        for known in reversed(self._known):
            if instruction in known:
                return known[instruction]
        depth = len(self._preheaders)
        if movable and self._moves:
            depth = max([0, *map(self._depths.__getitem__, LOCAL_NAME.findall(instruction))])
        if depth < len(self._preheaders):
            preheader, known = self._preheaders[depth]
            name = known[instruction] = self.define(type, instruction, hint, preheader)
            self._depths[name] = depth
        else:
            name = self._known[-1][instruction] = self.define(type, instruction, hint)
        return name

    def compute(self, dtype: str, lanes: int, instruction: str, hint: str = "") -> Value:
        name = self.pure(
            llvm_type(dtype, lanes), instruction, hint or instruction.partition(" ")[0]
        )
        return Value(name, dtype, lanes)

    def stack(self, type: str, hint: str) -> str:
        """Room in the current function's frame."""
        return self.define("ptr", f"alloca {type}, align 16", hint, self.function.prologue)

    def declare(self, line: str) -> None:
        """A line outside the functions, which is kept if something uses the name in it."""
        self._declarations[line] = None

    def call(self, result: str, callee: str, *args: object) -> str:
        """The text of a call to an external function, which this declares."""
        texts = [*map(str, args)]
        types = ", ".join([_TYPE.findall(text)[0] for text in texts])
        self._declarations[f"declare {result} @{callee}({types})"] = None
        return f"call {result} @{callee}({', '.join(texts)})"

    def intrinsic(self, name: str, *operands: Value, extra: str = "", flags: str = "") -> Value:
        """`llvm.<name>` of operands that have one type, which is also the result's."""
        x, *others = self.alike(*operands)
        callee = f"llvm.{name}.{overload(x.dtype, x.lanes)}"
        call = self.call(x.type, callee, x, *others, *filter(None, [extra]))
        return self.compute(x.dtype, x.lanes, call.replace("call ", f"call {flags}", 1), name)

    # Vectors

    def spread(self, value: Value, lanes: int) -> Value:
        """A vector with `value` in every lane."""
        if value.lanes == lanes:
            return value
        if not value.ref.startswith("%"):
            return Value(f"splat ({value})", value.dtype, lanes)
        type, hint = llvm_type(value.dtype, lanes), value.ref[1:]
        first = self.pure(type, f"insertelement {type} poison, {value}, i64 0", f"{hint}.lane")
        shuffle = f"shufflevector {type} {first}, {type} poison, <{lanes} x i32> zeroinitializer"
        return self.compute(value.dtype, lanes, shuffle, f"{hint}.splat")

    def alike(self, *values: Value) -> Sequence[Value]:
        """`values`, all as vectors if any is one."""
        counts = set(map(_lanes, values))
        return values if len(counts) == 1 else [self.spread(x, max(counts)) for x in values]

    def lane(self, vector: Value, index: int | str) -> Value:
        if vector.lanes == 1:
            return vector
        return self.compute(vector.dtype, 1, f"extractelement {vector}, i64 {index}", "lane")

    def shuffle(self, vector: Value, lanes: Sequence[int], rest: str = "poison") -> Value:
        """These lanes of `vector`. Numbers past its end are lanes of `rest`."""
        if len(lanes) == 1:
            return self.lane(vector, lanes[0])
        order = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        shuffle = f"shufflevector {vector}, {vector.type} {rest}, {order}"
        return self.compute(vector.dtype, len(lanes), shuffle, "shuffled")

    def pack(self, scalars: list[Value]) -> Value:
        if len(scalars) == 1:
            return scalars[0]
        vector = Value("poison", scalars[0].dtype, len(scalars))
        for index, scalar in enumerate(scalars):
            insert = f"insertelement {vector}, {scalar}, i64 {index}"
            vector = self.compute(vector.dtype, vector.lanes, insert, "packed")
        return vector

    # Control flow

    def start(self, label: str) -> None:
        self.function.body.append((f"{label[1:]}:", 0))
        self.function.label = label

    def jump(self, label: str) -> None:
        self.write(f"br label {label}")

    def branch(self, test: str, then: str, otherwise: str, likely: bool = False) -> None:
        weights = ", !prof !0" if likely else ""
        self.write(f"br i1 {test}, label {then}, label {otherwise}{weights}")

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Around code that may not run, whose values must not be reused after it."""
        self._known.append({})
        try:
            yield
        finally:
            self._known.pop()

    @contextmanager
    def tentative(self) -> Iterator[None]:
        """Around code that is taken back if an exception ends it."""
        function = self.function
        written, label = len(function.body), function.label
        self._known.append({})
        try:
            yield
        except Exception:
            del function.body[written:]
            function.label = label
            self._known.pop()
            raise
        kept = self._known.pop()
        self._known[-1] |= kept

    @contextmanager
    def elsewhere(self, kind: str) -> Iterator[Function]:
        """Around the code of a new function. What it computes from our values alone stays here."""
        parent, preheader = self.function, self.gap()
        self.function = self.new_function(f"{self.functions[0].name}.{kind}{len(self.functions)}")
        try:
            with self.repeated(preheader):
                yield self.function
        finally:
            self.function = parent

    def free_names(self, function: Function) -> list[str]:
        """The values that `function` uses, but does not define."""
        text = "\n".join(line for line, _ in flatten([function.prologue, function.body]))
        defined = {*_DEFINED.findall(text), *(param.split()[-1] for param in function.params)}
        used = dict.fromkeys(LOCAL_NAME.findall(text))
        return [name for name in used if name in self.types and name not in defined]

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Around code that almost never runs, and so is best left where it is."""
        saved, self._moves = self._moves, False
        try:
            yield
        finally:
            self._moves = saved

    @property
    def nesting(self) -> int:
        """How many scopes are open."""
        return len(self._known)

    @contextmanager
    def filling(self, gap: Lines) -> Iterator[None]:
        """Go back and write into a gap."""
        function = self.function
        body, label, function.body = function.body, function.label, gap
        try:
            yield
        finally:
            function.body, function.label = body, label

    @contextmanager
    def before_loop(self) -> Iterator[None]:
        """Go back and write ahead of the innermost loop, from directly within its body."""
        innermost, known = self._preheaders.pop(), self._known.pop()
        try:
            with self.filling(innermost[0]):
                yield
        finally:
            self._preheaders.append(innermost)
            self._known.append(known)

    @contextmanager
    def repeated(self, preheader: Lines) -> Iterator[None]:
        """Around code that runs many times. What need not be repeated moves to `preheader`."""
        self._preheaders.append((preheader, self._known[-1]))
        try:
            with self.scope():
                yield
        finally:
            self._preheaders.pop()
