"""The one object through which passes edit a program, so that every edit is on record."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal

from explorer.analysis.effects import Effects
from explorer.diagnostics import PassError, located
from explorer.ir.graph import Binding, BindingBlock, Function, MatchCast, Operand, Value, Var
from explorer.ir.identity import NodeId
from explorer.ir.inference import type_of
from explorer.ir.module import Module
from explorer.ir.normal_form import flatten
from explorer.ir.types import Type
from explorer.ir.walk import Substitution, definable_symbols
from explorer.rewrite.edits import Edits
from explorer.rewrite.journal import Access, Sweep
from explorer.rewrite.record import Because, ModuleEditor
from explorer.rewrite.scope import Scope, ScopedTable
from explorer.rewrite.walker import Walker
from explorer.symbolic import Dim, Symbol


class Rewriter(ModuleEditor):
    """A pass loops over `bindings()` and says what should become of each. Silence keeps it.

    Every verb takes a `why`, which becomes a remark.
    """

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.scope = Scope()
        self._effects: Effects | None = None
        self._walker: Walker | None = None
        self._walk: Iterator[Binding] = iter(())
        self._made: set[NodeId] = set()
        self._fleeting: set[NodeId] = set()  # made and removed again, so in neither program

    # Looking

    @property
    def effects(self) -> Effects:
        """The effects of the bindings, as of the first time that this walk asked."""
        self._effects = self._effects or Effects(self.module)
        return self._effects

    @property
    def in_dataflow(self) -> bool:
        return self._active.block.is_dataflow

    @property
    def enclosing_function(self) -> Function:
        """The innermost function, global or local, around the current binding."""
        return self._active.enclosing[-1]

    def bindings(
        self, *functions: str, substitution: Substitution | None = None
    ) -> Iterator[Binding]:
        """Each binding of the named graph functions, or of all, with earlier edits applied.

        The inside of a branch or local function comes before the binding that holds it.
        `substitution` applies throughout; a parameter that it replaces leaves the signature.
        """
        self.finish()
        self._effects = None
        for name in functions:
            self.function(name)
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

    def known(self, operand: Operand) -> Operand:
        """An operand of the program before this walk, with the edits so far applied."""
        return self._active.substitution.operand(operand)

    def known_type(self, type: Type) -> Type:
        """`type` with the edits so far applied to the sizes and variables in it."""
        return self._active.substitution.type(type)

    def new_sizes(self, binding: Binding) -> list[Symbol]:
        """The symbols that the binding being visited defines, rather than checks."""
        cast = binding.value
        alone = definable_symbols([cast.type]) if isinstance(cast, MatchCast) else []
        return [symbol for symbol in alone if symbol not in self.scope]

    def is_exported(self, var: Var) -> bool:
        """Whether a variable of the current dataflow block outlives it."""
        return var in self._active.block.exported

    def fresh_name(self, wanted: str) -> str:
        """A name that no variable of the current function has."""
        return self._active.names.fresh(wanted)

    def scoped_table(self, title: str | None = "Table") -> ScopedTable:
        """A table of earlier bindings. The widget plays it under `title`, unless that is None."""
        if title is None:
            return ScopedTable(self.scope)

        def note(verb: Literal["add", "find", "drop"], key: Hashable, held: Binding | None) -> None:
            where = self.function_name, self._shown
            self.journal.append(Access(verb, title, *where, key, held, self.scope.functions[-1]))

        self.scope.journal = self.journal
        return ScopedTable(self.scope, note)

    def watch_set(self, title: str, function: str) -> Sweep:
        """For a sweep over `function` to report each binding, and the names that join its set."""
        self.journal.append(sweep := Sweep(title, function))
        return sweep

    # Deciding on the current binding

    def keep(self, binding: Binding, why: Because) -> None:
        """Leave a candidate as it is, and say why."""
        self.remark("kept", _checked_binding(binding), why)

    def replace(self, binding: Binding, value: Value, why: Because, kind: str = "rewritten") -> Var:
        """Give the binding a new value. Calls nested in it get bindings of their own."""
        walker = self._deciding(binding)
        flat = flatten(_checked(value), self.emit)
        walker.decide(walker.rebound(walker.binding, flat, afresh=True))
        if self._origins:
            self.parents[binding.id] = tuple(node.id for node in self._origins)
        self.remark(kind, binding, why)
        return walker.binding.var

    def annotate(self, binding: Binding, type: Type, why: Because | None) -> Var:
        """State another type for the binding than inference finds."""
        walker = self._deciding(binding)
        walker.decide(replace(walker.binding, var=walker.retyped(walker.binding.var, type)))
        if why is not None:
            self.remark("annotated", binding, why)
        return walker.binding.var

    def rebind(self, binding: Binding, var: Var, value: Value, why: Because) -> None:
        """Give the binding a variable and a value that the pass has typed itself."""
        self._deciding(binding).decide(replace(binding, var=var, value=value))
        self.remark("rewritten", binding, why)

    def alias(self, binding: Binding, earlier: Var, why: Because) -> Binding:
        """Leave `binding = earlier`, and let later uses read `earlier`.

        Inside a dataflow block that lasts until the block ends, as `earlier` may not outlive it.
        Local functions go on reading what they captured.
        """
        if not isinstance(earlier, Var):
            hint = "Pass a binding's .var. For a constant or a tuple, use rw.forward."
            raise PassError(f"Expected a variable, but got {type(earlier).__name__}.", hint=hint)
        walker = self._deciding(binding)
        walker.decide(alias := walker.rebound(binding, earlier))
        walker.substitution.aliases[alias.var] = earlier
        self.remark("replaced", binding, why, replacement=earlier.name)
        return alias

    def forward(self, binding: Binding, operand: Operand, why: Because, kind: str = "") -> None:
        """Remove the binding, and let all its uses read `operand`."""
        if not isinstance(operand, Operand):
            hint = "For a call, use rw.replace(binding, call, why)."
            raise PassError("Uses can only be forwarded to an operand.", binding.span, hint=hint)
        self.redirect(binding, operand)
        self._drop(binding)
        if isinstance(operand, Var):
            self.remark(kind or "replaced", binding, why, replacement=operand.name)
        else:
            self.remark(kind or "removed", binding, why)

    def redirect(self, binding: Binding, operand: Operand) -> None:
        """Let all later uses read `operand`. The binding itself stays."""
        walker = self._deciding(binding)
        if binding.var in walker.block.exported:
            walker.export_all(operand)
        walker.substitution.bind(binding.var, operand)

    def erase(self, binding: Binding, why: Because | None, kind: str = "removed") -> None:
        """Remove a binding that nothing uses. `why` may be None if other remarks account for it."""
        self._drop(binding)
        if why is not None:
            self.remark(kind, binding, why)

    def expand(
        self,
        binding: Binding,
        blocks: Iterable[BindingBlock],
        value: Value,
        why: Because,
        given: Substitution,
    ) -> None:
        """Put `blocks` before the binding and give it `value`, with `given` applied to both.

        The walk visits the new bindings next, and then this one again. Ordinary blocks split a
        dataflow block, whose outputs the pass must then bring up to date.
        """
        self._deciding(binding).expand(blocks, value, given)
        self.remark("inlined", binding, why)

    def move(self, binding: Binding, position: int, why: Because | None) -> None:
        """Give the binding a place in its block. Each binding of the block then needs one."""
        self._deciding(binding).block.positions[binding.id] = position
        if why is not None:
            self.remark("moved", binding, why)

    def set_dataflow(self, binding: Binding, is_dataflow: bool, why: Because) -> None:
        """Move the binding into a dataflow block, as one of its outputs, or out of one."""
        self._deciding(binding).block.is_dataflow = is_dataflow
        self.set_exported(binding.var, is_dataflow)
        self.remark("moved", binding, why)

    def set_exported(self, var: Var, exported: bool) -> None:
        """Say whether a variable of the current dataflow block outlives it."""
        outputs = self._active.block.exported
        (outputs.add if exported else outputs.discard)(var)

    def substitute_sizes(self, sizes: Mapping[Symbol, Dim]) -> None:
        """Replace symbols in shapes, from here to the end of the enclosing branch or function."""
        self._active.substitution.learn(sizes)

    # Making new bindings

    def emit(self, value: Value, name: str = "lv") -> Var:
        """Bind `value` to a new variable, just before the current binding."""
        self._active.write(binding := self.new_binding(flatten(_checked(value), self.emit), name))
        return binding.var

    def new_binding(self, value: Value, name: str = "lv") -> Binding:
        """Like `emit`, but the pass places the binding itself, in a body that it is building."""
        origins = self._current_origins()
        span = origins[0].span if origins else None
        with located(span):
            var = Var(self.fresh_name(name), type_of(value, self.scope))
        self.made(binding := Binding(var, value, span=span), *(node.id for node in origins))
        return binding

    def made(self, binding: Binding, *parents: NodeId) -> None:
        """Record where a binding that the pass built itself came from."""
        self._made.add(binding.id)
        self.parents[binding.id] = parents

    def substituted(self, function: Function, substitution: Substitution) -> Function:
        """A function that is not being visited, with names replaced and types inferred afresh."""
        return Walker(function, Edits(substitution, self._new_signatures), self.scope).run()

    # Running

    def run(self, other: Callable[["Rewriter"], None]) -> None:
        """Do another pass's work as part of this one."""
        self.finish()
        other(self)
        self.finish()
        if self._fleeting:
            self.remarks[:] = [r for r in self.remarks if r.node not in self._fleeting]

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
            self.function_name = name
            self._walker = Walker(function, Edits(given, self._new_signatures), self.scope)
            walk = self._walker.function(function)
            try:
                while True:
                    self._shown = next(walk)
                    yield self._shown
            except StopIteration as end:
                if end.value is not function:
                    self._store(name, end.value)
            self._walker = self._shown = None

    def _drop(self, binding: Binding) -> None:
        self._deciding(binding).decide(None)
        if binding.id in self._made:
            self._fleeting.add(binding.id)

    @property
    def _active(self) -> Walker:
        if self._walker is None:
            raise PassError("This can only be done inside `for binding in rw.bindings():`.")
        return self._walker

    def _deciding(self, binding: Binding) -> Walker:
        wanted, current = _checked_binding(binding), self._active.current
        if current is None or current.id != wanted.id:
            raise PassError(
                f"`{binding.var}` is not the binding being visited, or is already removed.",
                binding.span,
                hint="Decide on each binding inside the loop, when `rw.bindings()` yields it.",
            )
        return self._active


def _checked_binding(binding: Binding) -> Binding:
    if not isinstance(binding, Binding):
        raise PassError(f"Expected the binding, but got {type(binding).__name__}.")
    return binding


def _checked(value: Value) -> Value:
    if not isinstance(value, Value):
        hint = "Build one with R.add(a, b), R.const(1.0) and so on."
        raise PassError(f"Expected a graph value, but got {type(value).__name__}.", hint=hint)
    return value
