"""Graph values while a program runs.

A tensor is a NumPy array, a scalar is a NumPy scalar, a tuple is a tuple, and a string or a dtype
is a `str`. Only shapes need a class of their own.
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class Shape(tuple[int, ...]):
    """A tuple of sizes that is known to be a shape."""

    __slots__ = ()
