"""Answers to lesson 13. Paste each cell over the one that it completes."""

# %% Predict: Finding the model in the file
lesson.matmuls_left(model).check(24)

# %% 1. One vector for each sentence
program = """
@R.function
def main(
    tokens: R.Tensor(("batch", "length", 4), "float32"),
    mask: R.Tensor(("batch", "length"), "bool"),
):
    weights = R.astype(R.expand_dims(mask, 2), "float32")
    count = R.maximum(R.sum(weights, axis=1), R.const(1.0))
    return R.sum(tokens * weights, axis=1) / count
"""
lesson.pool.check(program)


# %% 2. Fold a scale into the weights
@ex.graph_pass
def fold_scale(rw):
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (product, Constant() as scale)) if op.name == "multiply":
                match rw.definition(product):
                    case Call(inner, (x, Constant() as w)) if inner.name == "matmul":
                        if scale.array.ndim <= 1:
                            scaled = Constant(w.array * scale.array)
                            rw.replace(binding, R.matmul(x, scaled), "The weights hold the scale.")


lesson.fold_scale.check(fold_scale)

# %% 3. Recognize GELU
x = wildcard()


def number(value):
    return is_const().where(lambda c: c.array.shape == () and np.allclose(c.array, value))


@pattern_pass(x * (is_op("erf")(x / number(2**0.5)) + number(1)) * number(0.5))
def use_gelu(call, matches):
    return R.nn.gelu(matches[x])


lesson.recognize_gelu.check(use_gelu)
