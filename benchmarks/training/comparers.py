"""The screen and the comparer. Each learns from the pairs that the stage before it hands on."""

import numpy as np
import torch
from torch import nn

from objrec_ros.search.compare.channels import CHANNELS, pair_channels
from objrec_ros.search.compare.networks import CELLS, CLUTTER, CORRECTION_UNIT
from training.layers import Layer, as_maps

_SLACK = {"screen": 0.55, "comparer": 0.24}  # window units by which a pair may be off its instance
_SHARES = (0.33, 0.2, 0.47)  # of the three explanations in a batch
_HARD = (
    0.3  # the share of the screen's clutter, from the likeliest down, that the comparer mostly learns from
)


def make_network(name):
    features = [Layer(CHANNELS, 32, 2, 2), Layer(32, 48, 3, 2, padding=1), Layer(48, 48, 3, padding=1)]
    parts, width = {}, 48
    if name == "comparer":
        features += [Layer(48, 64, 3, 2, padding=1), Layer(64, 64, 3, padding=1)]
        parts["cells"], width = [Layer(64, 12, 3, padding=1, last=True)], 64
    verdict = [Layer(width, width + 16, 3, 2, padding=1), Layer(width + 16, 128, 3), Layer(128, 9, last=True)]
    parts |= {"features": features, "verdict": verdict}
    return nn.ModuleDict({part: nn.Sequential(*layers) for part, layers in parts.items()})


class Lessons:
    def __init__(self, name, network, gallery, pairs, rng):
        self.network, self.gallery, self.rng, self.small = network, gallery, rng, name == "screen"
        if not self.small:
            pairs, odds = gallery.screened(pairs)
            hard = odds > np.quantile(odds, 1 - _HARD) - rng.exponential(1.0, len(odds))
            hard, easy = (gallery.labelled(pairs[which], _SLACK[name]) for which in (hard, ~hard))
            pairs = np.concatenate(
                [hard, easy[(easy["explanation"] != CLUTTER) | (easy["scene"] >= gallery.rooms)]]
            )
        else:
            pairs = gallery.labelled(pairs, _SLACK[name])
        self.pools = [pairs[pairs["explanation"] == explanation] for explanation in range(3)]
        self.counts = np.int64(np.array(_SHARES) * (256 if self.small else 160))
        print(
            name,
            "learns from",
            [len(pool) for pool in self.pools],
            "objects, strangers and clutter",
            flush=True,
        )

    def _batch(self):
        rng = self.rng
        pairs = rng.permutation(
            np.concatenate(
                [pool[rng.integers(len(pool), size=n)] for pool, n in zip(self.pools, self.counts)]
            )
        )
        exact = len(pairs) // 4  # as patches align them, or the screen at its second try
        pairs["laid"][:exact] = pairs["true"][:exact]
        pairs = self.gallery.jittered(pairs, (0.35 if self.small else 0.1) * rng.random(len(pairs)))
        # The square is turned and mirrored at random, so that no portrait is learned by heart.
        across, down, swapped = rng.choice([-1, 1]), rng.choice([-1, 1]), rng.random() < 0.5
        symmetry = np.diag([across, down, 1])[:, [1, 0, 2] if swapped else [0, 1, 2]]
        pairs["laid"], pairs["true"] = pairs["laid"] @ symmetry, pairs["true"] @ symmetry
        crops, portraits, distrusts = self.gallery.pictures(pairs, self.small)
        portraits = portraits[:, ::down, ::across]
        portraits = np.ascontiguousarray(portraits.transpose(0, 2, 1, 3) if swapped else portraits)
        order, recoloured = rng.permutation(3), np.s_[::5]
        for pictures in (crops, portraits):
            pictures[recoloured, ..., :3] = pictures[recoloured][..., order]
        return pairs, crops, portraits, distrusts

    def losses(self):
        pairs, crops, portraits, distrusts = self._batch()
        features = self.network["features"](as_maps(pair_channels(crops, portraits, distrusts)))
        outputs, functional = self.network["verdict"](features)[:, :, 0, 0].float(), nn.functional
        there = pairs["explanation"] != CLUTTER
        corrections = (np.linalg.inv(pairs["laid"][there]) @ pairs["true"][there] - np.eye(3))[
            :, :2
        ] / CORRECTION_UNIT
        wanted = torch.from_numpy(np.float32(corrections).reshape(-1, 6))
        losses = {
            "explanation": functional.cross_entropy(
                outputs[:, :3], torch.from_numpy(pairs["explanation"].copy())
            ),
            "correction": functional.smooth_l1_loss(outputs[there, 3:], wanted, beta=0.3)
            * (1.5 if self.small else 0.5),
        }
        if not self.small:
            cell = portraits.shape[1] // CELLS
            centres = np.s_[:, cell // 2 :: cell, cell // 2 :: cell, 3]
            weights = (
                portraits[centres] / 255 * (crops[centres] > 0) * np.where(there, 1, 0.15)[:, None, None]
            )
            cells = functional.pixel_shuffle(self.network["cells"](features).float(), 2)
            each = functional.cross_entropy(
                cells, torch.from_numpy(self.gallery.states(pairs)), reduction="none"
            )
            losses["cells"] = (each * torch.from_numpy(np.float32(weights / weights.sum()))).sum()
        return losses
