"""Runs the examples in the manual: each page's Python blocks, and its lines that start with `objrec`."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import trimesh

import recorder
import scenes
from objrec_ros.cli.main import main
from objrec_ros.cli.parser import make_parser
from objrec_ros.frames.files import VideoWriter, write_picture

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CALIBRATION = """
image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 500, 240, 0, 0, 1]}
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The files that examples may name."""
    folder, mug, tin = tmp_path_factory.mktemp("manual"), scenes.textured(1), scenes.textured(2)
    turning = [scenes.paste(scenes.backdrop(), tin, scenes.similarity(tin, (320, 240), a)) for a in (0, 3)]
    pictures = {
        "mug.jpg": mug,
        "more.jpg": scenes.textured(3),
        "scene.jpg": scenes.showing(mug),
        "table.jpg": turning[0],
        "things/soap/front.jpg": scenes.textured(4),
        "objects/7.png": scenes.textured(5),
        "room/1.jpg": scenes.clutter(1, (320, 240)),
    }
    for name, picture in pictures.items():
        write_picture(folder / name, picture)
    writer = VideoWriter(folder / "turning.mp4", rate=10)
    for image in turning:
        writer.write(image)
    writer.close()
    trimesh.creation.box((70, 40, 5)).export(folder / "bracket.stl")
    (folder / "ost.yaml").write_text(CALIBRATION)
    rows = [(0, "/camera/camera_info", recorder.camera_info(0))]
    rows += [(0, "/tf_static", recorder.tf(0, "base_link", "optical", scenes.pose()))]
    rows += [(i / 10, "/camera/image_raw", recorder.image(i / 10, image)) for i, image in enumerate(turning)]
    recorder.write_bag(folder / "run", rows)
    labels = {
        "images": [{"id": 1, "file_name": "scene.jpg"}],
        "categories": [{"id": 1, "name": "mug"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [180, 115, 280, 250]}],
    }
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_in_order(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    variables = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python" and "rclpy" not in code:
            exec(compile(code, page.name, "exec"), variables)
        for line in re.findall(r"^(?:\$ )?objrec (.*)", code.replace("\\\n", ""), re.MULTILINE):
            words = shlex.split(line, comments=True)
            if getattr(make_parser().parse_args(words), "webcam", None) is None:
                assert main(words) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", BLOCK.sub("", page.read_text("utf-8"))):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
