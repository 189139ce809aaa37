"""Python functions that programs call by name."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, overload

import numpy as np

from explorer.diagnostics import ExplorerError, RunError, did_you_mean
from explorer.interpreter.arguments import read_only
from explorer.interpreter.memory import copy_of
from explorer.interpreter.values import Sizes, inner_scope, match_types, to_value, type_of_value
from explorer.ir.types import VOID, Type

F = TypeVar("F", bound=Callable[..., Any])

_FUNCTIONS: dict[str, Callable[..., Any]] = {}


@overload
def register_func(name: F) -> F: ...
@overload
def register_func(name: str, *, override: bool = ...) -> Callable[[F], F]: ...
@overload
def register_func(name: str, function: F, *, override: bool = ...) -> F: ...
def register_func(name: Any, function: Any = None, *, override: bool = True) -> Any:
    """Let `R.call_packed(name, ...)` and its relatives call `function`, on NumPy arrays.

    It also works as a decorator, with or without a name. Registering a name again replaces the
    function, so a cell can be run twice; `override=False` makes that an error.
    """
    if callable(name) and function is None:
        return register_func(name.__name__, name, override=override)
    if not isinstance(name, str) or not (function is None or callable(function)):
        raise ExplorerError('register_func takes a name and a function, as in ("env.relu", relu).')
    if function is None:
        return lambda decorated: register_func(name, decorated, override=override)
    if name in _FUNCTIONS and not override:
        raise ExplorerError(f'"{name}" is already registered.', hint="Pass override=True.")
    _FUNCTIONS[name] = function
    return function


def registered(name: str) -> Callable[..., Any]:
    if name not in _FUNCTIONS:
        nearest = did_you_mean(name, _FUNCTIONS) or ""
        if name.startswith("vm.builtin."):
            nearest = "The functions of TVM's own run time are not built in."
        hint = f'Register it with explorer.register_func("{name}", function). {nearest}'
        raise RunError(f'No function is registered as "{name}".', hint=hint.strip())
    return _FUNCTIONS[name]


def call_python(
    name: str,
    function: Any,
    args: Sequence[Any],
    writable: Iterable[bool],
    result: Type,
    sizes: Sizes,
) -> Any:
    """Call the user's code and check its result. Whatever it raises becomes a `RunError`."""
    if not callable(function):
        raise RunError(f"A value of type {type_of_value(function)} is called as a function.")
    try:
        returned = function(*map(_lend, args, itertools.chain(writable, itertools.repeat(False))))
    except (Exception, SystemExit) as error:
        if _is_runaway(error):
            message = f'"{name}" recursed too deeply for Python.'
            raise RunError(message, hint="Does the recursion ever stop?") from RecursionError()
        hint = None
        if "read-only" in str(error):
            hint = "It may write only to the program's inputs and to outputs of R.call_dps_packed."
        raise RunError(f'"{name}" raised {type(error).__name__}: {error}', hint=hint) from error
    if result == VOID:
        return ()
    label = f'the result of "{name}"'
    value = _copied(to_value(returned, result, label))
    with inner_scope(sizes):
        match_types([value], [result], [label], sizes)
    return value


def _is_runaway(error: BaseException) -> bool:
    """A function that calls the program again would repeat its message at every level."""
    return isinstance(error, RecursionError) or isinstance(error.__cause__, RecursionError)


def _copied(value: Any) -> Any:
    """The function may keep an array that it returns, and change it later."""
    if type(value) is tuple:
        return tuple(map(_copied, value))
    return copy_of(value) if isinstance(value, np.ndarray) else value


def _lend(value: Any, writable: bool) -> Any:
    if isinstance(value, np.ndarray) and not writable:
        return read_only(value)
    if type(value) is tuple:
        return tuple(_lend(field, writable) for field in value)
    return value.item() if isinstance(value, np.generic) else value
