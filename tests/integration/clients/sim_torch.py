"""Runs PyTorch workloads on the simulated GPU, and prints how each ends."""

import sys
import traceback

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel


def train(module, *shape, dtype=torch.float32, device="cuda"):
    output = module.to(device, dtype)(torch.randn(shape).to(device, dtype).requires_grad_())
    (output[0] if isinstance(output, tuple) else output).sum().backward()
    torch.cuda.synchronize(device)


def copies():
    values = torch.arange(1000.0)
    assert torch.equal(values.pin_memory().cuda(non_blocking=True).to("cuda:1").cpu(), values)


def model():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout()]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(72, 10))
    train(network, 4, 3, 8, 8)
    train(network.eval(), 4, 3, 8, 8, dtype=torch.float16, device="cuda:1")


def benchmark():
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        train(nn.Conv3d(4, 4, 3, groups=2), 2, 4, 5, 5, 5)


def bfloat16():
    train(nn.Conv2d(8, 8, 3), 2, 8, 8, 8, dtype=torch.bfloat16)


def recurrent():
    train(nn.LSTM(8, 16, 2, bidirectional=True, dropout=0.5), 5, 3, 8)
    train(nn.LSTM(8, 16, proj_size=4), 5, 3, 8)
    train(nn.GRU(8, 16, bias=False), 5, 3, 8)


def attention():
    query = torch.randn(2, 4, 128, 64).to("cuda", torch.float16).requires_grad_()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        nn.functional.scaled_dot_product_attention(query, query, query).sum().backward()


def graph():
    layer, data = nn.Conv2d(3, 8, 3).cuda(), torch.randn(2, 3, 8, 8).cuda()
    layer(data)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        layer(data).relu()
    captured.replay()


def too_much():
    torch.empty(25 << 30, dtype=torch.uint8, device="cuda")


for name in sys.argv[1:]:
    try:
        globals()[name]()
        print(name, "ok")
    except RuntimeError as error:
        traceback.print_exc()
        print(name, str(error).splitlines()[0])
