#!/usr/bin/env python3
"""Teach an object from the start of a video, and track it through the rest.

For box.mp4 and cup.mp4 of Debian's opencv-doc (under /usr/share/doc/opencv-doc/opencv4/html, gzipped):

    sequences.py box.mp4 --sheet box.jpg
    sequences.py cup.mp4 --sheet cup.jpg

The object is in every frame, but no labels say where: look at the sheet.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from objrec_ros import Camera, Recognizer, SequenceLearner, Tracker
from objrec_ros.drawing.detections import draw_detections, draw_taught
from objrec_ros.frames.files import Video

ROW = 8


def spread(pictures, count):
    """Return `count` thumbnails from the first picture to the last, in rows."""
    chosen = [cv2.resize(pictures[round(i)], (240, 180)) for i in np.linspace(0, len(pictures) - 1, count)]
    return np.vstack([np.hstack(chosen[i : i + ROW]) for i in range(0, count, ROW)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--roi", type=int, nargs=4, help="x, y, w, h in the first frame; default: the middle")
    parser.add_argument("--seconds", type=float, default=3, help="to teach from; 0 is the first frame alone")
    parser.add_argument("--sheet", help="draw a row of examples, and rows of tracked frames, to this file")
    parser.add_argument("--width", type=float, help="metres, in the first frame; then poses are counted too")
    parser.add_argument("--every", type=int, default=1, help="teach from every Nth frame")
    parser.add_argument("--check", type=int, default=1, help="look at every Nth of the later frames")
    args = parser.parse_args()

    recognizer = Recognizer()
    learner, tracker = SequenceLearner(recognizer, "it", args.roi or "auto", args.width), Tracker(recognizer)
    in_view, taught, tracked, still, drawn = [], [], [], [], []
    for number, (stamp, image) in enumerate(Video(args.video)):
        is_taught = stamp <= args.seconds or not in_view
        if number % (args.every if is_taught else args.check):
            continue
        camera = Camera.from_fov(60, image.shape[1::-1]) if args.width else None
        if is_taught:
            in_view.append(learner.add(image, camera=camera))
            if len(learner.example_ids) > len(taught):
                taught.append(draw_taught(image, learner.outline, f"{stamp:.1f} s"))
        else:
            tracked.append(tracker.update(image, stamp))
            still.append(recognizer.recognize(image, camera))
            drawn.append(draw_detections(image, tracked[-1]))
    print(
        f"taught: {len(in_view)} frames, in view {np.mean(in_view):.2f}, {len(taught)} examples, "
        f"{recognizer.objects['it'].views} views, {len(recognizer.objects['it'].unregistered)} unregistered\n"
        f"rest: {len(tracked)} frames, tracked {np.mean([bool(found) for found in tracked]):.2f}, "
        f"recognised alone {np.mean([bool(found) for found in still]):.2f}, "
        f"oriented {np.mean([bool(found) and found[0].has_orientation for found in still]):.2f}, "
        f"doubled {np.mean([len(found) > 1 for found in tracked]):.2f}, "
        f"ids {len({detection.id for found in tracked for detection in found})}"
    )
    if args.sheet:
        cv2.imwrite(args.sheet, np.vstack([spread(taught, ROW), spread(drawn, 3 * ROW)]))


if __name__ == "__main__":
    main()
