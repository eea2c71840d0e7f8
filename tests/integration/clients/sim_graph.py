"""`sim_graph.py CUDNN GRAPH TYPE [HEAD]` tries each configuration that the heuristics offer."""

import ctypes
import math
import sys
from ctypes import byref, c_bool, c_float, c_int, c_int64, c_size_t, c_void_p

from apigen import description
from sim_gpu import made

lib, cu = ctypes.CDLL(sys.argv[1]), ctypes.CDLL("libcuda.so.1")
lib.cudnnGetErrorString.restype = ctypes.c_char_p
ENUMS = description.load("cudnn").majors[9].enums.values()
VALUES = {name[len("CUDNN_") :]: it.value for enum in ENUMS for name, it in enum.items()}
C_TYPES = {"INT64": c_int64, "BOOLEAN": c_bool, "FLOAT": c_float}
C_TYPES.update(dict.fromkeys(["BACKEND_DESCRIPTOR", "HANDLE", "VOID_PTR"], c_void_p))
DATA_TYPE = ("DATA_TYPE", VALUES[f"DATA_{sys.argv[3].upper()}"])
FLOAT = ("DATA_TYPE", VALUES["DATA_FLOAT"])
in_memory = []


class RefusedError(Exception):
    pass


def name_of(status):
    return lib.cudnnGetErrorString(status).decode()[len("CUDNN_STATUS_") :]


def create(kind):
    descriptor = c_void_p()
    assert not lib.cudnnBackendCreateDescriptor(
        VALUES[f"BACKEND_{kind}_DESCRIPTOR"], byref(descriptor)
    )
    return descriptor


def build(kind, **attributes):
    """An attribute is a descriptor, or a tuple of its type and its values."""
    descriptor = create(kind)
    for name, given in attributes.items():
        type_, *values = given if isinstance(given, tuple) else ("BACKEND_DESCRIPTOR", given)
        array = (C_TYPES.get(type_, c_int) * len(values))(*values)
        key = VALUES[f"ATTR_{kind}_{name.upper()}"], VALUES[f"TYPE_{type_}"]
        assert not lib.cudnnBackendSetAttribute(descriptor, *key, c_int64(len(values)), array), name
    status = lib.cudnnBackendFinalize(descriptor)
    if status:
        raise RefusedError(name_of(status))
    return descriptor


def get(descriptor, name, type_, array):
    count, key = c_int64(), (VALUES[f"ATTR_{name}"], VALUES[f"TYPE_{type_}"])
    assert not lib.cudnnBackendGetAttribute(
        descriptor, *key, c_int64(len(array)), byref(count), array
    )
    return array[: count.value]


def tensor(letter, *dims, virtual=False):
    in_memory.extend([] if virtual else [ord(letter)])
    return build(
        "TENSOR",
        data_type=FLOAT if virtual else DATA_TYPE,
        dimensions=("INT64", *dims),
        strides=("INT64", *(math.prod(dims[i + 1 :]) for i in range(len(dims)))),
        unique_id=("INT64", ord(letter)),
        byte_alignment=("INT64", 16),
        is_virtual=("BOOLEAN", virtual),
    )


def convolution():
    ones = ("INT64", 1, 1)
    settings = build(
        "CONVOLUTION",
        comp_type=FLOAT,
        conv_mode=("CONVOLUTION_MODE", 1),
        spatial_dims=("INT64", 2),
        **dict.fromkeys(["dilations", "filter_strides", "pre_paddings", "post_paddings"], ones),
    )
    x, w, y = tensor("x", 2, 8, 8, 8), tensor("w", 8, 8, 3, 3), tensor("y", 2, 8, 8, 8)
    scales = {"alpha": ("FLOAT", 1), "beta": ("FLOAT", 0)}
    return [build("OPERATION_CONVOLUTION_FORWARD", conv_desc=settings, x=x, w=w, y=y, **scales)]


def attention():
    head = int(sys.argv[4])
    q, k, v = tensor("q", 2, 32, head), tensor("k", 2, head, 32), tensor("v", 2, 32, head)
    s, p = tensor("s", 2, 32, 32, virtual=True), tensor("p", 2, 32, 32, virtual=True)
    product = build("MATMUL", comp_type=FLOAT)
    exp = build("POINTWISE", mode=("POINTWISE_MODE", VALUES["POINTWISE_EXP"]), math_prec=FLOAT)
    return [
        build("OPERATION_MATMUL", desc=product, adesc=q, bdesc=k, cdesc=s),
        build("OPERATION_POINTWISE", pw_descriptor=exp, xdesc=s, ydesc=p),
        build("OPERATION_MATMUL", desc=product, adesc=p, bdesc=v, cdesc=tensor("o", 2, 32, head)),
    ]


handle = made(lib.cudnnCreate)
memory = made(cu.cuMemAlloc_v2, c_size_t(1 << 20))
operations = ("BACKEND_DESCRIPTOR", *globals()[sys.argv[2]]())
graph = build("OPERATIONGRAPH", ops=operations, handle=("HANDLE", handle))
heuristics = build("ENGINEHEUR", operation_graph=graph, mode=("HEUR_MODE", 0))
lib.cudnnBackendDestroyDescriptor(graph)
pack = build(
    "VARIANT_PACK",
    unique_ids=("INT64", *in_memory),
    data_pointers=("VOID_PTR", *[memory] * len(in_memory)),
    workspace=("VOID_PTR", memory),
)
empty = (c_void_p * 8)(*(create("ENGINECFG") for _ in range(8)))
for config in get(heuristics, "ENGINEHEUR_RESULTS", "BACKEND_DESCRIPTOR", empty):
    try:
        plan = build("EXECUTION_PLAN", engine_config=config)
    except RefusedError as error:
        print("plan", error)
        continue
    (size,) = get(plan, "EXECUTION_PLAN_WORKSPACE_SIZE", "INT64", (c_int64 * 1)())
    print("workspace", size, name_of(lib.cudnnBackendExecute(handle, plan, pack)))
