"""Apache TVM's own modules and passes, as steps of a trace.

TVM is optional, so only the files that are loaded on first use import it.
"""

import sys
from operator import attrgetter
from typing import Any


def is_tvm(thing: object, *classes: str) -> bool:
    """Whether `thing` is of one of these classes of `tvm.ir`. Nothing is, until TVM is imported."""
    ir: Any = sys.modules.get("tvm.ir")
    return ir is not None and isinstance(thing, tuple(attrgetter(name)(ir) for name in classes))
