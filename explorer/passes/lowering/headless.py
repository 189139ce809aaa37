"""Finding attention that has an axis of heads only because the operator wants one.

    a = R.nn.attention(R.expand_dims(q, 2), R.expand_dims(k, 2), R.expand_dims(v, 2))
    y = R.squeeze(a, 2)

Lowered one by one, these would copy every operand and the result. So they become one kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from explorer.ir.graph import Binding, Call, Operand
from explorer.ops.attention import Attention, HeadlessAttention
from explorer.ops.reshape import ExpandDims, Squeeze
from explorer.rewrite import Rewriter
from explorer.rewrite.producers import Producers, shape_of


@dataclass(frozen=True)
class Headless:
    """`call` gives the value of `squeeze`. Then nothing reads `attention`, or any of `unread`."""

    squeeze: Binding
    call: Call
    attention: Binding
    unread: list[Binding]


def headless_attention(rw: Rewriter) -> Iterator[Headless]:
    producers = Producers(rw)
    for binding in producers.bindings("nn.attention"):
        match binding.value:
            case Call(Squeeze(tuple(axes)), (result,)) if len(producers.readers(result)) == 1:
                call, made = producers.call(result, "nn.attention"), producers.made(result)
                if call and made and (sources := _sources(call, axes, producers)):
                    assert isinstance(call.callee, Attention)
                    headless = Call(HeadlessAttention(**call.callee.attributes()), sources)
                    only_here = (x for x in call.args if len(producers.readers(x)) == 1)
                    yield Headless(binding, headless, made[0], producers.made(*only_here))


def _sources(call: Call, axes: tuple[int, ...], producers: Producers) -> tuple[Operand, ...]:
    """The operands before `axes` were added to them; none, unless all came about in that way."""
    sources: list[Operand] = []
    for position, operand in enumerate(call.args):
        expansion = producers.call(operand, "expand_dims")
        if not expansion or (shape := shape_of(expansion.args[0])) is None:
            return ()
        if position < 3:
            fits = expansion.callee == ExpandDims(axes)
            fits &= axes == HeadlessAttention.MISSING.get(len(shape))
        else:
            fits = expansion.callee == ExpandDims(HeadlessAttention.bias_axes(len(shape)))
            fits &= len(shape) + len(axes) <= 4
        if not fits:
            return ()
        sources.append(expansion.args[0])
    return tuple(sources)
