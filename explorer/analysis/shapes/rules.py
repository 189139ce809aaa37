"""What users tell the analysis: rules for their own operators, and names for input sizes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

from explorer.analysis.shapes.naming import shared
from explorer.diagnostics import ShapeError
from explorer.symbolic import Symbol

Rule = TypeVar("Rule", bound=Callable[..., object])
RULES: dict[str, Callable[..., object]] = {}


def rule(name: str) -> Callable[[Rule], Rule]:
    """Give the shape rule of the registered function, kernel or operator of this name.

    It is called as `rule(analysis, *operand_records, **attributes)`, may add facts to the analysis,
    and returns a record, a shape, or a list of these for several results.
    """
    if not isinstance(name, str):
        raise ShapeError("A rule needs its operator's name.", hint='Write @rule("my_op").')

    def register(function: Rule) -> Rule:
        RULES[name] = function
        return function

    return register


@dataclass(frozen=True)
class DimSpec:
    """A name and a range for the size on some `(input, axis)` pairs."""

    name: str
    bindings: Sequence[tuple[str, int]]
    min: int = 1
    max: int = 2**31 - 1

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.isidentifier():
            raise ShapeError(f'A size needs a name such as "batch", not {self.name!r}.')
        pairs = tuple(self.bindings) if isinstance(self.bindings, Iterable) else (None,)
        object.__setattr__(self, "bindings", pairs)
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            hint = f'Write DimSpec("{self.name}", [("x", 0)]).'
            raise ShapeError(f"`{self.name}` must be bound to (input, axis) pairs.", hint=hint)
        are_integers = all(isinstance(end, Integral) for end in (self.min, self.max))
        if not are_integers or not 0 <= self.min <= self.max:
            raise ShapeError(f"`{self.name}` cannot range from {self.min} to {self.max}.")

    @property
    def symbol(self) -> Symbol:
        return shared(self.name)


def listed_specs(specs: Iterable[DimSpec]) -> list[DimSpec]:
    listed = list(specs) if isinstance(specs, Iterable) else None
    if listed is None or not all(isinstance(spec, DimSpec) for spec in listed):
        raise ShapeError(f"Expected a list of DimSpec, but got {specs!r}.")
    return listed
