#!/usr/bin/env python3
"""Fit the projection of keypoint descriptors, and their vocabulary.

The projection whitens the differences between two sightings of one keypoint, and keeps the
directions in which different keypoints then differ most.
"""

import fitting
import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.features.descriptors import orient_and_pool, project
from objrec_ros.features.frame import Frame
from objrec_ros.workers import Workers


def sightings(picture, rng, workers):
    """All histograms of `picture`, and the differences of those found again in a changed copy."""
    seen, warp = fitting.photographed(picture, rng, max_tilt=45)
    (a, first), (b, second) = (
        orient_and_pool(frame.space, frame.blobs) for frame in (Frame(picture, workers), Frame(seen, workers))
    )
    if min(len(a), len(b)) < 2:
        return first, first[:0]
    axes = a[:, 2:] @ warp[:, :2].T @ [1, 1j]
    gap, near = cKDTree(b[:, :2]).query(a[:, :2] @ warp[:, :2].T + warp[:, 2], 2)
    change = np.log((b[:, 2:] @ [1, 1j])[near] / axes[:, None])
    i, k = np.nonzero((gap < 0.5 + 0.5 * abs(axes[:, None])) & (abs(change) < 0.4))
    return first, first[i] - second[near[i, k]]


def main():
    data = fitting.parser(__doc__).parse_args().data
    rng, workers = np.random.default_rng(0), Workers()
    found = [sightings(picture, rng, workers) for picture in fitting.unlabelled_pictures(data, 600)]
    histograms, differences = (np.concatenate(column) for column in zip(*found, strict=True))
    fit = fitting.fit_projection(histograms, differences)
    fitting.save_tables("keypoints", **fit, **fitting.fit_vocabulary(project(histograms, fit), words=256))
    print(f"{len(histograms)} keypoints, {len(differences)} seen twice")


if __name__ == "__main__":
    main()
