"""The order in which passes run, unless you choose another."""

from explorer.diagnostics import ExplorerError
from explorer.passes.annotate_tir_op_pattern import AnnotateTIROpPattern
from explorer.passes.canonicalize_bindings import CanonicalizeBindings
from explorer.passes.common_index_elimination import CommonSubexprElim
from explorer.passes.dead_code_elimination import DeadCodeElimination
from explorer.passes.default_schedules import InlineStages, Parallelize, Tile, Vectorize
from explorer.passes.eliminate_common_subexpr import EliminateCommonSubexpr
from explorer.passes.fold_batch_norm import FoldBatchNorm
from explorer.passes.fold_transposes import FoldTransposes
from explorer.passes.fuse_ops import FuseOps
from explorer.passes.fuse_tir import FuseTIR
from explorer.passes.hoist_loop_invariants import HoistLoopInvariants
from explorer.passes.infer_shapes import InferShapes
from explorer.passes.legalize_ops import LegalizeOps
from explorer.passes.merge_parallel_matmuls import MergeParallelMatmuls
from explorer.passes.pack_weights import PackWeights
from explorer.passes.recognize_attention import RecognizeAttention
from explorer.passes.static_plan_block_memory import StaticPlanBlockMemory
from explorer.rewrite import Pass


def check_target(target: str) -> None:
    if target != "cpu":
        raise ExplorerError(f"There is no target {target!r}.", hint='Use target="cpu".')


def default_pipeline(target: str = "cpu") -> list[Pass]:
    """The passes that `explore` shows and `compile` runs: a plain list, to slice and extend."""
    check_target(target)
    return [
        EliminateCommonSubexpr(),
        CanonicalizeBindings(),
        DeadCodeElimination(),
        InferShapes(),
        DeadCodeElimination(),
        FoldBatchNorm(),
        RecognizeAttention(),
        FoldTransposes(),
        MergeParallelMatmuls(),
        LegalizeOps(),
        AnnotateTIROpPattern(),
        FuseOps(),
        FuseTIR(),
        InlineStages(),
        Tile(),
        PackWeights(),
        Vectorize(),
        Parallelize(),
        HoistLoopInvariants(),
        CommonSubexprElim(),
        StaticPlanBlockMemory(),
    ]


def required_passes(target: str = "cpu") -> list[Pass]:
    """The least that turns every operator into a kernel, so that any step can run as it stands."""
    return [InferShapes(), LegalizeOps()]
