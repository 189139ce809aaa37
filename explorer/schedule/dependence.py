"""Whether two iterations of a loop can touch the same element.

Block axes are not believed: the answer comes from the accesses themselves. The test reads an
index as a number with digits. If `Y[i * 4 + j]` is one element in two iterations, and `j` stays
below 4, then they agree on `i`, and hence on `j`. A loop whose variable can be recovered in this
way, for every buffer that it writes, has independent iterations.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from explorer.ir.loop_walk import all_statements, symbols_of
from explorer.ir.loops import Assert, Barrier, CallKernel, For, Return, Statement, Store, View
from explorer.ir.scalar import Buffer
from explorer.schedule.accesses import Access, hull
from explorer.schedule.ranges import Ranges, mentions, unclamped
from explorer.schedule.stages import as_update
from explorer.schedule.tree import Tree
from explorer.symbolic import Apply, Dim, Symbol, maximum, minimum, terms_of
from explorer.symbolic.dim import Atom, from_atom, from_terms

BARRIERS = {
    Assert: "an assertion",
    Barrier: "a barrier",
    CallKernel: "a call of another kernel",
    Return: "a return",
    View: "a view of a buffer",
}


@dataclass(frozen=True)
class Dependence:
    """Iterations that differ in any of `loops` may touch one element of `buffer`.

    With no buffer, `statement` is something whose effect cannot be followed.
    """

    loops: tuple[For, ...]
    buffer: Buffer | None
    statement: Statement
    words: str


def dependences(tree: Tree, band: Sequence[For]) -> Iterator[Dependence]:
    """What ties together the iterations of `band`, a run of directly nested loops."""
    inside = list(all_statements(band[0].body))
    for statement in inside:
        if type(statement) in BARRIERS:
            words = f"it holds {BARRIERS[type(statement)]}, whose order must be kept"
            yield Dependence(tuple(band), None, statement, words)
            return

    aliased = {buffer for view in tree.every(View) for buffer in (view.buffer, view.region.buffer)}
    for buffer in dict.fromkeys(s.buffer for s in inside if isinstance(s, Store)):
        if buffer in tree.allocs and tree.is_under(tree.allocs[buffer], band[0]):
            continue  # each iteration has its own
        users = [user for user in tree.users(buffer) if tree.is_under(user, band[0])]
        if buffer in aliased:
            words = f"`{buffer.name}` is written, and a view gives its elements a second name"
            yield Dependence(tuple(band), None, users[0], words)
        elif loops := carried(tree, band, buffer):
            culprit = next((user for user in users if user in tree.readers[buffer]), users[0])
            yield Dependence(loops, buffer, culprit, _describe(tree, loops[0], buffer, users))


def _describe(tree: Tree, loop: For, buffer: Buffer, users: list[Statement]) -> str:
    writer, reads = tree.name_of(users[0]), [u for u in users if u in tree.readers[buffer]]
    store = next((user for user in reads if isinstance(user, Store)), None)
    if store and store.buffer is buffer and as_update(store):
        return f"each iteration of `{loop.var}` may update the same total in `{buffer.name}`"
    clash = f"{tree.name_of(reads[0])} may read" if reads else "may be written again"
    return (
        f"{writer} writes an element of `{buffer.name}` in one iteration of `{loop.var}` "
        f"that {clash} in another"
    )


def carried(tree: Tree, band: Sequence[For], buffer: Buffer) -> tuple[For, ...]:
    """The loops of `band` in which two accesses to one element of `buffer` might differ."""
    users = [user for user in tree.users(buffer) if tree.is_under(user, band[0])]
    if _visits_once(tree, band, users):
        return ()
    if (key := (*band, buffer)) not in tree.carried:  # a rule asks, and then its primitive
        tree.carried[key] = _carried(tree, band, buffer, users)
    return tree.carried[key]


def _carried(
    tree: Tree, band: Sequence[For], buffer: Buffer, users: list[Statement]
) -> tuple[For, ...]:
    accesses, around = list(tree.accesses(users, buffer)), tree.place(band[0]).ranges
    if not (found := undetermined(band, accesses, around.loops)):
        return ()
    writes = [access for access in accesses if access.writes]
    meeting = [a for a in accesses if a.writes or not _avoids(a, writes, around)]
    return undetermined(band, meeting, around.loops) if len(meeting) < len(accesses) else found


def _visits_once(tree: Tree, band: Sequence[For], users: Sequence[Statement]) -> bool:
    """A stage's spatial loops visit each element once, however they were fused and split."""
    block, *others = {tree.block_of(user) for user in users} or {None}
    if others or block is None or block.id not in tree.stages:
        return False
    spatial, reduced = (
        symbols_of(*(axis.value for axis in block.axes if axis.kind == kind))
        for kind in ("spatial", "reduce")
    )
    own = {loop.var for loop in tree.own_loops(block)}
    return not spatial & reduced & own and all(loop.var in spatial & own for loop in band)


def undetermined(
    band: Sequence[For], accesses: Sequence[Access], outer: Collection[Symbol]
) -> tuple[For, ...]:
    columns = [set(indices) for indices in zip(*(a.indices for a in accesses), strict=True)]
    if all({loop.var} in columns for loop in band):
        return ()  # the usual case: each loop's variable is itself an index

    # Only the loops and guards that are common to all the accesses can be relied on.
    accesses = list({(access.place, access.indices): access for access in accesses}.values())
    first = accesses[0].place
    shared, facts = first.loops, first.ranges.facts
    for place in (access.place for access in accesses[1:]):
        shared = tuple([loop for loop in shared if loop in place.loops])
        facts = tuple([fact for fact in facts if fact in place.ranges.facts])
    ranges = first.ranges
    if (len(shared), len(facts)) != (len(first.loops), len(ranges.facts)):
        ranges = Ranges({loop.var: ranges.loops[loop.var] for loop in shared}, facts)

    equations: list[Dim] = []
    unshared = {var for a in accesses for var in a.place.ranges.loops}.difference(ranges.loops)
    for dimension in range(len(accesses[0].indices)):
        index, ranges = _common_form(accesses, dimension, ranges, outer, unshared)
        equations += [] if index is None else [index]
    varying = [var for var in ranges.loops if var not in outer]
    known = _recover(equations, varying, ranges, {loop.var for loop in band})
    return tuple(loop for loop in band if loop.var not in known)


def _avoids(read: Access, writes: Sequence[Access], around: Ranges) -> bool:
    """Whether, in some dimension, `read` stays clear of all that is written."""
    if any(read.element == write.element and read.place is write.place for write in writes):
        return False
    for dimension in range(len(read.buffer.shape)):
        a, b = hull([read], dimension, around.loops), hull(writes, dimension, around.loops)
        if a and b and (around.proves(a[0] - b[1] - 1) or around.proves(b[0] - a[1] - 1)):
            return True
    return False


def _common_form(
    accesses: Sequence[Access],
    dimension: int,
    ranges: Ranges,
    outer: Collection[Symbol],
    unshared: Collection[Symbol],
) -> tuple[Dim | None, Ranges]:
    """One index that stands for all: the terms they share, plus a new digit for the rest."""
    indices = [index for a in accesses if (index := a.indices[dimension]) is not None]
    if len(indices) < len(accesses):
        return None, ranges
    if len(set(indices)) == 1 and not mentions(indices[0], unshared):
        return indices[0], ranges
    terms = [terms_of(unclamped(index, ranges.loops)) for index in indices]
    common = from_terms(
        {
            product: weight
            for product, weight in terms[0].items()
            if all(each.get(product) == weight for each in terms)
            and not any(mentions(atom, unshared) for atom in product)
        }
    )
    lows, highs = [], []
    for access, index in zip(accesses, indices, strict=True):
        own = access.place.ranges
        rest = own.simplify(index - common)
        if not (ends := own.ends(rest, [var for var in own.loops if var not in outer])):
            return None, ranges
        is_clamped = unclamped(index, ranges.loops) != index
        lows.append(0 if is_clamped and own.proves(rest) else ends[0])
        highs.append(ends[1])
    low, high = minimum(*lows), maximum(*highs)
    if low == high:
        return common, ranges
    digit = Symbol("digit", signed=True)
    return common + digit, ranges.with_loop(digit, (low, high))


def _recover(
    equations: list[Dim], varying: list[Symbol], ranges: Ranges, wanted: set[Symbol]
) -> set[Atom]:
    """Atoms whose values follow from those of `equations`. It stops once it has the `wanted`."""
    known: set[Atom] = {equation for equation in equations if isinstance(equation, Symbol)}

    def is_known(atom: Atom) -> bool:
        inside = atom.symbols if isinstance(atom, Apply) else {atom}
        return atom in known or (inside - known).isdisjoint(varying)

    def width(dim: Dim) -> Dim | None:
        ends = ranges.ends(dim, varying)
        return ends[1] - ends[0] if ends else None

    def is_fixed(dim: Dim) -> bool:
        spread = width(dim)
        return spread is not None and ranges.proves(-spread)

    def learn(equation: Dim) -> None:
        weights: dict[Atom, Dim] = {}
        for product, weight in terms_of(equation).items():
            if unknown := [atom for atom in product if not is_known(atom)]:
                factor = from_terms({tuple(a for a in product if a not in unknown): weight})
                if len(unknown) > 1:
                    return
                weights[unknown[0]] = weights.get(unknown[0], 0) + factor
        for atom, step in weights.items():
            rest = width(sum(from_atom(a) * w for a, w in weights.items() if a != atom))
            if rest is not None and any(ranges.proves(s - rest - 1) for s in (step, -step)):
                known.add(atom)
                return

    known.update([var for var in varying if var not in known and is_fixed(var)])
    progress = -1
    while progress != len(known) + len(equations) and not wanted <= known:
        progress = len(known) + len(equations)
        for equation in equations:
            learn(equation)
        # A quotient and its remainder give back the fused loop that they came from.
        for atom in [atom for atom in known if isinstance(atom, Apply) and atom.op == "%"]:
            value, divisor = atom.operands
            if value in equations or mentions(divisor, varying):
                continue
            quotient = value // divisor
            if all(is_known(a) for p in terms_of(quotient) for a in p) or is_fixed(quotient):
                equations.append(value)
    return known
