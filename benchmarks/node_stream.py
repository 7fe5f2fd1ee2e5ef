"""Rate, latency, memory and start-up of the node through DDS, with a VGA camera at 30 Hz.

scripts/ros/run.sh python benchmarks/node_stream.py --data DIR [covers | tabletop] [--stock] [--minutes 20]

covers: 100 objects taught, three moving. tabletop: its library, ten objects in view, depth, and newcomers.
"""

import argparse
import itertools
import os
import threading
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import cv2
import node_films
import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image, PointCloud2, RegionOfInterest

import scenes
from harness import CameraDriver, Harness, capture, image_message, info_message, wait_for
from objrec_ros import Recognizer
from objrec_ros.frames.synchronizer import seconds
from objrec_ros.msg import DetectionArray

RATE = 30  # Hz
SETTLE = 5.0  # seconds before anything is measured
MIDDLE = RegionOfInterest(x_offset=220, y_offset=90, width=200, height=300)


class Result(NamedTuple):
    arrival: float
    stamp: float
    posed: list  # the names of the detections that have a position


class Player(threading.Thread):
    """Plays a film in a loop, and notes the name and stamp of each newcomer's first frame."""

    def __init__(self, node, film, qos):
        super().__init__()
        self.stop, self.entrances = threading.Event(), []
        self._driver, self._info = CameraDriver(node, qos=qos), info_message(film.camera)
        self._depths = None if film.frames[0][1] is None else node.create_publisher(Image, "/depth", qos)
        self._frames = [
            (image_message(image), self._depths and image_message(depth), newcomer)
            for image, depth, newcomer in film.frames
        ]

    def run(self):
        start, before = time.monotonic(), None
        for number, (image, depth, newcomer) in enumerate(itertools.cycle(self._frames)):
            if self.stop.wait(max(0, start + number / RATE - time.monotonic())):
                return
            image.header = self._info.header = self._driver.header()
            if newcomer and newcomer != before:
                self.entrances.append((newcomer, seconds(image)))
            before = newcomer
            self._driver.infos.publish(self._info)
            if depth:
                depth.header = image.header
                self._depths.publish(depth)
            self._driver.images.publish(image)


def usage(process):
    """Return a process's resident megabytes and its CPU seconds."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6, (
        int(fields[11]) + int(fields[12])
    ) / os.sysconf("SC_CLK_TCK")


def report_stream(results, node, duration, in_view):
    time.sleep(SETTLE)
    results.clear()
    samples, start = [usage(node.process)], time.monotonic()
    for _ in range(4):
        time.sleep(duration / 4)
        samples.append(usage(node.process))
    duration, (memory, cpu) = time.monotonic() - start, np.array(samples).T
    latency = np.array([each.arrival - each.stamp for each in results])
    seen = [sum((Counter(each.posed) & Counter(in_view)).values()) for each in results]
    median, p95, longest = np.percentile(1e3 * latency, [50, 95, 100])
    print(f"results a second        {len(latency) / duration:.1f}")
    print(f"latency ms              median {median:.1f}  p95 {p95:.1f}  max {longest:.1f}")
    print(f"objects with a pose     {np.mean(seen):.2f} of the {len(in_view)} in view")
    print(f"cores used              {(cpu[-1] - cpu[0]) / duration:.2f}")
    print("resident MB by quarter ", *memory.astype(int), f"({memory[-1] / memory[0] - 1:+.1%})")


def report_newcomers(results, entrances):
    """Time each from the stamp of its first frame to the arrival of its first pose."""
    stay = node_films.SWAY_FRAMES / RATE
    delays = [
        next((r.arrival - stamp for r in results if 0 <= r.stamp - stamp < stay and name in r.posed), np.inf)
        for name, stamp in entrances
        if results[0].stamp < stamp < results[-1].stamp - stay
    ]
    if delays:
        median, longest, missed = 1e3 * np.median(delays), 1e3 * max(delays), np.isinf(delays).sum()
        print(
            f"new object after ms     median {median:.0f}  max {longest:.0f}  missed {missed}/{len(delays)}"
        )


def report_teaching(results, node, pictures):
    """Teach supplied VGA pictures and a box of the live one, and find the longest gap between results."""
    results.clear()
    for number, picture in enumerate(pictures):
        reply = node.call(
            "learn",
            name=f"late{number}",
            width=node_films.WIDTH,
            capture=capture(cv2.resize(picture, scenes.VGA)),
        )
        assert reply.success, reply.message
    reply = node.call("learn", name="live", roi=MIDDLE)
    assert reply.success, reply.message
    time.sleep(1)
    print(f"longest pause, teaching {1e3 * np.diff([each.arrival for each in results]).max():.0f} ms")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("film", nargs="?", choices=["covers", "tabletop"], default="covers")
    parser.add_argument("--data", type=Path, required=True, help="holds that set, milieu/ and distractors/")
    parser.add_argument("--listen", action="store_true", help="also subscribe to ~/labels and ~/points")
    parser.add_argument("--minutes", type=float, default=0.5)
    parser.add_argument(
        "--stock", action="store_true", help="stock DDS and a reliable camera, not tuned and best effort"
    )
    parser.add_argument(
        "-p", action="append", default=[], metavar="NAME:=VALUE", help="a parameter of the node"
    )
    args = parser.parse_args()
    if args.stock:
        del os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"]

    with Harness() as harness:
        with Recognizer(harness.folder / "objects.db") as recognizer:  # which also leaves the kernels cached
            film = getattr(node_films, args.film)(args.data, recognizer)
            print(
                f"{len(recognizer.objects)} objects,",
                "stock DDS, reliable" if args.stock else "tuned DDS, best effort",
            )
        results = []

        def keep(array):
            results.append(
                Result(time.time(), seconds(array), [d.name for d in array.detections if d.has_position])
            )

        harness.node.create_subscription(DetectionArray, "/objrec/detections", keep, 10)
        for kind, topic in [(Image, "labels"), (PointCloud2, "points")] * args.listen:
            harness.node.create_subscription(kind, f"/objrec/{topic}", lambda _: None, 1, raw=True)
        reliability = ReliabilityPolicy.RELIABLE if args.stock else ReliabilityPolicy.BEST_EFFORT
        player = Player(harness.node, film, QoSProfile(depth=5, reliability=reliability))
        player.start()
        harness.callback(player.join)
        harness.callback(player.stop.set)

        arguments = [word for rule in args.p for word in ("-p", rule)]
        started, node = time.time(), harness.start(arguments=arguments, library=harness.folder / "objects.db")
        first = wait_for(
            lambda: next((each for each in results if each.posed), None), timeout=300, period=0.1
        )
        print(f"start to first pose     {first.arrival - started:.2f} s")
        report_stream(results, node, 60 * args.minutes, film.in_view)
        report_newcomers(results, player.entrances)
        report_teaching(
            results, node, [cv2.imread(str(p)) for p in sorted(args.data.glob("distractors/*.jpg"))[:5]]
        )


if __name__ == "__main__":
    main()
