"""Calls each function of a library with zeros, in a child of its own, and prints what came back.

usage: call_everything.py LIBRARY MAJOR
"""

import ctypes
import os
import sys

from apigen import description

path, major = sys.argv[1], int(sys.argv[2])
library = ctypes.CDLL(path)
api = description.load("cudnn" if "libcudnn" in os.path.basename(path) else "cudart")
# Loads cuDNN's parts once, and not in each child.
for kind in ("Tensor", "Convolution", "RNN") if api.name == "cudnn" else ():
    getattr(library, f"cudnnCreate{kind}Descriptor")(ctypes.byref(ctypes.c_void_p()))

for name, export in sorted(api.majors[major].exports.items()):
    # Registration takes nothing but what the compiler made.
    if not hasattr(library, name) or name.startswith(("__cudaRegister", "__cudaUn", "__cudaInit")):
        continue
    if export.function.result in api.structs:
        continue
    if os.fork() == 0:
        zeros = [ctypes.c_size_t(0)] * 64
        status = getattr(library, name)(*zeros)
        is_status = export.function.result in ("cudnnStatus_t", "cudaError")
        print(name, status if is_status else "returned", flush=True)
        os._exit(0)
    if os.wait()[1] != 0:
        print(name, "crashed", flush=True)
