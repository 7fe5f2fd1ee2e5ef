"""What the console and its viewers cost the recognising node: 3 moving objects, VGA at 30 Hz.

scripts/ros/run.sh python benchmarks/console_cost.py [--seconds 20]
"""

import argparse
import threading
import time

import numpy as np
from node_films import WIDTH, drifting
from node_stream import Player, usage

import scenes
from harness import Harness, capture, wait_for
from objrec_ros.frames.synchronizer import seconds
from objrec_ros.msg import DetectionArray
from viewer import Console

SETTLE = 4.0  # seconds: by then the console has noticed that its viewers came or went
VIEWERS = {"no viewer": [], "a slow viewer": [2.0], "a viewer": [0.0], "five viewers": [0.0] * 5}


def view(console, rest, stop, shown):
    """Ask as the page does, but take `rest` seconds over each picture."""
    number, asked_at = 0, 0.0
    while not stop.wait(rest):
        if frame := console.request(f"/api/live?after={number}").json():
            shown.append(number := frame["number"])
        if time.monotonic() > asked_at + 1:
            asked_at = time.monotonic()
            console.request("/api/state")


def measure(title, processes, latencies, duration, shown=None):
    time.sleep(SETTLE)
    for each in (latencies, shown or []):
        each.clear()
    before = [usage(process)[1] for process in processes]
    time.sleep(duration)
    node, *console = (usage(process)[1] - start for process, start in zip(processes, before))
    print(
        f"{title:14} {len(latencies) / duration:9.1f} {1e3 * np.median(latencies):10.1f}"
        f" {1e3 * node / len(latencies):13.1f} {sum(console) / duration:13.2f}"
        f" {len(shown or []) / duration:10.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20.0, help="of each measurement")
    duration = parser.parse_args().seconds
    pictures, latencies = {f"print{seed}": scenes.textured(seed) for seed in range(3)}, []
    with Harness() as harness:
        node = harness.start()
        for name, picture in pictures.items():
            assert node.call("learn", name=name, width=WIDTH, capture=capture(picture)).success
        harness.node.create_subscription(
            DetectionArray, "/objrec/detections", lambda a: latencies.append(time.time() - seconds(a)), 10
        )
        player = Player(harness.node, drifting(pictures, scenes.clutter(0)), qos=1)
        player.start()
        harness.callback(player.join)
        harness.callback(player.stop.set)
        wait_for(lambda: latencies)

        print("               results/s latency ms node ms/frame console cores pictures/s")
        measure("no console", [node.process], latencies, duration)
        console = Console(harness)
        for title, rests in VIEWERS.items():
            stop, shown = threading.Event(), []
            viewers = [threading.Thread(target=view, args=(console, rest, stop, shown)) for rest in rests]
            for viewer in viewers:
                viewer.start()
            measure(title, [node.process, console.remote.process], latencies, duration, shown)
            stop.set()
            for viewer in viewers:
                viewer.join()

        node.set(enabled=False)  # so that the node's time is the cut's alone
        for _ in range(2):  # the first loads what cutting needs
            start, before = time.monotonic(), usage(node.process)[1]
            console.request("/api/cut", {"name": "print1", "point": [320, 240]}).json()
        cpu = usage(node.process)[1] - before
        print(f"from a click to its cut: {time.monotonic() - start:.2f} s, and {cpu:.2f} s of the node's CPU")


if __name__ == "__main__":
    main()
