"""Choose the object's mask among what depth, colour and straight edges propose."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.errors import NothingToLearn
from objrec_ros.segmentation.boxes import (
    Box,
    bounds,
    filled,
    grown,
    hull_of,
    middle,
    overlap,
    resized,
    shrunk,
    widened,
    window,
)
from objrec_ros.segmentation.busyness import PLAIN, Edges
from objrec_ros.segmentation.colour_models import Palette, hue_of, to_lab
from objrec_ros.segmentation.cut import Cut, cut_out, sharpen
from objrec_ros.segmentation.faces import printed_face
from objrec_ros.segmentation.salience import arm_of, standing_out, trial_cut
from objrec_ros.segmentation.standing_out import Relief, find_relief

_WORKING = 560  # pixels: the side of a square with as many as are looked at
_THIN = 0.06  # half the width of a thin part, in sides of a square with the object's area
_DISTINCT = 2.0  # nats: an object of colours that its surroundings lack


def object_in_box(image: Bytes, box: Box, depth: Floats | None) -> Array:
    """Return the boolean mask of the object in `box`: all of the box, unless something in it stands out."""
    around = grown(box, 0.25, image.shape, at_least=4)
    picture, metres = working_copy(image[window(around)], None if depth is None else depth[window(around)])
    scale = picture.shape[1] / around[2]
    x, y, w, h = (round(scale * n) for n in (box[0] - around[0], box[1] - around[1], *box[2:]))
    mask = filled(box, image.shape)
    if min(w, h) >= 12 and (found := _tightened(picture, (x, y, w, h), metres)) is not None:
        mask[window(around)] &= resized(found, (around[3], around[2]))
    return mask


def central_object(image: Bytes, depth: Floats | None) -> Array:
    """Return the boolean mask of the object in the middle of `image`."""
    picture, metres = working_copy(image, depth)
    found = _central(picture, metres) if min(picture.shape[:2]) >= 32 else None
    if found is None or not found.any():
        raise NothingToLearn(
            "Nothing stands out in the middle of the picture. Give a roi round the object, "
            "or show it in the middle against a plain, contrasting backdrop."
        )
    return resized(found, image.shape)


def object_at(image: Bytes, point: tuple[int, int], depth: Floats | None) -> Array:
    """Return the boolean mask of the object under `point`."""
    (x, y), (height, width) = point, image.shape[:2]
    dx, dy = min(x, width - 1 - x), min(y, height - 1 - y)
    around = window((x - dx, y - dy, 2 * dx + 1, 2 * dy + 1))
    mask = np.zeros((height, width), bool)
    mask[around] = central_object(image[around], None if depth is None else depth[around])
    return mask


def certainty_of(image: Bytes, mask: Array) -> float:
    """Return how well `mask` agrees with a cut from a wider box."""
    picture, _ = working_copy(image, None)
    found = resized(mask, picture.shape)
    box = grown(bounds(found), 0.3, picture.shape, at_least=4)
    return overlap(trial_cut(picture, box, np.zeros(found.shape, np.float32)).mask, found)


def working_copy(image: Bytes, depth: Floats | None) -> tuple[Bytes, Floats | None]:
    """Return a BGR picture and its depth at a size that bounds the work."""
    picture = shrunk(image, _WORKING)
    if depth is not None:
        depth = cv2.resize(depth, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), depth


def _tightened(picture: Bytes, box: Box, depth: Floats | None) -> Array | None:
    """Return the object in `box`, or None if it fills the box."""
    whole, edges = filled(box, picture.shape), Edges(picture)
    relief = None if depth is None else find_relief(depth, box)
    if relief and _span(relief.mask, box) < 0.45:  # a knob on something that fills the box
        relief = None
    evidence = relief.evidence if relief else np.zeros(whole.shape, np.float32)
    cut = cut_out(picture, box, evidence)
    if cut.mask.any() and _span(cut.mask, box) < 0.7:  # a closer box sees more of the backdrop
        closer = filled(grown(bounds(cut.mask), 0.15, whole.shape), whole.shape)
        cut = cut_out(picture, bounds(whole & closer), evidence)
    mask = sharpen(picture, cut.mask if relief else _trimmed(picture, cut.mask, edges))
    if whole.all() and not relief:  # nothing shows what the backdrop is like, so all that goes must be bare
        is_object = edges.share(~widened(mask, 3)) < PLAIN / 5
    else:
        face = printed_face(picture, whole, max(0.3 * min(box[2:]), 40), least_support=0.6)
        if face is not None and _face_wins(picture, face, cut, relief, edges):
            mask = face
        hull = None if relief else edges.scattered_print(whole, mask)
        is_object = bool(relief) or mask is face or hull is not None or _is_object(cut, box, edges)
        mask = mask if hull is None else hull
    return mask if is_object and 0.02 < overlap(mask, whole) < 0.9 else None


def _is_object(cut: Cut, box: Box, edges: Edges) -> bool:
    """Some blob can be cut out of any poster. Return whether this is more than that."""
    own = edges.share(widened(cut.mask, -3))
    rest = edges.share(filled(box, cut.mask.shape) & ~widened(cut.mask, 3))
    span, rim = _span(cut.mask, box), cut.mask & ~widened(cut.mask, -1)
    if rest < PLAIN:  # only backdrop is left behind
        return True
    if (
        cut.distinctness > _DISTINCT and cut.closure > 0.85 and span > 0.3
    ):  # colours and an outline of its own
        return True
    if max(box[2:]) < 100 and own < 0.45:  # too small and bare for a crop of a print
        return span > 0.5
    # Else the box must look drawn round it, and it must be plainer than the clutter, or well outlined.
    # Blobs of a print are ragged; only a far plainer thing may have as long an outline.
    framed = span > 0.68 and rim.sum() < (8 if own < 0.6 * rest else 6.5) * np.sqrt(cut.mask.sum())
    return framed and (own < 0.9 * rest or (cut.closure > 0.75 and cut.distinctness > 1.2))


def _span(mask: Array, box: Box) -> float:
    _, _, width, height = bounds(mask)
    return min(width / box[2], height / box[3])


def _central(picture: Bytes, depth: Floats | None) -> Array | None:
    shape, edges = picture.shape[:2], Edges(picture)
    relief = None if depth is None else find_relief(depth, middle(shape, 0.9))
    evidence = relief.evidence if relief else np.zeros(shape, np.float32)
    box = None
    if not relief or relief.held:
        thing = relief.mask if relief else trial_cut(picture, middle(shape, 1), evidence).mask
        if relief or edges.share(~widened(thing, 8)) < PLAIN / 2:
            evidence = evidence - np.float32(4) * arm_of(picture, thing)
        box = standing_out(picture, evidence, edges)
    if relief and not box:
        near_middle = filled(middle(shape, 0.7 if relief.held else 1), shape)
        box = grown(bounds(relief.mask & near_middle), 0.1, shape, at_least=4)
    cut = cut_out(picture, box, evidence) if box else Cut(np.zeros(shape, bool), 0, 0)
    allowed = widened(relief.mask, 6) if relief else np.ones(shape, bool)
    face = printed_face(picture, allowed, 0.12 * min(shape), least_support=0.75)
    mask = sharpen(picture, cut.mask if relief else _trimmed(picture, cut.mask, edges))
    if face is not None and _face_wins(picture, face, cut, relief, edges):
        mask = face
    hull = None if relief else edges.scattered_print(allowed, mask)
    return mask if hull is None else hull


def _trimmed(picture: Bytes, mask: Array, edges: Edges) -> Array:
    """In clutter, drop what may be a piece of the room.

    A lost cap or handle costs little, but such a piece would be recognised when the object is gone.
    """
    return _without_offshoots(_of_one_colour(picture, mask)) if mask.any() and edges.crowd(mask) else mask


def _without_offshoots(mask: Array) -> Array:
    """Drop thin parts, and what hangs on them. An object that is thin all over stays as it is."""
    reach = max(round(_THIN * np.sqrt(mask.sum())), 1)
    core = widened(mask, -reach)
    _, parts = cv2.connectedComponents(core.view(np.uint8))
    core &= (np.bincount(parts.ravel()) > 0.15 * core.sum())[parts]
    body = mask & widened(core, reach + 1)
    return body if body.sum() > 0.6 * mask.sum() else mask


def _of_one_colour(picture: Bytes, mask: Array) -> Array:
    """Drop what juts in other colours from an object of one colour."""
    hue, body = hue_of(picture[mask]), mask.copy()
    body[mask] = np.linalg.norm(hue - np.median(hue, axis=0), axis=1) < 0.3
    body = widened(widened(body, -1), 1)
    if body.sum() < 0.65 * mask.sum():
        return mask
    _, parts = cv2.connectedComponents(widened(mask & ~body, -1).view(np.uint8))
    jutting = np.bincount(parts.ravel(), ~hull_of(body).ravel()) > 0.3 * np.bincount(parts.ravel())
    return mask & (body | ~widened(jutting[parts] & (parts > 0), 3))


def _face_wins(picture: Bytes, face: Array, cut: Cut, relief: Relief | None, edges: Edges) -> bool:
    if relief and not relief.held:
        return overlap(face, relief.mask) > 0.85
    beyond = np.count_nonzero(cut.mask & ~widened(face, 1)) / face.sum()
    if edges.crowd(cut.mask) or cut.distinctness < _DISTINCT:
        # In clutter a cut strays; but a large part in the face's own colours is another side of one box.
        return bool(beyond < 0.3 or (beyond < 1.5 and not _same_colours(picture, face, cut.mask)))
    # On a plain backdrop the cut is right, unless it lost a part of the face that has the backdrop's colour.
    return bool(beyond < 0.03 and not 0.9 < overlap(face, cut.mask) < 0.98)


def _same_colours(picture: Bytes, face: Array, around: Array) -> bool:
    lab = to_lab(shrunk(picture, 170))
    face, around = resized(face, lab.shape), resized(around, lab.shape)
    outside = widened(around, 15) & ~around & ~face
    return bool(Palette(lab).log_ratio(face, outside)[around & ~face].mean() > 1.5)
