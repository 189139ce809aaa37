"""Answers to lesson 12. Paste each cell over the one that it completes."""

# %% Predict: Finding the wrong pass
lesson.first_wrong(main, passes).check("root_of_square")

# %% 1. Recognize SiLU
x = wildcard()


@pattern_pass(x * is_op("sigmoid")(x))
def use_silu(call, matches):
    return R.nn.silu(matches[x])


lesson.silu.check(use_silu)


# %% 2. Mend the transposes
@ex.graph_pass
def merge_transposes(rw):
    for binding in rw.bindings():
        match binding.value:
            case Call(outer, (middle,)) if outer.name == "permute_dims":
                match rw.definition(middle):
                    case Call(inner, (source,)) if inner.name == "permute_dims":
                        axes = [inner.axes[axis] for axis in outer.axes]
                        rw.replace(binding, R.permute_dims(source, axes), "One does for both.")


lesson.mend_transposes.check(merge_transposes)


# %% 3. Factor, but only where it pays
@ex.graph_pass
def factor(rw):
    readers = Counter(arg for binding in rw.module["main"].bindings for arg in binding.value.args)
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (left, right)) if op.name == "add":
                match rw.definition(left), rw.definition(right):
                    case Call(p, (a, b)), Call(q, (also, c)) if p.name == q.name == "multiply":
                        if a is also and readers[left] == readers[right] == 1:
                            rw.replace(binding, a * (b + c), f"Both terms are multiples of `{a}`.")


lesson.factor.check(factor)
