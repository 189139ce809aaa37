"""Modules cross between TVM and explorer as text, and their constants as arrays beside it.

TVM's text cannot carry constants: it leaves tensors out, `show_meta=True` crashes TVM 0.27, and
a 64-bit scalar is printed as a 32-bit one.
"""

import re
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import tvm
import tvm_ffi
from tvm import relax
from tvm.script import ir, tirx
from tvm.script import relax as graphs

from explorer.diagnostics import ExplorerError, ParseError
from explorer.ir.graph import Constant
from explorer.ir.module import Module
from explorer.script import parse
from explorer.script.printer import listing, text_of

_NUMBERED = re.compile(r'R\.const\((\d+), "int32"\)')
_NAMESPACES = {"I": ir, "R": graphs, "T": tirx, "TypeVar": TypeVar}


class Constants:
    """TVM's tensors as our constants. Stages that share a tensor share one copy of it."""

    def __init__(self) -> None:
        self.values: list[Constant] = []
        self._numbers: dict[Any, int] = {}  # TVM's objects compare by identity

    def number_of(self, tensor: Any) -> int:
        if tensor not in self._numbers:
            self._numbers[tensor] = len(self.values)
            self.values.append(Constant(tensor.numpy()))
        return self._numbers[tensor]

    def spelling(self, number: int) -> str:
        constant = self.values[number]
        return text_of(constant) if constant.array.ndim == 0 else f"constants[{number}]"


class Stage:
    """A module of TVM's at one moment, and what we can make of it. It is read on first use."""

    def __init__(self, module: Any, name: str, constants: Constants | None = None) -> None:
        self.theirs = _as_module(module).clone()  # a pass in Python may edit its module in place
        self.name = name
        self.constants = constants or Constants()

    def holds(self, module: Any) -> bool:
        """Whether `module` is this stage still: the very same functions, and equal attributes."""
        old, new = (
            {var.name_hint: f for var, f in m.functions.items()} for m in (self.theirs, module)
        )
        same = old.keys() == new.keys() and all(old[name].same_as(new[name]) for name in old)
        return same and tvm_ffi.structural_equal(self.theirs.attrs, module.attrs)

    @cached_property
    def text(self) -> str:
        """The module as TVM prints it, with `constants[i]` for each tensor."""
        return self._printed(lambda function: function)

    @cached_property
    def reading(self) -> Module | ParseError:
        # The target says where a kernel is to run, and not what it computes.
        text = self._printed(lambda function: function.without_attr("target"))
        try:
            return parse(text, names={"constants": self.constants.values}, filename=self.name)
        except ExplorerError as error:
            return ParseError(f"explorer cannot read {self.name}. {error.message}", error.span)

    @property
    def ours(self) -> Module:
        if isinstance(self.reading, ParseError):
            raise self.reading.with_traceback(None)
        return self.reading

    def _printed(self, prepare: Any) -> str:
        """Each constant gives way to its number while TVM prints, and is then spelled by us."""

        def numbered(constant: Any) -> Any:
            if not isinstance(constant.value, tvm.runtime.Tensor):
                return constant
            return relax.const(np.int32(self.constants.number_of(constant.value)))

        module = self.theirs.clone()
        for var, function in self.theirs.functions.items():
            if isinstance(function, relax.Function):
                function = tvm_ffi.structural_map(function, (tvm.ir.GenericConst, numbered))
            module[var] = prepare(function)
        return _NUMBERED.sub(lambda found: self.constants.spelling(int(found[1])), module.script())


def to_tvm(module: Module) -> Any:
    """`module` as a `tvm.IRModule`."""
    constants: list[Any] = []
    numbers: dict[int, int] = {}

    def spell(array: Any) -> str:
        if id(array) not in numbers:
            numbers[id(array)] = len(constants)
            constants.append(relax.const(tvm.runtime.tensor(array)))
        return f"constants[{numbers[id(array)]}]"

    text = listing(module, spell_constant=spell).text
    try:
        return tvm.script.from_source(text, extra_vars={**_NAMESPACES, "constants": constants})
    except Exception as error:
        raise ExplorerError(f"TVM cannot read this program. {error}") from None


def _as_module(program: Any) -> Any:
    if isinstance(program, tvm.IRModule):
        return program
    return tvm.IRModule({str((program.attrs or {}).get("global_symbol", "main")): program})
