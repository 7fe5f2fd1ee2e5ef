"""Choose the object's mask among what depth, colour and straight edges propose."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.errors import NothingToLearn
from objrec_ros.learning.region.boxes import (
    Box,
    bounds,
    filled,
    grown,
    middle,
    overlap,
    resized,
    shrunk,
    widened,
    window,
)
from objrec_ros.learning.region.colours import Palette, to_lab
from objrec_ros.learning.region.cut import Cut, cut_out, sharpen
from objrec_ros.learning.region.faces import Edges, printed_face
from objrec_ros.learning.region.relief import Relief, find_relief
from objrec_ros.learning.region.salience import arm_of, standing_out, trial_cut

_WORKING, _FINE = 560, 170  # pixels a side: of all that is looked at, and of a cut
_DISTINCT = 2.0  # nats: an object of colours that its surroundings lack
_PLAIN = 0.1  # share of pixels on edges


def object_in_box(image: Bytes, box: Box, depth: Floats | None) -> Array:
    """Return the boolean mask of the object in `box`: all of the box, unless something in it stands out."""
    around = grown(box, 0.25, image.shape, at_least=4)
    picture, metres = _working_copy(image, depth, around)
    scale = picture.shape[1] / around[2]
    x, y, w, h = (round(scale * n) for n in (box[0] - around[0], box[1] - around[1], *box[2:]))
    mask = filled(box, image.shape)
    if min(w, h) >= 12 and (found := _tightened(picture, (x, y, w, h), metres)) is not None:
        mask[window(around)] &= resized(found, (around[3], around[2]))
    return mask


def central_object(image: Bytes, depth: Floats | None) -> Array:
    """Return the boolean mask of the object in the middle of `image`."""
    picture, metres = _working_copy(image, depth, (0, 0, image.shape[1], image.shape[0]))
    found = _central(picture, metres) if min(picture.shape[:2]) >= 32 else None
    if found is None or not found.any():
        raise NothingToLearn(
            "Nothing stands out in the middle of the picture. Give a roi round the object, "
            "or show it in the middle against a plain, contrasting backdrop."
        )
    return resized(found, image.shape)


def object_near(image: Bytes, expected: Array, depth: Floats | None) -> Array | None:
    """Return the mask of an object that has turned a little since it had the mask `expected`, or None."""
    around = grown(bounds(expected), 0.4, image.shape, at_least=4)
    picture, metres = _working_copy(image, depth, around)
    was = resized(expected[window(around)], picture.shape)
    if not was.any():
        return None
    box = grown(bounds(was), 0.2, was.shape, at_least=4)
    inward, outward = (cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 3) for part in (was, ~was))
    evidence = np.clip((inward - outward) / (0.04 * np.sqrt(was.sum())), -8, 8).astype(np.float32)
    if relief := None if metres is None else find_relief(metres, box):
        evidence += relief.evidence
    found = _finished(picture, cut_out(picture, box, evidence, _FINE))
    face = printed_face(picture, widened(was, 12), 0.3 * min(box[2:]), least_support=0.6)
    if face is not None and overlap(face, found) > 0.93:
        found = face
    mask = np.zeros(expected.shape, bool)
    mask[window(around)] = resized(found, (around[3], around[2]))
    return mask if overlap(found, was) > 0.7 else None


def _working_copy(image: Bytes, depth: Floats | None, box: Box) -> tuple[Bytes, Floats | None]:
    picture = shrunk(image[window(box)], _WORKING)
    if depth is not None:
        depth = cv2.resize(depth[window(box)], picture.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), depth


def _tightened(picture: Bytes, box: Box, depth: Floats | None) -> Array | None:
    """Return the object in `box`, or None if it fills the box."""
    whole, edges = filled(box, picture.shape), Edges(picture)
    relief = None if depth is None else find_relief(depth, box)
    cut = cut_out(picture, box, relief.evidence if relief else np.zeros(whole.shape, np.float32), _FINE)
    own, rest = edges.share(widened(cut.mask, -3)), edges.share(whole & ~widened(cut.mask, 3))
    share = overlap(cut.mask, whole)
    if whole.all() and not relief:  # nothing shows what the backdrop is like, so all that goes must be bare
        return _finished(picture, cut) if rest < _PLAIN / 5 and 0.02 < share < 0.8 else None
    face = printed_face(picture, whole, 0.3 * min(box[2:]), least_support=0.6)
    mask = (
        face
        if face is not None and _face_wins(picture, face, cut, relief, edges)
        else _finished(picture, cut)
    )
    if not relief and (hull := edges.scattered_print(whole, mask)) is not None:
        mask = hull
    elif not relief and mask is not face:
        # Some blob can be cut out of any poster. It is an object if it leaves only backdrop behind,
        # or is plain amid clutter, or has colours and an outline all its own.
        amid_clutter = own < 0.8 * rest and share > 0.3
        clear = cut.distinctness > _DISTINCT and cut.closure > 0.85 and share > 0.1
        if not (rest < _PLAIN or amid_clutter or clear):
            return None
    return mask if 0.02 < overlap(mask, whole) < 0.9 else None


def _central(picture: Bytes, depth: Floats | None) -> Array | None:
    shape, edges = picture.shape[:2], Edges(picture)
    relief = None if depth is None else find_relief(depth, middle(shape, 0.9))
    evidence = relief.evidence if relief else np.zeros(shape, np.float32)
    box = None
    if not relief or relief.held:
        thing = relief.mask if relief else trial_cut(picture, middle(shape, 1), evidence).mask
        if relief or edges.share(~widened(thing, 8)) < _PLAIN / 2:
            evidence = evidence - np.float32(4) * arm_of(picture, thing)
        box = standing_out(picture, evidence)
    if relief and not box:
        near_middle = filled(middle(shape, 0.7 if relief.held else 1), shape)
        box = grown(bounds(relief.mask & near_middle), 0.1, shape, at_least=4)
    cut = cut_out(picture, box, evidence, _FINE) if box else Cut(np.zeros(shape, bool), 0, 0)
    allowed = widened(relief.mask, 6) if relief else np.ones(shape, bool)
    face = printed_face(picture, allowed, 0.12 * min(shape), least_support=0.75)
    mask = (
        face
        if face is not None and _face_wins(picture, face, cut, relief, edges)
        else _finished(picture, cut)
    )
    hull = None if relief else edges.scattered_print(allowed, mask)
    return mask if hull is None else hull


def _face_wins(picture: Bytes, face: Array, cut: Cut, relief: Relief | None, edges: Edges) -> bool:
    if relief and not relief.held:
        return overlap(face, relief.mask) > 0.85
    beyond = np.count_nonzero(cut.mask & ~widened(face, 1)) / face.sum()
    if edges.share(widened(cut.mask, 12) & ~widened(cut.mask, 4)) > _PLAIN or cut.distinctness < _DISTINCT:
        # In clutter a cut strays; but a large part in the face's own colours is another side of one box.
        return bool(beyond < 0.3 or (beyond < 1.5 and not _same_colours(picture, face, cut.mask)))
    # On a plain backdrop the cut is right, unless it lost a part of the face that has the backdrop's colour.
    return bool(beyond < 0.03 and not 0.9 < overlap(face, cut.mask) < 0.98)


def _same_colours(picture: Bytes, face: Array, around: Array) -> bool:
    lab = to_lab(shrunk(picture, _FINE))
    face, around = resized(face, lab.shape), resized(around, lab.shape)
    outside = widened(around, 15) & ~around & ~face
    return bool(Palette(lab).log_ratio(face, outside)[around & ~face].mean() > 1.5)


def _finished(picture: Bytes, cut: Cut) -> Array:
    if not cut.mask.any():
        return cut.mask
    box = grown(bounds(cut.mask), 0, picture.shape, 12)
    mask = cut.mask.copy()
    mask[window(box)] = sharpen(picture[window(box)], mask[window(box)], 2)
    return mask
