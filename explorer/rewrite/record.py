"""The half of the rewriter that edits whole functions and keeps the record."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from explorer.diagnostics import PassError
from explorer.ir.graph import Binding, ExternFunc, Function, GlobalVar
from explorer.ir.identity import Names, Node, NodeId
from explorer.ir.inference import signature_of
from explorer.ir.loops import Kernel
from explorer.ir.module import Member, Module, named
from explorer.rewrite.journal import Event
from explorer.rewrite.remarks import Reason, Remark, Why

Because: TypeAlias = Why | Reason | str


@dataclass(frozen=True)
class Fixed:
    """What a pass took out of one function's signature: arrays and sizes, by name."""

    params: Mapping[str, Any] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)


class ModuleEditor:
    """Adds, replaces and removes the members of a module, and remembers why."""

    def __init__(self, module: Module) -> None:
        self.remarks: list[Remark] = []
        self.journal: list[Event] = []
        self.parents: dict[NodeId, tuple[NodeId, ...]] = {}
        self.fixed: dict[str, Fixed] = {}
        self.summary: str | None = None  # a few words for the rail, if counting remarks won't do
        self.function_name = ""
        self._original = module
        self._module: Module | None = module
        self._functions = dict(module.functions)
        self._global_names = Names(module.functions)
        self._new_signatures: dict[str, GlobalVar] = {}
        self._shown: Binding | None = None
        self._origins: tuple[Node, ...] = ()

    @property
    def module(self) -> Module:
        """The program with the edits so far. A function's edits appear when its walk ends."""
        if self._module is None:
            self._module = self._original.with_functions(self._functions)
        return self._module

    def function(self, name: str) -> Member:
        """`module[name]`, without the cost of putting the module together."""
        return self._functions[name] if name in self._functions else self.module[name]

    def graph(self, name: str) -> Function:
        """Like `function`, for a member that must be a graph function."""
        if not isinstance(name, str) or not isinstance(member := self.function(name), Function):
            raise PassError(f"`{name}` is not the name of a graph function.")
        return member

    def add_function(self, function: Function | Kernel, name: str) -> GlobalVar:
        """Add a function under `name`, with a number after it if that is taken."""
        name = self._global_names.fresh(name)
        self._store(name, named(function, name))
        self.parents[function.id] = tuple(node.id for node in self._current_origins())
        return GlobalVar(name, signature_of(function))

    def replace_function(
        self, name: str, function: Member, why: Because | None, kind: str = "rewritten"
    ) -> None:
        """`why` may be None if other remarks already account for the change."""
        self._store(name, function)
        if why is not None:
            self.remark(kind, name, why)

    def remove_function(self, name: str, why: Because | None, kind: str = "removed") -> None:
        self.function(name)
        if why is not None:
            self.remark(kind, name, why)
        del self._functions[name]
        self._module = None

    def announce_signature(self, name: str) -> None:
        """Let the calls that are visited from now on see the function's present signature."""
        self._new_signatures[name] = GlobalVar(name, signature_of(self.function(name)))

    def remark(
        self,
        kind: str,
        about: Binding | str,
        why: Because,
        *,
        replacement: str | None = None,
        subject: str | None = None,
        node: Node | None = None,
    ) -> None:
        """Record a decision about a binding, or about the function of this name.

        `subject` and `node` narrow it to a part of that function, such as a loop.
        """
        if isinstance(about, Binding):
            function, name, node = self.function_name, about.var.name, node or about
        else:
            member = self.function(about)
            function, name = about, about
            node = node or (None if isinstance(member, ExternFunc) else member)
        id, span = (node.id, node.span) if node else (None, None)
        remark = Remark(kind, subject or name, replacement, Why.of(why), function, id, span)
        self.remarks.append(remark)
        self.journal.append(remark)

    @contextmanager
    def derived_from(self, *nodes: Node) -> Iterator[None]:
        """What is made inside comes from these nodes, rather than from the current binding."""
        outer, self._origins = self._origins, nodes
        yield
        self._origins = outer

    def _store(self, name: str, function: Member) -> None:
        if self._functions.get(name) is not function:
            self._functions[name] = function
            self._module = None

    def _current_origins(self) -> tuple[Node, ...]:
        return self._origins or ((self._shown,) if self._shown else ())
