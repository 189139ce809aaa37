"""`I`: the names that modules are written with."""

import sys
from dataclasses import dataclass
from typing import Any

from explorer.diagnostics import ParseError
from explorer.script.ir_builder.ir import module_attrs
from explorer.script.relax_types import String as StringType

__all__ = ["StringType", "ir_module", "meta_var", "module_attrs"]


@dataclass(frozen=True)
class ModuleDecorator:
    """`@I.ir_module` reads a class as a module. `s_tir` has no effect."""

    check_well_formed: bool = True

    def __call__(
        self, cls: Any = None, /, *, check_well_formed: bool | None = None, s_tir: bool = False
    ) -> Any:
        if check_well_formed is not None and not isinstance(check_well_formed, bool):
            raise ParseError("The option `check_well_formed` must be True or False.")
        chosen = self if check_well_formed is None else ModuleDecorator(check_well_formed)
        if cls is None:
            return chosen
        from explorer.script.decorators import parse_decorated

        return parse_decorated(cls, chosen, sys._getframe(1))


@dataclass(frozen=True)
class MetaVar:
    """`x = I.meta_var(value)` names a value for the parser only, and makes no binding."""

    value: Any


ir_module = ModuleDecorator()
meta_var = MetaVar
