"""python -m tests.hunt --seeds 0:1000"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

from tests.hunt.hunter import Hunter, report
from tests.hunt.trial import SHARE_FOR_TVM, random_trial
from tests.hunt.worker import Worker

_BATCH = 100  # seeds for each line of the log


def main():
    parser = argparse.ArgumentParser("python -m tests.hunt", description="Hunt for wrong code.")
    parser.add_argument("--seeds", default="0:1000", help="a range A:B, or a list A,B,C")
    parser.add_argument("--shrink", type=int, default=1500, help="attempts for each finding")
    parser.add_argument("--tvm", type=float, default=SHARE_FOR_TVM, help="the share that TVM runs")
    parser.add_argument("--log", type=Path, help="append counts here, and skip the seeds it has")
    parser.add_argument("--label", default="", help="goes in the log; a commit, for example")
    options = parser.parse_args()
    if ":" in options.seeds:
        seeds = range(*map(int, options.seeds.split(":")))
    else:
        seeds = [*map(int, options.seeds.split(","))]

    is_resumed = options.log and options.log.exists()
    batches = [*map(json.loads, options.log.read_text().splitlines())] if is_resumed else []
    done = {seed for batch in batches for seed in batch["seeds"]}
    seeds, worker = [seed for seed in seeds if seed not in done], Worker()
    try:
        for start in range(0, len(seeds), _BATCH):
            batches.append(run(seeds[start : start + _BATCH], Hunter(worker), options))
            if options.log:
                with options.log.open("a") as log:
                    print(json.dumps(batches[-1]), file=log)
    finally:
        worker.close()

    for name, count in sorted(sum((Counter(b["counts"]) for b in batches), Counter()).items()):
        print(f"{count:9,} {name}")
    failing = [seed for batch in batches for seed in batch["failing"]]
    print(f"Failing seeds: {', '.join(map(str, failing)) or 'none'}")
    return bool(failing)


def run(seeds, hunter, options):
    failing = []
    for seed in seeds:
        if finding := hunter.hunt(seed, options.tvm):
            failing.append(seed)
            trial = random_trial(seed)
            if options.shrink:
                trial, finding = hunter.shrunk(trial, finding, options.shrink)
            print(f"==== Seed {seed}, {report(trial, finding)}\n", flush=True)
    return {"label": options.label, "seeds": seeds, "failing": failing, "counts": hunter.counts}


if __name__ == "__main__":
    sys.exit(main())
