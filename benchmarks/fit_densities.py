#!/usr/bin/env python3
"""Fit the shared foreground and background densities of descriptor distance.

Objects are taught, then photographed before other backgrounds, so that each pair is known to be
true or false. Both densities are taken as Gaussians with one covariance over the pair's distance
and the last neighbour's; their log ratio is then linear, and is fitted directly.
"""

import cv2
import fitting
import numpy as np

from objrec_ros import Recognizer
from objrec_ros.features.descriptors import NORM, describe
from objrec_ros.features.frame import Frame
from objrec_ros.model.keys import FIXED_POINT

SOUGHT, MAX_TILT = 200, 60  # objects, and degrees


def labelled_pairs(examples, backgrounds):
    """Yield, for each composite, rows of (distance, last distance, 1) and whether each pair is true."""
    rng, recognizer = np.random.default_rng(0), Recognizer()
    for i, (_, picture, mask) in enumerate(examples):
        recognizer.learn(str(i), picture, mask=mask)
    database = recognizer.database
    index = database.index
    for i, (_, picture, mask) in enumerate(examples[:SOUGHT]):
        image, homography = fitting.composite(picture, mask, backgrounds[i % len(backgrounds)], rng, MAX_TILT)
        [key] = database.keys_of(str(i))
        homography = homography @ database.view(key).members[0].from_view
        frame = Frame(image, recognizer.workers)
        features = describe(frame.space, frame.blobs)
        rows, distances = index.nearest(features.descriptors, database.alive, 2 * NORM)
        entries, seen = index.entries[rows], features.frames[:, None]
        taught = entries["frame"] / FIXED_POINT
        place = taught[..., :2] @ homography[:2, :2].T + homography[:2, 2]
        vector, size = taught[..., [2, 4]] @ homography[:2, :2].T, np.linalg.norm(seen[..., 2:], axis=2)
        true = entries["slot"] == database.slot_of(key)
        true &= np.linalg.norm(place - seen[..., :2], axis=2) < 2 + 0.3 * size
        true &= np.linalg.norm(vector - seen[..., 2:], axis=2) < 0.4 * size
        terms = np.stack(np.broadcast_arrays(distances, distances[:, -1:], 1.0), 2)
        yield terms[rows >= 0], true[rows >= 0]


def fit_ratio(pairs):
    terms, true = (np.concatenate(column) for column in zip(*pairs))
    farthest = np.quantile(terms[:, 1], 0.75)
    terms[:, 1] = np.minimum(terms[:, 1], farthest)
    weights = fitting.fit_logistic(terms, true, offset=np.log(true.mean() / (1 - true.mean())))
    print(f"{len(true)} pairs, {true.sum()} true")
    return dict(zip(("distance", "background", "constant"), weights), farthest=farthest)


def main():
    data = fitting.parser(__doc__).parse_args().data
    backgrounds = [cv2.imread(str(path)) for path in sorted(data.glob("milieu/*.jpg"))]
    posters = [cv2.imread(str(path)) for path in sorted(data.glob("distractors/*.jpg"))]
    textured = [("", poster, np.full(poster.shape[:2], 255, np.uint8)) for poster in posters]
    fitting.save_numbers("densities", {"keypoints": fit_ratio(labelled_pairs(textured, backgrounds))})


if __name__ == "__main__":
    main()
