"""Apache TVM's own modules and passes, as steps of a trace.

TVM is optional, so only the files that are loaded on first use import it.
"""

import sys
from operator import attrgetter
from typing import Any

from explorer.ir.module import Module


def is_tvm(thing: object, *classes: str) -> bool:
    """Whether `thing` is of one of these classes of `tvm.ir`. Nothing is, until TVM is imported."""
    ir: Any = sys.modules.get("tvm.ir")
    return ir is not None and isinstance(thing, tuple(attrgetter(name)(ir) for name in classes))


def module_in(thing: object) -> Module | None:
    """A module or a function of TVM's as a module of ours. None for anything else."""
    if not is_tvm(thing, "IRModule", "BaseFunc"):
        return None
    from explorer.tvm_bridge.modules import Stage

    return Stage(thing, "TVM's module").ours
