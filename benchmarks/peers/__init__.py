"""explorer beside the production compilers. Run `python -m benchmarks.peers --help`."""
