"""Rate, latency, memory and start-up of the node through DDS: 100 objects taught, 3 moving, VGA at 30 Hz.

scripts/ros/run.sh python benchmarks/node_stream.py --data DIR [--stock] [--minutes 20]
"""

import argparse
import json
import os
import threading
import time
from pathlib import Path

import cv2
import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import RegionOfInterest

import scenes
from harness import CameraDriver, Harness, capture, image_message, info_message, wait_for
from objrec_ros import Recognizer
from objrec_ros.frames.synchronizer import seconds
from objrec_ros.msg import DetectionArray

RATE, LOOP, WIDTH = 30, 180, 0.135  # Hz; frames until the motion repeats; metres
SETTLE = 5.0  # seconds before anything is measured
MIDDLE = RegionOfInterest(x_offset=220, y_offset=90, width=200, height=300)


def film(pictures, background):
    """Return messages of three pictures that drift and turn, and end where they began."""
    messages = []
    for number in range(LOOP):
        image = background
        for place, picture in enumerate(pictures):
            phase = 2 * np.pi * (number / LOOP + place / 3)
            position = (
                0.21 * (place - 1) + 0.02 * np.cos(phase),
                0.08 * np.sin(phase),
                0.55 + 0.04 * np.cos(phase),
            )
            pose = scenes.pose(position, (20 * np.sin(phase), 25 * np.cos(phase), 15 * np.sin(phase)))
            image = scenes.paste(image, picture, scenes.projection(picture, WIDTH, pose))
        messages.append(image_message(scenes.photograph(image, number)))
    return messages


def play(driver, messages, stop):
    info, start, number = info_message(scenes.CAMERA), time.monotonic(), 0
    while not stop.wait(max(0, start + number / RATE - time.monotonic())):
        image = messages[number % LOOP]
        image.header = info.header = driver.header()
        driver.infos.publish(info)
        driver.images.publish(image)
        number += 1


def usage(process):
    """Return a process's resident megabytes and its CPU seconds."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6, (
        int(fields[11]) + int(fields[12])
    ) / os.sysconf("SC_CLK_TCK")


def report_stream(results, node, duration):
    time.sleep(SETTLE)
    results.clear()
    samples, start = [usage(node.process)], time.monotonic()
    for _ in range(4):
        time.sleep(duration / 4)
        samples.append(usage(node.process))
    duration, (memory, cpu) = time.monotonic() - start, np.array(samples).T
    _, latency, seen = np.array(results).T
    median, p95, longest = np.percentile(1e3 * latency, [50, 95, 100])
    print(f"results a second        {len(latency) / duration:.1f}")
    print(f"latency ms              median {median:.1f}  p95 {p95:.1f}  max {longest:.1f}")
    print(f"objects with a pose     {seen.mean() / 3:.3f} of those in view")
    print(f"cores used              {(cpu[-1] - cpu[0]) / duration:.2f}")
    print("resident MB by quarter ", *memory.astype(int), f"({memory[-1] / memory[0] - 1:+.1%})")


def report_teaching(results, node, pictures):
    """Teach supplied VGA pictures and a box of the live one, and find the longest gap between results."""
    results.clear()
    for number, picture in enumerate(pictures):
        reply = node.call(
            "learn", name=f"late{number}", width=WIDTH, capture=capture(cv2.resize(picture, scenes.VGA))
        )
        assert reply.success, reply.message
    reply = node.call("learn", name="live", roi=MIDDLE)
    assert reply.success, reply.message
    time.sleep(1)
    print(f"longest pause, teaching {1e3 * np.diff(np.array(results)[:, 0]).max():.0f} ms")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="holds covers/, milieu/ and distractors/")
    parser.add_argument("--minutes", type=float, default=0.5)
    parser.add_argument(
        "--stock", action="store_true", help="stock DDS and a reliable camera, not tuned and best effort"
    )
    args = parser.parse_args()
    if args.stock:
        del os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"]
    train = json.loads((args.data / "covers/truth.json").read_text())["train"]
    pictures = {each["name"]: cv2.imread(str(args.data / "covers" / each["image"])) for each in train}
    in_view = list(pictures)[10::30]
    background = cv2.resize(cv2.imread(str(min((args.data / "milieu").iterdir()))), scenes.VGA)
    messages = film([pictures[name] for name in in_view], background)

    with Harness() as harness:
        with Recognizer(harness.folder / "objects.db") as recognizer:  # which also leaves the kernels cached
            for name, picture in pictures.items():
                recognizer.learn(name, picture, width=WIDTH)
        results = []  # arrival, latency, how many of those in view have a pose

        def keep(array):
            now = time.time()
            results.append(
                (
                    now,
                    now - seconds(array),
                    len({d.name for d in array.detections if d.has_position} & {*in_view}),
                )
            )

        harness.node.create_subscription(DetectionArray, "/objrec/detections", keep, 10)
        reliability = ReliabilityPolicy.RELIABLE if args.stock else ReliabilityPolicy.BEST_EFFORT
        driver, stop = (
            CameraDriver(harness.node, qos=QoSProfile(depth=5, reliability=reliability)),
            threading.Event(),
        )
        camera = threading.Thread(target=play, args=(driver, messages, stop))
        camera.start()
        harness.callback(camera.join)
        harness.callback(stop.set)

        print(f"{len(pictures)} objects, {'stock DDS, reliable' if args.stock else 'tuned DDS, best effort'}")
        started, node = time.time(), harness.start(library=harness.folder / "objects.db")
        first = wait_for(lambda: [arrival for arrival, _, seen in results if seen], timeout=300, period=0.1)[
            0
        ]
        print(f"start to first pose     {first - started:.2f} s")
        report_stream(results, node, 60 * args.minutes)
        report_teaching(
            results, node, [cv2.imread(str(p)) for p in sorted(args.data.glob("distractors/*.jpg"))[:5]]
        )


if __name__ == "__main__":
    main()
