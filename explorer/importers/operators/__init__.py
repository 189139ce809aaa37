"""What each ONNX operator means in Relax, one file for each family. Importing one registers it."""

from explorer.importers.operators import (  # noqa: F401
    create,
    elementwise,
    indexing,
    layers,
    padding,
    reductions,
    shapes,
    slicing,
    windows,
)
