"""The hunt for wrong code. `python -m tests.hunt --seeds 0:1000` runs it; see docs/hunt.md.

flow, graphs, loops, stages  random programs, of four families
inputs, steps, trial         what a seed stands for: a program, its passes and its inputs
checks, peer                 the comparisons, with the interpreter and with TVM
shrink                       from a failing trial to a small one
worker, hunter               processes that may die, and the loop over seeds
planted                      faults that the hunt must find
"""
