"""Choosing which kernel calls to fuse.

A group has one result, that of its last call, and everything else in it is used only inside it.
So the whole group can run where its last call stood, and no cycle can form.

Two sweeps, each linear. Going forward, every contraction claims the elementwise work that follows
it, which it can do while the result is still in registers. Going backward, every other call joins
its users if they are all in one group, and that group has room for its kind of work.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from explorer.analysis.effects import Effects
from explorer.analysis.kernel_pattern import Pattern, row_rank
from explorer.ir.graph import Binding, Body, Call, Function, Var
from explorer.ir.identity import NodeId
from explorer.ir.module import Module
from explorer.ir.types import TensorType
from explorer.ir.walk import bodies_of, variables_in
from explorer.ops.calls import CallTIR
from explorer.passes.fusion.calls import called_kernel, is_costly, kernel_sizes
from explorer.rewrite import Reason
from explorer.rewrite.remarks import Why
from explorer.symbolic import Dim

MAX_GROUP_SIZE = 64  # compile time grows faster than a kernel does

OPAQUE = Reason("opaque", "The kernel of `{call}` is opaque, or has no `op_pattern` yet.")
INEXACT = Reason(
    "inexact call",
    "`{call}` has several results, a scalar argument, or sizes that only the run can check.",
)
IN_PLACE = Reason("in place", "`{call}` touches a tensor that is overwritten in place.")
NEEDED_OUTSIDE = Reason(
    "needed outside", "Besides `{user}`, something else needs it, so it has to be stored anyway."
)
FAR_APART = Reason("far apart", "A block boundary or an effect stands between it and `{user}`.")
CONTRACTION = Reason(
    "contraction",
    "It ends the work of a contraction, whose tiled loops do not line up with those of `{user}`.",
)
BEFORE_CONTRACTION = Reason(
    "reduction before contraction", "It ends a reduction, which must finish before `{user}` starts."
)
COSTLY = Reason(
    "costly before contraction",
    "It ends a long formula, which runs best along whole rows, and `{user}` reads in tiles.",
)
NOT_ROWS = Reason(
    "not by rows", "It reduces along leading axes, so `{user}` cannot follow it row by row."
)
OTHER_ROWS = Reason("other rows", "It works row by row, but `{user}` does not go by the same rows.")
TOO_LARGE = Reason("group full", "The group of `{user}` already has {size} calls.")


@dataclass(eq=False)
class Site:
    """A kernel call that could be fused."""

    binding: Binding
    pattern: Pattern
    shape: tuple[Dim, ...]
    rows: tuple[Dim, ...] | None  # for a row-wise reduction, the sizes of the axes that it keeps
    stretch: int  # calls of one stretch have no block boundary or effect between them
    inputs: list["Site"]
    is_costly: bool  # it calls a function such as exp
    group: "Group | None" = None


@dataclass(eq=False)
class Group:
    last: Site
    members: list[Site] = field(default_factory=list)
    has_contraction: bool = False
    rows: tuple[Dim, ...] | None = None
    follows_rows: bool = True  # whether the work so far visits its input in row order

    def add(self, site: Site) -> None:
        site.group = self
        self.members.append(site)
        self.has_contraction |= site.pattern is Pattern.CONTRACTION
        self.rows = self.rows if site.rows is None else site.rows
        self.follows_rows &= site.pattern <= Pattern.BROADCAST or site.rows is not None


class Partition:
    """`group_of` gives each fused binding's group, by id; `apart` says why others were not."""

    def __init__(self, module: Module, function: Function, effects: Effects) -> None:
        self.apart: dict[NodeId, Why] = {}
        self._module, self._effects = module, effects
        self._sites: dict[Var, Site] = {}
        self._unfit: dict[Var, tuple[NodeId, Why]] = {}
        self._users: dict[Var, list[Var | None]] = defaultdict(list)  # None is a body's result
        self._stretch = 0

        self._collect(function.body)
        self._claim_epilogues()
        self._join_users()
        fused = (site for site in self._sites.values() if site.group and site.group.members[1:])
        self.group_of = {site.binding.id: site.group for site in fused if site.group}

    def _claim_epilogues(self) -> None:
        followers: dict[Site, list[Site]] = {}
        leader: dict[Site, Site] = {}
        for site in self._sites.values():
            if site.pattern is Pattern.CONTRACTION:
                leader[site], followers[site] = site, [site]
            elif site.pattern <= Pattern.BROADCAST:
                feeds = (x for x in site.inputs if x in leader and x.shape == site.shape)
                if (feed := next(feeds, None)) and feed.stretch == site.stretch:
                    leader[site] = leader[feed]
                    followers[leader[site]].append(site)

        for chain in followers.values():
            members = self._longest_closed(chain[:MAX_GROUP_SIZE])
            group = Group(members[-1])
            for member in members:
                group.add(member)

    def _longest_closed(self, chain: list[Site]) -> list[Site]:
        """The longest start of `chain` of which only the last value is used elsewhere."""
        best, uses_outside = 1, 0
        for count, site in enumerate(chain, 1):
            uses_outside -= sum(x in chain[:count] for x in site.inputs)
            best = count if uses_outside == 0 else best
            uses_outside += len(self._users[site.binding.var])
        return chain[:best]

    def _join_users(self) -> None:
        # Work that must not go before a contraction, and the elementwise work that follows it.
        ahead: dict[Site, Reason] = {}
        for site in self._sites.values():
            if site.pattern is Pattern.REDUCTION:
                ahead[site] = BEFORE_CONTRACTION
            elif site.pattern <= Pattern.BROADCAST and not site.group:
                inherited = next((ahead[x] for x in site.inputs if x in ahead), None)
                if reason := inherited or (COSTLY if site.is_costly else None):
                    ahead[site] = reason

        for var, site in reversed(self._sites.items()):
            if site.group and site.group.last is not site:
                continue
            user = next((u for u in self._users[var] if u in self._sites or u in self._unfit), None)
            why = user and self._obstacle(site, user, ahead.get(site))
            if why:
                self.apart[site.binding.id] = why
            if not site.group:
                group = self._sites[user].group if user and not why else None
                (group or Group(site)).add(site)

        for var, (id, why) in self._unfit.items():
            if any(user in self._sites or user in self._unfit for user in self._users[var]):
                self.apart[id] = why

    def _obstacle(self, site: Site, user: Var, not_before: Reason | None) -> Why | None:
        """Why `site` cannot join the group of `user`, if it cannot."""
        if user in self._unfit:
            return self._unfit[user][1]
        group = self._sites[user].group
        assert group is not None
        others = (
            self._sites.get(other) if other else None for other in self._users[site.binding.var]
        )
        if not all(other and other.group is group for other in others):
            return NEEDED_OUTSIDE(user=user)
        if site.stretch != group.last.stretch:
            return FAR_APART(user=user)
        if site.group:
            return CONTRACTION(user=user)
        if len(group.members) >= MAX_GROUP_SIZE:
            return TOO_LARGE(user=user, size=MAX_GROUP_SIZE)
        if group.has_contraction:
            return not_before(user=user) if not_before else None
        if site.pattern is not Pattern.REDUCTION:
            return None
        if site.rows is None:
            return NOT_ROWS(user=user)
        same_rows = group.rows in (None, site.rows) and self._lines_up(site, group)
        return None if same_rows and group.follows_rows else OTHER_ROWS(user=user)

    def _lines_up(self, site: Site, group: Group) -> bool:
        """Whether the rows of `site` stay the leading axes, all the way to the group's result."""
        assert site.rows is not None
        reached = {site}
        for user in reversed(group.members):  # in the order of the program
            for source in reached.intersection(user.inputs):
                # Broadcasting aligns on the right, so a value that lost axes would spread along
                # columns, unless it first gets them back as axes of size 1.
                padded = source.shape + (1,) * (len(user.shape) - len(source.shape))
                if site.rows and len(user.shape) > len(source.shape) and user.shape != padded:
                    return False
                reached.add(user)
        return group.last.shape[: len(site.rows)] == site.rows

    def _collect(self, body: Body) -> None:
        for block in body.blocks:
            self._stretch += 1
            for binding in block.bindings:
                for var in variables_in(binding.value):
                    self._users[var].append(binding.var)
                for inner in bodies_of(binding.value):
                    self._collect(inner)
                self._stretch += self._effects.of(binding) is not None
                self._consider(binding)
        self._stretch += 1
        for var in variables_in(body.result):
            self._users[var].append(None)

    def _consider(self, binding: Binding) -> None:
        call, var = binding.value, binding.var
        if not isinstance(call, Call) or not isinstance(call.callee, CallTIR):
            return
        kernel = called_kernel(call, self._module)
        stated = getattr(kernel, "attrs", {}).get("op_pattern")
        label: Any = getattr(stated, "value", stated)  # scripts may write it as T.int32(4)
        if kernel is None or label not in range(Pattern.CONTRACTION + 1):
            self._unfit[var] = binding.id, OPAQUE(call=var)
        elif kernel_sizes(kernel, call) is None:
            self._unfit[var] = binding.id, INEXACT(call=var)
        elif self._effects.is_overwritten(binding) or self._effects.reads_changing_storage(binding):
            self._unfit[var] = binding.id, IN_PLACE(call=var)
        else:
            result = call.type_args[0]
            assert isinstance(result, TensorType)
            rank = row_rank(kernel) if label == Pattern.REDUCTION else None
            rows = None if rank is None else result.dims[:rank]
            inputs = [self._sites[x] for x in variables_in(call) if x in self._sites]
            self._sites[var] = Site(
                binding, Pattern(label), result.dims, rows, self._stretch, inputs, is_costly(kernel)
            )
