"""All that is known of an object in space: its keyframes, and what follows from them together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import spread_directions
from objrec_ros.model.keyframe import Keyframe, Keyframes

_UNTESTED = [0.001] * 3 + [0.005] * 3  # metres and radians: an arm's poses, until others bear them out
_BEST = 0.1  # of those: no arm or calibration is better
_SOUND = 0.8  # of the residuals; the larger ones are failures to fit, and count as no more than these
_COVERED = math.cos(math.radians(30))  # a solid is recognised up to about this angle from an example
_SPHERE = spread_directions(500)


@dataclass(frozen=True, eq=False)
class Shape:
    """An object's keyframes."""

    keyframes: Keyframes

    @property
    def unregistered(self) -> list[int]:
        """Ids of the examples that have no pose in the object's frame."""
        return [key for key, keyframe in self.keyframes.items() if keyframe.component]

    @cached_property
    def directions(self) -> Floats:
        """(K, 3) unit vectors from the object to the camera of each registered example."""
        registered = (each for each in self.keyframes.values() if not each.component)
        return np.reshape([-each.viewing_direction for each in registered], (-1, 3))

    @property
    def coverage(self) -> float:
        """The share of all directions from which it is known."""
        return float((_SPHERE @ self.directions.T > _COVERED).any(1).mean())

    @property
    def widest_gap(self) -> float:
        """The most radians between neighbouring `directions`, round the circle that they lie nearest to."""
        plane = np.linalg.eigh(np.cov(self.directions.T))[1][:, 1:]
        angles = np.sort(np.arctan2(*(self.directions @ plane).T))
        return float(np.diff(angles, append=angles[0] + math.tau).max())

    @cached_property
    def given_pose_error(self) -> Floats:
        """(6,) standard deviations of a pose that rests on given ones, by how well those agree."""
        known = [each.residual for each in self.keyframes.values() if each.residual is not None]
        sizes = np.abs(np.array([*known, _UNTESTED]))
        sizes = np.minimum(sizes, np.sort(sizes, axis=0)[int(_SOUND * (len(sizes) - 1))])
        across, along, angle = (math.sqrt(np.mean(sizes[:, axes] ** 2)) for axes in ([0, 1], [2], [3, 4, 5]))
        return np.maximum([across, across, along, angle, angle, angle], np.multiply(_BEST, _UNTESTED))

    @cached_property
    def box(self) -> Floats:
        """(2, 3) the centre and the size of the box round it, along its frame's axes."""
        sized = [each for each in self.keyframes.values() if each.size_from] or list(self.keyframes.values())
        component = min(each.component for each in sized)
        members = [each for each in sized if each.component == component]
        # A plane that merely stands in for a solid would poke out of it.
        measured = [each for each in members if each.is_shape_known] or members[:1]
        corners = np.concatenate([each.bounds for each in measured])
        return np.array([(corners.min(0) + corners.max(0)) / 2, np.ptp(corners, axis=0)])

    def nearest(self, component: int, direction: Floats, count: int = 1) -> list[Keyframe]:
        """Return the component's keyframes with a depth map that look most nearly along `direction`."""
        if component not in self._solids:
            return []
        solids, directions = self._solids[component]
        cosines = directions @ direction
        return [solids[row] for row in (np.argsort(-cosines)[:count] if count > 1 else [cosines.argmax()])]

    @cached_property
    def _solids(self) -> dict[int, tuple[list[Keyframe], Floats]]:
        groups: dict[int, list[Keyframe]] = {}
        meshed = {each.component for each in self.keyframes.values() if each.surface.is_rendering}
        for keyframe in self.keyframes.values():
            is_outdone = keyframe.stereo and keyframe.component in meshed  # no sweep is as good as a mesh
            if keyframe.surface.depth_map is not None and not is_outdone:
                groups.setdefault(keyframe.component, []).append(keyframe)
        return {key: (each, np.array([k.viewing_direction for k in each])) for key, each in groups.items()}
