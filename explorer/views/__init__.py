"""Pure functions from a step to JSON-ready data. The widgets only draw what these return."""

from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
