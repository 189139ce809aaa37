"""Users' text, made fit for a label."""


def one_line(text: str, width: int) -> str:
    """`text` in at most `width` characters, all of which XML and DOT can hold."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: width + 1])
    return shown if len(shown) <= width else shown[: width - 1] + "…"
