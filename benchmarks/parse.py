"""Parsing a chain of bindings, beside `tvm.script.from_source`. Both check what they have read."""

import time

import tvm

import explorer as ex

CALLS = ("R.add(v{0}, x)", "R.nn.relu(v{0})", "R.matmul(v{0}, w)", "R.multiply(v{0}, v{0})")
ROUNDS = 5


def program(bindings, annotated):
    annotation = ': R.Tensor((n, 128), dtype="float32")' if annotated else ""
    lines = (f"v{i + 1}{annotation} = {CALLS[i % 4].format(i)}" for i in range(bindings))
    body = "\n        ".join(("v0 = x", *lines, f"R.output(v{bindings})"))
    return f"""
n = TypeVar("n")
@R.function
def main(x: R.Tensor((n, 128), "float32"), w: R.Tensor((128, 128), "float32")):
    with R.dataflow():
        {body}
    return v{bindings}
"""


def seconds(parse, text):
    start = time.process_time()
    parse(text)
    return time.process_time() - start


def main():
    print("| bindings | types written | explorer, ms | TVM, ms | speed over TVM |")
    print("|---|---|---|---|---|")
    for bindings, annotated in ((100, False), (1000, False), (1000, True)):
        text, parsers = program(bindings, annotated), (ex.parse, tvm.script.from_source)
        rounds = [[seconds(parse, text) for parse in parsers] for _ in range(ROUNDS)]
        ours, theirs = (min(times) * 1000 for times in zip(*rounds, strict=True))
        written = "yes" if annotated else "no"
        print(f"| {bindings} | {written} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.1f}× |")


if __name__ == "__main__":
    main()
