"""Size, shape and the object's frame, through the public calls."""

import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
import solids

import scenes
from objrec_ros import Camera, Recognizer
from objrec_ros.errors import BadInput
from objrec_ros.geometry.transforms import difference, inverse, moved, rigid
from scenes import CAMERA

POSTER, WIDTH = scenes.textured(1), 0.2
THERE = scenes.pose((0.05, -0.02, 0.5), (20, -25, 30))
GRASP = scenes.pose((0.03, 0.01, -0.02), (10, 80, 0))


def poster_at(pose, width=WIDTH, picture=POSTER):
    """Return the photograph and the mask."""
    homography = scenes.projection(picture, width, pose)
    image = scenes.photograph(scenes.paste(scenes.backdrop(), picture, homography))
    return image, np.uint8(scenes.footprint(picture, homography) > 0.5)


def found(recognizer, image, **given):
    (detection,) = recognizer.recognize(image, camera=CAMERA, **given)
    return detection


def assert_at(detection, truth, millimetres=2.0, degrees=1.0):
    metres, turned = scenes.pose_error(detection.pose, truth)
    assert 1000 * metres < millimetres and turned < degrees and detection.has_orientation
    assert covers(detection, truth)


def covers(detection, truth):
    error = difference(truth, detection.pose)
    return error @ np.linalg.solve(detection.covariance, error) < 22.5  # 99.9 %


def teach_box(recognizer, pose, *given, frame=None, **more):
    image, mask, depth = solids.render(pose)
    known = {"depth": depth, "pose": pose if frame is None else pose @ frame}
    return recognizer.learn(
        "box", image, mask=mask, camera=CAMERA, **{key: known[key] for key in given}, **more
    )


def box_found(recognizer, pose):
    return found(recognizer, solids.render(pose, seed=1)[0])


@pytest.fixture
def recognizer():
    with Recognizer() as empty:
        yield empty


def test_a_width_gives_the_pose_and_the_box(recognizer):
    recognizer.learn("poster", POSTER, width=WIDTH)
    detection = found(recognizer, poster_at(THERE)[0])
    assert_at(detection, THERE)
    assert detection.box_center == pytest.approx((0, 0, 0), abs=1e-6)
    assert (
        detection.box_size
        == recognizer.objects["poster"].box_size
        == pytest.approx((0.2, 0.15, 0), abs=0.001)
    )


def test_no_size_is_invented_but_depth_in_the_scene_gives_one(recognizer):
    recognizer.learn("poster", POSTER)
    image = poster_at(THERE)[0]
    without = found(recognizer, image)
    assert without.pose is None and not without.has_position and not any(without.box_size)
    sensed = found(recognizer, image, depth=scenes.plane_depth(THERE))
    assert_at(sensed, THERE)
    assert sensed.box_size == pytest.approx((0.2, 0.15, 0), abs=0.002)


def test_depth_tells_a_large_picture_from_the_object(recognizer):
    recognizer.learn("poster", POSTER, width=WIDTH)
    far = scenes.pose((0, 0, 1.5), (0, 15, 0))
    image = poster_at(far, width=3 * WIDTH)[0]
    assert found(recognizer, image).probability > 0.99
    assert recognizer.recognize(image, camera=CAMERA, depth=scenes.plane_depth(far)) == []
    assert found(recognizer, image, depth=scenes.plane_depth(far) / 3).probability > 0.99


@pytest.mark.parametrize("camera", [CAMERA, None])
@pytest.mark.parametrize("change", ["drop", "replace"])
def test_the_frame_outlasts_the_example_that_set_it(recognizer, change, camera):
    first = recognizer.learn("poster", POSTER, width=WIDTH).example_id
    image, mask = poster_at(scenes.pose((-0.04, 0.03, 0.4), (-15, 25, 100)))
    recognizer.learn("poster", image, mask=mask, camera=camera, replace=change == "replace")
    if change == "drop":
        recognizer.forget("poster", first)
    assert recognizer.objects["poster"].example_ids == [first + 1]
    assert_at(found(recognizer, poster_at(THERE)[0]), THERE)


def test_replace_refuses_a_picture_that_would_lose_the_frame(recognizer):
    recognizer.learn("poster", POSTER, width=WIDTH)
    before = dict(recognizer.objects)
    with pytest.raises(BadInput, match="cannot be tied"):
        recognizer.learn("poster", scenes.textured(2), width=WIDTH, replace=True)
    assert recognizer.objects == before


@pytest.mark.parametrize("how", ["example", "edit", "replace"])
def test_a_size_may_come_later(recognizer, how):
    turn = rigid(GRASP[:3, :3], np.zeros(3))
    recognizer.learn("poster", POSTER, width=0.5 if how == "replace" else None)
    recognizer.edit("poster", origin=turn)
    if how == "edit":
        recognizer.edit("poster", width=WIDTH)
    else:
        image, mask = poster_at(scenes.pose((0, 0, 0.33)))
        recognizer.learn("poster", image, mask=mask, width=WIDTH, replace=how == "replace")
    assert_at(found(recognizer, poster_at(THERE)[0]), THERE @ turn, millimetres=4)


def test_edit_moves_the_frame_and_the_box_with_it(recognizer):
    recognizer.learn("poster", POSTER, width=WIDTH)
    recognizer.edit("poster", origin=GRASP)
    detection = found(recognizer, poster_at(THERE)[0])
    assert_at(detection, THERE @ GRASP)
    assert detection.box_center == pytest.approx(inverse(GRASP)[:3, 3], abs=1e-4)


def test_edits_that_would_be_guesses_are_refused(recognizer):
    recognizer.learn("poster", POSTER)
    with pytest.raises(BadInput, match="no size"):
        recognizer.edit("poster", origin=GRASP)
    teach_box(recognizer, solids.turned(), "depth")
    with pytest.raises(BadInput, match="measured from depth"):
        recognizer.edit("box", width=0.3)


def test_depth_overrules_a_width_and_says_so(recognizer):
    advice = teach_box(recognizer, solids.turned(), "depth", width=0.3).advice
    assert any("contradicts depth" in line and "0.16" in line for line in advice)
    assert_at(box_found(recognizer, solids.turned(10, 5)), solids.turned(10, 5))


def test_later_depth_corrects_an_earlier_width(recognizer):
    teach_box(recognizer, solids.turned(), width=0.32)
    advice = teach_box(recognizer, solids.turned(0, 0, 20), "depth").advice
    assert any("0.50 times" in line for line in advice)
    recognizer.forget("box", 2)
    assert_at(box_found(recognizer, solids.turned(15, 10)), solids.turned(15, 10), millimetres=4)


def test_holes_and_mixed_pixels_do_not_spoil_the_taught_shape(recognizer):
    image, mask, depth = solids.render(solids.turned())
    chance = np.random.default_rng(0).random(mask.shape)
    depth = np.select([chance < 0.3, chance < 0.4], [0, 2.0], cv2.blur(depth, (5, 5)))
    depth[230:251, 310:331] = 0
    recognizer.learn("box", image, mask=mask, camera=CAMERA, depth=depth)
    assert recognizer.objects["box"].box_size == pytest.approx((0.16, 0.12, 0), abs=0.004)
    assert_at(box_found(recognizer, solids.turned(15, 10)), solids.turned(15, 10))


def test_poses_alone_give_a_solid_its_size_and_a_pose_between_the_views(recognizer):
    teach_box(recognizer, solids.turned(10, 20), "pose", frame=GRASP)
    assert box_found(recognizer, solids.turned(12, 20)).pose is None
    for degrees in (30, 50, 70):
        teach_box(recognizer, solids.turned(degrees, 20), "pose", frame=GRASP)
    for truth in (solids.turned(20, 26, 40), solids.turned(61, 14, -10, (0.08, 0.03, 0.55))):
        assert_at(box_found(recognizer, truth), truth @ GRASP, degrees=0.6)
    recognizer.edit("box", origin=inverse(GRASP))
    assert recognizer.objects["box"].box_size == pytest.approx(solids.SIZE, abs=0.015)


@pytest.mark.parametrize("frame", [np.eye(4), GRASP], ids=["old", "new"])
def test_after_an_edit_a_pose_may_be_of_either_frame(recognizer, frame):
    teach_box(recognizer, solids.turned(20), "pose", "depth")
    recognizer.edit("box", origin=GRASP)
    teach_box(recognizer, solids.turned(30), "pose", "depth", frame=frame, replace=True)
    assert_at(box_found(recognizer, solids.turned(35)), solids.turned(35) @ GRASP)


def test_a_first_pose_does_not_move_a_frame_that_is_set(recognizer):
    teach_box(recognizer, solids.turned(), "depth")
    advice = teach_box(recognizer, solids.turned(20), "pose", "depth", frame=GRASP).advice
    assert any("keeps the frame" in line for line in advice)
    teach_box(recognizer, solids.turned(180), "pose", "depth", frame=GRASP)
    assert_at(box_found(recognizer, solids.turned(170)), solids.turned(170))


def test_a_pose_that_disagrees_gets_advice(recognizer):
    for degrees in (0, 20):
        assert not any(
            "pose" in line for line in teach_box(recognizer, solids.turned(degrees), "pose", "depth").advice
        )
    wrong = teach_box(recognizer, solids.turned(40), "pose", frame=rigid(np.eye(3), [0, 0.4, 0]))
    assert any("puts the object elsewhere" in line for line in wrong.advice)


def test_poses_that_are_a_little_off_widen_the_covariance():
    spreads = []
    for error in (0.0, 0.04):
        with Recognizer() as recognizer:
            for i, degrees in enumerate(range(15, 60, 10)):
                frame = moved(np.eye(4), (-1) ** i * error * np.array([0, 0, 0, 1, 1, 1]))
                teach_box(recognizer, solids.turned(degrees, 15), "pose", "depth", frame=frame)
            detection = box_found(recognizer, solids.turned(30, 18))
        assert covers(detection, solids.turned(30, 18))
        spreads.append(np.sqrt(detection.covariance[3:, 3:].trace()))
    assert spreads[1] > 4 * spreads[0]


def test_views_with_depth_are_tied_round_a_corner(recognizer):
    for degrees in (0, 30, 60, 90):
        teach_box(recognizer, solids.turned(degrees), "depth")
    for degrees in (15, 45, 75, 100):
        assert_at(box_found(recognizer, solids.turned(degrees, 8)), solids.turned(degrees, 8))
    assert recognizer.objects["box"].box_size == pytest.approx(solids.SIZE, abs=0.006)


def test_views_without_depth_are_tied_round_a_corner(recognizer):
    teach_box(recognizer, solids.turned(), width=solids.SIZE[0])
    for degrees in (20, 35, 50, 65, 80):
        teach_box(recognizer, solids.turned(degrees))
    for degrees in (28, 58, 85):
        detection, truth = box_found(recognizer, solids.turned(degrees, 5)), solids.turned(degrees, 5)
        metres, turned = scenes.pose_error(detection.pose, truth)
        assert metres < 0.01 and turned < 4 and covers(detection, truth)


def test_an_untied_side_has_no_orientation_until_a_view_bridges_the_gap(recognizer):
    side = solids.turned(95, 5)
    teach_box(recognizer, solids.turned(), "depth")
    assert any("not tied" in line for line in teach_box(recognizer, solids.turned(90), "depth").advice)
    apart = box_found(recognizer, side)
    assert apart.has_position and not apart.has_orientation and covers(apart, side)
    teach_box(recognizer, solids.turned(45), "depth")
    recognizer.forget("box", 3)
    assert_at(box_found(recognizer, side), side)


def test_a_symmetry_widens_the_covariance_about_its_axis_alone(recognizer):
    card = np.vstack([POSTER[:90], POSTER[:90][::-1, ::-1]])
    recognizer.learn("card", card, width=WIDTH)
    facing = scenes.pose((0, 0, 0.45), (0, 0, 30))
    detection = found(recognizer, poster_at(facing, picture=card)[0])
    assert detection.has_orientation and covers(detection, facing)
    assert detection.covariance[5, 5] > 1 and detection.covariance[3, 3] < 0.01


def test_a_restart_and_a_rebuild_give_the_same_pose(tmp_path):
    path, truth = tmp_path / "objects.db", solids.turned(28, 15)
    with Recognizer(path) as recognizer:
        for degrees in (10, 25, 40, 55):
            teach_box(recognizer, solids.turned(degrees, 20), "pose")
        recognizer.forget("box", 1)
        recognizer.edit("box", origin=GRASP)
        before = box_found(recognizer, truth)
    assert_at(before, truth @ GRASP)
    for statement in ("SELECT 1", "UPDATE learned SET version = 'older'"):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(statement)
        with Recognizer(path) as recognizer:
            after = box_found(recognizer, truth)
        assert np.allclose(after.pose, before.pose, rtol=0, atol=1e-6)
        assert np.allclose(after.covariance, before.covariance, rtol=1e-3, atol=1e-12)


def test_further_pictures_narrow_what_a_width_left_open(recognizer):
    first, between = solids.turned(35, 25), solids.turned(53, 25)
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * solids.SIZE + solids.CENTRE
    advice = teach_box(recognizer, first, width=np.ptp(corners @ first[0, :3])).advice
    assert any("not known yet" in line for line in advice)
    rough = box_found(recognizer, between)
    for degrees in (47, 59, 71):
        teach_box(recognizer, solids.turned(degrees, 25))
    frame = inverse(first) @ box_found(recognizer, first).pose
    assert np.allclose(first[:3, :3] @ frame[:3, :3], np.diag([1, -1, -1]), atol=0.01)
    fine = box_found(recognizer, between)
    assert_at(fine, between @ frame, millimetres=4)
    assert covers(rough, between @ frame)
    assert fine.covariance[3:, 3:].trace() < rough.covariance[3:, 3:].trace() / 25


def test_a_solid_is_taught_and_found_through_a_distorting_lens(recognizer):
    lens = Camera(CAMERA.k, scenes.VGA, [-0.3, 0.1, 0, 0, 0])
    sources = np.float32(CAMERA.project(lens.rays(np.indices((480, 640))[::-1].reshape(2, -1).T))).reshape(
        480, 640, 2
    )

    def through_lens(pose):
        return [cv2.remap(layer, sources, None, cv2.INTER_LINEAR) for layer in solids.render(pose)[:2]]

    for degrees in (15, 30, 45):
        pose = solids.turned(degrees, 20, position=(-0.13, 0.07, 0.45))
        recognizer.learn("box", *through_lens(pose), camera=lens, pose=pose)
    truth = solids.turned(5, 10, 20, position=(0.15, -0.08, 0.45))
    (detection,) = recognizer.recognize(through_lens(truth)[0], camera=lens)
    assert_at(detection, truth)


def test_a_region_that_outruns_the_lens_model_is_learned_without_it(recognizer):
    fisheye = Camera([[60, 0, 120], [0, 60, 90], [0, 0, 1]], (240, 180), model="equidistant")
    assert any(
        "corners" in line for line in recognizer.learn("poster", POSTER, width=WIDTH, camera=fisheye).advice
    )
    assert_at(found(recognizer, poster_at(THERE)[0]), THERE)


def test_a_plain_flat_part_gets_its_pose_from_edges(recognizer):
    image, mask = scenes.textureless(3)
    left, top, columns, rows = cv2.boundingRect(mask)
    recognizer.learn("part", image, mask=mask, width=columns / 1000)
    there = scenes.pose((0.03, 0, 0.45), (0, 25, 40))
    scene = scenes.photograph(
        scenes.paste(scenes.backdrop(), image, scenes.projection(image, 0.24, there), mask)
    )
    middle = np.array([left + columns / 2 - 120, 100 - top - rows / 2, 0]) / 1000
    assert_at(found(recognizer, scene), there @ rigid(np.eye(3), middle), millimetres=3, degrees=2)


def test_a_plain_solid_gets_its_shape_from_poses_and_outlines(recognizer):
    for about_y, about_x in [(20, 20), (35, 20), (50, 20), (28, 34), (43, 34)]:
        pose = solids.turned(about_y, about_x)
        recognizer.learn("box", *solids.render(pose, printed=False)[:2], camera=CAMERA, pose=pose)
    truth = solids.turned(42, 26, 15, (0.04, 0, 0.5))
    assert_at(found(recognizer, solids.render(truth, printed=False)[0]), truth, millimetres=6, degrees=2)


def test_poses_a_quarter_turn_apart_carve_the_shape_from_outlines(recognizer):
    for degrees in (0, 90):
        teach_box(recognizer, solids.turned(degrees), "pose")
    assert recognizer.objects["box"].box_size == pytest.approx(solids.SIZE, abs=0.02)
    assert_at(box_found(recognizer, solids.turned(15, 8)), solids.turned(15, 8), millimetres=6, degrees=3)


def test_sides_that_look_the_same_widen_the_covariance(recognizer):
    """The box's front stands in for its back too."""
    front, back = solids.turned(), solids.turned(180)
    image, mask, depth = solids.render(front)
    for seed, pose in enumerate((front, back)):
        recognizer.learn("box", scenes.photograph(image, seed), mask, depth=depth, camera=CAMERA, pose=pose)
    detection = box_found(recognizer, solids.turned(8))
    assert detection.has_orientation
    assert covers(detection, solids.turned(8)) and covers(detection, solids.turned(188))
