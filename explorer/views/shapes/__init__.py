"""What the shape analysis knows of a step: `table` in symbols, and `sizes` in numbers."""
