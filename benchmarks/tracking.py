#!/usr/bin/env python3
"""Score the tracker on generated films, in which objects and their copies wander, cross and leave.

`reported` is the share of the frames with an instance at least half visible in which it is reported;
`still` is the same for `recognize` on each frame alone.
"""

import argparse
import dataclasses
import sys
import time
from pathlib import Path

import numpy as np

from objrec_ros import Recognizer, Tracker

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
import videos

import scenes


def cast(things, seed):
    """Return three taught objects, a copy of the first, and in front one that was never taught."""
    rng = np.random.default_rng(seed)
    names = list(rng.choice(list(things), 3, replace=False))
    shown = [(str(name), *things[name]) for name in [*names, names[0]]]
    shown.append((None, scenes.textured(10**6 + seed, (120, 200)), None))
    return [videos.Actor(name, image, videos.wandering(image, rng), mask) for name, image, mask in shown]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--objects", type=int, default=100, help="how many to teach")
    parser.add_argument("--textureless", action="store_true", help="teach objects without texture")
    parser.add_argument("--films", type=int, default=6)
    parser.add_argument("--frames", type=int, default=240, help="of each film, at 30 a second")
    parser.add_argument("--still", action="store_true", help="also recognise each frame alone")
    args = parser.parse_args()

    recognizer = Recognizer()
    things = {
        f"thing{i}": scenes.textureless(i) if args.textureless else (scenes.textured(i), None)
        for i in range(args.objects)
    }
    for name, (image, mask) in things.items():
        recognizer.learn(name, image, mask=mask, width=0.2)

    scores, stills, wall, cpu = [], [], [], []
    for seed in range(args.films):
        actors, tracker = cast(things, seed), Tracker(recognizer)
        scores.append(videos.Score(actors))
        stills.append(videos.Score(actors))
        for stamp, image, truth in videos.film(actors, args.frames, seed=seed):
            start, cpu_start = time.perf_counter(), time.process_time()
            detections = tracker.update(image, stamp, scenes.CAMERA)
            wall.append(time.perf_counter() - start)
            cpu.append(time.process_time() - cpu_start)
            scores[-1].add(detections, truth)
            if args.still:
                found = recognizer.recognize(image)
                stills[-1].add([dataclasses.replace(d, id=i) for i, d in enumerate(found)], truth)

    due = sum(score.due for score in scores)
    print(f"reported {sum(score.reported for score in scores) / due:.3f} of {due}", end="  ")
    if args.still:
        print(f"still {sum(score.reported for score in stills) / due:.3f}", end="  ")
    print(
        f"switches {sum(score.switches for score in scores)}  "
        f"false {sum(score.false for score in scores) / len(wall):.3f}  "
        f"ms {1e3 * np.median(wall):.1f}  "
        f"p95 {1e3 * np.percentile(wall, 95):.1f}  cpu {1e3 * np.mean(cpu):.1f}"
    )


if __name__ == "__main__":
    main()
