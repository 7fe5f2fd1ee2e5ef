#!/usr/bin/env python3
"""Teach a printed box from many sides, with two poses given. Print the time to learn, rebuild and locate.

solid_speed.py --examples 100
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from objrec_ros import Recognizer
from objrec_ros.model.keyframe_pose import frame_record
from objrec_ros.pose.covariance import locate
from objrec_ros.pose.second_look import Capture
from objrec_ros.shape.rebuilding import rebuilt

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
import solids

from scenes import CAMERA


def milliseconds(call, *arguments, **named):
    """Return the wall time and the CPU time of a call."""
    start = time.perf_counter(), time.process_time()
    call(*arguments, **named)
    return 1e3 * np.subtract((time.perf_counter(), time.process_time()), start)


def report(what, times):
    (wall, cpu), (most, most_cpu) = np.median(times, axis=0), np.max(times, axis=0)
    print(f"{what}: median {wall:.1f} ms ({cpu:.1f} of CPU), at most {most:.1f} ({most_cpu:.1f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100)
    count, recognizer, times = parser.parse_args().examples, Recognizer(), []
    for number in range(count):  # three times round, and ever higher
        pose = solids.turned(1080 * number / max(count, 60), 60 * number / count)
        image, mask, _ = solids.render(pose, number)
        given = {"camera": CAMERA, "pose": pose if number < 2 else None}
        times.append(milliseconds(recognizer.learn, "box", image, mask, **given))
    report("the last ten examples", times[-10:])

    shape, load = recognizer.library.snapshot().shapes["box"](), recognizer.library.store.example
    record = frame_record(shape.keyframes)
    report(
        "rebuilding the keyframes",
        [milliseconds(rebuilt, [*shape.keyframes], record, load, recognizer.workers)],
    )

    times = []
    for bearing in range(5, 360, 30):
        image = solids.render(solids.turned(bearing, 27, 20, (0.05, 0, 0.8)))[0]
        for sighting in recognizer.observe(image, CAMERA)[:1]:
            times.append(milliseconds(locate, sighting.match, shape, Capture(image, CAMERA)))
    report("a pose", times)
    print(f"{len(shape.unregistered)} of {count} unregistered")


if __name__ == "__main__":
    main()
