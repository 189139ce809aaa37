"""Short ways to write a kernel for a GPU, and to compile it just as it is written."""

import re
import textwrap

import numpy as np

import explorer as ex
from explorer.pipeline.build import build

BLOCKS = 'T.thread_binding({}, thread="blockIdx.x")'.format
THREADS = 'T.thread_binding({}, thread="threadIdx.x")'.format


def kernel(params, body):
    sizes = "".join(f"{n} = T.int64()\n" for n in dict.fromkeys(re.findall(r'"(\w)"', params)))
    body = textwrap.indent(sizes + body.strip("\n"), "    ")
    return f"@T.prim_func(s_tir=True)\ndef main({params}):\n{body}\n"


def compiled(text):
    return build(ex.parse(text), [], target="cuda")


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def graph(body, *more, pure=True):
    """A function of `x`, whose body starts on line 4."""
    params = ", ".join(['x: R.Tensor(("n", 8), "float32")', *more])
    body = textwrap.indent("n = T.int64()\n" + body.strip("\n"), "    ")
    return f"@R.function(pure={pure})\ndef main({params}):\n{body}\n"
