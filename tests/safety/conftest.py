"""Any test here might kill or hang its process, so those without fixtures share a child process."""

import importlib
import multiprocessing
import os
import signal
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import pytest

MOST_SECONDS = 120

_child = None


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    global _child
    params = getattr(getattr(pyfuncitem, "callspec", None), "params", {})
    if pyfuncitem.funcargs.keys() - params.keys():
        return None
    if _child is None:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        _child = pool, pool.submit(os.getpid).result()
    pool, pid = _child
    test = pyfuncitem.module.__name__, pyfuncitem.originalname, params
    try:
        failure = pool.submit(_failure_of, *test).result(MOST_SECONDS)
    except BrokenProcessPool:
        _child, failure = None, "The process died."
    except TimeoutError:
        os.kill(pid, signal.SIGKILL)
        _child, failure = None, "The process hung."
    if failure:
        pytest.fail(failure, pytrace=False)
    return True


def pytest_unconfigure():
    if _child:
        _child[0].shutdown()


def _failure_of(module, name, params):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        getattr(importlib.import_module(module), name)(**params)
    except BaseException:
        return traceback.format_exc()
    return None
