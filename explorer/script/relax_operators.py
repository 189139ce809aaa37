"""The operators as `R.` sees them: grouped by their dotted names, and in every era's spelling."""

from functools import cache
from typing import Any

from explorer.diagnostics import ShapeError, UnknownNameError, did_you_mean
from explorer.ir.graph import Call, GlobalVar, ShapeValue, Tuple, Var
from explorer.ir.types import TupleType
from explorer.ops import OPERATORS, TensorOperator
from explorer.ops.builtin import argument_tuple
from explorer.ops.operands import to_operand
from explorer.script.ir_builder.base import IRBuilder
from explorer.script.ir_builder.ir import ModuleFrame
from explorer.script.namespaces import Namespace
from explorer.script.relax_types import Tensor, to_types

OLD_KEYWORDS = {"out_sinfo": "out_ty", "sinfo_args": "ty_args", "type_args": "ty_args"}
_TAKES_TYPES = ("call_", "invoke_", "vm.call_")
_TAKES_ARGUMENTS = (
    *("call_tir", "call_tir_inplace", "call_dps_packed", "vm.call_tir_dyn"),
    *("make_closure", "invoke_closure", "invoke_pure_closure"),
)
_INFERS_ITS_TYPE = ("builtin.", "memory.", "vm.")  # though TVM's passes print `ty_args` on them


class OperatorCall:
    """`R.<name>`. Calling it builds a `Call`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.__doc__ = OPERATORS[name].__doc__
        self._is_arithmetic = issubclass(OPERATORS[name], TensorOperator)  # it has one spelling

    def __call__(self, *args: Any, **keywords: Any) -> Call:
        name = self.name
        if self._is_arithmetic:
            return OPERATORS[name].call(*args, **keywords)
        if name in _TAKES_ARGUMENTS and len(args) > 1:
            _refuse_tuple_variable(name, args[1])
        if name.startswith(_TAKES_TYPES):
            args = tuple(int(a) if type(a) is bool else to_types(a) for a in args)  # as in TVM
            keywords = {OLD_KEYWORDS.get(key, key): to_types(v) for key, v in keywords.items()}
            if name in ("call_tir", "call_tir_inplace", "call_dps_packed"):
                name, args, keywords = _modern_kernel_call(name, list(args), keywords)
        elif name.startswith(_INFERS_ITS_TYPE):
            keywords = {k: v for k, v in keywords.items() if OLD_KEYWORDS.get(k, k) != "ty_args"}
        elif name == "assert_op" and len(args) > 2 and "format" in keywords:
            args = (args[0], args[1:])  # as TVM prints it
        return OPERATORS[name].call(*args, **keywords)

    def __repr__(self) -> str:
        return f"R.{self.name}"


class OperatorGroup(Namespace):
    """`R.nn` and its like."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lookup(self._prefix + name)

    def __dir__(self) -> list[str]:
        return names_under(self._prefix)


@cache
def lookup(name: str) -> OperatorCall | OperatorGroup:
    if name in OPERATORS:
        return OperatorCall(name)
    if any(known.startswith(f"{name}.") for known in OPERATORS):
        return OperatorGroup(f"{name}.")
    raise UnknownNameError(f"`R.{name}` is not supported.", hint=did_you_mean(name, OPERATORS))


def names_under(prefix: str) -> list[str]:
    inside = (name.removeprefix(prefix) for name in OPERATORS if name.startswith(prefix))
    return sorted({name.partition(".")[0] for name in inside})


def _refuse_tuple_variable(name: str, arguments: Any) -> None:
    """It could stand for its fields or for one argument, and TVM takes it for neither."""
    if isinstance(arguments, Var) and isinstance(arguments.type, TupleType):
        message = f"R.{name}: the arguments must be written out, but `{arguments}` is a variable."
        raise ShapeError(message, hint=f"Write (*{arguments},) to pass its fields.")


def _modern_kernel_call(
    name: str, args: list[Any], keywords: dict[str, Any]
) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
    # 2022: R.call_tir(f, args, shape, dtype=...), where a string names an outside function.
    if "dtype" in keywords or (len(args) == 4 and isinstance(args[3], str)):
        dtype = keywords.pop("dtype") if "dtype" in keywords else args.pop()
        shape = args.pop() if len(args) == 3 else keywords.pop("shape", None)
        several = isinstance(dtype, list)
        pairs = zip(shape, dtype, strict=True) if several else [(shape, dtype)]
        keywords["out_ty"] = [Tensor(*pair) for pair in pairs]
    if name == "call_tir" and args and isinstance(args[0], str):
        name = "call_dps_packed"

    if name == "call_tir" and len(args) == 4:
        keywords["tir_vars"] = args.pop()
    if (sizes := keywords.pop("tir_vars", None)) is not None and len(args) >= 2:
        sizes = sizes.dims if isinstance(sizes, ShapeValue) else sizes
        if not isinstance(sizes, list | tuple):
            raise ShapeError(f"R.{name}: `tir_vars` must be written out, as in R.shape([n]).")
        inputs = argument_tuple(args[1]).fields
        args[1] = Tuple((*inputs, *map(to_operand, sizes)))
        module = IRBuilder.current().find(ModuleFrame) if IRBuilder.is_in_scope() else None
        if module and isinstance(args[0], GlobalVar):
            args[0] = module.with_sizes_first(args[0], len(inputs), len(sizes))
    return name, tuple(args), keywords
