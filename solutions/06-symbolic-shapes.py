"""Answers to lesson 6. Paste each cell over the one that it completes."""

# %% Predict: Sizes as formulas
lesson.result_shape(stack, {"n": 3, "m": 5}).check((4, 32))

# %% Predict: What can be proved
lesson.equal_sizes(mix, "n == m", "p == r").check({"n == m": False, "p == r": True})

# %% 1. Split the heads
program = """
@R.function
def main(x: R.Tensor(("batch", "length", 8), "float32")):
    batch, length = T.int64(), T.int64()
    return R.permute_dims(R.reshape(x, (batch, length, 2, 4)), [0, 2, 1, 3])
"""
lesson.split_heads.check(program)

# %% 2. Is `(a + b) - b` always `a`?
lesson.break_cancelling.check({"a": [1], "b": [1, 2]})


# %% 3. Remove the reshapes that change nothing
@ex.graph_pass
def drop_reshapes(rw):
    analysis = ex.shapes.of(rw.module)
    analysis.infer_all()
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (source, _)) if op.name == "reshape":
                if analysis.is_shape_equal(source, binding.var):
                    rw.forward(binding, source, f"`{source}` has this shape already.")


lesson.drop_reshapes.check(drop_reshapes)
