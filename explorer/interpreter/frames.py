"""What a running graph function knows: the values of its variables, and of its symbols."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.interpreter.values import Sizes
from explorer.ir.graph import Var
from explorer.ir.types import TensorType, TupleType, Type
from explorer.ops.values import Shape
from explorer.symbolic import Symbol


@dataclass(slots=True)
class Frame:
    """A branch or a local function also sees the values of the frame `around` it."""

    values: dict[Var, Any] = field(default_factory=dict)
    sizes: Sizes = field(default_factory=dict)
    around: "Frame | None" = None

    def __getitem__(self, var: Var) -> Any:
        frame = self
        while var not in frame.values and frame.around:
            frame = frame.around
        return frame.values[var]

    def define(self, var: Var, value: Any) -> None:
        self.values[var] = value
        if isinstance(var, Symbol) and isinstance(value, np.generic):
            self.sizes[var] = value.item()

    def exact(self, type: Type) -> Type:
        """The type, with the sizes that `s` has now wherever it says `R.Tensor(s)`."""
        if isinstance(type, TupleType):
            return TupleType(tuple(map(self.exact, type.fields)))
        if isinstance(type, TensorType) and type.shape_var is not None:
            with suppress(KeyError):
                if isinstance(shape := self[type.shape_var], Shape):
                    return TensorType(tuple(shape), type.dtype)
        return type
