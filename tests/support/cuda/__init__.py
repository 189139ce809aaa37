"""A stand-in for an NVIDIA GPU: a driver that runs the PTX that it is given, and is strict."""
