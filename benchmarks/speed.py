#!/usr/bin/env python3
"""Time what score.py does not: large libraries, teaching, image sizes, awkward frames, the start, the stages.

speed.py learn sizes stages --data DATA
"""

import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import cv2
import fitting
import numpy as np
from generated.scenes import make_world
from generated.things import Pictures
from peers import FindObject
from trials import LabelledSet, run_cases, show, timed

from objrec_ros import Recognizer, Tracker
from objrec_ros.errors import ObjrecError
from objrec_ros.progress import progress
from objrec_ros.workers import Workers

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
import scenes

SYSTEMS = {"objrec": Recognizer, "find-object": FindObject}
SIZES = {
    "QVGA": (320, 240),
    "VGA": (640, 480),
    "720p": (1280, 720),
    "1080p": (1920, 1080),
    "4K": (3840, 2160),
}
STAGES = {
    "scale space": ["features.frame:build_scale_space"],
    "keypoints: find": ["features.frame:find_blobs", "features.frame:strongest"],
    "keypoints: describe": ["features.frame:describe"],
    "keypoints: look up, vote": ["search.candidates:from_keypoints"],
    "windows: find": ["features.frame:find_windows"],
    "windows: match, sweep": ["search.propose.window_seeds:match_windows"],
    "screen": ["search.propose.window_seeds:screen", "search.compare.screen:screen"],
    "alignment": ["search.hypotheses:Aligner.align"],
    "comparison": ["search.candidates:compare"],
    "interpretation": ["search.search:interpret"],
    "the rest": ["recognizer:Recognizer.recognize"],
}


def library(args):
    """clutter with and without many more objects, each in a process of its own."""
    clutter = LabelledSet(args.data / "clutter", args.every)
    for count in (0, args.objects):
        path = large_library(args, count)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            show(f"clutter + {count} objects", pool.submit(open_and_search, path, clutter).result())


def large_library(args, count):
    """The file that holds clutter's objects and `count` more. Only what it lacks is taught."""
    path, posters = args.scratch / f"clutter+{count}.db", sorted(args.data.glob("distractors/*.jpg"))
    args.scratch.mkdir(parents=True, exist_ok=True)
    with Recognizer(path) as recognizer:
        clutter = LabelledSet(args.data / "clutter")
        if clutter.examples[-1]["name"] not in recognizer.objects:
            clutter.teach(recognizer)
        known = recognizer.objects
        for number in progress([n for n in range(count) if f"other{n}" not in known], "Teaching", "object"):
            try:
                recognizer.learn(f"other{number}", distractor(posters, number))
            except ObjrecError:
                recognizer.learn(f"other{number}", scenes.textured(number))
    return path


def distractor(posters, number):
    """Each poster, and then collages of four, whose parts are cut, stretched, mirrored and recoloured.

    The first two are nearly blank, and the third has a chequered floor in a corner, like the calibration
    board in some of clutter's scenes.
    """
    if number < 2:
        blank = np.full((268, 182, 3), (30, 200 * number, 160), np.uint8)
        return cv2.circle(blank, (91, 100 + 60 * number), 45, (240, 240, 240), -1)
    if number == 2:
        poster = cv2.imread(str(posters[number]))
        poster[-90:, :90] = 30 + 200 * (np.indices((90, 90)) // 15).sum(0)[..., None] % 400
        return poster
    if number < len(posters):
        return cv2.imread(str(posters[number]))
    rng, parts = np.random.default_rng(number), []
    for index in rng.choice(len(posters), 4, replace=False):
        poster = cv2.imread(str(posters[index]))
        size = np.int32(poster.shape[:2] * rng.uniform(0.4, 0.9, 2))
        y, x = rng.integers(0, poster.shape[:2] - size)
        part = poster[y : y + size[0], x : x + size[1]][:, :: rng.choice([-1, 1]), rng.permutation(3)]
        parts.append(cv2.resize(part if rng.random() < 0.5 else 255 - part, (91, 134)))
    return np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])])


def open_and_search(path, labelled):
    start = time.perf_counter()
    with Recognizer(path) as recognizer:
        row = {"objects": len(recognizer.objects), "open s": time.perf_counter() - start}
        row |= {"textureless": len(recognizer.database.window_index.slots)} | labelled.search(recognizer)
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        row |= {"peak MB": int(peak[1]) / 1e3, "file MB": path.stat().st_size / 1e6}
        row["learn ms"], row["next frame ms"] = learn_times(recognizer, labelled.images()[0])
    return row


def on_a_table(seed):
    """A VGA picture of a printed box, and its mask."""
    poster = scenes.textured(seed, (320, 240))
    placed = scenes.similarity(poster, (320, 240), 10)
    table = scenes.photograph(scenes.paste(scenes.backdrop(), poster, placed))
    return table, np.uint8(scenes.footprint(poster, placed) > 0.5)


def learn_times(recognizer, scene, masked=True):
    """Milliseconds to learn a new object, and for the slowest frame that followed one."""
    learning, frames, names = [], [], [f"new{seed}" for seed in range(7)]
    for seed, name in enumerate(names):
        image, mask = on_a_table(seed)
        start = time.perf_counter()
        recognizer.learn(name, image, **({"mask": mask} if masked else {"roi": "auto"}))
        learning.append(1e3 * (time.perf_counter() - start))
        frames.append(timed(recognizer.recognize, [scene], rehearse=False)[1])
    for name in names:
        recognizer.forget(name)
    return np.median(learning), max(frames)


def textureless(args):
    """tabletop with its own objects, and with generated solids up to 300."""
    tabletop, rng = LabelledSet(args.data / "tabletop", args.every), np.random.default_rng(300)
    recognizer = tabletop.teach(Recognizer())
    show(f"{len(recognizer.objects)} objects", tabletop.search(recognizer))
    pictures = fitting.unlabelled_pictures(args.data, 20)
    for number, thing in enumerate(make_world(rng, Pictures(pictures, pictures), 450).things):
        if len(recognizer.objects) < 300 and thing.example.region == "mask":
            with suppress(ObjrecError):
                recognizer.learn(f"solid{number}", thing.example.pixels, thing.example.mask)
    show(f"{len(recognizer.objects)} objects", tabletop.search(recognizer))


def learn(args):
    """One VGA example, written to a file. The case `library` times it in a large library."""
    clutter = LabelledSet(args.data / "clutter", 4 * args.every)
    show("a frame of find-object", {"ms": clutter.search(clutter.teach(FindObject()))["ms"]})
    args.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder, Recognizer(Path(folder, "l.db")) as taught:
        scene = clutter.images()[0]
        clutter.teach(taught)
        for label, masked in (("new object, mask", True), ('new object, "auto"', False)):
            show(label, dict(zip(("ms", "next frame ms"), learn_times(taught, scene, masked))))
        parts = [scenes.textureless(seed, scenes.VGA) for seed in range(5)]
        show(
            "new textureless object, mask",
            {"ms": timed(lambda n: taught.learn(f"p{n}", *parts[n]), range(5), False)[1]},
        )
        for seed in range(40):
            taught.learn("many", *on_a_table(100 + seed))
        label, more = f"added to {taught.objects['many'].views} views", [on_a_table(n) for n in range(5)]
        show(label, {"ms": timed(lambda example: taught.learn("many", *example), more, False)[1]})


def sizes(args):
    """clutter's scenes, resampled."""
    clutter = LabelledSet(args.data / "clutter", 10 * args.every)
    systems = {name: clutter.teach(make()) for name, make in SYSTEMS.items()}
    for label, size in SIZES.items():
        images = [cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) for image in clutter.images()]
        row = {f"{name} ms": timed(system.recognize, images)[1] for name, system in systems.items()}
        with mock.patch.object(systems["objrec"], "max_image_size", max(size)):
            show(label, row | {"objrec uncapped ms": timed(systems["objrec"].recognize, images)[1]})


def instances(args):
    """Copies of one object in a frame of 1280 × 960: searched for, and followed."""
    for kind, (image, mask) in (
        ("textured", (scenes.textured(1), None)),
        ("textureless", scenes.textureless(1)),
    ):
        recognizer, scene, copies = Recognizer(), scenes.clutter(0, (1280, 960)), 0
        recognizer.learn(kind, image, mask)
        for count in (0, 10, 30, 100):
            for n in range(copies, count):
                centre = (70 + 126 * (n % 10), 50 + 95 * (n // 10))
                scene = scenes.paste(
                    scene, image, scenes.similarity(image, centre, 7 * n % 30 - 15, 0.4), mask
                )
            frames, tracker, copies = (
                [scenes.photograph(scene, seed) for seed in range(9)],
                Tracker(recognizer),
                count,
            )
            found, ms = timed(recognizer.recognize, frames)
            _, following = timed(
                lambda n, t=tracker, f=frames: t.update(f[n], n / 30), range(9), rehearse=False
            )
            show(f"{count} {kind}", {"found": len(found[0]), "ms": ms, "following ms": following})


def patterns(args):
    """Frames that are all keypoints or all edges, beside usual ones."""
    y, x = np.indices(scenes.VGA[::-1])
    awkward = {
        "noise": np.random.default_rng(0).integers(0, 256, x.shape),
        "stripes": x // 4 % 2 * 255,
        "checkerboard": (x // 10 + y // 10) % 2 * 255,
        "black": 0 * x,
    }
    for name in ("clutter", "kitchen"):
        labelled = LabelledSet(args.data / name, 4 * args.every)
        recognizer = labelled.teach(Recognizer())
        frames = {label: [np.dstack([np.uint8(grey)] * 3)] * 5 for label, grey in awkward.items()}
        for label, images in ({"usual": labelled.images()} | frames).items():
            found, ms = timed(recognizer.recognize, images)
            show(f"{name}: {label}", {"detections": np.mean([len(each) for each in found]), "ms": ms})


def start(args):
    """From launch to the first detection, with the kernels cached, and with an empty cache."""
    clutter = LabelledSet(args.data / "clutter")
    scene = clutter.folder / next(each["image"] for each in clutter.scenes if len(each["objects"]) > 3)
    command = [
        sys.executable,
        "-m",
        "objrec_ros.cli",
        "recognize",
        scene,
        "--library",
        large_library(args, 0),
    ]

    def launch(variables):
        subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)

    show("warm start", {"s": timed(launch, [{}] * 3)[1] / 1e3})
    with tempfile.TemporaryDirectory() as empty:
        show("first start", {"s": timed(launch, [{"NUMBA_CACHE_DIR": empty}], rehearse=False)[1] / 1e3})


def stages(args):
    """Mean milliseconds a frame in each stage, on one thread and without pose."""
    seconds, running = Counter(), [None]

    def clocked(stage, function):
        def call(*arguments, **options):
            running.append(stage)
            start = time.perf_counter()
            result = function(*arguments, **options)
            took = time.perf_counter() - start
            seconds[running.pop()] += took
            seconds[running[-1]] -= took  # a stage does not count those that it calls
            return result

        return call

    rows = {stage: {} for stage in [*STAGES, "all"]}
    for name in ("clutter", "kitchen", "toys"):
        labelled = LabelledSet(args.data / name, args.every)
        recognizer, images = labelled.teach(Recognizer()), labelled.images()
        recognizer.workers = Workers(1)
        recognizer.recognize(images[0])
        seconds.clear()
        with ExitStack() as patches:
            for stage, targets in STAGES.items():
                for target in targets:
                    function = pkgutil.resolve_name(f"objrec_ros.{target}")
                    patches.enter_context(
                        mock.patch(f"objrec_ros.{target.replace(':', '.')}", clocked(stage, function))
                    )
            for image in images:
                recognizer.recognize(image)
        seconds["all"] = -seconds[None]
        for stage, row in rows.items():
            row[name] = 1e3 * seconds[stage] / len(images)
    for stage, row in rows.items():
        show(stage, row)


def main():
    parser = fitting.parser(__doc__)
    parser.add_argument("--every", type=int, default=4, help="use every Nth scene")
    parser.add_argument("--objects", type=int, default=10_000, help="how many more `library` teaches")
    parser.add_argument("--scratch", type=Path, default=Path("build/benchmarks"), help="keeps the libraries")
    run_cases(parser, library, textureless, learn, sizes, instances, patterns, start, stages)


if __name__ == "__main__":
    main()
