"""The front end's files, joined into the one script and one style sheet that anywidget takes."""

import re
from functools import cache
from importlib.resources import files

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?!default)", re.MULTILINE)
_ROOT = files("explorer.widgets")


@cache
def script(entry: str = "main.js") -> str:
    """`entry` after all that it imports. The modules share a scope, so their names must differ."""
    texts: dict[str, str] = {}

    def include(name: str) -> None:
        if name not in texts:
            text = (_ROOT / "js" / name).read_text(encoding="utf-8")
            for imported in _IMPORT.findall(text):
                include(imported)
            texts[name] = _EXPORT.sub("", _IMPORT.sub("", text))

    include(entry)
    return "\n".join(texts.values())


@cache
def styles(*names: str) -> str:
    """The named style sheets, or all of them."""
    names = names or tuple(sorted(file.name for file in (_ROOT / "css").iterdir()))
    return "\n".join((_ROOT / "css" / name).read_text(encoding="utf-8") for name in names)


def graph_styles() -> str:
    """What a graph needs to stand alone."""
    return styles("colours.css", "graph.css")
