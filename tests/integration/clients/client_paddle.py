"""usage: client_paddle.py DEVICE. Runs a convolution."""

import sys

import paddle

paddle.set_device({"cuda": "gpu"}.get(sys.argv[1], "cpu"))
print(tuple(paddle.nn.Conv2D(3, 8, 3)(paddle.ones([2, 3, 8, 8])).shape))
