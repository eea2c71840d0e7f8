"""Makes random descriptor calls, and prints each with cuDNN's status and the rule that it breaks.

usage: random_calls.py CUDNN VERSION PROBE SEED COUNT
"""

import ctypes
import json
import random
import sys

from apigen import description
from dnn import Library, ints, out

path, version, probe_path, seed, count = sys.argv[1:]
lib = Library(path)
major, minor, patch = description.version_key(version)
api = description.load("cudnn").majors[major]
probe = ctypes.CDLL(probe_path).probe
probe.restype = ctypes.c_char_p
rng = random.Random(int(seed))

HUGE = [2**15, 2**15, 2**16 - 1, 2**16, 2**29, 2**30, 2**31 - 1]


class Descriptor:
    """`state` is what the last accepted setter said; None after a refused one."""

    def __init__(self, kind):
        self.pointer = ctypes.c_void_p()
        self.state = {}
        call(f"Create{kind}Descriptor", ctypes.pointer(self.pointer), shown=False)


def as_word(value):
    if isinstance(value, int):
        return value % 2**64
    return ctypes.cast(value, ctypes.c_void_p).value or 0 if not isinstance(value, float) else 0


def call(name, *args, shown=True, **facts):
    raw = [
        it.pointer if isinstance(it, Descriptor) else ints(*it) if isinstance(it, list) else it
        for it in args
    ]
    status = getattr(lib, name)(*raw)
    words = (ctypes.c_uint64 * len(raw))(*map(as_word, raw))
    number = major * 10000 + minor * 100 + patch
    answer = probe(api.node.encode(), number, f"cudnn{name}".encode(), words, status).decode()
    rule, _, _, argument, summary = answer.split("|") if answer else [""] * 5
    names = [param.name for param in api.exports[f"cudnn{name}"].function.params]
    plain = {
        key: getattr(it, "state", it)
        for key, it in zip(names, args)
        if not isinstance(it, ctypes.Array)
    }
    if shown:
        entry = {"function": name, "status": status, "args": plain, **facts}
        print(json.dumps({**entry, "rule": rule, "argument": argument, "summary": summary}))
    return status == 0


def usually(good, *others, odds=0.93):
    return good if rng.random() < odds else rng.choice(others)


def size(most=8):
    return usually(rng.randint(1, most), 0, -1, *HUGE, odds=0.9)


def several(make, length):
    return [make() for _ in range(max(length, 1))]


def enum(known):
    return usually(rng.randrange(known), -1, known, known + 1, 99)


def data_type():
    return usually(rng.randrange(3), *range(-1, 26), 5, 7, 8, 5, 7, 8, odds=0.6)


def rank(low, high):
    return usually(rng.randint(low, high), *range(-1, 11), odds=0.8)


def pad():
    return usually(rng.randint(0, 2), -1, 9, 2**30)


def stride():
    return usually(rng.randint(1, 500), 0, 0, -3, -(2**30), *HUGE, odds=0.85)


def set_tensor(it):
    rank_ = rank(3, 5)
    dims, strides = several(size, rank_), several(stride, rank_)
    four, four_strides = several(size, 4), several(stride, 4)
    rng.choice(
        [
            lambda: call("SetTensor4dDescriptor", it, enum(3), data_type(), *four, dims=four),
            lambda: call(
                "SetTensor4dDescriptorEx",
                it,
                data_type(),
                *four,
                *four_strides,
                dims=four,
                strides=four_strides,
            ),
            lambda: call(
                "SetTensorNdDescriptor",
                it,
                data_type(),
                rank_,
                dims,
                strides,
                dims=dims,
                strides=strides,
            ),
            lambda: call(
                "SetTensorNdDescriptorEx", it, enum(3), data_type(), rank_, dims, dims=dims
            ),
        ]
    )()


def set_filter(it):
    rank_ = rank(3, 5)
    call("SetFilter4dDescriptor", it, data_type(), enum(3), *several(size, 4))
    call("SetFilterNdDescriptor", it, data_type(), enum(3), rank_, several(size, rank_))


def set_convolution(it):
    rank_ = rank(1, 3)
    call("SetConvolution2dDescriptor", it, pad(), pad(), *several(size, 4), enum(2), data_type())
    geometry = [several(make, rank_) for make in (pad, size, size)]
    call("SetConvolutionNdDescriptor", it, rank_, *geometry, enum(2), data_type())
    call("SetConvolutionGroupCount", it, size())
    call("SetConvolutionMathType", it, enum(4))


def set_pooling(it):
    rank_ = rank(1, 3)
    call(
        "SetPooling2dDescriptor", it, enum(4), enum(2), size(), size(), pad(), pad(), size(), size()
    )
    geometry = [several(make, rank_) for make in (size, pad, size)]
    call("SetPoolingNdDescriptor", it, enum(4), enum(2), rank_, *geometry)


def set_activation(it):
    call("SetActivationDescriptor", it, enum(7), enum(2), rng.uniform(-1, 6))


def set_rnn_data(it):
    most = usually(rng.randint(1, 5), 0, -1, 65535, 65536)
    batch = usually(rng.randint(1, 4), 0, -1) if rng.random() < 0.998 else 65536
    lengths = several(lambda: usually(rng.randint(1, max(most, 1)), 0, 0, -1, most + 1), batch)
    if rng.random() < 0.6:
        lengths = sorted([most, *lengths[1:]], reverse=True)
    call("SetRNNDataDescriptor", it, data_type(), enum(3), most, batch, size(), lengths, None)


def operand(kind, setter, *args, **state):
    """A descriptor that is set, or now and then one that is not. None if cuDNN refuses it."""
    it = Descriptor(kind)
    if rng.random() < 0.98:
        if not call(setter, it, *args, shown=False):
            return None
        it.state = state
    return it


def shaped(kind, dims):
    setter = "SetTensorNdDescriptorEx" if kind == "Tensor" else "SetFilterNdDescriptor"
    return operand(kind, setter, 0, 0, len(dims), dims, dims=dims)


def query(kind, input_rank, *operands):
    if all(operands):
        call(f"Get{kind}2dForwardOutputDim", *operands, out(), out(), out(), out())
        call(f"Get{kind}NdForwardOutputDim", *operands, usually(input_rank, *range(-1, 10)), out())


def query_convolution():
    spatial, groups, each = usually(2, 1, 3, odds=0.6), usually(1, 2, 3, 2**30, odds=0.7), size(3)
    pads, dilations = several(pad, spatial), several(lambda: size(2), spatial)
    state = {"pads": pads, "dilations": dilations, "groups": groups}
    convolution = operand(
        "Convolution",
        "SetConvolutionNdDescriptor",
        spatial,
        pads,
        [2] * spatial,
        dilations,
        1,
        0,
        **state,
    )
    if convolution and convolution.state:
        call("SetConvolutionGroupCount", convolution, groups, shown=False)
    dims = [2, usually(min(each * groups, 99), 1, 2, 5), *several(size, usually(spatial, 1, 2, 3))]
    weights = [size(), each, *several(lambda: size(3), usually(spatial, 1, 2, 3))]
    query("Convolution", len(dims), convolution, shaped("Tensor", dims), shaped("Filter", weights))


def query_pooling():
    spatial = usually(2, 1, 3, odds=0.6)
    window, pads = several(lambda: size(4), spatial), several(pad, spatial)
    pooling = operand(
        "Pooling",
        "SetPoolingNdDescriptor",
        0,
        0,
        spatial,
        window,
        pads,
        [2] * spatial,
        window=window,
        pads=pads,
    )
    dims = [2, 3, *several(size, usually(spatial, 1, 2, 3))]
    query("Pooling", len(dims), pooling, shaped("Tensor", dims))


SETTERS = {
    "Tensor": set_tensor,
    "Filter": set_filter,
    "Convolution": set_convolution,
    "Pooling": set_pooling,
    "Activation": set_activation,
    "RNNData": set_rnn_data,
}
subjects = {kind: Descriptor(kind) for kind in SETTERS}
for _ in range(int(count)):
    choice = rng.choice([*SETTERS, "Tensor", "Tensor", "RNNData", query_convolution, query_pooling])
    if callable(choice):
        choice()
    else:
        SETTERS[choice](usually(subjects[choice], None, odds=0.99))
