"""Times explorer beside its peers, and with `--write` puts the figures in docs/performance.md.

python -m benchmarks.peers softmax gelu --peers ort,torch --threads 1 --rounds 10
python -m benchmarks.peers matmul --sizes 0,128x384x1536 --peers numpy
"""

import argparse
import os
from contextlib import ExitStack

from threadpoolctl import threadpool_limits

from benchmarks.peers.frameworks import OURS, OURS_SYMBOLIC, PEERS
from benchmarks.peers.race import Runner, race
from benchmarks.peers.workloads import WORKLOADS, Case


def options():
    def listed(text):
        return [word for word in text.split(",") if word]

    parser = argparse.ArgumentParser(
        "python -m benchmarks.peers",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("workloads", nargs="*", help=", ".join(f"{w.name} ({w.axes})" for w in WORKLOADS.values()))
    add("--sizes", type=listed, help="0, 1 or 2 for a workload's own, or lengths such as 64x384")
    add("--peers", type=listed, default=PEERS, help=",".join(PEERS))
    add("--threads", type=listed, default=sorted({1, len(os.sched_getaffinity(0))}))
    add("--rounds", type=int, default=20)
    return parser.parse_args()


def cases(names, sizes):
    for name in names:
        own = WORKLOADS[name].sizes
        for size in sizes or map(str, range(len(own))):
            if size in ("0", "1", "2"):
                yield from (Case(name, lengths) for lengths in own[int(size) :][:1])
            else:
                yield Case(name, tuple(map(int, size.split("x"))))


def show(case, threads, times):
    best = {framework: min(samples) for framework, samples in times.items()}
    line = "  ".join(f"{framework} {seconds * 1e6:.1f}" for framework, seconds in best.items())
    if peers := [best[peer] for peer in PEERS if peer in best]:
        ratios = (min(peers) / best[ours] for ours in (OURS, OURS_SYMBOLIC))
        line += "  speed over the best: {:.2f}× fixed, {:.2f}× symbolic".format(*ratios)
    print(f"{case!s:28} threads {threads}  µs: {line}", flush=True)


def main():
    chosen = options()
    for threads in map(int, chosen.threads):
        with ExitStack() as stack:
            frameworks = [OURS, OURS_SYMBOLIC, *chosen.peers]
            runners = [stack.enter_context(Runner(name, threads)) for name in frameworks]
            for case in cases(chosen.workloads or WORKLOADS, chosen.sizes):
                show(case, threads, race(case, runners, chosen.rounds))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
