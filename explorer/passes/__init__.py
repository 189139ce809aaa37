"""The passes, under TVM's names. Each has a file to itself, written to be read."""

from explorer.passes.annotate_tir_op_pattern import AnnotateTIROpPattern
from explorer.passes.bind_params import BindParams
from explorer.passes.bind_symbolic_vars import BindSymbolicVars
from explorer.passes.call_tir_rewrite import CallTIRRewrite
from explorer.passes.canonicalize_bindings import CanonicalizeBindings
from explorer.passes.common_index_elimination import CommonSubexprElim
from explorer.passes.convert_to_dataflow import ConvertToDataflow
from explorer.passes.dead_code_elimination import DeadCodeElimination
from explorer.passes.default import default_pipeline
from explorer.passes.default_schedules import InlineStages, Parallelize, Tile, Vectorize
from explorer.passes.eliminate_common_subexpr import EliminateCommonSubexpr
from explorer.passes.fold_batch_norm import FoldBatchNorm
from explorer.passes.fold_constant import FoldConstant
from explorer.passes.fold_transposes import FoldTransposes
from explorer.passes.fuse_ops import FuseOps
from explorer.passes.fuse_tir import FuseTIR
from explorer.passes.gpu_schedules import BindThreads, MapRows, TileForThreads
from explorer.passes.hoist_closure_variables_to_params import HoistClosureVariablesToParams
from explorer.passes.hoist_inner_functions import HoistInnerFunctions
from explorer.passes.hoist_loop_invariants import HoistLoopInvariants
from explorer.passes.infer_shapes import InferShapes
from explorer.passes.inject_software_pipeline import InjectSoftwarePipeline
from explorer.passes.inline_private_functions import InlinePrivateFunctions
from explorer.passes.lambda_lift import LambdaLift
from explorer.passes.legalize_ops import LegalizeOps
from explorer.passes.lower_cross_thread_reduction import LowerCrossThreadReduction
from explorer.passes.merge_parallel_matmuls import MergeParallelMatmuls
from explorer.passes.normalize import Normalize
from explorer.passes.pack_weights import PackWeights
from explorer.passes.recognize_attention import RecognizeAttention
from explorer.passes.remove_purity_checking import RemovePurityChecking
from explorer.passes.remove_unused_outputs import RemoveUnusedOutputs
from explorer.passes.remove_unused_parameters import RemoveUnusedParameters
from explorer.passes.static_plan_block_memory import StaticPlanBlockMemory
from explorer.passes.thread_sync import ThreadSync
from explorer.passes.to_non_dataflow import ToNonDataflow
from explorer.passes.topological_sort import TopologicalSort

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
