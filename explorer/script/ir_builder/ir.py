"""The module frame. Functions are declared, then defined, so they may call each other freely."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from explorer.analysis.well_formed import well_formed
from explorer.diagnostics import ParseError, did_you_mean
from explorer.ir.graph import Function, GlobalVar
from explorer.ir.inference import signature_of
from explorer.ir.loops import Kernel
from explorer.ir.module import Member, Module, check_function_name, named
from explorer.ir.relations import Fit, fit
from explorer.ir.types import PrimType
from explorer.script.attributes import add_attributes
from explorer.script.ir_builder.base import Frame, IRBuilder

__all__ = ["decl_function", "def_function", "ir_module", "module_attrs"]


class ModuleFrame(Frame):
    def __init__(self, name: str = "Module", check_well_formed: bool = True) -> None:
        self.name = name
        self.check_well_formed = check_well_formed
        self.globals: dict[str, GlobalVar] = {}
        self.kernel_names: set[str] = set()
        self.functions: dict[str, Member] = {}
        self.attrs: dict[str, Any] = {}
        self.reordered: dict[str, tuple[GlobalVar, list[int]]] = {}  # see `with_sizes_first`

    def start(self) -> None:
        if self.parent is not None:
            raise ParseError("A module cannot be inside a module or a function.")

    def declare(self, name: str, signature: Member) -> GlobalVar:
        _check_member(name, signature)
        if name in self.globals:
            raise ParseError(f"The function `{name}` is declared twice.", hint="Rename one.")
        self.globals[name] = GlobalVar(name, signature_of(signature))
        if isinstance(signature, Kernel):
            self.kernel_names.add(name)
        return self.globals[name]

    def define(self, name: str, function: Member) -> None:
        _check_member(name, function)
        if name not in self.globals:
            hint = f'Call I.decl_function("{name}", signature) first.'
            raise ParseError(f"The function `{name}` is defined, but not declared.", hint=hint)
        if name in self.functions:
            raise ParseError(f"The function `{name}` is defined twice.")
        declared, actual = self.globals[name].type, signature_of(function)
        if fit(replace(actual, pure=declared.pure), declared) is Fit.NEVER:
            raise ParseError(f"`{name}` is declared as {declared}, but defined as {actual}.")
        self.functions[name] = named(function, name)
        # Calls made so far hold this very object, and should learn the exact result type too.
        object.__setattr__(self.globals[name], "type", actual)

    def lookup(self, name: str) -> GlobalVar:
        if name not in self.globals:
            hint = did_you_mean(name, self.globals)
            raise ParseError(f"The module has no function `{name}`.", hint=hint)
        return self.globals[name]

    def with_sizes_first(self, kernel: GlobalVar, inputs: int, sizes: int) -> GlobalVar:
        """Older kernels take sizes after their outputs. Calls now pass them after the inputs."""
        params = kernel.type.params or ()
        positions = list(range(len(params)))
        scalars = positions[len(params) - sizes :]
        if not all(isinstance(params[position], PrimType) for position in scalars):
            return kernel
        order = positions[:inputs] + scalars + positions[inputs : len(params) - sizes]
        moved = GlobalVar(kernel.name, replace(kernel.type, params=tuple(params[i] for i in order)))
        return self.reordered.setdefault(kernel.name, (moved, order))[0]

    def finish(self) -> None:
        for name in self.globals:
            if name not in self.functions:
                hint = f'Call I.def_function("{name}", function) before the module ends.'
                raise ParseError(
                    f"The function `{name}` is declared, but never defined.", hint=hint
                )
        functions = {name: self.functions[name] for name in self.globals}
        for name, (_, order) in self.reordered.items():
            if isinstance(kernel := functions[name], Kernel):
                functions[name] = replace(kernel, params=tuple(kernel.params[i] for i in order))
        module = Module(functions, self.attrs, self.name)
        self.builder.result = checked(module) if self.check_well_formed else module


def checked(module: Module) -> Module:
    for problem in well_formed(module).problems:
        raise ParseError(problem.message, problem.span, hint=problem.hint)
    return module


def ir_module(name: str = "Module", *, check_well_formed: bool = True) -> ModuleFrame:
    """Opens a module: `with I.ir_module():`."""
    return ModuleFrame(name, check_well_formed)


def decl_function(name: str, signature: Member) -> GlobalVar:
    """Declares a function, whose body is ignored. Returns its global, ready to be called."""
    return _module("decl_function").declare(name, signature)


def def_function(name: str, function: Member) -> None:
    """Gives a declared function its definition."""
    _module("def_function").define(name, function)


def module_attrs(attrs: Mapping[str, Any], allow_overwrite: bool = False) -> None:
    """Attaches attributes to the module."""
    frame = _module("module_attrs")
    if allow_overwrite:
        frame.attrs.clear()
    add_attributes(frame.attrs, attrs)


def finish_function(function: Member) -> None:
    """Where a function frame puts its function: in the module around it, or else the builder."""
    builder = IRBuilder.current()
    module = builder.top
    if (name := getattr(function, "name", None)) is not None:
        check_function_name(name)
    if module is None:
        if isinstance(function, Function):  # it goes by the name that it exports
            check_function_name(function.attrs.get("global_symbol", "main"))
        builder.result = function
        return
    if not isinstance(module, ModuleFrame):
        raise ParseError("This kind of function can only be defined directly in a module.")
    if function.name is None:
        raise ParseError("A function in a module needs a name.", hint='Call func_name("...").')
    if function.name not in module.globals:
        module.declare(function.name, function)
    module.define(function.name, function)


def _module(caller: str) -> ModuleFrame:
    frame = IRBuilder.current().top
    if not isinstance(frame, ModuleFrame):
        raise ParseError(f"I.{caller} must be called directly under I.ir_module.")
    return frame


def _check_member(name: object, function: object) -> None:
    check_function_name(name)
    if not isinstance(function, Member):
        raise ParseError(f"`{name}` must be a function, but is {type(function).__name__}.")
