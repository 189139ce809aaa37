"""What is found."""

from dataclasses import dataclass

from explorer.diagnostics import Span


@dataclass
class HazardError(Exception):
    """`subject` is the loop, axis or buffer at fault."""

    words: str
    subject: str
    span: Span | None
