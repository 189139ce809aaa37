"""The passes, under TVM's names. Each has a file to itself, written to be read."""

from explorer.passes.annotate_tir_op_pattern import AnnotateTIROpPattern
from explorer.passes.canonicalize_bindings import CanonicalizeBindings
from explorer.passes.dead_code_elimination import DeadCodeElimination
from explorer.passes.default import default_pipeline
from explorer.passes.eliminate_common_subexpr import EliminateCommonSubexpr
from explorer.passes.fuse_ops import FuseOps
from explorer.passes.fuse_tir import FuseTIR
from explorer.passes.legalize_ops import LegalizeOps

__all__ = [
    "AnnotateTIROpPattern",
    "CanonicalizeBindings",
    "DeadCodeElimination",
    "EliminateCommonSubexpr",
    "FuseOps",
    "FuseTIR",
    "LegalizeOps",
    "default_pipeline",
]
