"""Programs for the views of fusion, memory and loops."""

import explorer as ex

LAYERS = """
@R.function
def main(x: R.Tensor(("n", 784), "float32"), w1: R.Tensor((784, 128), "float32"), b1: R.Tensor((128,), "float32"), w2: R.Tensor((128, 128), "float32"), w3: R.Tensor((128, 64), "float32"), w4: R.Tensor((64, 10), "float32")):
    with R.dataflow():
        a = R.matmul(x, w1)
        b = R.add(a, b1)
        h1 = R.nn.relu(b)
        c = R.matmul(h1, w2)
        h2 = R.nn.relu(c)
        h3 = R.matmul(h2, w3)
        logits = R.matmul(h3, w4)
        y = R.nn.softmax(logits)
        R.output(y)
    return y
"""  # noqa: E501


def matmul(rows, columns, depth):
    return f"""
@T.prim_func
def main(A: T.Buffer(({rows}, {depth})), B: T.Buffer(({depth}, {columns})), C: T.Buffer(({rows}, {columns}))):
    for i, j, k in T.grid({rows}, {columns}, {depth}):
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0.0
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""  # noqa: E501


def tiled(rows, columns, depth):
    """A product in tiles of 4 x 8, whose rows are vectors."""
    sch = ex.Schedule(ex.parse(matmul(rows, columns, depth)))
    i, j, k = sch.get_loops(sch.get_block("C"))
    i0, i1 = sch.split(i, factors=[None, 4])
    j0, j1 = sch.split(j, factors=[None, 8])
    sch.reorder(i0, j0, i1, k, j1)
    sch.vectorize(j1)
    return sch
