"""The order in which passes run, unless you choose another."""

from explorer.diagnostics import ExplorerError
from explorer.passes.fusion.annotate_tir_op_pattern import AnnotateTIROpPattern
from explorer.passes.fusion.fuse_ops import FuseOps
from explorer.passes.fusion.fuse_tir import FuseTIR
from explorer.passes.gpu.inject_software_pipeline import InjectSoftwarePipeline
from explorer.passes.gpu.lower_cross_thread_reduction import LowerCrossThreadReduction
from explorer.passes.gpu.schedules import BindThreads, MapRows, TileForThreads
from explorer.passes.gpu.thread_sync import ThreadSync
from explorer.passes.loops.common_index_elimination import CommonSubexprElim
from explorer.passes.loops.default_schedules import InlineStages, Parallelize, Tile, Vectorize
from explorer.passes.loops.hoist_loop_invariants import HoistLoopInvariants
from explorer.passes.loops.pack_weights import PackWeights
from explorer.passes.lowering.infer_shapes import InferShapes
from explorer.passes.lowering.legalize_ops import LegalizeOps
from explorer.passes.memory.static_plan_block_memory import StaticPlanBlockMemory
from explorer.passes.models.fold_batch_norm import FoldBatchNorm
from explorer.passes.models.fold_transposes import FoldTransposes
from explorer.passes.models.merge_parallel_matmuls import MergeParallelMatmuls
from explorer.passes.models.recognize_attention import RecognizeAttention
from explorer.passes.simplify.canonicalize_bindings import CanonicalizeBindings
from explorer.passes.simplify.dead_code_elimination import DeadCodeElimination
from explorer.passes.simplify.eliminate_common_subexpr import EliminateCommonSubexpr
from explorer.rewrite import Pass


def check_target(target: str) -> None:
    if target not in ("cpu", "cuda"):
        raise ExplorerError(f"There is no target {target!r}.", hint='Use target="cpu" or "cuda".')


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
        *(_gpu_loop_passes() if target == "cuda" else _cpu_loop_passes()),
        StaticPlanBlockMemory(),
    ]


def _cpu_loop_passes() -> list[Pass]:
    schedules = [Tile(), PackWeights(), Vectorize(), Parallelize()]
    return [*schedules, HoistLoopInvariants(), CommonSubexprElim()]


def _gpu_loop_passes() -> list[Pass]:
    schedules = [TileForThreads(), MapRows(), BindThreads()]
    return [*schedules, InjectSoftwarePipeline(), LowerCrossThreadReduction(), ThreadSync()]


def required_passes(target: str = "cpu") -> list[Pass]:
    """The least that turns every operator into a kernel, so that any step can run as it stands."""
    lowering = [LowerCrossThreadReduction(), ThreadSync()] if target == "cuda" else []
    return [InferShapes(), LegalizeOps(), *lowering]
