"""From tensor expressions to the plainest loops that compute them: one nest for each tensor."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from explorer.diagnostics import ExplorerError, Span
from explorer.ir.arithmetic import as_expr
from explorer.ir.identity import Names
from explorer.ir.loop_walk import rebuild, subexpressions
from explorer.ir.loops import Alloc, Axis, Block, For, IfElse, Kernel, Statement, Statements, Store
from explorer.ir.scalar import Binary, Buffer, Expr, Load
from explorer.symbolic import Symbol, symbols_in
from explorer.te.procedure import Procedure
from explorer.te.reduction import Reduction
from explorer.te.tensor import Compute, Tensor


def create_prim_func(params: Sequence[Tensor | Symbol], span: Span | None = None) -> Kernel:
    """A kernel with these parameters. Other tensors that they need become scratch buffers."""
    listed = [param for param in params if isinstance(param, Tensor)]
    tensors = in_dependency_order(listed)
    for tensor in tensors:
        if tensor.op is None and tensor not in listed:
            message = f"The placeholder `{tensor.name}` is read, but is not a parameter."
            raise ExplorerError(message, hint="Add it to the list given to create_prim_func.")

    sizes = [symbol for tensor in tensors for dim in tensor.shape for symbol in symbols_in(dim)]
    names = Names(symbol.name for symbol in (*sizes, *params) if isinstance(symbol, Symbol))
    buffers: dict[Buffer, Buffer] = {
        tensor: Buffer(names.fresh(tensor.name), tensor.shape, tensor.dtype)
        for tensor in dict.fromkeys(listed + tensors)
    }
    scratch = [Alloc(buffers[tensor], span=span) for tensor in tensors if tensor not in listed]
    nests: list[Statement] = []
    for op, tensor in {tensor.op: tensor for tensor in tensors}.items():
        if isinstance(op, Compute):
            nests.append(_nest(tensor, op, buffers, names, span))
        elif op:
            nests += _located(rebuild(tuple(op.body), {}, buffers, copy=True), span)
    return Kernel(
        tuple(buffers[param] if isinstance(param, Tensor) else param for param in params),
        (*scratch, *nests),
        attrs={"global_symbol": "main", "tirx.noalias": True},
        span=span,
    )


def in_dependency_order(roots: Sequence[Tensor]) -> list[Tensor]:
    """`roots` and all that they read, each after its inputs."""
    done: dict[Tensor, None] = {}
    pending = list(reversed(roots))
    while pending:
        missing = [tensor for tensor in _inputs(pending[-1]) if tensor not in done]
        if missing:
            pending += reversed(missing)
        elif isinstance(op := (tensor := pending.pop()).op, Procedure):
            done.update(dict.fromkeys(op.tensors))
        else:
            done[tensor] = None
    return list(done)


def _inputs(tensor: Tensor) -> Iterator[Tensor]:
    expressions: Iterable[Expr] = ()
    match tensor.op:
        case Procedure() as steps:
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
        return replace(statement, span=span)

    return tuple(map(locate, body))


def _nest(
    tensor: Tensor, op: Compute, buffers: dict[Buffer, Buffer], taken: Names, span: Span | None
) -> Statement:
    reduced = op.body.axes if isinstance(op.body, Reduction) else ()
    names = Names()
    axes: list[Axis] = []
    own: dict[Symbol, Expr] = {}
    for position, index in enumerate((*op.axes, *reduced)):
        name = names.fresh(index.name)
        while name in taken or f"v{name}" in taken:
            name = names.fresh(index.name)
        var = own[index.var] = Symbol(f"v{name}", signed=True)
        start, extent, loop = as_expr(index.start), as_expr(index.extent), Symbol(name, signed=True)
        axes.append(
            Axis(var, "spatial" if position < len(op.axes) else "reduce", start, extent, loop)
        )

    target = Load(buffers[tensor], tuple(own[index.var] for index in op.axes))

    def store(value: Expr) -> tuple[Store]:
        return (Store(target.buffer, target.indices, rebuild(value, own, buffers), span=span),)

    name = target.buffer.name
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
