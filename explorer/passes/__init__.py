"""The passes, under TVM's names. Each has a file to itself, written to be read."""

from explorer.passes.canonicalize_bindings import CanonicalizeBindings
from explorer.passes.dead_code_elimination import DeadCodeElimination
from explorer.passes.default import default_pipeline
from explorer.passes.eliminate_common_subexpr import EliminateCommonSubexpr
from explorer.passes.legalize_ops import LegalizeOps

__all__ = [
    "CanonicalizeBindings",
    "DeadCodeElimination",
    "EliminateCommonSubexpr",
    "LegalizeOps",
    "default_pipeline",
]
