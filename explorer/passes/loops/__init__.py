"""Making a kernel's loops fast on a CPU: schedule them, then simplify their indices."""
