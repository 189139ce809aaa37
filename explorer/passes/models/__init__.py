"""Rewrites that know what operators mean, for the graphs that real models are exported as."""
