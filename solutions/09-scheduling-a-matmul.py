"""Answers to lesson 9. Paste each cell over the one that it completes."""

# %% Predict:
lesson.independent(main).check({"i", "j"})

# %% 1. Walk along rows
sch = ex.Schedule(lesson.along_rows.program)
j, k = sch.get_loops("Y")
sch.reorder(k, j)
sch.vectorize(j)

lesson.along_rows.check(sch)

# %% 2. A tile in registers
sch = ex.Schedule(lesson.register_tile.program)
i, j, k = sch.get_loops("C")
copy_out = sch.cache_write("C", 0, "local")
i0, i1 = sch.split(i, [None, 4], tail="pad")
j0, j1 = sch.split(j, [None, 8])
sch.reorder(j0, i0, k, i1, j1)
sch.reverse_compute_at(copy_out, i0)
sch.unroll(i1)
sch.vectorize(j1)
sch.decompose_reduction("C", k)

lesson.register_tile.check(sch)

# %% 3. One sum on four threads
sch = ex.Schedule(lesson.parallel_sum.program)
(k,) = sch.get_loops("S")
quarter, _ = sch.split(k, [4, None])
partial = sch.rfactor(quarter, 0)
sch.parallel(sch.get_loops(partial)[0])

lesson.parallel_sum.check(sch)
