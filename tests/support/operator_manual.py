"""Writes docs/operators.md from the definitions: `python -m tests.support.operator_manual`."""

import inspect
from pathlib import Path

from explorer.ir.scalar import Literal
from explorer.ops import OPERATORS, TensorOperator
from explorer.ops.base import Shorthand
from explorer.ops.signatures import signature_of

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"

SECTIONS = {
    "Elementwise, of one tensor": ["unary"],
    "Elementwise, with broadcasting": ["binary"],
    "Activations": ["activations", "softmax"],
    "Creating tensors": ["create", "diagonals"],
    "Shapes and layout": ["reshape", "layout", "join", "slicing"],
    "Indexing": ["gather", "gather_nd", "scatter"],
    "Reductions": ["reduce", "moments", "scan"],
    "Sorting and searching": ["sorting", "search"],
    "Products": ["linear_algebra", "einsum", "attention"],
    "Convolution and pooling": [
        "convolution",
        "convolution_transposed",
        "pooling",
        "pooling_adaptive",
    ],
    "Normalisation, losses and quantisation": ["normalization", "losses", "quantize"],
    "Shapes as values": ["shape_values"],
    "Calls and effects": ["calls", "effects"],
    "Memory": ["memory"],
}

INTRODUCTION = """\
# Operators

These are the operators that a graph function can call, each as `R.<name>`. Names, parameters and
defaults are TVM's. This page is generated from the definitions in `explorer/ops/` by
`python -m tests.support.operator_manual`.

```python
import numpy as np
import explorer as ex

module = ex.parse('''
@R.function
def main(x: R.Tensor(("n", 4), "float32")):
    return R.sum(R.nn.relu(x), axis=1)
''')
assert ex.interpret(module, np.float32([[1, -2, 3, -4]])).tolist() == [4]
```

## What holds for all of them

- Floats follow IEEE 754. Sums, products and formulas of several steps work on float16 as float32.
- Integers wrap. Dividing one by zero is a `RunError`, and so is an index out of range.
- Arithmetic on booleans treats them as 0 and 1, and any result but 0 is true.
- What an operator needs of its sizes is checked when the program is read. If the sizes are
  symbolic, it is checked when the program runs.
- A layout is any order of its letters, such as `NHWC`. Packed layouts such as `NCHW4c` are refused.
- Scans, sorts, scatters, `unique`, `nonzero` and integer `power` run as plain sequential loops,
  which are neither fused nor scheduled.

## Adding one

An operator is one class under `@operator("name")`, or one `row` of an elementwise table.

| Member | Says |
|---|---|
| fields | The attributes, in the order of the call |
| `infer` | The operands, the result's type, and what the sizes must satisfy |
| `reference` | The result, in NumPy |
| `compute` | The result as a tensor expression, written without looking at `reference` |
| `examples` | Calls on which the tests compare these three, compiled code and TVM |
"""


def _default(value):
    if isinstance(value, Literal):
        value = value.value
    if isinstance(value, tuple) and len(value) == 1:
        value = value[0]
    return repr(value).replace("'", '"')


def _row(name, op):
    if issubclass(op, TensorOperator):
        signature = signature_of(op)
    else:
        signature = inspect.signature(op.expand if issubclass(op, Shorthand) else op.build)
    parameters = ", ".join(
        "*" * (p.kind is p.VAR_POSITIONAL)
        + p.name
        + ("" if p.default is p.empty else f"={_default(p.default)}")
        for p in signature.parameters.values()
    )
    meaning = " ".join(op.__doc__.split()) + " Impure." * (not op.is_pure)
    return f"| `{name}({parameters})` | {meaning} |\n"


def page():
    rows = {family: [] for families in SECTIONS.values() for family in families}
    for name, op in OPERATORS.items():
        rows[op.__module__.removeprefix("explorer.ops.")].append(_row(name, op))
    tables = (
        f"\n## {title}\n\n| Operator | Result |\n|---|---|\n"
        + "".join(row for family in families for row in rows[family])
        for title, families in SECTIONS.items()
    )
    return INTRODUCTION + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page())
