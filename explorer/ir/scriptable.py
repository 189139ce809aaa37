"""The conveniences that modules and functions share. They import upward, on first use."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self


class Scriptable:
    """Something that prints as TVMScript."""

    def script(self: Any, **options: Any) -> str:
        """TVMScript that `explorer.parse` reads back to an equal program."""
        from explorer.script.printer import script

        return script(self, **options)

    def show(self: Any) -> None:
        """Display the program, highlighted in a notebook and plain elsewhere."""
        from explorer.script.printer import show

        show(self)

    def with_attr(self, key: str | Mapping[str, Any], value: Any = None) -> Self:
        """A copy with one more attribute, or several. `global_symbol` names the function too."""
        added = {key: value} if isinstance(key, str) else dict(key)
        name = {"name": added["global_symbol"]} if "global_symbol" in added else {}
        return replace(self, attrs={**self.attrs, **added}, **name)  # type: ignore[type-var, attr-defined]

    def __repr__(self: Any) -> str:
        from explorer.script.printer import listing

        return listing(self).text  # long constants are left out
