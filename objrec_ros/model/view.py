"""A characteristic view: what an object looks like from one range of directions.

Its coordinates start at the centroid of its first example, and make the object about two *units* across.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.homography import local_scale, transform
from objrec_ros.model.keys import KEY, WINDOW_KEY
from objrec_ros.model.portrait import PORTRAIT

# Raise it with any change to what a view holds.
CACHE_VERSION = "10"

# Patches lie in layers, so that some fit the object at any size: pixels per unit, and the most patches.
PATCH_RESOLUTIONS = np.array([18.0, 25.5, 36.0, 51.0, 72.0, 102.0, 144.0])
LAYER_SIZES = (24, 36, 48, 56, 64, 72, 80)
PATCH_SIDE = 8  # pixels
EDGE_RESOLUTION = 46.0  # pixels per unit at which edge points are taught and sought
MOST_EDGE_POINTS = 160
LINES = 128  # bins of direction and distance, in which edge points count as lying along one line

# What is learned of a feature of either kind.
_FEATURE = [
    ("x", "f4"),  # mean position, in view coordinates
    ("y", "f4"),
    ("variance", "f4"),  # of the position, in each direction
    ("presence", "f4"),  # the probability of being found when the object is there
    ("taught", "f4", 2),  # its position in the member that it was taken from, in view coordinates
    ("member", "u2"),
    ("seen", "u2"),  # examples that it was found in
    ("sought", "u2"),
]
PATCH = np.dtype(
    [
        *_FEATURE,
        ("layer", "u1"),
        ("roughness", "f4"),  # how sharply it fixes a place: its weaker gradient, over its contrast
        ("gradient", "f4"),  # grey levels per pixel, in its weaker direction
        ("pixels", "i1", PATCH_SIDE**2),  # of mean zero and length 255
    ],
    align=True,
)
EDGE_POINT = np.dtype(
    [
        *_FEATURE,
        ("silhouette", "?"),  # on the outline
        ("signed", "?"),  # its brighter side stays the brighter one; an outline's follows the backdrop
        ("line", "u1"),  # below LINES
        ("normal", "f4", 2),  # towards the brighter side
        ("length", "f4"),  # units of edge that it stands for
        ("contrast", "f4"),  # grey levels across two pixels
    ],
    align=True,
)

# What alignment needs to know of a view as a whole. Ranges are of rows in the arrays of `ViewProbes`.
HEADER = np.dtype(
    [
        ("layers", "i8", len(LAYER_SIZES) + 1),  # layer n's patches start at the nth
        ("edge_points", "i8", 2),
        ("portraits", "i8", 2),
        ("resolution", "f8"),  # the fewest pixels per unit as taught
        ("reach", "f8"),  # units from the origin to the farthest point of the outline
        ("textureless", "?"),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Member:
    """One of the examples that a view was learned from."""

    example_id: int
    to_view: Floats  # (3, 3) from that example's pixels
    outline: Floats  # (N, 2) in that example's pixels
    digest: int  # of its pixels and region: the same picture again is no second proof

    @cached_property
    def from_view(self) -> Floats:
        return np.linalg.inv(self.to_view)

    @cached_property
    def view_outline(self) -> Floats:
        return transform(self.to_view, self.outline)


@dataclass(frozen=True, eq=False)
class ViewKeys:
    """The part of a view by which it is proposed."""

    keypoints: Array  # KEY
    windows: Array  # WINDOW_KEY: one for each portrait
    textureless: bool  # keypoints alone would miss it, so it needs windows and edges

    def to_bytes(self) -> bytes:
        return _pack([self.keypoints, self.windows, np.array(self.textureless)])

    @staticmethod
    def from_bytes(data: bytes) -> ViewKeys:
        keypoints, windows, textureless = _unpack(data)
        return ViewKeys(np.frombuffer(keypoints, KEY), np.frombuffer(windows, WINDOW_KEY), any(textureless))


class ViewProbes(NamedTuple):
    """The part of a view that is aligned and compared, or that of many views end to end."""

    headers: Array  # HEADER
    patches: Array  # PATCH, by layer
    edge_points: Array  # EDGE_POINT
    portraits: Array  # PORTRAIT

    @staticmethod
    def from_bytes(data: bytes) -> ViewProbes:
        """From what `View.to_bytes` gave."""
        return ViewProbes(*map(np.frombuffer, _unpack(data), PROBED_TYPES))


PROBED_TYPES = HEADER, PATCH, EDGE_POINT, PORTRAIT


@dataclass(frozen=True, eq=False)
class View:
    members: tuple[Member, ...]
    patches: Array  # PATCH, by layer
    edge_points: Array  # EDGE_POINT; only a textureless view has any
    portraits: Array  # PORTRAIT: of the members that showed something new
    keys: ViewKeys

    @cached_property
    def resolutions(self) -> tuple[float, float]:
        """The fewest and the most pixels per unit that it was taught at."""
        resolutions = [local_scale(member.from_view) for member in self.members]
        return min(resolutions), max(resolutions)

    @cached_property
    def probes(self) -> ViewProbes:
        layers = np.searchsorted(self.patches["layer"], np.arange(len(LAYER_SIZES) + 1))
        ranges = layers, (0, len(self.edge_points)), (0, len(self.portraits))
        reach = np.hypot(*self.members[0].view_outline.T).max()
        header = np.array([(*ranges, self.resolutions[0], reach, self.keys.textureless)], HEADER)
        return ViewProbes(header, self.patches, self.edge_points, self.portraits)

    def to_bytes(self) -> bytes:
        """All but the keys."""
        members = [np.r_[m.example_id, m.digest, m.to_view.ravel(), m.outline.ravel()] for m in self.members]
        return _pack([*self.probes, *members])

    @staticmethod
    def from_bytes(data: bytes, keys: ViewKeys) -> View:
        rows = map(np.frombuffer, _unpack(data)[len(PROBED_TYPES) :])
        members = (Member(int(r[0]), r[2:11].reshape(3, 3), r[11:].reshape(-1, 2), int(r[1])) for r in rows)
        return View(tuple(members), *ViewProbes.from_bytes(data)[1:], keys)


def _pack(arrays: list[Array]) -> bytes:
    """Each array's length and bytes. `np.load` would take longer than a view's whole alignment."""
    return b"".join(struct.pack("<I", array.nbytes) + array.tobytes() for array in arrays)


def _unpack(data: bytes) -> list[memoryview]:
    parts, start = [], 0
    while start < len(data):
        end = start + 4 + struct.unpack_from("<I", data, start)[0]
        parts.append(memoryview(data)[start + 4 : end])
        start = end
    return parts
