"""usage: client_jax.py DEVICE. Runs a convolution."""

import sys

import jax
import numpy as np

device = jax.devices(sys.argv[1])[0]
x, w = (
    jax.device_put(np.ones(shape, np.float32), device) for shape in ((2, 3, 8, 8), (8, 3, 3, 3))
)
y = np.asarray(jax.lax.conv(x, w, (1, 1), "VALID"))
print(y.shape)
