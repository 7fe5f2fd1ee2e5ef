"""Draw a solid from afar, under a random light."""

from typing import NamedTuple

import numba
import numpy as np

from generated.materials import SIDE, cutting


class Surface(NamedTuple):
    """What each pixel of a drawing shows. The drawing's pixel (0, 0) is at `corner` in the camera's frame."""

    material: np.ndarray  # (H, W) its number, or -1 off the object
    attributes: np.ndarray  # (H, W, 7): depth in pixels, the normal, and the place in the part's own cube
    corner: np.ndarray  # (2,)


def rasterise(parts, to_camera):
    """The solid's surface under a (3, 3) rotation that is scaled to pixels."""
    points = np.array([each.points() for each in parts]) @ to_camera.T
    corner = np.floor(points[..., :2].min((0, 1, 2))) - 2
    points[..., :2] -= corner
    width, height = np.ceil(points[..., :2].max((0, 1, 2))).astype(int) + 3
    normals = np.cross(np.gradient(points, axis=2), np.gradient(points, axis=1))
    normals /= np.linalg.norm(normals, axis=3, keepdims=True) + 1e-9
    vertices = np.concatenate([points, normals, [each.unit for each in parts]], axis=3)
    surface = Surface(np.full((height, width), -1, np.int8), np.full((height, width, 7), np.inf), corner)
    _draw_grids(vertices, np.array([each.material for each in parts]), surface.material, surface.attributes)
    return surface


@numba.njit(fastmath=False, cache=True)
def _draw_grids(vertices, materials, numbers, attributes):
    for n in range(len(vertices)):
        grid = vertices[n]
        for i in range(grid.shape[0] - 1):
            for j in range(grid.shape[1] - 1):
                _draw_triangle(grid[i, j], grid[i + 1, j], grid[i, j + 1], materials[n], numbers, attributes)
                _draw_triangle(
                    grid[i + 1, j + 1], grid[i + 1, j], grid[i, j + 1], materials[n], numbers, attributes
                )


@numba.njit(inline="always")
def _draw_triangle(a, b, c, material, numbers, attributes):
    area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
    if abs(area) > 1e-9:
        for y in range(int(min(a[1], b[1], c[1])) + 1, int(max(a[1], b[1], c[1])) + 1):
            for x in range(int(min(a[0], b[0], c[0])) + 1, int(max(a[0], b[0], c[0])) + 1):
                u = ((x - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (y - a[1])) / area
                v = ((b[0] - a[0]) * (y - a[1]) - (x - a[0]) * (b[1] - a[1])) / area
                w = 1 - u - v
                if min(u, v, w) >= -1e-9 and w * a[2] + u * b[2] + v * c[2] < attributes[y, x, 0]:
                    numbers[y, x] = material
                    for k in range(7):
                        attributes[y, x, k] = w * a[2 + k] + u * b[2 + k] + v * c[2 + k]


def shade(surface, materials, rng, photographs):
    """The (H, W, 3) lit picture, and the unlit colours of the same pixels."""
    lights = rng.normal([0, -0.2, -0.9], 0.6, (2, 3))
    lights /= np.linalg.norm(lights, axis=1, keepdims=True)
    ambient = rng.uniform(0.25, 0.8)
    powers = np.r_[ambient, rng.dirichlet([2, 2]) * (1.3 - ambient), rng.uniform(0, 0.4)]
    prints, finishes = (
        np.array([each.print for each in materials]),
        np.array([each[1:] for each in materials]),
    )
    lit, unlit = np.zeros((2, *surface.material.shape, 3), np.uint8)
    room = cutting(rng, photographs, (16, 16), 0.1)
    _shade(surface.material, surface.attributes, (prints, finishes), (lights, powers, room), lit, unlit)
    return lit, unlit


@numba.njit(cache=True)
def _shade(numbers, attributes, materials, lighting, lit, unlit):
    (prints, finishes), (lights, powers, room) = materials, lighting
    for y, x in np.argwhere(numbers >= 0):
        n = numbers[y, x]
        depth, nx, ny, nz, u, v, w = attributes[y, x]
        gain = (-1 if nz > 0 else 1) / (np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-9)
        nx, ny, nz = nx * gain, ny * gain, nz * gain
        if abs(w) < 0.99:  # the print runs twice round the side, and lies flat on the ends
            u, v = np.arctan2(v, u) * 2 / np.pi % 2 - 1, w
        row, column = int(min(max(v + 1, 0), 1.99) * SIDE / 2), int(min(max(u + 1, 0), 1.99) * SIDE / 2)
        light, highlight = powers[0], 0.0
        for i in range(2):
            facing = nx * lights[i, 0] + ny * lights[i, 1] + nz * lights[i, 2]
            light += powers[1 + i] * max(facing, 0.0)
            highlight += max(lights[i, 2] - 2 * facing * nz, 0.0) ** 24
        light *= 1 - powers[3] * min(max(depth / 25 + 0.5, 0.0), 1.0)  # hollows and far parts are shaded
        gloss, mirror = finishes[n]
        for k in range(3):
            unlit[y, x, k] = own = prints[n, row, column, k]
            reflected = room[int(7.9 + 7.9 * ny), int(7.9 + 7.9 * nx), k]
            value = (1 - mirror) * own * light + mirror * reflected * (0.4 + own / 255)
            lit[y, x, k] = min(value + 255 * gloss * highlight, 255)
