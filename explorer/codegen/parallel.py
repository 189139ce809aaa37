"""Parallel loops: the body becomes a function, which each thread runs on the shares it claims.

The values that it uses from outside travel in a *closure*, and keep their names on the way.
"""

from collections.abc import Callable

from explorer.codegen.control import stop_if_failed
from explorer.codegen.emitter import Emitter
from explorer.codegen.values import Value
from explorer.codegen.writer import Lines


def in_parallel(e: Emitter, trips: Value, write_share: Callable[[Value, Value], None]) -> None:
    """`write_share` is given the first iteration of a share, and its end."""
    code = e.code
    with code.elsewhere("task") as task, e.scope():
        job, closure = code.param("ptr", "job"), code.param("ptr", "closure")
        unpacking: Lines = []
        task.prologue.append(unpacking)

        claim, work = code.fresh("claim"), code.fresh("work")
        code.jump(claim)
        code.start(claim)
        share = code.define(
            "[2 x i64]", code.call("[2 x i64]", "explorer.claim", f"ptr {job}"), "share"
        )
        first, end = (
            code.compute("int64", 1, f"extractvalue [2 x i64] {share}, {position}", name)
            for position, name in enumerate(("first", "end"))
        )
        code.branch(code.define("i1", f"icmp ult {first}, {end.ref}", "more"), work, task.done)
        code.start(work)
        write_share(first, end)
        code.jump(claim)
        code.start(code.fresh("unreached"))

    captured = code.free_names(task)
    layout = "{" + ", ".join(code.types[name] for name in captured) + "}"
    packed = code.stack(layout, "closure")
    for position, name in enumerate(captured):
        type, field = code.types[name], f"i64 0, i32 {position}"
        align = 8 if type in ("ptr", "i64") else 1  # the frame may not align a vector
        slot = code.define("ptr", f"getelementptr {layout}, ptr {packed}, {field}", "slot")
        code.write(f"store {type} {name}, ptr {slot}, align {align}")
        slot = code.define(
            "ptr", f"getelementptr {layout}, ptr {closure}, {field}", "slot", unpacking
        )
        code.write(f"{name} = load {type}, ptr {slot}, align {align}", unpacking)
    args = ("ptr %thread", f"ptr @{task.name}", f"ptr {packed}", trips)
    code.write(code.call("void", "explorer.parallel", *args))
    stop_if_failed(e)
