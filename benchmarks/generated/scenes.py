"""Scenes of generated objects: on a bare table or in clutter, among look-alikes, and partly hidden."""

from typing import NamedTuple

import cv2
import numpy as np

from generated.cutouts import cutout_thing
from generated.materials import colour
from generated.things import make_thing, paste, photographed, table, to_grey
from objrec_ros.geometry.homography import affine, transform
from objrec_ros.model.portrait import window_frame

HOUSEHOLD = 40  # objects that share a table
OTHER = 128  # added to a scene's `owners` where a look-alike differs from the taught object


class World(NamedTuple):
    things: list
    frames: np.ndarray  # (things, 3, 3) the `window_frame` of each
    paints: list  # the colour of each household's table


class Instance(NamedTuple):
    thing: int
    from_example: np.ndarray  # (3, 3) to the scene's pixels
    stranger: bool
    by_hue_alone: bool
    visible: float


class Scene(NamedTuple):
    picture: np.ndarray
    owners: np.ndarray  # (H, W) uint8: 0 on the backdrop, else 1 + the number of the instance that is seen
    instances: list  # from back to front
    grey: bool


def make_world(rng, pictures, count, cutouts=()):
    """Solids and, if any are given, as many objects from `cutouts`: lists of sights for `cutout_thing`."""
    paints = [colour(rng, pictures.photographs) * 0.6 + 70 for _ in range(-(-count // HOUSEHOLD))]
    chosen = rng.permutation(max(len(cutouts), count))
    things = [
        cutout_thing(rng, cutouts[chosen[n] % len(cutouts)], pictures, paint)
        if cutouts and n % 2
        else make_thing(rng, pictures, paint)
        for n, paint in enumerate(np.repeat(paints, HOUSEHOLD, axis=0)[:count])
    ]
    return World(things, np.array([window_frame(thing.example) for thing in things]), paints)


def make_scene(rng, world, photographs, side=240, unit=20.0):
    """A square scene. About a dozen of its objects have close to `unit` pixels to a window unit."""
    household, bare = rng.integers(len(world.paints)), rng.random() < 0.22
    members = np.arange(household * HOUSEHOLD, min((household + 1) * HOUSEHOLD, len(world.things)))
    picture = (
        table(rng, world.paints[household], (side, side)) if bare else _room(rng, photographs, side, unit)
    )
    places = (np.indices((4, 4)).reshape(2, -1).T + 0.5 + rng.normal(0, 0.13, (16, 2))) * side / 4
    places = rng.permutation(places)[: rng.integers(10, 17) if bare else rng.integers(6, 14)]
    extras = rng.integers(3) if bare else rng.choice([0, 3, 12])
    layers = [(rng.uniform(0, side, 2), np.exp(rng.normal(0.1, 0.65))) for _ in range(extras)]
    layers += [(place, np.exp(rng.uniform(-0.2, 0.2))) for place in places]
    for place in places[rng.random(len(places)) < rng.choice([0.05, 0.3] if bare else [0.15, 0.6])]:
        size = np.exp(rng.normal(-0.15, 0.35))  # of something that stands before it
        layers.append((place + unit * (0.5 + size) * rng.uniform(0.7, 1.1) * _rotation(rng)[0], size))
    owners, placed = np.zeros((side, side), np.uint8), []
    for number, (place, size) in enumerate(layers, 1):
        thing = rng.choice(members)
        sprites = world.things[thing].sprites
        sprite = sprites[rng.integers(len(sprites))]
        linear = unit * size * _rotation(rng) @ (np.eye(2) + rng.normal(0, 0.025, (2, 2)))
        warp = affine(linear, *place) @ np.linalg.inv(sprite.from_example @ world.frames[thing])
        area = _draw(picture, owners, number, sprite, warp, rng)
        placed.append((thing, warp @ sprite.from_example, sprite.stranger, sprite.by_hue_alone, area))
    same, other = np.bincount(owners.ravel(), minlength=2 * OTHER).reshape(2, -1)[:, 1:]
    instances = [
        # A look-alike counts as visible only as far as what sets it apart is.
        Instance(*facts, min((same[n] + other[n]) / area, ((other[n] + 20) / (other_area + 20)) ** 2))
        for n, (*facts, (area, other_area)) in enumerate(placed)
    ]
    if rng.random() < 0.1:  # the camera moves
        picture = cv2.blur(picture, rng.permutation([1, rng.choice([3, 5])]).tolist())
    picture, grey = photographed(picture, rng), rng.random() < 0.08
    return Scene(to_grey(picture) if grey else picture, owners, instances, grey)


def _rotation(rng):
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _room(rng, photographs, side, unit):
    picture = photographs[rng.integers(len(photographs))]
    if (zoom := unit / 20 * np.exp(rng.uniform(-1.1, 0.2))) < 0.6:
        picture, zoom = cv2.resize(picture, None, fx=0.5, fy=0.5), 2 * zoom
    linear = zoom * _rotation(rng) * [1, rng.choice([-1, 1])]
    warp = affine(linear, side / 2, side / 2) @ affine(1.0, *-rng.uniform(0.3, 0.7, 2) * picture.shape[1::-1])
    return cv2.warpAffine(picture, warp[:2], (side, side), borderMode=cv2.BORDER_REFLECT)


def _draw(picture, owners, number, sprite, warp, rng):
    """Paste a sprite, and return the pixels that it and its foreign part would cover if nothing hid them."""
    height, width = sprite.pixels.shape[:2]
    corners = transform(warp, np.array([[0, 0], [width, 0], [0, height], [width, height]]))
    low, high = (
        np.clip(end, 0, len(picture)).astype(int) for end in (corners.min(0) - 5, corners.max(0) + 5)
    )
    if (high - low).min() > 4:
        box, size = np.s_[low[1] : high[1], low[0] : high[0]], (high - low).tolist()
        local, there = (affine(1.0, *-low) @ warp)[:2], sprite.pixels[..., 3] > 0
        drawn = cv2.warpAffine(
            np.dstack([sprite.pixels[..., :3] * there[..., None], np.uint8(255) * there]), local, size
        )
        cover = drawn[..., 3].copy()
        pixels = cv2.divide(drawn[..., :3], cv2.merge([cover] * 3), scale=255 * np.exp(rng.normal(0, 0.12)))
        paste(picture[box], pixels, cover, rng)
        marks = cv2.warpAffine(sprite.pixels[..., 3], local, size, flags=cv2.INTER_NEAREST)
        np.copyto(owners[box], np.uint8(number + OTHER * (marks < 255)), where=marks > 0)
    marks = sprite.pixels[..., 3]
    return np.array([np.count_nonzero(marks), np.count_nonzero(marks == OTHER)]) * abs(np.linalg.det(warp))
