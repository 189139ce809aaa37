"""NVIDIA's `ptxas`, which needs no GPU."""

import os
import re
import subprocess
from dataclasses import dataclass
from importlib.metadata import distribution


@dataclass(frozen=True)
class Usage:
    registers: int
    stack_bytes: int
    spilled_bytes: int


def assemble(ptx, arch="sm_90"):
    """What each function uses, by name."""
    ptxas = distribution("nvidia-cuda-nvcc-cu12").locate_file("nvidia/cuda_nvcc/bin/ptxas")
    command = [ptxas, f"-arch={arch}", "-v", "-o", os.devnull, "-"]
    done = subprocess.run(command, input=ptx, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    report = r"properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill.*?Used (\d+) reg"
    return {
        name: Usage(int(registers), int(stack), int(spilled))
        for name, stack, spilled, registers in re.findall(report, done.stderr, re.S)
    }
