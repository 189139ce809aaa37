"""ConvertToDataflow and ToNonDataflow."""

import pytest

import explorer as ex
from explorer.passes import ConvertToDataflow, ToNonDataflow
from tests.support.passes import check, main, module


def impure(body):
    return main(body, options="pure=False")


def test_runs_end_at_branches_and_impure_calls():
    rest = (
        'p = R.call_packed("f", b)\nc = R.exp(b)\nif R.const(True):\n'
        " r = R.exp(c)\nelse:\n r = R.exp(y)\nreturn r"
    )
    outcome = ConvertToDataflow().run(
        ex.parse(module(impure(f"a = R.exp(x)\nb = R.exp(a)\n{rest}")))
    )
    decisions = {r.subject: r.cause for r in outcome.remarks if r.kind in ("kept", "moved")}
    assert decisions.items() >= {
        *(("a", "pure run"), ("b", "pure run")),
        *(("p", "impure"), ("c", "too short"), ("r", "branch")),
    }
    first = outcome.after["main"].body.blocks[0]
    assert first.is_dataflow and [var.name for var in first.outputs] == ["b"]


def test_an_existing_block_takes_in_its_neighbours():
    check(
        ConvertToDataflow(min_size=5),
        main(
            "a = R.exp(x)\nwith R.dataflow():\n b = R.exp(a)\n R.output(b)\nc = R.exp(b)\nreturn c"
        ),
        main(
            "with R.dataflow():\n a = R.exp(x)\n b = R.exp(a)\n"
            " c = R.exp(b)\n R.output(c)\nreturn c"
        ),
        [
            *("moved a: joins block", "moved c: joins block"),
            *("unexported a: now local", "unexported b: now local"),
        ],
    )


def test_defining_an_impure_function_is_pure():
    local = '@R.function(pure=False)\ndef f():\n p = R.call_packed("f")\n return p\n'
    inside = "".join(f" {line}\n" for line in local.splitlines())
    check(
        ConvertToDataflow(min_size=1),
        impure(f"{local}return f"),
        impure(f"with R.dataflow():\n{inside} R.output(f)\nreturn f"),
        ["kept p: impure", "moved f: pure run"],
        like_tvm=False,
    )


def test_a_bad_size_is_refused():
    with pytest.raises(ex.PassError, match="min_size"):
        ConvertToDataflow("2")(ex.parse(module(main("return x"))))


def test_blocks_dissolve_in_order():
    check(
        ToNonDataflow(),
        main(
            "with R.dataflow():\n a = R.exp(x)\n b = R.exp(a)\n R.output(b)\nc = R.exp(b)\nreturn c"
        ),
        main("a = R.exp(x)\nb = R.exp(a)\nc = R.exp(b)\nreturn c"),
        ["moved a: ordinary", "moved b: ordinary"],
    )
