"""Which calls are accepted, and with which types, compared with TVM."""

import random

import pytest

import explorer as ex
from explorer.ops.base import Example
from explorer.ops.signatures import signature_of
from tests.support.compare import assert_close
from tests.support.operator_cases import TENSOR_OPERATORS, Case, examples, ordinary
from tests.support.oracle import assert_same_as_tvm, tvm_parse


def program(call):
    return f"""
@R.function(pure=False)
def main(
    x: R.Tensor(("n", 3), "float32"), v: R.Tensor((3,), "float32"), i: R.Tensor((2,), "int64"),
    image: R.Tensor((1, 4, 6, 6), "float32"), w: R.Tensor((2, 4, 3, 3), "float32"),
    big: R.Tensor((1, 4, "h", "k"), "float32"), s: R.Shape(["m", 3]), vague: R.Shape(ndim=2),
    thing: R.Any,
):
    n, m = T.int64(), T.int64()
    result = R.{call}
    return result
"""


ACCEPTED = """
null_value()
shape_of(x)
shape_to_tensor(s)
tensor_to_shape(i)
builtin.alloc_tensor(R.shape([n]), "float32", 0)
vm.alloc_storage(R.shape([12]), 0, "uint8")
vm.alloc_tensor(thing, 0, s, "float32")
vm.alloc_tensor(thing, 0, vague, "float32")
vm.kill_object(thing)
memory.alloc_storage(R.shape([12]), 0, "global", "float32")
memory.alloc_tensor(thing, 0, s, "float32")
memory.alloc_tensor(thing, 4, R.shape([n]), "int8")
memory.kill_storage(thing)
memory.kill_tensor(x)
call_inplace_packed("f", v, x, inplace_indices=0, ty_args=R.Tensor((3,), "float32"))
print(1.5, x)
linear(x, x, R.const(1.0))
nn.relu6(x)
zeros(s, "int8")
exp(R.ones(vague, "float32"))
add(R.zeros(s, "float32"), R.ones(s, "float32"))
broadcast_to(v, s)
reshape(x, s)
reshape(x, vague)
reshape(big, (0, -1, 8))
reshape(x, (-1, 2, m))
take(x, n, axis=0)
add(x, 1.0)
add(R.astype(i, "int32"), 1)
add(n, m)
less(x, R.astype(v, "float16"))
concat([x, R.permute_dims(x)])
squeeze(x)
squeeze(x, 0)
split(x, [2, 5])
split(x, 3)
tile(x, [2, 3, 1])
strided_slice(x, [0], [2], [4])
strided_slice(x, [0], [0], [n], [2])
strided_slice(x, [0], [-2], [n])
nn.conv2d(big, w, strides=2, padding=[1, 2])
nn.conv2d(big, w, strides=[2, 3], padding=[1, 2, 0, 7], dilation=2)
nn.max_pool2d(R.nn.conv2d(big, w, padding=1), 2, 2)
nn.max_pool2d(R.nn.conv2d(big, w, strides=2, padding=1), 3, 2, 1)
nn.max_pool2d(R.nn.max_pool2d(big, 2, 2), 2, 2)
nn.max_pool2d(big, 3, 2, 1, ceil_mode=True)
nn.layer_norm(x, v, v, axes=0)
"""


@pytest.mark.parametrize("call", ACCEPTED.strip().splitlines())
def test_typed_as_in_tvm(call):
    assert_same_as_tvm(ex.parse(program(call)), tvm_parse(program(call)))


REFUSED_BY_BOTH = {
    "add(v, i)": "float32 and int64",
    "add(v, w, axis=0)": "no parameter `axis`",
    "add(v, image)": "equal or 1",
    "exp(i)": "floating-point",
    "exp(s)": "must be a tensor",
    "where(v, v, v)": "boolean",
    "matmul(v, image)": "inner dimensions",
    "reshape(v, (2, 2))": "numbers of elements",
    "reshape(v, (-1, -1))": "one size may be -1",
    "broadcast_to(v, (4,))": "1 or that of the target",
    "broadcast_to(x, (3,))": "cannot be broadcast",
    "permute_dims(x, [0, 0])": "twice",
    "sum(x, axis=2)": "axis 2 does not exist",
    "argmax(x, axis=[0])": "an integer",
    "concat([])": "at least one",
    "concat([x, v])": "one rank",
    "concat([image, w])": "must match",
    "expand_dims(v, [0, 0])": "twice",
    "take(x, i)": "only a vector",
    "take(v, v)": "integer tensor",
    "strided_slice(x, [0, 1], [0], [1])": "equally long",
    "split(x, 0)": "at least 1",
    "full((2,), v)": "rank 0",
    "tril(v)": "rank 2 or more",
    'einsum([x], "i->i")': "does not fit",
    "scatter_elements(x, i, v)": "rank 2",
    "nn.conv2d(image, w, groups=2)": "channels",
    "nn.conv2d(image, w, padding=[1, 2, 3])": "padding",
    "nn.conv2d(x, w)": "rank 4",
    'nn.conv2d(image, w, data_layout="OIHW")': "letters",
    "nn.conv2d_transpose(image, R.permute_dims(w, [1, 0, 2, 3]), output_padding=1)": "stride",
    "nn.max_pool2d(image, [1, 2, 3])": "pool_size",
    "nn.layer_norm(image, v, v, -1)": "gamma",
    "nn.group_norm(x, v, v, 2, 1, [0])": "num_groups",
    "nn.nll_loss(x, v)": "integer tensor",
    "nn.pad(x, [1, 1])": "two numbers for each axis",
    'quantize(x, v, i, out_dtype="float32")': "out_dtype",
    "shape_of(s)": "takes a tensor",
    "tensor_to_shape(x)": "vector",
    'call_inplace_packed("f", v, inplace_indices=1, ty_args=R.Any)': "names none",
}

# TVM gives these a type, though no run could succeed or the size would be negative.
REFUSED_BY_US = {
    "bitwise_and(v, v)": "integers or booleans",
    "atan2(i, i)": "floating-point",
    "nn.max_pool2d(image, 9)": "as long as the window",
    "strided_slice(v, [0], [0], [9], assume_inbound=True)": "in bounds",
    'nn.conv2d(image, w, out_layout="NCHW4c")': "letters",
}


@pytest.mark.parametrize(("call", "words"), (REFUSED_BY_BOTH | REFUSED_BY_US).items())
def test_refused(call, words):
    with pytest.raises(ex.ExplorerError, match=words) as error:
        ex.parse(program(call))
    assert error.value.line == 10
    if call in REFUSED_BY_US:
        tvm_parse(program(call))
    else:
        with pytest.raises(Exception):  # noqa: B017  (TVM has no one class of error)
            tvm_parse(program(call))


ODD_ATTRIBUTES = [None, 0, -1, 2, 5, -7, 0.5, True, "", "i", "int8", [], [0], [-1, 1], [2, 0, 1]]
ODD_OPERANDS = [
    (),
    (0,),
    (1,),
    (2, 0),
    (2, 3),
    (0, 2, 1),
    (2, 0, 3, 3),
    (1, 1, 1, 1),
    -1,
    0,
    2.5,
    [],
]


def odd_case(rng, case):
    """An example with one attribute or operand, and perhaps the dtype, changed at random."""
    op, operands = TENSOR_OPERATORS[case.name], list(case.example.operands)
    attributes = dict(case.example.attributes)
    names = [name for name in signature_of(op).parameters if name not in op.operand_kinds()]
    if names and rng.random() < 0.5:
        attributes[rng.choice(names)] = rng.choice(ODD_ATTRIBUTES)
    elif isinstance(operands[position := rng.randrange(len(operands))], list):
        operands[position] = rng.choices(ODD_OPERANDS, k=len(operands[position]))
    else:
        operands[position] = rng.choice(ODD_OPERANDS)
    dtype = rng.choice([case.dtype, case.dtype, "bool", "uint8", "float16"])
    return Case(case.name, Example(*operands, operand_dtype=dtype, **attributes))


@pytest.mark.parametrize("count", [400, pytest.param(8000, marks=pytest.mark.full)])
def test_odd_calls_are_refused_or_agree_with_their_loops(count):
    rng = random.Random(count)
    problems, ran = [], 0
    for case in rng.choices(
        [case for case in examples() if case.example.attributes or len(case.example.operands) > 1],
        k=count,
    ):
        case = odd_case(rng, case)
        sizes = {symbol: rng.randint(0, 4) for symbol in case.symbols}
        args = case.arguments(sizes, ordinary(0), static=True)
        try:
            try:
                module = ex.parse(case.function(sizes=sizes))
                expected = ex.interpret(module, *args)
            except (ex.ShapeError, ex.RunError):
                continue
            assert_close(ex.interpret(ex.passes.LegalizeOps()(module), *args), expected)
            ran += 1
        except Exception as error:
            problems.append(
                f"{case} {sizes}: {type(error).__name__} {' '.join(str(error).split())[:150]}"
            )
    assert not problems, "\n".join(problems)
    assert ran > count // 10
