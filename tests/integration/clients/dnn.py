"""Calls cuDNN or the runtime through ctypes, which binds by dlopen and dlsym."""

import ctypes

FLOAT, DOUBLE, HALF, INT8, BFLOAT16, INT64 = 0, 1, 2, 3, 9, 10
NCHW, NHWC = 0, 1
UNPACKED, PACKED = 0, 1


def ints(*values):
    return (ctypes.c_int * len(values))(*values)


def out():
    return ints(*[0] * 16)


class Library:
    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        self.prefix = "cudnn" if "libcudnn" in path.rpartition("/")[2] else "cuda"

    def __getattr__(self, name):
        """lib.SetX(...) calls cudnnSetX; lists become int arrays, and floats doubles."""
        function = getattr(self.library, self.prefix + name)
        convert = {list: lambda values: ints(*values), float: ctypes.c_double}
        return lambda *args: function(*(convert.get(type(it), lambda x: x)(it) for it in args))

    def new(self, kind):
        descriptor = ctypes.c_void_p()
        assert getattr(self, f"Create{kind}Descriptor")(ctypes.byref(descriptor)) == 0
        return descriptor

    def tensor(self, *dims, data_type=FLOAT):
        descriptor = self.new("Tensor")
        self.SetTensorNdDescriptorEx(descriptor, NCHW, data_type, len(dims), list(dims))
        return descriptor

    def filter(self, *dims):
        descriptor = self.new("Filter")
        self.SetFilterNdDescriptor(descriptor, FLOAT, NCHW, len(dims), list(dims))
        return descriptor

    def convolution(self, pad=0, stride=1, dilation=1, groups=1, mode=1, rank=2):
        descriptor = self.new("Convolution")
        geometry = [[value] * rank for value in (pad, stride, dilation)]
        self.SetConvolutionNdDescriptor(descriptor, rank, *geometry, mode, FLOAT)
        self.SetConvolutionGroupCount(descriptor, groups)
        return descriptor

    def pooling(self, window=2, pad=0, stride=1, mode=0):
        descriptor = self.new("Pooling")
        self.SetPooling2dDescriptor(descriptor, mode, 0, window, window, pad, pad, stride, stride)
        return descriptor

    def rnn_data(self, lengths, most=3, layout=UNPACKED, data_type=FLOAT, vector=4):
        descriptor = self.new("RNNData")
        self.SetRNNDataDescriptor(
            descriptor, data_type, layout, most, len(lengths), vector, lengths, None
        )
        return descriptor
