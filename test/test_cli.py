"""The `objrec` command, on real files."""

import os
import re
import shutil
import subprocess
import sys
import unicodedata
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh

import objrec_ros
import scenes
from command import POSE, SCENE, SOAP, TEA, assert_near, records
from objrec_ros import Recognizer
from objrec_ros.frames.files import VideoWriter, write_picture
from objrec_ros.library.tables import Store
from objrec_ros.library.version import cache_version
from objrec_ros.model.mesh import Mesh

TRIANGLE = Mesh(np.eye(3, dtype=np.float32), np.array([[0, 1, 2]], np.int32)).to_ply()
FOV = 2 * np.degrees(np.arctan(320 / 500))


def listed(objrec, options=""):
    return {known["name"]: known["example_ids"] for known in records(objrec(f"list --json {options}"))}


def pose_found(objrec, options=""):
    (record,) = records(objrec(f"recognize scene.png --json --fov {FOV} {options}"))
    (found,) = record["detections"]
    return found["name"], np.array(found["pose"])


def write_video(path, images):
    writer = VideoWriter(Path(path), rate=10)
    for image in images:
        writer.write(image)
    writer.close()


def test_learn_then_recognize_as_a_table_as_json_and_as_a_picture(objrec):
    objrec("learn tea.png soap.png --width 0.2")
    assert re.search(r"tea +0\.9\d\d +353 +218", objrec("recognize scene.png --draw out"))
    assert cv2.imread("out/scene_detections.jpg").shape == SCENE.shape
    assert "nothing found" in objrec("recognize scene.png --only soap")
    assert "nothing found" in objrec("recognize scene.png --region 0,0,150,480")
    name, pose = pose_found(objrec, "--region 200,80,320,300")
    assert name == "tea"
    assert_near(pose, POSE)


def test_a_folder_is_taken_as_it_is_and_one_bad_file_does_not_stop_it(objrec):
    write_picture(Path("things", unicodedata.normalize("NFD", "thé vert"), "front", "IMG 1.JPG"), TEA)
    write_picture(Path("things/soap.v2.png"), SOAP)
    for stray in ("notes.txt", "._soap.png", "broken.png"):
        Path("things", stray).write_text("?")
    assert "broken.png is not a picture" in objrec("learn things", status=1)
    assert listed(objrec) == {"soap.v2": [1], "thé vert": [2]}


def test_replace_drops_only_what_was_there_before_and_a_dry_run_leaves_no_library(objrec):
    objrec("learn tea.png --dry-run --draw out")
    assert Path("out/tea_taught.jpg").exists() and not Path("ros_home").exists()
    objrec("learn tea.png --name box")
    objrec("learn tea.png soap.png --name box --replace")
    assert listed(objrec) == {"box": [2, 3]}
    objrec("forget box --example 2")
    objrec("edit box --new-name '../a b'")
    assert listed(objrec) == {"../a b": [3]}
    objrec("forget '../a b'")
    assert listed(objrec) == {}


def test_a_video_teaches_and_is_searched_with_steady_ids(objrec):
    homographies = [scenes.similarity(TEA, (320 + 4 * i, 240), 3 * i) for i in range(5)]
    write_video("tea.mp4", [scenes.paste(scenes.backdrop(), TEA, each) for each in homographies])
    assert "in view in 5 of 5 frames" in objrec("learn tea.mp4")
    frames = records(objrec("recognize tea.mp4 --json --draw ."))
    assert [frame["stamp"] for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert len({(found["name"], found["id"]) for frame in frames for found in frame["detections"]}) == 1
    assert cv2.VideoCapture("tea_detections.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 5


def test_explain_and_show_draw_their_figures(objrec):
    objrec("learn tea.png soap.png")
    assert re.search(r"runner-up\ntea +(0\.9|1\.0)", objrec("explain scene.png"))
    assert objrec("show tea -o figures/tea.png").startswith("view 1: 1 example: 1\n")
    for figure in ("objrec_explained.png", "figures/tea.png"):
        assert cv2.imread(figure).std() > 20


def test_export_then_import_loses_nothing(objrec):
    depth = scenes.plane_depth(POSE)
    depth[::7, ::5] = np.nan
    write_picture(Path("depth.tiff"), depth)
    write_picture(Path("mask.png"), np.uint8(scenes.footprint(TEA, scenes.projection(TEA, 0.2, POSE)) > 0.5))
    write_picture(Path("room.png"), scenes.clutter(5, (320, 240)))
    objrec("learn tea.png soap.png --width 0.2")
    objrec("forget tea")
    objrec(f"learn scene.png --name ../thé --mask mask.png --depth depth.tiff --fov {FOV}")
    objrec("frame ../thé 'top grasp' --pose 0.03 0 0 0 0 0 1")
    with Recognizer("ros_home/objrec/library.db") as recognizer, recognizer.library.changing():
        draft = recognizer.library.draft("../thé")
        draft.set_mesh(TRIANGLE)
        draft.save()
    objrec("edit ../thé --origin 0.01 0 0 0 0 1 0")
    objrec("edit soap --ignore")
    objrec("adapt room.png")
    objrec("export first")
    objrec("import first --library copy.db")
    objrec("--library copy.db export second")

    def contents(folder):
        return {file.relative_to(folder): file.read_bytes() for file in Path(folder).rglob("*.*")}

    assert contents("first") == contents("second") and len(contents("first")) == 8
    search = f"recognize scene.png --json --fov {FOV}"
    assert objrec(search) == objrec(f"{search} --library copy.db")
    with Recognizer("copy.db") as copy:
        (example,) = copy.examples("../thé")
        assert copy.objects["soap"].ignored and copy.library.store.mesh("../thé") == TRIANGLE
        assert copy.library.store.annotations("../thé").mesh_pose[0].tolist() == [-1, 0, 0, 0.01]
    assert re.search(r"top grasp +-0\.0200 +0\.0000", objrec("frame ../thé --library copy.db"))
    (x, y), (height, width) = example.offset, example.mask.shape
    np.testing.assert_array_equal(example.depth, depth[y : y + height, x : x + width])

    with closing(Store("ros_home/objrec/library.db")) as one, closing(Store("copy.db")) as other:
        assert one.milieu(cache_version()) == other.milieu(cache_version()) is not None

    assert "already has '../thé'" in objrec("import first", status=1)
    objrec("import first --replace")
    assert listed(objrec) == {"../thé": [5], "soap": [4]}
    assert "not empty" in objrec("export first", status=1)


def test_a_model_is_exported_as_a_point_cloud_in_metres_and_rgb(objrec):
    objrec("learn tea.png --width 0.2")
    objrec("learn soap.png")
    objrec("export tea.ply")
    cloud = trimesh.load("tea.ply")
    np.testing.assert_allclose(cloud.bounds, [[-0.1, -0.075, 0], [0.1, 0.075, 0]], atol=0.004)
    columns, rows = np.rint(cloud.vertices[:, :2] * [1200, -1200] + [119.5, 89.5]).astype(int).T
    assert np.median(np.abs(cloud.colors[:, :3].astype(int) - TEA[rows, columns, ::-1])) < 8
    assert "exists" in objrec("export tea.ply", status=1)
    assert "--name" in objrec("export model.ply", status=1)
    assert "no size" in objrec("export model.ply --name soap", status=1)


KILLED_IMPORT = """
import os, sys
from objrec_ros.cli.main import main
from objrec_ros.library import tables

announce = tables._announce  # the last step of a change, before it is committed
tables._announce = lambda db, *names: os.kill(os.getpid(), 9) if "7" in names else announce(db, *names)
main(sys.argv[1:])
"""


@pytest.mark.parametrize("folder", ["export", "objects"])
def test_a_killed_import_is_completed_by_running_it_again(objrec, folder):
    write_picture(Path("objects/3.png"), TEA)
    write_picture(Path("objects/7.png"), SOAP)
    objrec("learn objects")
    objrec("learn scene.png --name 3 --roi 200,100,300,250")
    objrec("export export")
    line = f"import {folder} --library copy.db"
    root = {"PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", KILLED_IMPORT, *line.split()], env=os.environ | root)
    assert killed.returncode == -9 and list(listed(objrec, "--library copy.db")) == ["3"]
    objrec(line)
    assert listed(objrec, "--library copy.db") == {"3": [1, 3] if folder == "export" else [1], "7": [2]}
    assert "already has '3'" in objrec(line, status=1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 2', '"format": 3', "Upgrade"),
        ('"width": 0.2', '"width": -1', "width"),
        ('"width": 0.2', '"width": 0,2', "line"),
        ('"offset"', '"ofset"', "'offset' is missing"),
        ('"examples/2.png"', '"../tea.png"', "outside the export"),
        ('"examples/2_mask.png"', '"examples/2.png"', "mask"),
        ('"examples/2.png"', '"examples/9.png"', "No such file"),
        ('"soap"', '"tea"', "twice"),
    ],
)
def test_a_faulty_export_imports_nothing(objrec, old, new, cause):
    objrec("learn tea.png soap.png --width 0.2")
    objrec("export out")
    index = Path("out/library.json")
    index.write_text(index.read_text().replace(old, new))
    assert cause in objrec("import out --library copy.db", status=1)
    assert not Path("copy.db").exists()


def test_a_find_object_folder_keeps_its_ids_and_on_request_its_frames(objrec):
    Path("objects").mkdir()
    shutil.copy("tea.png", "objects/7.png")
    shutil.copy("soap.png", "objects/10.front.png")
    objrec("import objects --library plain.db")
    assert listed(objrec, "--library plain.db") == {"7": [1], "10": [2]}
    for _ in range(2):
        objrec("import objects --keep-frames --replace")
    objrec("edit object_7 --width 0.2")
    name, pose = pose_found(objrec)
    right, up, out, origin = POSE.T
    assert name == "object_7"
    assert_near(pose, np.c_[out, right, up, origin])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("recognize scene.png --library typo.db", "no library at typo.db"),
        ("recognize missing.png", "missing.png: No such file"),
        ("recognize scene.png --only tee", "'tee'"),
        ("list --library scene.png", "scene.png is damaged"),
        ("learn tea.png soap.png --mask tea.png", "one picture"),
        ("learn tea.png --roi 500,500,9,9", "tea.png: "),
        ("learn tea.png --pose 0 0 1 0 0 0 0", "quaternion"),
        ("learn ros_home", "no pictures"),
        ("explain scene.png -o scene.png", "overwrite"),
        ("show tea -o tea.pdf", "picture format"),
        ("edit tea", "Nothing to change"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(objrec, line, cause):
    objrec("learn tea.png")
    message = objrec(line, status=1)
    assert cause in message and message.startswith("objrec: error: ") and message.count("\n") == 1


def test_no_two_modules_share_a_name():
    names = [file.name for file in Path(__file__).parents[1].glob("objrec_ros/**/[!_]*.py")]
    assert len(names) > 100 and [name for name in set(names) if names.count(name) > 1] == []


def test_wrong_usage_exits_with_2():
    result = subprocess.run([sys.executable, "-m", "objrec_ros.cli", "learn"], capture_output=True, text=True)
    assert result.returncode == 2 and "PATH" in result.stderr


def test_pip_and_ros_and_the_command_state_one_version():
    root = Path(__file__).parents[1]
    assert f'version="{objrec_ros.__version__}"' in (root / "setup.py").read_text()
    assert f"<version>{objrec_ros.__version__}</version>" in (root / "package.xml").read_text()
