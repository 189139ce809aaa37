"""A builder is a stack of frames. Each `with` opens one, and leaving it finishes a piece of IR."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any, Self, TypeVar

from explorer.diagnostics import ParseError, Span

F = TypeVar("F", bound="Frame")

_current: ContextVar[IRBuilder | None] = ContextVar("builder", default=None)


class IRBuilder:
    """Collects what the frames opened inside `with IRBuilder():` build."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.span: Span | None = None  # the source being read, if a parser drives the builder
        self.result: Any = None

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)

    @staticmethod
    def current() -> IRBuilder:
        if (builder := _current.get()) is None:
            raise ParseError(
                "No builder is open.", hint="Make this call inside `with IRBuilder():`."
            )
        return builder

    @staticmethod
    def is_in_scope() -> bool:
        return _current.get() is not None

    @property
    def top(self) -> Frame | None:
        return self.frames[-1] if self.frames else None

    def find(self, kind: type[F]) -> F | None:
        """The innermost open frame of this kind."""
        for frame in reversed(self.frames):
            if isinstance(frame, kind):
                return frame
        return None

    def get(self) -> Any:
        """The module or function that was built."""
        if self.result is None:
            hint = "Call get() after the `with` of the module or function has ended."
            raise ParseError("The builder has not finished anything.", hint=hint)
        return self.result


class Frame:
    """Something under construction."""

    builder: IRBuilder
    parent: Frame | None
    span: Span | None

    def start(self) -> None:
        """Called when the frame has been opened."""

    def entered(self) -> Any:
        """What `with frame as x` binds."""
        return self

    def finish(self) -> None:
        """Called when the frame has been closed, unless an exception closed it."""

    def __enter__(self) -> Any:
        self.builder = builder = IRBuilder.current()
        self.parent, self.span = builder.top, builder.span
        builder.frames.append(self)
        try:
            self.start()
            return self.entered()
        except BaseException:
            builder.frames.pop()
            raise

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.builder.frames.pop()
        # Finishing half a frame would raise an error of its own, and hide the user's.
        if kind is None:
            self.finish()
