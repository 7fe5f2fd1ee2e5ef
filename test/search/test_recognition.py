"""Textured and textureless objects, as `Recognizer` finds them."""

import cv2
import numpy as np
import pytest

import scenes
from objrec_ros import Recognizer
from objrec_ros.features import frame as frame_module

PART, MASK = scenes.textureless(1)
POSTER = scenes.textured(1)
OBJECTS = {
    "part": (PART, MASK),
    "poster": (POSTER, None),
    "other part": scenes.textureless(2),
    "other poster": (scenes.textured(2), None),
}


def taught(objects=OBJECTS, **options):
    recognizer = Recognizer(**options)
    for name, (image, mask) in objects.items():
        recognizer.learn(name, image, mask)
    return recognizer


@pytest.fixture(scope="module")
def recognizer():
    return taught()


def placed(name, degrees=30, scale=1.0, centre=(300, 250), on=None):
    """A scene with the object, and its true homography."""
    image, mask = OBJECTS[name]
    truth = scenes.similarity(image, centre, degrees, scale)
    return scenes.paste(scenes.clutter(degrees) if on is None else on, image, truth, mask), truth


def found_alone(recognizer, name, scene, truth, pixels=6):
    detections = recognizer.recognize(scenes.photograph(scene))
    assert [each.name for each in detections] == [name]
    assert scenes.corner_error(OBJECTS[name][0], detections[0].homography, truth) < pixels
    return detections[0]


def mixed_scene():
    scene, _ = placed("poster", 70, 0.8, (170, 240))
    return scenes.photograph(placed("part", 200, 1, (460, 260), on=scene)[0])


def results(recognizer, scene, least=0.0):
    detections = recognizer.recognize(scene, min_probability=least)
    return [(each.name, each.log_odds, each.homography.tolist()) for each in detections]


@pytest.mark.parametrize("name", ["part", "poster"])
@pytest.mark.parametrize(
    ("degrees", "scale"), [(0, 1), (47, 0.6), (118, 1.5), (180, 0.8), (263, 1.2), (322, 0.7), (75, 0.33)]
)
def test_an_object_is_found_at_any_rotation_and_size(recognizer, name, degrees, scale):
    found = found_alone(recognizer, name, *placed(name, degrees, scale), pixels=6 if name == "part" else 1)
    assert found.visible_fraction > 0.8


@pytest.mark.parametrize("name", ["part", "poster"])
@pytest.mark.parametrize("degrees", [10, 130, 250])
def test_a_partly_hidden_object_is_found_whole(recognizer, name, degrees):
    scene, truth = placed(name, degrees)
    scene[:, 335:] = scenes.clutter(99)[:, 335:]
    whole = scenes.footprint(OBJECTS[name][0], truth, OBJECTS[name][1])
    found = found_alone(recognizer, name, scene, truth, pixels=15)
    assert found.visible_fraction == pytest.approx(whole[:, :335].sum() / whole.sum(), abs=0.15)


@pytest.mark.parametrize("name", ["part", "poster"])
def test_a_part_outside_the_picture_is_not_a_miss(recognizer, name):
    assert found_alone(recognizer, name, *placed(name, centre=(40, 250)), pixels=15).visible_fraction < 0.95


def test_an_outline_may_flip_its_contrast(recognizer):
    found_alone(recognizer, "part", *placed("part", on=scenes.backdrop(grey=14)))


@pytest.mark.parametrize("name", ["part", "poster"])
@pytest.mark.parametrize("gains", [(0.6, 0.6, 0.6), (1.4, 1.4, 1.4), (0.8, 1, 1.2), (1.2, 1, 0.8)], ids=str)
def test_exposure_and_white_balance_may_change(recognizer, name, gains):
    scene, truth = placed(name)
    found_alone(recognizer, name, scene * np.float32(gains), truth)


@pytest.mark.parametrize("name", ["part", "poster"])
def test_either_camera_may_be_grey(recognizer, name):
    (scene, truth), (image, mask) = placed(name), OBJECTS[name]
    grey = cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY)
    found_alone(recognizer, name, grey, truth)
    three_equal_channels = cv2.cvtColor(scenes.photograph(grey), cv2.COLOR_GRAY2BGR)
    assert [each.name for each in recognizer.recognize(three_equal_channels)] == [name]
    found_alone(taught({name: (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), mask)}), name, scene, truth)


def test_the_mask_is_the_visible_part_and_a_region_keeps_the_callers_pixels(recognizer):
    scene, truth = placed("part", on=scenes.backdrop())
    cv2.rectangle(scene, (330, 0), (420, 480), (40, 170, 200), -1)
    visible = scenes.footprint(PART, truth, MASK) > 0.5
    visible[:, 330:421] = False
    for region in (None, (150, 100, 330, 300)):
        (found,) = recognizer.recognize(scenes.photograph(scene), region=region)
        assert np.sum(found.mask & visible) > 0.87 * np.sum(found.mask | visible)
    assert recognizer.recognize(scenes.photograph(scene), region=(450, 0, 500, 500)) == []


def test_textureless_and_textured_objects_share_a_scene(recognizer):
    assert sorted(each.name for each in recognizer.recognize(mixed_scene())) == ["part", "poster"]


def test_textured_objects_need_no_windows(monkeypatch):
    textured = taught({"poster": (POSTER, None)})
    monkeypatch.setattr(frame_module, "find_windows", lambda *_: pytest.fail("windows were sought"))
    assert [each.name for each in textured.recognize(mixed_scene())] == ["poster"]


@pytest.mark.parametrize(
    ("name", "columns", "rows", "scale"), [("poster", 2, 2, 0.8), ("poster", 6, 5, 0.55), ("part", 4, 3, 0.8)]
)
def test_each_copy_is_found_once(recognizer, name, columns, rows, scale):
    step, (image, mask) = round(290 * scale), OBJECTS[name]
    centres = (np.indices((columns, rows)).reshape(2, -1).T + 0.5) * step
    tiles = [
        scenes.paste(
            scenes.backdrop((step, step)),
            image,
            scenes.similarity(image, (step / 2,) * 2, 37 * n, scale),
            mask,
        )
        for n in range(len(centres))
    ]
    scene = np.hstack([np.vstack(tiles[column * rows : (column + 1) * rows]) for column in range(columns)])
    detections = recognizer.recognize(scenes.photograph(scene))
    assert [each.name for each in detections] == [name] * len(centres)
    found = np.array([(each.center_x, each.center_y) for each in detections])
    assert np.linalg.norm(centres[:, None] - found, axis=2).min(1).max() < 15


def test_a_frame_with_nothing_to_match_gives_nothing(recognizer):
    black = np.zeros((480, 640, 3), np.uint8)
    assert recognizer.recognize(black) == []
    assert recognizer.recognize(cv2.circle(black, (300, 200), 4, (255, 255, 255), -1)) == []
    assert Recognizer().recognize(mixed_scene()) == []


def test_a_mirror_image_and_a_single_line_of_an_object_are_not_the_object(recognizer):
    scene, _ = placed("poster", 0)
    for image in (scene[:, ::-1], np.repeat(scene[250:251], 480, axis=0)):
        assert recognizer.recognize(image, min_probability=0.1, only=["poster"]) == []


def test_clutter_is_not_taken_for_any_of_ten_objects():
    posters = {f"poster {n}": (scenes.textured(n), None) for n in range(7)}
    recognizer = taught(posters | {f"part {n}": scenes.textureless(n) for n in range(3)})
    frames = [scenes.showing(scenes.textured(100 + n), seed=n) for n in range(25)]
    assert sum(len(recognizer.recognize(frame)) for frame in frames) <= 1


def test_results_do_not_depend_on_threads(recognizer):
    scene = mixed_scene()
    assert (
        results(taught(threads=1), scene) == results(taught(threads=3), scene) == results(recognizer, scene)
    )


def test_results_do_not_depend_on_what_was_forgotten(recognizer):
    extra = {"old part": scenes.textureless(3), "old poster": (scenes.textured(3), None)}
    used, scene = taught(extra | OBJECTS), mixed_scene()
    for name in extra:
        used.forget(name)
    assert results(used, scene) == results(recognizer, scene)


def test_what_the_surroundings_resemble_is_not_reported_until_adapting_is_undone():
    recognizer, scene = taught({"part": (PART, MASK)}), scenes.photograph(placed("part")[0])
    (before,) = recognizer.recognize(scene)
    recognizer.adapt([scene])
    assert recognizer.recognize(scene) == []
    recognizer.adapt([])
    assert recognizer.recognize(scene)[0].log_odds == before.log_odds
