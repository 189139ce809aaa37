"""Passes as the widget lists them: what can be added, and how its options are written as text."""

import ast
import dataclasses
import inspect
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.diagnostics import ExplorerError
from explorer.passes.by_name import PASSES
from explorer.pipeline.step import name_of
from explorer.rewrite import Pass
from explorer.rewrite.passes import purpose_of

Transform = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Recipe:
    """A built-in pass has a `maker`, which takes options. Any other pass is used as it is."""

    given: Transform
    maker: Callable[..., Pass] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return name_of(self.given)

    @property
    def purpose(self) -> str:
        return self.given.purpose if isinstance(self.given, Pass) else purpose_of(self.given)

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.maker).parameters if self.maker else {}

    def options_with(self, texts: Mapping[str, str]) -> dict[str, Any]:
        """The options, with those that the user typed. An empty text stands for the default."""
        options = {name: value for name, value in self.options.items() if name not in texts}
        for name, parameter in self.parameters.items():
            if texts.get(name):
                options[name] = read_option(parameter, texts[name])
            elif name not in options and parameter.default is parameter.empty:
                raise ExplorerError(f"It needs a value for `{name}`.")
        return options

    def make(self, texts: Mapping[str, str]) -> Transform:
        options = self.options_with(texts)
        return self.maker(**options) if self.maker and texts else self.given


def recipe_of(transform: Transform) -> Recipe:
    maker = PASSES.get(name_of(transform))
    if transform is maker:
        return Recipe(transform, maker)
    if isinstance(transform, Pass) and maker and transform.purpose == purpose_of(maker):
        return Recipe(transform, maker, transform.options)
    return Recipe(transform)


def looks_like_pass(value: object) -> bool:
    """A plain function gives itself away only by the name of its one parameter."""
    if inspect.isfunction(value) and value.__module__ == "__main__":
        return [*inspect.signature(value).parameters] in (["module"], ["mod"])
    return isinstance(value, Pass)


def built_in_recipes() -> Iterator[Recipe]:
    return map(recipe_of, PASSES.values())


def read_option(parameter: inspect.Parameter, text: str) -> Any:
    """A Python literal, or a record such as `Target(...)` made of literals. Nothing is run."""
    kinds = typing.get_args(parameter.annotation) or (parameter.annotation,)
    records = {k.__name__: k for k in kinds if isinstance(k, type) and dataclasses.is_dataclass(k)}
    try:
        match ast.parse(text.strip(), mode="eval").body:
            case ast.Call(ast.Name(name), args, keywords) if name in records:
                fields = {str(word.arg): ast.literal_eval(word.value) for word in keywords}
                return records[name](*map(ast.literal_eval, args), **fields)
            case literal:
                return ast.literal_eval(literal)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        if parameter.annotation in (str, str | None):
            return text  # the quotes may be left out
    forms = [f"{n}({', '.join(f.name for f in dataclasses.fields(k))})" for n, k in records.items()]
    wanted = " or ".join(forms) or 'a Python literal, such as 2, "main" or {"n": 8}'
    raise ExplorerError(f"`{parameter.name}` must be {wanted}.")
