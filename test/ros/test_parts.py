"""The node's bookkeeping, without DDS: frame names, pairing by stamp, and CameraInfo."""

import re
import threading
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
from cv_bridge import CvBridge
from hypothesis import given
from hypothesis import strategies as st
from sensor_msgs.msg import Image

import scenes
from harness import image_message, info_message
from objrec_ros.frames.decoding import camera_from_info
from objrec_ros.frames.encodings import decode_image
from objrec_ros.frames.synchronizer import Pairing, seconds
from objrec_ros.geometry.camera import Camera
from objrec_ros.node.findings import best_of_each
from objrec_ros.node.frame_names import CopyNumbers, frame_of
from objrec_ros.node.messages import pose_message

Copy = namedtuple("Copy", "name id probability")
AWKWARD = ["cup", "/cup", "my cup", "my_cup", "my  cup", "../cup", "camera", "map", "base_link", "?", "茶"]


def stamped(stamp):
    message = Image()
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(stamp * 1e9), 10**9)
    return message


def seen(*ids, name="cup"):
    return [SimpleNamespace(name=name, id=each) for each in ids]


def paired(depths=(), images=()):
    pairing = Pairing()
    pairing.expect_depth(True)
    for stamp in depths:
        pairing.add_depth(stamped(stamp))
    for stamp in images:
        pairing.add_image(stamped(stamp))
    return pairing


def stamps(pair):
    return pytest.approx((seconds(pair.image), pair.depth and seconds(pair.depth)))


@given(st.sets(st.text(min_size=1)))
def test_any_names_get_distinct_valid_frames(names):
    names = names | set(AWKWARD)
    frames = {frame_of(name, "", {"camera"}) for name in names}
    assert len(frames) == len(names)
    assert all(re.fullmatch(r"[\w-]+", frame) for frame in frames)
    assert {"cup", "my_cup", "茶"} <= frames and not frames & {"camera", "map", "base_link"}


def test_thirty_copies_are_numbered_round_an_object_that_has_such_a_name():
    assert CopyNumbers().assign(seen(*range(30)), (), {"cup", "cup_2"}) == [1, *range(3, 32)]


def test_a_hidden_copy_keeps_its_number_and_a_lost_one_frees_it():
    copies = CopyNumbers()
    assert copies.assign(seen(5, 6), (5, 6), ()) == [1, 2]
    assert copies.assign(seen(6), (5, 6), ()) == [2]
    assert copies.assign(seen(7, 6), (5, 6, 7), ()) == [3, 2]
    assert copies.assign(seen(6, 5), (5, 6), ()) == [2, 1]
    assert copies.assign(seen(6, 5, 8), (5, 6, 8), ()) == [2, 1, 3]


def test_objects_that_are_all_found_anew_start_again_at_the_plain_name():
    copies = CopyNumbers()
    assert copies.assign(seen(7, 8), (7, 8), ()) == copies.assign(seen(5, 6), (5, 6, 7, 8), ()) == [1, 2]
    assert copies.assign(seen(1), (1,), ()) == copies.assign(seen(2), (1, 2), ()) == [1]


def test_a_copy_that_is_reported_gives_way_only_to_a_clearly_better_one():
    def kept(*probabilities):
        found = [Copy("cup", *each) for each in enumerate(probabilities)]
        return [each.id for each in best_of_each(found, 1, reported={1})]

    assert (kept(0.999, 0.99), kept(0.999, 0.9)) == ([1], [0])


def test_an_image_gets_the_depth_nearest_in_time():
    assert stamps(paired([1.0, 1.033, 1.066], [1.04]).take(0, 0)) == (1.04, 1.033)
    assert stamps(paired([1.0, 1.066], [1.095]).take(0, 0)) == (1.095, 1.066)  # 15 Hz, not triggered together


def test_an_image_waits_for_its_own_depth_and_not_for_the_one_before():
    pairing = paired([1.0, 1.033], [1.066])
    threading.Timer(0.05, pairing.add_depth, [stamped(1.066)]).start()
    assert stamps(pairing.take(0, 0, patience=30)) == (1.066, 1.066)


def test_depth_that_lags_by_frames_still_pairs():
    assert stamps(paired([1.0], [1.0, 1.033, 1.066]).take(0, 0)) == (1.0, 1.0)


def test_an_image_goes_without_stale_depth_unless_its_caller_is_patient():
    pairing = paired([0.5], [1.0])
    pair = pairing.take(0, 0, patience=0.01)
    assert (pair.depth, pair.depth_offset) == (None, pytest.approx(-0.5))
    pairing.add_image(stamped(1.1))
    assert stamps(pairing.take(pair.number, 0)) == (1.1, None)
    threading.Timer(0.05, pairing.add_depth, [stamped(1.1)]).start()
    assert stamps(pairing.take(pair.number, 0, patience=30)) == (1.1, 1.1)


def test_a_looping_bag_leaves_no_depth_from_the_pass_before():
    pairing = paired([109.9, 110.0], [110.0, 100.0])
    pair = pairing.take(0, 0, patience=0)
    assert (seconds(pair.image), pair.depth_offset) == (100.0, None)


def test_camera_info_is_cropped_then_binned():
    info = info_message(Camera([[1000, 0, 640], [0, 1000, 480], [0, 0, 1]], (1280, 960)))
    assert camera_from_info(info, False, (1, 1)).size == (1280, 960)
    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 200, 100, 800, 600
    expected = Camera([[500, 0, 220], [0, 500, 190], [0, 0, 1]], (400, 300))
    assert camera_from_info(info, False, (1, 1)) == camera_from_info(info, True, (1, 1)) == expected


def test_a_quarter_turn_about_z_is_the_quaternion_of_the_convention():
    q = pose_message(np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]])).orientation
    assert np.sign(q.w) * np.array([q.x, q.y, q.z, q.w]) == pytest.approx([0, 0, 0.7071, 0.7071], abs=1e-4)


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8"])
def test_the_decoder_agrees_with_cv_bridge(encoding):
    message = image_message(scenes.textured(1, (64, 48)))
    message.encoding = encoding
    assert np.array_equal(decode_image(message), CvBridge().imgmsg_to_cv2(message, "bgr8"))
