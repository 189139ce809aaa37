"""Giving a kernel's loops to the threads of a GPU, and keeping those threads in step."""
