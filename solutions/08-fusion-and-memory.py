"""Answers to lesson 8. Paste each cell over the one that it completes."""

# %% Predict: What fuses
lesson.launches(network).check(3)

# %% Predict: Sharing memory
lesson.allocations(chain).check(3)

# %% 1. Fuse by hand
sch = ex.Schedule(lesson.fuse_by_hand.program)
sch.compute_inline("Half")
sch.compute_at("Exp", sch.get_loops("Y")[0])

lesson.fuse_by_hand.check(sch)

# %% 2. Lower the peak
program = """
@R.function
def main(x: R.Tensor((64, 64), "float32")):
    a = R.tanh(x)
    b = R.sigmoid(x)
    ab = R.matmul(a, b)
    c = R.abs(x)
    abc = R.matmul(ab, c)
    d = R.negative(x)
    y = R.matmul(abc, d)
    return y
"""
lesson.reorder.check(program)


# %% 3. Write the planner
def plan(lifetimes):
    busy_until, chosen = {}, []
    for first, last in lifetimes:
        free = [storage for storage, end in busy_until.items() if end < first]
        storage = free[0] if free else len(busy_until)
        busy_until[storage] = last
        chosen.append(storage)
    return chosen


lesson.plan_memory.check(plan)
