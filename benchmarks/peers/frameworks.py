"""How each framework runs a case.

Each function returns a call without arguments. The inputs are already in the framework's own tensor
type, and the call allocates its output and waits until that is finished.
"""

from functools import partial

import numpy as np

OURS, OURS_SYMBOLIC = "explorer", "symbolic"
OURS_ALONE, OURS_AGAIN = "one thread", "again"


def with_explorer(case, threads, is_symbolic):
    import explorer as ex

    inputs, weights = case.tensors()
    module = ex.parse(case.script(is_symbolic))
    if weights:
        module = ex.passes.BindParams("main", weights)(module)
    return partial(ex.compile(module, threads=threads)["main"], *inputs.values())


def with_numpy(case, threads):
    inputs, weights = case.tensors()
    return partial(case.workload.arrays, np, *(inputs | weights).values())


def with_jax(case, threads):
    import jax

    workload, (inputs, weights) = case.workload, case.tensors()
    formula = partial(workload.jax, jax) if workload.jax else partial(workload.arrays, jax.numpy)
    constants = [jax.numpy.asarray(weight) for weight in weights.values()]
    arguments = [jax.numpy.asarray(array) for array in inputs.values()]
    compiled = jax.jit(lambda *arguments: formula(*arguments, *constants))
    return lambda: compiled(*arguments).block_until_ready()


def with_onnxruntime(case, threads):
    import onnx
    import onnxruntime

    inputs, weights = case.tensors()
    params = ", ".join(f"float{list(array.shape)} {name}" for name, array in inputs.items())
    nodes = case.filled(case.workload.onnx)
    header = '<ir_version: 9, opset_import: ["": 20]>'
    model = onnx.parser.parse_model(f"{header} main ({params}) => (float[] y) {{ {nodes} }}")
    for name, weight in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(["y"], inputs)[0]


def with_torch(case, threads, is_compiled):
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    inputs, weights = ([*map(torch.tensor, group.values())] for group in case.tensors())
    formula = case.workload.torch
    if not is_compiled:
        return partial(formula, torch, *inputs, *weights)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weights = torch.nn.ParameterList(weights)

        def forward(self, *inputs):
            return formula(torch, *inputs, *self.weights)

    torch.compiler.reset()
    # Freezing makes constants of the parameters, so that they are packed once.
    torch._inductor.config.freezing = bool(weights)
    return partial(torch.compile(Model().eval(), dynamic=False, fullgraph=True), *inputs)


def with_tvm(case, threads):
    """Untuned: `tvm.compile` neither fuses nor schedules, and its code uses one thread."""
    import tvm
    from tvm import relax

    inputs, weights = case.tensors()
    module = tvm.script.from_source(case.script(is_symbolic=False))
    if weights:
        module = relax.transform.BindParams("main", weights)(module)
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return partial(main, *map(tvm.runtime.tensor, inputs.values()))


FRAMEWORKS = {
    OURS: partial(with_explorer, is_symbolic=False),
    OURS_SYMBOLIC: partial(with_explorer, is_symbolic=True),
    OURS_AGAIN: partial(with_explorer, is_symbolic=False),
    OURS_ALONE: lambda case, _: with_explorer(case, 1, is_symbolic=False),
    "numpy": with_numpy,
    "jax": with_jax,
    "ort": with_onnxruntime,
    "torch": partial(with_torch, is_compiled=False),
    "inductor": partial(with_torch, is_compiled=True),
    "tvm": with_tvm,
}
PEERS = [name for name in FRAMEWORKS if name not in (OURS, OURS_SYMBOLIC, OURS_ALONE, OURS_AGAIN)]
