"""Pope & Lowe's image graph: edge segments, and the groups that they form.

Each node has a type, attributes that no similarity changes, an xyuv position, and links to the
segments that it is made of. Points and vectors are complex numbers here.
"""

from __future__ import annotations

import cmath
import math

import numpy as np

from objrec_ros.arrays import Array, i8
from objrec_ros.kernel import kernel

TYPES = (
    "segment",
    "junction",
    "junction pair",
    "junction triple",
    "parallel pair",
    "parallel chain",
    "convex region",
)
SEGMENT, JUNCTION, JUNCTION_PAIR, JUNCTION_TRIPLE, PARALLEL_PAIR, PARALLEL_CHAIN, CONVEX_REGION = range(
    len(TYPES)
)
PARTS = 4

NODE = np.dtype(
    [
        ("type", "i8"),
        ("place", "c16"),
        ("vector", "c16"),  # rotation and size
        ("attributes", "f8", 3),
        ("parts", "i8", PARTS),  # segments, repeated where there are fewer
    ]
)

_SMALLEST = 3.5  # pixels: the vector of a node that is worth describing
_STRAIGHT = 0.12  # radians of bend
_PARALLEL = 0.3  # radians
_NODES_PER_SEGMENT = 12


def group(segments: Array) -> Array:
    """The NODE records of SEGMENT records."""
    nodes, ribbons = np.empty(_NODES_PER_SEGMENT * len(segments) + 1, NODE), np.empty(2 * len(segments), NODE)
    joined, corners = np.full(2 * len(segments), -1, np.int64), np.empty(2 * len(segments), np.complex128)
    return nodes[: _group(segments, joined, corners, ribbons, nodes)]


@kernel
def _group(segments: Array, joined: Array, corners: Array, ribbons: Array, nodes: Array) -> int:
    """End e is end e % 2 of segment e // 2; e ^ 1 is that segment's other end."""
    _join_ends(segments, joined, corners)
    count = i8(0)
    for end in range(len(joined)):
        count = _add_chain(segments, joined, corners, end, nodes, count)
        count = _add_convex_region(segments, joined, corners, end, nodes, count)
    return _add_parallels(segments, joined, ribbons[: _find_ribbons(segments, ribbons)], nodes, count)


@kernel
def _add(
    nodes: Array,
    count: int,
    kind: int,
    place: complex,
    vector: complex,
    attributes: tuple[float, float, float],
    parts: tuple[int, int, int, int],
) -> int:
    if count == len(nodes) or not abs(vector) > _SMALLEST:
        return count
    node = nodes[count]
    node.type, node.place, node.vector = kind, place, vector
    for i in range(3):
        node.attributes[i] = attributes[i]
    for i in range(PARTS):
        node.parts[i] = parts[i]
    return count + 1


@kernel
def _heading(segments: Array, end: int) -> complex:
    """The unit tangent at an end, pointing into its segment."""
    segment = segments[end // 2]
    chord = segment.ends[1 - end % 2] - segment.ends[end % 2]
    return cmath.rect(1.0, cmath.phase(chord) + (segment.bend if end % 2 else -segment.bend))


@kernel
def _join_ends(segments: Array, joined: Array, corners: Array) -> None:
    """Give each end the nearest end of another segment, and the corner where their tangents meet."""
    for end in range(len(joined)):
        own, least = segments[end // 2], np.inf
        corners[end] = here = own.ends[end % 2]
        for other in range(len(joined)):
            gap, shorter = (
                segments[other // 2].ends[other % 2] - here,
                min(own.length, segments[other // 2].length),
            )
            relative = (gap.real**2 + gap.imag**2 + 2) / (3 + 0.2 * shorter) ** 2
            if relative < min(least, 1.0) and other // 2 != end // 2:
                least, joined[end] = relative, other
        if joined[end] >= 0:
            there = segments[joined[end] // 2].ends[joined[end] % 2]
            mine, theirs = _heading(segments, end), _heading(segments, joined[end])
            sine = (mine.conjugate() * theirs).imag
            along = ((there - here).conjugate() * theirs).imag / sine
            corners[end] = here + along * mine if abs(sine) > 0.5 else (here + there) / 2


@kernel
def _corner_angle(segments: Array, joined: Array, end: int) -> float:
    """The turn made on leaving a segment by `end`: 0 to go straight on."""
    return cmath.phase(-_heading(segments, joined[end]) * _heading(segments, end).conjugate())


@kernel
def _add_chain(segments: Array, joined: Array, corners: Array, end: int, nodes: Array, count: int) -> int:
    """The nodes that leave a segment by `end`. Of the two ways along a group, that turning right counts."""
    own, back = end // 2, end ^ 1
    bend, chord = segments[own].bend * (1 if end % 2 else -1), (corners[end] - corners[back]) / 2
    if bend > -_STRAIGHT:  # a straight one is symmetric, and gets a node each way
        ends = segments[own].ends
        middle, half = (ends[0] + ends[1]) / 2, (ends[end % 2] - ends[back % 2]) / 2
        count = _add(nodes, count, i8(SEGMENT), middle, half, (bend, 0.0, 0.0), (own, own, own, own))
    if joined[end] < 0:
        return count
    turn, second, far = _corner_angle(segments, joined, end), joined[end] // 2, joined[end] ^ 1
    onward = (corners[far] - corners[end]) / 2
    ratio = math.log(segments[second].length / segments[own].length)
    if turn > 0.3:
        bisector = _heading(segments, end) + _heading(segments, joined[end])
        vector = bisector * (math.sqrt(abs(chord) * abs(onward)) / abs(bisector))
        count = _add(
            nodes, count, i8(JUNCTION), corners[end], vector, (turn, ratio, bend), (own, second, own, second)
        )
    if joined[back] < 0:
        return count
    before, first = -_corner_angle(segments, joined, back), joined[back] // 2
    if before + turn + 2 * bend > -0.3:
        count = _add(
            nodes,
            count,
            i8(JUNCTION_PAIR),
            corners[back] + chord,
            chord,
            (before, turn, bend),
            (first, own, second, own),
        )
    if joined[far] >= 0 and (chord.conjugate() * onward).imag > 0:
        attributes, parts = (
            (cmath.phase(onward * chord.conjugate()), ratio, before),
            (first, own, second, joined[far] // 2),
        )
        count = _add(
            nodes,
            count,
            i8(JUNCTION_TRIPLE),
            corners[back] + chord + onward,
            chord + onward,
            attributes,
            parts,
        )
    return count


@kernel
def _add_convex_region(
    segments: Array, joined: Array, corners: Array, start: int, nodes: Array, count: int
) -> int:
    """Segments that keep turning right for more than half a turn. The vector points at their start."""
    end, turned, length, moment, used = start, 0.0, 0.0, 0j, 0
    parts = (start // 2, start // 2, start // 2, start // 2)
    while used < 6 and turned < 1.6 * math.pi:
        segment = segments[end // 2]
        bend = segment.bend * (1 if end % 2 else -1)
        if bend < -_STRAIGHT:
            break
        turned, length, used = turned + 2 * bend, length + segment.length, used + 1
        moment += segment.length * (segment.ends[0] + segment.ends[1]) / 2
        parts = (parts[0], parts[2], parts[3], end // 2)
        if joined[end] < 0 or _corner_angle(segments, joined, end) < -0.2:
            break
        turned, end = turned + _corner_angle(segments, joined, end), joined[end] ^ 1
    if used < 2 or turned < 1.1 * math.pi:
        return count
    vector = corners[start ^ 1] - moment / length
    attributes = (turned / math.pi, length / (math.tau * abs(vector) + 1), 0.0)
    return _add(nodes, count, i8(CONVEX_REGION), moment / length, vector, attributes, parts)


@kernel
def _find_ribbons(segments: Array, ribbons: Array) -> int:
    """Pair each segment with the two parallel ones that face it best, for their distance."""
    count = i8(0)
    for i in range(len(segments)):
        a = segments[i].ends
        length = abs(a[1] - a[0])
        to_own = (a[1] - a[0]).conjugate() / length
        for side in (-1.0, 1.0):
            best, partner, middle, across, taper, shared = 0.0, -1, 0j, 0j, 0.0, 0.0
            for j in range(len(segments)):
                p, q = (segments[j].ends[0] - a[0]) * to_own, (segments[j].ends[1] - a[0]) * to_own
                low, high = max(min(p.real, q.real), 0.0), min(max(p.real, q.real), length)
                if high - low < 0.4 * length or abs((q - p).imag) > _PARALLEL * abs((q - p).real):
                    continue
                slope = (q - p).imag / (q - p).real
                width = side * (p.imag + slope * ((low + high) / 2 - p.real))
                merit = (high - low) ** 2 / (width + length) * min(segments[j].strength, 30.0)
                if 2 * _SMALLEST < width < 3 * length and merit > best:
                    best, partner, taper, shared = merit, j, side * slope, (high - low) / width
                    middle, across = (
                        complex((low + high) / 2, side * width / 2),
                        complex(-slope / 2, 1) * side * width / 2,
                    )
            if partner >= 0:
                attributes = (side * taper, math.log(shared), side * segments[i].bend)
                count = _add(
                    ribbons,
                    count,
                    i8(PARALLEL_PAIR),
                    a[0] + middle / to_own,
                    across / to_own,
                    attributes,
                    (i, partner, i, partner),
                )
    return count


@kernel
def _add_parallels(segments: Array, joined: Array, ribbons: Array, nodes: Array, count: int) -> int:
    """Parallel pairs, and chains of two that go on from each other."""
    for a in ribbons:
        if count < len(nodes):
            nodes[count] = a
            count += 1
        for b in ribbons:
            own, widening = a.parts[0], abs(b.vector) / abs(a.vector)
            if b.parts[0] not in (joined[2 * own] // 2, joined[2 * own + 1] // 2) or not 0.5 < widening < 2:
                continue
            step, bend = (b.place - a.place) / 2, cmath.phase(b.vector * a.vector.conjugate())
            if abs(bend) < 1:
                attributes = (bend, math.log(widening), math.log(abs(a.vector) / (abs(step) + 1)))
                parts = (own, a.parts[1], b.parts[0], b.parts[1])
                count = _add(nodes, count, i8(PARALLEL_CHAIN), a.place + step, step, attributes, parts)
    return count
