"""The end of a trace, as code for one processor: this one, or one that is only to be read."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

from explorer.codegen.apart import emit, emit_apart
from explorer.codegen.cuda import function as cuda
from explorer.codegen.host import CUDA, Machine, host
from explorer.codegen.llvm_passes import LLVMPass, watch_passes
from explorer.codegen.located import CodeLine, LocatedIR, locate_assembly, locate_ir
from explorer.codegen.machines import machine_named
from explorer.codegen.unit import generate
from explorer.diagnostics import ExplorerError, did_you_mean
from explorer.diagnostics.progress import progress
from explorer.diagnostics.surrogates import escaping
from explorer.ir.graph import Call
from explorer.ir.loop_walk import bodies_in
from explorer.ir.loops import Block, For, Statement, Statements, Store
from explorer.ir.module import Module
from explorer.ir.threads import awaits_barriers, has_launch
from explorer.ir.walk import all_bindings
from explorer.ops import TensorOperator
from explorer.passes.by_name import PASSES
from explorer.passes.default import required_passes
from explorer.pipeline.lineage.threads import Lineage, lineage_of
from explorer.pipeline.step import Step, apply, step_after
from explorer.pipeline.trace import Trace
from explorer.rewrite import Pass
from explorer.schedule.rules import Target


@dataclass(eq=False)
class KernelCode:
    """One kernel's code. Each form is made when it is first asked for."""

    ir: LocatedIR
    machine: Machine

    @cached_property
    def assembly(self) -> list[CodeLine]:
        if self.machine == host():
            return locate_assembly(emit(self.ir.text, self.machine), self.ir)
        with progress(f"Compiling for {self.machine.name}"):
            return locate_assembly(emit_apart(self.ir.text, self.machine)[0], self.ir)

    @cached_property
    def passes(self) -> list[LLVMPass]:
        with progress("Watching LLVM's passes"):
            return watch_passes(self.ir, self.machine)


@dataclass(eq=False)
class NativeCode:
    """`lineage` goes on past the trace, through the passes that no program can skip.

    `scheduled_for` is None unless a pass fitted the loops to a processor. If passes were run again
    for this one, `parts_at` is the last stop that it shares with the trace.
    """

    machine: Machine
    lineage: Lineage
    scheduled_for: Target | None
    parts_at: int | None = None
    _kernels: dict[str, KernelCode] = field(default_factory=dict)

    @property
    def module(self) -> Module:
        return self.lineage.censuses[-1].module

    @property
    def schedule(self) -> str:
        """What the loops were fitted to, in words."""
        if (target := self.scheduled_for) is None:
            return "with the loops as they stand"
        registers = f"{target.vector_registers} registers of {target.vector_bits} bits"
        return f"scheduled for {target.name}, {registers}"

    @cached_property
    def busiest(self) -> str | None:
        """The kernel with the deepest loops."""
        kernels = self.module.kernels
        return max(kernels, key=lambda name: hottest(kernels[name].body)[0], default=None)

    def kernel(self, name: str | None) -> KernelCode:
        kernels, name = self.module.kernels, self.busiest if name is None else name
        if name is None:
            raise ExplorerError("This program has no kernels, so it has no native code.")
        if not isinstance(name, str) or name not in kernels:
            hint = did_you_mean(str(name), kernels) or f"Use one of: {', '.join([*kernels][:20])}."
            raise ExplorerError(f"There is no kernel `{name}`.", hint=hint)
        if name not in self._kernels:
            if self.machine.is_gpu:
                text = cuda.readable(kernels, name)
            else:
                text = generate(kernels, name, self.machine).readable()
            self._kernels[name] = KernelCode(locate_ir(text), self.machine)
        return self._kernels[name]

    @escaping
    def assembly(self, kernel: str | None) -> str:
        """One kernel or all, with a comment wherever the code moves on to another source line."""
        names = self.module.kernels if kernel is None else [kernel]
        sign = "//" if self.machine.triple.startswith(("aarch64", "arm64", "nvptx")) else "#"
        lines = [f"{sign} {self.machine.name}, {self.schedule}"]
        for name in names:
            lines += ["", *self._commented(name, sign)]
        return "\n".join(lines) + "\n"

    def _commented(self, kernel: str, sign: str) -> Iterator[str]:
        code, lineage, last = self.kernel(kernel).assembly, self.lineage, ""
        census, written = lineage.censuses[-1], lineage.censuses[0].items
        call = next(iter(census.callers.get(kernel, ())), None)
        notes = {}
        for ref in {line.statement for line in code} & census.items.keys():
            spans = (written[x].span for x in lineage.origins(len(lineage.steps), ref, call))
            places = ", ".join(dict.fromkeys(span.place for span in spans if span))
            notes[ref] = " ".join((f"{places}: " * bool(places) + census.items[ref].name).split())
        for line in code:
            note = line.fold or notes.get(line.statement, "no origin")
            if line.is_instruction and note != last:
                yield f"{line.text:56} {sign} {(last := note)}"
            else:
                yield line.text


_KNOWN: WeakKeyDictionary[Trace, dict[Machine, NativeCode]] = WeakKeyDictionary()


def native_code(trace: Trace, machine_name: str | None = None) -> NativeCode:
    """For another processor, the passes run again from the first that depends on the processor."""
    if machine_name is not None and own_machine(trace).is_gpu:
        raise ExplorerError(f"These loops are for a GPU, so they have no code for {machine_name}.")
    machine = own_machine(trace) if machine_name is None else machine_named(machine_name)
    if machine not in (known := _KNOWN.setdefault(trace, {})):
        known[machine] = _as_it_is(trace) if machine_name is None else _for_other(trace, machine)
    return known[machine]


def own_machine(trace: Trace) -> Machine:
    """A GPU, if that is the target or if loops are bound to threads. Otherwise this processor."""
    kernels = trace.last.after.kernels.values() if trace.last.readable else ()
    return CUDA if trace.target == "cuda" or any(has_launch(k.body) for k in kernels) else host()


def _as_it_is(trace: Trace) -> NativeCode:
    lineage, machine = lineage_of(trace), own_machine(trace)
    if more := [*_finishing(trace.last, machine.is_gpu)]:
        lineage = Lineage(lineage.censuses[0].module, [*trace.steps, *more], lineage)
    targets = (_stated_target(step) or Target.host() for step in trace if _takes_target(step))
    return NativeCode(machine, lineage, None if machine.is_gpu else next(targets, None))


def _for_other(trace: Trace, machine: Machine) -> NativeCode:
    ours, steps = native_code(trace), [trace.source, *trace.steps]
    free = (i for i, step in enumerate(steps) if _takes_target(step) and not _stated_target(step))
    first = next(free, None)
    if first is None or machine.name == host().name or not all(s.transform for s in steps[first:]):
        return NativeCode(machine, ours.lineage, ours.scheduled_for)
    target = Target(machine.name, machine.vector_bits, machine.vector_registers)
    steps[first:] = _rescheduled(steps[first - 1], steps[first:], target)
    source = ours.lineage.censuses[0].module
    lineage = Lineage(source, [*steps[1:], *_finishing(steps[-1])], ours.lineage)
    return NativeCode(machine, lineage, target, parts_at=first - 1)


def hottest(body: Statements) -> tuple[int, Statement | None]:
    """The store inside the most loops, where the time most likely goes, and how many they are."""
    found: list[tuple[int, Statement | None]] = [(-1, None)]
    for statement in body:
        if isinstance(statement, Store):
            found.append((0, statement))
        for inner in bodies_in(statement)[isinstance(statement, Block) :]:  # not a block's init
            depth, store = hottest(inner)
            found.append((depth + isinstance(statement, For), store) if store else (-1, None))
    return max(found, key=lambda item: item[0])


def _takes_target(step: Step) -> bool:
    make = PASSES.get(step.name) if isinstance(step.transform, Pass) else None
    return callable(make) and "target" in inspect.signature(make).parameters


def _stated_target(step: Step) -> Target | None:
    return step.transform.options.get("target") if isinstance(step.transform, Pass) else None


def _rescheduled(previous: Step, steps: list[Step], target: Target) -> Iterator[Step]:
    with progress(f"Scheduling for {target.name}", len(steps)) as begin:
        for step in steps:
            begin(step.name)
            transform = step.transform
            if isinstance(transform, Pass) and _takes_target(step) and not _stated_target(step):
                transform = PASSES[step.name](**{**transform.options, "target": target})
            assert transform is not None
            yield (previous := step_after(previous, transform))


def has_operators(last: Step) -> bool:
    """Whether more passes must run before this step has native code."""
    functions = last.after.graphs.values() if last.readable else ()
    values = (binding.value for function in functions for binding in all_bindings(function.body))
    return any(isinstance(v, Call) and isinstance(v.callee, TensorOperator) for v in values)


def _finishing(last: Step, is_gpu: bool = False) -> Iterator[Step]:
    """The steps that turn any operators that are left into kernels, and place any barriers."""
    kernels = last.after.kernels.values() if is_gpu else ()
    is_unfinished = has_operators(last) or any(
        has_launch(k.body) and awaits_barriers(k) for k in kernels
    )
    for transform in required_passes("cuda" if is_gpu else "cpu") if is_unfinished else ():
        with progress(f"Running {transform.name}"):
            last = apply(transform, last.after)
        yield last
