"""Binding parameters: make weights part of the program.

    def main(x, w: R.Tensor(("k", 4))):    =>    def main(x):
        y = R.matmul(x, w)                           y = R.matmul(x, R.const([[...]]))

The sizes that a bound parameter defined, like `k`, become numbers everywhere in the function.
FoldConstant can then compute whatever depends on the weights alone. Linear time.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.analysis.variables import all_global_vars
from explorer.diagnostics import PassError, did_you_mean
from explorer.ir.graph import Constant, Function, Var
from explorer.ir.inference import type_of
from explorer.ir.module import Module
from explorer.ir.relations import Fit, fit, match_sizes
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.record import Fixed

BOUND = Reason("bound", "It is now a constant: {type}.")
SIZE_FOLLOWS = Reason("size follows", "A bound parameter shows that it is {value}.")


@builtin_pass("Binding of parameters", label="BindParams")
def BindParams(rw: Rewriter, func_name: str, params: Mapping[str | Var, Any]) -> None:
    """Replaces the named parameters of one function by constants.

    `params` maps the names of parameters of the function `func_name` to arrays.
    """
    function = rw.graph(func_name)
    if not isinstance(params, Mapping):
        raise PassError("`params` must map the names of parameters to arrays.")
    constants = {parameter(function, key): constant(key, value) for key, value in params.items()}
    if len(constants) < len(params):
        raise PassError("A parameter is given twice, by its name and as a variable.")

    actual = tuple(map(type_of, constants.values()))
    given = match_sizes(tuple(param.type for param in constants), actual)
    for param, type in zip(constants, actual, strict=True):
        if fit(type, wanted := given.type(param.type)) is Fit.NEVER:
            raise PassError(f"`{param}` must be {wanted}, but is given {type}.", function.span)
        if rw.effects.overwrites(param):
            raise PassError(f"`{param}` is overwritten in place, so it cannot be a constant.")
        rw.remark("bound", func_name, BOUND(type=type), subject=param.name)
    for symbol, size in given.symbols.items():
        rw.remark("bound", func_name, SIZE_FOLLOWS(value=size), subject=symbol.name)
    rw.fixed[func_name] = Fixed(
        {param.name: value.array for param, value in constants.items()},
        {symbol.name: size for symbol, size in given.symbols.items() if isinstance(size, int)},
    )

    if constants:
        check_no_callers(rw.module, func_name)
    for param, value in constants.items():
        given.bind(param, value)
    rw.bindings(func_name, substitution=given)


def parameter(function: Function, key: str | Var) -> Var:
    for param in function.params:
        if key is param or key == param.name:
            return param
    hint = did_you_mean(str(key), (param.name for param in function.params))
    raise PassError(f"`{function.name}` has no parameter `{key}`.", function.span, hint=hint)


def constant(key: str | Var, value: Any) -> Constant:
    if isinstance(value, Constant):
        return value
    if not isinstance(value, np.ndarray | np.generic) and hasattr(value, "__dlpack__"):
        value = np.from_dlpack(value)
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "biuf":
        raise PassError(f"`{key}` must be given an array of numbers, not {type(value).__name__}.")
    return Constant(value, value.dtype.name)


def check_no_callers(module: Module, name: str) -> None:
    for caller, function in module.graphs.items():
        if any(callee.name == name for callee in all_global_vars(function)):
            raise PassError(f"`{caller}` uses `{name}`, and would still pass the bound parameters.")
