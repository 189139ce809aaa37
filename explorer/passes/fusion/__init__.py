"""Several kernels become one, in three steps: label them, group them, merge each group."""
