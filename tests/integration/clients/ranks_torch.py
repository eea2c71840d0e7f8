"""A rank of a job under torchrun: `ranks_torch.py fault|bug LAUNCHES`.

Rank 1 fails in its second step, while rank 0 waits to hear from it. Any other rank is busy
elsewhere until the launcher ends it.
"""

import signal
import sys

import torch
import torch.distributed as dist

how, launches = sys.argv[1], int(sys.argv[2])
dist.init_process_group("gloo")
layer, data = torch.nn.Conv2d(3, 8, 3).cuda(), torch.randn(16, 3, 8, 8).cuda()
layer(data).cpu()
dist.all_reduce(torch.ones(1))

if dist.get_rank() == 0:
    dist.recv(torch.ones(1), src=1)
elif dist.get_rank() > 1:
    signal.pause()
elif how == "bug":
    raise RuntimeError("the shard is empty")
else:
    # No other rank launches as many kernels, so only this one reaches the simulator's fault.
    for _ in range(launches):
        data = data.tanh()
    layer(data).cpu()
