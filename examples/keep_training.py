"""Teaches two convolutions to find edges, on a cuDNN that cannot run either:

    cudnnguard run --fallback on -- tests/sim/run --no-engines -- python examples/keep_training.py

Only the convolutions go to the GPU, because PyTorch's own kernels do nothing on the simulated one.
"""

import torch
from torch.nn import functional


def convolve(images: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return functional.conv2d(images.cuda(), weights.cuda(), padding=1).cpu()


def main() -> None:
    torch.manual_seed(0)
    images = torch.randn(4, 1, 8, 8)
    edges = functional.conv2d(images, torch.tensor([[[[-1.0, 0.0, 1.0]]]]), padding=(0, 1))
    first, second = ((0.3 * torch.randn(k, c, 3, 3)).requires_grad_() for k, c in ((4, 1), (1, 4)))
    optimizer = torch.optim.SGD([first, second], lr=0.05)
    for step in range(12):
        loss = functional.mse_loss(convolve(convolve(images, first).tanh(), second), edges)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
