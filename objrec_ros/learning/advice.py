"""What the user should know about an example that was accepted, in plain words."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.errors import BadInput
from objrec_ros.geometry.polygons import intersection_over_union
from objrec_ros.learning.clustering import ONE_OBJECT, frame_of
from objrec_ros.model.example import Example
from objrec_ros.model.portrait import draw_portrait, portrait_frame
from objrec_ros.search.search import search
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.segmentation.boxes import bounds, shrunk
from objrec_ros.workers import Workers

_SMALL = 56  # pixels: the side of a square of the region's area
_DOUBTFUL = 0.7  # certainty: a cut that overlaps the true one less is likely to hold backdrop
_WIDEST = 5.0  # metres
_JUDGED_SIDE = 256  # pixels: about the size at which a view is described, so finer blur does no harm
_GLANCE = (
    48.0  # pixels per unit: look-alikes are alike from afar too, and a small picture is searched quickly
)
_ANY_CLAIM, _SAME_PLACE = -4.0, 0.5  # log odds, and intersection over union
_SAME_PICTURE = 20  # grey levels by which saving a picture again may change a pixel of its portrait
_BLURRED = 2.0  # pixels: standard deviation of the blur


class Lesson(NamedTuple):
    """What one more example came to."""

    novel: bool  # it showed something that the others do not
    unlike: bool  # there are others, and it matches none of them
    ordinary: bool  # even its own picture is no sure sight of it
    advice: list[str]  # on its size and frame


def advise(name: str, example: Example, lesson: Lesson, look_alike: str | None, has_size: bool) -> list[str]:
    """Return a sentence or two on each weakness of `example`.

    Args:
        name: The object that it is an example of.
        example: The example.
        lesson: What came of it.
        look_alike: The other object that it would be reported as, if any.
        has_size: Whether the object's size in metres is known, with this example.
    """
    advice = []
    if (blur := blur_of(example)) > _BLURRED:
        advice.append(
            f"The picture is blurred, over about {2 * blur:.0f} pixels. "
            "Hold the object still, add light or check the focus, and teach it again."
        )
    if cv2.countNonZero(example.mask) < _SMALL**2:
        _, _, w, h = bounds(example.mask)
        advice.append(f"The object is small, {w}x{h} pixels. Teach it from closer, at 100 pixels or more.")
    if example.certainty < _DOUBTFUL:
        advice.append(
            "It is not clear where the object ends, so check its outline. If that is wrong, teach it again "
            "with a roi a little larger than the object, with a mask, or before a plain backdrop."
        )
    if lesson.ordinary:
        advice.append(
            "This has so little shape, print and colour that ordinary rooms are full of its like, so it will "
            "seldom be reported as sure. Teach a more telling side, add a label, or use depth."
        )
    if look_alike is not None:
        advice.append(
            f"This is easily confused with {look_alike!r}. Teach a side on which the two differ, "
            "or use one name if they are the same thing."
        )
    if lesson.unlike:
        advice.append(
            f"This is unlike the other examples of {name!r}. That is fine for another side of it; "
            "if it is another object, forget this example."
        )
    if example.width is not None and example.width > _WIDEST:
        advice.append(
            f"A width of {example.width:g} metres looks like millimetres or centimetres. "
            f"If {example.width:g} mm was meant, edit the width to {example.width / 1000:g}."
        )
    if not has_size:
        advice.append(
            "The object has no metric size yet, so it gets a position only where the scene has depth. "
            "Give its width in metres, or teach it with depth and a calibrated camera."
        )
    return advice


def blur_of(example: Example) -> float:
    """Return the blur of the region's strongest edges, in the direction in which it is worst.

    An edge blurred by s has a slope in proportion to 1 / s, so blurring it by a known amount more tells s.
    """
    pixels = shrunk(example.pixels, _JUDGED_SIDE)
    grey = (pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)).astype(np.float32)
    near = cv2.dilate(shrunk(example.mask, _JUDGED_SIDE), np.ones((5, 5), np.uint8)) > 0
    fine, coarse = 1.0, 2.5
    blurs = []
    for dx, dy in ((1, 0), (0, 1)):
        slopes = [
            np.abs(cv2.Sobel(cv2.GaussianBlur(grey, (0, 0), s), -1, dx, dy))[near] for s in (fine, coarse)
        ]
        sharp, soft = (float(np.partition(slope, -len(slope) // 200)[-len(slope) // 200]) for slope in slopes)
        if sharp > 8:  # else no edge runs this way
            ratio = max((sharp / max(soft, 1e-3)) ** 2, 1.05)
            blurs.append(math.sqrt(max((coarse**2 - ratio * fine**2) / (ratio - 1), 0)))
    return max(blurs, default=0.0)


def look_alike_of(name: str, example: Example, database: ViewDatabase, workers: Workers) -> str | None:
    """Return the other object that this one would be reported as, if any.

    Raises BadInput if that was taught from the same picture: each would halve the other's probability.
    """
    if set(database.names) <= {name}:
        return None
    frame, own = frame_of(example, workers, _GLANCE), draw_portrait(example, portrait_frame(example))
    for match in search(frame, database, floor=_ANY_CLAIM, effort=ONE_OBJECT):
        if match.name != name and intersection_over_union(match.outline, example.outline()) > _SAME_PLACE:
            if any(
                cv2.absdiff(own, other).max() < _SAME_PICTURE
                for other in database.view(match.view).portraits["picture"]
            ):
                raise BadInput(
                    f"This picture is already taught as {match.name!r}. Use that name, rename that object, "
                    "or forget it first."
                )
            if match.log_odds > 0:
                return match.name
    return None
