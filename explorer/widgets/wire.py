"""What passes between Python and the page must be UTF-8, which the user's names need not be."""

import json
from collections.abc import Callable
from typing import Any

from explorer.diagnostics.surrogates import escaped


class Wire:
    """Escapes lone surrogates on the way out, and restores a name that the page sends back."""

    def __init__(self) -> None:
        self._originals: dict[str, str] = {}

    def outward(self, value: Any) -> Any:
        text = json.dumps(value, ensure_ascii=False, default=str)
        return value if escaped(text) == text else _with_strings(self._escaped, value)

    def inward(self, value: Any) -> Any:
        return _with_strings(self._original, value) if self._originals else value

    def _escaped(self, text: str) -> str:
        if (sent := escaped(text)) != text:
            self._originals[sent] = text
        return sent

    def _original(self, text: str) -> str:
        return self._originals.get(text, text)


def _with_strings(change: Callable[[str], str], value: Any) -> Any:
    match value:
        case str():
            return change(value)
        case dict():
            return dict(_with_strings(change, [*value.items()]))
        case list() | tuple():
            return [_with_strings(change, item) for item in value]
    return value
