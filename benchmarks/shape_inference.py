"""Shape inference takes linear time: ten times the bindings, at most thirteen times as long.

python benchmarks/shape_inference.py
"""

import gc
import sys
import time
from collections.abc import Callable

import explorer as ex

SMALL, LARGE, LIMIT = 1_000, 10_000, 13.0

Program = tuple[dict[str, str], list[str]]  # the shape of each parameter, and the statements


def chain(count: int) -> Program:
    """A network with two symbols, where most calls repeat an earlier one's shapes."""
    steps = ("R.matmul(x, w)", "R.add(x, b)", "R.nn.relu(x)", "R.nn.softmax(x)")
    params = {"x": '("n", "d")', "w": '("d", "d")', "b": '("d",)'}
    return params, [f"x = {steps[i % 4]}" for i in range(count)]


def growing(count: int) -> Program:
    """Every shape is new, so the cache never helps."""
    return {"x": '("n", 4)', "p": '("m", 4)'}, ["x = R.concat([x, p])"] * count


def equalities(count: int) -> Program:
    """A symbol for each binding, equated in the order that makes the longest chains."""
    params = {f"w{i}": f'("k{i}", "k{i}")' for i in range(count + 1)}
    return params, [f"x = R.matmul(w{i}, w{i + 1})" for i in reversed(range(count))]


def broadcasts(count: int) -> Program:
    """A symbol for each binding, all broadcast into one size."""
    params = {"x": '("n",)', **{f"p{i}": f'("n{i}",)' for i in range(count)}}
    return params, [f"x = R.add(x, p{i})" for i in range(count)]


def fan(count: int) -> Program:
    """One symbol is related to all the others."""
    params = {"hub": '("n",)', **{f"p{i}": f'("n{i}",)' for i in range(count)}}
    return params, [f"x = R.add(hub, p{i})" for i in range(count)]


def data_dependent(count: int) -> Program:
    """Each size is bounded by the one before."""
    return {"x": '("n",)'}, ["x = R.unique(x)"] * count


def branches(count: int) -> Program:
    """Each branch learns a fact and forgets it."""
    choice = ["if c:", "    x = R.matmul(x, w)", "else:", "    x = R.exp(x)"]
    return {"x": '("n", "d")', "w": '("k", "d")'}, choice * (count // 3)


def parsed(program: Program) -> ex.Module:
    shapes, statements = program
    params = ", ".join(f'{name}: R.Tensor({shape}, "float32")' for name, shape in shapes.items())
    head = f'@R.function\ndef main(c: R.Tensor((), "bool"), {params}):'
    return ex.parse("\n    ".join([head, *statements, "return x"]))


def seconds(module: ex.Module, analyses: int) -> float:
    """Processor time for one analysis. The collector is off, as in `timeit`."""
    gc.collect()
    gc.disable()
    start = time.process_time()
    for _ in range(analyses):
        ex.shapes.Analysis(module).infer_all()
    elapsed = time.process_time() - start
    gc.enable()
    return elapsed / analyses


def main() -> int:
    shapes: list[Callable[[int], Program]]
    shapes = [chain, growing, equalities, broadcasts, fan, data_dependent, branches]
    print(f"{'program':16}{SMALL:>10,}{LARGE:>10,}{'ratio':>8}")
    worst = 0.0
    for make in (make for make in shapes if make.__name__ in sys.argv[1:] or not sys.argv[1:]):
        small, large = parsed(make(SMALL)), parsed(make(LARGE))
        # Equal stretches of work, in turn, so that a busy machine slows both alike.
        rounds = [(seconds(small, LARGE // SMALL), seconds(large, 1)) for _ in range(2)]
        short, long = map(min, zip(*rounds, strict=True))
        worst = max(worst, long / short)
        print(f"{make.__name__:16}{short:>9.2f}s{long:>9.2f}s{long / short:>8.1f}", flush=True)
    print(f"The worst ratio is {worst:.1f}; the limit is {LIMIT:.0f}.")
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
