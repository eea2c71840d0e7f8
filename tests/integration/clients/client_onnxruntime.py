"""usage: client_onnxruntime.py DEVICE. Runs a convolution and a pooling."""

import sys

import numpy as np
import onnxruntime
from onnx import parser

model = parser.parse_model("""
    <ir_version: 8, opset_import: ["": 17]>
    network (float[2, 3, 8, 8] x, float[8, 3, 3, 3] w) => (float[2, 8, 3, 3] y) {
        features = Conv(x, w)
        y = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(features)
    }
""").SerializeToString()
device = sys.argv[1].upper()
# By default it answers any failure by moving to the CPU.
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(device != "CPU")))
session = onnxruntime.InferenceSession(
    model, options, [f"{device}ExecutionProvider"], enable_fallback=False
)
inputs = {"x": np.ones((2, 3, 8, 8), np.float32), "w": np.ones((8, 3, 3, 3), np.float32)}
(y,) = session.run(None, inputs)
print(y.shape)
