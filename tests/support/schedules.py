"""Kernels to schedule, random schedules for them, and a check that the result is unchanged."""

import contextlib
import re

import numpy as np

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import For
from explorer.runtime.library import KernelLibrary
from explorer.schedule import Target
from explorer.symbolic import evaluate, symbols_in

AVX2, AVX512, NEON = Target("AVX2", 256, 16), Target("AVX-512", 512, 32), Target("NEON", 128, 32)


def program(body, dtype="float32", **shapes):
    params = ", ".join(f'{name}: R.Tensor({shape}, "{dtype}")' for name, shape in shapes.items())
    lines = "".join(f"        {line.strip()}\n" for line in body.split(";"))
    text = f"@R.function\ndef main({params}):\n    with R.dataflow():\n{lines}"
    return ex.parse(f"{text}        R.output(y)\n    return y\n")


def stage(name, axes, body, init=None):
    """A naive nest. `axes` reads like "i:m j:n k:+p", where + marks a reduction."""
    names, extents = zip(*(axis.split(":") for axis in axes.split()), strict=True)
    kinds = "".join("R" if extent.startswith("+") else "S" for extent in extents)
    loops, own = ", ".join(names), ", ".join(f"v{name}" for name in names)
    grid = ", ".join(extent.lstrip("+") for extent in extents)
    lines = [
        f"for {loops} in {'T.grid' if len(names) > 1 else 'range'}({grid}):",
        f'    with T.sblock("{name}"):',
        f'        {own} = T.axis.remap("{kinds}", [{loops}])',
        *(["        with T.init():", f"            {init}"] if init else []),
        f"        {body}",
    ]
    return "\n".join(lines)


def kernel(params, scratch, *nests, sizes=None, dtype="float32"):
    """A module of one kernel. The sizes m, n and p are symbolic, unless `sizes` gives them."""
    signature = ", ".join(f'{name}: T.Buffer({shape}, "{dtype}")' for name, shape in params.items())
    allocs = [f'{name} = T.alloc_buffer({shape}, "{dtype}")' for name, shape in scratch.items()]
    body = "\n".join(f"    {line}" for part in (*allocs, *nests) for line in part.splitlines())
    text = f"@T.prim_func\ndef main({signature}):\n{body}\n"
    for name in "mnp":
        if sizes:
            text = re.sub(rf"\b{name}\b", str(sizes[name]), text)
        elif re.search(rf"\b{name}\b", signature):
            text = f'{name} = TypeVar("{name}")\n{text}'
    return ex.parse(text)


def matmul_relu(**options):
    return kernel(
        {"A": "(m, p)", "B": "(p, n)", "C": "(m, n)"},
        {"Y": "(m, n)"},
        stage(
            "Y", "i:m j:n k:+p", "Y[vi, vj] = Y[vi, vj] + A[vi, vk] * B[vk, vj]", "Y[vi, vj] = 1"
        ),
        stage("C", "i:m j:n", "C[vi, vj] = T.max(Y[vi, vj], 0)"),
        **options,
    )


def blur(**options):
    return kernel(
        {"A": "(m + 2, n + 2)", "C": "(m, n)"},
        {"X": "(m + 2, n + 2)", "Y": "(m + 2, n)"},
        stage("X", "i:m+2 j:n+2", "X[vi, vj] = A[vi, vj] * 2"),
        stage("Y", "i:m+2 j:n k:+3", "Y[vi, vj] = Y[vi, vj] + X[vi, vj + vk]", "Y[vi, vj] = 0"),
        stage("C", "i:m j:n", "C[vi, vj] = Y[vi, vj] - Y[vi + 2, vj]"),
        **options,
    )


def rows(**options):
    """The shape of softmax, in arithmetic that is exact."""
    return kernel(
        {"A": "(m, n)", "C": "(m, n)"},
        {"M": "(m,)", "E": "(m, n)", "S": "(m, 1)"},
        stage("M", "i:m k:+n", "M[vi] = T.max(M[vi], A[vi, vk])", "M[vi] = -2"),
        stage("E", "i:m j:n", "E[vi, vj] = A[vi, vj] - M[vi]"),
        stage("S", "i:m u:1 k:+n", "S[vi, vu] = S[vi, vu] + E[vi, vk]", "S[vi, vu] = 0"),
        stage("C", "i:m j:n", "C[vi, vj] = E[vi, vj] * S[vi, 0]"),
        **options,
    )


def shuffles(**options):
    """A transposition, a reversal, a border, and a sum over two axes."""
    return kernel(
        {"A": "(m, n)", "B": "(p,)", "C": "(n, m)", "D": "(p,)"},
        {"X": "(m, n)", "Y": "(n, m)"},
        stage("X", "i:m j:n", "X[vi, vj] = A[m - 1 - vi, vj] + 1"),
        stage("Y", "i:n j:m", "Y[vi, vj] = T.if_then_else(vi >= 1, X[vj, vi - 1], 0)"),
        stage("C", "i:n j:m", "C[vi, vj] = Y[vi, vj] * 3"),
        stage("D", "i:p k:+n l:+m", "D[vi] = D[vi] + C[vk, vl] * B[vi]", "D[vi] = B[vi]"),
        **options,
    )


def awkward(**options):
    """Nests whose axes lie: a recurrence, an update in place, and a store that collides."""
    return kernel(
        {"A": "(m + 1, n + 1)", "B": "(m, n)", "C": "(m + n,)"},
        {"X": "(m, n)"},
        stage("X", "i:m j:n", "X[vi, vj] = B[vi, vj] + 1"),
        stage("A", "i:m j:n", "A[vi + 1, vj] = A[vi, vj + 1] + X[vi, vj]"),
        stage("B", "i:m j:n", "B[vi, vj] = B[vi, vj] - X[vi, vj] * 2"),
        stage("C", "i:m j:n", "C[vi + vj] = B[vi, vj] + X[vi, vj]"),
        **options,
    )


KERNELS = [matmul_relu, blur, rows, shuffles, awkward]


def arguments(module, sizes, seed=0):
    """Small whole numbers, so that every order of summing gives the same bits."""
    rng = np.random.default_rng(seed)
    params = module["main"].params
    values = {s: sizes[s.name] for p in params for d in p.shape for s in symbols_in(d)}
    shapes = [[evaluate(dim, values) for dim in param.shape] for param in params]
    return [rng.integers(-3, 4, s).astype(p.dtype) for s, p in zip(shapes, params, strict=True)]


def results(run, module, sizes):
    arrays = arguments(module, sizes)
    run(*arrays)
    return arrays


def assert_same_results(original, scheduled, all_sizes, compiled=True):
    """The interpreter fills scratch memory with NaN, so a read of the wrong tile shows."""
    runs = [lambda *arrays: ex.interpret(scheduled, *arrays)]
    if compiled:
        runs.append(KernelLibrary({"main": scheduled["main"]}, 2)["main"])
    for sizes in all_sizes:
        expected = results(lambda *arrays: ex.interpret(original, *arrays), original, sizes)
        for run in runs:
            for actual, wanted in zip(results(run, original, sizes), expected, strict=True):
                np.testing.assert_array_equal(actual, wanted, f"{sizes}\n{scheduled.script()}")


def random_step(sch, rng, wide=False):
    """One call of a primitive, which may well be refused. `wide` adds rarer ones."""
    blocks = sch.get_blocks()
    block, other = rng.choice(blocks), rng.choice(blocks)
    loops, theirs = sch.get_loops(block), sch.get_loops(other)
    if not loops or not theirs:
        return
    loop, at = rng.choice(loops), rng.randrange(len(loops))
    factors = rng.choice([[None, 2], [None, 3], [None, 4], [2, None], [None, 2, 2], [3, None, 2]])
    some = rng.sample(loops, rng.randint(1, len(loops)))
    scope, unit = rng.choice(["local", "global"]), rng.random() < 0.3
    steps = [
        (4, lambda: sch.split(loop, factors, tail=rng.choice(["guard", "shorten", "pad"]))),
        (2, lambda: sch.fuse(*loops[at : at + rng.choice([2, 3])])),
        (2, lambda: sch.flatten(*loops[at : at + 2])),
        (4, lambda: sch.merge(loops[at], theirs[min(at, len(theirs) - 1)])),
        (4, lambda: sch.reorder(*some)),
        (1, lambda: sch.unroll(loop)),
        (2, lambda: sch.peel(loop)),
        (0.3, lambda: sch.work_on(sch.specialize(loop, at_most=4))),
        (1, lambda: sch.work_on(sch.split_off(loop, multiple_of=3, at_most=rng.randint(1, 2)))),
        (1, lambda: sch.vectorize(loops[-1])),
        (1, lambda: sch.parallel(loop)),
        (1, lambda: sch.compute_inline(block)),
        (1, lambda: sch.reverse_compute_inline(block)),
        (8, lambda: sch.compute_at(block, rng.choice(theirs), unit)),
        (8, lambda: sch.reverse_compute_at(block, rng.choice(theirs), unit)),
        (1, lambda: sch.cache_read(block, rng.randrange(2), scope)),
        (2, lambda: sch.cache_read(block, rng.randrange(2), scope, pack=some)),
        (1, lambda: sch.cache_write(block, 0, scope)),
        (1, lambda: sch.set_scope(block, 0, "local")),
        (1, lambda: sch.permute_buffer(block, rng.choice([[1, 0], [2, 0, 1]]))),
        (2, lambda: sch.decompose_reduction(block, loop)),
        (3, lambda: sch.rfactor(loop, rng.choice([0, -1]))),
    ]
    if wide:
        rank, tail = rng.randint(2, 3), rng.choice(["guard", "shorten", "pad"])
        steps += [
            (3, lambda: sch.split(loop, [None, rng.choice([1, 5, 8, 16])], tail=tail)),
            (3, lambda: sch.vectorize(loop)),
            (1, lambda: sch.parallel(loops[0])),
            (2, lambda: [sch.parallel(loops[0]), sch.parallel_in_parts(loops[min(1, at)])]),
            (2, lambda: sch.compute_inline(block)),
            (2, lambda: sch.reverse_compute_inline(block)),
            (3, lambda: sch.vectorize_reduction(loops[-1], rng.choice([2, 4, 8]))),
            (0.5, lambda: sch.prefetch(block, rng.choice([1, 4]))),
            (0.5, lambda: sch.work_on(sch.specialize(*some, at_most=rng.choice([1, 3, 8])))),
            (
                1,
                lambda: sch.work_on(sch.specialize(loop, at_most=9, multiple_of=rng.randint(2, 4))),
            ),
            (1, lambda: sch.cache_read(block, 0, scope, consumer_blocks=[other])),
            (1, lambda: sch.permute_buffer(block, rng.sample(range(rank), rank))),
        ]
    weights, calls = zip(*steps, strict=True)
    rng.choices(calls, weights)[0]()


def random_schedule(module, rng, attempts=40):
    sch = ex.Schedule(module)
    for _ in range(attempts):
        with contextlib.suppress(ex.ScheduleError):
            random_step(sch, rng)
    return sch


def loop_kinds(module, name="main"):
    """The kind of each loop of a kernel, in source order."""
    return [s.kind for s in all_statements(module[name].body) if isinstance(s, For)]
