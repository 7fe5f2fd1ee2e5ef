#!/usr/bin/env python3
"""Fit the network that cuts an object out of a window. It needs PyTorch, and 15 minutes of one core.

A window is seen several times. Each time its colour cue comes from the first guess or, as in use, from what
the network made of it the last time.
"""

import itertools

import fitting
import numpy as np
import torch
from showings import Showings
from torch import nn
from torch.nn import functional

from objrec_ros import fitted
from objrec_ros.segmentation.cues import SIDE, colour_cue
from objrec_ros.segmentation.u_net import LEVELS, u_net

CUES, WIDTHS, BATCH = 12, (16, 32, 48, 64), 24
STEP = 1 / 32  # cues are kept as bytes, in this unit


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        last = WIDTHS[-1]
        shapes = {"whole": (last, last, 3), "judge": (last, last, 3)}
        shapes |= {"out_quality": (last, 1, 1), "out_mask": (WIDTHS[0], 4, 3)}
        for level, (before, width) in enumerate(itertools.pairwise((CUES, *WIDTHS))):
            shapes[f"down{level}"] = (before, width, 4 if level < 2 else 2)
            shapes |= {f"across{level}": (width, width, 3)} if level else {}
            if level < LEVELS - 1:
                shapes |= {f"narrow{level}": (WIDTHS[level + 1], width, 1), f"up{level}": (width, width, 3)}
        self.layers = nn.ModuleDict()
        for name, (inputs, outputs, size) in shapes.items():
            stride, last = 2 if name.startswith("down") else 1, name.startswith("out")
            convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=last)
            self.layers[name] = nn.Sequential(
                convolution, *([] if last else [nn.BatchNorm2d(outputs), nn.ReLU(True)])
            )

    def forward(self, cues):
        quarters, quality = u_net(
            cues, lambda name, maps: self.layers[name](maps), nn.Upsample(scale_factor=2)
        )
        return functional.pixel_shuffle(quarters.float(), 2)[:, 0], quality.float().mean((1, 2, 3))

    def tables(self):
        """The weights as (row, column, input, output), with each normalisation folded in."""
        tables = {}
        for name, (convolution, *rest) in self.eval().layers.items():
            folded = nn.utils.fuse_conv_bn_eval(convolution, rest[0]) if rest else convolution
            tables[name] = folded.weight.detach().permute(2, 3, 1, 0).half().contiguous().numpy()
            tables[f"{name}_bias"] = folded.bias.detach().numpy()
        return tables


def collect(showings, count):
    layout = [("maps", "i1", (SIDE, SIDE, CUES)), ("bins", "i2", (SIDE, SIDE)), ("whole", "f4")]
    layout += [(name, "u1", (SIDE, SIDE)) for name in ("truth", "guess")]
    windows = np.zeros(count, layout)
    for row, (view, truth, whole) in zip(windows, showings.windows()):
        maps = np.dstack([view.maps, colour_cue(view.bins, view.guess)])
        row["maps"], row["bins"], row["whole"] = np.rint(maps / STEP).clip(-127, 127), view.bins, whole
        row["truth"], row["guess"] = np.rint(255 * truth), np.rint(255 * view.guess)
    return windows


def loss_of(log_odds, quality, truth, whole):
    """Cross entropy and lost overlap of the masks, and the cross entropy of the overlap that is stated."""

    def overlap(mask):
        return (mask * truth).sum((1, 2)) / ((mask + truth - mask * truth).sum((1, 2)) + 1)

    entropy = functional.binary_cross_entropy_with_logits
    masks = 2 * entropy(log_odds, truth, reduction="none").mean((1, 2)) + 1 - overlap(log_odds.sigmoid())
    reached = overlap((log_odds > 0).float())
    return (masks * (whole > 0)).mean() + 0.4 * entropy(quality, reached * whole), reached[whole > 0].mean()


def train(network, windows, steps, rng, rate=0.012):
    # Muon gets further than Adam in few steps. It takes matrices, so it is given flat views of the kernels.
    kernels = [layer[0].weight for layer in network.layers.values() if len(layer) > 1]
    flat = [kernel.detach().permute(0, 2, 3, 1).view(len(kernel), -1) for kernel in kernels]
    others = [each for each in network.parameters() if all(each is not kernel for kernel in kernels)]
    optimisers = [torch.optim.Muon(flat, rate, weight_decay=0.03), torch.optim.Adam(others, rate / 3)]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min((step + 1) / 30, 1, 1.5 * (1 - step / steps))
        )
        for each in optimisers
    ]
    order, overlaps = (
        np.concatenate([rng.permutation(len(windows)) for _ in range(steps * BATCH // len(windows) + 1)]),
        [],
    )
    for step, chosen in enumerate(order[: steps * BATCH].reshape(steps, BATCH)):
        maps = windows["maps"][chosen]
        for each, row in zip(maps[: BATCH // 2], windows[chosen[: BATCH // 2]][["bins", "guess"]]):
            each[..., -1] = np.rint(colour_cue(row["bins"], row["guess"] / np.float32(255)) / STEP)
        flips, transposed = [axis for axis in (1, 2) if rng.random() < 0.5], rng.random() < 0.5
        cues, truth = (torch.from_numpy(each).flip(flips) for each in (maps, windows["truth"][chosen]))
        cues, truth = (each.transpose(1, 2) if transposed else each for each in (cues, truth))
        with torch.autocast("cpu", torch.bfloat16):
            log_odds, quality = network(cues.contiguous().bfloat16().mul_(STEP).permute(0, 3, 1, 2))
        loss, overlap = loss_of(log_odds, quality, truth / 255, torch.from_numpy(windows["whole"][chosen]))
        network.zero_grad()
        loss.backward()
        for matrix, kernel in zip(flat, kernels):
            matrix.grad = kernel.grad.permute(0, 2, 3, 1).reshape(matrix.shape)
        for each in (*optimisers, *schedules):
            each.step()
        guess = (255 * log_odds.detach().sigmoid()).byte()
        windows["guess"][chosen] = (guess.transpose(1, 2) if transposed else guess).flip(flips).numpy()
        overlaps.append(float(overlap))
        if step % 250 == 249:
            print(f"step {step + 1} of {steps}: overlap {np.mean(overlaps[-250:]):.3f}", flush=True)


def main():
    parser = fitting.parser(__doc__)
    parser.add_argument("--windows", type=int, default=54000)
    parser.add_argument("--steps", type=int, default=10400)
    args = parser.parse_args()
    torch.manual_seed(0)
    network = Network().to(memory_format=torch.channels_last)
    train(network, collect(Showings(args.data), args.windows), args.steps, np.random.default_rng(0))
    np.savez_compressed(fitted.FOLDER / "segmenter.npz", **network.tables())


if __name__ == "__main__":
    main()
