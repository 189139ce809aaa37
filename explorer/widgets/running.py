"""What Python tells the page about running: the inputs it gave, and the latest verdicts."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import traitlets

from explorer.diagnostics import ExplorerError
from explorer.pipeline.trace import Trace
from explorer.pipeline.verify import watchers
from explorer.pipeline.verify.signatures import entries_of
from explorer.pipeline.verify.suite import accepted
from explorer.views import Json
from explorer.views.verdicts import verdicts_view


class Running(traitlets.HasTraits):
    """`inputs` holds arguments for Run and Verify: all of them in a list, or some in a dict."""

    inputs = traitlets.Any(None, allow_none=True)
    trace = traitlets.Instance(Trace)
    _given = traitlets.Any().tag(sync=True)
    _verdicts = traitlets.Any().tag(sync=True)

    _arrays: Mapping[str, Any] | None = None
    _times_given = 0

    def with_inputs(self, arguments: Json) -> Json:
        """The page only says that it wants the given inputs. The arrays stay here."""
        if "given" not in arguments:
            return arguments
        return arguments | {"given": self._arrays if arguments["given"] else None}

    def on_verified(self, trace: Trace) -> None:
        if trace is self.trace:
            self._verdicts = verdicts_view(trace)

    @traitlets.validate("inputs")
    def _fitting(self, proposal: Any) -> Any:
        if proposal["value"] is not None:
            self._read(proposal["value"])
        return proposal["value"]

    @traitlets.observe("inputs", "trace")
    def _renew(self, change: Any) -> None:
        watchers.add(self)
        self.on_verified(self.trace)
        self._arrays, about = None, None
        with suppress(ExplorerError):  # an edited program may no longer take them
            if self.inputs is not None:
                self._arrays, sizes = self._read(self.inputs)
                self._times_given += 1
                about = {"names": [*self._arrays], "sizes": sizes, "version": self._times_given}
        self._given = about

    def _read(self, inputs: Any) -> tuple[dict[str, Any], dict[str, int]]:
        source = self.trace.source.after
        several = isinstance(inputs, list | tuple | Mapping)
        return accepted(source, entries_of(source)[0], inputs if several else [inputs])
