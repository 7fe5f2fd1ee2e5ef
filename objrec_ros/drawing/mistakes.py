"""A contact sheet of what an evaluation got wrong."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.drawing.detections import canvas, draw_label, draw_line, percent
from objrec_ros.evaluation.scorecard import Outcome
from objrec_ros.frames.files import read_picture
from objrec_ros.model.example import Example

_SIDE = 240  # pixels of a square tile
_ACROSS = 3  # mistakes in a row
_GAP = 8  # pixels between them
_CONTEXT = 1.5  # a tile's side, in the longer sides of its box
_PAPER, _WHITE, _FALSE, _MISSED = (32, 32, 32), (255, 255, 255), (110, 110, 250), (60, 200, 255)


def draw_mistakes(mistakes: Sequence[Outcome], example_of: Callable[[str], Example]) -> Bytes:
    """Draw each mistake, beside the object as it was taught."""
    step_y, step_x = _SIDE + _GAP, 2 * _SIDE + _GAP
    rows, columns = -(-len(mistakes) // _ACROSS), min(len(mistakes), _ACROSS)
    sheet = np.full((rows * step_y, columns * step_x, 3), _PAPER, np.uint8)
    for number, mistake in enumerate(mistakes):
        y, x = np.multiply(divmod(number, _ACROSS), (step_y, step_x))
        sheet[y : y + _SIDE, x : x + 2 * _SIDE] = _pair(mistake, example_of(mistake.name))
    return sheet


def _pair(mistake: Outcome, example: Example) -> Bytes:
    x, y, width, height = cv2.boundingRect(example.mask)
    taught = _tile(example.pixels, np.array([[x, y], [x + width, y + height]], float))[0]
    seen, ((left, top), (right, bottom)) = _tile(read_picture(mistake.file).image, mistake.box)
    verdict, colour = ("missed", _MISSED) if mistake.is_labelled else ("false", _FALSE)
    draw_line(
        seen, np.array([[left, top], [right, top], [right, bottom], [left, bottom]]), colour, closed=True
    )
    draw_label(seen, f"{verdict}, at {percent(mistake.probability)}", np.zeros(2), colour)
    pair = np.hstack([taught, seen])
    draw_label(pair[:, :_SIDE], mistake.name, np.zeros(2), _WHITE)
    draw_label(pair, mistake.file.name, np.array([_SIDE, _SIDE]), _WHITE)
    return pair


def _tile(image: Bytes, box: Floats) -> tuple[Bytes, Floats]:
    """Return a square of the image round a box, and the box in it."""
    zoom = _SIDE / max(_CONTEXT * np.ptp(box, axis=0).max(), 1)
    shift = _SIDE / 2 - zoom * box.mean(axis=0)
    size = np.maximum(np.rint(min(zoom, 1) * np.array(image.shape[1::-1])), 1).astype(int)
    small = canvas(cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA))  # warping would alias
    to_tile = np.c_[np.diag(zoom * np.divide(image.shape[1::-1], size)), shift]
    return cv2.warpAffine(small, to_tile, (_SIDE, _SIDE), borderValue=_PAPER), zoom * box + shift
