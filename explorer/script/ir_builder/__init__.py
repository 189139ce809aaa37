"""Building modules from Python, with the same frames that the parser uses.

with IRBuilder() as builder, ir.ir_module():
    ...
module = builder.get()
"""

from explorer.script.ir_builder.base import Frame, IRBuilder

__all__ = ["Frame", "IRBuilder"]
