"""Teach ten objects of `clutter` by service, publish its scenes, and compare the node with the Python API.

scripts/ros/run.sh python benchmarks/node_clutter.py --data DIR
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
from score import judge, pose_error
from std_msgs.msg import Header

from harness import CameraDriver, Harness, capture, wait_for
from objrec_ros import Camera, Recognizer
from objrec_ros.msg import DetectionArray
from objrec_ros.node.messages import detection_array, pose_matrix


def as_scored(detection):
    """Return a message as the record that score.py judges."""
    return SimpleNamespace(
        name=detection.name,
        log_odds=detection.probability,
        outline=[(point.x, point.y) for point in detection.outline.points],
        pose=pose_matrix(detection.pose.pose) if detection.has_position else None,
        covariance=None,
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, help="use every Nth scene")
    args = parser.parse_args()
    folder = args.data / "clutter"
    truth, tally = json.loads((folder / "truth.json").read_text()), Counter()

    with Harness() as harness, Recognizer() as recognizer:
        node, driver = harness.start(), CameraDriver(harness.node)
        results = harness.listen(DetectionArray, "/objrec/detections")
        for example in truth["train"][:10]:
            image = cv2.imread(str(folder / example["image"]))
            reply = node.call("learn", name=example["name"], width=example["width"], capture=capture(image))
            assert reply.success, reply.message
            recognizer.learn(example["name"], image, width=example["width"])
        wait_for(lambda: driver.send(image) and results, period=0.2)

        for second, scene in enumerate(truth["scenes"][:: args.every], start=1):
            image = cv2.imread(str(folder / scene["image"]))
            camera = Camera(np.array(scene["k"]), image.shape[1::-1])
            reply = node.call("recognize", capture=capture(image, camera))
            tally["scenes"] += 1
            tally["equal"] += reply.result == detection_array(recognizer.recognize(image, camera), Header())
            # Twice, since the first may overtake its CameraInfo. Ten seconds apart, nothing is tracked.
            for stamp in (20 * second, 20 * second + 10):
                header = driver.send(image, camera, driver.header(stamp))
                wait_for(lambda header=header: results[-1].header == header)
            tally["wanted"] += sum(
                o["name"] in recognizer.objects and not o.get("ignore") for o in scene["objects"]
            )
            for found, label in judge([as_scored(each) for each in results[-1].detections], scene, False):
                tally["found" if label else "false"] += 1
                tally["posed"] += bool(
                    label and found.pose is not None and max(pose_error(found, label)[:2]) < 5
                )

    print("~/detections has {found} of {wanted} objects, and {false} false ones".format_map(tally))
    print("{posed} have a pose within 5 % and 5°".format_map(tally))
    print("~/recognize equals the Python API in {equal} of {scenes} scenes".format_map(tally))
    sys.exit(tally["equal"] != tally["scenes"])


if __name__ == "__main__":
    main()
