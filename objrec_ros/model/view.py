"""A characteristic view: what an object looks like from one range of directions."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.features.colour import is_coloured
from objrec_ros.geometry.homography import local_scale, transform
from objrec_ros.model.keys import KEY
from objrec_ros.model.template import TEMPLATE

# Raise it with any change to what a view holds, or to the fitted descriptors.
CACHE_VERSION = "9"

# Probed features lie in layers: patches at each of these pixels per unit, then edges, then colours.
PATCH_RESOLUTIONS = np.array([18.0, 25.5, 36.0, 51.0, 72.0, 102.0, 144.0])
EDGE_LAYER, COLOUR_LAYER, LAYERS = 7, 8, 9
LAYER_SIZES = (24, 36, 48, 56, 64, 72, 80, 160, 64)  # at most
PATCH_SIDE = 8
EDGE_RESOLUTION = 46.0  # pixels per unit at which edge points are taught and sought
LINES = 128
ALONG_A_LINE = (
    0.65  # evidence along one straight line is dependent: it grows only with this power of the length
)
RING = 16
CONTRAST_BINS = 10

FEATURE = np.dtype(
    [
        ("x", "f4"),  # mean position, in view coordinates
        ("y", "f4"),
        ("variance", "f4"),  # of the position, in each direction
        ("presence", "f4"),  # probability of being found when the object is there
        # Patch: roughness, contrast, redness and blueness.
        # Edge point: its normal's x and y, the length that it stands for, and contrast.
        # Colour: brightness, redness, blueness, and how strictly its hue is judged.
        ("attributes", "f4", 4),
        ("taught", "f4", 2),  # position in the member that it was taken from, in view coordinates
        ("member", "u2"),
        ("seen", "u2"),  # examples that it was found in
        ("sought", "u2"),
        ("layer", "u1"),
        ("silhouette", "u1"),  # an edge point on the outline; its normal points outwards
        ("line", "u1"),  # edge points that lie along one straight line share it
        ("beside", "u1"),  # an edge point's nearest colour, counted from the first
        ("contrasts", "u1", 6),  # an edge point's latest; 0 where there are fewer
        ("surprise", "u1", CONTRAST_BINS),  # their density, as a table
    ],
    align=True,
)

# What alignment needs to know of a view as a whole.
HEADER = np.dtype(
    [
        ("starts", "i8", LAYERS + 1),  # rows of each layer's features
        ("patches", "i8"),  # row of the first feature's pixels
        ("resolutions", "f8", 2),  # the fewest and most pixels per unit as taught
        ("reach", "f8"),  # units from the origin to the farthest point of the outline
        ("examples", "f8"),  # that added to what it knows
        ("ring", "f8", (RING, 2)),  # points a little outside the outline, where its surroundings are sampled
        ("textureless", "?"),
        ("coloured", "?"),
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


def resolutions_of(members: tuple[Member, ...]) -> tuple[float, float]:
    """The fewest and the most pixels per unit that a view was taught at."""
    resolutions = [local_scale(member.from_view) for member in members]
    return min(resolutions), max(resolutions)


@dataclass(frozen=True, eq=False)
class ViewKeys:
    """The part of a view that the index needs."""

    keypoints: Array  # KEY
    groupings: Array  # KEY
    template: Array  # TEMPLATE: one if the view is textureless, else none

    @property
    def textureless(self) -> bool:
        """Keypoints alone would miss it, so it needs edges."""
        return len(self.template) > 0

    def to_bytes(self) -> bytes:
        return _pack([self.keypoints, self.groupings, self.template])

    @staticmethod
    def from_bytes(data: bytes) -> ViewKeys:
        keypoints, groupings, template = _unpack(data)
        return ViewKeys(
            np.frombuffer(keypoints, KEY), np.frombuffer(groupings, KEY), np.frombuffer(template, TEMPLATE)
        )


@dataclass(frozen=True, eq=False)
class ViewProbes:
    """The part of a view that alignment needs. A large library reads a hundred of these in one frame."""

    header: Array  # (1,) HEADER
    outline: Floats  # (N, 2) view coordinates
    features: Array
    patches: Array

    @staticmethod
    def from_bytes(data: bytes) -> ViewProbes:
        """From what `View.to_bytes` gave."""
        header, outline, features, patches = _unpack(data)[:4]
        return ViewProbes(
            np.frombuffer(header, HEADER),
            np.frombuffer(outline).reshape(-1, 2),
            np.frombuffer(features, FEATURE),
            np.frombuffer(patches, np.int8).reshape(-1, PATCH_SIDE**2),
        )


@dataclass(frozen=True, eq=False)
class View:
    """Its coordinates start at the first member's centroid, and make the object about two units across."""

    members: tuple[Member, ...]
    features: Array  # FEATURE, by layer
    patches: Array  # (P, PATCH_SIDE²) int8, zero mean and of length 255: one for each of the first P features
    keys: ViewKeys

    @cached_property
    def starts(self) -> Array:
        """Layer l is features[starts[l] : starts[l + 1]]."""
        return np.searchsorted(self.features["layer"], np.arange(LAYERS + 1))

    @property
    def resolutions(self) -> tuple[float, float]:
        return resolutions_of(self.members)

    @cached_property
    def probes(self) -> ViewProbes:
        outline, colours = self.members[0].view_outline, self.layer(COLOUR_LAYER)["attributes"][:, :3]
        extent = self.resolutions, np.hypot(*outline.T).max(), self.features["seen"].max(), _ring(outline)
        header = np.array([(self.starts, 0, *extent, self.keys.textureless, is_coloured(colours))], HEADER)
        return ViewProbes(header, outline, self.features, self.patches)

    def layer(self, layer: int) -> Array:
        return self.features[self.features["layer"] == layer]

    def to_bytes(self) -> bytes:
        """All but the keys."""
        members = [np.r_[m.example_id, m.digest, m.to_view.ravel(), m.outline.ravel()] for m in self.members]
        return _pack([self.probes.header, self.probes.outline, self.features, self.patches, *members])

    @staticmethod
    def from_bytes(data: bytes, keys: ViewKeys) -> View:
        probes, rows = ViewProbes.from_bytes(data), map(np.frombuffer, _unpack(data)[4:])
        members = (Member(int(r[0]), r[2:11].reshape(3, 3), r[11:].reshape(-1, 2), int(r[1])) for r in rows)
        return View(tuple(members), probes.features, probes.patches, keys)


def _ring(outline: Floats) -> Floats:
    closed = np.r_[outline, outline[:1]] @ [1, 1j]
    along = np.r_[0, np.cumsum(abs(np.diff(closed)))]
    points = np.interp(np.arange(RING) * along[-1] / RING, along, closed)
    points += 0.25 * points / (abs(points) + 1e-6)
    return np.column_stack([points.real, points.imag])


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
