"""Kernels that are written for a GPU's threads by hand."""


def transpose(tile_width):
    return f"""
@T.prim_func
def transpose(A: T.Buffer((64, 64)), B: T.Buffer((64, 64))):
    for by in T.thread_binding(2, thread="blockIdx.y"):
        for bx in T.thread_binding(2, thread="blockIdx.x"):
            S = T.alloc_shared((32, {tile_width}))
            for y in T.thread_binding(8, thread="threadIdx.y"):
                for x in T.thread_binding(32, thread="threadIdx.x"):
                    for i in range(4):
                        S[i * 8 + y, x] = A[by * 32 + i * 8 + y, bx * 32 + x]
                    T.tvm_storage_sync("shared")
                    for j in range(4):
                        B[bx * 32 + j * 8 + y, by * 32 + x] = S[x, j * 8 + y]
"""
