"""A step's changes as plain text, for the terminal."""

from explorer.pipeline.step import Step
from explorer.views import Json
from explorer.views.diff import CONTEXT, Section, sections_of
from explorer.views.printed import printed_text


def diff_text(step: Step) -> str:
    """The changed lines of each function, marked `-` and `+`, with a little context."""
    if not step.readable:
        return printed_text(step)
    blocks = (_section_text(s) for s in sections_of(step) if s.status != "same")
    return "\n\n".join(filter(None, blocks))


def _section_text(section: Section) -> str:
    if section.status == "removed":
        return f"@@ {section.name} (removed)"
    near = {i for at in section.notable for i in range(at - CONTEXT, at + CONTEXT + 1)}
    lines: list[str] = []
    added: list[str] = []  # held back, so that a run of old lines is followed by the new run
    for index in range(len(section.pairs)):
        row = section.row(index) if index in near else None
        if row and row["status"] != "same":
            lines += _marked("-", row["before"])
            added += _marked("+", row["after"])
            continue
        lines += added + (_marked(" ", row["after"]) if row else ["  ..."] * (index - 1 in near))
        added = []
    lines += added
    return "\n".join([f"@@ {section.name} ({section.status})", *lines]) if lines else ""


def _marked(sign: str, cell: Json | None) -> list[str]:
    if cell is None:
        return []
    text = "".join("..." if token.role == "fold" else token.text for token in cell["tokens"])
    return [f"{sign} {'    ' * cell['indent']}{text}"]
