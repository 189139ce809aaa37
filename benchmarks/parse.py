"""The front end on a long chain of bindings, beside TVM: parse, CSE, DCE and print.

Times are CPU time, with the garbage collector on. Each is the best of several interleaved rounds.
"""

import gc
import time

import tvm
from tvm import relax

import explorer as ex

CALLS = ("R.add(v{0}, x)", "R.nn.relu(v{0})", "R.matmul(v{0}, w)", "R.multiply(v{0}, v{0})")


def program(bindings, annotated=False):
    """Of each ten bindings, one repeats an earlier one and one is dead."""
    annotation = ': R.Tensor((n, 128), dtype="float32")' if annotated else ""
    lines = ["v0 = x"]
    for i in range(last := bindings * 8 // 10):
        call = CALLS[i % 4].format(i)
        if i % 8 == 0:
            lines += [f"first{i}{annotation} = {call}", f"dead{i}{annotation} = R.exp(first{i})"]
        lines.append(f"v{i + 1}{annotation} = {call}")
    body = "\n        ".join((*lines, f"R.output(v{last})"))
    return f"""
n = TypeVar("n")
@R.function
def main(x: R.Tensor((n, 128), "float32"), w: R.Tensor((128, 128), "float32")):
    with R.dataflow():
        {body}
    return v{last}
"""


def with_explorer(text):
    module = ex.passes.EliminateCommonSubexpr()(ex.parse(text))
    return ex.passes.DeadCodeElimination()(module).script()


def with_tvm(text):
    module = tvm.IRModule({"main": tvm.script.from_source(text)})
    module = relax.transform.EliminateCommonSubexpr()(module)
    return relax.transform.DeadCodeElimination()(module).script()


def seconds(work, text):
    gc.collect()  # so that nobody pays for the other's garbage
    start = time.process_time()
    work(text)
    return time.process_time() - start


def best_times(jobs, rounds):
    times = [[seconds(*job) for job in jobs] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def speed_rows(rounds=5):
    """For 1,000 bindings: whether their types are written, our seconds, and TVM's."""
    rows = []
    for annotated in (False, True):
        text = program(1000, annotated)
        kept = [len(ex.parse(work(text))["main"].bindings) for work in (with_explorer, with_tvm)]
        assert kept[0] == kept[1] < 1000, kept
        rows.append((annotated, *best_times([(with_explorer, text), (with_tvm, text)], rounds)))
    return rows


def growth_row(rounds=5):
    """Our seconds for 1,000 bindings, and for 10,000."""
    return best_times([(with_explorer, program(count)) for count in (1000, 10_000)], rounds)


def main():
    print("| types written | explorer, ms | TVM, ms | speed over TVM |\n|---|---|---|---|")
    for annotated, ours, theirs in speed_rows():
        written = "yes" if annotated else "no"
        print(f"| {written} | {ours * 1000:.0f} | {theirs * 1000:.0f} | {theirs / ours:.1f}× |")
    small, large = growth_row()
    print(f"\n10,000 bindings take {large * 1000:.0f} ms, {large / small:.1f}× the time of 1,000.")


if __name__ == "__main__":
    main()
