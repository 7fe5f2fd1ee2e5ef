"""Files as people have them give what a clean file gives, or a message that names the cause."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

import scenes
from objrec_ros import BadInput
from objrec_ros.frames.camera_file import read_camera
from objrec_ros.frames.files import Video, VideoWriter, read_depth, read_mask, read_picture, write_picture
from objrec_ros.geometry.camera import Camera

POSTER = scenes.textured(1)
CALIBRATION = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [500.     ,   0.     , 320.     ,
           0.     , 501.5    , 240.     ,
           0.     ,   0.     ,   1.     ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.3, 0.1, 1e-05, 0, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [400, 0, 321, 0, 0, 400, 241, 0, 0, 0, 1, 0]
"""


def pillow(image):
    return Image.fromarray(image[..., ::-1].copy())


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("name", ["a.png", "B.PNG", "café au lait.bmp", "d.tiff", "e.ppm"])
def test_a_lossless_picture_comes_back_exactly(tmp_path, name):
    write_picture(tmp_path / name, POSTER)
    image, mask = read_picture(tmp_path / name)
    assert np.array_equal(image, POSTER) and mask is None


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_a_phone_photograph_is_turned_upright(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pillow(np.rot90(POSTER, turns)).save(tmp_path / "a.JPG", exif=exif, quality=98, subsampling=0)
    assert difference(read_picture(tmp_path / "a.JPG").image, POSTER) < 2


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", "jpg"), ("P", "png"), ("RGBA", "png")])
def test_other_colour_modes_give_bgr(tmp_path, mode, suffix):
    pillow(POSTER).convert(mode).save(tmp_path / f"a.{suffix}", quality=98)
    image, mask = read_picture(tmp_path / f"a.{suffix}")
    assert difference(image, POSTER) < 15 and mask is None


@pytest.mark.parametrize("gain", [4, 16, 257])
@pytest.mark.parametrize("image", [POSTER, POSTER[..., 1]], ids=["colour", "grey"])
def test_16_bit_pictures_keep_their_contrast(tmp_path, image, gain):
    write_picture(tmp_path / "a.png", image.astype(np.uint16) * gain)
    assert difference(read_picture(tmp_path / "a.png").image, image) < 1


def test_alpha_is_the_mask_and_a_black_cut_out_keeps_its_outline(tmp_path):
    _, mask = scenes.textureless(1)
    write_picture(tmp_path / "a.png", np.dstack([0 * mask] * 3 + [mask]))
    image, alpha = read_picture(tmp_path / "a.png")
    assert np.array_equal(alpha, mask) and np.array_equal(image[..., 0], 255 - mask)


def test_masks_may_be_labels_jpeg_or_cut_outs(tmp_path):
    _, mask = scenes.textureless(1)
    for name, samples in [
        ("a.png", mask // 255),
        ("b.jpg", mask),
        ("c.png", np.dstack([255 - mask] * 3 + [mask])),
    ]:
        write_picture(tmp_path / name, samples)
        assert np.array_equal(read_mask(tmp_path / name), mask)


def test_every_label_is_object_but_a_soft_edge_or_a_dark_backdrop_is_not(tmp_path):
    _, mask = scenes.textureless(1)
    halves = np.where(np.arange(mask.shape[1]) < 120, 1, 2) * (mask > 0)
    nearly_opaque = np.full_like(mask, 255)
    nearly_opaque[::40, ::40] = 250
    for samples in [
        np.uint8(halves),
        np.uint8(np.where(np.arange(mask.shape[1]) % 2, 1, 2) * (mask > 0)),  # labels that fill no area
        np.uint16(halves**9),
        np.uint8([[0, 0, 0], [0, 0, 60], [255, 255, 0]])[halves],
        np.dstack([mask] * 3 + [nearly_opaque]),
        np.maximum(mask, 12),
        cv2.GaussianBlur(mask, (0, 0), 1.5),
    ]:
        write_picture(tmp_path / "a.png", samples)
        assert np.mean(read_mask(tmp_path / "a.png") != mask) < 0.002


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_mask_for_the_stored_pixels_of_a_turned_picture_fits_or_is_remarked_on(
    tmp_path, caplog, orientation
):
    stored = Image.fromarray(scenes.textureless(1)[1])
    stored.save(tmp_path / "stored.png")
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored.save(picture := tmp_path / "picture.png", exif=exif)
    write_picture(tmp_path / "upright.png", upright := read_picture(picture).image)
    fits = np.array_equal(read_mask(tmp_path / "stored.png", picture), upright)
    assert (fits, "EXIF" in caplog.text) == (orientation >= 5, orientation < 5)
    assert np.array_equal(read_mask(tmp_path / "upright.png", picture), upright)


def test_depth_keeps_its_units_and_a_plain_picture_is_no_depth(tmp_path):
    write_picture(tmp_path / "mm.png", np.full((4, 6), 750, np.uint16))
    write_picture(tmp_path / "m.tiff", np.full((4, 6), 0.75, np.float32))
    write_picture(tmp_path / "preview.png", POSTER)
    assert read_depth(tmp_path / "mm.png").dtype == np.uint16
    assert (read_depth(tmp_path / "mm.png") == 750).all() and (read_depth(tmp_path / "m.tiff") == 0.75).all()
    with pytest.raises(BadInput, match="ordinary picture"):
        read_depth(tmp_path / "preview.png")


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tiff", ".webp"])
@pytest.mark.parametrize("share", [0, 0.001, 0.6])
def test_a_file_that_is_cut_short_is_refused_by_name(tmp_path, suffix, share):
    whole = cv2.imencode(suffix, POSTER)[1].tobytes()
    (path := tmp_path / f"short{suffix}").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(BadInput, match=f"short{suffix}"):
        read_picture(path)


@pytest.mark.parametrize("size", [(20_000, 10), (9_000, 9_000), (12_000, 12_000), (100_000, 100_000)])
def test_a_header_that_claims_a_huge_picture_is_refused_before_decoding(tmp_path, size):
    png = bytearray(cv2.imencode(".png", POSTER)[1])
    png[16:24] = struct.pack(">II", *size)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    with pytest.raises(BadInput, match=r"huge\.png.*Scale it down"):
        read_picture(tmp_path / "huge.png")


def test_a_video_gives_its_frames_with_their_times(tmp_path):
    writer = VideoWriter(tmp_path / "my: vidéo.MP4", rate=10)
    for grey in (50, 100, 150):
        writer.write(np.full((48, 64, 3), grey, np.uint8))
    writer.close()
    stamps, images = zip(*Video(tmp_path / "my: vidéo.MP4"))
    assert stamps == pytest.approx([0, 0.1, 0.2])
    assert [image.mean() for image in images] == pytest.approx([50, 100, 150], abs=6)


def test_what_is_no_video_is_refused(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(BadInput, match=r"a\.mp4"):
        list(Video(tmp_path / "a.mp4"))


@pytest.mark.parametrize(
    "saved",
    [
        CALIBRATION.encode(),
        CALIBRATION.replace("\n", "\r\n").encode("utf-8-sig"),
        CALIBRATION.encode("utf-16"),
        ("%YAML:1.0\n---\n" + CALIBRATION.replace("matrix:", "matrix: !!opencv-matrix")).encode(),
    ],
    ids=["ros", "notepad", "powershell", "opencv"],
)
def test_a_calibration_is_read_raw_or_rectified(tmp_path, saved):
    (tmp_path / "ost.yaml").write_bytes(saved)
    raw, rectified = read_camera(tmp_path / "ost.yaml"), read_camera(tmp_path / "ost.yaml", rectified=True)
    assert raw.k.tolist() == [[500, 0, 320], [0, 501.5, 240], [0, 0, 1]] and raw.size == (640, 480)
    assert raw.distortion.tolist() == [-0.3, 0.1, 1e-5, 0, 0]
    assert rectified.k.tolist() == [[400, 0, 321], [0, 400, 241], [0, 0, 1]] and rectified.is_pinhole


def test_opencvs_fisheye_file_and_an_echoed_camera_info_are_calibrations(tmp_path):
    lens = Camera(scenes.CAMERA.k, scenes.VGA, [0.1, 0.01, 0, 0], "equidistant")
    storage = cv2.FileStorage(str(tmp_path / "opencv.yml"), cv2.FILE_STORAGE_WRITE)
    for key, value in [
        *zip(("image_width", "image_height"), lens.size),
        ("fisheye_model", 1),
        ("camera_matrix", lens.k.copy()),
        ("distortion_coefficients", lens.distortion.reshape(4, 1).copy()),
    ]:
        storage.write(key, value)
    storage.release()
    assert read_camera(tmp_path / "opencv.yml") == lens

    info = {"width": 640, "height": 480, "binning_x": 0, "binning_y": 0, "distortion_model": "equidistant"}
    info["roi"] = dict.fromkeys(["x_offset", "y_offset", "width", "height"], 0)
    info.update(d=lens.distortion.tolist(), k=lens.k.ravel().tolist(), p=[400, 0, 320, 0] * 2 + [0, 0, 1, 0])
    (tmp_path / "echo.txt").write_text(f"{yaml.dump(info)}---\n" * 2 + "header:\n  sta")  # ended by Ctrl-C
    assert read_camera(tmp_path / "echo.txt") == lens


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("image_width: 640", "", "image_width"),
        ("-0.3, 0.1", "-0,3, 0,1", "distortion_coefficients"),
        ("500. ", "0", "uncalibrated"),
        ("500. ", "0.82", "in pixels"),
        ("plumb_bob", "double_sphere", "double_sphere"),
        ("  rows: 3", "\trows: 3", "line 5"),
    ],
)
def test_a_faulty_calibration_names_its_fault(tmp_path, old, new, cause):
    (tmp_path / "ost.yaml").write_text(CALIBRATION.replace(old, new))
    with pytest.raises(BadInput, match=rf"(?s)ost\.yaml.*{cause}"):
        read_camera(tmp_path / "ost.yaml")
