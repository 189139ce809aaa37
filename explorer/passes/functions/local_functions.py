"""What the passes that move local functions share: finding them, and naming them as globals."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

from explorer.analysis.captures import undefined_names
from explorer.ir.graph import Binding, Body, Function, Var
from explorer.ir.identity import NodeId
from explorer.ir.module import Module
from explorer.ir.walk import Name, Substitution, bodies_of, definable_symbols
from explorer.symbolic import Symbol


def local_functions(
    body: Body, path: tuple[str, ...] = ()
) -> Iterator[tuple[Binding, tuple[str, ...]]]:
    """Each binding of a function, outermost first, with the names that lead to it."""
    for binding in body.bindings:
        inside = path
        if isinstance(binding.value, Function):
            inside = (*path, binding.value.name or binding.var.name)
            yield binding, inside
        for inner in bodies_of(binding.value):
            yield from local_functions(inner, inside)


def function_of(binding: Binding) -> Function:
    assert isinstance(binding.value, Function)
    return binding.value


def captures_of(binding: Binding) -> list[Name]:
    """What a local function takes from around it. Calling itself is no capture."""
    return [name for name in undefined_names(function_of(binding)) if name is not binding.var]


def closed_functions(function: Function) -> dict[Var, Binding]:
    """The local functions that capture nothing but other such functions."""
    closed: dict[Var, Binding] = {}
    for binding, _ in local_functions(function.body):
        if all(name in closed for name in captures_of(binding)):
            closed[binding.var] = binding
    return closed


def own_sizes(local: Function) -> Substitution:
    """New symbols for those of its parameters, since no two global functions share one."""
    shared = definable_symbols(param.type for param in local.params)
    sizes = (size for size in shared if not isinstance(size, Var))
    return Substitution(symbols={x: Symbol(x.name, x.dtype, signed=x.signed) for x in sizes})


def global_names(module: Module) -> dict[NodeId, str]:
    """`main_inner` if that is unique, else `main_outer_inner`, else `main_inner_0` and so on."""
    graphs = module.graphs.items()
    paths = {b.id: path for name, f in graphs for b, path in local_functions(f.body, (name,))}
    names: dict[NodeId, str] = {}
    taken = set(module)
    for spell in (lambda path: f"{path[0]}_{path[-1]}", "_".join):
        wanted = {id: spell(path) for id, path in paths.items() if id not in names}
        counts = Counter(wanted.values())
        names.update({id: n for id, n in wanted.items() if counts[n] == 1 and n not in taken})
        taken.update(names.values())

    numbers: dict[str, Iterator[int]] = {}
    for id, path in paths.items():
        if id not in names:
            stem = f"{path[0]}_{path[-1]}"
            numbered = (f"{stem}_{n}" for n in numbers.setdefault(stem, itertools.count()))
            names[id] = next(name for name in numbered if name not in taken)
            taken.add(names[id])
    return names


def listed(names: Iterable[Name]) -> str:
    """For a blank that stands between backticks."""
    return "`, `".join(map(str, names))
