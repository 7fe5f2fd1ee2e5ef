"""Keypoints, edge segments and the image graph, on drawn shapes."""

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import scenes
from objrec_ros.features import graph
from objrec_ros.features.descriptors import describe
from objrec_ros.features.frame import Frame
from objrec_ros.features.groupings import graph_of
from objrec_ros.geometry.homography import transform
from objrec_ros.workers import CALLER

SIZE = (400, 400)
RECTANGLE = np.array([[140, 165], [260, 165], [260, 235], [140, 235]], float)
BENT_BAR = np.array([[110, 170], [200, 170], [262, 232], [241, 253], [188, 200], [110, 200]], float)


def moved(degrees, scale):
    return scenes.similarity(np.zeros(SIZE), (200, 200), degrees, scale)


def drawn(polygon):
    """A dark polygon, with edges where its corners say to a fraction of a pixel."""
    large = np.full(np.multiply(SIZE, 4), 200, np.uint8)
    cv2.fillPoly(large, [np.int32(np.rint(4 * polygon + 1.5))], 60)
    return cv2.resize(large, SIZE, interpolation=cv2.INTER_AREA)


def graph_in(image, level=0):
    return graph_of(Frame(image, CALLER).edges, level, 50)


def keypoints(image):
    frame = Frame(image, CALLER)
    return describe(frame.space, frame.blobs)


def as_complex(points):
    return points @ [1, 1j]


@pytest.mark.parametrize("sigma", [2.5, 6, 14])
def test_a_blob_is_found_at_its_place_and_size(sigma):
    y, x = np.indices((160, 160))
    image = np.uint8(40 + 180 * np.exp(-((x - 81.3) ** 2 + (y - 70.6) ** 2) / (2 * sigma**2)))
    blobs = Frame(image, CALLER).blobs
    best = blobs[blobs[:, 3].argmax()]
    assert best[:2] == pytest.approx([81.3, 70.6], abs=0.08 * sigma)
    assert best[2] == pytest.approx(sigma, rel=0.2)


@pytest.mark.parametrize(("degrees", "scale"), [(90, 1), (37, 1), (200, 0.7), (-65, 1.4)])
def test_keypoints_turn_and_scale_with_the_picture_and_keep_their_descriptors(degrees, scale):
    poster = scenes.textured(1)
    truth = scenes.similarity(poster, (200, 200), degrees, scale)
    taught, seen = keypoints(poster), keypoints(scenes.paste(scenes.backdrop(SIZE), poster, truth))
    large = np.hypot(*taught.frames[:, 2:].T) > 2
    before = taught.frames[large]
    after = seen.frames[cdist(taught.descriptors[large], seen.descriptors).argmin(1)]
    right = np.linalg.norm(transform(truth, before[:, :2]) - after[:, :2], axis=1) < 3
    assert right.mean() > 0.4
    change = (as_complex(after[:, 2:]) / as_complex(before[:, 2:]))[right] / as_complex(truth[:2, 0])
    assert np.median(abs(change - 1)) < 0.12


@pytest.mark.parametrize("level", [0, 1, 2])
def test_a_rectangle_is_four_straight_segments_that_meet_at_its_corners(level):
    corners = transform(moved(25, 1), RECTANGLE)
    segments, nodes = graph_in(drawn(corners), level)
    sides = segments[segments["length"] > 10]
    assert len(sides) == 4
    assert abs(sides["bend"]).max() < 0.12
    junctions = nodes[(nodes["type"] == graph.JUNCTION) & (abs(nodes["vector"]) > 20)]
    assert len(junctions) in (3, 4)  # a stub may round one corner off
    assert abs(junctions["place"] - as_complex(corners)[:, None]).min(0).max() < 2.5
    assert junctions["attributes"][:, 0] == pytest.approx(np.pi / 2, abs=0.25)
    assert (abs(junctions["place"] + junctions["vector"] - 200 - 200j) < 50).all()  # they point inwards


def test_a_symmetric_feature_has_a_node_for_each_way_round():
    _, nodes = graph_in(drawn(RECTANGLE))
    for kind in (graph.SEGMENT, graph.PARALLEL_PAIR):
        own = nodes[nodes["type"] == kind]
        gaps = abs(own["place"] - own["place"][:, None]) + abs(own["vector"] + own["vector"][:, None])
        assert len(own) >= 4 and gaps.min(1).max() < 3


def test_a_disc_is_a_few_arcs_of_its_radius():
    turns = np.linspace(0, 2 * np.pi, 200)
    segments, _ = graph_in(drawn(200 + 70 * np.c_[np.cos(turns), np.sin(turns)]))
    assert len(segments) <= 5
    assert 2 * abs(segments["bend"]).sum() == pytest.approx(2 * np.pi, rel=0.1)
    chords = abs(segments["ends"][:, 1] - segments["ends"][:, 0])
    assert chords / (2 * np.sin(abs(segments["bend"]))) == pytest.approx(70, rel=0.1)


@pytest.mark.parametrize("kind", range(len(graph.TYPES)), ids=graph.TYPES)
def test_nodes_move_with_the_shape_and_keep_their_attributes(kind):
    segments, nodes = graph_in(drawn(BENT_BAR))
    nodes = nodes[nodes["type"] == kind]
    assert len(nodes)
    assert ((nodes["parts"] >= 0) & (nodes["parts"] < len(segments))).all()
    kept = []
    for motion in (moved(40, 1.5), moved(155, 0.8), moved(-100, 1.2)):
        _, others = graph_in(drawn(transform(motion, BENT_BAR)))
        others, turn = others[others["type"] == kind], as_complex(motion[:2, 0])
        for node in nodes:
            place, vector = turn * node["place"] + as_complex(motion[:2, 2]), turn * node["vector"]
            there = abs(others["place"] - place) + abs(others["vector"] - vector) < 0.3 * abs(vector) + 2
            kept.append((abs(others["attributes"][there] - node["attributes"]).max(1) < 0.3).any())
    assert np.mean(kept) >= 0.75


def test_an_edge_between_colours_of_one_brightness_is_found():
    image = np.where(drawn(RECTANGLE)[..., None] < 130, np.uint8([60, 60, 200]), np.uint8([60, 131, 60]))
    assert np.ptp(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)) <= 1
    assert len(graph_in(image)[0]) == 4
