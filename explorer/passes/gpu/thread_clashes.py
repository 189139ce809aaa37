"""Whether two accesses in a launch could be made to one element by different threads of a block.

Every loop with one tag stands for the same index, so all indices are put in terms of three. If the
element then tells which thread it is, as `schedule/dependence.py` works out, there is no clash.
"""

from dataclasses import dataclass, replace

from explorer.ir.arithmetic import as_expr, binary, cast
from explorer.ir.loop_walk import all_statements, loads_in, symbols_of
from explorer.ir.loops import Block, For, IfElse, Let, Statement, Store
from explorer.ir.scalar import Expr
from explorer.ir.threads import THREAD_TAGS, Launch, tag_of
from explorer.schedule.accesses import Access, Place, accesses_of, written_dim
from explorer.schedule.dependence import undetermined
from explorer.schedule.tree import new_loop
from explorer.symbolic import Dim, Symbol, maximum


@dataclass(frozen=True)
class Spot:
    """A place in a launch.

    `varying` are the symbols that differ between threads. `splitters` counts the tests and loops
    around it that only some threads enter. `bound` are the thread loops around it.
    """

    place: Place
    varying: frozenset[Symbol] = frozenset()
    splitters: int = 0
    bound: tuple[For, ...] = ()


@dataclass(frozen=True)
class Touch:
    """Along the tags in `alone`, only the thread with index 0 makes the access."""

    access: Access
    bound: tuple[For, ...]
    alone: frozenset[str]

    @property
    def verb(self) -> str:
        return "write" if self.access.writes else "read"


class Clashes:
    def __init__(self, launch: Launch) -> None:
        self.owners = launch.owners
        stores = [s for s in all_statements((launch.nest,)) if isinstance(s, Store)]
        self.written = {store.buffer for store in stores}
        self.threads: dict[str, For] = {}
        place = Place()
        for tag in THREAD_TAGS:
            extents = [written_dim(extent) for extent in launch.extents.get(tag, ())]
            count = maximum(1, 1, *(n for n in extents if n is not None))
            if count != 1 or None in extents:
                self.threads[tag] = new_loop(tag, as_expr(count), launch.nest)
                place = place.inside(self.threads[tag])
        self.entry = Spot(place)

    def inside(self, node: Statement, spot: Spot) -> Spot:
        """The spot in the bodies of `node`, or after it if it is a `Let`."""
        defined: list[tuple[Symbol, list[Expr]]] = []
        tests: list[Expr] = []
        match node:
            case For() if (tag := tag_of(node)) and tag in self.threads:
                thread = self.threads[tag]
                index = binary("+", cast(thread.var, node.var.dtype), node.start)
                is_short = not Place().ranges.proves(_size(node) - _size(thread))
                place = spot.place.inside(Let(node.var, index))
                varying = spot.varying | {node.var}
                return Spot(place, varying, spot.splitters + is_short, (*spot.bound, node))
            case For():
                defined, tests = [(node.var, [node.start, node.extent])], [node.extent]
            case Let():
                defined = [(node.var, [node.value])]
            case Block():
                defined = [(axis.var, [axis.value]) for axis in node.axes]
                tests = [] if node.where is None else [node.where]
            case IfElse():
                tests = [node.condition]
        varying = spot.varying | {var for var, exprs in defined if self._varies(exprs, spot)}
        splitters = spot.splitters + self._varies(tests, spot)
        return replace(spot, place=spot.place.inside(node), varying=varying, splitters=splitters)

    def _varies(self, exprs: list[Expr], spot: Spot) -> bool:
        is_read = any(load.buffer in self.written for load in loads_in(*exprs))
        return is_read or not spot.varying.isdisjoint(symbols_of(*exprs))

    def repeats(self, loop: For) -> bool:
        return not tag_of(loop) and written_dim(loop.extent) not in (0, 1)

    def always_runs(self, node: Statement, spot: Spot) -> bool:
        if isinstance(node, For):
            extent = spot.place.dim(node.extent)
            return bool(tag_of(node)) or (
                extent is not None and spot.place.ranges.proves(extent - 1)
            )
        return not isinstance(node, Block) or node.where is None

    def touches(self, node: Statement, spot: Spot) -> list[Touch]:
        """What the statement itself does to memory that other threads can see, and may change."""
        alone: frozenset[str] = frozenset()
        if isinstance(node, Store) and self.owners.get(node.buffer) != "thread":
            alone = frozenset(self.threads) - {loop.thread for loop in spot.bound}
        return [
            Touch(access, spot.bound, alone)
            for access in accesses_of(node, spot.place)
            if access.buffer in self.written and self.owners.get(access.buffer) != "thread"
        ]

    def clash(self, first: Touch, second: Touch, spot: Spot, across: For | None) -> bool:
        """In one pass through the body at `spot`, or in two iterations of the loop `across`."""
        a, b = first.access, second.access
        if a.buffer is not b.buffer or not (a.writes or b.writes):
            return False
        pairs = zip(a.indices, b.indices, strict=True)
        if any(isinstance(i, int) and isinstance(j, int) and i != j for i, j in pairs):
            return False
        if first.bound == second.bound == spot.bound and self._is_promised(first, second, spot):
            return False
        threads = [x for tag, x in self.threads.items() if tag not in first.alone & second.alone]
        if not threads:
            return False
        moving = {*spot.varying, *(x.var for x in self.threads.values()), across and across.var}
        resting = [var for var in spot.place.ranges.loops if var not in moving]
        unknown = undetermined([*threads, *([across] if across else [])], [a, b], resting)
        is_same_turn = across and across not in unknown and across.var not in spot.varying
        return any(thread in unknown for thread in threads) and not is_same_turn

    def _is_promised(self, first: Touch, second: Touch, spot: Spot) -> bool:
        """Binding a loop says that its iterations keep apart in global memory.

        We take its word where an access merely repeats, and where no barrier could go anyway.
        """
        a, b = first.access, second.access
        is_bound = {loop.thread for loop in spot.bound} >= set(self.threads)
        if not is_bound or a.buffer.scope.startswith("shared"):
            return False
        return a.element == b.element or spot.splitters > 0


def _size(loop: For) -> Dim:
    """An extent that cannot be reasoned about is like no other."""
    extent = written_dim(loop.extent)
    return Symbol("size") if extent is None else extent
