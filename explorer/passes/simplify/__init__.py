"""Removing work from a graph: what repeats, what is never used, and what is known already."""
