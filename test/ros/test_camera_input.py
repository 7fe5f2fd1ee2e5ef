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
from objrec_ros.geometry.camera import Camera
from objrec_ros.node.rig import image_message, info_message, wait_for
from station import CARD_SCENE, EMPTY, POSE, SCENE, at, has_box, names, scene, unposed

BEST_EFFORT, RELIABLE = ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE
DEPTH = scenes.plane_depth(POSE)
card_is_placed = at(POSE, "card", metres=0.015, degrees=4)


def with_info(station, info, image=SCENE):
    def send(header):
        station.driver.infos.publish(info)
        station.driver.send(image, header=header)

    return send


def encoded(header, name, samples, extension, prefix=b""):
    data = prefix + cv2.imencode(extension, samples)[1].tobytes()
    return CompressedImage(header=header, format=name, data=array.array("B", data))


@pytest.fixture
def publisher(station):
    made = []
    yield lambda kind, topic: made.append(station.rig.node.create_publisher(kind, topic, 1)) or made[-1]
    for each in made:
        station.rig.node.destroy_publisher(each)


def test_the_subscription_follows_a_camera_that_comes_back_with_another_reliability(station):
    for reliability in (BEST_EFFORT, RELIABLE, BEST_EFFORT):
        station.plug_in(reliability)
        station.show(SCENE, at(POSE))
        [output] = station.rig.node.get_publishers_info_by_topic("/objrec/detections")
        assert output.qos_profile.reliability == RELIABLE


def test_a_camera_that_restarts_finds_the_same_subscription(station):
    [before] = station.subscriptions()
    station.unplug()
    station.says("camera", "Nothing publishes it")
    station.plug_in()
    assert [each.endpoint_gid for each in station.subscriptions()] == [before.endpoint_gid]


def test_every_five_megapixel_frame_arrives_when_reliable(station):
    station.set(reliability="reliable")
    station.show(SCENE)
    camera = scenes.CAMERA.resized((2592, 1944))
    message = image_message(cv2.resize(SCENE[..., ::-1], camera.size))
    message.encoding = "rgb8"
    station.driver.infos.publish(info_message(camera))
    for _ in range(20):
        message.header = station.driver.header()
        station.driver.images.publish(message)
        result = station.result_of(message.header)
    assert at(POSE)(result)
    assert result.detections[0].center_x == pytest.approx(camera.project(POSE[:3, 3])[0, 0], abs=6)


@pytest.mark.parametrize("stamp", [0.0, 12.007])
def test_one_camera_info_serves_all_later_frames_whatever_its_stamp(station, stamp):
    station.repeat(with_info(station, CameraInfo()), unposed())
    wait_for(station.driver.infos.get_subscription_count)
    station.driver.infos.publish(info_message(scenes.CAMERA, station.driver.header(stamp)))
    station.show(SCENE, at(POSE), camera=None)
    assert all(at(POSE)(station.show(SCENE, camera=None)) for _ in range(10))


@pytest.mark.parametrize("k", [0.0, np.nan])
def test_an_uncalibrated_camera_gives_outlines_only_until_it_is_calibrated(station, k):
    info = CameraInfo(width=640, height=480, k=np.full(9, k))
    station.repeat(with_info(station, info), unposed())
    station.says("calibration", "/camera_info.*uncalibrated")
    transforms, boxes = (
        station.rig.listen(TFMessage, "/tf"),
        station.listen(Detection3DArray, "detections_3d"),
    )
    result = station.repeat(with_info(station, info), lambda _: boxes)
    assert (result.detections[0].child_frame_id, boxes[-1].detections, transforms) == ("", [], [])
    station.show(SCENE, lambda array: at(POSE)(array) and transforms)
    station.says("calibration", "^OK$")


def test_a_field_of_view_gives_a_rough_pose_that_admits_it(station):
    exact = station.show(SCENE, at(POSE)).detections[0].pose.covariance[14]
    station.set(horizontal_fov=65)

    def is_rough(array):
        return (
            at(POSE, metres=0.03, degrees=5)(array) and array.detections[0].pose.covariance[14] > 25 * exact
        )

    station.repeat(with_info(station, CameraInfo()), is_rough)


def test_binning_and_a_region_of_interest_are_applied(station):
    info = info_message(Camera([[1000, 0, 640], [0, 1000, 480], [0, 0, 1]], (1280, 960)))
    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 200, 100, 800, 600
    seen_by = Camera([[500, 0, 220], [0, 500, 190], [0, 0, 1]], (400, 300))
    station.repeat(with_info(station, info, scene(POSE, camera=seen_by)), at(POSE))


def test_a_calibration_for_another_size_is_rescaled_or_refused_with_both_sizes(station):
    station.repeat(with_info(station, info_message(scenes.CAMERA.resized((1280, 720)))), unposed())
    station.says("calibration", "1280x720.*640x480")
    station.repeat(with_info(station, info_message(scenes.CAMERA.resized((1280, 960)))), at(POSE))
    station.says("calibration", "1280x960.*640x480")


def test_rectified_images_use_p_and_no_distortion(station):
    info = info_message(Camera([[625, 0, 300], [0, 625, 250], [0, 0, 1]], scenes.VGA, [-0.3, 0.1]))
    info.p = info_message(scenes.CAMERA).p
    station.repeat(
        with_info(station, info), lambda a: has_box(a) and not at(POSE, metres=0.05, degrees=90)(a)
    )
    station.set(rectified=True)
    station.repeat(with_info(station, info), at(POSE))


def test_an_unknown_lens_model_gives_no_pose(station):
    info = info_message(scenes.CAMERA)
    info.distortion_model, info.d = "omni", [0.3]
    station.repeat(with_info(station, info), unposed())
    station.says("calibration", "'omni'")


@pytest.mark.parametrize("factor", [4, 16, 257])
def test_the_object_is_found_in_sixteen_bit_frames(station, factor):
    station.show(EMPTY, lambda array: not array.detections)
    samples = (np.uint16(cv2.cvtColor(SCENE, cv2.COLOR_BGR2GRAY)) * factor).byteswap()

    def send(header):
        message = image_message(samples, header)
        message.encoding, message.is_bigendian = "mono16", 1
        station.driver.images.publish(message)

    station.repeat(send, has_box)


def test_malformed_frames_are_counted_and_the_next_is_processed(station):
    station.show(SCENE)
    for message, says in [
        (Image(width=640, height=480, encoding="mono16", step=640), "640x480 mono16.*step is 640"),
        (Image(width=2, height=2, encoding="foo", step=2, data=bytes(4)), "'foo'"),
        (Image(encoding="rgb8"), "0x0"),
    ]:
        failed = station.counts()["failed"]
        station.driver.images.publish(message)
        station.says("images", says)
        assert station.counts()["failed"] == failed + 1
        station.result_of(station.driver.send(SCENE))
    assert "640x480 mono16" in station.remote.log


def test_compressed_images_and_depth_are_taken_when_asked_for(station, publisher):
    images, depths = (
        publisher(CompressedImage, "/image/compressed"),
        publisher(CompressedImage, "/depth/compressedDepth"),
    )
    station.set(image_transport="compressed", depth_image_transport="compressedDepth")
    inverse = np.uint16(10100 / DEPTH - 1009)

    def send(header):
        station.driver.infos.publish(info_message(scenes.CAMERA))
        images.publish(encoded(header, "rgb8; jpeg compressed bgr8", CARD_SCENE, ".jpg"))
        depths.publish(
            encoded(
                header, "32FC1; compressedDepth", inverse, ".png", bytes.fromhex("0000000000d01d4600407cc4")
            )
        )

    station.repeat(send, card_is_placed)


@pytest.mark.parametrize("depth", [DEPTH, np.uint16(1000 * DEPTH)], ids=["metres", "millimetres"])
def test_depth_places_an_object_that_was_taught_without_a_size(station, depth):
    station.show(CARD_SCENE, unposed("card"))
    station.says("poses", "No metric size.*card")
    station.plug_in_depth()
    station.show(CARD_SCENE, lambda _: "No depth comes on /depth" in station.status("depth").message)
    station.show(CARD_SCENE, card_is_placed, depth=depth)


def test_float_millimetres_are_refused_until_a_scale_is_given(station):
    station.plug_in_depth()
    result = station.show(
        CARD_SCENE, lambda _: "0.001" in station.status("depth").message, depth=1000 * DEPTH
    )
    assert unposed("card")(result)
    station.set(depth_scale=0.001)
    station.show(CARD_SCENE, card_is_placed, depth=1000 * DEPTH)


@pytest.mark.parametrize(
    ("frame", "age", "size", "says"),
    [
        ("depth_optical", 0, (640, 480), "'depth_optical'"),
        ("camera", 0, (848, 480), "848"),
        ("camera", 50, (640, 480), "stamped"),
    ],
)
def test_unaligned_or_stale_depth_is_left_out(station, frame, age, size, says):
    station.plug_in_depth()

    def send(header):
        stamp = header.stamp.sec + header.stamp.nanosec * 1e-9 - age
        station.depths.publish(image_message(cv2.resize(DEPTH, size), station.driver.header(stamp, frame)))
        station.driver.send(CARD_SCENE, scenes.CAMERA, header)

    result = station.repeat(send, lambda array: says in station.status("depth").message and names(array))
    assert unposed("card")(result)


def test_a_looping_bag_starts_afresh(station):
    def play(stamp):
        return station.result_of(station.driver.send(SCENE, scenes.CAMERA, station.driver.header(stamp)))

    station.show(SCENE, at(POSE))
    first = [play(stamp) for stamp in (100.0, 100.1, 100.2)]
    station.results.clear()
    again = play(100.0)
    assert at(POSE)(again)
    assert (again.header.stamp.sec, again.header.stamp.nanosec) == (100, 0)
    assert again.detections[0].id != first[-1].detections[0].id
    assert again.detections[0].child_frame_id == "box"
