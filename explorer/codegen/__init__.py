"""From kernels to LLVM IR, and from LLVM IR to machine code. `unit` is the way in."""
