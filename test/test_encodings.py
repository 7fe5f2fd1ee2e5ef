"""Image bytes as cameras and transports really send them."""

import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scenes
from objrec_ros.errors import BadInput
from objrec_ros.frames.encodings import BitDepth, decode_depth, decode_image, decode_mask

PICTURE = scenes.textured(1, (64, 48))
GREY = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY)
DEPTH_HEADER = bytes.fromhex("00000000 00d01d46 00407cc4")  # A = 10100, B = -1009


def raw(encoding, width, height, data, step=None, big_endian=0):
    data = data.tobytes() if isinstance(data, np.ndarray) else bytes(data)
    step = len(data) // height if step is None else step
    return SimpleNamespace(
        encoding=encoding, width=width, height=height, step=step, data=data, is_bigendian=big_endian
    )


def of(encoding, samples, **more):
    return raw(encoding, samples.shape[1], samples.shape[0], samples, **more)


def compressed(name, samples, extension=".png", header=b""):
    return SimpleNamespace(format=name, data=header + cv2.imencode(extension, samples)[1].tobytes())


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def mosaic(pattern, bgr):
    cell = np.array(["bgr".index(letter) for letter in pattern]).reshape(2, 2)
    return np.take_along_axis(bgr, np.tile(cell, np.floor_divide(bgr.shape[:2], 2))[..., None], 2)[..., 0]


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("order", ["bgr", "rgb", "bgra", "rgba"])
def test_channels_come_out_as_bgr(order, bits):
    samples = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA)[..., ["bgra".index(letter) for letter in order]]
    samples = samples if bits == 8 else np.uint16(samples) * 257
    assert np.array_equal(decode_image(of(f"{order}{bits}", samples)), PICTURE)


def test_opencv_types_are_taken_as_grey_or_bgr():
    assert np.array_equal(decode_image(of("8UC1", GREY)), GREY)
    assert np.array_equal(decode_image(of("8UC3", PICTURE)), PICTURE)


@pytest.mark.parametrize(
    ("name", "luma"),
    [("yuyv", (10, 200)), ("yuv422_yuy2", (10, 200)), ("uyvy", (128, 128)), ("yuv422", (128, 128))],
)
def test_packed_yuv_has_its_luma_in_the_named_place(name, luma):
    full_range = np.clip((np.array(luma) - 16) * 255 / 219, 0, 255)
    data = [10, 128, 200, 128] if luma[0] == 10 else [128, 128, 128, 128]
    assert np.allclose(grey(decode_image(raw(name, 2, 1, data)))[0], full_range, atol=1)
    assert (np.ptp(grey(decode_image(raw(name, 2, 1, [10, 128, 200, 128])))) == 0) == (luma[0] == luma[1])


@pytest.mark.parametrize("step", [4, 6])  # 6 counts the chroma in, as older drivers do
@pytest.mark.parametrize(("name", "rgb"), [("nv12", (254, 0, 0)), ("nv21", (15, 63, 255))])
def test_semi_planar_yuv_has_chroma_after_the_luma(name, rgb, step):
    image = decode_image(raw(name, 4, 2, [81] * 8 + [90, 240] * 2, step))
    assert image.shape == (2, 4, 3)
    assert np.allclose(image[..., ::-1], rgb, atol=1)


def test_nv24_has_chroma_for_every_pixel():
    image = decode_image(raw("nv24", 4, 2, [81] * 8 + [90, 240, 90, 240, 240, 90, 240, 90] * 2, step=4))
    assert np.allclose(image[:, :2], (0, 0, 254), atol=1)
    assert np.allclose(image[:, 2:], (255, 63, 15), atol=1)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_bayer_pattern_is_named_by_its_first_cell(pattern, bits):
    samples = mosaic(pattern, np.full((8, 8, 3), (0, 0, 255), np.uint8))
    image = decode_image(of(f"bayer_{pattern}{bits}", samples if bits == 8 else np.uint16(samples) * 16))
    assert (image[2:6, 2:6] == (0, 0, 255)).all()


@pytest.mark.parametrize("factor", [4, 16, 257])
@pytest.mark.parametrize("order", "<>")
def test_sixteen_bits_keep_their_contrast_however_many_are_used(factor, order):
    samples = (np.uint16(GREY) * factor).astype(f"{order}u2")
    assert np.array_equal(decode_image(of("mono16", samples, big_endian=order == ">")), GREY)


@pytest.mark.parametrize("value", [4095, 65535])
@pytest.mark.parametrize(
    "hot", [np.s_[9, 9], np.s_[9:11, 9:11], np.s_[:, 9]], ids=["pixel", "four", "column"]
)
def test_hot_pixels_change_no_other_pixel(hot, value):
    expected = scenes.clutter(0)[..., 0].copy()
    samples = np.uint16(expected) * 4
    samples[hot], expected[hot] = value, 255
    assert np.array_equal(decode_image(of("mono16", samples)), expected)


def test_a_small_bright_object_is_no_hot_pixel():
    samples = np.zeros((480, 640), np.uint16)
    samples[:20, :20] = 3000
    assert decode_image(of("mono16", samples)).max() == 3000 // 16


def test_a_stream_keeps_its_scale_while_the_light_fades_but_not_for_another_camera():
    bits = BitDepth()
    peaks = [4000, 2049, 2047, 1025, 1023, 300, 4000, 65535, 1000]
    shown = [decode_image(of("mono16", np.full((4, 4), peak, np.uint16)), bits).max() for peak in peaks]
    assert shown == [peak // 16 for peak in peaks[:-2]] + [255, 250]


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_a_compressed_tiff_holds_the_cameras_own_channel_order(order):
    stored = cv2.imencode(".tiff", PICTURE[..., ["bgr".index(letter) for letter in order]])[1]
    message = SimpleNamespace(format=f"{order}8; tiff compressed ", data=stored.tobytes())
    assert np.array_equal(decode_image(message), PICTURE)


@pytest.mark.parametrize(("big_endian", "value"), [(1, 1000), (0, 59395)])
def test_byte_order_is_the_messages(big_endian, value):
    depth = decode_depth(raw("16UC1", 1, 1, [0x03, 0xE8], big_endian=big_endian))
    assert (depth.dtype, depth.tolist()) == (np.uint16, [[value]])


@given(st.sampled_from(["bgr8", "mono8", "mono16", "rgba16", "yuyv"]), st.integers(1, 6), st.integers(1, 7))
def test_padding_changes_nothing(encoding, pairs, pad):
    size = {"bgr8": 3, "mono8": 1, "mono16": 2, "rgba16": 8, "yuyv": 2}[encoding]
    rows = np.random.default_rng(pairs).integers(0, 256, (3, 2 * pairs * size), np.uint8)
    padded = np.pad(rows, [(0, 0), (0, pad)], constant_values=0xFF)
    assert np.array_equal(*(decode_image(raw(encoding, 2 * pairs, 3, each)) for each in (rows, padded)))


@pytest.mark.parametrize(
    ("message", "says"),
    [
        (raw("mono16", 640, 480, bytes(640 * 480)), "640x480 mono16.*1280.*step is 640"),
        (raw("rgb8", 640, 480, bytes(110_592), step=1920), "921600 bytes, but has 110592"),
        (raw("rgb8", 0, 0, b"", step=0), "0x0"),
        (raw("foo", 2, 2, bytes(4)), "'foo'"),
        (raw("yuyv", 3, 1, bytes(6)), "3x1 yuyv"),
        (raw("mono8", 2**20, 2**20, b"", step=2**20), "limits"),
        (raw("32FC1", 1, 1, bytes(4)), "depth"),
        (SimpleNamespace(format="jpeg", data=b"\xff\xd8\xff junk"), "8 bytes of format 'jpeg'"),
        (SimpleNamespace(format="", data=b""), "0 bytes"),
    ],
)
def test_a_malformed_image_is_refused_with_its_values(message, says):
    with pytest.raises(BadInput, match=says):
        decode_image(message)


@given(
    st.sampled_from(
        ["bgr8", "rgba16", "uyvy", "nv12", "nv24", "bayer_gbrg8", "bayer_rggb16", "16UC1", "32FC1"]
    ),
    st.tuples(st.integers(0, 6), st.integers(0, 6)),
    st.integers(0, 30),
    st.binary(max_size=300) | st.just(bytes(range(256))),
)
def test_any_message_is_decoded_at_its_size_or_refused(encoding, size, step, data):
    for decode in (decode_image, decode_depth):
        try:
            assert decode(raw(encoding, *size, data, step)).shape[1::-1] == size
        except BadInput as error:
            assert str(error)


@pytest.mark.parametrize("name", ["jpeg", "", "rgb8; jpeg compressed bgr8", "bgr8; jpeg compressed "])
def test_jpeg_is_decoded_under_any_of_its_names(name):
    message = compressed(name, PICTURE, ".jpg")
    assert np.abs(decode_image(message).astype(int) - PICTURE).mean() < 6


def test_a_compressed_image_keeps_its_stored_encoding():
    assert np.array_equal(decode_image(compressed("rgb8; png compressed rgb8", PICTURE[..., ::-1])), PICTURE)
    assert np.array_equal(decode_image(compressed("mono16; png compressed ", np.uint16(GREY) * 16)), GREY)
    samples = mosaic("grbg", PICTURE)
    expected = decode_image(of("bayer_grbg8", samples))
    assert np.array_equal(decode_image(compressed("bayer_grbg8; png compressed ", samples)), expected)


@pytest.mark.parametrize("side", [9000, 60_000])
@pytest.mark.filterwarnings("ignore")
def test_a_header_that_claims_a_huge_picture_is_refused_undecoded(side):
    message = compressed("png", GREY)
    chunk = b"IHDR" + struct.pack(">II", side, side) + message.data[24:29]
    message.data = message.data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + message.data[33:]
    with pytest.raises(BadInput, match="limit"):
        decode_image(message)


@pytest.mark.parametrize("codec", ["", " png"])
def test_compressed_depth_is_inverse_for_floats_and_plain_for_integers(codec):
    values = np.array([[4041, 0]], np.uint16)
    metres = decode_depth(compressed(f"32FC1; compressedDepth{codec}", values, header=DEPTH_HEADER))
    assert metres[0, 0] == pytest.approx(2.0)
    assert np.isnan(metres[0, 1])
    millimetres = decode_depth(compressed(f"16UC1; compressedDepth{codec}", values, header=DEPTH_HEADER))
    assert (millimetres.dtype, millimetres.tolist()) == (np.uint16, [[4041, 0]])


def test_rvl_and_colour_are_refused_as_depth_by_name():
    with pytest.raises(BadInput, match="rvl"):
        decode_depth(SimpleNamespace(format="16UC1; compressedDepth rvl", data=DEPTH_HEADER))
    with pytest.raises(BadInput, match="'bgr8'"):
        decode_depth(of("bgr8", PICTURE))


def test_a_scale_gives_metres_from_any_unit():
    assert decode_depth(of("32FC1", np.float32([[750]])), 0.001) == pytest.approx(0.75)
    assert decode_depth(of("mono16", np.uint16([[7500]])), 0.0001) == pytest.approx(0.75)


def test_a_mask_keeps_its_smallest_values():
    assert decode_mask(of("16UC1", np.uint16([[0, 1, 60_000]]))).tolist() == [[0, 1, 60_000]]
