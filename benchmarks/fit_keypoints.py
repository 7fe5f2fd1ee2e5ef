#!/usr/bin/env python3
"""Fit the projection of keypoint descriptors, and their vocabulary.

The projection whitens the differences between two sightings of one keypoint, and keeps the
directions in which different keypoints then differ most.
"""

import fitting
import numpy as np
from scipy.linalg import eigh
from scipy.spatial import cKDTree

from objrec_ros.features.descriptors import LENGTH, orient_and_pool, to_bytes
from objrec_ros.features.frame import Frame
from objrec_ros.workers import Workers

NOISE = 8.0  # standard deviation of one byte of the difference between two sightings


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
    within = np.cov(differences.T)
    within += 0.2 * np.trace(within) / len(within) * np.eye(len(within))
    projection = np.float32(NOISE * eigh(np.cov(histograms.T), within)[1][:, -LENGTH:])
    centre = histograms.mean(0) @ projection
    vocabulary = fitting.fit_vocabulary(to_bytes(histograms @ projection - centre), 96, 96)
    fitting.save_tables("keypoints", projection=np.ascontiguousarray(projection), centre=centre, **vocabulary)
    print(f"{len(histograms)} keypoints, {len(differences)} seen twice")


if __name__ == "__main__":
    main()
