"""Choosing which kernel calls to fuse.

A group has one result, that of its last call, and everything else in it is used only inside it.
So the whole group can run where its last call stood, and no cycle can form.

Two sweeps, each linear. Going forward, every contraction claims the elementwise work that follows
it, which it can do while the result is still in registers. Going backward, every other call joins
its users if they are all in one group, and that group has room for its kind of work.
"""

from dataclasses import dataclass, field

from explorer.analysis.kernel_pattern import Pattern
from explorer.ir.graph import Var
from explorer.ir.identity import NodeId
from explorer.ir.walk import leaves
from explorer.passes.fusion.sites import Site, Sites
from explorer.rewrite import Reason, Why
from explorer.symbolic import Dim

MAX_GROUP_SIZE = 64  # compile time grows faster than a kernel does
MANY_OPERANDS = 16  # a group has only one call with so many, for the same reason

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
TOO_WIDE = Reason("many operands", "It reads many tensors, and so does the group of `{user}`.")


@dataclass(eq=False)
class Group:
    last: Site
    members: list[Site] = field(default_factory=list)
    has_contraction: bool = False
    is_wide: bool = False
    rows: tuple[Dim, ...] | None = None
    follows_rows: bool = True  # whether the work so far visits its input in row order

    def add(self, site: Site) -> None:
        self.members.append(site)
        self.has_contraction |= site.pattern is Pattern.CONTRACTION
        self.is_wide |= _is_wide(site)
        self.rows = self.rows if site.rows is None else site.rows
        self.follows_rows &= site.pattern <= Pattern.BROADCAST or site.rows is not None


class Partition:
    """`group_of` gives each fused binding's group, by id; `apart` says why others were not."""

    def __init__(self, sites: Sites) -> None:
        self.apart: dict[NodeId, Why] = {}
        self._sites = sites
        self._groups: dict[Site, Group] = {}
        self._claim_epilogues()
        self._join_users()
        placed = self._groups.items()
        self.group_of = {site.binding.id: group for site, group in placed if len(group.members) > 1}

    def _put(self, site: Site, group: Group) -> None:
        self._groups[site] = group
        group.add(site)

    def _claim_epilogues(self) -> None:
        """The forward sweep."""
        chains: dict[Site, list[Site]] = {}  # a contraction, and the elementwise work after it
        leader: dict[Site, Site] = {}
        for site in self._sites.fit.values():
            if site.pattern is Pattern.CONTRACTION:
                leader[site], chains[site] = site, [site]
            elif site.pattern <= Pattern.BROADCAST:
                feeds = (x for x in site.inputs if x in leader and x.shape == site.shape)
                if (feed := next(feeds, None)) and feed.stretch == site.stretch:
                    leader[site] = leader[feed]
                    chains[leader[site]].append(site)

        for chain in chains.values():
            members = self._longest_closed(chain[:MAX_GROUP_SIZE])
            group = Group(members[-1])
            for member in members:
                self._put(member, group)

    def _longest_closed(self, chain: list[Site]) -> list[Site]:
        """The longest start of `chain` of which only the last value is used elsewhere."""
        best, uses_outside = 1, 0
        for count, site in enumerate(chain, 1):
            uses_outside -= sum(x in chain[:count] for x in site.inputs)
            best = count if uses_outside == 0 else best
            uses_outside += len(self._sites.users[site.binding.var])
        return chain[:best]

    def _join_users(self) -> None:
        """The backward sweep."""
        sites, ahead = self._sites, self._not_before_contractions()
        for var, site in reversed(sites.fit.items()):
            claimed = self._groups.get(site)
            if claimed and claimed.last is not site:
                continue
            user = sites.first_user(var)
            why = user and self._obstacle(site, user, ahead.get(site))
            if why:
                self.apart[site.binding.id] = why
            if not claimed:
                self._put(site, self._groups[sites.fit[user]] if user and not why else Group(site))

        for var, (id, why) in sites.unfit.items():
            if sites.first_user(var):
                self.apart[id] = why

    def _not_before_contractions(self) -> dict[Site, Reason]:
        """Reductions and costly work, and the elementwise work that follows them."""
        found: dict[Site, Reason] = {}
        for site in self._sites.fit.values():
            if site.pattern is Pattern.REDUCTION:
                found[site] = BEFORE_CONTRACTION
            elif site.pattern <= Pattern.BROADCAST and site not in self._groups:
                inherited = next((found[x] for x in site.inputs if x in found), None)
                if reason := inherited or (COSTLY if site.is_costly else None):
                    found[site] = reason
        return found

    def _obstacle(self, site: Site, user: Var, not_before: Reason | None) -> Why | None:
        """Why `site` cannot join the group of `user`, if it cannot."""
        sites = self._sites
        if user in sites.unfit:
            return sites.unfit[user][1]
        group = self._groups[sites.fit[user]]
        others = (sites.fit.get(x) if x else None for x in sites.users[site.binding.var])
        if not all(other and self._groups.get(other) is group for other in others):
            return NEEDED_OUTSIDE(user=user)
        if site.stretch != group.last.stretch:
            return FAR_APART(user=user)
        if site in self._groups:
            return CONTRACTION(user=user)
        if len(group.members) >= MAX_GROUP_SIZE:
            return TOO_LARGE(user=user, size=MAX_GROUP_SIZE)
        if group.is_wide and _is_wide(site):
            return TOO_WIDE(user=user)
        if group.has_contraction:
            return not_before(user=user) if not_before else None
        if site.pattern is not Pattern.REDUCTION:
            return None
        if site.rows is None:
            return NOT_ROWS(user=user)
        same_rows = group.rows in (None, site.rows) and _lines_up(site, group)
        return None if same_rows and group.follows_rows else OTHER_ROWS(user=user)


def _is_wide(site: Site) -> bool:
    return sum(1 for _ in leaves(site.binding.value)) > MANY_OPERANDS  # one is the kernel


def _lines_up(site: Site, group: Group) -> bool:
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
