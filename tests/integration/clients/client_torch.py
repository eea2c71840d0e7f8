"""usage: client_torch.py DEVICE. Trains two layers, and runs a kernel of torchvision's."""

import sys

import torch
import torchvision

device = sys.argv[1]
layers = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)).to(device)
features = layers(torch.ones(2, 3, 8, 8).to(device))
features.sum().backward()
boxes = torch.tensor([[0.0, 0, 0, 4, 4]]).to(device)
print(tuple(torchvision.ops.roi_align(features.detach(), boxes, 2).cpu().shape))
