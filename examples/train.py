"""Trains a small network: `python train.py [DEVICE]`.

On "cuda", the default, it fails wherever the driver or the GPU does. On "cpu" PyTorch still asks
whether there is a GPU, and the shim keeps quiet about the answer.
"""

import sys

import torch


def main(device: str) -> None:
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(), torch.nn.Flatten())
    model.append(torch.nn.Linear(8 * 6 * 6, 2)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    images = torch.randn(16, 3, 8, 8).to(device)
    labels = torch.randint(2, (16,)).to(device)
    for step in range(3):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cuda")
