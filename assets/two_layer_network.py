# from typing import TypeVar
# from tvm.script import ir as I
# from tvm.script import relax as R

n = TypeVar("n")
@I.ir_module
class Module:
    @R.function
    def forward(x: R.Tensor((n, 784), dtype="float32"), fc1_weight: R.Tensor((128, 784), dtype="float32"), fc1_bias: R.Tensor((128,), dtype="float32"), fc2_weight: R.Tensor((10, 128), dtype="float32"), fc2_bias: R.Tensor((10,), dtype="float32")) -> R.Tensor((n, 10), dtype="float32"):
        R.func_attr({"num_input": 1})
        with R.dataflow():
            permute_dims: R.Tensor((784, 128), dtype="float32") = R.permute_dims(fc1_weight, axes=None)
            matmul: R.Tensor((n, 128), dtype="float32") = R.matmul(x, permute_dims, out_dtype=None)
            add: R.Tensor((n, 128), dtype="float32") = R.add(matmul, fc1_bias)
            relu: R.Tensor((n, 128), dtype="float32") = R.nn.relu(add)
            permute_dims1: R.Tensor((784, 128), dtype="float32") = R.permute_dims(fc1_weight, axes=None)
            matmul1: R.Tensor((n, 128), dtype="float32") = R.matmul(x, permute_dims1, out_dtype=None)
            add1: R.Tensor((n, 128), dtype="float32") = R.add(matmul1, fc1_bias)
            relu1: R.Tensor((n, 128), dtype="float32") = R.nn.relu(add1)
            add2: R.Tensor((n, 128), dtype="float32") = R.add(relu, relu1)
            permute_dims2: R.Tensor((128, 10), dtype="float32") = R.permute_dims(fc2_weight, axes=None)
            matmul2: R.Tensor((n, 10), dtype="float32") = R.matmul(add2, permute_dims2, out_dtype=None)
            add3: R.Tensor((n, 10), dtype="float32") = R.add(matmul2, fc2_bias)
            softmax: R.Tensor((n, 10), dtype="float32") = R.nn.softmax(add3, axis=-1)
            gv: R.Tensor((n, 10), dtype="float32") = softmax
            R.output(gv)
        return gv
