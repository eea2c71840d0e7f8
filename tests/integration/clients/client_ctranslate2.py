"""usage: client_ctranslate2.py DEVICE. Asks which types it can compute in."""

import sys

# Its converters would import PyTorch, and with it another runtime and cuDNN.
sys.modules["torch"] = None

import ctranslate2  # noqa: E402

print(sorted(ctranslate2.get_supported_compute_types(sys.argv[1])))
