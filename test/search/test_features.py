"""Keypoints, edges, crops and the networks' layers."""

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

import scenes
from objrec_ros.features.contours import link_contours
from objrec_ros.features.descriptors import describe
from objrec_ros.features.edges import find_edges
from objrec_ros.features.frame import Frame
from objrec_ros.features.network import forward, forward_at, make_layer
from objrec_ros.features.pyramid import build_pyramid, crops_of
from objrec_ros.geometry.homography import affine, transform
from objrec_ros.workers import CALLER

SIZE = (400, 400)
RECTANGLE = np.array([[140, 165], [260, 165], [260, 235], [140, 235]], float)


def moved(degrees, scale):
    return scenes.similarity(np.zeros(SIZE), (200, 200), degrees, scale)


def drawn(polygon):
    """A dark polygon, with edges where its corners say to a fraction of a pixel."""
    large = np.full(np.multiply(SIZE, 4), 200, np.uint8)
    cv2.fillPoly(large, [np.int32(np.rint(4 * polygon + 1.5))], 60)
    return cv2.resize(large, SIZE, interpolation=cv2.INTER_AREA)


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


def test_edges_lie_on_a_rectangles_sides_to_a_fraction_of_a_pixel():
    points, _ = link_contours(find_edges(drawn(transform(moved(25, 1), RECTANGLE))), 6)
    upright = abs(transform(np.linalg.inv(moved(25, 1)), points[:, :2]) - 200)
    assert len(points) > 300
    assert np.median(abs((upright - [60, 35]).max(1))) < 0.25


def test_an_edge_between_colours_of_one_brightness_is_found():
    image = np.where(drawn(RECTANGLE)[..., None] < 130, np.uint8([60, 60, 200]), np.uint8([60, 131, 60]))
    assert np.ptp(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)) <= 1
    assert np.count_nonzero(find_edges(image)["strength"]) > 300


@pytest.mark.parametrize("seed", range(6))
def test_a_crop_is_the_picture_under_its_homography(seed):
    rng, picture = np.random.default_rng(seed), cv2.GaussianBlur(scenes.clutter(seed), (0, 0), 4)
    square = scenes.similarity(
        np.zeros((1, 1)), rng.uniform(0, 480, 2), rng.uniform(0, 360), rng.uniform(10, 90)
    )
    square[2, :2] = rng.normal(0, 0.01, 2)
    (crop,) = crops_of(build_pyramid(picture), square[None], 24)
    to_picture = square @ affine(1 / 12, -23 / 24, -23 / 24)
    truth = cv2.warpPerspective(
        np.dstack([picture, np.full_like(picture[..., 0], 255)]),
        to_picture,
        (24, 24),
        flags=cv2.WARP_INVERSE_MAP,
    )
    assert np.mean(crop[..., 3] == truth[..., 3]) > 0.95
    assert np.mean(cv2.absdiff(crop, truth)[truth[..., 3] == 255]) < 2


@pytest.mark.parametrize(("side", "stride", "dilation"), [(1, 1, 1), (3, 1, 1), (4, 2, 1), (3, 1, 2)])
def test_a_layer_is_a_convolution_everywhere_and_at_chosen_places(side, stride, dilation):
    rng = np.random.default_rng(side)
    maps, weights, bias = (
        np.float32(rng.normal(size=shape)) for shape in ((2, 11, 14, 5), (19, side, side, 5), 19)
    )
    layer = make_layer(weights.reshape(19, -1), bias, (side, stride, dilation, 0), rectified=True)
    squares = sliding_window_view(maps, [dilation * (side - 1) + 1] * 2, (1, 2))[..., ::dilation, ::dilation]
    truth = np.maximum(np.einsum("nyxcij,oijc->nyxo", squares, weights) + bias, 0)
    assert forward([layer], maps)[..., :19] == pytest.approx(truth[:, ::stride, ::stride], abs=1e-4)
    rows, columns = rng.integers(0, 6, (2, 7))
    assert forward_at([layer], maps[1], rows, columns)[:, :19] == pytest.approx(
        truth[1, rows, columns], abs=1e-4
    )
