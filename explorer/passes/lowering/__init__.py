"""From operators to kernels: settle every shape, then write the loops."""
