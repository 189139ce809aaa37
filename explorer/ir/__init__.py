"""The two levels of a program: graphs of tensors (`graph`) and loops over buffers (`loops`).

Every node is immutable. Import names from the file that defines them.
"""
