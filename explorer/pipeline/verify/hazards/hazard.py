"""What is found."""

from collections.abc import Iterable
from dataclasses import dataclass

from explorer.diagnostics import Span
from explorer.ir.scalar import Buffer


@dataclass
class HazardError(Exception):
    """`subject` is the loop, axis or buffer at fault."""

    words: str
    subject: str
    span: Span | None


def element_name(buffer: Buffer, index: Iterable[object]) -> str:
    return f"{buffer.name}[{', '.join(map(str, index)) or '()'}]"
