"""Moving functions, and changing what they take and return."""
