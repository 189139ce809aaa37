"""The hot loop of each product, read from the assembly: its tile must stay in registers."""

import random
import re

import pytest

from explorer.codegen import host
from explorer.passes import BindParams
from explorer.runtime.library import KernelLibrary
from explorer.schedule import Target
from tests.schedule.test_products import lowered, whole_numbers
from tests.support.schedules import program

HEADS = ("b", "s", 12, 32)
# A body, its operands' shapes, and how many products it has. `w` is a constant.
PRODUCTS = {
    "symbolic": ("y = R.matmul(a, b)", {"a": ("m", "k"), "b": ("k", "n")}, 1),
    "gelu": (
        "y = R.nn.gelu(R.matmul(a, w) + c)",
        {"a": ("b", "s", 96), "w": (96, 192), "c": (192,)},
        1,
    ),
    "dots": ("y = R.linear(a, b)", {"a": ("m", 523), "b": (64, 523)}, 1),
    "convolution": (
        "y = R.nn.relu(R.nn.conv2d(a, w, padding=1))",
        {"a": ("n", 64, 14, 14), "w": (192, 64, 3, 3)},
        1,
    ),
    "deep convolution": (
        "y = R.nn.conv2d(a, w, padding=1)",
        {"a": (1, 256, 14, 14), "w": (256, 256, 3, 3)},
        1,
    ),
    "window": ("y = R.nn.conv2d(a, w, strides=2)", {"a": (1, 3, 63, 63), "w": (64, 3, 7, 7)}, 1),
    "attention": ("y = R.nn.attention(q, k, v)", {"q": HEADS, "k": HEADS, "v": HEADS}, 2),
    "long attention": ("y = R.nn.attention(q, k, v)", dict.fromkeys("qkv", ("b", "s", 1, 32)), 2),
}
VECTOR_ON_STACK = re.compile(r"^v.*\[rsp|\s[qds]\d+,.*\[sp")
MACHINES = [host.AVX2, host.AVX512, host.NEON]


def multiply_adds(lines):
    return sum(line.startswith(("vfmadd", "fmla")) for line in lines)


def hot_loops(assembly):
    """The innermost loops that are mostly multiply-adds and their loads."""
    lines = [line.strip() for line in assembly.splitlines() if ".loc" not in line]
    label, start = None, 0
    for number, line in enumerate(lines):
        if line.startswith(".LBB"):
            label, start = line.partition(":")[0], number
        elif label and line.endswith(label):
            body = lines[start + 1 : number + 1]
            if multiply_adds(body) >= max(8, 0.4 * len(body)):
                yield body


@pytest.mark.parametrize(
    ("name", "machine"),
    [
        pytest.param(
            name, machine, marks=[pytest.mark.full] * (i % 3 != j), id=f"{name} {machine.cpu}"
        )
        for i, name in enumerate(PRODUCTS)
        for j, machine in enumerate(MACHINES)
    ],
)
def test_the_tile_is_not_spilled(name, machine):
    body, shapes, products = PRODUCTS[name]
    module = program(body, **shapes)
    if "w" in shapes:
        module = BindParams("main", {"w": whole_numbers(random.Random(0), shapes["w"])})(module)
    module, _ = lowered(module, Target(machine.name, machine.vector_bits, machine.vector_registers))
    (kernel,) = module.kernels
    loops = list(hot_loops(KernelLibrary(module.kernels).assembly_of(kernel, machine)))
    assert len(loops) >= products
    assert not [line for loop in loops for line in loop if VECTOR_ON_STACK.search(line)]
