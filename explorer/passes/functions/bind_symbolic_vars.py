"""Binding sizes: specialise a function for shapes that you know.

    def main(x: R.Tensor(("n", "m"))):       =>    def main(x: R.Tensor((4, "m"))):
        y = R.reshape(x, (n * m,))                     y = R.reshape(x, (m * 4,))

for `{"n": 4}`. The walk puts the number into every signature, type and shape, and infers the types
afresh. Linear time.
"""

from collections.abc import Mapping
from numbers import Integral

from explorer.analysis.variables import bound_vars
from explorer.diagnostics import PassError, did_you_mean
from explorer.ir.graph import Function, Var
from explorer.ir.walk import Substitution
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.rewrite.record import Fixed
from explorer.symbolic import Compound, Dim, Symbol

BOUND = Reason("bound", "It is now {value} throughout `{function}`.")


@builtin_pass("Binding of sizes", label="BindSizes")
def BindSymbolicVars(
    rw: Rewriter, binding_map: Mapping[str | Symbol, Dim], func_name: str | None = None
) -> None:
    """Replaces symbolic sizes by numbers or expressions, in the function `func_name` or in all.

    `binding_map` maps the names of sizes to their values.
    """
    if not isinstance(binding_map, Mapping):
        raise PassError("`binding_map` must map the names of sizes to integers.")
    values = {key: checked_size(key, value) for key, value in binding_map.items()}
    functions = rw.module.graphs if func_name is None else {func_name: rw.graph(func_name)}
    defined = {name: sizes_of(function) for name, function in functions.items()}
    check_all_match(binding_map, [symbol for symbols in defined.values() for symbol in symbols])

    for name, symbols in defined.items():
        sizes = {s: values[key] for key in values for s in named(key, symbols, name)}
        if len(sizes) < sum(len(named(key, symbols, name)) for key in binding_map):
            raise PassError("A size is given twice, by its name and as a symbol.")
        for symbol, value in sizes.items():
            rw.remark("bound", name, BOUND(value=value, function=name), subject=symbol.name)
        if sizes:
            numbers = {s.name: value for s, value in sizes.items() if isinstance(value, int)}
            rw.fixed[name] = Fixed(sizes=numbers)
            rw.bindings(name, substitution=Substitution(symbols=sizes))


def checked_size(key: str | Symbol, value: object) -> Dim:
    if isinstance(value, Symbol | Compound):
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) < 2**63:
        raise PassError(
            f"The size `{key}` must be an integer from 0 up, but is {value!r}.",
            hint="It may also be arithmetic on the sizes that explorer.analysis.bound_vars lists.",
        )
    return int(value)


def sizes_of(function: Function) -> list[Symbol]:
    """The symbols that the function defines, and the int64 parameters that can act as sizes."""
    scalars = [p for p in function.params if isinstance(p, Symbol) and p.dtype == "int64"]
    return [*(name for name in bound_vars(function) if not isinstance(name, Var)), *scalars]


def named(key: str | Symbol, symbols: list[Symbol], function: str) -> list[Symbol]:
    found = [symbol for symbol in symbols if key is symbol or key == symbol.name]
    if len(found) > 1:
        hint = "Use the symbol itself as the key: explorer.analysis.bound_vars lists them."
        raise PassError(f"`{function}` has {len(found)} sizes that are named `{key}`.", hint=hint)
    return found


def check_all_match(binding_map: Mapping[str | Symbol, Dim], symbols: list[Symbol]) -> None:
    names = {symbol.name for symbol in symbols}
    for key in binding_map:
        if key not in names and key not in symbols:
            raise PassError(f"There is no size `{key}`.", hint=did_you_mean(str(key), names))
