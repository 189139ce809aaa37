"""Branches and run-time checks, for scalars and for vectors.

The lanes of a vector may disagree about a condition. Then both sides run, each under a mask.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from explorer.codegen import abi
from explorer.codegen.emitter import Emitter, Fault
from explorer.codegen.integers import instruction, pick, resize
from explorer.codegen.values import Value, constant, llvm_type
from explorer.symbolic import Dim

Arm: TypeAlias = Callable[[], Value | None]


def negate(e: Emitter, test: Value) -> Value:
    if test.ref in ("true", "false"):
        return constant(test.ref == "false", "bool")
    result = instruction(e.code, "xor", test, constant(True, "bool"))
    return Value(result.ref, "bool", test.lanes, if_true=test.if_false, if_false=test.if_true)


def choose(
    e: Emitter, test: Value, then: Arm, otherwise: Arm | None = None, ragged: Arm | None = None
) -> Value | None:
    """Run one arm or the other. If they give values, both give as many lanes as `test` or more.

    `ragged`, if given, does all that is to be done when the test fails in any lane.
    """
    if test.lanes == 1:
        return branch(e, test, then, otherwise)

    def masked() -> Value | None:
        a = _under_mask(e, test, then)
        b = _under_mask(e, negate(e, test), otherwise) if otherwise else None
        return pick(e.code, test, a, b) if a and b else None

    if e.mask:
        return masked()
    # Usually only the last vector of a row is ragged, so the others get code without masks.
    every = test.every or _compare_bits(e, test, "eq", -1)
    return branch(
        e, Value(every.ref, "bool", if_true=test.if_true), then, ragged or masked, likely=True
    )


def branch(
    e: Emitter, test: Value, then: Arm, otherwise: Arm | None, likely: bool = False
) -> Value | None:
    if test.ref in ("true", "false"):
        arm = then if test.ref == "true" else otherwise
        with assuming(e, test.if_true if arm is then else test.if_false):
            return arm() if arm else None

    code = e.code
    first, second, after = code.fresh("then"), code.fresh("else"), code.fresh("endif")
    code.branch(test.ref, first, second if otherwise else after, likely)
    results = []
    for label, arm, facts in ((first, then, test.if_true), (second, otherwise, test.if_false)):
        if arm:
            code.start(label)
            with code.scope(), assuming(e, facts):
                results.append((arm(), code.function.label))
            code.jump(after)
    code.start(after)
    if not (value := results[0][0]):
        return None
    sources = ", ".join(f"[{result.ref}, {label}]" for result, label in results if result)
    name = code.define(value.type, f"phi {value.type} {sources}", "chosen")
    return Value(name, value.dtype, value.lanes)


def _running(e: Emitter, test: Value) -> Value:
    return instruction(e.code, "and", e.mask, test) if e.mask else test


def _under_mask(e: Emitter, test: Value, arm: Arm) -> Value | None:
    mask = _running(e, test)
    result: Value | None = None

    def run() -> Value | None:
        nonlocal result
        with e.scope(mask=mask), assuming(e, test.if_true):
            result = arm()
        return result

    def skip() -> Value | None:
        return result and Value("zeroinitializer", result.dtype, result.lanes)

    return branch(e, any_lane(e, mask), run, skip)


@contextmanager
def assuming(e: Emitter, facts: Iterable[Dim]) -> Iterator[None]:
    with e.prover.scope():
        for fact in facts:
            e.prover.learn(fact)
        yield


def any_lane(e: Emitter, mask: Value) -> Value:
    return _compare_bits(e, mask, "ne", 0)


def _bits(e: Emitter, mask: Value) -> str:
    type = f"i{mask.lanes}"
    return f"{type} {e.code.pure(type, f'bitcast {mask} to {type}', 'bits')}"


def _compare_bits(e: Emitter, mask: Value, relation: str, bits: int) -> Value:
    return e.code.compute("bool", 1, f"icmp {relation} {_bits(e, mask)}, {bits}", "lanes")


def require(
    e: Emitter,
    test: Value,
    message: Callable[..., str],
    values: Sequence[Value] = (),
    hint: str | None = None,
) -> None:
    """Unless `test` holds in every running lane, fail with `message(*values)`."""
    code = e.code
    if test.ref != "true":
        passed, failed = code.fresh("ok"), code.fresh("fault")
        holds = test if test.lanes == 1 else None if e.mask else test.every
        holds = holds or _compare_bits(e, _running(e, negate(e, test)), "eq", 0)
        code.branch(holds.ref, passed, failed, likely=True)
        code.start(failed)
        with code.scope(), code.pinned():
            tests = code.alike(test, *values)[0]
            lane = _first_lane(e, _running(e, negate(e, tests))) if tests.lanes > 1 else 0
            _fail(e, message, [code.lane(value, lane) for value in values], hint)
        code.start(passed)
    for fact in test.if_true:
        e.prover.learn(fact)


def _first_lane(e: Emitter, mask: Value) -> str:
    callee = f"llvm.experimental.cttz.elts.i64.v{mask.lanes}i1"
    return e.code.pure("i64", e.code.call("i64", callee, mask, "i1 false"), "lane")


def _fail(e: Emitter, message: Callable[..., str], values: list[Value], hint: str | None) -> None:
    code, faults = e.code, e.program.faults
    faults.append(Fault(message, tuple(value.dtype for value in values), e.span, hint))
    for position, value in enumerate(values):
        store_slot(e, value, thread_field(e, abi.THREAD_VALUES + position))
    code.write(code.call("void", "explorer.fail", "ptr %thread", f"i64 {len(faults)}"))
    code.jump(code.function.done)


def stop_if_failed(e: Emitter) -> None:
    """Return at once if another function, or another thread, has failed."""
    failed = e.code.define("i64", e.code.call("i64", "explorer.status", "ptr %thread"), "status")
    going = e.code.fresh("ok")
    fine = e.code.define("i1", f"icmp eq i64 {failed}, 0", "fine")
    e.code.branch(fine, going, e.code.function.done, likely=True)
    e.code.start(going)


def thread_field(e: Emitter, position: int) -> str:
    return e.code.define("ptr", f"getelementptr i64, ptr %thread, i64 {position}", "field")


def store_slot(e: Emitter, value: Value, pointer: str) -> None:
    """Write a scalar into eight bytes: an integer as an int64, and a float as a double."""
    if value.dtype in ("float16", "float32"):
        value = e.code.compute("float64", 1, f"fpext {value} to {llvm_type('float64')}")
    elif value.dtype != "float64":
        value = resize(e.code, value, "int64")
    e.code.write(f"store {value}, ptr {pointer}")
