"""From indices to an offset, and from that to an address, with little left to do in inner loops."""

from explorer.codegen.emitter import Emitter, Memory
from explorer.codegen.integers import replaced
from explorer.codegen.prover import atoms_in, nesting
from explorer.codegen.values import Value, llvm_type, stored_as
from explorer.ir.scalar import Buffer
from explorer.symbolic import Apply, Dim, terms_of
from explorer.symbolic.dim import atoms_of, from_terms


def offset_of(memory: Memory, indices: tuple[Dim, ...]) -> Dim:
    if indices not in memory.offsets:
        steps = (index * stride for index, stride in zip(indices, memory.strides, strict=True))
        memory.offsets[indices] = _unsplit(sum(steps, memory.offset))
    return memory.offsets[indices]


def _unsplit(offset: Dim) -> Dim:
    """`f // n * n + f % n` is `f`: a fused loop walks straight through memory."""
    while True:
        remainders = [x for x in atoms_in(offset) if isinstance(x, Apply) and x.op == "%"]
        for atom in sorted(remainders, key=nesting, reverse=True):
            a, b = atom.operands
            joined = replaced(offset, atom, a - b * (a // b))
            known = atoms_in(offset) | atoms_in(a) | atoms_in(b)
            if atoms_in(joined) <= known - {atom} - (atoms_in(a // b) - atoms_in(a)):
                offset = joined
                break
        else:
            return offset


def address(e: Emitter, buffer: Buffer, memory: Memory, offset: Dim) -> str:
    """Outer terms are added first, to leave inner loops. The processor adds the last for free."""
    pointer, type = memory.pointer, llvm_type(stored_as(buffer.dtype))
    for term in _steps_to(e, offset):
        step = f"getelementptr {type}, ptr {pointer}, {term}"
        pointer = e.code.pure("ptr", step, f"{buffer.name}.at")
    return pointer


def _steps_to(e: Emitter, offset: Dim) -> list[Value]:
    """Unrolled rows of a tile that have starts of their own share the sum of the inner terms.

    `min(i + 1, n) * w + c * s + r` takes two steps, and the second, `c * s + r`, serves every row.
    """
    starts = [nesting(atom) for atom in atoms_of(offset) if isinstance(atom, Apply)]
    if e.copies == 1 or not starts or e.code.is_gpu:
        return e.integers.emit_terms(offset)
    terms = terms_of(offset)
    last = terms.pop((), 0)
    inner = from_terms({p: w for p, w in terms.items() if max(map(nesting, p)) > max(starts)})
    steps = e.integers.emit_terms(offset - inner - last)
    return steps + [e.integers.emit(part) for part in (inner, last) if part != 0]
