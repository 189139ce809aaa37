"""Making a saved page's answers small. page.js undoes all that is done here."""

import json
import zlib
from itertools import chain, repeat
from typing import Any

_SHORTEST_PART = 150  # characters


class Parts:
    """JSON texts, in which `{"\\0": n}` stands for the nth.

    Most steps leave most lines alone, and the repeats lie too far apart for gzip to find them.
    """

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self.bytes = 0  # about what they will take, once compressed
        self._packer = zlib.compressobj(1)

    def add(self, value: Any) -> int:
        return self._number(self._text(value))

    def _number(self, text: str) -> int:
        if text not in self.texts:
            self.texts[text] = len(self.texts)
            self.bytes += len(self._packer.compress(text.encode()))
        return self.texts[text]

    def _text(self, value: Any) -> str:
        match value:
            case dict():
                fields = (f"{json.dumps(str(name))}:{self._inner(x)}" for name, x in value.items())
                return f"{{{','.join(fields)}}}"
            case [dict(), *_]:
                return f"[{','.join(map(self._inner, value))}]"
        return json.dumps(value, separators=(",", ":"))

    def _inner(self, value: Any) -> str:
        text = self._text(value)
        return text if len(text) < _SHORTEST_PART else f'{{"\\u0000":{self._number(text)}}}'


def as_differences(moments: list[Any]) -> list[Any]:
    """Each moment of a recording less the last one of its statement. Loops make these repeat."""

    def minus(now: Any, was: Any) -> Any:
        if isinstance(now, int):
            return now - (was or 0)
        return [*map(minus, now, chain(was or (), repeat(None)))]

    last: dict[int, Any] = {}
    differences = []
    for statement, *rest in moments:
        differences.append([statement, *minus(rest, last.get(statement))])
        last[statement] = rest
    return differences
