"""Running passes in order, and keeping every step."""
