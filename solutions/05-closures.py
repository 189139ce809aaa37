"""Answers to lesson 5. Paste each cell over the one that it completes."""

# %% Predict: Captures
lesson.captures(main).check({"square": set(), "affine": {"w", "bias"}, "twice": {"affine"}})

# %% Predict: When is a capture read?
lesson.result(later, 1.0).check(31)

# %% 1. Lift a function by hand
program = """
@I.ir_module
class Module:
    @R.function(private=True)
    def affine(
        a: R.Tensor((4,), "float32"),
        scale: R.Tensor((4,), "float32"),
        shift: R.Tensor((4,), "float32"),
    ):
        return a * scale + shift

    @R.function
    def main(x: R.Tensor((4,), "float32"), scale: R.Tensor((4,), "float32")):
        shift = R.tanh(x)
        return Module.affine(Module.affine(x, scale, shift), scale, shift)
"""
lesson.lift_by_hand.check(program)


# %% 2. Mend hoisting
@ex.graph_pass
def hoist(rw):
    for binding in rw.bindings():
        if isinstance(binding.value, Function) and not ex.analysis.free_vars(binding.value):
            hoisted = rw.add_function(binding.value, binding.var.name)
            rw.forward(binding, hoisted, "It is now a function of the module.")


lesson.mend_hoisting.check(hoist)


# %% 3. Call a known closure directly
@ex.graph_pass
def call_directly(rw):
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (closure, arguments)) if op.name == "invoke_pure_closure":
                match rw.definition(closure):
                    case Call(maker, (function, captured)) if maker.name == "make_closure":
                        call = function(*arguments.fields, *captured.fields)
                        rw.replace(binding, call, f"`{closure}` was made just above.")


lesson.call_directly.check([ex.passes.LambdaLift(), call_directly])
