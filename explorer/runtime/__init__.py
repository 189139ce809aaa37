"""Loading native code, checking its arguments and running it."""
