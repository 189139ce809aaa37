"""Every deliberate error says where, what, and how to mend it."""

import difflib
from collections.abc import Iterable
from typing import Any

from explorer.diagnostics.span import Span
from explorer.diagnostics.surrogates import escaping


class ExplorerError(Exception):
    """A fault in the user's program or request, as opposed to a fault in explorer.

    `notes` are further places that bear on the error, each with a few words.
    """

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        *,
        hint: str | None = None,
        notes: Iterable[tuple[str, Span | None]] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint
        self.notes = tuple(notes)

    @property
    def line(self) -> int | None:
        """The line of the user's source, if the error has one."""
        return self.span.line if self.span else None

    @escaping
    def __str__(self) -> str:
        parts = []
        for words, span in ((self.message, self.span), *self.notes):
            parts.append(words)
            if span:
                parts += [f" --> {span}", span.excerpt()]
        if self.hint:
            parts.append(f"hint: {self.hint}")
        return "\n".join(parts)

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of our frames, under the public name of the error."""
        public = [kind.__name__ for kind in type(self).__mro__ if kind in _PUBLIC_KINDS]
        return f"\x1b[1;31m{public[-1] if public else 'ExplorerError'}\x1b[0m: {self}".split("\n")


class ParseError(ExplorerError):
    """The text is not a program that explorer reads."""


class ShapeError(ExplorerError):
    """Shapes or types that cannot fit together."""


class PassError(ExplorerError):
    """A pass could not run, or broke the program. The message names the pass."""

    trace: Any = None  # when raised by `explore`: the steps before the pass, ready to display
    _is_shown = False  # IPython asks for the lines twice

    def _render_traceback_(self) -> list[str]:
        """Nobody caught the error, so the cell shows the earlier steps above it."""
        if self.trace is not None and not self._is_shown:
            self._is_shown = True
            self.trace._ipython_display_()
        return super()._render_traceback_()


class ScheduleError(ExplorerError):
    """A loop transformation that would change the result, or does not apply."""


class RunError(ExplorerError):
    """The program cannot run on these arguments."""


_PUBLIC_KINDS = (ParseError, ShapeError, PassError, ScheduleError, RunError)


class UnknownNameError(ExplorerError, AttributeError):
    """For the `__getattr__` of a namespace, so that a typo gets a hint and `hasattr` works."""


class located:
    """Points the errors raised inside at `span`, unless they already know a closer place."""

    def __init__(self, span: Span | None) -> None:
        self._span = span

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ExplorerError):
            error.span = error.span or self._span


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest of `known`, if there is any."""
    name, names = name[:100], list(known)  # comparing takes time in the product of the lengths
    nearest = [other for other in names if other.casefold() == name.casefold() and other != name]
    nearest = nearest or difflib.get_close_matches(name, names, n=1, cutoff=0.0)
    return f"The nearest known name is `{nearest[0]}`." if nearest else None
