"""Answers to lesson 11. Paste each cell over the one that it completes."""

# %% Predict: Blocks, threads and warps
lesson.traffic(plain).check({"A": 8, "B": 1})

# %% 1. Coalesce the column sums
sch = ex.Schedule(lesson.coalesce.program)
k, j = sch.get_loops("S")
sch.reorder(j, k)
block, thread = sch.split(j, [None, 32])
sch.bind(block, "blockIdx.x")
sch.bind(thread, "threadIdx.x")

lesson.coalesce.check(sch)

# %% 2. Mend the race
kernel = """
@T.prim_func
def main(A: T.Buffer((64,)), B: T.Buffer((64,))):
    for t in T.thread_binding(64, thread="threadIdx.x"):
        S = T.alloc_shared((64,))
        S[t] = A[t]
        T.tvm_storage_sync("shared")
        for step in range(3):
            neighbour: T.let = S[(t + 1) % 64]
            T.tvm_storage_sync("shared")  # all have read
            S[t] = S[t] + neighbour
            T.tvm_storage_sync("shared")  # all have written
        B[t] = S[t]
"""
lesson.mend_the_race.check(kernel)

# %% 3. A transpose that wastes nothing
sch = ex.Schedule(lesson.transpose.program)
i, j = sch.get_loops("B")
i0, i1 = sch.split(i, [None, 32])
j0, j1 = sch.split(j, [None, 32])
sch.reorder(i0, j0, i1, j1)
sch.bind(i0, "blockIdx.y")
sch.bind(j0, "blockIdx.x")
sch.bind(i1, "threadIdx.y")
sch.bind(j1, "threadIdx.x")

tile = sch.cache_read("B", "A", "shared")
sch.compute_at(tile, j1)
row, column = sch.get_loops(tile)[-2:]
sch.bind(row, "threadIdx.y")
sch.bind(column, "threadIdx.x")
sch.storage_align(tile, 0, -2, 32, 1)

lesson.transpose.check(sch)
