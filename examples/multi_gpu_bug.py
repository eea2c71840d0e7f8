"""Works on one GPU, and fails once it is wrapped for several: `python multi_gpu_bug.py [ddp]`.

It looks like a fault of the multi-GPU set-up, but is a plain Python bug: DistributedDataParallel
does not pass on the model's own attributes. `tools/demo python-bug` runs it.
"""

from __future__ import annotations

import sys
from typing import Any

import torch


def main(distributed: bool) -> None:
    model: Any = torch.nn.Conv2d(3, 8, 3).cuda()
    if distributed:
        torch.distributed.init_process_group(
            "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
        )
        model = torch.nn.parallel.DistributedDataParallel(model)
    model(torch.randn(4, 3, 8, 8).cuda())
    print("the model has", model.out_channels, "channels")


if __name__ == "__main__":
    main(len(sys.argv) > 1)
