"""Answers to lesson 4. Paste each cell over the one that it completes."""

# %% Predict: Dead code
lesson.removed(leftovers).check({"a", "b", "f"})

# %% Predict: Constant folding
lesson.calls_left(constants).check({"c", "d", "e"})

# %% 1. Is `x + 0.0` always `x`?
lesson.break_plus_zero.check([-0.0])

# %% 2. Fold constants
NUMPY = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply}


@ex.graph_pass
def my_fold(rw):
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (Constant() as a, Constant() as b)) if op.name in NUMPY:
                result = Constant(NUMPY[op.name](a.array, b.array))
                rw.forward(binding, result, "Its operands are constants.")


lesson.fold.check(my_fold)


# %% 3. Remove dead code
@ex.graph_pass
def my_dce(rw):
    main = rw.module["main"]
    live = {main.body.result}
    for binding in reversed(main.bindings):
        if binding.var in live or ex.analysis.contains_impure_call(binding.value):
            live |= {binding.var, *ex.analysis.free_vars(binding.value)}

    for binding in rw.bindings():
        if binding.var not in live:
            rw.erase(binding, "Nothing needs it.")


lesson.sweep.check(my_dce)
