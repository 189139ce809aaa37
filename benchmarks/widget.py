"""How long the explorer keeps you waiting, in JupyterLab and Chromium: python -m benchmarks.widget

Times are by the browser's clock, from the command or the click to the frame after the drawing.
Each is taken in a warm kernel, on a trace that has just been made.
"""

import random
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.support.lab import REPOSITORY, chromium, jupyter_lab

ROUNDS = 5
READING_MS = 400  # between one step and the next

SETUP = f"""
import gc, sys, time
sys.path.append({str(REPOSITORY)!r})
import explorer as ex
from explorer.views.graph.layout import remembered_layout
from tests.support.widget_programs import chain
network = {str(REPOSITORY / "assets" / "two_layer_network.py")!r}
short = [ex.passes.EliminateCommonSubexpr(), ex.passes.DeadCodeElimination()]
"""
LARGE = """start = time.perf_counter()
trace = ex.explore(large, {passes})
seconds = time.perf_counter() - start
trace"""

# Runs `act`, and waits for a widget for which `isReady` holds, and then for it to be painted.
TIMED = """async (act, isReady) => {
    const frame = () => new Promise(requestAnimationFrame);
    const start = performance.now();
    act();
    while (![...document.querySelectorAll(".xp[data-step]")].some(isReady)) await frame();
    await frame();
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - start;
}"""
OPEN = f"""() => {{
    const old = document.querySelector(".xp");
    const run = () => jupyterapp.commands.execute("notebook:run-cell");
    return ({TIMED})(run, (root) => root !== old && root.querySelector(".xp-graph"));
}}"""
STEP = f"""(stop) => ({TIMED})(
    () => document.querySelectorAll(".xp-stop")[stop].click(),
    (root) => root.dataset.step == stop)"""


def opening(lab, cell):
    """Milliseconds from running `cell` to its listing and graph."""
    model = "jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel"
    lab.page.evaluate(f"text => {model}.setSource(text)", cell)
    lab.evaluate("remembered_layout.cache_clear(); gc.collect()")  # as for a new program
    return lab.page.evaluate(OPEN)


def stepping(lab, order):
    """Milliseconds for each visit to a pass of a new trace, in the order that `order` gives."""
    opening(lab, "trace = ex.explore(network)\ntrace")
    times = []
    for stop in order(range(1, int(lab.evaluate("print(len(trace))")) + 1)):
        lab.page.wait_for_timeout(READING_MS)
        times.append(lab.page.evaluate(STEP, stop))
    return times


def report(name, values, unit, goal):
    """The goal is for the median."""
    middle, digits = median(values), 2 if unit == "×" else 0
    figures = f"median {middle:.{digits}f}{unit}, worst {max(values):.{digits}f}{unit}"
    print(f"{name:58} {figures:32} goal {goal}{unit}{'' if middle < goal else '  MISSED'}")
    return middle < goal


def small_program(lab):
    times = [opening(lab, "ex.explore(network)") for _ in range(ROUNDS + 1)][1:]
    yield report("MLP: first picture, with parsing and passes", times, " ms", 1000)
    yield report("MLP: next step", stepping(lab, list), " ms", 100)
    shuffled = stepping(lab, lambda stops: random.Random(0).sample(stops, len(stops)))
    yield report("MLP: any step", shuffled, " ms", 100)


def large_program(lab):
    for name, passes, rounds in (("CSE and DCE", "short", 3), ("the whole pipeline", "None", 1)):
        ratios = []
        for _ in range(rounds):
            lab.evaluate("large = ex.parse(chain(10_000))")
            whole = opening(lab, LARGE.format(passes=passes)) / 1000
            seconds = float(lab.evaluate("print(seconds)"))
            print(f"  passes {seconds:.2f} s, passes and first picture {whole:.2f} s")
            ratios.append(whole / seconds)
        yield report(f"10,000 bindings, {name}: opening over passes", ratios, "×", 3)


def main(names):
    parts = {"small": small_program, "large": large_program}
    with (
        TemporaryDirectory() as home,
        chromium() as browser,
        jupyter_lab(browser, Path(home)) as lab,
    ):
        lab.run("benchmark.ipynb", "pass")
        lab.evaluate(SETUP)
        opening(lab, "ex.explore(network)")
        goals_met = [met for name in names or parts for met in parts[name](lab)]
    return all(goals_met)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
