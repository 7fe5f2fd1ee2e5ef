"""Whatever camera, depth, mask and size come, a call gives a sound result or an error that names a cause."""

from contextlib import suppress

import cv2
import numpy as np
import pytest

import scenes
from objrec_ros import Camera, ObjrecError, Recognizer, Tracker, detection

SIZES = [(320, 240), (320, 240), (200, 200), (24, 300), (300, 24), (97, 131), (3, 3)]
WIDTHS = [None, None, 0.12, 0.12, 1e-300, 1e-4, 900, 1e300]
FOLDING = Camera([[300, 0, 320], [0, 300, 240], [0, 0, 1]], scenes.VGA, [-0.05, 0.06, -0.1, 0.01], "fisheye")


def one_of(rng, choices):
    return choices[rng.integers(len(choices))]


def any_camera(rng, size):
    focal = max(size) * one_of(rng, [0.002, 0.1, 0.3, 0.45, 0.8, 0.8, 3, 500])
    centre = np.multiply(size, one_of(rng, [0.5, 0.5, 0.5, 0, 1.5]))
    k = [[focal, 0, centre[0]], [0, focal * one_of(rng, [1, 1, 0.5]), centre[1]], [0, 0, 1]]
    model, count = one_of(rng, [("plumb_bob", 5), ("rational_polynomial", 8), ("equidistant", 4)])
    lens = Camera(k, size, rng.normal(0, one_of(rng, [0, 0.01, 0.1, 3]), count), model)
    return one_of(rng, [lens, lens, lens, lens, Camera.from_fov(rng.uniform(1, 179), size), None])


def any_depth(rng, shape):
    rows = np.indices(shape)[0] / shape[0]
    flat = np.full(shape, one_of(rng, [1e-30, 0.001, 0.5, 0.5, 60]))
    depth = one_of(
        rng, [flat, flat, 0.01 + 9 * rows, rng.uniform(0, 3, shape), np.where(rows < 0.5, 0.3, 30)]
    )
    holes = rng.random(shape) < one_of(rng, [0, 0.5, 0.999, 1])
    metres = np.where(holes, one_of(rng, [np.nan, np.inf, -1, 0, 1e300]), depth)
    return one_of(rng, [None, None, metres, np.uint16(1000 * depth * ~holes)])


def any_region(rng, size):
    ends, blank = np.int32(rng.uniform(0, size, (3, 2))), np.zeros(size[::-1], np.uint8)
    masks = [
        cv2.line(blank.copy(), ends[0].tolist(), ends[1].tolist(), 1, one_of(rng, [1, 3, 40])),
        cv2.circle(blank.copy(), (size[0] // 2, size[1] // 2), max(size) // 3, 1, one_of(rng, [-1, 2, 12])),
        cv2.fillPoly(blank.copy(), [ends], 1),
        rng.random(blank.shape) < one_of(rng, [0.01, 0.5]),
    ]
    return one_of(rng, [{}, {}, {"mask": one_of(rng, masks)}, {"roi": (*ends[0], *ends[1])}, {"roi": "auto"}])


def assert_sound(detections, shape):
    for found in detections:
        assert (
            0 <= found.probability <= 1 and np.isfinite([*found.outline.flat, *found.homography.flat]).all()
        )
        assert found.mask.shape == shape
        if found.has_position:
            rotation = found.pose[:3, :3]
            assert np.isfinite(found.pose).all() and rotation @ rotation.T == pytest.approx(
                np.eye(3), abs=1e-4
            )
            assert np.isfinite(found.covariance).all() and found.covariance.diagonal().min() > 0


@pytest.mark.parametrize("seed", range(40))
def test_no_input_ends_in_a_raw_exception(seed):
    rng = np.random.default_rng(seed)
    size = one_of(rng, SIZES)
    picture, camera, recognizer = scenes.textured(seed, size), any_camera(rng, size), Recognizer(threads=1)
    moved = cv2.warpAffine(picture, scenes.similarity(picture, np.divide(size, 2), 4, 0.9)[:2], size)
    for image in (picture, moved):
        with suppress(ObjrecError):
            recognizer.learn(
                "thing",
                image,
                width=one_of(rng, WIDTHS),
                depth=any_depth(rng, size[::-1]),
                camera=camera,
                pose=one_of(rng, [None] * 6 + [scenes.pose((0, 0, z)) for z in (0.5, 0, -1)]),
                **any_region(rng, size),
            )
    tracker = Tracker(recognizer)
    for stamp, lens in enumerate([camera, camera, any_camera(rng, size)]):
        with suppress(ObjrecError):
            assert_sound(tracker.update(moved, stamp / 30, lens, any_depth(rng, size[::-1])), size[::-1])


def test_an_object_where_the_lens_model_folds_over_loses_its_pose_and_nothing_else_is_lost():
    recognizer, scene = Recognizer(), scenes.clutter(0)
    for seed, (name, centre, scale) in enumerate([("edge", (62, 52), 0.45), ("middle", (320, 240), 0.7)]):
        recognizer.learn(name, picture := scenes.textured(seed), width=0.12)
        scene = scenes.paste(scene, picture, scenes.similarity(picture, centre, scale=scale))
    found = recognizer.recognize(scenes.photograph(scene), FOLDING)
    assert {each.name: each.has_position for each in found} == {"edge": False, "middle": True}


def test_depth_in_tenths_of_a_millimetre_neither_teaches_a_giant_nor_hides_an_object_in_silence(caplog):
    recognizer, picture, pose = Recognizer(), scenes.textured(1), scenes.pose((0, 0, 0.3))
    place = scenes.projection(picture, 0.12, pose)
    image, mask = scenes.paste(scenes.backdrop(), picture, place), scenes.footprint(picture, place) > 0.5
    seen = {"camera": scenes.CAMERA, "depth": np.uint16(10_000 * scenes.plane_depth(pose))}
    with pytest.raises(ObjrecError, match=r"1\.(19|20) m wide.*depth_scale to 0\.0001"):
        recognizer.learn("box", image, mask, width=0.12, **seen)
    assert "depth_scale" in " ".join(recognizer.learn("box", image, mask, dry_run=True, **seen).advice)
    recognizer.learn("box", picture, width=0.12)
    assert recognizer.recognize(image, **seen) == [] and "tenths of a millimetre" in caplog.text


def test_a_failure_with_one_object_costs_the_frame_no_other(monkeypatch, caplog):
    recognizer, scene = Recognizer(), scenes.clutter(0)
    for seed, name in enumerate(["frail", "sound"]):
        recognizer.learn(name, picture := scenes.textured(seed), width=0.12)
        scene = scenes.paste(scene, picture, scenes.similarity(picture, (160 + 320 * seed, 240)))
    locate = detection.locate

    def failing(match, *arguments):
        if match.name == "frail":
            raise np.linalg.LinAlgError("Singular matrix")
        return locate(match, *arguments)

    monkeypatch.setattr(detection, "locate", failing)
    found = recognizer.recognize(scene, scenes.CAMERA)
    assert {each.name: each.has_position for each in found} == {"frail": False, "sound": True}
    assert "'frail'" in caplog.text
