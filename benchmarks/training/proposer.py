"""The network that proposes: where something is, and a code there that the object's own code matches."""

import cv2
import numpy as np
import torch
from generated.things import photographed, to_grey
from torch import nn

from objrec_ros.features.opponent import opponent_planes
from objrec_ros.model.portrait import distrust_of, draw_cutout, rotated_windows
from training.layers import Layer, as_maps

CODE, _RIM, _SIDE = 128, 6, 96  # numbers in a code; cells of zeros round the features; pixels of a scene
_CELLS, _UNIT = _SIDE // 2, 4.0  # cells across a scene, and to a window unit
_SCENES, _LIKELY, _RANDOM = 12, 70, 20  # a batch, and the windows of each scene that codes must not match
_RIGHT_SIZE = 0.25  # of the logarithm: the next level of the pyramid takes over beyond it
_HALF_A_STEP = np.pi / 16  # radians: the rotation that is left when the nearest of 16 is taken
_SEEN_ENOUGH = 0.35


def make_network():
    features = Layer(4, 16, 4, 2, padding=1), Layer(16, 32, 3, padding=1)
    objectness = Layer(32, 32, 2, 2), Layer(32, 32, 3), Layer(32, 32, 3, dilation=2), Layer(32, 4, last=True)
    window = Layer(32, 192, 6, dilation=2), Layer(192, 160), Layer(160, CODE, last=True)
    cutout = Layer(5, 16, 4, 2), Layer(16, 32, 3, 2, padding=1), Layer(32, 160, 7), Layer(160, 192)
    parts = features, objectness, window, (*cutout, Layer(192, CODE, last=True))
    names = "features", "objectness", "window", "cutout"
    return nn.ModuleDict({name: nn.Sequential(*part) for name, part in zip(names, parts)})


class Lessons:
    """Batches of scenes, with each instance's thing, place in cells, rotation, log size and use."""

    def __init__(self, network, world, scenes, rng):
        self.network, self.rng = network, rng
        self.cutouts = [draw_cutout(thing.example, frame) for thing, frame in zip(world.things, world.frames)]
        self.distrusts = [distrust_of(thing.example) for thing in world.things]
        self.scenes = [self._shrunk(scene, world) for scene in scenes]

    def _shrunk(self, scene, world):
        things, warps, strangers, _, visible = map(np.array, zip(*scene.instances))
        warps, zoom = warps @ world.frames[things], _CELLS / len(scene.picture)
        rotations = np.arctan2(warps[:, 1, 0] - warps[:, 0, 1], warps[:, 0, 0] + warps[:, 1, 1])
        sizes = np.log(np.sqrt(np.linalg.det(warps)) * zoom / _UNIT)
        places = (warps[:, :2, 2] + 0.5) * zoom - 0.5
        clear = (
            (abs(sizes) < _RIGHT_SIZE)
            & (visible > _SEEN_ENOUGH)
            & (abs(places / _CELLS - 0.49) < 0.48).all(1)
        )
        picture = cv2.resize(cv2.resize(scene.picture, None, fx=0.8, fy=0.8), (_SIDE, _SIDE))
        return picture, scene.grey, np.c_[things, places, rotations, sizes, clear, clear & ~strangers]

    def _batch(self):
        """(B, H, W, 4) planes, and rows of the scene's number followed by an instance's facts."""
        planes, rows = [], []
        for number in range(_SCENES):
            picture, grey, facts = self.scenes[self.rng.integers(len(self.scenes))]
            facts, turns = facts.copy(), self.rng.integers(4)
            for _ in range(turns):
                facts[:, 1], facts[:, 2] = facts[:, 2].copy(), _CELLS - 1 - facts[:, 1]
            facts[:, 3] -= turns * np.pi / 2
            picture = np.ascontiguousarray(np.rot90(picture, turns))
            if self.rng.random() < 0.3:
                picture = photographed(picture, self.rng, 0.4)
            planes.append(opponent_planes(to_grey(picture) if grey else picture, grey))
            rows.append(np.c_[np.full(len(facts), number), facts])
        return np.array(planes), np.concatenate(rows)

    def losses(self):
        (planes, rows), network, rng = self._batch(), self.network, self.rng
        features = nn.functional.pad(network["features"](as_maps(planes)), [_RIM] * 4)
        objectness = nn.functional.pixel_shuffle(network["objectness"](features), 2)[:, 0].float()
        sought = rows[rows[:, 7] > 0]
        right = np.c_[
            sought[:, 0], np.rint(sought[:, 2:4] + rng.normal(0, 0.55, (len(sought), 2))).clip(0, _CELLS - 1)
        ]
        windows = np.r_[right, self._rival_windows(objectness.detach().numpy())].astype(int)
        wrong = rng.uniform(0.6, 2 * np.pi - 0.6, len(sought))
        angles = sought[:, 4:5] + np.c_[rng.uniform(-1.2, 1.2, len(sought)) * _HALF_A_STEP, wrong]
        cutouts = [
            rotated_windows(self.cutouts[thing], pair, self.distrusts[thing])
            for thing, pair in zip(sought[:, 1].astype(int), angles)
        ]
        codes = network["cutout"](as_maps(np.concatenate(cutouts)))[:, :, 0, 0].float()
        scores = (codes @ self._codes_at(features, windows).T).float() / 2

        # Each right pair competes with all wrong pairs of the batch, so that scores of objects compare.
        count = len(sought)
        own, turned = scores[0::2, :count].diagonal(), scores[1::2, :count].diagonal()
        excused = torch.from_numpy(_shows_it(sought, rows, windows).repeat(2, 0))
        rivals = scores.masked_fill(excused, -1e4).logsumexp(1)
        pooled = rivals.logsumexp(0) - np.log(len(rivals))
        softplus = nn.functional.softplus
        return {
            "objectness": _objectness_loss(objectness, rows),
            "pooled": softplus(pooled - own).mean() / 2,
            "each": softplus(rivals[0::2] - own).mean() / 2,
            "rotation": softplus(turned - own).mean(),
        }

    def _rival_windows(self, objectness):
        """(N, 3) scene, x and y: mostly where something seems to be."""
        noisy = objectness.reshape(_SCENES, -1) + self.rng.gumbel(size=(_SCENES, _CELLS**2))
        cells = np.c_[
            np.argpartition(-noisy, _LIKELY)[:, :_LIKELY],
            self.rng.integers(_CELLS**2, size=(_SCENES, _RANDOM)),
        ]
        return np.c_[
            np.arange(_SCENES).repeat(cells.shape[1]), cells.ravel() % _CELLS, cells.ravel() // _CELLS
        ]

    def _codes_at(self, features, windows):
        width, steps = features.shape[3], 1 + 2 * np.arange(6)
        corners = (windows[:, 0] * width + windows[:, 2]) * width + windows[:, 1]
        cells = torch.from_numpy((corners[:, None] + (steps[:, None] * width + steps).ravel()).ravel())
        gathered = features.permute(0, 2, 3, 1).reshape(-1, features.shape[1]).index_select(0, cells)
        return self.network["window"](gathered.view(len(windows), -1))[:, :, 0, 0].float()


def _shows_it(sought, rows, windows):
    """(sought, windows): whether a window is on that thing or its look-alike, at about the right size."""
    gaps = np.hypot(rows[:, 2:3] - windows[:, 1], rows[:, 3:4] - windows[:, 2])
    on_instance = (rows[:, :1] == windows[:, 0]) & (gaps < 0.6 * _UNIT) & (abs(rows[:, 5:6]) < 0.4)
    return np.float32(sought[:, 1:2] == rows[:, 1]) @ np.float32(on_instance) > 0


def _objectness_loss(objectness, rows):
    wanted, cells = np.zeros(objectness.shape, np.float32), np.arange(_CELLS)
    for scene, _, x, y, *_ in rows[rows[:, 6] > 0]:
        peak = np.outer(np.exp(-((cells - y) ** 2) / 2), np.exp(-((cells - x) ** 2) / 2))
        np.maximum(wanted[int(scene)], peak, out=wanted[int(scene)])
    return 10 * nn.functional.binary_cross_entropy_with_logits(objectness, torch.from_numpy(wanted))
