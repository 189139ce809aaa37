"""From times to the tables and the plot of docs/performance.md.

`times[threads][case][framework]` is the best time of a call, in seconds. "floor" is among them.
`own_times` is alike, but has a list of times: one for each round of explorer against itself.
"""

import platform
import re
from importlib.metadata import version
from operator import truediv
from pathlib import Path
from statistics import geometric_mean, median

from threadpoolctl import threadpool_info

from benchmarks.peers import floors
from benchmarks.peers.frameworks import OURS, OURS_AGAIN, OURS_ALONE, OURS_SYMBOLIC, PEERS
from benchmarks.peers.measures import Row
from benchmarks.peers.workloads import MAIN
from explorer.codegen.host import host

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
KINDS = {OURS: "fixed", OURS_SYMBOLIC: "symbolic"}
TITLES = {
    "floor": "Floor",
    OURS: "Fixed",
    OURS_SYMBOLIC: "Symbolic",
    "numpy": "NumPy",
    "jax": "jax.jit",
    "ort": "ORT",
    "torch": "PyTorch",
    "inductor": "Compiled",
    "tvm": "TVM",
}
PACKAGES = ("numpy", "jax", "onnxruntime", "torch", "apache-tvm", "llvmlite")
_PICTURE = "![Speed over the best peer, for each workload and size](performance.svg)"
LARGE = 7e-4  # seconds on one thread, from which work counts as large; no case is near it


def write(times, own_times, rows):
    sections = {
        "machine": _machine(times),
        "targets": targets([*_speed_rows(times), *_own_rows(own_times), *rows]),
        "noise": _noise(own_times),
        "workloads": "\n\n".join([_PICTURE, *(_workloads(*item) for item in times.items())]),
        "products": _products(times),
    }
    page = PAGE.read_text("utf-8")
    for name, text in sections.items():
        start, end = page.index(f"<!-- {name} -->"), page.index(f"<!-- end of {name} -->")
        page = f"{page[:start]}<!-- {name} -->\n{text}\n{page[end:]}"
    PAGE.write_text(page, "utf-8")
    _plot(times, PAGE.with_suffix(".svg"))
    print(sections["targets"])


def speed(best, ours, peers=PEERS):
    return min(best[peer] for peer in peers if peer in best) / best[ours]


def targets(rows):
    cells = [(*row[:3], "yes" if row.is_met else "**no**") for row in rows]
    return _table(("Measure", "Target", "Figure", "Met"), cells)


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _on(threads):
    return f"{threads} thread{'s' * (threads > 1)}"


def _main(cases):
    return {case: best for case, best in cases.items() if case.workload in MAIN}


def _matmuls(cases):
    return {case: best for case, best in cases.items() if case.name.startswith("matmul")}


def _machine(times):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = f"{model[1] if model else platform.machine()} (`{host().cpu}`, {host().name})"
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    (blas,) = (pool for pool in threadpool_info() if pool["internal_api"] == "openblas")
    packages += f"; OpenBLAS {blas['version']} with its `{blas['architecture']}` kernels"
    limits = [
        (
            _on(threads),
            f"{floors.peak_flops(threads) / 1e9:.0f}",
            f"{2 * 2**24 / floors.copy_seconds(2**22, threads) / 1e9:.0f}",
        )
        for threads in times
    ]
    table = _table(("Floors", "Peak FMA, GFLOP/s", "Copy of 16 MiB, GB/s read and written"), limits)
    return f"{processor}; Python {platform.python_version()}; {packages}.\n\n{table}"


def _summary(measure, ratios, mean=None, least=None):
    """A row for many ratios: their geometric mean, and the lowest by name."""
    worst, average = min(ratios, key=ratios.get), geometric_mean(ratios.values())
    target = "; ".join([f"Mean {mean}×"] * bool(mean) + [f"each {least}×"] * bool(least))
    figure = f"Mean {average:.2f}×; lowest {ratios[worst]:.2f}× ({worst})"
    if short := sum(ratio < (least or 0) for ratio in ratios.values()):
        figure += f"; {short} of {len(ratios)} fall short"
    return Row(
        measure, target[0].upper() + target[1:], figure, average >= (mean or 0) and not short
    )


def _speed_rows(times):
    for threads, cases in times.items():
        for ours, kind in KINDS.items():
            ratios = {case: speed(best, ours) for case, best in _main(cases).items()}
            yield _summary(f"Speed over the best peer, {kind}, {_on(threads)}", ratios, 1.0, 0.8)
    for threads, cases in times.items():
        for ours, kind in KINDS.items():
            ratios = {case: speed(best, ours, ["numpy"]) for case, best in _matmuls(cases).items()}
            yield _summary(f"Matmul over OpenBLAS, {kind}, {_on(threads)}", ratios, least=0.9)


def _own_comparisons(own_times):
    """Each has a name, a target unless it is a control, and two lists of times for each case."""

    def pairs(threads, slower, faster):
        return {case: (x[slower], x[faster]) for case, x in _main(own_times[threads]).items()}

    for threads in own_times:
        measure = f"Symbolic sizes over fixed ones, {_on(threads)}"
        yield measure, 0.9, pairs(threads, OURS, OURS_SYMBOLIC)
    large = [case for case, own in _main(own_times[1]).items() if min(own[OURS]) >= LARGE]
    for threads in own_times.keys() - {1}:
        measure = f"{_on(threads)} over one, on work of {LARGE * 1000:g} ms or more"
        gains = pairs(threads, OURS_ALONE, OURS)
        yield measure, round(0.85 * threads, 1), {case: gains[case] for case in large}
    for threads in own_times:
        measure = f"Control: the same code in two processes, {_on(threads)}"
        yield measure, None, pairs(threads, OURS, OURS_AGAIN)


def _by_best(pairs):
    return {case: min(slower) / min(faster) for case, (slower, faster) in pairs.items()}


def _by_median(pairs):
    return {case: median(map(truediv, *pair)) for case, pair in pairs.items()}


def _own_rows(own_times):
    for measure, least, pairs in _own_comparisons(own_times):
        if least:
            yield _summary(measure, _by_best(pairs), least=least)


def _noise(own_times):
    def spread(ratios):
        worst = min(ratios, key=ratios.get)
        return f"{ratios[worst]:.2f}× ({worst}) to {max(ratios.values()):.2f}×"

    rows = [
        (measure, spread(_by_best(pairs)), spread(_by_median(pairs)))
        for measure, _, pairs in _own_comparisons(own_times)
    ]
    return _table(("Over all cases", "Ratio of best times", "Median of the rounds' ratios"), rows)


def _workloads(threads, cases):
    def row(case, best):
        fastest = min(PEERS, key=best.get)
        cells = {name: f"{best[name] * 1e6:,.0f}" for name in TITLES}
        cells[fastest] = f"**{cells[fastest]}**"
        return str(case), *cells.values(), *(f"{speed(best, ours):.2f}×" for ours in KINDS)

    header = (f"{_on(threads)}, µs", *TITLES.values(), "Speed, fixed", "Speed, symbolic")
    return _table(header, [row(case, best) for case, best in _main(cases).items()])


def _products(times):
    header, rows = ["Product"], {case: [str(case)] for case in _matmuls(times[1])}
    for threads, cases in times.items():
        header += [f"OpenBLAS on {_on(threads)}, GFLOP/s", "Fixed", "Symbolic"]
        for case, best in _matmuls(cases).items():
            rows[case].append(f"{case.workload.flops(*case.size) / best['numpy'] / 1e9:.0f}")
            rows[case] += (f"{speed(best, ours, ['numpy']):.0%}" for ours in KINDS)
    return _table(header, rows.values())


def _plot(times, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 7), layout="constrained")
    panels = figure.subplots(1, len(times), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (threads, cases) in zip(panels, times.items(), strict=True):
        labels, bests = [*map(str, _main(cases))], _main(cases).values()
        for (ours, kind), marker in zip(KINDS.items(), "ox", strict=True):
            panel.plot([speed(best, ours) for best in bests], labels, marker, label=f"{kind} sizes")
        panel.axvline(1, color="black", linewidth=1, label="the best peer")
        panel.axvline(0.8, color="grey", linewidth=1, linestyle=":")
        panel.set(title=_on(threads), xscale="log", xlabel="speed over the best peer")
        ticks = (0.5, 0.8, 1, 1.5, 2, 3, 4)
        panel.set_xticks(ticks, [f"{tick}×" for tick in ticks])
        panel.minorticks_off()
        panel.grid(axis="y", color="0.92")
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "performance"}):
        figure.savefig(path, metadata={"Date": None})
