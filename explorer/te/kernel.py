"""From tensor expressions to the plainest loops that compute them: one nest for each tensor."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from explorer.diagnostics import ExplorerError, Span
from explorer.ir.arithmetic import as_expr
from explorer.ir.identity import Names
from explorer.ir.loop_walk import all_statements, defined_by, parts_in, rebuild, subexpressions
from explorer.ir.loops import Alloc, Axis, Block, For, IfElse, Kernel, Statement, Statements, Store
from explorer.ir.scalar import Binary, Buffer, Expr, Load
from explorer.symbolic import Symbol, symbols_in
from explorer.te.definition import compute
from explorer.te.procedure import Procedure
from explorer.te.reduction import Reduction
from explorer.te.scalar import const
from explorer.te.tensor import Compute, Tensor


def create_prim_func(tensors: Sequence[Tensor | Symbol], span: Span | None = None) -> Kernel:
    """A kernel with these parameters. Other tensors that they need become scratch buffers.

    A call that returns nothing is no parameter, but listing it makes it run.
    """
    listed = _listed(tensors)
    needed = in_dependency_order(listed)
    for tensor in needed:
        if tensor.op is None and tensor not in listed:
            message = f"The placeholder `{tensor.name}` is read, but is not a parameter."
            raise ExplorerError(message, hint="Add it to the list given to create_prim_func.")

    sizes = [symbol for tensor in needed for dim in tensor.shape for symbol in symbols_in(dim)]
    names = Names(symbol.name for symbol in (*sizes, *tensors) if isinstance(symbol, Symbol))
    buffers: dict[Buffer, Buffer] = {
        tensor: Buffer(names.fresh(tensor.name), tensor.shape, tensor.dtype)
        for tensor in dict.fromkeys(listed + needed)
        if tensor.buffer
    }
    scratch = [Alloc(buffers[x], span=span) for x in needed if x in buffers and x not in listed]
    nests: list[Statement] = []
    for op, tensor in {tensor.op: tensor for tensor in needed}.items():
        if isinstance(op, Compute):
            if tensor.domain != tensor.shape:
                zeros = compute(tensor.shape, lambda x=tensor: const(0, x.dtype)).op
                assert isinstance(zeros, Compute)
                nests.append(_nest(f"{tensor.name}_zeros", tensor, zeros, buffers, names, span))
            nests.append(_nest(buffers[tensor].name, tensor, op, buffers, names, span))
        elif op:
            nests += _located(rebuild(tuple(op.body), {}, buffers, copy=True), span)

    params = [buffers.get(x) if isinstance(x, Tensor) else x for x in tensors]
    attrs = {"global_symbol": "main", "tirx.noalias": True}
    kernel = Kernel(tuple(p for p in params if p is not None), (*scratch, *nests), attrs, span=span)
    _check_sizes(kernel, sizes)
    return kernel


def _listed(params: Sequence[Tensor | Symbol]) -> list[Tensor]:
    if not isinstance(params, list | tuple) or not all(
        isinstance(p, Tensor | Symbol) for p in params
    ):
        raise ExplorerError("create_prim_func takes a list of tensors and te.var symbols.")
    for position, param in enumerate(params):
        if param in params[:position]:
            raise ExplorerError(f"`{param.name}` is listed twice as a parameter.")
    return [param for param in params if isinstance(param, Tensor)]


def _check_sizes(kernel: Kernel, sizes: list[Symbol]) -> None:
    known = {dim for p in kernel.params for dim in (p.shape if isinstance(p, Buffer) else [p])}
    used = list(sizes)
    for statement in all_statements(kernel.body):
        known.update(defined_by(statement))
        used += (part for part in parts_in(statement) if isinstance(part, Symbol))
    for symbol in used:
        if symbol not in known:
            message = f"`{symbol}` is used, but no parameter has it as a dimension."
            raise ExplorerError(message, hint="Add it to the list given to create_prim_func.")


def in_dependency_order(roots: Sequence[Tensor]) -> list[Tensor]:
    """`roots` and all that they read, each after its inputs."""
    done: dict[Tensor, None] = {}
    pending = list(reversed(roots))
    while pending:
        missing = [tensor for tensor in _inputs(pending[-1]) if tensor not in done]
        if missing:
            pending += reversed(missing)
        elif isinstance(op := (tensor := pending.pop()).op, Procedure):
            done.update(dict.fromkeys([*op.tensors, tensor]))
        else:
            done[tensor] = None
    return list(done)


def _inputs(tensor: Tensor) -> Iterator[Tensor]:
    expressions: Iterable[Expr] = ()
    match tensor.op:
        case Procedure() as steps:
            yield from steps.reads
            expressions = steps.expressions()
        case Compute(_, body):
            expressions = (body.init, body.element) if isinstance(body, Reduction) else (body,)
    for expr in expressions:
        read = (part.buffer for part in subexpressions(expr) if isinstance(part, Load))
        yield from (x for x in read if isinstance(x, Tensor) and x.op is not tensor.op)


def _located(body: Statements, span: Span | None) -> Statements:
    def locate(statement: Statement) -> Statement:
        if isinstance(statement, For):
            return replace(statement, body=_located(statement.body, span), span=span)
        if isinstance(statement, IfElse):
            return replace(statement, then=_located(statement.then, span), span=span)
        return replace(statement, span=statement.span or span)

    return tuple(map(locate, body))


def _nest(
    name: str,
    tensor: Tensor,
    op: Compute,
    buffers: dict[Buffer, Buffer],
    taken: Names,
    span: Span | None,
) -> Statement:
    reduced = op.reduce_axis
    names = Names()
    axes: list[Axis] = []
    own: dict[Symbol, Expr] = {}
    for position, index in enumerate((*op.axis, *reduced)):
        label = names.fresh(index.name)
        while label in taken or f"v{label}" in taken:
            label = names.fresh(index.name)
        var = own[index.var] = Symbol(f"v{label}", signed=True)
        start, extent, loop = (
            as_expr(index.start),
            as_expr(index.extent),
            Symbol(label, signed=True),
        )
        axes.append(
            Axis(var, "spatial" if position < len(op.axis) else "reduce", start, extent, loop)
        )

    target = Load(buffers[tensor], tuple(own[index.var] for index in op.axis))

    def store(value: Expr) -> tuple[Store]:
        return (Store(target.buffer, target.indices, rebuild(value, own, buffers), span=span),)

    nest: Statement
    if not isinstance(op.body, Reduction):
        nest = Block(name, tuple(axes), store(op.body), span=span)
    elif not reduced:
        nest = Block(
            name, tuple(axes), store(Binary(op.body.op, op.body.init, op.body.element)), span=span
        )
    else:
        update = store(Binary(op.body.op, target, op.body.element))
        nest = Block(name, tuple(axes), update, init=store(op.body.init), span=span)
    for axis in reversed(axes):
        assert isinstance(axis.value, Symbol)
        nest = For(axis.value, axis.start, axis.extent, (nest,), span=span)
    return nest
