"""`%%explore`: a notebook cell that holds TVMScript, pasted as it is."""

import argparse
from typing import Any

from explorer.api import explore
from explorer.diagnostics import ExplorerError
from explorer.passes.by_name import passes_named
from explorer.pipeline.trace import Trace
from explorer.script import parse


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext explorer` calls."""

    arguments = argparse.ArgumentParser("%%explore", add_help=False, exit_on_error=False)
    arguments.add_argument("variable", nargs="?")
    arguments.add_argument("--passes", metavar="A,B")
    arguments.add_argument("--module", metavar="NAME")

    def explore_cell(line: str, cell: str) -> Trace:
        """Run passes over the TVMScript in this cell, and show each step.

        %%explore [variable to keep the trace in] [--passes A,B] [--module NAME]
        """
        try:
            options, unknown = arguments.parse_known_args(line.split())
        except argparse.ArgumentError as error:
            raise ExplorerError(f"%%explore: {error}.") from None
        if unknown:
            hint = "Write %%explore [variable] [--passes A,B] [--module NAME]."
            raise ExplorerError(f"%%explore does not take `{unknown[0]}`.", hint=hint)
        # The blank line stands for `%%explore`, so that line numbers are the editor's.
        module = parse(f"\n{cell}", options.module, filename="<cell>")
        trace = explore(module, None if options.passes is None else passes_named(options.passes))
        if options.variable:
            shell.user_ns[options.variable] = trace
        return trace

    shell.register_magic_function(explore_cell, "cell", "explore")
