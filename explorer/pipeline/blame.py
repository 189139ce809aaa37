"""Whatever goes wrong inside a pass becomes a PassError that points at the user's own line."""

import inspect
import linecache
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from explorer.diagnostics import ExplorerError, PassError, Source, Span
from explorer.rewrite import Pass
from explorer.rewrite.passes import blamed_on

_LIBRARIES = [
    str(Path(__file__).parents[1]),
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
]


@contextmanager
def blaming(name: str, transform: object) -> Iterator[None]:
    """Run the pass `transform` inside. The original exception stays, as the cause."""
    try:
        yield
    except PassError as error:
        inner = error.__context__  # the error before `Pass.run` put the pass's name on it
        is_reworded = isinstance(inner, ExplorerError) and inner.message in error.message
        place = where_raised(inner if is_reworded else None) or where_raised(error)
        _add_users_place(error, place, transform)
        raise
    except ExplorerError as error:
        blamed = blamed_on(name, error)
        _add_users_place(blamed, where_raised(error), transform)
        raise blamed from error
    except Exception as error:
        said = "".join(traceback.format_exception_only(error)).strip()
        place = where_raised(error) or _defined_at(transform)
        hint = None if place else "The whole traceback is in this error's `__cause__`."
        raise PassError(f"{name} raised {said}", place, hint=hint) from error


def _add_users_place(error: PassError, raised_at: Span | None, transform: object) -> None:
    """Errors point into the program, if anywhere. The author of the pass needs its line too."""
    if raised_at and error.span is None:
        error.span = raised_at
    elif raised_at:
        error.notes += (("The pass was here:", raised_at),)
    elif defined_at := _defined_at(transform):
        error.notes += (("The pass is defined here:", defined_at),)


def where_raised(error: BaseException | None) -> Span | None:
    """The innermost of the user's frames."""
    frames = traceback.extract_tb(error.__traceback__) if error else []
    for frame in reversed(frames):
        if frame.lineno and (source := _users_source(frame.filename, frame.lineno)):
            text = source.lines[frame.lineno - 1].encode()  # Python counts columns in bytes
            end = frame.end_colno if frame.end_lineno == frame.lineno else None
            start, stop = (len(text[:at].decode()) for at in (frame.colno or 0, end))
            return Span(source, frame.lineno, start, frame.lineno, stop)
    return None


def _defined_at(transform: object) -> Span | None:
    function = transform.rewrite if isinstance(transform, Pass) else transform
    if not inspect.isfunction(function):
        return None
    line = function.__code__.co_firstlineno
    if not (source := _users_source(function.__code__.co_filename, line)):
        return None
    while source.lines[line - 1].lstrip().startswith("@") and line < len(source.lines):
        line += 1
    text = source.lines[line - 1]
    return Span(source, line, len(text) - len(text.lstrip()), line, len(text))


def _users_source(filename: str, line: int) -> Source | None:
    if any(Path(filename).is_relative_to(library) for library in _LIBRARIES):
        return None
    lines = linecache.getlines(filename)
    return Source(filename, "".join(lines)) if line <= len(lines) else None
