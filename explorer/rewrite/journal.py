"""What happened to a pass's working tables, in order with its remarks, so that it can be played.

The journal only ever grows by one small record, and holds no copy of a table. What a table held
at some moment is worked out when somebody asks.
"""

from collections.abc import Hashable, Sequence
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


class Growth(NamedTuple):
    """A sweep met `at`, or a result if that is None, and put `names` in its set."""

    sweep: object  # the same for all that one sweep reports
    table: str
    function: str
    at: Binding | None
    names: Sequence[Name]


Event: TypeAlias = Remark | Access | Expiry | Growth
