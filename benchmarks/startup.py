"""What importing costs, beside TVM: CPU time in a fresh interpreter, the best of several rounds."""

import json
import os
import subprocess
import sys
import tempfile

IMPORTS = (
    ("import explorer", "import tvm"),
    ("from explorer.script import ir, relax, tir", "from tvm.script import ir, relax, tirx"),
)
HEAVY = ("llvmlite", "anywidget", "ipywidgets", "IPython")
PROBE = """
import json, sys, time
sys.modules["torch"] = None  # TVM imports PyTorch if it is installed, which would flatter us
start = time.thread_time()
{statement}
print(json.dumps([time.thread_time() - start, [name for name in {heavy} if name in sys.modules]]))
"""


def measure(statement, cache):
    """The seconds that the statement takes, and which of the heavy packages it loads."""
    code = PROBE.format(statement=statement, heavy=HEAVY)
    env = {**os.environ, "PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=env, text=True))


def rows(rounds=5):
    """For each import: the statement, our seconds, TVM's, and the heavy packages that we load."""
    found = []
    with tempfile.TemporaryDirectory() as cache:  # the first round fills it with bytecode for both
        for pair in IMPORTS:
            times = [[measure(statement, cache) for statement in pair] for _ in range(1 + rounds)]
            (ours, loaded), (theirs, _) = map(min, zip(*times[1:], strict=True))
            found.append((pair[0], ours, theirs, loaded))
    return found


def main():
    print("| statement | explorer, ms | TVM, ms | share of TVM's time | loads |")
    print("|---|---|---|---|---|")
    for statement, ours, theirs, loaded in rows():
        times = f"{ours * 1000:.0f} | {theirs * 1000:.0f} | {ours / theirs:.2f}"
        print(f"| `{statement}` | {times} | {', '.join(loaded) or 'neither LLVM nor Jupyter'} |")


if __name__ == "__main__":
    main()
