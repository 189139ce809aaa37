"""The conveniences that modules and functions share. They are the IR's only upward import."""

from typing import Any


class Scriptable:
    """Something that prints as TVMScript."""

    def script(self, **options: Any) -> str:
        """TVMScript that `explorer.parse` reads back to an equal program."""
        from explorer.script.printer import script

        return script(self, **options)

    def show(self) -> None:
        """Display the program, highlighted in a notebook and plain elsewhere."""
        from explorer.script.printer import show

        show(self)

    def __repr__(self) -> str:
        from explorer.script.printer import listing

        return listing(self).text  # type: ignore[arg-type]  # long constants are left out
