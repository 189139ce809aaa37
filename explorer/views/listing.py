"""The printer's lines, cut into the tokens that the browser shows."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from explorer.ir.allocation import building_nodes
from explorer.ir.graph import Var
from explorer.ir.module import Module
from explorer.script.printer import Line, listing
from explorer.script.printer import Token as Printed
from explorer.views.keys import Keys

ELLIPSIS = "···"
TOKEN_LIMIT = 1500  # a tuple of 10,000 fields is one line

_TYPES = ("R.Tensor", "R.Tuple", "R.Callable", "R.Shape")
_VALUES = re.compile(r'(?<=R\.const\()\[[^"]*\](?=, ")')
_TYPE_KEYWORDS = ("out_ty", "ty_args")


class Token(NamedTuple):
    """`role` picks the colour. `key` is what a click selects; a fold keeps its text there."""

    text: str
    role: str = "text"
    key: str | None = None
    changed: bool = False


@lru_cache(maxsize=256)
def lines_of(module: Module, name: str) -> tuple[Line, ...]:
    """The lines of one member, flush left; none if the module lacks it."""
    if name not in module:
        return ()
    with building_nodes():
        lines = [line for line in listing(module, only=name).lines if line.tokens and line.function]
        margin = lines[0].indent if lines else 0
        return tuple(line._replace(indent=line.indent - margin) for line in lines)


def key_of(line: Line, keys: Keys) -> str:
    """What a click on the line selects."""
    key = keys.of_node(line.node)
    part = line.key[1] if isinstance(line.key, tuple) else ""
    if (branch := f"{key}/{part.split(' ')[0]}") in keys.parts:
        return branch
    return f"{key}.return" if part == "return" and key == keys.function else key


def is_main(line: Line) -> bool:
    """Whether this is the line that stands for its node: a binding, a `for`, a `def`."""
    return line.key == (line.node, "")


def is_detail(line: Line) -> bool:
    """Whether the whole line says only what the reader could work out."""
    return all(token.fold == "regions" for token in line.tokens)


def tokens_of(line: Line, keys: Keys, types: bool = False) -> list[Token]:
    """Without `types`, what is implied is dropped, and stated types shrink to an ellipsis."""
    tokens: list[Token] = []
    for fold, run in groupby(line.tokens, lambda token: token.fold):
        if fold == "data":  # these may be weights, which a saved page must not give away
            tokens.append(_folded(["The constant's values. script() prints them."]))
        elif types or fold in (None, "regions"):
            tokens += (_token(token, keys) for token in run)
    if not types:
        tokens = _fold_stated_types(tokens)
    if len(tokens) > TOKEN_LIMIT:
        tokens[TOKEN_LIMIT:] = [_folded(token.text for token in tokens[TOKEN_LIMIT:])]
    return tokens


def without_weights(text: str) -> str:
    """Printed text less the values of its constants, but for those that a listing shows too."""
    return _VALUES.sub(lambda values: "..." if values[0].count(",") >= 16 else values[0], text)


def _token(token: Printed, keys: Keys) -> Token:
    if token.role == "global" and isinstance(token.target, str):
        return Token(token.text, token.role, token.target)
    key = keys.variables.get(token.target) if isinstance(token.target, Var) else None
    return Token(token.text, token.role, key)


def _fold_stated_types(tokens: list[Token]) -> list[Token]:
    """Fold each `R.Tensor(...)` and `out_ty=...`, except in a cast, whose point it is."""
    if any(token.text.endswith("match_cast") for token in tokens):
        return tokens
    shown: list[Token] = []
    pending = tokens[::-1]
    while pending:
        token = pending.pop()
        opens = token.role == "type" and token.text in _TYPES and pending
        if opens or (token.role == "attribute" and token.text in _TYPE_KEYWORDS):
            token = _folded([token.text, *_take_bracketed(pending)])
        shown.append(token)
    return shown


def _take_bracketed(pending: list[Token]) -> Iterator[str]:
    """Pop text up to the bracket that closes the next one, or to the end of the argument."""
    depth = 0
    while pending:
        token = pending.pop()
        for position, character in enumerate(token.text if token.role == "text" else ""):
            closes = character in ")]"
            if (closes and depth <= 1) or (character in ",:" and depth == 0):
                end = position + depth
                pending += [Token(token.text[end:])] if token.text[end:] else []
                yield token.text[:end]
                return
            depth += (character in "([") - closes
        yield token.text


def _folded(texts: Iterable[str]) -> Token:
    return Token(ELLIPSIS, "fold", "".join(texts)[:500])
