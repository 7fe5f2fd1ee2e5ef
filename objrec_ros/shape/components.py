"""Move and resize examples that are tied together, as one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput
from objrec_ros.geometry.transforms import rigid
from objrec_ros.model.keyframe import Surfaces
from objrec_ros.model.keyframe_pose import Anchor, SizeFrom
from objrec_ros.shape.registration import Tie


def joined(surfaces: Surfaces, key: int, tie: Tie, *, overrule: bool) -> Surfaces:
    """Merge example `key`'s island with the tie's: the older gives the frame, the better source the size.

    With `overrule`, any size that the example brings is the better.
    """
    ours, theirs = surfaces[key].anchor.island, tie.anchor.island
    anchors = {each: surface.anchor for each, surface in surfaces.items()}
    own, tied = anchors[key], tie.anchor
    if tie.not_flat is not None:  # and with it, those that borrow the same camera
        camera = anchors[tie.not_flat].pose
        for each, anchor in anchors.items():
            if anchor.island == theirs and np.array_equal(anchor.pose, camera):
                anchors[each] = replace(anchor, solid=True, drift=tied.drift)

    def change(island: int, edit: Callable[[Anchor], Anchor]) -> None:
        anchors.update({each: edit(anchor) for each, anchor in anchors.items() if anchor.island == island})

    def is_measured(island: int) -> bool:  # lengths that a sensor or an arm gave are never stretched
        return any(
            a.island == island and (a.fixture is not None or a.size_from > SizeFrom.WIDTH)
            for a in anchors.values()
        )

    if (own.size_from > tied.size_from or (overrule and own.size_from)) and not is_measured(theirs):
        change(theirs, lambda anchor: _resized(anchor, tie.scale, own))
        tied = _resized(tied, tie.scale, own)
    elif not is_measured(ours):
        change(ours, lambda anchor: _resized(anchor, 1 / tie.scale, tied))
    elif not own.size_from:  # a lone pose, which now learns its distance
        anchors[key] = replace(
            own.at_distance(tied.middle[2]), size_from=tied.size_from, size_error=tied.size_error
        )
    own = anchors[key]

    if ours > theirs and own.fixture is None and surfaces[key].relief is None:
        anchors[key] = replace(tied, size_from=own.size_from, size_error=own.size_error)
    else:
        moving, staying = (own, tied) if ours > theirs else (tied, own)
        turn, shift = (
            math.hypot(own.turn_error, tied.turn_error),
            math.hypot(own.shift_error, tied.shift_error),
        )
        change(
            moving.island,
            lambda anchor: replace(
                anchor.reframed(moving.to_object @ staying.pose),
                island=staying.island,
                turn_error=math.hypot(anchor.turn_error, turn),
                shift_error=math.hypot(anchor.shift_error, shift),
            ),
        )
    return _with_anchors(surfaces, anchors)


def with_origin(surfaces: Surfaces, origin: Floats) -> Surfaces:
    """Move the object's frame to `origin`, a pose in the present frame."""
    framed = min(surface.anchor.island for surface in surfaces.values())
    anchors = {key: surface.anchor for key, surface in surfaces.items()}
    if origin[:3, 3].any() and not any(
        a.size_from or a.fixture is not None for a in anchors.values() if a.island == framed
    ):
        raise BadInput(
            "The object has no size, so its origin cannot be moved by metres. Give it a width first."
        )
    # If every example that knew the old frame is gone, the oldest island's own takes its place.
    moved = {key: replace(a.reframed(origin), island=0) for key, a in anchors.items() if a.island == framed}
    return _with_anchors(surfaces, anchors | moved)


def with_width(surfaces: Surfaces, width: float) -> Surfaces:
    """Resize the object so that its oldest example is `width` metres wide."""
    oldest = next(iter(surfaces.values()))
    anchors = {key: surface.anchor for key, surface in surfaces.items()}
    tied = {key: anchor for key, anchor in anchors.items() if anchor.island == oldest.anchor.island}
    if (source := max(anchor.size_from for anchor in tied.values())) > SizeFrom.WIDTH:
        raise BadInput(
            f"The object's size was measured from {source.name.lower()}, which makes it {oldest.width:.3f} m "
            "wide. To overrule that, forget it and teach it with a width alone."
        )
    ruler = replace(
        oldest.anchor, size_from=SizeFrom.WIDTH, size_error=max(oldest.anchor.size_error, oldest.width_error)
    )
    # It grows about its origin, unless a given pose holds a camera in its place.
    fixed = next((a.to_object[:3, 3] for a in tied.values() if a.fixture is not None), np.zeros(3))
    there, back = rigid(np.eye(3), fixed), rigid(np.eye(3), -fixed)
    grown = {
        key: _resized(a.reframed(there), width / oldest.width, ruler).reframed(back)
        for key, a in tied.items()
    }
    return _with_anchors(surfaces, anchors | grown)


def _resized(anchor: Anchor, factor: float, source: Anchor) -> Anchor:
    """Return `anchor` grown by `factor`, on the authority of `source`."""
    return replace(anchor.scaled(factor), size_from=source.size_from, size_error=source.size_error)


def _with_anchors(surfaces: Surfaces, anchors: dict[int, Anchor]) -> Surfaces:
    """Return the surfaces at new anchors. Those that stay put remain the same objects."""
    return {
        key: s if anchors[key] is s.anchor else replace(s, anchor=anchors[key]) for key, s in surfaces.items()
    }
