"""The functions of a module, each analysed once, callees before their callers."""

from collections.abc import Mapping
from functools import cached_property

from explorer.analysis.kernel_access import written_params
from explorer.analysis.shapes.contracts import Contract, kernel_contract
from explorer.analysis.shapes.inference import Inference
from explorer.analysis.shapes.layout import Layout
from explorer.ir.graph import Call, Function, GlobalVar
from explorer.ir.loops import Kernel
from explorer.ir.module import Member, Module
from explorer.ir.walk import all_bindings


class ModuleShapes:
    def __init__(self, functions: Mapping[str, Member]) -> None:
        self._functions = functions
        self._inferences: dict[str, Inference] = {}
        self._contracts: dict[str, Contract | None] = {}
        self._started: set[str] = set()

    def inference(self, name: str) -> Inference:
        """All of a graph function, with contradictions listed rather than raised."""
        pending = [name]  # a worklist, as chains of calls can be long
        while pending:
            function = self._functions.get(current := pending[-1])
            if not isinstance(function, Function) or current in self._inferences:
                pending.pop()
            elif current not in self._started:
                self._started.add(current)
                pending += (callee for callee in _callees(function) if callee not in self._started)
            else:
                layout = Layout(function.params, function.body, self.written_by)
                found = Inference(layout, self.contract, tolerant=True).run()
                self._inferences[pending.pop()] = found
                self._contracts[current] = found.contract(function.params, function.body)
        return self._inferences[name]

    def contract(self, name: str) -> Contract | None:
        """None for a function that is still being analysed, because it calls itself."""
        function = self._functions.get(name)
        if isinstance(function, Kernel) and name not in self._contracts:
            self._contracts[name] = kernel_contract(function)
        elif isinstance(function, Function) and name not in self._started:
            self.inference(name)
        return self._contracts.get(name)

    def written_by(self, name: str) -> frozenset[int] | None:
        """The positions of the parameters that a member writes to. None if it is not a kernel."""
        return self._written.get(name) if name in self._functions else frozenset()

    @cached_property
    def _written(self) -> Mapping[str, frozenset[int]]:
        return written_params(Module(self._functions))


def _callees(function: Function) -> list[str]:
    calls = (b.value for b in all_bindings(function.body) if isinstance(b.value, Call))
    return [call.callee.name for call in calls if isinstance(call.callee, GlobalVar)]
