"""The block that a walk is rebuilding. Edits may reorder it, or split it into several."""

import itertools
from collections import deque

from explorer.ir.graph import Binding, BindingBlock, Var
from explorer.ir.identity import NodeId


class OpenBlock:
    """`is_dataflow` says where the binding being visited goes. Each binding has its own say."""

    def __init__(self, original: BindingBlock) -> None:
        self.original = original
        self.is_dataflow = original.is_dataflow
        self.pending = deque((binding, original.is_dataflow) for binding in original.bindings)
        self.written: list[tuple[Binding, bool]] = []
        self.exported: set[Var] = set(original.outputs)
        self.positions: dict[NodeId, int] = {}

    def close(self) -> list[BindingBlock]:
        """What the block has become: the original itself, if nothing changed."""
        if self.positions:
            self.written.sort(key=lambda entry: self.positions[entry[0].id])

        blocks = []
        for is_dataflow, run in itertools.groupby(self.written, key=lambda entry: entry[1]):
            bindings = tuple(binding for binding, _ in run)
            outputs = tuple(b.var for b in bindings if is_dataflow and b.var in self.exported)
            blocks.append(BindingBlock(bindings, is_dataflow, outputs))
        old = self.original
        if [(b.bindings, b.is_dataflow, b.outputs) for b in blocks] == [
            (old.bindings, old.is_dataflow, old.outputs)
        ]:
            return [old]
        return blocks
