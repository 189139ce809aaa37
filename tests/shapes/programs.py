"""Small programs, written briefly."""

import explorer as ex


def source(params, *lines, decorator="@R.function"):
    """`params` maps names to shapes of float32 tensors, or to ranks. The body starts at line 3."""

    def annotation(shape):
        if isinstance(shape, str):
            return shape
        return f'R.Tensor({"ndim=" * isinstance(shape, int)}{shape!r}, dtype="float32")'

    signature = ", ".join(f"{name}: {annotation(shape)}" for name, shape in params.items())
    return "\n    ".join([f"{decorator}\ndef main({signature}):", *lines]) + "\n"


def program(params, *lines, **options):
    return ex.parse(source(params, *lines, **options))
