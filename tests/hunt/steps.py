"""Random orders of passes, with random schedules and a trip through text among them."""

import contextlib
import random
from dataclasses import dataclass, field

import explorer as ex
from tests.support.schedules import AVX512, NEON, random_step

_GRAPH = """EliminateCommonSubexpr CanonicalizeBindings DeadCodeElimination FoldConstant Normalize
    InlinePrivateFunctions LambdaLift HoistClosureVariablesToParams HoistInnerFunctions
    RemoveUnusedParameters RemoveUnusedOutputs ConvertToDataflow ToNonDataflow TopologicalSort
    RemovePurityChecking InferShapes LegalizeOps AnnotateTIROpPattern FuseOps FuseTIR
    StaticPlanBlockMemory BindParams BindSymbolicVars""".split()  # noqa: SIM905
_MODELS = ["FoldBatchNorm", "RecognizeAttention", "FoldTransposes", "MergeParallelMatmuls"]
_SCHEDULING = ["InlineStages", "Tile", "PackWeights", "Vectorize", "Parallelize"]
_TIDYING = ["HoistLoopInvariants", "CommonSubexprElim"]
_LOWERING = ["InferShapes", "LegalizeOps"]
_FUSION = ["AnnotateTIROpPattern", "FuseOps", "FuseTIR"]
_EXPLICIT_MEMORY = ["ToNonDataflow", "RemovePurityChecking", "CallTIRRewrite"]
_DEFAULT = [transform.name for transform in ex.passes.default_pipeline()]
_GPU = [transform.name for transform in ex.passes.default_pipeline("cuda")]


@dataclass(frozen=True)
class Step:
    """A pass by name; or "Schedule", whose `attempts` are seeds; or "Reread"."""

    name: str
    options: dict = field(default_factory=dict)
    attempts: tuple = ()

    def __str__(self):
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.options.items())})"


def random_steps(rng, family):
    """The program is compiled after the last step, so pipelines end at random stages."""
    if family == "loops":
        names = rng.sample(_SCHEDULING[3:] + _TIDYING * 2, rng.randint(0, 3))
    elif family == "stages":
        rules = rng.choice([_SCHEDULING + _TIDYING, rng.sample(_SCHEDULING + _TIDYING, 3)])
        names = rng.choice(
            [["Schedule"]] * 3 + [["Schedule", *rules]] * 2 + [rules, [*rules[:2], "Schedule"]]
        )
        names = _GPU[_GPU.index("InlineStages") :] if rng.random() < 0.03 else [*names]
    else:
        names = _graph_pipeline(rng, family)
    names.insert(rng.randint(0, len(names)), "Reread")
    return tuple(_with_options(name, rng) for name in names)


def _graph_pipeline(rng, family):
    pool = _GRAPH + (_MODELS if family == "graphs" else _GRAPH[:11])
    anything = pool + _SCHEDULING + _TIDYING
    orders = [
        (_DEFAULT, 5 if family == "graphs" else 1),
        (_DEFAULT[: rng.randrange(len(_DEFAULT))], 2),
        (rng.choices(pool, k=rng.randint(2, 6)), 1 if family == "graphs" else 6),
        (_LOWERING + rng.sample(anything, 5), 1),
        (_LOWERING + _FUSION * rng.randrange(2) + ["Schedule"], 2 if family == "graphs" else 0.2),
        ([*_LOWERING, "memory", *rng.choices(pool, k=3)], 1),
        (_GPU, 0.3),
    ]
    names = [*rng.choices(*zip(*orders, strict=True))[0]]
    for _ in range(rng.randrange(4)):
        names.insert(rng.choice([0, rng.randint(0, len(names))]), rng.choice(pool))
    return [part for name in names for part in (_EXPLICIT_MEMORY if name == "memory" else [name])]


def _with_options(name, rng):
    if name == "Schedule":
        attempts = tuple(rng.getrandbits(24) for _ in range(rng.choice([6, 12, 24])))
        return Step(name, {"kernel": rng.randrange(12)}, attempts)
    sorts = [
        {"order": order, "direction": direction}
        for order in ("depth-first", "breadth-first")
        for direction in ("from-inputs", "from-outputs")
    ]
    targets = [{}, {}, {}, {"target": NEON}, {"target": AVX512}]
    options = {
        "EliminateCommonSubexpr": [{}, {}, {"call_only": True}],
        "ConvertToDataflow": [{}, {"min_size": 1}],
        "TopologicalSort": sorts,
        "BindParams": [{"position": position} for position in range(5)],
        "BindSymbolicVars": [{"size": "n"}, {"size": "m"}],
        "Tile": targets,
        "Vectorize": targets,
    }
    return Step(name, rng.choice(options.get(name, [{}])))


def scheduled(module, step):
    """Every attempt has a seed of its own, so that the shrinker can leave out any of them."""
    sch, names = ex.Schedule(module), list(module.kernels)
    with contextlib.suppress(ex.ScheduleError):
        if names:
            sch.work_on(names[step.options["kernel"] % len(names)])
        for seed in step.attempts if names and sch.get_blocks() else ():
            with contextlib.suppress(ex.ScheduleError):
                random_step(sch, random.Random(seed), wide=True)
    return sch
