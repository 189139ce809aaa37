"""What happened to a pass's working tables, in order with its remarks, so that it can be played.

The journal only ever grows by one small record, and holds no copy of a table. What a table held
at some moment is worked out when somebody asks.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from explorer.ir.graph import Binding
from explorer.ir.walk import Name
from explorer.rewrite.remarks import Remark


class Access(NamedTuple):
    """A use of a scoped table, while the pass was at the binding `at` of `function`."""

    verb: Literal["add", "find", "drop"]
    table: str
    function: str
    at: Binding | None
    key: Hashable
    holder: Binding | None
    frame: object  # stands for the innermost function, which has entries of its own


class Expiry(NamedTuple):
    """These names went out of scope, and the entries that they held went with them."""

    names: Sequence[Name]


class Sweep:
    """A set of names that grew as a pass swept over `function`. Call it to report each growth."""

    def __init__(self, table: str, function: str) -> None:
        self.table, self.function = table, function
        # One flat list: a record for each binding would keep the garbage collector busy.
        self._reports: list[Binding | Name | None] = []

    def __call__(self, at: Binding | None, names: Iterable[Name]) -> None:
        self._reports.append(at)
        self._reports += names

    def growths(self) -> list["Growth"]:
        growths: list[Growth] = []
        for item in self._reports:
            if item is None or isinstance(item, Binding):
                growths.append(Growth(self, item, []))
            else:
                growths[-1].names.append(item)
        return growths


class Growth(NamedTuple):
    """A sweep met `at`, or a result if that is None, and put `names` in its set."""

    sweep: Sweep
    at: Binding | None
    names: list[Name]


Event: TypeAlias = Remark | Access | Expiry | Sweep
