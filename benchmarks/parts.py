"""Generated machine parts: a bracket, a flange and a gear, as a CAD program would export them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.model.mesh import Mesh

MM = 0.001


@dataclass(frozen=True)
class Part:
    mesh: Mesh
    symmetries: np.ndarray  # (S, 3, 3) the rotations about its origin that leave it the same


def circle(radius, centre=(0, 0), sides=32):
    angles = 2 * np.pi * np.arange(sides) / sides
    return centre + radius * np.c_[np.cos(angles), np.sin(angles)]


def prism(outline, holes, bottom, top):
    """Return the (M, 3, 3) triangles of a plate with holes: its walls, and its faces cut into strips."""
    loops = [np.round(loop, 6) for loop in (outline, *holes)]
    edges = np.concatenate([np.stack([loop, np.roll(loop, -1, 0)], 1) for loop in loops])
    quads = [[(*a, bottom), (*b, bottom), (*b, top), (*a, top)] for a, b in edges]
    levels = np.unique(edges[..., 1])
    for low, high in zip(levels, levels[1:]):  # noqa: RUF007
        a, b = edges[(edges[..., 1].min(1) <= low) & (edges[..., 1].max(1) >= high)].transpose(1, 0, 2)
        crossings = np.array([a[:, 0] + (y - a[:, 1]) * (b - a)[:, 0] / (b - a)[:, 1] for y in (low, high)]).T
        for left, right in crossings[crossings.sum(1).argsort()].reshape(-1, 2, 2):
            strip = [(left[0], low), (right[0], low), (right[1], high), (left[1], high)]
            quads += [[(*corner, z) for corner in strip] for z in (bottom, top)]
    return np.array(quads)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)


def part_of(solids, symmetries):
    """Join solids that are drawn in millimetres."""
    vertices, faces = np.unique(np.concatenate(solids).reshape(-1, 3).round(6), axis=0, return_inverse=True)
    return Part(Mesh(vertices * MM, faces.reshape(-1, 3).astype(np.int32)), np.array(symmetries))


def about_z(count):
    return Rotation.from_rotvec(np.outer(2 * np.pi * np.arange(count) / count, [0, 0, 1])).as_matrix()


def bracket(long=70, short=42, wide=40, thick=5):
    """An angle with two holes in its long leg and one, off the middle, in its short leg."""

    def leg(start, end, holes):
        return prism(
            np.array([(start, 0), (end, 0), (end, wide), (start, wide)]) - (0, wide / 2), holes, 0, thick
        )

    base = leg(0, long, [circle(4, (0.8 * long, side * wide / 4)) for side in (-1, 1)])
    upright = leg(thick, short, [circle(7, (0.62 * short, wide / 8))])[..., ::-1]
    return part_of([base - (long / 3, 0, short / 3), upright - (long / 3, 0, short / 3)], about_z(1))


def flange(radius=36, bolts=6, thick=8, hub=18, high=24, bore=10):
    """A disc with a ring of bolt holes, and a hub on one side."""
    holes = [circle(3.5, centre, 24) for centre in circle((radius + hub) / 2, sides=bolts)]
    disc = prism(circle(radius, sides=72), [circle(bore, sides=48), *holes], -thick, 0)
    boss = prism(circle(hub, sides=48), [circle(bore, sides=48)], 0, high - thick)
    return part_of([disc, boss], about_z(bolts))


def gear(radius=32, teeth=18, thick=12, bore=8):
    """A spur gear, which is the same from both sides."""
    steps = (np.arange(teeth)[:, None] + [-0.3, -0.13, 0.13, 0.3]).ravel() * 2 * np.pi / teeth
    reach = np.tile([0.82, 1, 1, 0.82], teeth)[:, None] * radius
    body = prism(
        reach * np.c_[np.cos(steps), np.sin(steps)], [circle(bore, sides=2 * teeth)], -thick / 2, thick / 2
    )
    return part_of([body], [*about_z(teeth), *(about_z(teeth) @ np.diag([1, -1, -1]))])


def all_parts():
    return {"bracket": bracket(), "flange": flange(), "gear": gear()}


def stl_of(mesh):
    """Return a binary STL file of the mesh, in millimetres."""
    records = np.zeros(len(mesh.faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    records["corners"] = mesh.vertices[mesh.faces] / MM
    return bytes(80) + len(records).to_bytes(4, "little") + records.tobytes()
