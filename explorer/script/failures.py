"""What to say when working out an expression raises one of Python's own exceptions."""

import ast
import inspect
import re
import traceback
from contextlib import suppress
from typing import Any

from explorer.diagnostics import ParseError, did_you_mean

_WRONG_CALL = re.compile(r"[\w.<>]+\(\) ((?:got|missing|takes) .*)")  # as Python words it
# These hand a script's values to Python's own operators and functions, which may refuse them.
_RUN_PYTHON = ("explorer.script.evaluator", "explorer.script.python_values")


class UnexpectedError(ParseError):
    """Our own code failed on a value that it should have refused in so many words."""


def explain(node: ast.expr, error: Exception) -> ParseError:
    """An exception is the script's own, like that of `1 / 0`, unless our code tripped."""
    culprit = quote(node.func if isinstance(node, ast.Call) else node)
    message = f"`{culprit}` failed with {type(error).__name__}: {str(error)[:300]}"
    if _is_scripts_own(error):
        return ParseError(message)
    hint = "Check what it is given. That explorer cannot say more is a fault of its own."
    return UnexpectedError(message, hint=hint)


def _is_scripts_own(error: Exception) -> bool:
    """Whether it came from Python's operators, or from a helper that the user wrote."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in frames:
        module = frame.f_globals.get("__name__", "")
        if module not in _RUN_PYTHON and frame.f_code.co_name != "call_python":
            return not module.startswith("explorer.")
    return True


def check_arguments(
    node: ast.Call, callee: Any, args: list[Any], keywords: dict[str, Any], error: TypeError
) -> None:
    """Python words a wrong call in terms of our functions, and not of what the script says."""
    name = quote(node.func)
    with suppress(ValueError):  # some built-in functions have no signature
        signature = inspect.signature(callee)
        kinds = [parameter.kind for parameter in signature.parameters.values()]
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            for keyword in keywords.keys() - signature.parameters.keys():
                hint = did_you_mean(keyword, signature.parameters)
                raise ParseError(f"{name} has no parameter `{keyword}`.", hint=hint)
        try:
            signature.bind(*args, **keywords)
        except TypeError as mismatch:
            hint = f"Write {name}({', '.join(signature.parameters)})."
            raise ParseError(f"{name}: {mismatch}.", hint=hint) from None
    if (passed_on := _WRONG_CALL.match(str(error))) and _is_ours(callee):
        raise ParseError(f"{name} {passed_on[1]}.") from None


def _is_ours(callee: object) -> bool:
    """Such a name may hand its arguments to a helper, whose own name means nothing to the user."""
    module = getattr(getattr(callee, "func", callee), "__module__", None)
    return (module or "").startswith("explorer.")


def quote(node: ast.expr) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 40 else f"{text[:37]}..."
