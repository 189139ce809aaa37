"""The one object through which passes edit a program, so that every edit is on record."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

from explorer.analysis.effects import Effects
from explorer.diagnostics import PassError, located
from explorer.ir.graph import Binding, ExternFunc, Function, GlobalVar, Operand, Value, Var
from explorer.ir.identity import Names, Node, NodeId
from explorer.ir.inference import signature_of, type_of
from explorer.ir.loops import Kernel
from explorer.ir.module import Member, Module
from explorer.ir.normal_form import flatten
from explorer.ir.types import Type
from explorer.ir.walk import Substitution
from explorer.rewrite.remarks import Reason, Remark, Why
from explorer.rewrite.scope import Scope, ScopedTable
from explorer.rewrite.walker import Walker
from explorer.symbolic import Dim, Symbol

Because: TypeAlias = Why | Reason | str


class Rewriter:
    """A pass loops over `bindings()` and says what should become of each. Silence keeps it.

    Every verb takes a `why`, which becomes a remark.
    """

    def __init__(self, module: Module) -> None:
        self.remarks: list[Remark] = []
        self.parents: dict[NodeId, tuple[NodeId, ...]] = {}
        self.summary: str | None = None  # a few words for the rail, if counting remarks won't do
        self.function_name = ""
        self.scope = Scope()
        self._original = module
        self._functions = dict(module.functions)
        self._global_names = Names(module.functions)
        self._effects: Effects | None = None
        self._walker: Walker | None = None
        self._walk: Iterator[Binding] = iter(())
        self._shown: Binding | None = None
        self._origins: tuple[Node, ...] = ()

    # Looking

    @property
    def module(self) -> Module:
        """The program with the edits so far. A function's edits appear when its walk ends."""
        return self._original.with_functions(self._functions)

    @property
    def effects(self) -> Effects:
        """The effects of the bindings, as of the first time that this walk asked."""
        self._effects = self._effects or Effects(self.module)
        return self._effects

    @property
    def in_dataflow(self) -> bool:
        return self._active.block.is_dataflow

    def bindings(
        self, *functions: str, substitution: Substitution | None = None
    ) -> Iterator[Binding]:
        """Each binding of the named graph functions, or of all, with earlier edits applied.

        The inside of a branch or local function comes before the binding that holds it.
        `substitution` applies throughout; a parameter that it replaces leaves the signature.
        """
        self.finish()
        self._effects = None
        self._walk = self._walk_functions(functions or tuple(self.module.graphs), substitution)
        return self._walk

    def definition(self, operand: Value) -> Value | None:
        """What an earlier binding gave this variable; None for anything else."""
        binding = self._active.definitions.get(operand) if isinstance(operand, Var) else None
        return binding.value if binding else None

    def original(self, binding: Binding) -> Binding:
        """The binding being visited, as it was before this walk edited it."""
        source = self._deciding(binding).source
        assert source is not None
        return source

    def is_exported(self, var: Var) -> bool:
        """Whether a variable of the current dataflow block outlives it."""
        return var in self._active.block.exported

    def known_type(self, type: Type) -> Type:
        """`type` with the edits so far applied to the sizes and variables in it."""
        return self._active.substitution.type(type)

    def scoped_table(self) -> ScopedTable:
        return ScopedTable(self.scope)

    # Deciding on the current binding

    def keep(self, binding: Binding, why: Because) -> None:
        """Leave a candidate as it is, and say why."""
        self.remark("kept", binding, why)

    def replace(self, binding: Binding, value: Value, why: Because, kind: str = "rewritten") -> Var:
        """Give the binding a new value. Calls nested in it get bindings of their own."""
        walker = self._deciding(binding)
        assert walker.current is not None
        walker.current = walker.rebound(walker.current, flatten(value, self.emit))
        if walker.current.var is not binding.var:
            walker.substitution.bind(binding.var, walker.current.var)
        if self._origins:
            self.parents[binding.id] = tuple(node.id for node in self._origins)
        self.remark(kind, binding, why)
        return walker.current.var

    def alias(self, binding: Binding, earlier: Var, why: Because) -> Binding:
        """Leave `binding = earlier`, and let later uses read `earlier`.

        Inside a dataflow block that lasts until the block ends, as `earlier` may not outlive it.
        """
        walker = self._deciding(binding)
        alias = walker.current = walker.rebound(binding, earlier)
        walker.substitution.bind(alias.var, earlier)
        walker.substitution.bind(binding.var, earlier)
        walker.block.redirected.append(alias.var)
        self.remark("replaced", binding, why, replacement=earlier.name)
        return alias

    def forward(self, binding: Binding, operand: Operand, why: Because) -> None:
        """Remove the binding, and let all its uses read `operand`."""
        walker = self._deciding(binding)
        self.redirect(binding, operand)
        walker.current = None
        if isinstance(operand, Var):
            self.remark("replaced", binding, why, replacement=operand.name)
        else:
            self.remark("removed", binding, why)

    def redirect(self, binding: Binding, operand: Operand) -> None:
        """Let all later uses read `operand`. The binding itself stays."""
        walker = self._deciding(binding)
        if binding.var in walker.block.exported:
            walker.export_all(operand)
        walker.substitution.bind(binding.var, operand)

    def erase(self, binding: Binding, why: Because) -> None:
        """Remove a binding that nothing uses."""
        self._deciding(binding).current = None
        self.remark("removed", binding, why)

    def emit(self, value: Value, name: str = "lv") -> Var:
        """Bind `value` to a new variable, just before the current binding."""
        self._active.write(binding := self.new_binding(flatten(value, self.emit), name))
        return binding.var

    def new_binding(self, value: Value, name: str = "lv") -> Binding:
        """Like `emit`, but the pass places the binding itself, in a body that it is building."""
        names = self._active.names
        origins = self._current_origins()
        span = origins[0].span if origins else None
        with located(span):
            binding = Binding(Var(names.fresh(name), type_of(value, self.scope)), value, span=span)
        self.parents[binding.id] = tuple(node.id for node in origins)
        return binding

    def set_exported(self, var: Var, exported: bool) -> None:
        """Say whether a variable of the current dataflow block outlives it."""
        outputs = self._active.block.exported
        (outputs.add if exported else outputs.discard)(var)

    def substitute_sizes(self, sizes: Mapping[Symbol, Dim]) -> None:
        """Replace symbols from here to the end of the enclosing branch or function."""
        self._active.learn(sizes)

    # Deciding on whole functions

    def add_function(self, function: Function | Kernel, name: str) -> GlobalVar:
        """Add a function under `name`, with a number after it if that is taken."""
        name = self._global_names.fresh(name)
        self._functions[name] = replace(function, name=name)
        self.parents[function.id] = tuple(node.id for node in self._current_origins())
        return GlobalVar(name, signature_of(function))

    def replace_function(
        self, name: str, function: Member, why: Because | None, kind: str = "rewritten"
    ) -> None:
        """`why` may be None if other remarks already account for the change."""
        self._functions[name] = function
        if why is not None:
            self.remark(kind, name, why)

    def remove_function(self, name: str, why: Because) -> None:
        self.remark("removed", name, why)
        del self._functions[name]

    # Keeping the record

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
            member = self._functions[about]
            function, name = about, about
            node = node or (None if isinstance(member, ExternFunc) else member)
        id, span = (node.id, node.span) if node else (None, None)
        self.remarks.append(
            Remark(kind, subject or name, replacement, Why.of(why), function, id, span)
        )

    @contextmanager
    def derived_from(self, *nodes: Node) -> Iterator[None]:
        """What is made inside comes from these nodes, rather than from the current binding."""
        outer, self._origins = self._origins, nodes
        yield
        self._origins = outer

    def run(self, other: Callable[["Rewriter"], None]) -> None:
        """Do another pass's work as part of this one."""
        self.finish()
        other(self)
        self.finish()

    def finish(self) -> None:
        """Complete a walk that the pass left early."""
        deque(self._walk, maxlen=0)

    def _walk_functions(
        self, names: tuple[str, ...], given: Substitution | None
    ) -> Iterator[Binding]:
        for name in names:
            function = self._functions.get(name)
            if not isinstance(function, Function):
                continue
            substitution = Substitution(given.variables, given.symbols) if given else Substitution()
            self.function_name = name
            self._walker = Walker(function, substitution, self.scope)
            walk = self._walker.function(function)
            try:
                while True:
                    self._shown = next(walk)
                    yield self._shown
            except StopIteration as end:
                self._functions[name] = end.value
            self._walker = self._shown = None

    @property
    def _active(self) -> Walker:
        if self._walker is None:
            raise PassError("This can only be done inside `for binding in rw.bindings():`.")
        return self._walker

    def _deciding(self, binding: Binding) -> Walker:
        current = self._active.current
        if current is None or current.id != binding.id:
            raise PassError(
                f"`{binding.var}` is not the binding being visited, or is already removed.",
                binding.span,
                hint="Decide on each binding inside the loop, when `rw.bindings()` yields it.",
            )
        return self._active

    def _current_origins(self) -> tuple[Node, ...]:
        return self._origins or ((self._shown,) if self._shown else ())
