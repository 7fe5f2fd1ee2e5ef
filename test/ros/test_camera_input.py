"""Frames, calibration and depth, sent to the running node in all the ways that drivers send them."""

import array

import cv2
import numpy as np
import pytest
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

import scenes
from fixture import CARD_SCENE, EMPTY, POSE, SCENE, at, has_box, names, scene, unposed
from harness import Harness, capture, image_message, info_message, wait_for
from objrec_ros.geometry.camera import Camera

BEST_EFFORT, RELIABLE = ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE
DEPTH = scenes.plane_depth(POSE)
card_is_placed = at(POSE, "card", metres=0.015, degrees=4)


def with_info(fixture, info, image=SCENE):
    def send(header):
        fixture.driver.infos.publish(info)
        fixture.driver.send(image, header=header)

    return send


def encoded(header, name, samples, extension, prefix=b""):
    data = prefix + cv2.imencode(extension, samples)[1].tobytes()
    return CompressedImage(header=header, format=name, data=array.array("B", data))


@pytest.fixture
def publisher(fixture):
    made = []
    yield lambda kind, topic: made.append(fixture.harness.node.create_publisher(kind, topic, 1)) or made[-1]
    for each in made:
        fixture.harness.node.destroy_publisher(each)


def test_the_subscription_follows_a_camera_that_comes_back_with_another_reliability(fixture):
    for reliability in (BEST_EFFORT, RELIABLE, BEST_EFFORT):
        fixture.plug_in(reliability)
        fixture.show(SCENE, at(POSE))
        [output] = fixture.harness.node.get_publishers_info_by_topic("/objrec/detections")
        assert output.qos_profile.reliability == RELIABLE


def test_a_camera_that_restarts_finds_the_same_subscription(fixture):
    [before] = fixture.subscriptions()
    fixture.unplug()
    fixture.says("camera", "Nothing publishes it")
    fixture.plug_in()
    assert [each.endpoint_gid for each in fixture.subscriptions()] == [before.endpoint_gid]


def test_every_five_megapixel_frame_arrives_when_reliable(fixture):
    fixture.set(reliability="reliable")
    fixture.show(SCENE)
    camera = scenes.CAMERA.resized((2592, 1944))
    message = image_message(cv2.resize(SCENE[..., ::-1], camera.size))
    message.encoding = "rgb8"
    fixture.driver.infos.publish(info_message(camera))
    for _ in range(20):
        message.header = fixture.driver.header()
        fixture.driver.images.publish(message)
        result = fixture.result_of(message.header)
    assert at(POSE)(result)
    assert result.detections[0].center_x == pytest.approx(camera.project(POSE[:3, 3])[0, 0], abs=6)


@pytest.mark.parametrize("stamp", [0.0, 12.007])
def test_one_camera_info_serves_all_later_frames_whatever_its_stamp(fixture, stamp):
    fixture.repeat(with_info(fixture, CameraInfo()), unposed())
    wait_for(fixture.driver.infos.get_subscription_count)
    fixture.driver.infos.publish(info_message(scenes.CAMERA, fixture.driver.header(stamp)))
    fixture.show(SCENE, at(POSE), camera=None)
    assert all(at(POSE)(fixture.show(SCENE, camera=None)) for _ in range(10))


@pytest.mark.parametrize("k", [0.0, np.nan])
def test_an_uncalibrated_camera_gives_outlines_only_until_it_is_calibrated(fixture, k):
    info = CameraInfo(width=640, height=480, k=np.full(9, k))
    fixture.repeat(with_info(fixture, info), unposed())
    fixture.says("calibration", "/camera_info.*uncalibrated")
    transforms, boxes = (
        fixture.harness.listen(TFMessage, "/tf"),
        fixture.listen(Detection3DArray, "detections_3d"),
    )
    result = fixture.repeat(with_info(fixture, info), lambda _: boxes)
    assert (result.detections[0].child_frame_id, boxes[-1].detections, transforms) == ("", [], [])
    fixture.show(SCENE, lambda array: at(POSE)(array) and transforms)
    fixture.says("calibration", "^OK$")


def test_a_field_of_view_gives_a_rough_pose_that_admits_it(fixture):
    exact = fixture.show(SCENE, at(POSE)).detections[0].pose.covariance[14]
    fixture.set(horizontal_fov=65)

    def is_rough(array):
        return (
            at(POSE, metres=0.03, degrees=5)(array) and array.detections[0].pose.covariance[14] > 25 * exact
        )

    fixture.repeat(with_info(fixture, CameraInfo()), is_rough)


def test_binning_and_a_region_of_interest_are_applied(fixture):
    info = info_message(Camera([[1000, 0, 640], [0, 1000, 480], [0, 0, 1]], (1280, 960)))
    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 200, 100, 800, 600
    seen_by = Camera([[500, 0, 220], [0, 500, 190], [0, 0, 1]], (400, 300))
    fixture.repeat(with_info(fixture, info, scene(POSE, camera=seen_by)), at(POSE))


def test_a_calibration_for_another_size_is_rescaled_or_refused_with_both_sizes(fixture):
    fixture.repeat(with_info(fixture, info_message(scenes.CAMERA.resized((1280, 720)))), unposed())
    fixture.says("calibration", "1280x720.*640x480")
    fixture.repeat(with_info(fixture, info_message(scenes.CAMERA.resized((1280, 960)))), at(POSE))
    fixture.says("calibration", "1280x960.*640x480")


def test_rectified_images_use_p_and_no_distortion(fixture):
    info = info_message(Camera([[625, 0, 300], [0, 625, 250], [0, 0, 1]], scenes.VGA, [-0.3, 0.1]))
    info.p = info_message(scenes.CAMERA).p
    fixture.repeat(
        with_info(fixture, info), lambda a: has_box(a) and not at(POSE, metres=0.05, degrees=90)(a)
    )
    fixture.set(rectified=True)
    fixture.repeat(with_info(fixture, info), at(POSE))


def test_an_unknown_lens_model_gives_no_pose(fixture):
    info = info_message(scenes.CAMERA)
    info.distortion_model, info.d = "omni", [0.3]
    fixture.repeat(with_info(fixture, info), unposed())
    fixture.says("calibration", "'omni'")


@pytest.mark.parametrize("factor", [4, 16, 257])
def test_the_object_is_found_in_sixteen_bit_frames(fixture, factor):
    fixture.show(EMPTY, lambda array: not array.detections)
    samples = (np.uint16(cv2.cvtColor(SCENE, cv2.COLOR_BGR2GRAY)) * factor).byteswap()

    def send(header):
        message = image_message(samples, header)
        message.encoding, message.is_bigendian = "mono16", 1
        fixture.driver.images.publish(message)

    fixture.repeat(send, has_box)


def test_malformed_frames_are_counted_and_the_next_is_processed(fixture):
    fixture.show(SCENE)
    for message, says in [
        (Image(width=640, height=480, encoding="mono16", step=640), "640x480 mono16.*step is 640"),
        (Image(width=2, height=2, encoding="foo", step=2, data=bytes(4)), "'foo'"),
        (Image(encoding="rgb8"), "0x0"),
    ]:
        failed = fixture.counts()["failed"]
        fixture.driver.images.publish(message)
        fixture.says("images", says)
        assert fixture.counts()["failed"] == failed + 1
        fixture.result_of(fixture.driver.send(SCENE))
    assert "640x480 mono16" in fixture.remote.log


def test_compressed_images_and_depth_are_taken_when_asked_for(fixture, publisher):
    images, depths = (
        publisher(CompressedImage, "/image/compressed"),
        publisher(CompressedImage, "/depth/compressedDepth"),
    )
    fixture.set(image_transport="compressed", depth_image_transport="compressedDepth")
    inverse = np.uint16(10100 / DEPTH - 1009)

    def send(header):
        fixture.driver.infos.publish(info_message(scenes.CAMERA))
        images.publish(encoded(header, "rgb8; jpeg compressed bgr8", CARD_SCENE, ".jpg"))
        depths.publish(
            encoded(
                header, "32FC1; compressedDepth", inverse, ".png", bytes.fromhex("0000000000d01d4600407cc4")
            )
        )

    fixture.repeat(send, card_is_placed)


def test_a_compressed_topic_of_any_name_is_known_by_its_type(fixture):
    fixture.harness.node.destroy_publisher(fixture.driver.images)
    with Harness() as camera:  # one participant cannot have a topic in two types
        images = camera.node.create_publisher(CompressedImage, "/image", 1)
        fixture.repeat(lambda header: images.publish(encoded(header, "jpeg", SCENE, ".jpg")), has_box)


@pytest.mark.parametrize("depth", [DEPTH, np.uint16(1000 * DEPTH)], ids=["metres", "millimetres"])
def test_depth_places_an_object_that_was_taught_without_a_size(fixture, depth):
    fixture.show(CARD_SCENE, unposed("card"))
    fixture.says("poses", "No metric size.*card")
    fixture.plug_in_depth()
    fixture.show(CARD_SCENE, lambda _: "No depth comes on /depth" in fixture.status("depth").message)
    fixture.show(CARD_SCENE, card_is_placed, depth=depth)


def test_float_millimetres_are_refused_until_a_scale_is_given(fixture):
    fixture.plug_in_depth()
    result = fixture.show(
        CARD_SCENE, lambda _: "0.001" in fixture.status("depth").message, depth=1000 * DEPTH
    )
    assert unposed("card")(result)
    fixture.set(depth_scale=0.001)
    fixture.show(CARD_SCENE, card_is_placed, depth=1000 * DEPTH)


def test_depth_in_tenths_of_a_millimetre_is_named_as_the_cause_until_a_scale_is_given(fixture):
    fixture.plug_in_depth()
    tenths = np.uint16(10_000 * DEPTH)
    fixture.show(SCENE, lambda _: "depth_scale to 0.0001" in fixture.status("depth").message, depth=tenths)
    reply = fixture.call("recognize", capture=capture(SCENE, scenes.CAMERA, tenths))
    assert "depth_scale to 0.0001" in reply.message
    fixture.set(depth_scale=0.0001)
    fixture.show(
        SCENE, lambda array: at(POSE)(array) and fixture.status("depth").message == "OK", depth=tenths
    )


def test_depth_that_is_labelled_with_another_frame_counts_once_it_is_said_to_be_registered(fixture):
    picture = capture(CARD_SCENE, scenes.CAMERA, DEPTH)
    picture.image.header.frame_id, picture.depth.header.frame_id = "colour", "depth"
    assert "depth_registered" in fixture.call("recognize", capture=picture).message
    fixture.set(depth_registered=True)
    assert card_is_placed(fixture.call("recognize", capture=picture).result)


@pytest.mark.parametrize(
    ("frame", "age", "size", "says"),
    [
        ("depth_optical", 0, (640, 480), "'depth_optical'"),
        ("camera", 0, (848, 480), "848"),
        ("camera", 50, (640, 480), "stamped"),
    ],
)
def test_unaligned_or_stale_depth_is_left_out(fixture, frame, age, size, says):
    fixture.plug_in_depth()

    def send(header):
        stamp = header.stamp.sec + header.stamp.nanosec * 1e-9 - age
        fixture.depths.publish(image_message(cv2.resize(DEPTH, size), fixture.driver.header(stamp, frame)))
        fixture.driver.send(CARD_SCENE, scenes.CAMERA, header)

    result = fixture.repeat(send, lambda array: says in fixture.status("depth").message and names(array))
    assert unposed("card")(result)


def test_a_looping_bag_starts_afresh(fixture):
    def play(stamp):
        return fixture.result_of(fixture.driver.send(SCENE, scenes.CAMERA, fixture.driver.header(stamp)))

    fixture.show(SCENE, at(POSE))
    first = [play(stamp) for stamp in (100.0, 100.1, 100.2)]
    fixture.results.clear()
    again = play(100.0)
    assert at(POSE)(again)
    assert (again.header.stamp.sec, again.header.stamp.nanosec) == (100, 0)
    assert again.detections[0].id != first[-1].detections[0].id
    assert again.detections[0].child_frame_id == "box"
