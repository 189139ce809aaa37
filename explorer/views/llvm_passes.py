"""LLVM's own passes on one kernel: the list of them, and the diff of one."""

from difflib import SequenceMatcher

from explorer.codegen.llvm_passes import LLVMPass
from explorer.diagnostics import ExplorerError
from explorer.pipeline.native import native_code
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.code import packed, positions_in

CONTEXT = 3

# What the passes that most often change a kernel are for, by LLVM's short name for each.
PURPOSES = {
    "SROA": "Moves stack buffers that are indexed only by constants into registers.",
    "InstCombine": "Rewrites short runs of instructions into simpler ones.",
    "SimplifyCFG": "Merges blocks, and removes jumps that decide nothing.",
    "loop-simplify": "Gives each loop one way in, and one way back to its top.",
    "loop-reduce": "Replaces the multiplications in addresses by additions in each iteration.",
    "codegenprepare": "Moves address arithmetic next to the instructions that can absorb it.",
    "isel": "Chooses the processor's instructions. Registers are still unlimited.",
    "dead-mi-elimination": "Removes instructions whose results nothing reads.",
    "early-machinelicm": "Moves instructions out of the loops that do not change them.",
    "machine-cse": "Computes each repeated instruction once.",
    "machine-sink": "Moves an instruction into the only branch that needs it.",
    "peephole-opt": "Folds loads and copies into the instructions that use them.",
    "livevars": "Marks the last use of each register as `killed`.",
    "phi-node-elimination": "Replaces each phi by copies at the ends of the blocks before it.",
    "twoaddressinstruction": "Adds a copy wherever an instruction overwrites its operand.",
    "register-coalescer": "Removes copies, by giving both sides one register.",
    "machine-scheduler": "Reorders instructions to hide latency and to need fewer registers.",
    "greedy": "Assigns the real registers, and spills to the stack what does not fit.",
    "virtregrewriter": "Writes the assigned registers into the instructions.",
    "stack-slot-coloring": "Lets spilled values that never overlap share a place on the stack.",
    "machine-cp": "Reads a copy's source in place of the copy.",
    "prologepilog": "Lays out the stack frame, and saves and restores the caller's registers.",
    "branch-folder": "Merges the identical ends of blocks, and removes needless jumps.",
    "postrapseudos": "Turns copies and other placeholders into real instructions.",
    "block-placement": "Orders the blocks so that the likely path falls through.",
}


def llvm_passes_view(
    trace: Trace, _step: object, kernel: str | None = None, machine: str | None = None
) -> list[Json]:
    return [
        {
            "name": run.name,
            "level": run.level,
            "changed": run.changed,
            "before": sum(line.is_instruction for line in run.old),
            "after": sum(line.is_instruction for line in run.new),
            "remarks": len(run.remarks),
        }
        for run in native_code(trace, machine).kernel(kernel).passes
    ]


def llvm_pass_view(
    trace: Trace, _step: object, index: int, kernel: str | None = None, machine: str | None = None
) -> Json:
    """`hunks` are runs of `[sign, *line]`, with lines as `code_view` has them."""
    native = native_code(trace, machine)
    runs = native.kernel(kernel).passes
    if index not in range(len(runs)):
        raise ExplorerError(f"There is no pass {index!r} among LLVM's {len(runs)}.")
    run, positions = runs[index], positions_in(native, kernel or native.busiest or "")
    old, new = packed(run.old, positions), packed(run.new, positions)
    matcher = SequenceMatcher(None, run.before.splitlines(), run.after.splitlines())
    hunks = []
    for group in matcher.get_grouped_opcodes(CONTEXT) if run.changed else ():
        rows: list[list[object]] = []
        for tag, a, b, c, d in group:
            rows += [["−", *line] for line in old[a:b] if tag != "equal"]
            rows += [["" if tag == "equal" else "+", *line] for line in new[c:d]]
        hunks.append(rows)
    remarks = [[remark.text, positions.get(remark.statement)] for remark in run.remarks]
    return {"purpose": _purpose(run), "hunks": hunks, "remarks": remarks}


def _purpose(run: LLVMPass) -> str:
    flag = "isel" if run.flag.endswith("-isel") and "Selection" in run.name else run.flag
    return PURPOSES.get(flag.split(",")[-1] or run.name, "")
