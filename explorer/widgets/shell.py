"""What the explorer and its lone panes share: the front end, the traits and the messages."""

from typing import Any, ClassVar
from uuid import uuid4

import anywidget
import traitlets
from IPython.display import display

from explorer.diagnostics.progress import watched
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.rail import stop_names
from explorer.widgets.assets import script, styles
from explorer.widgets.requests import answer
from explorer.widgets.running import Running
from explorer.widgets.wire import Wire

_REMEMBERED_REPLIES = 64


def position_among(names: list[tuple[str, ...]], wanted: int | str) -> int:
    """The stop that a position or a name stands for, given the names of each."""
    for position, aliases in enumerate(names):
        if wanted in (position, position - len(names), *aliases):
            return position
    known = ", ".join(aliases[0] for aliases in names)
    raise traitlets.TraitError(f"There is no step {wanted!r}. The steps are {known}.")


class Shell(Running, anywidget.AnyWidget):
    """`step` is a position on the rail, where 0 is the source; it may be set to a step's name.

    `selection` is None, or a key such as "main", "main.lv2" or "main.y/else".
    """

    _esm = script()
    _css = styles()

    step = traitlets.Union([traitlets.Int(), traitlets.Unicode()]).tag(sync=True)
    selection = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    trace = traitlets.Instance(Trace)
    _setup = traitlets.Dict().tag(sync=True)
    _id = traitlets.Unicode().tag(sync=True)  # the model's own, which hearing.js needs

    # Requests wait for a running cell, so the answers to the first ones travel with the widget.
    first_requests: ClassVar[tuple[str, ...]] = ()

    def __init__(self, trace: Trace, step: int, **setup: Any) -> None:
        self._wire = Wire()
        self.trace = trace
        self._replies: dict[str, Json] = {}
        id = uuid4().hex
        super().__init__(model_id=id, _id=id, step=step, _setup=setup | self._first_answers(step))
        self.on_msg(self._reply)

    def static_html(self) -> str:
        """The picture that a saved notebook keeps."""
        raise NotImplementedError

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> Any:
        return self._wire.outward(super().get_state(key, drop_defaults))

    def set_state(self, sync_data: Json) -> None:
        super().set_state(self._wire.inward(sync_data))

    def send(self, content: Json, buffers: Any = None) -> None:
        super().send(self._wire.outward(content), buffers)

    def _answer(self, op: str, stop: Any, arguments: Json) -> Json:
        return answer(self.trace, op, stop, self.with_inputs(arguments))

    def _first_answers(self, stop: Any) -> Json:
        answers = {op: self._answer(op, stop, {}) for op in self.first_requests}
        return {"first": {"stop": stop, "answers": answers}}

    @traitlets.validate("step")
    def _position(self, proposal: Any) -> int:
        return position_among(stop_names(self.trace), proposal["value"])

    def _reply(self, _widget: object, request: Json, _buffers: object) -> None:
        # The page sends a request again if it hears nothing, and a run must not happen twice.
        id, arguments = request["id"], self._wire.inward(request["arguments"])
        if id not in self._replies:
            with watched(lambda status: self.send({"id": id, "progress": status})):
                reply = self._answer(request["op"], request["stop"], arguments)
            self._replies[id] = reply
        self.send({"id": id, **self._replies[id]})
        if len(self._replies) > _REMEMBERED_REPLIES:
            del self._replies[next(iter(self._replies))]

    def _ipython_display_(self) -> None:
        # Two outputs, because a trusted notebook shows only an error for a widget whose kernel
        # is gone, whatever else its output holds. The live widget's style sheet hides the first.
        picture = {"text/html": self.static_html(), "text/plain": repr(self)}
        view = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        live = {"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}
        for bundle in (picture, live):
            display(bundle, raw=True)  # type: ignore[no-untyped-call]
