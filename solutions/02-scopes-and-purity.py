"""Answers to lesson 2. Paste each cell over the one that it completes."""

# %% Predict: Free and bound
lesson.free_in_if(choose).check({"flag", "h", "w"})

# %% Predict: Purity
lesson.impure(effects).check({"a", "d"})

# %% 1. Mend the program
program = """
@R.function(pure=False)
def main(x: R.Tensor(("n",), "float32")):
    with R.dataflow():
        squares = R.multiply(x, x)
        total = R.sum(squares)
        R.output(squares, total)
    R.print(squares)
    return total
"""
lesson.mend_the_program.check(program)

# %% 2. Break a pass
program = """
@R.function(pure=False)
def main(x: R.Tensor((4,), "float32"), flag: R.Tensor((), "bool")):
    if flag:
        R.print(x)
        y = x
    else:
        y = x
    return y
"""
lesson.break_skip_if.check(program)


# %% 3. Free variables
def free_in_value(value):
    match value:
        case Var():
            return {value}
        case Call(callee, args):
            return free_in_value(callee).union(*map(free_in_value, args))
        case If(condition, then, otherwise):
            return free_in_value(condition) | free_in_body(then) | free_in_body(otherwise)
        case Function(params, body):
            return free_in_body(body) - set(params)
    return set()  # an operator or a constant


def free_in_body(body):
    used = free_in_value(body.result).union(*(free_in_value(b.value) for b in body.bindings))
    return used - {binding.var for binding in body.bindings}


lesson.find_free.check(lambda function: free_in_body(function.body))
