"""`%%explore`: a notebook cell that holds TVMScript, pasted as it is."""

from typing import Any

from IPython.core import magic_arguments

from explorer.api import explore
from explorer.passes.by_name import passes_named
from explorer.pipeline.trace import Trace
from explorer.script import parse


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext explorer` calls."""

    @magic_arguments.magic_arguments("explore")
    @magic_arguments.argument("variable", nargs="?", help="a name to keep the trace under")
    @magic_arguments.argument("--passes", metavar="A,B", help="default: the whole pipeline")
    @magic_arguments.argument("--module", metavar="NAME", help="if the cell defines several")
    def explore_cell(line: str, cell: str) -> Trace:
        """Run passes over the TVMScript in this cell, and show each step."""
        options = magic_arguments.parse_argstring(explore_cell, line)
        # The blank line stands for `%%explore`, so that line numbers are the editor's.
        module = parse(f"\n{cell}", options.module, filename="<cell>")
        trace = explore(module, None if options.passes is None else passes_named(options.passes))
        if options.variable:
            shell.user_ns[options.variable] = trace
        return trace

    shell.register_magic_function(explore_cell, "cell", "explore")
