"""Choose which keyframes' depth maps are swept, and against which neighbours."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.keyframe_pose import StereoPair
from objrec_ros.shape.depth_maps import swept_depth_map
from objrec_ros.shape.rectified_crop import RectifiedCrop
from objrec_ros.workers import Workers

Recipes = dict[int, tuple[StereoPair, ...]]  # by the id of the keyframe to sweep

_NEIGHBOURS = 4
# Angles between viewing directions. Less gives no depth; more changes the look, and at last the outline too.
_LEAST_BASELINE, _BEST_BASELINE, _MOST_BASELINE = math.radians(4), math.radians(12), math.radians(150)
_TRUSTED = 0.2  # the most that a pose's error may be of a baseline, unless the two share keypoints
_WHOLE = 0.9  # of a region's area, that one from the same direction must have
_STALE = 0.15  # the share by which a depth map must stand to gain for another sweep
_MOVED = 0.06  # radii by which a neighbour must have moved for a depth map to be wholly wrong


def stalest(keyframes: Keyframes, among: Collection[int], most: int) -> Recipes:
    """Return how to sweep at `most` so many keyframes: those that gain most, by new poses or neighbours."""
    wanted = [key for key in among if _is_sweepable(keyframes[key])]
    neighbours = _best_neighbours(keyframes, wanted)
    gains = {key: _gain(keyframes, key, others) for key, others in neighbours.items()}
    ranked = sorted(gains, key=lambda key: (-gains[key], -key))
    return {key: _recipe(keyframes, key, neighbours[key]) for key in ranked[:most] if gains[key] > _STALE}


def orphaned(keyframes: Keyframes) -> Recipes:
    """Return how to sweep the keyframes that have lost a neighbour, so that nothing of it remains."""
    lost = [
        key for key, each in keyframes.items() if any(pair.other not in keyframes for pair in each.stereo)
    ]
    return {key: _recipe(keyframes, key, others) for key, others in _best_neighbours(keyframes, lost).items()}


def swept(
    keyframes: Keyframes, recipes: Recipes, load: Callable[[int], Example], workers: Workers
) -> Keyframes:
    """Return the keyframes with the depth maps that these recipes give."""

    def crop_of(key: int) -> RectifiedCrop:
        return RectifiedCrop.of(examples[key], keyframes[key].surface.camera)

    def sweep(key: int) -> Keyframe:
        keyframe, others = keyframes[key], [(crops[pair.other], pair) for pair in recipes[key]]
        depth_map = swept_depth_map(crops[key], keyframe.surface.ray_radius, others) if others else None
        return replace(keyframe, stereo=recipes[key]).with_surface(depth_map=depth_map)

    needed = sorted({*recipes, *(pair.other for pairs in recipes.values() for pair in pairs)})
    examples = {key: load(key) for key in needed}
    crops = dict(zip(needed, workers.map(crop_of, needed)))
    return keyframes | dict(zip(recipes, workers.map(sweep, recipes)))


def _is_sweepable(keyframe: Keyframe) -> bool:
    """An object without a size gets a pose only from depth in the scene, which gives its shape too."""
    return bool(keyframe.size_from) and keyframe.surface.distance is None and not keyframe.flat


def _best_neighbours(keyframes: Keyframes, wanted: Collection[int]) -> dict[int, dict[int, float]]:
    """Return for each wanted keyframe the ids of its best neighbours, and the angle to each."""
    if not wanted:
        return {}
    ids, members, found = list(keyframes), list(keyframes.values()), {}
    directions = np.array([each.viewing_direction for each in members])
    errors = np.array([each.rotation_error for each in members])
    is_posed = np.array([each.fixture is not None for each in members])
    # A scan's outline is that of one face, and would carve away the others.
    components = np.array([-1 if each.surface.is_scan else each.component for each in members])
    areas = np.array([each.surface.ray_area * each.middle[2] ** 2 for each in members])
    tracked = {
        (key, other)
        for key, each in keyframes.items()
        for other in set(each.surface.tracks.measured.other.tolist())
    }
    for key in wanted:
        own = keyframes[key]
        angles = np.arccos(np.clip(directions @ own.viewing_direction, -1, 1))
        rows = np.flatnonzero(
            (components == own.component) & (angles >= _LEAST_BASELINE) & (angles <= _MOST_BASELINE)
        )
        trusted = (np.maximum(errors, own.rotation_error) < _TRUSTED * angles) | (
            is_posed & (own.fixture is not None)
        )
        # A region that shrinks faster than a rotation explains was cut short, and would carve this one.
        whole = _WHOLE * np.maximum(1 - 2 * angles[rows], 0) * own.surface.ray_area * own.middle[2] ** 2
        rows = rows[areas[rows] >= whole]
        rows = rows[np.argsort(-_worth(angles[rows]).round(3), kind="stable")]
        picks = (row for row in rows if trusted[row] or {(key, ids[row]), (ids[row], key)} & tracked)
        found[key] = {ids[row]: float(angles[row]) for row in islice(picks, _NEIGHBOURS)}
    return found


def _worth(angles: Floats) -> Floats:
    """From 0 to 1: how good neighbours at these angles are."""
    return np.minimum(angles / _BEST_BASELINE, _BEST_BASELINE / angles)


def _recipe(keyframes: Keyframes, key: int, others: dict[int, float]) -> tuple[StereoPair, ...]:
    return tuple(map(StereoPair, others, _projections(keyframes, key, others), others.values()))


def _projections(keyframes: Keyframes, key: int, others: Iterable[int]) -> Floats:
    """Return (N, 3, 4): the `StereoPair.projection` to each other keyframe, by the present poses."""
    own = keyframes[key]
    from_own = np.column_stack([own.to_object[:, :3] @ own.warp, own.to_object[:, 3] / own.middle[2]])
    return np.reshape([keyframes[other].projection for other in others], (-1, 3, 4)) @ from_own


def _gain(keyframes: Keyframes, key: int, others: dict[int, float]) -> float:
    """Return about the share by which a keyframe's depth map would improve with these neighbours."""
    own = keyframes[key]
    if not others or not own.stereo:
        return math.inf if others else 0.0
    ids, projections, angles = zip(*own.stereo)
    before, after = _worth(np.array(angles)).sum(), _worth(np.array([*others.values()])).sum()
    radius, middle = own.surface.ray_radius, own.surface.middle_ray
    points = np.array([[*middle, 1 - radius / 2], [*middle, 1 + radius / 2]]).T
    then, now = np.array(projections) @ points, _projections(keyframes, key, ids) @ points
    moved = np.abs(now / now[:, 2:] - then / then[:, 2:]).max() / radius
    return float(1 - before / after + moved / _MOVED)
