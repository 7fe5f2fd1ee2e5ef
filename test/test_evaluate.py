"""`objrec evaluate`, on labels as each tool exports them."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import scenes
from command import SOAP, TEA
from objrec_ros.evaluation.coco import LabelledPicture
from objrec_ros.evaluation.judging import Label
from objrec_ros.evaluation.scorecard import Scorecard
from objrec_ros.frames.files import write_picture

BOX = [40, 30, 240, 180]
SHOWN = {"a 1.png": TEA, "b.png": SOAP, "c.png": scenes.textured(9)}
LABELLED = ["Tea", "jam", "SOAP"]  # so the soap is false, and a soap is missed
LAYOUTS = {  # the labels' file, the pictures' folder, and how a picture is named
    "cvat": ("annotations/instances_default.json", "images/default", lambda name: name),
    "label studio": ("result.json", "images", lambda name: f"..\\..\\media\\upload\\4\\{name}"),
    "label studio url": ("result.json", "images", lambda name: f"/data/x/?d=set/{name.replace(' ', '%20')}"),
    "roboflow": ("valid/_annotations.coco.json", "valid", lambda name: name),
}


def export(tool):
    file, folder, spelling = LAYOUTS[tool]
    coco = {"images": [], "annotations": [], "categories": []}
    for number, (name, category) in enumerate(zip(SHOWN, LABELLED), 1):
        scene = scenes.paste(scenes.backdrop((320, 240)), SHOWN[name], scenes.similarity(TEA, (160, 120)))
        write_picture(Path("set", folder, name), scene)
        coco["images"].append({"id": number, "file_name": spelling(name), "width": 320, "height": 240})
        coco["categories"].append({"id": number, "name": category, "supercategory": "pantry"})
        coco["annotations"].append({"image_id": number, "category_id": number, "bbox": BOX, "iscrowd": 0})
    tea, _, soap = coco["annotations"]
    if tool == "cvat":
        tea |= {"attributes": {"rotation": 90.0}, "bbox": [95, -15, 130, 270]}
        soap |= {"iscrowd": 1, "segmentation": {"counts": [], "size": [240, 320]}, "attributes": {}}
    elif tool == "roboflow":
        coco["categories"].insert(0, {"id": 0, "name": "pantry", "supercategory": "none"})
        tea["bbox"] = [40, 30, "240.0", "180.0"]
    else:
        coco["images"][0] |= {"width": None, "height": None}
        coco["images"][1] |= {"width": 640, "height": 480}
    Path("set", file).parent.mkdir(exist_ok=True)
    Path("set", file).write_text(json.dumps(coco), "utf-8-sig")
    return Path("set", file)


@pytest.mark.parametrize("tool", LAYOUTS)
def test_each_tools_export_is_scored_as_it_is(objrec, tool):
    objrec("learn tea.png soap.png")
    report = json.loads(objrec(f"evaluate {export(tool)} --json"))
    assert report["objects"] == {
        "soap": {"labelled": 1, "found": 0, "false": 1},
        "tea": {"labelled": 1, "found": 1, "false": 0},
    }
    assert report["unknown"] == ["jam"] and report["reliability"][-1]["detections"] >= 1


def test_a_zip_gives_a_table_and_a_sheet_of_the_mistakes(objrec):
    objrec("learn tea.png soap.png")
    export("roboflow")
    shutil.make_archive("labels", "zip", "set")
    text = objrec("evaluate labels.zip")
    assert "tea     1 of 1 (100%)  0" in text and "not taught: jam" in text and "Suggested" in text
    assert cv2.imread("objrec_mistakes.png").shape[1] == 2 * 488


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"images"', '"tasks"', "not COCO"),
        ('"b.png"', '"d.png"', "1 of 3 pictures cannot be found, such as 'd.png'"),
        ('"c.png"', '"other/b.png"', "but there is only"),
        ('"annotations"', "annotations", "not valid JSON"),
        ('"image_id": 2', '"image_id": 7', "annotation 2: Its image 7"),
        ('"240.0"', '"240,5"', "annotation 1: could not convert"),
        ('"width": 320, "height": 240', '"width": 240, "height": 320', "EXIF"),
        ('"name": "', '"name": "x', "No label names a taught object"),
    ],
)
def test_faulty_labels_say_why(objrec, old, new, cause):
    objrec("learn tea.png")
    file = export("roboflow")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    assert cause in objrec("evaluate set", status=1)


def detected(name, probability, left, visible=10):
    """A square of 10 pixels, of which so many columns show."""
    mask = np.zeros((10, 200), bool)
    mask[:, left : left + visible] = True
    outline = np.array([[left, 0], [left + 10, 10]]) - 0.5
    return SimpleNamespace(
        name=name, probability=probability, log_odds=probability, outline=outline, mask=mask
    )


def test_doubles_crowds_hidden_parts_and_unlabelled_objects_are_judged_and_a_threshold_is_suggested():
    def label(name, left, width=10, crowd=False):
        return Label(name, np.array([[left, 0.0], [left + width, 10]]), crowd, crowd)

    labels = [label("a", 0), label("a", 20, 3), label("a", 40), label("a", 100, 50, True), label("x", 60)]
    detections = [
        detected("a", 0.995, 0),
        detected("a", 0.6, 1),  # the same again
        detected("a", 0.85, 20, visible=3),
        detected("a", 0.9, 100),
        detected("a", 0.9, 120),
        detected("b", 0.75, 60),  # on a stranger
        detected("b", 0.99, 80),  # where nobody looked for one
    ]
    card = Scorecard({"a", "b"}, {"a", "x"})
    card.add(LabelledPicture("", Path(), None, labels), (200, 10), detections)
    report = card.report(0.5)
    assert report["objects"] == {
        "a": {"labelled": 3, "found": 2, "false": 1},
        "b": {"labelled": 0, "found": 0, "false": 1},
    }
    assert report["suggested_min_probability"] == 0.8 and report["unlabelled"] == ["b"]
    assert report["reliability"][1] == {"low": 0.7, "high": 0.9, "detections": 2, "stated": 0.8, "right": 0.5}
    assert [each.probability for each in card.mistakes(0.5)[0]] == [0.75, 0.6]
