"""TopologicalSort."""

import pytest

import explorer as ex
from explorer.passes import TopologicalSort
from tests.support.oracle import assert_same_as_tvm, tvm_parse
from tests.support.passes import BUMP, causes, main, module, tvm_pass

OPTIONS = [
    (o, d) for o in ("depth-first", "breadth-first") for d in ("from-inputs", "from-outputs")
]


def block(*lines):
    inside = "".join(f" {line}\n" for line in lines)
    return module(
        [BUMP, main(f"k = T.int64()\nwith R.dataflow():\n{inside} R.output(r)\nreturn r")]
    )


def order(outcome):
    return "".join(binding.var.name for binding in outcome.after["main"].bindings)


@pytest.mark.parametrize(
    ("options", "expected"), list(zip(OPTIONS, ["abcdr", "abcdr", "acbdr", "cadbr"], strict=True))
)
def test_each_order(options, expected):
    text = block("c = R.exp(y)", "a = R.exp(x)", "b = R.exp(a)", "d = R.exp(c)", "r = R.add(b, d)")
    outcome = TopologicalSort(*options).run(ex.parse(text))
    assert_same_as_tvm(outcome.after, tvm_pass(TopologicalSort(*options))(tvm_parse(text)))
    assert order(outcome) == expected
    moved = [new for new, old in zip(expected, "cabdr", strict=True) if new != old]
    assert sorted(causes(outcome)) == sorted(f"moved {name}: reordered" for name in moved)


def test_a_size_is_defined_before_its_use():
    text = block(
        'a = R.match_cast(y, R.Tensor((k,), "float32"))',
        'b = R.ones((k,), "float32")',
        "r = (b, a)",
    )
    outcome = TopologicalSort(direction="from-outputs").run(ex.parse(text))
    assert (order(outcome), causes(outcome)) == ("abr", ["kept b: needs name"])


def test_a_tensor_is_read_before_it_is_overwritten():
    text = block(
        "a = R.add(x, y)", "b = R.call_tir_inplace(Module.bump, (x,), [0], V)", "r = (b, a)"
    )
    outcome = TopologicalSort().run(ex.parse(text))
    assert (order(outcome), causes(outcome)) == ("abr", ["kept b: overwrite"])


@pytest.mark.parametrize("option", ["order", "direction"])
def test_bad_options(option):
    with pytest.raises(ex.PassError, match=option):
        TopologicalSort(**{option: "sideways"})(ex.parse(block("r = x")))
