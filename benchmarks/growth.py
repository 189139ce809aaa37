"""How time and memory grow with the length of a program.

    python -m benchmarks.growth [chain fan ...] [--sizes 10000,100000] [--until STAGE]

Each program and size has a process to itself. Times are CPU time, with that of LLVM's processes,
and memory is the rise in the process's peak resident size. The result is checked against NumPy's.
"""

import argparse
import multiprocessing
import os
import resource

import numpy as np

import explorer as ex

V = 'R.Tensor(("n",), "float32")'


def module(lines, members=()):
    """A module whose `main` has these lines and returns `v`. Parsing leaves it unchecked."""
    main = ["@R.function", f'def main(x: {V}, c: R.Tensor((), "bool")):', " v = x"]
    main += [*(f" {line}" for line in lines), " return v"]
    return "\n ".join(["@I.ir_module(check_well_formed=False)\nclass M:", *members, *main])


def dataflow(lines):
    return ["with R.dataflow():", *(f" {line}" for line in lines), " R.output(v)"]


# Each of these gives a program of about `count` bindings, and what it multiplies `x` by.


def chain(count):
    """Each binding reads the one before it."""
    return module(dataflow(["v = R.add(v, x)"] * count)), count + 1


def fan(count):
    """A third of the bindings read one value, and one call gathers them all again."""
    lines = []
    for i in range(width := count // 3):
        lines += [f"k = R.const({i}, 'float32')", "y = R.multiply(x, k)", f"y{i} = R.negative(y)"]
    lines += [f"all = R.stack([{', '.join(f'y{i}' for i in range(width))}])", "v = R.min(all, 0)"]
    return module(dataflow(lines)), 1 - width


def branches(count):
    """One `if` after another, with a binding on each side."""
    choice = ["if c:", " v = R.add(v, x)", "else:", " v = R.subtract(v, x)"]
    return module(choice * (count // 3)), count // 3 + 1


def functions(count):
    """Private functions of one binding each, which `main` calls in turn."""
    members = []
    for i in range(count // 2):
        members += ["@R.function(private=True)", f"def f{i}(a: {V}, b: {V}) -> {V}:"]
        members += [" return R.add(a, b)"]
    return module((f"v = M.f{i}(v, x)" for i in range(count // 2)), members), count // 2 + 1


PROGRAMS = {make.__name__: make for make in (chain, fan, branches, functions)}
ARGUMENTS = np.arange(3, dtype="float32"), np.array(True)


def stages(text, factor):
    """Takes the program through each stage in turn, and yields the name of each as it ends."""

    def check(result):
        np.testing.assert_array_equal(result, ARGUMENTS[0] * factor)

    def apply(passes):
        nonlocal program
        for transform in passes:
            program = transform(program)

    pipeline = ex.passes.default_pipeline()
    lowering = [transform.name for transform in pipeline].index("LegalizeOps")

    program = ex.parse(text)
    yield "parse"
    assert ex.analysis.well_formed(program)
    yield "check"
    ex.shapes.Analysis(program).infer_all()
    yield "shapes"
    program.script()
    yield "print"
    check(ex.interpret(program, *ARGUMENTS))
    yield "interpret"
    apply(pipeline[:lowering])
    yield "graph passes"
    apply(pipeline[lowering:])
    yield "loop passes"
    check(ex.compile(program, threads=1, passes=[])["main"](*ARGUMENTS))
    yield "compile"


def measure(name, count, until):
    """The seconds of each stage up to `until`, and the megabytes that all of them took."""

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    def spent():
        return sum(os.times()[:4])

    for stage in stages(*PROGRAMS[name](12)):  # imports and caches are not the program's cost
        if stage == until:
            break
    figures, before, work = {}, peak(), stages(*PROGRAMS[name](count))
    start = spent()
    for stage in work:
        figures[f"{stage}, s"], start = spent() - start, spent()
        if stage == until:
            break
    return {**figures, "memory, MB": peak() - before}


def main():
    options = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    options.add_argument("programs", nargs="*", default=[*PROGRAMS])
    options.add_argument("--sizes", default="10000,100000")
    options.add_argument("--until", default="compile", metavar="STAGE")
    args = options.parse_args()

    is_first = True
    for name in args.programs:
        for count in map(int, args.sizes.split(",")):
            with multiprocessing.get_context("spawn").Pool(1) as process:
                figures = process.apply(measure, (name, count, args.until))
            if is_first:
                columns = ["Program", "Bindings", *map(str.capitalize, figures)]
                print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|".replace("mb", "MB"))
            is_first = False
            cells = [f"{value:.{0 if 'MB' in key else 2}f}" for key, value in figures.items()]
            print(f"| {name} | {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
