"""Hoisting: move the local functions that capture nothing into the module.

    def main(x):                           def main_double(a): ...
        def double(a): ...           =>    def main(x):
        y = double(x)                          y = cls.main_double(x)

A function that captures something stays. HoistClosureVariablesToParams, run first, leaves few of
those. The cost is linear, times the depth to which functions nest.
"""

from typing import cast

from explorer.ir.graph import Function, GlobalVar
from explorer.ir.identity import NodeId
from explorer.ir.inference import signature_of
from explorer.ir.module import as_private
from explorer.ir.types import FuncType
from explorer.ir.walk import Substitution
from explorer.passes.functions.local_functions import (
    captures_of,
    closed_functions,
    function_of,
    global_names,
    listed,
    own_sizes,
)
from explorer.rewrite import Reason, Rewriter, builtin_pass

HOISTED = Reason("hoisted", "It captures nothing, so it is now the private function `{name}`.")
CAPTURES = Reason("captures", "It captures `{captures}`, which a global function could not see.")


@builtin_pass("Hoisting of inner functions", label="Hoist")
def HoistInnerFunctions(rw: Rewriter) -> None:
    """Moves each local function that captures nothing into the module, as a private function."""
    hoist_closed_functions(rw, global_names(rw.module), explain_kept=True)


def hoist_closed_functions(rw: Rewriter, names: dict[NodeId, str], explain_kept: bool) -> None:
    for name, function in rw.module.graphs.items():
        # Uses come before the binding when a function calls itself, so name the globals first.
        closed = {binding.id: binding for binding in closed_functions(function).values()}
        sizes = {id: own_sizes(function_of(binding)) for id, binding in closed.items()}
        globals = Substitution()
        for id, binding in closed.items():
            signature = sizes[id].type(signature_of(function_of(binding)))
            globals.bind(binding.var, GlobalVar(names[id], cast(FuncType, signature)))

        for binding in rw.bindings(name, substitution=globals):
            if not isinstance(binding.value, Function):
                continue
            if binding.id in closed:
                detached = rw.substituted(binding.value, sizes[binding.id])
                hoisted = rw.add_function(as_private(detached), names[binding.id])
                rw.forward(binding, hoisted, HOISTED(name=hoisted.name), kind="hoisted")
            elif explain_kept:
                rw.keep(binding, CAPTURES(captures=listed(captures_of(binding))))
