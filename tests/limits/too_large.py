"""Programs that are past a limit, and a way to try them where they can do no harm.

`python -m tests.limits.too_large [word]` tries each in a child with a cap on its memory, and
prints a line of JSON for it.
"""

import gc
import json
import os
import resource
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial, reduce
from pathlib import Path

import numpy as np
import onnx

import explorer as ex
from explorer import te
from explorer.ir.limits import NESTING
from explorer.script import limits
from explorer.script.ir_builder import IRBuilder
from explorer.script.ir_builder import relax as R
from explorer.script.ir_builder import tir as T
from tests.language.corpus import expand

MEMORY_CAP = 2**29  # bytes, beyond what the imports take
CPU_CAP = 5  # seconds


def function(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    header = '@R.function\ndef main(c: B, x: F, s: R.Shape(["a", "b", "d", "e"])):\n'
    return "import math, numpy as np\n" + expand(header) + expand(body) + "    return x\n"


def kernel(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return f'@T.prim_func\ndef main(A: T.Buffer((4,), "int32"), k: T.int32):\n{body}'


def nested_ifs(depth):
    lines = ["x = R.exp(x)"]
    for _ in range(depth):
        lines = ["if c:", *(f" {line}" for line in lines), "else:", " x = x"]
    return function(*lines)


def calls(count, body, private=True):
    """Functions of which each has `body`, where `f` is the one before it."""
    lines = ["@I.ir_module", "class M:", " @R.function", " def f0(x: F) -> F:", "  return R.exp(x)"]
    for i in range(1, count + 1):
        name = f"f{i}" if i < count else "main"
        lines += [f" @R.function(private={private and i < count})", f" def {name}(x: F) -> F:"]
        lines += [f"  return {body.replace('f', f'M.f{i - 1}')}"]
    return expand("\n".join(lines))


LONG = "big = [1] * 500_000"

TEXTS = {
    # Numbers
    "power": function("y = 2 ** 10 ** 9"),
    "tower": function("y = 9 ** 9 ** 9"),
    "shift": function("y = 1 << 10 ** 12"),
    "squaring": "k = 3\n" + "k = k * k\n" * 60 + function("y = k"),
    "squaring in place": "k = 3\n" + "k *= k\n" * 60 + function("y = k"),
    "long decimal": function("y = " + "9" * 100_000),
    "long division": function(f"y = 0x{'f' * 1_500_000} // 0x{'e' * 750_000}"),
    "long digits": function("y = int('f' * 10 ** 6, 16) // int('e' * 500_000, 16)"),
    "array of long integers": function("y = np.array([2 ** 100]) ** 10 ** 9"),
    "product": function("y = math.prod([2 ** 60] * 100_000)"),
    # Strings and lists
    "repeat": function("y = [0] * 10 ** 10"),
    "repeat of repeats": function("y = R.const([[[0] * 9999] * 9999] * 9999)"),
    "repeat of ranges": function("y = R.const([range(10 ** 6)] * 9999)"),
    "repeat of strings": function("y = str(['a' * 10 ** 5] * 10 ** 5)"),
    "repeat of integers": function("y = str([10 ** 1000] * 10 ** 6)"),
    "repeat of arrays": function("y = R.const([np.zeros(10 ** 6)] * 9999)"),
    "string": function("y = 'a' * 10 ** 12"),
    "bytes": function("y = b'a' * 10 ** 12"),
    "format": function("y = f'{1:10000000000}'"),
    "percent": function("y = '%10000000000d' % 1"),
    "doubled string": function("y = 'a'", *["y = y + y"] * 60),
    "doubled f-string": function("y = 'a'", *["y = f'{y}{y}'"] * 60),
    "doubled escapes": function("y = '\\\\'", *["y = str([y])"] * 60),
    "doubled list": function("y = [0]", *["y = [y, y]"] * 60),
    "doubled keys": function("y = I.meta_var((0,))", *["y = I.meta_var((y, y))"] * 60),
    "doubled dictionary": function("y = {}", *["y = {'a': y, 'b': y}"] * 60),
    "doubled wrappers": function("y = [0]", *["y = [I.meta_var(y), I.meta_var(y)]"] * 60, "str(y)"),
    "starred list": function("y = [0]", *["y = [*y, *y]"] * 60),
    "range": function("y = list(range(10 ** 12))"),
    "long name of a dtype": function("y = R.dtype('float32' * 100_000)"),
    # Work that is done again and again
    "comprehension": function("y = [0 for i in range(9999) for j in range(9999) if j < 0]"),
    "just too long a table": function("y = [[i <= j for j in range(450)] for i in range(450)]"),
    "pairs": function(*["y = I.meta_var(len(enumerate(range(600_000))))"] * 2),
    "comprehension of calls": function("y = [[R.exp(x) for i in range(999)] for j in range(999)]"),
    "comprehension of sizes": function("y = [[a * i + b for i in range(999)] for j in range(999)]"),
    "searches": function(LONG, "y = [i in big for i in range(2, 9999)]"),
    "searches of a part": function(LONG, "z = [big]", "y = [max(z[0]) for i in range(9999)]"),
    "sums": function(LONG, *["y = I.meta_var(sum(big))"] * 2000),
    "sum of sizes": function("y = [sum([a] * 10 ** 6) for i in range(9)]"),
    "constants in base 64": function(f"y = [R.const(b64='{'A' * 10**6}') for i in range(9999)]"),
    "constants": function("z = np.ones(10 ** 6)", *["y = R.const(z)"] * 2000),
    "lists around the program": "z = [0] * 10 ** 6\n" * 2000 + function("y = R.const(z)"),
    # Arrays
    "array": function("y = R.const(np.zeros((10 ** 6, 10 ** 6)))"),
    "broadcast": function("y = np.ones((10 ** 4, 1)) + [0] * 10 ** 5"),
    "array of strings": function("y = R.const(['a' * 10 ** 4] + [0] * 10 ** 5)"),
    "matrix product": function("z = np.ones((1000, 1000), 'int64')", *["z = z @ z"] * 60),
    # Types and expressions
    "doubled tuple type": function(*["x = (x, x)"] * 60),
    "doubled annotation": function("t = F", *["t = R.Tuple(t, t)"] * 60),
    "doubled function type": function("t = F", *["t = R.Callable([t], t)"] * 60),
    "deep tuple type": function(*["x = (x,)"] * 2000),
    "wide tuple": function("y = (x,) * 10 ** 6"),
    "doubled scalar": function("y = I.meta_var(a < b)", *["y = I.meta_var(y and y)"] * 60),
    "doubled call": function("y = I.meta_var(x)", *["y = I.meta_var(y + y)"] * 60, "z = y"),
    "doubled element": kernel("y = T.meta_var(k)", *["y = T.meta_var(y * y)"] * 60),
    "repeated element": kernel(
        "y = T.meta_var(k)", *["y = T.meta_var(y * y)"] * 13, *["A[0] = y"] * 2000
    ),
    "nested magnitudes": kernel("A[0] = " + "T.abs(" * 60 + "k" + ")" * 60),
    "nested comparisons": kernel("assert " + "(0 < " * 60 + "k" + " < 2)" * 60),
    "nested ceilings": kernel("A[0] = " + "T.ceildiv(k, " * 60 + "k" + ")" * 60),
    "many conditions": kernel("assert T.all(*[k > 0] * 5000)"),
    "many loops": kernel("for i in T.grid(*[2] * 5000): A[0] = 1"),
    "many attributes": kernel(*["T.attr(0, 'a', 1)"] * 2000, "A[0] = 1"),
    "many keys": kernel("T.attr({" + "".join(f"'a{i}': 1, " for i in range(2000)) + "})"),
    "many blocks": kernel("with " + ", ".join(["T.sblock('a')"] * 2000) + ": A[0] = 1"),
    "macro": "@T.macro\ndef m(A):\n    m(A)\n    m(A)\n" + kernel("m(A)"),
    # Sizes
    "polynomial": function("y = R.shape([" + " * ".join(["(a + b + d + e + 1)"] * 60) + "])"),
    "quoted polynomial": function("y = R.shape(['" + "*".join(["(a+b+d+e+1)"] * 60) + "'])"),
    "huge size": function("y = R.shape([2 ** 70])"),
    "squared size": function(
        "x = R.ones((3,), 'int8')", *["x = R.flatten(x * R.expand_dims(x, 1))"] * 60
    ),
    "huge factor": function("y = R.flatten(R.ones((2 ** 62, a, 8), 'int8'))"),
    "rank": function("y = R.match_cast(x, R.Tensor(ndim=10 ** 9))"),
    "growing rank": function(*["x = R.expand_dims(x, 0)"] * 2000),
    "doubled rank": function("x = R.astype(x, 'int64')", *["x = R.take(x, x, axis=0)"] * 3,
        "x = R.reshape(R.sum(x), (1, 1))", *["x = R.take(x, x, axis=0)"] * 60),
    "rank of a buffer": kernel("y = T.alloc_buffer([1] * 5000, strides=[1] * 5000)"),
    "pieces": function("y = R.split(R.ones((10 ** 9,), 'int8'), 10 ** 9)"),
    # Nesting, some of it too deep for Python's own parser
    "long sum": function("y = " + " + ".join(["x"] * 500)),
    "longer sum": function("y = " + " + ".join(["x"] * 100_000)),
    "brackets": function("y = " + "(" * 5000 + "x" + ")" * 5000),
    "unfinished brackets": function("y = " + "{(" * 40 + "x x"),
    "minus signs": function("y = " + "-" * 50_000 + "x"),
    "lambdas": function("y = " + "lambda: " * 5000 + "x"),
    "attributes": function("y = R" + ".nn" * 900),
    "generators": function("y = [0 " + "for i in [0] " * 2000 + "]"),
    "branches": nested_ifs(NESTING + 1),
    "elifs": function("if c: y = x", *["elif c: y = x"] * 500, "else: y = x"),
    "elifs of a kernel": kernel("if k: A[0] = 1", *["elif k: A[0] = 1"] * 1500),
    "indentation": "".join(" " * i + "if 1:\n" for i in range(500)),
}  # fmt: skip


def long_text():
    ex.parse("#" * (limits.SOURCE_CHARACTERS + 1))


def long_file(name):
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, name)).open("wb") as file:
            file.write(b'b64="')
            file.truncate(2**32)  # it takes no room on the disk
        ex.load(path)


def imported(graph, sparse=None):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> test {graph}')
    if sparse:
        parts = (onnx.numpy_helper.from_array(np.ones(1, x), "w") for x in ("float32", "int64"))
        model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, sparse))
    ex.from_onnx(model)


def without_a_recursion_limit():
    sys.setrecursionlimit(10**8)
    ex.parse(function("y = " + "+".join(["x"] * 200_000)))


def exponential_inlining():
    ex.passes.InlinePrivateFunctions()(ex.parse(calls(60, "f(f(x))")))


def endless_recursion():
    text = expand("@R.function\ndef main(x: F) -> F:\n    return main(x)")
    ex.interpret(ex.parse(text), np.ones(4, "float32"))


def repeated(step, count, start):
    return reduce(lambda value, _: step(value), range(count), start)


def with_block_builder(make):
    builder, x = ex.BlockBuilder(), ex.Var("x", R.Tensor(("n",), "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(make(builder.emit, x))
    builder.get().script()


def with_frames(make):
    with IRBuilder() as builder, R.function():
        R.func_ret_value(make(R.emit, R.arg("x", R.Tensor(("n",), "float32"))))
    builder.get().script()


def nested_branches(emit, x):
    with ExitStack() as opened:
        for _ in range(2000):
            opened.enter_context(R.If(R.const(True)))
            opened.enter_context(R.Then())
        sys.exit("accepted")


def cast(grow, count):
    return lambda emit, x: emit(
        R.match_cast(emit(R.call_pure_packed("f", x)), repeated(grow, count, x.type))
    )


GRAPHS = {
    "doubled tuple type": lambda emit, x: repeated(lambda t: emit((t, t)), 60, x),
    "doubled tuple": lambda emit, x: emit(repeated(lambda t: (t, t), 60, x)),
    "doubled R.tuple": lambda emit, x: emit(repeated(lambda t: R.tuple(t, t), 60, x)),
    "doubled result": lambda emit, x: repeated(lambda t: R.tuple(t, t), 60, x),
    "deep tuple type": lambda emit, x: repeated(lambda t: emit((t,)), 2000, x),
    "deep tuple": lambda emit, x: emit(repeated(lambda t: (t,), 2000, x)),
    "doubled annotation": cast(lambda t: R.Tuple(t, t), 60),
    "deep annotation": cast(R.Tuple, 2000),
    "growing rank": lambda emit, x: repeated(lambda y: emit(R.expand_dims(y, 0)), 2000, x),
}


def in_a_kernel(make):
    with IRBuilder() as builder, T.prim_func():
        A = T.arg("A", T.Buffer((4,), "float32"))
        A[0] = make(A[0])
    builder.get().script()


def in_a_tensor_expression(make):
    A = te.placeholder((4,), "float32")
    te.create_prim_func([A, te.compute((4,), lambda i: make(A[i]))]).script()


ELEMENTS = {
    "doubled": partial(repeated, lambda y: y * y, 60),
    "deep": partial(repeated, lambda y: y * 2 + 1, 5000),
}


def nested_blocks():
    with IRBuilder() as builder, T.prim_func(), ExitStack() as opened:
        for _ in range(2000):
            opened.enter_context(T.sblock("a"))
    builder.get().script()


CASES = {
    **{name: partial(ex.parse, text) for name, text in TEXTS.items()},
    "long text": long_text,
    "sparse weights": partial(imported, "() => (float y) { y = Relu(w) }", sparse=[2**20, 2**20]),
    "rank of an input": partial(
        imported, f"(float[{'1, ' * 5000}1] x) => (float y) {{ y = Abs(x) }}"
    ),
    "rank from a model's input": partial(
        imported, "(int64[1000000000] s) => (float y) { y = ConstantOfShape(s) }"
    ),
    "squared shape arithmetic": partial(
        imported,
        "(float[1] x) => (float y) { s0 = Shape(x) "
        + " ".join(f"s{i + 1} = Concat <axis = 0> (s{i}, s{i})" for i in range(40))
        + " y = Reshape(x, s40) }",
    ),
    "long script": partial(long_file, "long.py"),
    "long model": partial(long_file, "long.onnx"),
    "without a recursion limit": without_a_recursion_limit,
    "exponential inlining": exponential_inlining,
    "endless recursion": endless_recursion,
    **{f"BlockBuilder, {name}": partial(with_block_builder, f) for name, f in GRAPHS.items()},
    **{f"IRBuilder, {name}": partial(with_frames, f) for name, f in GRAPHS.items()},
    "IRBuilder, nested branches": partial(with_frames, nested_branches),
    "IRBuilder, nested blocks": nested_blocks,
    **{f"IRBuilder, {name} element": partial(in_a_kernel, f) for name, f in ELEMENTS.items()},
    **{f"te, {name} element": partial(in_a_tensor_expression, f) for name, f in ELEMENTS.items()},
}


def try_capped(name):
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + MEMORY_CAP,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    start, outcome = time.process_time(), "accepted"
    try:
        CASES[name]()
    except ex.ExplorerError as error:
        causes = repeated(lambda chain: [*chain, chain[-1] and chain[-1].__context__], 9, [error])
        # Without the cap, that would have filled the machine. Python's parser says it of depth.
        is_luck = any(isinstance(c, MemoryError) for c in causes) and "Python" not in error.message
        outcome = "ran out of memory" if is_luck else f"refused: {error}"
    except BaseException as error:
        outcome = type(error).__name__
    print(json.dumps([name, round(time.process_time() - start, 2), outcome]), flush=True)


if __name__ == "__main__":
    imported("(float[1] x) => (float y) { y = Abs(x) }")  # the children share the imports
    ex.passes.InlinePrivateFunctions()(ex.parse(calls(2, "f(x)"))).script()
    gc.freeze()  # or a child would copy every page that it collects
    for case in (name for name in CASES if any(word in name for word in sys.argv[1:] or [""])):
        if os.fork() == 0:
            try_capped(case)
            os._exit(0)
        if status := os.wait()[1]:
            print(json.dumps([case, CPU_CAP, f"killed by signal {status & 127}"]), flush=True)
