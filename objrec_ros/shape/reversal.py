"""The mirror image of a reconstruction, which a few pictures from afar fit just as well."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import rigid, unit
from objrec_ros.model.keyframe import Keyframes

_YOUNG = 10  # keyframes: so few may still have settled on the mirror image of the true shape


def reversed_in_depth(keyframes: Keyframes, members: list[int]) -> Keyframes | None:
    """Mirror the keyframes without a given pose in the picture plane of the one that they hang on.

    From afar, that looks the same in every picture (the Necker reversal). Return None if it is ruled out.
    """
    if not 1 < len(members) <= _YOUNG:
        return None
    loose = [key for key in members if keyframes[key].fixture is None]
    observed = np.concatenate([keyframes[key].surface.tracks.measured.other for key in members])
    if (
        not loose
        or not len(observed)
        or any(keyframes[key].surface.distance or keyframes[key].surface.is_scan for key in members)
    ):
        return None
    held = max(set(members) - set(loose) or members[:1], key=lambda key: np.sum(observed == key))
    mirror, centre, changed = (
        _mirror(keyframes[held].viewing_direction),
        keyframes[held].centre,
        dict(keyframes),
    )
    for key in set(loose) - {held}:
        pose = keyframes[key].pose
        place = pose[:3, :3] @ centre + pose[:3, 3]
        rotation = _mirror(unit(place)) @ pose[:3, :3] @ mirror
        reflected = replace(
            keyframes[key],
            pose=rigid(rotation, place - rotation @ centre),
            normal=-unit(place),
            flat=False,
            stereo=(),
        )
        changed[key] = reflected.with_surface(depth_map=None)
    changed[held] = replace(
        keyframes[held], normal=-unit(keyframes[held].middle), flat=False, stereo=()
    ).with_surface(depth_map=None)
    return changed


def _mirror(normal: Floats) -> Floats:
    return np.eye(3) - 2 * np.outer(normal, normal)
