"""What a function would lack if it stood alone."""

from collections.abc import Iterable

from explorer.analysis.scopes import Visible
from explorer.ir.graph import Body, Function, MatchCast
from explorer.ir.types import Type
from explorer.ir.walk import Name, bodies_of, definable_symbols, names_in, names_in_type, types_in


def undefined_names(function: Function) -> list[Name]:
    """The variables and sizes that `function` uses where it has not defined them itself.

    Unlike `free_vars`, this looks inside types, and minds the order of definition and use.
    Names that only types mention come last.
    """
    search = _Search()
    search.function(function)
    return list({**search.in_values, **search.in_types})


class _Search:
    def __init__(self) -> None:
        self.in_values: dict[Name, None] = {}
        self.in_types: dict[Name, None] = {}
        self._visible = Visible[Name]()

    def function(self, function: Function) -> None:
        depth = len(self._visible)
        self._visible.define(function.params)
        self._define_sizes(param.type for param in function.params)
        self._body(function.body)
        self._use_types(types_in(function))
        self._visible.leave(depth)

    def _body(self, body: Body) -> None:
        depth = len(self._visible)
        for binding in body.bindings:
            self._visible[binding.var] = None
            self._use(names_in(value := binding.value), self.in_values)
            if isinstance(value, Function):
                self.function(value)
                continue
            if isinstance(value, MatchCast):
                self._define_sizes([value.type])
            for branch in bodies_of(value):
                self._body(branch)
            self._use_types((*types_in(value), binding.var.type))
        self._use(names_in(body.result), self.in_values)
        self._visible.leave(depth)

    def _define_sizes(self, types: Iterable[Type]) -> None:
        self._visible.define(definable_symbols(types))

    def _use_types(self, types: Iterable[Type]) -> None:
        self._use((name for type in types for name in names_in_type(type)), self.in_types)

    def _use(self, names: Iterable[Name], found: dict[Name, None]) -> None:
        found.update((name, None) for name in names if name not in self._visible)
