"""What a module promises its callers: its public functions, and which outside ones it calls."""

from collections.abc import Iterable, Mapping
from typing import Any

from explorer.analysis.variables import all_global_vars
from explorer.ir.graph import Call, ExternFunc, GlobalVar
from explorer.ir.inference import signature_of
from explorer.ir.module import Module
from explorer.ir.types import ShapeType, TensorType, TupleType, Type
from explorer.ir.walk import all_bindings, leaves
from explorer.ops import Operator
from explorer.pipeline.verify.suite import param_names
from explorer.rewrite.record import Fixed
from explorer.symbolic import Dim, Symbol


def entries_of(module: Module) -> list[str]:
    """`main`, and every other public function but the kernels that a graph calls."""
    called = {var.name for graph in module.graphs.values() for var in all_global_vars(graph)}
    graphs = [name for name, graph in module.graphs.items() if graph.is_public]
    kernels = [name for name, k in module.kernels.items() if k.is_public and name not in called]
    first = ["main"] if "main" in module else []
    public = dict.fromkeys([*first, *graphs, *(kernels if not graphs else ())])
    return [*public] or [name for name in (*module.graphs, *module.kernels) if name not in called]


def effectful_functions(modules: Iterable[Module]) -> set[str]:
    """The registered functions whose calls must all be kept, in order."""
    return {name for name, is_pure in outside_functions(modules).items() if not is_pure}


def outside_functions(modules: Iterable[Module]) -> dict[str, bool]:
    """The registered functions that are called, and whether each is taken to be pure.

    Lowering turns pure calls into plain ones, so the first module to name a function decides.
    """
    is_pure: dict[str, bool] = {}
    for module in modules:
        pure, named = set(), set()
        for binding in (b for graph in module.graphs.values() for b in all_bindings(graph.body)):
            call = binding.value
            if not isinstance(call, Call | ExternFunc):
                continue
            targets = (module[x.name] if isinstance(x, GlobalVar) else x for x in leaves(call))
            names = {target.name for target in targets if isinstance(target, ExternFunc)}
            named |= names
            if isinstance(call, Call) and isinstance(call.callee, Operator) and call.callee.is_pure:
                pure |= names
        is_pure = {name: name in pure for name in named} | is_pure
    return is_pure


def signature_change(
    before: Module, after: Module, entry: str, declared: Mapping[str, Fixed] | None = None
) -> str | None:
    """How a pass changed what `entry` takes, beyond what it `declared` that it fixed."""
    if entry not in after:
        return f"It removes the function `{entry}`."
    old, new = (signature_of(module[entry]).params or () for module in (before, after))
    names = param_names(before, entry)
    if fixed := (declared or {}).get(entry):
        kept = param_names(after, entry)
        if kept == [
            n for n in names if n in kept or (n not in fixed.params and n not in fixed.sizes)
        ]:
            return None
    elif _outline(old) == _outline(new):
        return None
    was, now = (_listed(m, entry) for m in (before, after))
    return f"It changes what `{entry}` takes, from ({was}) to ({now})."


def _listed(module: Module, entry: str) -> str:
    pairs = zip(param_names(module, entry), signature_of(module[entry]).params or (), strict=True)
    return ", ".join(f"{name}: {type}" for name, type in pairs)


def _outline(types: tuple[Type, ...]) -> Any:
    """The types, with their symbols numbered. Arithmetic on sizes is left for the runs to check."""
    numbers: dict[Symbol, str] = {}

    def size(dim: Dim) -> Any:
        if isinstance(dim, Symbol):
            return numbers.setdefault(dim, f"size {len(numbers)}")
        return dim if isinstance(dim, int) else "computed"

    def outline(type: Type) -> Any:
        match type:
            case TensorType(dims, dtype, ndim):
                return "tensor", dtype, ndim, dims and tuple(map(size, dims))
            case ShapeType(dims, ndim):
                return "shape", ndim, dims and tuple(map(size, dims))
            case TupleType(fields):
                return tuple(map(outline, fields))
        return str(type).partition("(")[0]

    return tuple(map(outline, types))
