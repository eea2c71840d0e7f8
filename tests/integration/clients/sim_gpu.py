"""Helpers for Python programs on the simulated GPU. Calls return their status."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

PTX = ".version {}\n.target {}\n.address_size 64\n.visible .entry work()\n{{ ret; }}\n"
TO_DEVICE, TO_HOST = 1, 2


class Dim3(ctypes.Structure):
    _fields_ = (("x", c_uint), ("y", c_uint), ("z", c_uint))


def made(function, *arguments, kind=c_void_p):
    """What a function that must succeed gives through its first parameter."""
    result = kind()
    status = function(byref(result), *arguments)
    assert status == 0, (function.__name__, status)
    return result


class Gpu:
    def __init__(self, runtime):
        self.rt = ctypes.CDLL(runtime)
        self.cu = ctypes.CDLL("libcuda.so.1")

    def count(self):
        count = c_int()
        return self.rt.cudaGetDeviceCount(byref(count)), count.value

    def malloc(self, size):
        return made(self.rt.cudaMalloc, c_size_t(size))

    def try_malloc(self, size=8):
        return self.rt.cudaMalloc(byref(c_void_p()), c_size_t(size))

    def stream(self, flags=0):
        return made(self.rt.cudaStreamCreateWithFlags, flags)

    def load(self, version="6.0", target="sm_50"):
        self.rt.cudaFree(None)
        self.module = c_void_p()
        return self.cu.cuModuleLoadData(byref(self.module), PTX.format(version, target).encode())

    def launch(self, stream=None):
        assert self.load() == 0
        kernel = made(self.cu.cuModuleGetFunction, self.module, b"work")
        return self.cu.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, None, None)
