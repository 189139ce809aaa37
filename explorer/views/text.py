"""A step's changes as plain text, for the terminal."""

from explorer.pipeline.step import Step
from explorer.views.diff import CONTEXT, Section, sections_of
from explorer.views.listing import Token


def diff_text(step: Step) -> str:
    """The changed lines of each function, marked `-` and `+`, with a little context."""
    blocks = (_section_text(s) for s in sections_of(step) if s.status != "same")
    return "\n\n".join(filter(None, blocks))


def _section_text(section: Section) -> str:
    if section.status == "removed":
        return f"@@ {section.name} (removed)"
    near = {i for at in section.notable for i in range(at - CONTEXT, at + CONTEXT + 1)}
    lines = []
    for index in range(len(section.pairs)):
        if index not in near:
            lines += ["  ..."] * (index - 1 in near)
            continue
        row = section.row(index)
        signs = {"after": " "} if row["status"] == "same" else {"before": "-", "after": "+"}
        for side, sign in signs.items():
            if cell := row[side]:
                lines.append(f"{sign} {'    ' * cell['indent']}{_spelled(cell['tokens'])}")
    return "\n".join([f"@@ {section.name} ({section.status})", *lines]) if lines else ""


def _spelled(tokens: list[Token]) -> str:
    return "".join("..." if token.role == "fold" else token.text for token in tokens)
