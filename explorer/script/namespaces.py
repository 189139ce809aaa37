"""What a dotted name such as `R.nn.relu` can reach. A script sees public names and no others."""

from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

MISSING: Any = object()


class Namespace:
    """A group of names that scripts may use."""


def is_namespace(value: object) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.startswith("explorer.script.")
    return isinstance(value, (Namespace, SimpleNamespace))


def member(namespace: object, name: str) -> Any:
    """The public member of that name, or `MISSING`."""
    if name.startswith("_"):
        return MISSING
    if isinstance(namespace, ModuleType):
        own = vars(namespace)
        if name in own and name not in own.get("__all__", ()) and name not in _listed(namespace):
            return MISSING
    return getattr(namespace, name, MISSING)


def dotted_names(namespace: object, depth: int = 2) -> Iterator[str]:
    """The names in a namespace, and in the groups directly inside it."""
    is_module = isinstance(namespace, ModuleType)
    for name in _listed(namespace) if is_module else dir(namespace):
        value = member(namespace, name)
        if depth > 1 and is_namespace(value):
            yield from (f"{name}.{inner}" for inner in dotted_names(value, depth - 1))
        elif value is not MISSING:
            yield name


def _listed(module: Any) -> list[str]:
    return dir(module) if "__dir__" in vars(module) else vars(module).get("__all__", [])
