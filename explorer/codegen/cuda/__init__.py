"""Kernels as PTX, for NVIDIA's GPUs. Expressions, indices and checks are written as for a CPU."""
