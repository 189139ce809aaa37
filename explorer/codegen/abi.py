"""What generated code and the run-time support (`runtime/*.ll`) agree on.

Every generated function takes the state of its thread, an array of 64-bit slots, and returns
nothing. A failure is recorded in the state that all threads of the call share.

A kernel is entered through `void call(ptr thread, ptr slots)`. The first slot receives its result.
Then each scalar takes a slot, and each buffer one for its address and one for each of its sizes.
"""

THREAD_FUEL = 0  # work that the thread may do before it must poll
THREAD_DEPTH = 1  # kernel calls in progress
THREAD_VALUES = 5  # the values that a fault reports
MOST_VALUES = 8

MOST_DEPTH = 64

SUPPORT = ("fail", "sizes", "status", "poll", "parallel", "claim", "reserve", "release")
