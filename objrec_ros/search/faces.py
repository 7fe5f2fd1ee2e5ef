"""Two faces of one box are one instance, also when nothing says how they are joined."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from objrec_ros.model.match import Match

_SAME_CORNER = 0.09  # of a face's longest extent: how far apart two faces may put the corner that they share
_SHARED_SIDE = 0.35  # of that extent: the shortest side that counts
_FORESHORTENED = (
    1.2  # of two faces at a right angle, one is narrowed by √2 or more; copies on a shelf are not
)


def with_faces_joined(matches: list[Match]) -> list[Match]:
    """The matches, best first, with each further face taken into the outline of its instance."""
    instances: list[list[Match]] = []
    for match in matches:
        joined = (faces for faces in instances if match.log_odds > 0 and _adjoins(match, faces))
        if (faces := next(joined, None)) is None:
            instances.append([match])
        else:
            faces.append(match)
    return [faces[0] if len(faces) == 1 else _as_one(faces) for faces in instances]


def _adjoins(match: Match, faces: list[Match]) -> bool:
    if match.name != faces[0].name or any(match.view == face.view for face in faces):
        return False
    return any(
        _share_a_side(match, face) and max(map(_foreshortening, (match, face))) > _FORESHORTENED
        for face in faces
    )


def _share_a_side(a: Match, b: Match) -> bool:
    own, other = (match.outline @ [1, 1j] for match in (a, b))
    extent = abs(own - own[:, None]).max()
    shared = own[abs(own[:, None] - other).min(1) < _SAME_CORNER * extent]
    return bool(abs(shared - shared[:, None]).max(initial=0) > _SHARED_SIDE * extent)


def _foreshortening(match: Match) -> float:
    """The ratio of the two scales at the view's origin."""
    h = match.view_homography / match.view_homography[2, 2]
    larger, smaller = np.linalg.svd(h[:2, :2] - np.outer(h[:2, 2], h[2, :2]), compute_uv=False)
    return float(larger / smaller)


def _as_one(faces: list[Match]) -> Match:
    outline = cv2.convexHull(np.concatenate([face.outline for face in faces], dtype=np.float32))[:, 0]
    return replace(faces[0], outline=outline.astype(float), other_faces=tuple(faces[1:]))
