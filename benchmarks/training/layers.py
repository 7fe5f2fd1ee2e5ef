"""The layers of `objrec_ros.features.network` in a form that can be fitted, and the loop that fits them."""

import time

import numpy as np
import torch
from torch import nn

_WARM_UP, _COOL_DOWN = 100, 0.6  # steps of a rising learning rate, and the share of all with a falling one


class Layer(nn.Module):
    """A convolution of (N, channels, H, W) maps. Unless it is `last`, it is normalised and rectified."""

    def __init__(self, inputs, outputs, side=1, stride=1, dilation=1, padding=0, last=False):
        super().__init__()
        self.geometry, self.last = (side, stride, dilation, padding), last
        count = side * side * inputs
        self.weights = nn.Parameter(torch.randn(outputs, count) * (0.2 if last else 1) / count**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs)) if last else None
        self.norm = None if last else nn.BatchNorm2d(outputs)

    def forward(self, maps):
        side, stride, dilation, padding = self.geometry
        if maps.dim() == 2:  # the inputs of each place, already gathered
            maps = nn.functional.linear(maps, self.weights, self.bias)[..., None, None]
        else:
            weights = self.weights.view(len(self.weights), side, side, -1).permute(0, 3, 1, 2)
            maps = nn.functional.conv2d(maps, weights, self.bias, stride, padding, dilation)
        return maps if self.last else self.norm(maps).relu_()

    def folded(self):
        """Its weights and bias, with the normalisation in them."""
        if self.last:
            return self.weights, self.bias
        gain = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        return self.weights * gain[:, None], self.norm.bias - gain * self.norm.running_mean


def as_maps(array):
    """(N, H, W, channels) as PyTorch wants it."""
    return torch.from_numpy(array).permute(0, 3, 1, 2)


def export(network, path):
    """Write a ModuleDict of Sequentials as `layers_of` reads it."""
    tables = {}
    for part, layers in network.items():
        tables[f"{part}.geometry"] = np.array([(*layer.geometry, not layer.last) for layer in layers])
        for n, layer in enumerate(layers):
            for name, values in zip(("weights", "bias"), layer.folded()):
                tables[f"{part}.{n}.{name}"] = values.detach().numpy().astype(np.float16)
    np.savez_compressed(path, **tables)


def fit(network, losses_of_a_batch, steps, path, rate=4e-3):
    """Minimise the sum of the named losses. Hidden layers take Muon's steps, which need far fewer batches."""
    hidden = [layer.weights for layers in network.values() for layer in layers if not layer.last]
    others = [each for each in network.parameters() if all(each is not weights for weights in hidden)]
    optimisers = (
        torch.optim.Muon(hidden, rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(others, rate),
    )
    recent = []
    for step in range(1, steps + 1):
        with torch.autocast("cpu", torch.bfloat16):
            losses = losses_of_a_batch()
        sum(losses.values()).backward()
        for optimiser in optimisers:
            share = min(step / _WARM_UP, 1, (steps + 1 - step) / (_COOL_DOWN * steps))
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
            optimiser.zero_grad()
        recent.append([loss.item() for loss in losses.values()])
        if step % 250 == 0 or step == steps:
            means = "  ".join(f"{name} {mean:.3f}" for name, mean in zip(losses, np.mean(recent, 0)))
            print(f"{path.stem} {step} of {steps}, {time.process_time():.0f} s: {means}", flush=True)
            export(network, path)
            recent = []
