"""Answers to lesson 10. Paste each cell over the one that it completes."""

# %% Predict: LLVM IR
lesson.instructions(axpy).check({"load": 2, "store": 1, "phi": 1})

# %% Predict: Checks that cost nothing
lesson.checks(lookup).check(1)

# %% 1. Four vectors a trip
sch = ex.Schedule(lesson.four_vectors.program)
(i,) = sch.get_loops("Y")
_, copies, lanes = sch.split(i, [None, 4, 8])
sch.unroll(copies)
sch.vectorize(lanes)

lesson.four_vectors.check(sch)

# %% 2. Make the check needless
kernel = """
@T.prim_func
def main(table: T.Buffer((256,)), index: T.Buffer((64,), "int32"), out: T.Buffer((64,))):
    for i in range(64):
        out[i] = table[T.max(T.min(index[i], 255), 0)]
"""
lesson.drop_the_check.check(kernel)

# %% 3. One rounding or two
a, b, c = 0.1, 10.0, -1.0  # 0.1 is a little over a tenth, but the product rounds to 1

lesson.one_rounding.check((a, b, c))
