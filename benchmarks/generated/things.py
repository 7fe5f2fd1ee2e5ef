"""A generated object: the example that it is taught from, other sights of it, and its look-alikes."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from generated import shapes
from generated.materials import Material, colour, cutting, material, restyled
from generated.rendering import rasterise, shade
from objrec_ros.geometry.homography import affine
from objrec_ros.model.example import Example

SIZE = 66  # pixels: about the side of a square of a drawing's area
MARGIN = 22  # pixels of surroundings in an example
_OTHER_HUE, _OTHER_BRIGHTNESS = 0.3, 0.6  # differences of logarithms that no light explains
_VISIBLY_OTHER = 0.15  # the share of its area in which a look-alike differs, at least


class Pictures(NamedTuple):
    prints: list  # what objects are printed with
    photographs: list  # rooms and tables


class Sprite(NamedTuple):
    pixels: np.ndarray  # (H, W, 4): BGR, then 0 off the object, 128 where it is not the taught one, else 255
    from_example: np.ndarray  # (3, 3) the affine map that best takes the example's pixels to these
    stranger: bool
    by_hue_alone: bool = False  # a stranger that a grey camera could not tell from the object


class Thing(NamedTuple):
    example: Example
    backdrop: np.ndarray  # the example's picture without the object
    sprites: list
    original: tuple | None = None  # the photograph that it was cut from, and its mask there


def photographed(picture, rng, strength=1.0):
    """A picture as another camera would give it in another light."""
    strength *= 2 if rng.random() < 0.15 else 1
    gains = np.exp(strength * (rng.normal(-0.04, 0.16) + rng.normal(0, [0.07, 0.03, 0.06])))
    levels = 255 * (np.arange(256)[:, None] / 255 * gains) ** np.exp(rng.normal(0, 0.1 * strength))
    picture = cv2.LUT(picture, np.uint8(levels.clip(0, 255))[None])
    saturation = np.exp(rng.normal(0, 0.13 * strength))
    picture = cv2.transform(
        picture, saturation * np.eye(3) + (1 - saturation) * np.array([[0.11, 0.59, 0.3]] * 3)
    )
    picture = cv2.GaussianBlur(picture, (5, 5), 0.3 + rng.exponential(0.3))
    noise = rng.integers(0, 256, picture.shape, np.uint8)
    amount = rng.exponential(0.02)
    picture = cv2.addWeighted(picture, 1, noise, amount, -128 * amount)
    if rng.random() < 0.4:
        packed = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 95))])[1]
        picture = cv2.imdecode(packed, cv2.IMREAD_COLOR)
    return picture


def to_grey(picture):
    return cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def table(rng, paint, size):
    """A bare surface of one colour, unevenly lit."""
    shading = cv2.resize(np.exp(rng.normal(0, 0.06, (3, 3))), size, interpolation=cv2.INTER_CUBIC)
    return np.uint8((shading[..., None] * paint).clip(0, 255))


def paste(picture, pixels, cover, rng):
    """Lay `pixels` on a picture of the same size where the uint8 `cover` says, over a soft shadow."""
    shift = np.float32([[1, 0, rng.normal(0, 2)], [0, 1, rng.normal(0, 2)]])
    shadow = cv2.blur(cv2.warpAffine(cover, shift, cover.shape[::-1]), (int(rng.integers(2, 9)),) * 2)
    share = cover * np.float32(1 / 255)
    behind = (1 - share) * (1 - shadow * np.float32(rng.uniform(-0.1, 0.55) / 255).clip(0))
    picture[:] = cv2.add(
        cv2.multiply(picture, cv2.merge([behind] * 3), dtype=cv2.CV_8U),
        cv2.multiply(pixels, cv2.merge([share] * 3), dtype=cv2.CV_8U),
    )


def make_thing(rng, pictures, paint):
    """An object that is usually taught on a table of the colour `paint`."""
    kind = rng.choice(list(shapes.KINDS), p=list(shapes.KINDS.values()))
    parts, printed = kind(rng), {shapes.card: 0.65, shapes.simple: 0.25}.get(kind, 0.04)
    materials = [material(rng, *pictures, printed) for _ in range(3)]
    whole = kind is shapes.card and materials[0].print.std((0, 1)).max() > 10 and rng.random() < 0.65
    colours = "camera" if whole else rng.choice(["camera", "scan", "none"], p=[0.84, 0.08, 0.08])
    angles = (0, 180, 0) if whole else (rng.uniform(0, 360), rng.normal(0, 25), rng.uniform(0, 360))
    tilt = 0 if kind is shapes.card else 90  # solids mostly show their side
    rotation = Rotation.from_euler("zxz", np.add(angles, (0, tilt, 0)), degrees=True).as_matrix()
    points = np.concatenate([each.points().reshape(-1, 3) for each in parts]) @ rotation.T
    sides = np.array(cv2.minAreaRect(np.float32(points[:, :2]))[1])
    to_camera = rotation * min(SIZE / np.sqrt(sides.prod()), 1.7 * SIZE / sides.max())
    surface = rasterise(parts, to_camera)
    grey = [Material(np.full_like(materials[0].print, 170), 0.0, 0.0)] * 3
    lit = shade(surface, grey if colours == "none" else materials, rng, pictures.photographs)[0]
    example, backdrop, origin = _example(lit, surface, (whole, colours), rng, (pictures, paint))

    def sight(degrees, other=None):
        turn = Rotation.from_rotvec(np.radians(degrees) * np.r_[_direction(rng), 0]).as_matrix()
        seen = rasterise(parts, turn @ to_camera)
        lit, unlit = shade(seen, materials, rng, pictures.photographs)
        warp = affine(1.0, *-seen.corner) @ _best_affine(surface, turn) @ affine(1.0, *origin)
        if other is None:
            return Sprite(np.dstack([lit, np.uint8(255 * (seen.material >= 0))]), warp, False)
        return _stranger((seen, unlit, warp), rasterise(other[0], turn @ to_camera), other[1], rng, pictures)

    sprites = [sight(rng.uniform(0, 8)), sight(rng.uniform(5, 18)), sight(rng.uniform(10, 32))]
    for _ in range(4):
        other = (shapes.altered(parts, rng), materials)
        if colours != "none" and (kind is shapes.card or rng.random() < 0.65):
            changed = rng.choice([each.material for each in parts])
            other = (
                parts,
                [restyled(m, rng, *pictures) if n == changed else m for n, m in enumerate(materials)],
            )
        elif kind is shapes.card:  # one of another size is the same card from another distance
            break
        if len(sprites) < 5 and (stranger := sight(rng.uniform(0, 15), other)):
            sprites.append(stranger)
    return Thing(example, backdrop, sprites)


def _direction(rng):
    angle = rng.uniform(0, 2 * np.pi)
    return np.cos(angle), np.sin(angle)


def _best_affine(surface, turn):
    """The affine map that best follows the visible points when the solid turns."""
    y, x = np.nonzero(surface.material[::2, ::2] >= 0)
    places = np.c_[2 * x, 2 * y] + surface.corner
    moved = np.c_[places, surface.attributes[2 * y, 2 * x, 0]] @ turn[:2].T
    # The outline of a round thing stays where it is, whatever its surface does: so go half way.
    fitted = np.linalg.lstsq(np.c_[places, np.ones(len(places))], moved, rcond=None)[0].T
    flat = np.ptp(surface.attributes[2 * y, 2 * x, 3:4]) < 0.2
    return np.vstack([fitted if flat else (fitted + np.eye(2, 3)) / 2, [0, 0, 1]])


def _example(lit, surface, given, rng, home):
    """The example, its empty backdrop, and the place of its pixel (0, 0) in the camera's frame."""
    (whole, colours), mask = given, np.uint8(255 * (surface.material >= 0))
    if whole:  # the whole of a print, or a cutting from it that has no outline of its own
        inset = 4 + int(min(mask.shape) * rng.uniform(0.08, 0.2)) * (rng.random() < 0.3)
        pixels = photographed(lit[inset:-inset, inset:-inset].copy(), rng, 1.3)
        mask = np.full(pixels.shape[:2], 255, np.uint8)
        return Example(0, pixels, (0, 0), mask.shape[::-1], mask, "whole"), None, surface.corner + inset
    lit = cv2.dilate(lit, None) * (mask == 0)[..., None] + lit  # so that its soft rim is not black
    lit, mask = np.pad(lit, [(MARGIN,) * 2] * 2 + [(0, 0)]), np.pad(mask, MARGIN)
    return *example_of(lit, mask, colours, rng, home), surface.corner - MARGIN


def example_of(lit, mask, colours, rng, home):
    """An example of the masked part of `lit` before some backdrop, and that backdrop without it."""
    pictures, paint = home
    size = mask.shape[::-1]
    if colours != "camera" or (kind := rng.random()) < 0.2:
        backdrop = np.full_like(lit, colour(rng, pictures.photographs))
    else:
        backdrop = table(rng, paint, size) if kind < 0.65 else cutting(rng, pictures.photographs, size, 0.2)
    pixels = backdrop.copy()
    if colours == "camera":
        paste(
            pixels,
            lit,
            cv2.GaussianBlur(mask, (3, 3), 0.5),
            rng,
        )
        mask = _as_people_cut(mask, rng)
    else:
        pixels[mask > 0] = lit[mask > 0]
    if colours != "none":
        both = photographed(np.hstack([pixels, backdrop]), rng, 2.0 if colours == "scan" else 0.8)
        pixels, backdrop = np.hsplit(to_grey(both) if rng.random() < 0.05 else both, 2)
    example = Example(0, pixels.copy(), (0, 0), size, mask, "mask", colours=str(colours))
    return example, backdrop.copy()


def _as_people_cut(mask, rng):
    """A mask as a coarse polygon or an automatic cut gives it."""
    if (kind := rng.random()) < 0.45:
        return mask
    grown = cv2.dilate(
        mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(rng.choice([1, 3, 3, 5])),) * 2)
    )
    contour = max(cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    polygon = cv2.convexHull(contour) if kind > 0.92 else cv2.approxPolyDP(contour, rng.uniform(0.5, 2), True)
    cut = cv2.fillPoly(np.zeros_like(mask), [polygon], 255)
    if kind < 0.57:  # a piece of the backdrop comes along, or a piece of the object is lost
        centre = contour[rng.integers(len(contour)), 0].tolist()
        cv2.ellipse(
            cut, centre, rng.integers(5, 20, 2).tolist(), rng.uniform(0, 180), 0, 360, 255 * (kind < 0.54), -1
        )
    return cut if cv2.countNonZero(cut) > cv2.countNonZero(mask) / 2 else mask


def _stranger(own, surface, materials, rng, pictures):
    """The sprite of a look-alike, or None if it differs too little from the object's `own` to be one."""
    (seen, own_unlit, warp), (lit, unlit) = own, shade(surface, materials, rng, pictures.photographs)
    shift = affine(1.0, *(seen.corner - surface.corner))
    size, present = surface.material.shape[::-1], surface.material >= 0
    taught = cv2.warpAffine(np.dstack([own_unlit, np.uint8(seen.material >= 0)]), shift[:2], size)
    other, by_hue_alone = other_pixels(
        unlit, present, taught[..., :3], taught[..., 3] > 0, np.count_nonzero(seen.material >= 0)
    )
    if other is None:
        return None
    return Sprite(np.dstack([lit, np.uint8(255 * present - 127 * other)]), shift @ warp, True, by_hue_alone)


def other_pixels(colours, present, own_colours, own, area=None):
    """Where a look-alike differs from the object, or None if it is too little; and whether only in hue."""
    change = np.log((colours + np.float32(30)) / (own_colours + np.float32(30)))
    shared, area = present & own, area or np.count_nonzero(own)
    plainly = present & ~(shared & (abs(change.mean(2)) < _OTHER_BRIGHTNESS))
    other = plainly | (shared & (np.ptp(change, axis=2) > _OTHER_HUE))
    needed = _VISIBLY_OTHER * area - (area - np.count_nonzero(shared))  # what is missing differs too
    return other if shared.any() and np.count_nonzero(other) >= needed else None, np.count_nonzero(
        plainly
    ) < needed
