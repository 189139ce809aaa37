"""Answers to lesson 3. Paste each cell over the one that it completes."""

# %% Predict: One walk, one table
lesson.merged(repeats).check({"b", "d"})

# %% Predict: When it must refuse
lesson.merged(Traps).check({"outer2"})

# %% 1. Break a pass
program = """
@R.function
def main(x: R.Tensor((3, 3), "float32")):
    return R.sum(x, axis=0) - R.sum(x, axis=1)
"""
lesson.break_the_key.check(program)


# %% 2. Mend CSE
@ex.graph_pass
def my_cse(rw):
    seen = rw.scoped_table()
    for binding in rw.bindings():
        if isinstance(binding.value, Call) and not rw.effects.of(binding):
            if earlier := seen.visible(binding.value):
                rw.alias(binding, earlier.var, "It was computed before.")
            else:
                seen.add(binding.value, binding)


lesson.mend_the_table.check(my_cse)


# %% 3. Do better than the built-in pass
@ex.graph_pass
def better_cse(rw):
    seen = rw.scoped_table()
    for binding in rw.bindings():
        if isinstance(call := binding.value, Call) and not rw.effects.of(binding):
            commutes = call.callee.name in ("add", "multiply")
            key = (call.callee, frozenset(call.args)) if commutes else call
            if earlier := seen.visible(key):
                rw.alias(binding, earlier.var, "It was computed before.")
            else:
                seen.add(key, binding)


lesson.commutative.check(better_cse)
