"""Packing weights: copy a constant into the order in which a kernel reads it, once and for all.

    def matmul(x, w, y):                          def matmul(x, w_local, y):
        w_local[s, k, j] = w[k, s * 16 + j]   =>      ... w_local[s, k, j] ...
        ... w_local[s, k, j] ...

Tile chose the layout, and left the copy at the top of the kernel. Here NumPy makes that copy, and
each call passes it in place of the weight. So layers that shared a kernel still share it.
A kernel with two cases takes the copy only if both would make the same one.
The cost is linear in the weights.
"""

import math
from dataclasses import replace

import numpy as np

from explorer.analysis.call_graph import mentioned_by
from explorer.analysis.variables import values_in
from explorer.interpreter.scalars import evaluate
from explorer.ir.graph import Call, Constant, ExternFunc, Function, GlobalVar, Tuple
from explorer.ir.inference import signature_of
from explorer.ir.loop_walk import substitute_expr, symbols_of
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.scalar import Buffer, Load
from explorer.ir.walk import leaves
from explorer.ops.calls import CallTIR
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.schedule.primitives.cases import cases_of, with_cases
from explorer.schedule.stages import Stage, extent_of, read_kernel
from explorer.schedule.tree import Tree
from explorer.symbolic import bounds

TAKES_COPY = Reason(
    "constant operand",
    "Every call passes a constant for `{weight}`, so the kernel now takes `{copy}` ready made.",
)
PACKED = Reason("packed", "Its constant of shape {before} is now stored with shape {after}.")

MOST_GROWTH = 64  # a copy may be padded, but one that is larger still is better made when needed


@builtin_pass("Weight packing", label="Pack", level="loops")
def PackWeights(rw: Rewriter) -> None:
    """Rearranges constant operands now, so that kernels need not do it in every run."""
    constants = constant_parameters(rw.module)
    copies: dict[str, dict[int, Stage]] = {}
    for name, kernel in rw.module.kernels.items():
        if not constants.get(name):
            continue
        cases = [read_kernel(case) for case in cases_of(kernel)]
        made_in = common([copies_in(tree, constants[name]) for tree in cases])
        if found := made_in[0]:
            copies[name] = found
            ready = {at: replace(copy.buffer, scope="global") for at, copy in found.items()}
            changed = [taking_copies(*pair, ready) for pair in zip(cases, made_in, strict=True)]
            rw.replace_function(name, with_cases(kernel, changed), why=None)
            for copy in found.values():
                why = TAKES_COPY(weight=copy.inputs[0].name, copy=copy.buffer.name)
                rw.remark("removed", name, why, subject=copy.name, node=copy.block)
    if not copies:
        return

    callees = {name: GlobalVar(name, signature_of(rw.module[name])) for name in copies}
    made: dict[tuple[Stage, Constant], Constant] = {}
    for binding in rw.bindings():
        match binding.value:
            case Call(CallTIR(), (GlobalVar(name), Tuple(given))) as call if name in copies:
                args = list(given)
                for position, copy in copies[name].items():
                    weight = given[position]
                    assert isinstance(weight, Constant)
                    if (copy, weight) not in made:
                        made[copy, weight] = packed(copy, weight)
                    args[position] = made[copy, weight]
                    why = PACKED(before=weight.array.shape, after=copy.buffer.shape)
                new = replace(call, args=(callees[name], Tuple(tuple(args))))
                rw.replace(binding, new, why, kind="packed")
    rw.summary = f"{len(made)} packed"


def constant_parameters(module: Module) -> dict[str, set[int]]:
    """For each private kernel, the positions at which every call passes a constant of that type."""
    found: dict[str, set[int]] = {}
    kernels = module.kernels
    otherwise_used = {name for name, kernel in kernels.items() if kernel.is_public}
    for member in module.functions.values():
        otherwise_used.update(() if isinstance(member, Function) else mentioned_by(member))
    for value in (value for function in module.graphs.values() for value in values_in(function)):
        mentioned = [x.name for x in leaves(value) if isinstance(x, GlobalVar | ExternFunc)]
        match value:
            case Call(CallTIR(), (GlobalVar(name), Tuple(args))) if name in kernels:
                pairs = enumerate(zip(args, kernels[name].params, strict=False))
                constant = {position for position, pair in pairs if _is_constant_for(*pair)}
                found[name] = found.get(name, constant) & constant
                mentioned.remove(name)
        otherwise_used.update(mentioned)
    return {name: found[name] for name in found if name not in otherwise_used}


def _is_constant_for(arg: object, param: object) -> bool:
    if not isinstance(arg, Constant) or not isinstance(param, Buffer):
        return False
    return (arg.array.shape, arg.array.dtype.name) == (param.shape, param.dtype)


def copies_in(tree: Tree, constants: set[int]) -> dict[int, Stage]:
    """For each constant parameter, the stage that copies it to scratch, if nothing else uses it."""
    found = {}
    for position in sorted(constants):
        weight = tree.kernel.params[position]
        assert isinstance(weight, Buffer)
        block = tree.block_of(users[0]) if len(users := tree.users(weight)) == 1 else None
        if block and block.id in tree.stages and _only_copies(tree, stage := Stage.of(block)):
            found[position] = stage
    return found


def _only_copies(tree: Tree, stage: Stage) -> bool:
    """Whether it fills all of a scratch buffer with elements of its one input, and cannot fail."""
    value, shape = stage.store.value, stage.buffer.shape
    if not isinstance(value, Load) or stage.inputs != [value.buffer] or stage.reduced:
        return False
    if stage.buffer not in tree.allocs or not all(isinstance(n, int) and n > 0 for n in shape):
        return False
    if bounds(math.prod(shape) - MOST_GROWTH * math.prod(value.buffer.shape)).high > 0:
        return False
    read = next(tree.accesses([stage.store], value.buffer))
    proves, sizes = read.place.ranges.proves, zip(read.indices, value.buffer.shape, strict=True)
    return (
        tuple(map(extent_of, stage.dimensions.values())) == shape
        and symbols_of(value) <= {axis.var for axis in stage.spatial}
        and all(i is not None and proves(i) and proves(size - 1 - i) for i, size in sizes)
    )


def common(found: list[dict[int, Stage]]) -> list[dict[int, Stage]]:
    """Of each case's copies, those that all the cases make alike."""

    def is_alike(one: Stage, other: Stage) -> bool:
        pairs = zip(one.dimensions.values(), other.dimensions.values(), strict=False)
        value = substitute_expr(one.store.value, {a.var: b.var for a, b in pairs})
        return one.buffer.shape == other.buffer.shape and value == other.store.value

    first, *others = found
    shared = [at for at in first if all(at in x and is_alike(x[at], first[at]) for x in others)]
    return [{at: copies[at] for at in shared} for copies in found]


def taking_copies(tree: Tree, copies: dict[int, Stage], given: dict[int, Buffer]) -> Kernel:
    """The kernel without these stages, and with the `given` parameters for their buffers."""
    params = list(tree.kernel.params)
    tree = tree.edit({s: [] for x in copies.values() for s in (x.block, tree.allocs[x.buffer])})
    for position, copy in copies.items():
        params[position] = given[position]
        tree = tree.with_buffer(copy.buffer, given[position])
    return replace(tree.kernel, params=tuple(params))


def packed(copy: Stage, weight: Constant) -> Constant:
    """Each axis stands for all its values at once, so this is one indexing of a NumPy array."""
    axes = copy.dimensions.values()
    shape = [size for size in copy.buffer.shape if isinstance(size, int)]
    grids = zip(axes, np.indices(shape, sparse=True), strict=True)
    values = {axis.var: grid.astype(axis.var.dtype) for axis, grid in grids}
    elements = evaluate(copy.store.value, values, {copy.inputs[0]: weight.array}, np.True_)
    return Constant(np.broadcast_to(elements, shape))
