"""What depth says of the object: it stands out from its support, and in front of what is behind it."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from objrec_ros.arrays import Array, Floats
from objrec_ros.segmentation.boxes import Box, filled, resized, widened

_SIDE = 200  # pixels of the working picture
_FLATNESS = 0.01  # of the distance: how far a sensor bends a plane
_JUMP = 0.04  # of the distance: neighbouring pixels further apart are on different things
_PLANES = 4  # a table, a floor and two walls
_SUREST = 8.0  # nats for a pixel: more than colour can give


@dataclass(frozen=True, eq=False)
class Relief:
    """The thing that stands out in depth. Both arrays have the image's size."""

    mask: Array
    evidence: Floats  # nats for each pixel; near the outline, where depth is rough, colour has the say
    held: bool  # it goes on beyond the box, as an arm does


def find_relief(depth: Floats, box: Box) -> Relief | None:
    """Return what stands out round the middle of `box`, or None if all is flat or unknown there."""
    stride = int(np.ceil(np.sqrt(depth.size) / _SIDE))
    # A plane's inverse depth is linear in the pixel coordinates, so no calibration is needed.
    sparse = 1 / depth[stride // 2 :: stride, stride // 2 :: stride]
    outside = ~filled(box, depth.shape)[stride // 2 :: stride, stride // 2 :: stride]
    if min(sparse.shape) < 8 or np.isnan(sparse).all():
        return None
    outside[[0, -1]] = outside[:, [0, -1]] = True
    gap, nearest = distance_transform_edt(np.isnan(sparse), return_indices=True)
    known, rough = gap < 2, sparse[tuple(nearest)].astype(np.float32)
    nearness = cv2.medianBlur(rough, 3)
    noise = 1.5 * np.median(np.abs(rough - cv2.blur(rough, (3, 3)))[gap == 0])

    free = known & ~_on_planes(nearness, known & outside, np.maximum(_FLATNESS * nearness, 2 * noise))
    rise = cv2.morphologyEx(nearness, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    smooth = free & (rise < np.maximum(_JUMP * nearness, 4 * noise))
    _, labels = cv2.connectedComponents(widened(widened(smooth, -1), 1).view(np.uint8), connectivity=4)

    y, x = np.indices(labels.shape) * stride
    central = np.exp(-16 * (((x - box[0]) / box[2] - 0.5) ** 2 + ((y - box[1]) / box[3] - 0.5) ** 2))
    weight = np.bincount(labels.ravel(), (central * (labels > 0)).ravel()) / central.sum()
    for label in np.argsort(-weight)[:5]:
        core = labels == label
        around = widened(core, 4) & ~widened(core, 1) & known
        if weight[label] < 0.03 or not around.any() or core[outside].mean() > 0.2:
            continue
        behind, front = np.percentile(nearness[core], [2, 98])
        if np.mean(nearness[around] > front) > 0.5:
            continue  # the far side of a gap between nearer things
        level = free & (nearness > behind * (1 - _JUMP)) & (nearness < front * (1 + _JUMP))
        thing = core | (level & widened(core, 2))
        _, parts = cv2.connectedComponents(level.view(np.uint8))
        joined = level & np.isin(parts, parts[core])  # by a stem or a spoke, too thin for the core
        thing |= joined & ~(joined & outside).any()
        held = bool(np.count_nonzero(core & outside) > 0.02 * core.sum())
        # Other things at the object's own distance may be its parts: a handle, or a bowl's far wall.
        inward, outward = (distance_transform_edt(part) for part in (thing, ~thing))
        evidence = np.minimum(3 * inward, 1 if held else _SUREST) - np.minimum(3 * outward, _SUREST) * (
            known & ~level
        )
        return Relief(
            resized(thing, depth.shape), cv2.resize(evidence.astype(np.float32), depth.shape[::-1]), held
        )
    return None


def _on_planes(nearness: Floats, surroundings: Array, tolerance: Floats) -> Array:
    """Return the pixels on the large planes of the `surroundings`, found one by one with RANSAC."""
    rng = np.random.default_rng(0)
    points = np.dstack([*np.indices(nearness.shape), np.ones(nearness.shape)])
    flat = np.zeros(nearness.shape, bool)
    for _ in range(_PLANES):
        left = np.flatnonzero(surroundings & ~flat)
        if not len(left):
            break
        picked = np.unravel_index(rng.choice(left, 600), nearness.shape)
        place, value, slack = points[picked], nearness[picked], tolerance[picked]
        planes = np.linalg.pinv(place.reshape(-1, 3, 3)) @ value.reshape(-1, 3, 1)
        fits = np.abs(planes[..., 0] @ place.T - value) < slack
        best = fits[fits.sum(axis=1).argmax()]
        if best.mean() * len(left) < 0.1 * surroundings.sum():
            break
        plane = np.linalg.lstsq(place[best], value[best], rcond=None)[0]
        # Prolonged, a table's plane may slice through the object: only its wide parts count.
        flat |= widened(widened(np.abs(points @ plane - nearness) < tolerance, -1), 1)
    return flat
