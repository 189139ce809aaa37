"""How much a text may ask of the parser. docs/limits.md has all the limits."""

SOURCE_CHARACTERS = 64_000_000
WEIGHT_CHARACTERS = 1_000_000_000  # of constants in base 64, which the limit above leaves out
EXPRESSION_DEPTH = 128
INTEGER_BITS = 4096
ELEMENTS = 1_000_000  # of a list, string or array that is computed
STEPS = 2_000_000  # of work on Python values, beyond what the length of the text accounts for
