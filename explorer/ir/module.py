"""A module: named graph functions and kernels that may call each other."""

import keyword
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import FunctionType, MappingProxyType
from typing import Any, TypeAlias, TypeVar

from explorer.diagnostics import ExplorerError, ParseError, did_you_mean
from explorer.ir.graph import ExternFunc, Function, GlobalVar
from explorer.ir.inference import signature_of
from explorer.ir.loops import Kernel
from explorer.ir.scriptable import Scriptable

Member: TypeAlias = Function | Kernel | ExternFunc
Defined = TypeVar("Defined", Function, Kernel)


class UnknownFunctionError(ExplorerError, KeyError):
    """The module has no function of that name."""


@dataclass(frozen=True, eq=False, repr=False)
class Module(Scriptable):
    """An immutable program. Passes return a new one that shares whatever did not change."""

    functions: Mapping[str, Member]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    name: str = "Module"

    def __post_init__(self) -> None:
        object.__setattr__(self, "functions", MappingProxyType(dict(self.functions)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (dict(self.functions), self.attrs, self.name)

    def __getitem__(self, name: str) -> Member:
        if name not in self.functions:
            message = f"The module has no function `{name}`."
            raise UnknownFunctionError(message, hint=did_you_mean(str(name), self.functions))
        return self.functions[name]

    def __contains__(self, name: object) -> bool:
        return name in self.functions

    def __iter__(self) -> Iterator[str]:
        return iter(self.functions)

    @property
    def graphs(self) -> dict[str, Function]:
        return {name: f for name, f in self.functions.items() if isinstance(f, Function)}

    @property
    def kernels(self) -> dict[str, Kernel]:
        return {name: f for name, f in self.functions.items() if isinstance(f, Kernel)}

    def global_var(self, name: str) -> GlobalVar:
        """The operand that refers to this function."""
        return GlobalVar(name, signature_of(self[name]))

    def with_functions(self, functions: Mapping[str, Member]) -> "Module":
        """This module with exactly these functions; itself if they are the ones it has."""
        return self if functions == self.functions else replace(self, functions=functions)

    def entry(self, name: str | None = None) -> str:
        """The function to run: `name`, else `main`, else the only public function."""
        if name is not None:
            self[name]
            return name
        if "main" in self:
            return "main"
        defined: dict[str, Function | Kernel] = {**self.graphs, **self.kernels}
        public = [name for name, function in defined.items() if function.is_public]
        # Kernels are often left public by accident, so a graph function has the better claim.
        for candidates in (public, [name for name in public if name in self.graphs], [*defined]):
            if len(candidates) == 1:
                return candidates[0]
        raise ExplorerError(
            "The module has no `main`, and no single public function to run instead.",
            hint=f"Pass entry= one of: {', '.join(defined)}." if defined else "Define a function.",
        )


Program: TypeAlias = Module | Function | Kernel


def check_function_name(name: object) -> None:
    """A function's name is part of the program, so it must be one that a script can spell."""
    is_word = isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)
    if not is_word or not unicodedata.is_normalized("NFKC", str(name)):
        hint = "Use a name that Python accepts after `def`."
        raise ParseError(f"A function in a module needs a name, but got {name!r}.", hint=hint)


def named(function: Member, name: str) -> Member:
    """A member goes by its name in the module, whatever it was called before."""
    if isinstance(function, ExternFunc) or function.name == name:
        return function
    attrs = {**function.attrs, "global_symbol": name} if function.is_public else function.attrs
    return replace(function, name=name, attrs=attrs)


def as_private(function: Defined) -> Defined:
    attrs = {key: value for key, value in function.attrs.items() if key != "global_symbol"}
    return replace(function, attrs=attrs)


def as_module(program: object) -> Module:
    """A module as it is, or a lone function as a module that holds it under its own name."""
    if isinstance(program, Module):
        return program
    if isinstance(program, Function | Kernel):
        return Module({program.name or "main": program})
    if isinstance(program, type | FunctionType):
        decorator = "@I.ir_module" if isinstance(program, type) else "@R.function or @T.prim_func"
        message = f"`{program.__name__}` is plain Python, not TVMScript."
        raise ExplorerError(message, hint=f"Write {decorator} above it.")
    from explorer.tvm_bridge import module_in  # above us, so only once all else has failed

    if (theirs := module_in(program)) is not None:
        return theirs
    raise ExplorerError(
        f"Expected a module or a function, but got {type(program).__name__}.",
        hint="Read TVMScript text with explorer.parse(text), or a file with explorer.load(path).",
    )
