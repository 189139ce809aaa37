"""Answers to lesson 7. Paste each cell over the one that it completes."""

# %% Predict: A formula becomes a nest
lesson.extents(matmul).check([4, 5, 6])

# %% Predict: Lowering an operator
lesson.nest_count(classify).check(5)

# %% 1. A sliding window
X = te.placeholder((10,), "float32", name="X")
W = te.placeholder((3,), "float32", name="W")
k = te.reduce_axis((0, 3), name="k")
Y = te.compute((8,), lambda i: te.sum(X[i + k] * W[k], axis=k), name="Y")

lesson.convolve.check([X, W, Y])

# %% 2. Mend the row maximum
kernel = """
@T.prim_func
def main(A: T.Buffer((8, 3), "float32"), M: T.Buffer((8,), "float32")):
    for i, k in T.grid(8, 3):
        with T.sblock("M"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                M[vi] = -T.infinity("float32")
            M[vi] = T.max(M[vi], A[vi, vk])
"""
lesson.mend_the_maximum.check(kernel)

# %% 3. Log of a sum of exponentials
n = te.var("n")
X = te.placeholder((n, 5), "float32", name="X")
k = te.reduce_axis((0, 5), name="k")
M = te.compute((n,), lambda i: te.max(X[i, k], axis=k), name="M")
S = te.compute((n,), lambda i: te.sum(te.exp(X[i, k] - M[i]), axis=k), name="S")
L = te.compute((n,), lambda i: M[i] + te.log(S[i]), name="L")

lesson.log_sum_exp.check([X, L])
