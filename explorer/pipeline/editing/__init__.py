"""Tinkering with a trace: its source and its passes as text to edit, and as Python again."""
