"""Finding concrete sizes: a counterexample to a claim, or inputs that a program accepts."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from explorer.diagnostics import ShapeError
from explorer.symbolic.dim import Symbol, terms_of
from explorer.symbolic.relation import Relation
from explorer.symbolic.solver import Solver

_CANDIDATES = 70  # values tried for one symbol before an earlier choice is reconsidered
_MAX_TRIALS = 3000


def find_values(
    relations: Sequence[Relation],
    wishes: Mapping[Symbol, int],
    accept: Callable[[Mapping[Symbol, int]], bool] = lambda values: True,
    width: int = _CANDIDATES,
) -> dict[Symbol, int] | None:
    """Values that satisfy `relations`, near to `wishes`; None if a bounded search finds none.

    Symbols are fixed one by one, in the order of `wishes`. The solver then works out what each
    choice implies for the rest, so that few choices need to be taken back.
    """
    mentions: dict[Symbol, list[Relation]] = {symbol: [] for symbol in wishes}
    solver = Solver()
    for relation in relations:
        if not solver.learn(relation):
            return None
        for symbol in dict.fromkeys(relation.symbols()):
            mentions.setdefault(symbol, []).append(relation)
    symbols = list(mentions)
    values: dict[Symbol, int] = {}
    trials = _MAX_TRIALS + 8 * len(symbols)

    def choices(symbol: Symbol) -> Iterator[bool]:
        """Fixes the symbol to each value that seems possible, for as long as it is suspended."""
        nonlocal trials
        low, high = solver.interval(symbol)
        constants = _constants(mentions[symbol])
        for value in _candidates(wishes.get(symbol, 1), low, high, constants, width):
            trials -= 1
            values[symbol] = value
            decided = (r for r in mentions[symbol] if all(x in values for x in r.symbols()))
            if trials > 0 and all(relation.is_true(values) for relation in decided):
                with solver.supposing():
                    if solver.learn(Relation(symbol, "==", value)):
                        yield True
        values.pop(symbol, None)

    stack: list[Iterator[bool]] = []
    while trials > 0:
        if len(stack) < len(symbols):
            stack.append(choices(symbols[len(stack)]))
        elif _accepts(accept, values):
            return dict(values)
        while stack and not next(stack[-1], False):
            stack.pop()
        if not stack:
            break
    return None


def _accepts(accept: Callable[[Mapping[Symbol, int]], bool], values: Mapping[Symbol, int]) -> bool:
    try:
        return accept(values)
    except ShapeError:
        return False


def _constants(relations: Iterable[Relation]) -> list[int]:
    """The numbers that the relations mention, divisors included: likely values, however large."""
    found = []
    for relation in itertools.islice(relations, 8):
        pending = [relation.left, relation.right]
        while pending:
            for product, weight in terms_of(pending.pop()).items():
                found.append(abs(weight))
                pending += [x for atom in product for x in getattr(atom, "operands", ())]
    return found


def _candidates(wish: int, low: float, high: float, constants: list[int], width: int) -> list[int]:
    """Outward from the wish. Zero comes last unless wished for, as empty tensors show little."""
    start = int(min(max(wish, low), high))
    near = [start + sign * step for step in range(width) for sign in (1, -1)][: width + 1]
    ordered = dict.fromkeys([*near, *constants, 1])
    possible = [value for value in ordered if low <= value <= high]
    return sorted(possible, key=lambda value: value == 0 != wish)
