"""Times explorer beside its peers, and with `--write` puts the figures in docs/performance.md.

python -m benchmarks.peers softmax gelu --peers ort,torch --threads 1 --rounds 10
python -m benchmarks.peers matmul --sizes 0,128x384x1536 --peers numpy
    python -m benchmarks.peers latency call
"""

import argparse
import math
import os
from contextlib import ExitStack

from threadpoolctl import threadpool_limits

from benchmarks.peers.frameworks import OURS, OURS_AGAIN, OURS_ALONE, OURS_SYMBOLIC, PEERS
from benchmarks.peers.measures import MEASURES
from benchmarks.peers.race import Runner, prepare, race
from benchmarks.peers.workloads import MAIN, WORKLOADS, Case


def options():
    def listed(text):
        return [word for word in text.split(",") if word]

    parser = argparse.ArgumentParser(
        "python -m benchmarks.peers",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    workloads = [f"{workload.name} ({workload.axes})" for workload in WORKLOADS.values()]
    add("names", nargs="*", help=f"all by default: {', '.join([*workloads, *MEASURES])}")
    add("--sizes", type=listed, help="0, 1 or 2 for a workload's own, or lengths such as 64x384")
    add("--peers", type=listed, default=PEERS, help=",".join(PEERS))
    add("--threads", type=listed, default=sorted({1, len(os.sched_getaffinity(0))}))
    add("--rounds", type=int, default=4, help="in each sweep")
    add("--own-rounds", type=int, default=20, help="in each sweep, of explorer against itself")
    add("--sweeps", type=int, default=15, help="how often to go through all the cases")
    add("--write", action="store_true", help="run everything, and rewrite the page")
    chosen = parser.parse_args()
    if unknown := {*chosen.names} - {*WORKLOADS, *MEASURES} or {*chosen.peers} - {*PEERS}:
        parser.error(f"there is no {', '.join(sorted(unknown))}")
    chosen.threads = sorted(map(int, chosen.threads))
    if min(chosen.rounds, chosen.own_rounds, chosen.sweeps) < 1:
        parser.error("there must be at least one round and one sweep")
    if chosen.write and (
        chosen.names or chosen.sizes or chosen.peers != PEERS or chosen.threads[0] != 1
    ):
        parser.error("--write needs every workload, size and peer, and a run on one thread")
    return chosen


def cases(names, sizes):
    for name in names:
        own = WORKLOADS[name].sizes
        for size in sizes or map(str, range(len(own))):
            if size in ("0", "1", "2"):
                yield from (Case(name, lengths) for lengths in own[int(size) :][:1])
            else:
                yield Case(name, tuple(map(int, size.split("x"))))


def show(case, threads, best, own):
    line = "  ".join(f"{framework} {seconds * 1e6:.1f}" for framework, seconds in best.items())
    if peers := [best[peer] for peer in PEERS if peer in best]:
        ratios = (min(peers) / best[ours] for ours in (OURS, OURS_SYMBOLIC))
        line += "  speed over the best: {:.2f}× fixed, {:.2f}× symbolic".format(*ratios)
    if others := [name for name in own if name != OURS]:
        ratios = (f"{name} {min(own[OURS]) / min(own[name]):.2f}×" for name in others)
        line += f"  speed over fixed: {', '.join(ratios)}"
    print(f"{case!s:28} threads {threads}  µs: {line}", flush=True)


def time_workloads(names, threads, chosen):
    """For each case: the best time of each framework, and every time of explorer against itself.

    Those have more rounds, since they must settle smaller differences. They are kept apart, since
    more rounds would flatter explorer beside its peers.
    """
    bests, owns = {}, {}
    with ExitStack() as stack:

        def start(*frameworks):
            return [stack.enter_context(Runner(name, threads)) for name in frameworks]

        ours, peers = start(OURS, OURS_SYMBOLIC), start(*chosen.peers)
        twins = start(OURS_AGAIN, *[OURS_ALONE] * (threads > 1))
        # A shared machine can be slow for many seconds, so each case is visited at many times.
        for case in [*cases(names, chosen.sizes)] * chosen.sweeps:
            # The page compares the further products with OpenBLAS alone.
            is_further = chosen.write and case.workload not in MAIN
            rivals, own_rivals = (peers[:1], []) if is_further else (peers, twins)
            prepare(case, ours + rivals + own_rivals)
            best, own = bests.setdefault(case, {}), owns.setdefault(case, {})
            for framework, samples in race(ours + rivals, chosen.rounds).items():
                best[framework] = min(best.get(framework, math.inf), *samples)
            if own_rivals:
                times = race(ours + own_rivals, chosen.own_rounds)
                shared = min(map(len, times.values()))  # a slow one sits out the last rounds
                for framework, samples in times.items():
                    own.setdefault(framework, []).extend(samples[:shared])
            show(case, threads, best, own)
    return bests, owns


def main():
    chosen = options()
    names = chosen.names or [*WORKLOADS, *MEASURES]
    times, own_times, rows = {}, {}, []
    if workloads := [name for name in names if name in WORKLOADS]:
        for threads in chosen.threads:
            times[threads], own_times[threads] = time_workloads(workloads, threads, chosen)
    for name in filter(MEASURES.__contains__, names):
        for row in MEASURES[name]():
            print(f"{row.measure}: {row.figure} (target: {row.target})", flush=True)
            rows.append(row)
    if chosen.write:
        # These import explorer, which the processes that time its import must not find loaded.
        from benchmarks.peers import floors, report

        for threads, found in times.items():
            for case, best in found.items():
                best["floor"] = floors.floor_of(case, threads)
        report.write(times, own_times, rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
