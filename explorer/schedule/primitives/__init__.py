"""The primitives. Each takes a tree, checks that the change is legal, and returns a new tree."""
