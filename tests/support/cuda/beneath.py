"""The stand-in as `libcuda.so.1`, beneath the real `cuda-bindings`. This needs a C compiler.

The bindings then convert every argument and result, just as they do for NVIDIA's library.
"""

import ctypes
import subprocess

from cuda.bindings import driver as real

_SOURCE = """
void *(*look_up)(const char *);
int cuGetProcAddress_v2(const char *name, void **found, int version, long flags, void *status) {
    *found = look_up(name);
    return 0;
}
"""
# The parameters in `cuda.h`. i is an int, u an unsigned int, p a pointer or size, and s a string.
# A capital is a pointer to a result.
_SIGNATURES = {
    **{"cuInit": "u", "cuDeviceGet": "Ii", "cuDeviceGetName": "Sii", "cuDeviceGetAttribute": "Iii"},
    **{"cuDevicePrimaryCtxRetain": "Pi", "cuCtxPushCurrent": "p", "cuCtxPopCurrent": "P"},
    **{"cuModuleLoadData": "Ps", "cuModuleGetFunction": "Pps", "cuLaunchKernel": "puuuuuuuppp"},
    **{"cuMemAllocAsync": "Ppp", "cuMemFreeAsync": "pp", "cuMemsetD8Async": "pupp"},
    **{f"cuMemcpy{way}Async": "pppp" for way in ("HtoD", "DtoH", "DtoD")},
    "cuStreamSynchronize": "p",
}
_TYPES = {"i": ctypes.c_int, "u": ctypes.c_uint, "p": ctypes.c_uint64, "s": ctypes.c_char_p}
_kept = []


def install(stand_in, folder):
    """Before the bindings' first call, and for the rest of the process."""

    def exported(name, kinds):
        def function(*args):
            target, *given = args if kinds[0].isupper() else (None, *args)
            if name == "cuDeviceGetAttribute":
                given[0] = real.CUdevice_attribute(given[0])
            if name == "cuModuleLoadData":
                given[0] += b"\0"
            status, *results = getattr(stand_in, name)(*given)
            if kinds[0] == "S":
                ctypes.memmove(target, results[0], given[0])
            elif target and not status:
                _TYPES[kinds[0].lower()].from_address(target).value = int(results[0])
            return int(status)

        types = (_TYPES.get(kind, ctypes.c_uint64) for kind in kinds)
        _kept.append(ctypes.CFUNCTYPE(ctypes.c_int, *types)(function))
        return ctypes.cast(_kept[-1], ctypes.c_void_p).value

    path = f"{folder}/libcuda.so.1"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", path, "-x", "c", "-"]
    subprocess.run(command, input=_SOURCE, text=True, check=True)
    functions = {name.encode(): exported(name, kinds) for name, kinds in _SIGNATURES.items()}
    _kept.append(
        ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(lambda name: functions.get(name))
    )
    slot = ctypes.c_void_p.in_dll(ctypes.CDLL(path), "look_up")
    slot.value = ctypes.cast(_kept[-1], ctypes.c_void_p).value
