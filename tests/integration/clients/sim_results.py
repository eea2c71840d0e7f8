"""Holds what the simulated cuDNN computes against PyTorch on the CPU."""

import copy

import torch
from torch import nn


def results(module, inputs, device):
    module = copy.deepcopy(module).to(device)
    outputs = module(*torch.utils._pytree.tree_map(lambda it: it.to(device), inputs))
    statistics = [it for it in module.buffers() if it.is_floating_point()]
    return [it.detach().cpu() for it in (*torch.utils._pytree.tree_leaves(outputs), *statistics)]


def compare(module, *inputs):
    torch.testing.assert_close(results(module, inputs, "cuda"), results(module, inputs, "cpu"))
    print(type(module).__name__)


def with_random_state(norm):
    for it in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(it, 0.5, 2)
    return norm


torch.manual_seed(0)
images, sequences, state = torch.randn(2, 4, 7, 6), torch.randn(5, 3, 6), torch.randn(4, 3, 4)
compare(nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2, bias=False), images)
compare(nn.Conv3d(2, 3, 2, bias=False), images.reshape(2, 2, 2, 7, 6))
last = {"memory_format": torch.channels_last}
compare(nn.Conv2d(4, 3, 3, bias=False).to(**last), images.to(**last))
compare(with_random_state(nn.BatchNorm2d(4)), images)
compare(with_random_state(nn.BatchNorm2d(4)).eval(), images.to(**last))

layer, x, graph = nn.Conv2d(4, 3, 3, bias=False), images.cuda(), torch.cuda.CUDAGraph()
on_gpu = copy.deepcopy(layer).cuda()
on_gpu(x)
with torch.cuda.graph(graph):
    y = on_gpu(x)
x.copy_(-images)
graph.replay()
torch.testing.assert_close(y.cpu(), layer(-images))
print("graph")

compare(nn.LSTM(6, 4, 2, bidirectional=True), sequences, (state, -state))
compare(nn.GRU(6, 4, 2, bidirectional=True).eval(), sequences, state)
compare(nn.RNN(6, 4, 4), sequences, state)
compare(nn.RNN(6, 4, 4, nonlinearity="relu"), sequences, state)
