"""What a pass says about each decision, at the moment it makes it."""

import string
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from explorer.diagnostics import Span
from explorer.diagnostics.surrogates import escaping
from explorer.ir.identity import NodeId


@dataclass(frozen=True)
class Reason:
    """A named sentence with blanks. A pass declares its reasons at the top of its file.

    Text between backticks is shown as code.
    """

    name: str
    template: str

    def __call__(self, **details: object) -> "Why":
        return Why(self, details)


@dataclass(frozen=True, eq=False)
class Why:
    """A reason with its blanks filled in. It is worded only when somebody reads it."""

    reason: Reason
    details: Mapping[str, object]

    @staticmethod
    def of(why: "Why | Reason | str") -> "Why":
        if isinstance(why, str):
            return Reason("note", "{text}")(text=why)
        return why() if isinstance(why, Reason) else why

    def parts(self) -> Iterator[object]:
        """The pieces of the sentence. Variables stay variables, so views can link them."""
        for text, blank, _, _ in string.Formatter().parse(self.reason.template):
            yield text
            if blank:
                yield self.details[blank]

    def __str__(self) -> str:
        return "".join(map(str, self.parts()))


@dataclass(frozen=True, eq=False)
class Remark:
    """One decision: `subject` was `kind` ("replaced", "kept", "removed", ...), and why.

    `node` is the binding, statement or function decided on, and `function` the member of the
    module that holds it.
    """

    kind: str
    subject: str
    replacement: str | None
    why: Why = field(repr=False)
    function: str
    node: NodeId | None = field(repr=False)
    span: Span | None = field(repr=False)

    @property
    def reason(self) -> str:
        """The reason, as a sentence."""
        return str(self.why)

    @property
    def cause(self) -> str:
        """The reason's short name, such as "out of scope"."""
        return self.why.reason.name

    @property
    def line(self) -> int | None:
        """The line in the user's source."""
        return self.span.line if self.span else None

    @property
    def headline(self) -> str:
        return f"{self.subject} {self.kind}" + (
            f" by {self.replacement}" if self.replacement else ""
        )

    @escaping
    def __repr__(self) -> str:
        return f"{f'{self.span.place}: ' if self.span else ''}{self.headline}. {self.reason}"
