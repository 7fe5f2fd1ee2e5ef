"""Objects cut from photographs. Without them a network learns that whatever looks real is clutter."""

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from generated.materials import colour
from generated.things import MARGIN, SIZE, Sprite, Thing, example_of, other_pixels, photographed
from objrec_ros.geometry.homography import affine

_SEGMENTED_SIDE = 240  # pixels
_SMALLEST, _LEAST_SOLID = 160, 0.55  # pixels at that size, and the share of its convex hull that a part fills
_LEAST_CONTRAST = 26  # the median Sobel magnitude along its outline


def parts_of(photograph, rng):
    """Yield the picture and mask of each region of a photograph that could pass for an object."""
    zoom = _SEGMENTED_SIDE / max(photograph.shape)
    small = cv2.resize(photograph, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    edges = np.hypot(cv2.Sobel(small, cv2.CV_32F, 1, 0), cv2.Sobel(small, cv2.CV_32F, 0, 1)).max(2)
    for coarseness in (150, 500):
        labels = felzenszwalb(small, scale=coarseness, sigma=0.7, min_size=_SMALLEST // 2)
        for label in np.flatnonzero(np.bincount(labels.ravel()) > _SMALLEST // 2):
            mask = np.uint8(labels == label)
            if rng.random() < 0.6:  # with a neighbour, as a jar has a lid
                mask |= labels == rng.choice(labels[cv2.dilate(mask, None) > mask])
            mask = cv2.medianBlur(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3))), 3)
            contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
            outline = max(contours, key=len, default=np.zeros((1, 1, 2), np.int32))
            area, (x, y) = cv2.contourArea(outline), outline[:, 0].T
            inside = (
                min(x.min(), y.min()) > 2 and x.max() < small.shape[1] - 3 and y.max() < small.shape[0] - 3
            )
            solid = area > max(_SMALLEST, _LEAST_SOLID * cv2.contourArea(cv2.convexHull(outline)))
            if inside and solid and np.median(edges[y, x]) > _LEAST_CONTRAST:
                yield [_cut(photograph, cv2.fillPoly(np.zeros_like(mask), [outline], 255))]


def sights_of(pictures, masks, rng):
    """Yield each of an object's pictures on a turntable, followed by three from up to two steps away."""
    cuts = [_cut(picture, mask, centred=True) for picture, mask in zip(pictures, masks)]
    for n in range(len(cuts)):
        yield [cuts[(n + step * rng.choice([-1, 1])) % len(cuts)] for step in (0, 1, 1, 2)]


def _cut(picture, mask, centred=False):
    """The part of a picture round a mask, which may be smaller, at the size of a generated object."""
    x, y, width, height = cv2.boundingRect(mask)
    zoom = min(SIZE / np.sqrt(width * height), 1.7 * SIZE / max(width, height))
    if centred:  # all pictures of a turntable share one size and middle
        zoom, (x, y, height, width) = 1.2 * SIZE / max(mask.shape), (0, 0, *mask.shape)
    size, warp = (
        (int(zoom * width) + 2 * MARGIN, int(zoom * height) + 2 * MARGIN),
        affine(zoom, MARGIN - zoom * x, MARGIN - zoom * y),
    )
    finer = picture.shape[1] / mask.shape[1]
    twice = affine(2.0, 0.5, 0.5) @ warp @ affine(1 / finer, *[(1 / finer - 1) / 2] * 2)
    picture = cv2.warpAffine(picture, twice[:2], (2 * size[0], 2 * size[1]), borderMode=cv2.BORDER_REFLECT)
    mask = cv2.GaussianBlur(cv2.warpAffine(mask, warp[:2], size), (0, 0), 0.5 * zoom + 0.3)
    return cv2.resize(picture, size), np.uint8(255 * (mask > 127))


def cutout_thing(rng, sights, pictures, paint):
    """An object from one or four sights of it, each a picture and a mask."""
    order = rng.permutation(3) if rng.random() < (0.7 if len(sights) > 1 else 0.2) else np.arange(3)
    sights = [(picture[..., order].copy(), mask) for picture, mask in sights]
    (picture, mask), bend = sights[0], 1.0 if len(sights) == 1 else 0.3
    taught, taught_mask = _varied(picture, mask, rng, 1.0 * bend)
    example, backdrop = example_of(taught, taught_mask, "camera", rng, (pictures, paint))
    others = sights[1:] or sights * 3
    sprites = [
        Sprite(np.dstack(_varied(*other, rng, bend * reach)), np.eye(3), False)
        for other, reach in zip(others, (0.5, 1.5, 2.5))
    ]
    for _ in range(3):
        restyled = _restyled(picture, mask, rng, pictures)
        other, by_hue_alone = other_pixels(restyled, mask > 0, picture, mask > 0)
        if other is not None and len(sprites) < 5:
            lit, marks = _varied(restyled, np.uint8(mask - 127 * other), rng, 1.0)
            sprites.append(Sprite(np.dstack([lit, marks]), np.eye(3), True, by_hue_alone))
    # The place that it was cut from is a true scene of it, with no pasted outline.
    original = (photographed(picture, rng), mask) if len(sights) == 1 else None
    return Thing(example, backdrop, sprites, original)


def _varied(picture, mask, rng, pixels):
    """As if seen from elsewhere and in another light: bent by about so many pixels, and shaded unevenly."""
    size = mask.shape[::-1]
    shifts = cv2.resize(np.float32(rng.normal(0, pixels, (5, 5, 2))), size, interpolation=cv2.INTER_CUBIC)
    places = shifts + np.float32(np.indices(mask.shape)[::-1].transpose(1, 2, 0))
    cells = rng.choice([3, 5, 8])
    shading = cv2.resize(
        np.float32(rng.normal(0, rng.uniform(0.03, 0.22), (cells, cells))),
        size,
        interpolation=cv2.INTER_CUBIC,
    )
    bent = cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.uint8((bent * np.exp(shading)[..., None]).clip(0, 255)), cv2.remap(
        mask, places, None, cv2.INTER_NEAREST
    )


def _restyled(picture, mask, rng, pictures):
    """The same with one end, or all of it, in another hue or colour."""
    y, x = np.indices(mask.shape)
    angle = rng.uniform(0, 2 * np.pi)
    along = x * np.cos(angle) + y * np.sin(angle)
    part = along >= np.quantile(along[mask > 0], rng.choice([0, 0.5, 0.7]))
    if rng.random() < 0.6:
        hsv = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV)
        hsv[..., 0] = (hsv[..., 0] + rng.choice([-1, 1]) * np.exp(rng.uniform(2.3, 4.5))) % 180
        changed = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)
    else:
        gains = (colour(rng, pictures.photographs) + 10) / (picture[part & (mask > 0)].mean(0) + 10)
        changed = np.uint8((picture * gains).clip(0, 255))
    return np.where(part[..., None], changed, picture)


def drawing(rng, size=(640, 480)):
    """A picture of flat shapes, as signs, screens and silhouettes are."""
    picture = np.full((*size[::-1], 3), rng.integers(256), np.uint8)
    for radius in np.sort(1 / rng.uniform(1 / 120, 1 / rng.uniform(8, 30), rng.integers(30, 250)))[::-1]:
        paint = np.clip(rng.integers(256) + rng.integers(-70, 70, 3), 0, 255).tolist()
        corners = np.int32(rng.uniform(0, size) + rng.uniform(-1.5, 1.5, (rng.integers(3, 9), 2)) * radius)
        if rng.random() < 0.3:
            cv2.circle(
                picture,
                corners[0].tolist(),
                int(radius),
                paint,
                int(rng.choice([-1, radius // 2])),
                cv2.LINE_AA,
            )
        else:
            cv2.fillConvexPoly(picture, cv2.convexHull(corners), paint, cv2.LINE_AA)
    return picture
