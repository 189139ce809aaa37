"""What can be known about the notebook cell that some code came from."""

import ast
import inspect
import linecache
import sys
from types import FrameType


def cell_name(filename: str) -> str | None:
    """IPython's name for a cell, such as `Cell In[3]`. Python knows it by a made-up file name."""
    ipython = sys.modules.get("IPython")  # if it is not loaded, there are no cells
    shell = ipython.get_ipython() if ipython else None
    if shell is None or not hasattr(shell.compile, "format_code_name"):  # IPython 7 lacks it
        return None
    words = shell.compile.format_code_name(filename)
    return " ".join(words) if words else None


def ends_cell_by_assignment(frame: FrameType) -> bool:
    """Whether the call that `frame` is making is a cell's last statement, as `name = call()`."""
    filename = frame.f_code.co_filename
    if not cell_name(filename):
        return False
    text = "".join(linecache.getlines(filename))
    match ast.parse(text).body:
        case [*_, ast.Assign([ast.Name()], ast.Call() as call)]:
            place = call.lineno, call.end_lineno, call.col_offset, call.end_col_offset
            is_silenced = text.rstrip().endswith(";")
            return inspect.getframeinfo(frame, 0).positions == place and not is_silenced
    return False
