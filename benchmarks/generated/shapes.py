"""Random solids like those on a table: boxes, cans, fruit, cups, bottles, tools, toys and machine parts."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

RINGS, SPOKES = 14, 25  # a part is a grid of points: rings along its axis, spokes round it
_AROUND = np.linspace(0, 2 * np.pi, SPOKES)
_ALONG = np.linspace(0, 1, RINGS)


class Part(NamedTuple):
    unit: np.ndarray  # (RINGS, SPOKES, 3) its points within the cube from -1 to 1, which its print follows
    size: np.ndarray  # (3,) half its extent
    place: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3)
    material: int

    def points(self):
        return (self.unit * self.size) @ self.rotation.T + self.place


def turned(radii, heights, squareness=2.0):
    """A surface of revolution. Its cross-section is a circle at `squareness` 2, and nears a square above."""
    cos, sin = np.cos(_AROUND), np.sin(_AROUND)
    section = (
        np.c_[cos, sin] / ((abs(cos) ** squareness + abs(sin) ** squareness) ** (1 / squareness))[:, None]
    )
    return np.dstack([radii[:, None, None] * section, np.repeat(heights[:, None], SPOKES, 1)])


def capped(radii, squareness=2.0):
    """A body whose side follows a few radii, with flat ends. Doubled rings keep its rims sharp."""
    side = np.interp(np.linspace(0, 1, RINGS - 6), np.linspace(0, 1, len(radii)), radii)
    heights = np.r_[-1, -1, -1, -0.98, np.linspace(-0.96, 0.96, RINGS - 8), 0.98, 1, 1, 1]
    radii = np.r_[0, 0.9 * side[0], 0.97 * side[0], side, 0.97 * side[-1], 0.9 * side[-1], 0]
    return turned(radii, heights, squareness)


def box(rng):
    return capped([1, 1], rng.choice([5, 12, 40, 40]))


def cylinder(rng):
    return capped([1, rng.choice([1, 1, rng.uniform(0.2, 1)])])


def ball(rng):
    radii = np.sin(np.pi * _ALONG) ** rng.uniform(0.6, 1.1) * (
        1 - rng.uniform(0, 0.5) * rng.random() * _ALONG
    )
    return turned(radii, -np.cos(np.pi * _ALONG))


def bottle(rng):
    neck = rng.uniform(0.3, 0.8)
    return capped(
        [rng.uniform(0.7, 1), 1, rng.uniform(0.8, 1), 1, rng.uniform(neck, 1), neck, neck],
        rng.choice([2, 2, 4]),
    )


def cup(rng):
    wall = np.linspace(0, 1, RINGS // 2 - 1)
    foot = rng.uniform(0.4, 1)
    radii = foot + (1 - foot) * wall ** rng.uniform(0.4, 1)
    heights = np.r_[-1, 2 * wall - 1, 1.9 * wall[::-1] - 0.9, -0.9]
    return turned(np.r_[0, radii, 0.92 * radii[::-1], 0], heights, rng.choice([2, 2, 2, 5]))


def ring(rng):
    thickness = rng.uniform(0.1, 0.3)
    radii = 1 - thickness + thickness * np.sin(2 * np.pi * _ALONG)
    return turned(radii, -np.cos(2 * np.pi * _ALONG), rng.choice([2, 2, 4]))


def bent(unit, rng):
    return unit + rng.uniform(1, 3) * (unit[..., 2:] ** 2 - 0.5) * [1, 0, 0]


def part(unit, size, place=(0, 0, 0), degrees=(0, 0, 0), material=0):
    rotation = Rotation.from_rotvec(np.radians(degrees)).as_matrix()
    return Part(unit, np.array(size, float), np.array(place, float), rotation, material)


def simple(rng):
    kind = rng.choice([box, box, cylinder, ball, ball, bottle])
    width, height = rng.uniform(0.5, 1), rng.uniform(0.6, 1.4)
    size = (
        width,
        width * (rng.uniform(0.25, 1) if kind is box else 1),
        width * 1.1 if kind is ball else height,
    )
    parts = [part(kind(rng), size)]
    if rng.random() < 0.4:  # a lid or a stalk
        parts.append(
            part(
                cylinder(rng),
                rng.uniform([0.1, 0.1, 0.1], [0.5, 0.5, 0.25]) * width,
                (0, 0, size[2]),
                material=1,
            )
        )
    return parts


def vessel(rng):
    height = rng.uniform(0.35, 1.5)
    parts = [part(cup(rng), (1, 1, height))]
    if (handle := rng.random()) < 0.45:
        parts.append(part(ring(rng), (rng.uniform(0.5, 0.7), 0.7 * height, 0.14), (1.15, 0, 0), (90, 0, 0)))
    elif handle < 0.7:
        length = rng.uniform(0.5, 1.1)
        parts.append(
            part(box(rng), (length, 0.17, 0.08), (0.95 + length, 0, 0.8 * height), material=rng.integers(2))
        )
    return parts


def tool(rng):
    radius, count = np.exp(rng.uniform(np.log(0.05), np.log(0.3))), rng.integers(1, 4)
    ends, parts = np.r_[-1, np.sort(rng.uniform(-0.8, 0.8, count - 1)), 1], []
    for n in range(count):
        kind, width = rng.choice([cylinder, cylinder, box, ball]), radius * rng.uniform(0.7, 1.3)
        unit = bent(ball(rng), rng) if count == 1 and rng.random() < 0.4 else kind(rng)
        size = (width * rng.choice([1, 1, 2]), width, (ends[n + 1] - ends[n]) / 2 + 0.03)
        parts.append(part(unit, size, (0, 0, (ends[n] + ends[n + 1]) / 2), material=n * rng.integers(2)))
    if rng.random() < 0.35:  # a head, or the grips of scissors
        for side in (-1, 1)[: rng.integers(1, 3)]:
            size = *rng.uniform(0.15, 0.35, 2), radius
            head = rng.choice([ring, ball, box])(rng)
            parts.append(
                part(head, size, (side * size[0] * rng.random(), 0, 1.1), (90, 0, 0), rng.integers(2))
            )
    return parts


def assembly(rng):
    body = rng.uniform(0.4, 1, 3)
    parts, one_piece = [part(rng.choice([ball, ball, box, cylinder])(rng), body)], rng.random() < 0.5
    for _ in range(rng.integers(1, 5)):
        unit, direction = rng.choice([ball, cylinder, cylinder, box, ring])(rng), rng.normal(size=3)
        size = rng.uniform(0.12, 0.45) * np.array([1, rng.uniform(0.6, 1.3), rng.uniform(0.6, 2.5)])
        place = body * direction / np.linalg.norm(direction) * rng.uniform(0.9, 1.25)
        degrees = rng.normal(0, 60, 3) if rng.random() < 0.5 else 90 * np.eye(3)[rng.integers(3)]
        material = 0 if one_piece else rng.integers(3)
        for mirror in ([1, 1, 1], [1, -1, 1])[: rng.integers(1, 3)]:  # legs and wheels come in pairs
            parts.append(part(unit, size, place * mirror, degrees, material))
    return parts


def card(rng):
    return [part(capped([1, 1], 60), (1, rng.uniform(0.4, 1), 0.02))]


KINDS = {simple: 0.27, vessel: 0.17, tool: 0.16, assembly: 0.26, card: 0.14}


def altered(parts, rng):
    """The same solid with a part missing, added, moved or out of proportion."""
    parts, n, change = list(parts), rng.integers(len(parts)), rng.integers(4)
    if change == 0 and len(parts) > 1:
        del parts[n]
    elif change == 1:
        parts += assembly(rng)[1:3]
    elif change == 2:
        parts[n] = parts[n]._replace(unit=rng.choice([box, ball, cylinder, bottle, cup, ring])(rng))
    else:
        stretch = np.exp(rng.choice([-1, 1]) * rng.uniform(0.2, 0.45) * np.array([1, 1, -1]))
        parts[n] = parts[n]._replace(size=parts[n].size * stretch)
    return parts
