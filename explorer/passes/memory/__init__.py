"""Where tensors live: allocations written out, and storage shared."""
