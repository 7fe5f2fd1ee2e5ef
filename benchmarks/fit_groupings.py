#!/usr/bin/env python3
"""Fit the milieu statistics of the image graph: the projection of its nodes, and their vocabulary.

Textureless objects are photographed before other backgrounds. What differs between two sightings of a
node, such as the backdrop and the light, is whitened away; what differs between the milieu's nodes
of every type is kept.
"""

import cv2
import fitting
import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.features.descriptors import project
from objrec_ros.features.frame import Frame
from objrec_ros.features.groupings import measure_nodes
from objrec_ros.learning.arguments import make_example
from objrec_ros.model.canvas import draw_canvas, own_coordinates
from objrec_ros.model.keys import GRAPH_RESOLUTIONS, own_nodes
from objrec_ros.workers import CALLER


def sightings(picture, mask, background, rng):
    """The measures of a composite's nodes, and their differences from the taught nodes at the same places."""
    image, homography = fitting.composite(picture, mask, background, rng, max_tilt=30, size=200)
    frame = Frame(np.uint8(np.clip(image * rng.lognormal(0, 0.07, 3), 0, 255)), CALLER)
    nodes = np.concatenate([frame.nodes(level) for level in (1, 2, 3)])
    frames, seen = measure_nodes(nodes, frame.space, frame.picture)
    example = make_example(picture, mask=mask)
    to_view, differences = own_coordinates(example), []
    for resolution in GRAPH_RESOLUTIONS:
        own, small, small_to_view = own_nodes(draw_canvas(example, to_view), resolution, CALLER)
        places, taught = measure_nodes(own, small.space, small.picture)
        warp = (homography @ np.linalg.inv(to_view) @ small_to_view)[:2]
        expected = np.c_[places[:, :2] @ warp[:, :2].T + warp[:, 2], places[:, 2:] @ warp[:, :2].T]
        gap, twin = cKDTree(np.c_[frames, 100 * nodes["type"]]).query(np.c_[expected, 100 * own["type"]])
        again = gap < 1 + 0.25 * np.hypot(*expected[:, 2:].T)
        differences.append(taught[again] - seen[twin[again]])
    return seen[rng.random(len(seen)) < 0.2], np.concatenate(differences)


def main():
    data = fitting.parser(__doc__).parse_args().data
    rng, backgrounds = (
        np.random.default_rng(0),
        [cv2.imread(str(p)) for p in sorted(data.glob("milieu/*.jpg"))],
    )
    examples = fitting.plain_examples(data)
    found = [
        sightings(*example[1:], backgrounds[i % len(backgrounds)], rng) for i, example in enumerate(examples)
    ]
    measures, differences = (np.concatenate(column) for column in zip(*found))
    fit = fitting.fit_projection(measures, differences)
    fitting.save_tables("groupings", **fit, **fitting.fit_vocabulary(project(measures, fit), words=64))
    print(f"{len(measures)} nodes, {len(differences)} seen twice")


if __name__ == "__main__":
    main()
