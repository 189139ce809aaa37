"""The passes, under TVM's names. Each has a file to itself, written to be read."""

from explorer.passes.arrange.convert_to_dataflow import ConvertToDataflow
from explorer.passes.arrange.normalize import Normalize
from explorer.passes.arrange.to_non_dataflow import ToNonDataflow
from explorer.passes.arrange.topological_sort import TopologicalSort
from explorer.passes.default import default_pipeline
from explorer.passes.functions.bind_params import BindParams
from explorer.passes.functions.bind_symbolic_vars import BindSymbolicVars
from explorer.passes.functions.hoist_closure_variables_to_params import (
    HoistClosureVariablesToParams,
)
from explorer.passes.functions.hoist_inner_functions import HoistInnerFunctions
from explorer.passes.functions.inline_private_functions import InlinePrivateFunctions
from explorer.passes.functions.lambda_lift import LambdaLift
from explorer.passes.functions.remove_unused_outputs import RemoveUnusedOutputs
from explorer.passes.functions.remove_unused_parameters import RemoveUnusedParameters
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
from explorer.passes.memory.call_tir_rewrite import CallTIRRewrite
from explorer.passes.memory.remove_purity_checking import RemovePurityChecking
from explorer.passes.memory.static_plan_block_memory import StaticPlanBlockMemory
from explorer.passes.models.fold_batch_norm import FoldBatchNorm
from explorer.passes.models.fold_transposes import FoldTransposes
from explorer.passes.models.merge_parallel_matmuls import MergeParallelMatmuls
from explorer.passes.models.recognize_attention import RecognizeAttention
from explorer.passes.simplify.canonicalize_bindings import CanonicalizeBindings
from explorer.passes.simplify.dead_code_elimination import DeadCodeElimination
from explorer.passes.simplify.eliminate_common_subexpr import EliminateCommonSubexpr
from explorer.passes.simplify.fold_constant import FoldConstant

__all__ = [
    "AnnotateTIROpPattern",
    "BindParams",
    "BindSymbolicVars",
    "BindThreads",
    "CallTIRRewrite",
    "CanonicalizeBindings",
    "CommonSubexprElim",
    "ConvertToDataflow",
    "DeadCodeElimination",
    "EliminateCommonSubexpr",
    "FoldBatchNorm",
    "FoldConstant",
    "FoldTransposes",
    "FuseOps",
    "FuseTIR",
    "HoistClosureVariablesToParams",
    "HoistInnerFunctions",
    "HoistLoopInvariants",
    "InferShapes",
    "InjectSoftwarePipeline",
    "InlinePrivateFunctions",
    "InlineStages",
    "LambdaLift",
    "LegalizeOps",
    "LowerCrossThreadReduction",
    "MapRows",
    "MergeParallelMatmuls",
    "Normalize",
    "PackWeights",
    "Parallelize",
    "RecognizeAttention",
    "RemovePurityChecking",
    "RemoveUnusedOutputs",
    "RemoveUnusedParameters",
    "StaticPlanBlockMemory",
    "ThreadSync",
    "Tile",
    "TileForThreads",
    "ToNonDataflow",
    "TopologicalSort",
    "Vectorize",
    "default_pipeline",
]
