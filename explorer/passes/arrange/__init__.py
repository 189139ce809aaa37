"""The same bindings in another form: named, sorted, and in or out of dataflow blocks."""
