"""In a real Jupyter kernel, each mistake ends its cell and no more."""

import threading

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.programs import ROOT

SET_UP = """
import numpy as np
from tests.support.faults import check_all_works, kernel_of

def run(body, k=0):
    kernel_of("compiled", "A:int32[n] k:int64", body)(np.zeros(500_000, "int32"), k)
"""
MISTAKES = {
    'run("for i in T.parallel(n): A[i * 1000000000] = 1")': "out of bounds",
    'run("for i in T.parallel(n): A[i] = 1 // A[i]")': "division by zero",
    """run('S = T.alloc_buffer((k, k), "int32")', 2**32)""": "not enough memory",
}
ENDLESS = """
function = kernel_of("compiled", "A:int32[n] k:int64", '''
for i in T.parallel(n):
    for j in range(k): A[i] += A[i] // 3''')
print("running", flush=True)
function(np.ones(8, "int32"), 2**60)
"""


@pytest.fixture
def kernel():
    manager, client = start_new_kernel(cwd=ROOT)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_the_notebook_carries_on(kernel):
    manager, client = kernel

    def run(cell):
        def on_output(message):
            if message["content"].get("text", "").startswith("running"):
                threading.Timer(0.3, manager.interrupt_kernel).start()

        options = {"timeout": 120, "stop_on_error": False, "output_hook": on_output}
        return client.execute_interactive(cell, **options)["content"]

    assert run(SET_UP)["status"] == "ok"
    for cell, words in MISTAKES.items():
        shown = "\n".join(run(cell)["traceback"])
        assert "RunError" in shown and words in shown and "^^^" in shown
    assert run(ENDLESS)["ename"] == "KeyboardInterrupt"
    assert run("check_all_works(5)")["status"] == "ok"
