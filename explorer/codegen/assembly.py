"""Assembly for people to read."""

from explorer.codegen.apart import emit
from explorer.codegen.host import Machine

_NOISE = (
    *(".cfi", ".file", ".globl", ".p2align", ".section", ".size", ".text", ".type"),
    *(".Ltmp", ".Lfunc", ".prefalign"),
)


def assembly(text: str, machine: Machine) -> str:
    """The instructions and labels, with `.loc` lines that give the ids of statements."""
    kept = []
    for line in emit(text, machine).splitlines():
        words = line.split()
        if words and words[0] == ".section" and "debug" in words[1]:
            break
        if words[:1] == [".loc"]:
            kept.append("\t" + " ".join(words[:3]))
        elif words and not words[0].startswith(_NOISE):
            kept.append(line)
    return "\n".join(kept).expandtabs(8) + "\n"
