"""Answers to lesson 1. Paste each cell over the one that it completes."""

# %% Predict: One call to a line
lesson.operators(layer).check(["matmul", "add", "nn.relu", "sigmoid", "multiply"])

# %% Predict: The text is read, not run
lesson.binding_count(twice).check(3)

# %% 1. Centre each row
program = """
@R.function
def main(x: R.Tensor(("n", "m"), "float32")):
    return x - R.mean(x, axis=1, keepdims=True)
"""
lesson.centre_rows.check(program)


# %% 2. The longest chain
def longest_chain(function):
    depth = {}
    for binding in function.bindings:
        depth[binding.var] = 1 + max(depth.get(arg, 0) for arg in binding.value.args)
    return max(depth.values(), default=0)


lesson.longest_chain.check(longest_chain)


# %% 3. Your first pass
@ex.graph_pass
def use_subtract(rw):
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (left, right)) if op.name == "add":
                for a, other in ((left, right), (right, left)):
                    match rw.definition(other):
                        case Call(inner, (b,)) if inner.name == "negative":
                            rw.replace(binding, R.subtract(a, b), f"`{other}` is `-{b}`.")
                            break


lesson.use_subtract.check(use_subtract)
