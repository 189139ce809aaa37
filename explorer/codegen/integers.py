"""Between machine integers, which wrap around, and the polynomials that the prover reasons about.

Adding and multiplying commute with wrapping, so a value built from them is *congruent* to its
polynomial. It is *equal* to it when the polynomial is shown to fit the value's type. Otherwise
the value gets a symbol of its own, about which nothing is known but the range of that type.
"""

from collections.abc import Iterable
from functools import cache

from explorer.codegen.prover import Prover, atoms_in, nesting, split
from explorer.codegen.values import Value, constant, llvm_type
from explorer.codegen.writer import Writer
from explorer.ir import dtypes
from explorer.symbolic import OPERATIONS, Apply, Dim, Symbol, symbols_in, terms_of
from explorer.symbolic.dim import Atom, Product, from_atom, from_terms

LARGEST_SIZE = 2**48

_MOST_TERMS = 24
_MOST_DEGREE = 8
_MOST_DEPTH = 6
_LARGEST_STRIDE = 2**32


class Integers:
    def __init__(self, code: Writer, prover: Prover, reasons: bool) -> None:
        self._code, self._prover, self._reasons = code, prover, reasons
        self._values: dict[Symbol, Value] = {}
        self._unknowns: dict[tuple[str, str], Symbol] = {}
        self._ceilings: dict[Symbol, Dim] = {}  # bounds on magnitudes, in terms of sizes alone
        self._counters: set[Symbol] = set()
        self._lane: tuple[Symbol, int] | None = None  # the latest, and how many lanes it has
        self._assumed: dict[tuple[Atom, ...], int] = {}
        self._ramps: dict[tuple[Dim, Symbol], tuple[Dim, Dim] | None] = {}

    def named(self, value: Value, low: float, high: float) -> Value:
        """`value`, with a new symbol for its polynomial."""
        symbol = self._prover.symbol(low, high)
        self._values[symbol] = value
        return value.known_as(symbol)

    def lane(self, count: int) -> Value:
        """The vector 0, 1, 2 and so on. Unrolled copies of a loop mostly share its symbol."""
        if self._lane is None or self._lane != (self._prover.latest, count):
            symbol = self._prover.symbol(0, count - 1)
            self._values[symbol], self._lane = _lane_numbers(count), (symbol, count)
        return self._values[self._lane[0]].known_as(self._lane[0])

    def as_ramp(self, dim: Dim, lane: Symbol) -> tuple[Dim, Dim] | None:
        if (key := (dim, lane)) not in self._ramps:
            step, first = split(dim, lane)
            varies = any(self._values[x].lanes > 1 for x in (*symbols_in(first), *symbols_in(step)))
            self._ramps[key] = None if varies else (first, step)
        return self._ramps[key]

    def size(self, value: Value, low: int, high: int) -> Value:
        """A parameter that the shapes of buffers depend on."""
        value = self.named(value, low, high)
        assert isinstance(value.dim, Symbol)
        self._ceilings[value.dim] = value.dim
        return value

    def counter(self, value: Value, trips: Dim, most: int = 2**63) -> Value:
        """A loop counter, which is below `trips` and below `most`."""
        value = self.named(value, 0, max(min(self._prover.bounds(trips).high, most), 1) - 1)
        assert isinstance(value.dim, Symbol)
        self._counters.add(value.dim)
        if (ceiling := self._ceiling(trips)) is not None:
            self._ceilings[value.dim] = ceiling
        self._prover.learn(trips - 1)
        self._prover.learn(trips - 1 - value.dim)
        return value

    def exact(self, value: Value) -> Dim:
        """A polynomial that equals `value`."""
        if value.dim is not None and self.fits(value.dim, value.dtype):
            return value.dim
        key = value.ref, value.dtype
        if key not in self._unknowns:
            symbol = self._unknowns[key] = self._prover.symbol(*dtypes.integer_range(value.dtype))
            self._values[symbol] = value
        return self._unknowns[key]

    def fits(self, dim: Dim, dtype: str) -> bool:
        low, high = dtypes.integer_range(dtype)
        least, most = self._prover.bounds(dim)
        if low <= least and most <= high:
            return True
        if dtype == "int64" and self._assume_fits(dim):
            return True
        return self._prover.proves(high - dim) and self._prover.proves(dim - low)

    def _assume_fits(self, dim: Dim) -> bool:
        """`i * n + j` overflows only for absurd sizes, which are refused on arrival."""
        for product, weight in terms_of(dim).items():
            varying = sum(not self._counters.isdisjoint(symbols_in(from_atom(a))) for a in product)
            if varying > 1 or abs(weight) > _LARGEST_STRIDE:
                return False  # this is no address, but perhaps a hash that is meant to wrap
        if (ceiling := self._ceiling(dim)) is None:
            return False
        terms = terms_of(ceiling)
        if any(weight > _LARGEST_STRIDE for weight in terms.values()):
            return False
        for product, weight in terms.items():
            self._assumed[product] = max(weight, self._assumed.get(product, 0))
        return True

    def _ceiling(self, dim: Dim) -> Dim | None:
        total: Dim = 0
        for product, weight in terms_of(dim).items():
            term: Dim = abs(weight)
            for atom in product:
                if (ceiling := self._atom_ceiling(atom)) is None:
                    return None
                term = term * ceiling
            total = total + term
        return total if is_small(total) else None

    def _atom_ceiling(self, atom: Atom) -> Dim | None:
        magnitude = max(map(abs, self._prover.bounds(from_atom(atom))))
        if magnitude <= 2**16:
            return int(magnitude)
        if isinstance(atom, Symbol):
            return self._ceilings.get(atom)
        total: Dim = 0
        # A quotient is no larger than its dividend, nor a remainder than its divisor.
        limiting = {"//": atom.operands[:1], "%": atom.operands[1:]}.get(atom.op, atom.operands)
        for operand in limiting:
            if (ceiling := self._ceiling(operand)) is None:
                return None
            total = total + ceiling
        return total

    def assumptions(self) -> Iterable[tuple[int, list[str]]]:
        """Terms, each a weight and the parameters that it multiplies, whose sum must fit int64."""
        for product, weight in self._assumed.items():
            yield weight, [self._values[atom].ref for atom in product if isinstance(atom, Symbol)]

    def combine(self, op: str, a: Value, b: Value) -> Dim | None:
        """The polynomial of `a op b`, if it has one. A divisor is known not to be zero."""
        if not self._reasons:
            return None
        if op in ("+", "-", "*"):
            dim = None if a.dim is None or b.dim is None else OPERATIONS[op](a.dim, b.dim)
            return dim if dim is not None and is_small(dim) else None
        if op not in ("min", "max", "//", "%", "/", "truncmod") or a.dtype == "uint64":
            return None
        x, y = self.exact(a), self.exact(b)
        if op not in ("min", "max") and (y == 0 or not self._prover.proves(y)):
            return None
        if op in ("/", "truncmod") and not self._prover.proves(x):
            return None
        dim = OPERATIONS[{"/": "//", "truncmod": "%"}.get(op, op)](x, y)
        for atom in sorted(atoms_in(dim) - atoms_in(x) - atoms_in(y), key=nesting):
            # The normal form may have regrouped the operands, and `emit` must get them right.
            if isinstance(atom, Apply):
                if not all(self.fits(operand, "int64") for operand in atom.operands):
                    return None
                dim = replaced(dim, atom, self._simplified(atom))
        return dim if is_small(dim) else None

    def _simplified(self, atom: Apply) -> Dim:
        """With `j` below 8, `j // 8` is 0 and `j % 8` is `j`."""
        if atom.op in ("//", "%") and isinstance(divisor := atom.operands[1], int):
            low, high = self._prover.bounds(atom.operands[0])
            if low >= 0 and high < divisor:
                return 0 if atom.op == "//" else atom.operands[0]
            if self._lane and divisor % self._lane[1] == 0:
                # A vector that starts at a multiple of its width crosses no multiple of `divisor`.
                lane, count = self._lane
                step, first = split(atom.operands[0], lane)
                is_aligned = all(weight % count == 0 for weight in terms_of(first).values())
                if step == 1 and is_aligned and self._is_plain(first):
                    return first // divisor if atom.op == "//" else first % divisor + lane
        return from_atom(atom)

    def _is_plain(self, dim: Dim) -> bool:
        """Whether dividing `dim` gives what `emit` gets right, however it is regrouped."""
        return self.fits(dim, "int64") and all(
            weight > 0 and all(self._prover.bounds(from_atom(atom)).low >= 0 for atom in product)
            for product, weight in terms_of(dim).items()
        )

    def emit(self, dim: Dim) -> Value:
        """Code that computes `dim` as an int64. Outer terms come first, to leave inner loops."""
        if isinstance(dim, int):
            return constant(dim).known_as(dim)
        total, *others = self.emit_terms(dim)
        for term in others:
            total = self._op("add", total, term)
        return total.known_as(dim)

    def emit_terms(self, dim: Dim) -> list[Value]:
        """One term for each innermost atom, outermost first, and the constant last.

        So `i * n + 2 * i` is `i * (n + 2)`, whose stride is computed before the loop over `i`.
        """
        terms, values = terms_of(dim), []
        last = terms.pop((), 0)
        strides: dict[Atom, dict[Product, int]] = {}
        for product, weight in terms.items():
            at = product.index(max(product, key=nesting)) if len(product) > 1 else 0
            strides.setdefault(product[at], {})[product[:at] + product[at + 1 :]] = weight
        for atom in sorted(strides, key=nesting):
            stride, term = from_terms(strides[atom]), self._emit_atom(atom)
            values.append(term if stride == 1 else self._op("mul", term, self.emit(stride)))
        return [*values, constant(last)] if last else values

    def _emit_atom(self, atom: Atom) -> Value:
        if isinstance(atom, Symbol):
            return resize(self._code, self._values[atom], "int64")
        a, b, *more = map(self.emit, atom.operands)
        if atom.op in ("min", "max"):
            for operand in (b, *more):
                a = self._code.intrinsic(f"s{atom.op}", a, operand)
            return a
        return divide(self._code, atom.op, a, b, self._prover.proves(atom.operands[0]))

    def _op(self, name: str, a: Value, b: Value) -> Value:
        return instruction(self._code, name, a, b)


@cache
def _lane_numbers(count: int) -> Value:
    return Value(f"<{', '.join(f'i64 {i}' for i in range(count))}>", "int64", count)


def is_small(dim: Dim) -> bool:
    """Whether `dim` is worth reasoning about. Larger ones could grow without bound."""
    terms = terms_of(dim)
    for product, weight in terms.items():
        if len(product) > _MOST_DEGREE or abs(weight) > 2**64:
            return False
        for atom in product:
            if isinstance(atom, Apply) and nesting(atom)[1] > _MOST_DEPTH:
                return False
    return len(terms) <= _MOST_TERMS


def replaced(dim: Dim, atom: Atom, by: Dim) -> Dim:
    factor, rest = split(dim, atom)
    return factor * by + rest


def instruction(code: Writer, name: str, a: Value, b: Value) -> Value:
    if a.lanes != b.lanes:
        a, b = code.alike(a, b)
    dtype = "bool" if name.startswith(("icmp", "fcmp")) else a.dtype
    return code.compute(dtype, a.lanes, f"{name} {a}, {b.ref}")


def pick(code: Writer, test: Value, a: Value, b: Value) -> Value:
    test, a, b = code.alike(test, a, b)
    return code.compute(a.dtype, a.lanes, f"select {test}, {a}, {b}")


def resize(code: Writer, value: Value, dtype: str) -> Value:
    """An integer or a boolean as an integer of another type."""
    if dtype == value.dtype or (type := llvm_type(dtype, value.lanes)) == value.type:
        return Value(value.ref, dtype, value.lanes)
    if value.dtype != "bool" and dtypes.bits(dtype) < dtypes.bits(value.dtype):
        name = "trunc"
    else:
        name = "sext" if value.dtype in dtypes.SIGNED else "zext"
    return code.compute(dtype, value.lanes, f"{name} {value} to {type}")


def divide(code: Writer, op: str, a: Value, b: Value, natural: bool) -> Value:
    """A division that cannot trap, whatever its operands. `natural` says that neither is negative.

    The caller reports a zero divisor. The lowest integer over -1 wraps around to itself.
    """

    def do(name: str, x: Value, y: Value | int) -> Value:
        return instruction(code, name, x, constant(y, x.dtype) if isinstance(y, int) else y)

    wants_quotient, one = op in ("/", "//"), constant(1, a.dtype)
    is_harmless = b.ref.isdigit() and b.ref != "0"
    if natural or a.dtype in dtypes.UNSIGNED:
        divisor = b if is_harmless else code.intrinsic("umax", b, one)
        return do("udiv" if wants_quotient else "urem", a, divisor)

    divisor = b if is_harmless else pick(code, do("icmp ult", do("add", b, 1), 2), one, b)
    quotient, remainder = do("sdiv", a, divisor), do("srem", a, divisor)
    if not is_harmless:
        quotient = pick(code, do("icmp eq", b, -1), do("mul", a, -1), quotient)
    if op in ("/", "truncmod"):
        return quotient if wants_quotient else remainder
    rounded_up = do("and", do("icmp ne", remainder, 0), do("icmp slt", do("xor", remainder, b), 0))
    if wants_quotient:
        return do("sub", quotient, resize(code, rounded_up, a.dtype))
    return pick(code, rounded_up, do("add", remainder, b), remainder)
