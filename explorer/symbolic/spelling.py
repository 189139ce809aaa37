"""A dimension as a tree of binary operations, which is how people read and write it."""

from dataclasses import replace

from explorer.symbolic.dim import (
    MAX_ATOMS,
    Apply,
    Compound,
    Dim,
    Symbol,
    complexity,
    from_atom,
    from_terms,
    symbols_in,
)

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "//": 2, "%": 2}
_SPARE_OPERATIONS = 10  # by which a spelling may be longer than the normal form


def outermost(dim: Compound) -> tuple[str, Dim, Dim]:
    """`(op, left, right)`: as the user wrote it, or else as in `m * n * 2 + 1`."""
    if dim.spelling:
        return dim.spelling
    if len(dim.terms) > 1:
        # Subtractions go last, so that `5 - n` needs no leading minus.
        *first, (product, weight) = sorted(dim.terms, key=lambda term: term[1] < 0)
        op = "+" if weight > 0 else "-"
        return op, from_terms(dict(first)), from_terms({product: abs(weight)})
    ((product, weight),) = dim.terms
    if weight != 1:
        return "*", from_terms({product: 1}), weight
    if len(product) > 1:
        return "*", from_terms({product[:-1]: 1}), from_atom(product[-1])
    (atom,) = product
    assert isinstance(atom, Apply)
    *others, last = atom.operands
    left = others[0] if len(others) == 1 else from_atom(Apply(atom.op, tuple(others)))
    return atom.op, left, last


def respell(dim: Dim, spelling: tuple[str, Dim, Dim] | None) -> Dim:
    """The same value, printed as `spelling` says; None gives the normal form."""
    if not isinstance(dim, Compound):
        return dim
    plain = replace(dim, spelling=None)
    written = replace(dim, spelling=spelling)
    # n + n + n + ... stays small only in normal form.
    if written.written_length > min(2 * complexity(dim) + _SPARE_OPERATIONS, MAX_ATOMS // 2):
        return plain
    # A symbol that cancelled out is no longer kept alive, so it must not be printed.
    return written if set(symbols_in(written)) == set(symbols_in(plain)) else plain


def to_text(dim: Dim, context: int = 0) -> str:
    """`dim` in Python's syntax, bracketed if it binds less tightly than `context`."""
    if isinstance(dim, int | Symbol):
        return str(dim)
    op, left, right = outermost(dim)
    if op == "*" and right == -1:
        return f"-{to_text(left, 3)}"
    if op not in _PRECEDENCE:
        return f"{op}({to_text(left)}, {to_text(right)})"
    level = _PRECEDENCE[op]
    text = f"{to_text(left, level)} {op} {to_text(right, level + 1)}"
    return f"({text})" if level < context else text
