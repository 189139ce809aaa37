"""A compiled module: native kernels, and the graph functions that call them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np

from explorer.diagnostics import RunError
from explorer.diagnostics.surrogates import escaping
from explorer.interpreter.arguments import at_parameters, labels_of
from explorer.interpreter.machine import Machine, refuse_keywords
from explorer.interpreter.memory import allocate
from explorer.interpreter.operators import as_operand, outline_of
from explorer.interpreter.values import to_value
from explorer.ir.graph import Binding, BindingBlock, Body, Call, Function, Var
from explorer.ir.inference import signature_of, type_of
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.types import AnyType, PrimType
from explorer.ir.walk import leaves
from explorer.ops import TensorOperator
from explorer.ops.values import Array, Shape
from explorer.runtime.library import KernelLibrary
from explorer.runtime.plan import plan_of
from explorer.runtime.planned import PlannedFunction

Compiler = Callable[[Module], "Executable"]


class Executable:
    """`exe["main"](*arrays)` runs a function. It serves all values of the symbolic sizes.

    `compile_late` compiles an operator whose rank or dtype only the arguments reveal.
    """

    def __init__(self, module: Module, threads: int | None, compile_late: Compiler | None) -> None:
        self.module = module
        self.library = KernelLibrary(module.kernels, threads)
        self._machine = NativeMachine(module, self.library, compile_late)
        self._entries: dict[str, Callable[..., Any]] = {}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._entries:
            self._entries[name] = self._entry(name)
        return self._entries[name]

    def __call__(self, *arrays: Any, **keywords: Any) -> Any:
        """Run the entry function: `main`, or else the only public one."""
        return self[self.module.entry()](*arrays, **keywords)

    def compile_kernels(self) -> Self:
        """Compile every kernel now. Otherwise each is compiled when it is first called."""
        self.library.start_compiling()
        for name in self.library:
            self.library[name]
        return self

    @property
    def place(self) -> str:
        """Where the kernels run, in words."""
        is_native = not self.library.interprets
        return "the CPU" if is_native else "the interpreter, which plays a GPU's threads"

    @property
    def llvm(self) -> str:
        """The LLVM IR of the kernels."""
        return self.library.llvm

    @property
    def assembly(self) -> str:
        """The kernels' assembly for this machine."""
        return self.library.assembly

    def _entry(self, name: str) -> Callable[..., Any]:
        function = self.module[name]
        if isinstance(function, Kernel):
            return _kernel_entry(name, self.library)
        if isinstance(function, Function) and (plan := plan_of(function, self.library)):
            return PlannedFunction(name, plan, self._machine, self.library)
        return self._machine.member(name)

    @escaping
    def __repr__(self) -> str:
        return f"<Executable {self.module.name}: {', '.join(self.module)}>"


def _kernel_entry(name: str, library: KernelLibrary) -> Callable[..., Any]:
    kernel, native, written = library.kernels[name], library[name], library.written_by(name)
    params, labels = signature_of(kernel).params or (), labels_of(name, kernel)
    # A list does not become an output's array if the kernel would then have no result at all.
    outputs = () if kernel.return_dtype else written
    types = [AnyType() if at in outputs else type for at, type in enumerate(params)]

    def call(*args: Any, **keywords: Any) -> Any:
        if keywords:
            refuse_keywords(name, keywords)
        try:
            return native(*map(to_value, args, types, labels), *args[len(types) :])
        except RunError:
            with at_parameters(name, kernel):  # entering it for every call would cost more
                raise

    return call


class NativeMachine(Machine):
    """Follows the graph in Python, and does all arithmetic on tensors in native code."""

    def __init__(self, module: Module, library: KernelLibrary, compiler: Compiler | None) -> None:
        super().__init__(module)
        self._library = library
        self._compiler = compiler
        self._specialised = lru_cache(maxsize=256)(self._specialise)

    def allocate(self, shape: Sequence[int], dtype: str) -> Array:
        return allocate(shape, dtype)

    def run_kernel(self, name: str, args: Sequence[Any]) -> Any:
        return self._library[name](*args)

    def run_operator(self, op: TensorOperator, args: Sequence[Any]) -> Any:
        outlines = tuple(map(outline_of, args))
        on_scalars = all(isinstance(arg, np.generic) for arg in args)
        if on_scalars and isinstance(type_of(Call(op, outlines)), PrimType):
            return super().run_operator(op, args)  # no tensor, so nothing for a kernel to do
        return self._specialised(op, outlines)(*_tensors_in(tuple(args)))

    def _specialise(self, op: TensorOperator, outlines: tuple[Any, ...]) -> Callable[..., Any]:
        """Compile one call of `op`, for tensors of exactly these types."""
        if self._compiler is None:
            raise RunError(f"R.{op.name} cannot be compiled: the shape of its result is unknown.")
        call = Call(op, tuple(map(as_operand, outlines)))
        params = [leaf for leaf in leaves(call) if isinstance(leaf, Var)]
        result = Var("result", type_of(call))
        body = Body((BindingBlock((Binding(result, call),)),), result)
        function = Function(tuple(params), body, result.type, attrs={"global_symbol": "main"})
        return self._compiler(Module({"main": function}))["main"]


def _tensors_in(value: Any) -> list[Any]:
    if type(value) is tuple:
        return [tensor for field in value for tensor in _tensors_in(field)]
    return [] if isinstance(value, Shape | np.generic) else [value]
