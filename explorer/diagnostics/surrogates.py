"""A Python string may hold half of a surrogate pair. UTF-8 cannot, so Jupyter cannot send it.

A program keeps such a name or string as it is. Whatever shows it writes it as `\\ud800`.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

P = ParamSpec("P")


def escaped(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def escaping(show: Callable[P, str]) -> Callable[P, str]:
    """For a `__repr__`, or the like, that quotes the user's names."""

    @wraps(show)
    def shown(*args: P.args, **keywords: P.kwargs) -> str:
        return escaped(show(*args, **keywords))

    return shown
