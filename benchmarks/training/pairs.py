"""Portraits laid on generated scenes where the search would lay them, and the truth about each such pair."""

import cv2
import numba
import numpy as np
from generated.scenes import HOUSEHOLD, OTHER, Instance, Scene
from generated.things import photographed

from objrec_ros.features.pyramid import COLOUR_LEVEL, Pyramid, build_pyramid, crop_level
from objrec_ros.features.windows import find_windows
from objrec_ros.geometry.homography import affine, transform
from objrec_ros.model import portrait
from objrec_ros.model.keys import window_key
from objrec_ros.model.overlay import AGREES, CONTRADICTED, HIDDEN
from objrec_ros.model.portrait import CELLS
from objrec_ros.search.compare import networks
from objrec_ros.search.compare.networks import CLUTTER, OBJECT, STRANGER
from objrec_ros.search.propose.window_matches import WindowIndex, match_windows, similarities
from objrec_ros.workers import CALLER

UNCLEAR = 3  # beside the three explanations: a pair that nothing should be learned from
# `laid` and `true` take the portrait's square to the scene. `owner` is the instance's number in
# `Scene.owners`.
PAIR = np.dtype(
    [(name, "i8") for name in ("scene", "thing", "explanation", "owner")]
    + [(name, "f8", (3, 3)) for name in ("laid", "true")]
)
_ZOOM, _LEVELS = 0.8, range(2, 4)  # scenes are shrunk so that their objects fit the first of these levels
_SEEDS, _FOREIGN = 48, 2  # in each scene; the last are households whose things are absent
_SEEN_ENOUGH, _SAME_SILHOUETTE = 0.3, 0.62  # the share that is visible, and intersection over union
_POINTS = 48  # of each silhouette


class Gallery:
    """The portraits of a world, and its scenes as the levels of one pyramid."""

    def __init__(self, world, scenes, rng):
        self.world, self.rng, self.rooms = world, rng, len(scenes)
        examples = [thing.example for thing in world.things]
        self.frames = np.array([portrait.portrait_frame(example) for example in examples])
        self.portraits = np.array([portrait.draw_portrait(*each) for each in zip(examples, self.frames)])
        self.distrusts = np.float32([portrait.distrust_of(example) for example in examples])
        self.to_windows = np.linalg.inv(world.frames) @ self.frames
        self.points = np.array([self._points_of(each[..., 3]) for each in self.portraits])
        self.silhouettes = self.portraits[..., 3] > 127
        self.scenes, self.at_home = list(scenes), []
        for number, thing in enumerate(world.things):
            if thing.backdrop is not None and thing.example.colours == "camera":
                self._add_home(number, thing)
        pictures = [scene.picture for scene in self.scenes]
        starts = np.cumsum([0] + [each.size for each in pictures])
        levels = [(start, each.shape[1], each.shape[0], 1.0) for start, each in zip(starts, pictures)]
        self.pyramid = Pyramid(
            np.concatenate([each.ravel() for each in pictures]), np.array(levels, COLOUR_LEVEL)
        )
        self.grey = np.array([scene.grey for scene in self.scenes])

    def _points_of(self, mask):
        places = np.argwhere(mask >= min(128, mask.max()))[:, ::-1]
        return np.c_[(self.rng.choice(places, _POINTS) + 0.5) * 2 / len(mask) - 1, np.ones(_POINTS)]

    def _add_home(self, number, thing):
        """Where it was taught, with it and without, and where it is from. Some masks take in backdrop."""
        if self.rng.random() < 0.12:
            reach = self.rng.integers(2, 8, 2).tolist()
            self.portraits[number, ..., 3] = cv2.dilate(self.portraits[number, ..., 3].copy(), np.ones(reach))
        there = [Instance(number, np.eye(3), False, False, 1.0)]
        places = [(thing.example.pixels, thing.example.mask, there), (thing.backdrop, thing.example.mask, [])]
        for picture, mask, instances in places + ([(*thing.original, there)] * 3 if thing.original else []):
            picture = photographed(picture, self.rng, 0.5)
            self.at_home.append((len(self.scenes), number))
            self.scenes.append(Scene(picture, np.uint8(mask > 0) * len(instances), instances, False))

    def proposed(self):
        """The pairs that windows propose, a rough one at each instance, and one at each home."""
        world, rng, found = self.world, self.rng, []
        keys = np.concatenate([window_key(thing.example, np.eye(3)) for thing in world.things])
        index = WindowIndex.of(keys, *[np.arange(len(keys))] * 3)
        for number, scene in enumerate(self.scenes[: self.rooms]):
            households = np.r_[
                scene.instances[0].thing // HOUSEHOLD, rng.integers(len(world.paints), size=_FOREIGN)
            ]
            things = (np.unique(households)[:, None] * HOUSEHOLD + np.arange(HOUSEHOLD)).ravel()
            pyramid = build_pyramid(cv2.resize(scene.picture, None, fx=_ZOOM, fy=_ZOOM))
            windows = find_windows(pyramid, scene.grey, CALLER, _LEVELS)
            matches = match_windows(windows, index.of_rows(things), _SEEDS, CALLER)
            things, unzoom = things[matches["example"]], affine(1 / _ZOOM, *[(1 / _ZOOM - 1) / 2] * 2)
            found.append(_pairs(number, things, unzoom @ similarities(matches) @ self.to_windows[things]))
            things, warps = (np.array(column) for column in list(zip(*scene.instances))[:2])
            sized = abs(np.log(np.linalg.det(warps @ world.frames[things])) / 2 - np.log(20)) < 0.3
            found.append(
                self.jittered(_pairs(number, things[sized], (warps @ self.frames[things])[sized]), 0.8)
            )
        scenes, things = np.array(self.at_home).T
        return np.concatenate([*found, self.jittered(_pairs(scenes, things, self.frames[things]), 0.3)])

    def jittered(self, pairs, share):
        """Moved by this share of the error that a window has."""
        pairs, rng, to_windows = pairs.copy(), self.rng, self.to_windows[pairs["thing"]]
        turn = np.exp(share * (rng.normal(0, 0.11, len(pairs)) + 1j * rng.normal(0, 0.17, len(pairs))))
        x, y = share * rng.normal(0, 0.16, (2, len(pairs)))
        moves = np.c_[turn.real, -turn.imag, x, turn.imag, turn.real, y, 0 * x, 0 * x, 0 * x + 1].reshape(
            -1, 3, 3
        )
        pairs["laid"] = pairs["laid"] @ np.linalg.inv(to_windows) @ moves @ to_windows
        return pairs

    def screened(self, pairs):
        """The pairs after the screen has moved them twice, and its odds of each."""
        pairs, odds = pairs.copy(), np.empty(len(pairs))
        for start in range(0, len(pairs), 32):
            some = pairs[start : start + 32]
            for _ in range(2):
                opinions = networks.consult("screen", *self.pictures(some, small=True))
                some["laid"] = some["laid"] @ opinions.corrections
            odds[start : start + 32] = networks.object_odds(opinions.explanations)
        return pairs, odds

    def pictures(self, pairs, small):
        """The crops, portraits and distrusts that a network is given."""
        portraits = self.portraits[pairs["thing"]]
        crops = np.empty_like(portraits)
        _crop_each(self.pyramid, pairs["scene"].copy(), pairs["laid"].copy(), crops)
        distrusts = np.maximum(
            self.distrusts[pairs["thing"]], portrait.DISTRUST["grey"] * self.grey[pairs["scene"]]
        )
        return (
            (portrait.halved(crops), portrait.halved(portraits), distrusts)
            if small
            else (crops, portraits, distrusts)
        )

    def labelled(self, pairs, slack):
        """The pairs that are clear. One is on an instance if its points are within `slack` window units."""
        pairs = pairs.copy()
        pairs["explanation"], pairs["owner"], pairs["true"] = CLUTTER, 0, pairs["laid"]
        instances = {}
        for number, scene in enumerate(self.scenes):
            for owner, instance in enumerate(scene.instances, 1):
                instances.setdefault((number, instance.thing), []).append((owner, instance))
        keys = zip(pairs["scene"].tolist(), pairs["thing"].tolist())
        rows, owners, found = zip(
            *((row, *each) for row, key in enumerate(keys) for each in instances.get(key, ()))
        )
        rows, (things, warps, strangers, by_hue, visible) = np.array(rows), map(np.array, zip(*found))
        true = warps @ self.frames[things]
        error = np.linalg.inv(true) @ pairs["laid"][rows]
        moved = self.points[things] @ error.transpose(0, 2, 1)
        gaps = np.linalg.norm(
            (moved - self.points[things]) @ self.to_windows[things].transpose(0, 2, 1), axis=2
        ).mean(1)
        x, y = np.int64(
            ((moved[..., :2] + 1) * portrait.PORTRAIT_SIDE / 2).clip(0, portrait.PORTRAIT_SIDE - 1)
        ).transpose(2, 0, 1)
        area = abs(np.linalg.det(error))
        shared = self.silhouettes[things[:, None], y, x].mean(1) * area
        pairs["explanation"][
            rows[(shared / (1 + area - shared) > _SAME_SILHOUETTE) | (gaps < 1.5 * slack)]
        ] = UNCLEAR
        hueless = (self.distrusts[things] > 0.5) | self.grey[pairs["scene"][rows]]
        on = (gaps < slack) & (visible > _SEEN_ENOUGH) & ~(by_hue & hueless)
        pairs["explanation"][rows[on]] = np.where(strangers[on], STRANGER, OBJECT)
        pairs["owner"][rows[on]], pairs["true"][rows[on]] = np.array(owners)[on], true[on]
        return pairs[pairs["explanation"] != UNCLEAR]

    def states(self, pairs):
        """(N, CELLS, CELLS): the true state of each cell."""
        centres = (np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T + 0.5) * 2 / CELLS - 1
        states = np.full((len(pairs), CELLS**2), CONTRADICTED)
        for n in np.flatnonzero(pairs["owner"]):
            owners, own = self.scenes[pairs["scene"][n]].owners, pairs["owner"][n]
            x, y = np.rint(transform(pairs["laid"][n], centres)).astype(int).T
            seen = owners[y.clip(0, owners.shape[0] - 1), x.clip(0, owners.shape[1] - 1)]
            states[n, seen == own], states[n, seen % OTHER > own] = AGREES, HIDDEN
        return states.reshape(-1, CELLS, CELLS)


def _pairs(scene, things, laid):
    pairs = np.zeros(len(things), PAIR)
    pairs["scene"], pairs["thing"], pairs["laid"] = scene, things, laid
    return pairs


@numba.njit
def _crop_each(pyramid, levels, homographies, crops):
    for n in range(len(crops)):
        crop_level(pyramid, levels[n], homographies[n], crops[n])
