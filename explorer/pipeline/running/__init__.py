"""Running a step on made-up inputs: for its result, its time, or every value on the way."""
